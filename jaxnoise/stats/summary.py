"""`summarize`: each setting's means and intervals."""

import warnings

import pandas as pd

from jaxnoise.runs.scores import WITH_HISTORY
from jaxnoise.stats import scores, settings
from jaxnoise.stats.inference import t_test, t_test_over_folds

# The settings that lead a summary. Later ones follow its released columns.
_FIRST = ("data", "protocol", "noise", "rate", "model", "train_size", "alpha", "beta")


def summarize(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting of a sweep's or a comparison's table, over its repeats.

    `fits` and `failed` count all fits and those that did not converge. A failed fit's score
    counts like any other. Each metric has its mean, the ends of its 95% t interval (`_low`,
    `_high`; NaN for a single repeat), and `_n`, the repeats in which it has a value.

    These intervals show how far other splits and draws would move the mean on the same rows. They
    do not show how another sample would score, and they shrink to nothing as repeats are added.
    For that, a comparison also has `accuracy_corrected_low` and `accuracy_corrected_high`: Nadeau
    and Bengio's interval over all the folds, as in `win_tie_loss`.

    A grid has a row for each point. Where they were tuned, `alpha`, `beta` and `model_KEY` hold the
    commonest choice. `lam` is a median, and the rates and `tuning_score` are means.
    """
    scores.require(table, "model", "repeat", "accuracy")
    table = table.reset_index(drop=True)
    names, settled = settings.setting_columns(table), settings.without_choices(table)
    if repeated := settings.repeated_cells(settled):
        warnings.warn(f"{repeated} They are pooled here.", RuntimeWarning, stacklevel=2)
    group = settings.grouped(settled, names).ngroup().rename(None)
    typical = table.loc[_typical_rows(table[settings.tunable(table)], group), names]
    typical, table = typical.reset_index(drop=True), table.set_axis(group)
    groups = table.groupby(level=0)

    summary = typical[settings.present(table, _FIRST)].assign(repeats=groups.size())
    if "status" in table or ("fits" in table and "failed" in table):
        summary["fits"] = groups.size() if "status" in table else groups["fits"].sum()
        summary["failed"] = scores.failures(table).groupby(level=0).sum()
    for metric in settings.present(table, WITH_HISTORY):
        columns = [metric, f"{metric}_low", f"{metric}_high", f"{metric}_n"]
        summary[columns] = t_test(table[metric].astype(float))[["mean", "low", "high", "n"]]
    for name, average in (("realized_rate", "mean"), ("lam", "median")):
        if name in table:
            summary[name] = groups[name].agg(average)
    if "fold_0" in table:
        corrected = t_test_over_folds(scores.folds(table))
        half = corrected["high"] - corrected["mean"]
        summary["accuracy_corrected_low"] = summary["accuracy"] - half
        summary["accuracy_corrected_high"] = summary["accuracy"] + half
    means = groups[settings.present(table, ("flip_pos", "flip_neg", "tuning_score"))].mean()
    later = typical.drop(columns=list(_FIRST), errors="ignore").join(means)
    return summary.join(later[settings.present(later, table.columns)])


def _typical_rows(choices: pd.DataFrame, group: pd.Series) -> pd.Index:
    """For each group in turn, a row with its commonest choice; of equals, the strongest penalty."""
    rows = choices.assign(group=group)
    rows["times"] = rows.groupby(list(rows), dropna=False)["group"].transform("size")
    ranked = rows.sort_values(["group", "times", *choices])
    return ranked.drop_duplicates("group", keep="last").index
