"""`summarize`: each setting's means and intervals."""

import warnings

import pandas as pd

from jaxnoise.stats import settings
from jaxnoise.stats.inference import t_test
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Kind, Results

# The settings that lead a summary. Later ones follow its released columns.
_FIRST = ("data", "protocol", "noise", "rate", "model", "train_size", "alpha", "beta")


def summarize(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting of a sweep's or a comparison's table, over its repeats.

    Each metric has its mean, the ends of its 95% interval (`_low`, `_high`), and `_n`, the repeats
    in which it has a value. Where repeats share rows the interval is Nadeau and Bengio's corrected
    one, which allows for another sample. A sweep of one repeat has none.

    `fits` and `failed` count all fits and those that did not converge. Where a fit has no score,
    as when it diverged, its setting has no mean: the other repeats would flatter the model.

    A grid has a row for each point. Where they were tuned, `alpha`, `beta` and `model_KEY` hold the
    commonest choice. `lam` is a median, and the rates and `tuning_score` are means.
    """
    results = Results.of(table)
    _warn_of_duplicates(results)
    table, group = results.table, results.group
    repeats = table.groupby(group)
    typical = table.loc[_typical_rows(results), results.setting_columns].reset_index(drop=True)

    summary = typical[settings.present(table, _FIRST)].assign(
        repeats=repeats.size(),
        fits=results.fits.groupby(group).sum(),
        failed=results.failed.groupby(group).sum(),
    )
    for metric in settings.present(table, KNOWN_METRICS):
        columns = [metric, f"{metric}_low", f"{metric}_high", f"{metric}_n"]
        summary[columns] = t_test(results.scores(metric), group)[["mean", "low", "high", "n"]]
    for name, average in (("realized_rate", "mean"), ("lam", "median")):
        if name in table:
            summary[name] = repeats[name].agg(average)
    if results.kind is Kind.COMPARISON:
        summary["accuracy_corrected_low"] = summary["accuracy_low"]
        summary["accuracy_corrected_high"] = summary["accuracy_high"]
    averages = repeats[settings.present(table, ("flip_pos", "flip_neg", "tuning_score"))].mean()
    later = typical.drop(columns=list(_FIRST), errors="ignore").join(averages)
    return summary.join(later[settings.present(later, table.columns)])


def means(results: Results, metric: str) -> pd.DataFrame:
    """A row for each setting and model, with the metric's `mean`, `low` and `high`.

    `missing` says that the mean is empty because some fit has no score.
    """
    _warn_of_duplicates(results)
    scores, group = results.scores(metric), results.group
    cells = results.cells.loc[~group.duplicated(), results.setting_columns].reset_index(drop=True)
    estimates = t_test(scores, group)[["mean", "low", "high"]]
    return cells.join(estimates).assign(missing=pd.Series(scores.missing).groupby(group).any())


def _warn_of_duplicates(results: Results) -> None:
    if results.duplicates:
        warnings.warn(f"{results.duplicates} They are pooled here.", RuntimeWarning, stacklevel=3)


def _typical_rows(results: Results) -> pd.Index:
    """For each group in turn, a row with its commonest choice; of equals, the strongest penalty."""
    rows = results.table[results.tunable_columns].assign(group=results.group)
    rows["times"] = rows.groupby(list(rows), dropna=False)["group"].transform("size")
    ranked = rows.sort_values(["group", "times", *results.tunable_columns])
    return ranked.drop_duplicates("group", keep="last").index
