"""Means, intervals and significance tests over the table of a sweep or a comparison."""

import itertools

import numpy as np
import pandas as pd

from jaxnoise.runs.scores import METRICS

LEVEL = 0.05
_SETTINGS = ("data", "protocol", "noise", "rate", "model", "train_size")
_OUTCOMES = ("wins", "ties", "losses")
_PENALTIES = ["alpha", "beta"]
# Means of the same scores, summed in another order, differ by less than this.
_ROUNDING = 1e-12


def summarize(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting of a sweep's or a comparison's table, over its repeats.

    `fits` and `failed` count all fits and those that did not converge. A failed fit's score
    counts like any other. Each metric has its mean, the ends of its 95% t interval (`_low`,
    `_high`; NaN for a single repeat), and `_n`, the repeats in which it has a value.

    These intervals show how far other splits and draws would move the mean on the same rows. They
    do not show how another sample would score, and they shrink to nothing as repeats are added.
    For that, a comparison also has `accuracy_corrected_low` and `accuracy_corrected_high`: Nadeau
    and Bengio's interval over all the folds, as in `win_tie_loss`.

    A grid of α and β has a row for each point. Where they were tuned, `alpha` and `beta` hold the
    commonest choice. `realized_rate` is a mean and `lam` a median.
    """
    _require(table, "model", "repeat", "accuracy")
    table = table.reset_index(drop=True)
    settings = [name for name in _SETTINGS if name in table]
    penalties = [name for name in _PENALTIES if name in table]
    gridded = table["model"].isin(gridded_models(table))
    keys = [table[name] for name in settings] + [table[name].where(gridded) for name in penalties]
    group = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().rename(None)
    groups = table.groupby(group)

    summary = table.loc[_typical_rows(table[penalties], group), settings + penalties]
    summary = summary.reset_index(drop=True).assign(repeats=groups.size())
    if "status" in table:
        failed = (table["status"] != "converged").groupby(group).sum()
        summary = summary.assign(fits=groups.size(), failed=failed)
    elif "fits" in table and "failed" in table:
        summary = summary.join(groups[["fits", "failed"]].sum())
    for metric in (name for name in METRICS if name in table):
        mean, n = groups[metric].mean(), groups[metric].count()
        half = _critical_t(n) * groups[metric].sem()
        ends = {f"{metric}_low": mean - half, f"{metric}_high": mean + half}
        summary = summary.assign(**{metric: mean}, **ends, **{f"{metric}_n": n})
    for name, average in (("realized_rate", "mean"), ("lam", "median")):
        if name in table:
            summary[name] = groups[name].agg(average)
    if "fold_0" in table:
        half = [_corrected_margin(folds.to_numpy()) for _, folds in _folds(table).groupby(group)]
        summary["accuracy_corrected_low"] = summary["accuracy"] - half
        summary["accuracy_corrected_high"] = summary["accuracy"] + half
    return summary


def gridded_models(table: pd.DataFrame) -> list[str]:
    """The models with several (α, β) in one repeat. For the others they are fixed, or tuned."""
    cell = [name for name in (*_SETTINGS, "repeat") if name in table]
    points = table[cell + [name for name in _PENALTIES if name in table]].drop_duplicates()
    return list(points.loc[points.duplicated(cell), "model"].unique())


def _typical_rows(penalties: pd.DataFrame, group: pd.Series) -> pd.Index:
    """For each group in turn, a row with its commonest penalties, the strongest among equals."""
    rows = penalties.assign(group=group)
    rows["times"] = rows.groupby(list(rows), dropna=False)["group"].transform("size")
    ranked = rows.sort_values(["group", "times", *penalties])
    return ranked.drop_duplicates("group", keep="last").index


def win_tie_loss(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each `model` and `against`: its `wins`, `ties` and `losses` over the data sets.

    Accuracies are compared by a two-sided test at 5%. `corrected_wins`, `corrected_ties` and
    `corrected_losses` use Nadeau and Bengio's corrected resampled t-test over all n folds of k-fold
    cross-validation, t = mean / √((1/n + 1/(k - 1))·variance) with n - 1 degrees of freedom, which
    allows for the overlap between training sets. Under `nested`, so do the plain columns.

    Under `best-of-grid` the plain columns use Du and Cai's paired t-test over the repeats. It shows
    that a lead on these rows does not depend on the folds. It does not show that a model is better:
    between equally good ones it usually names a winner. Neither test removes the optimism of
    `best-of-grid`, which favours the model with the larger grid.

    A test uses the pairs in which both models have a score, and fewer than two make a tie. A
    difference that is the same in every pair, and not zero, is significant.
    """
    _require(table, "data", "model", "repeat", "protocol", "accuracy")
    if table["protocol"].nunique() > 1:
        raise ValueError("The table mixes protocols. Select the rows of one.")
    if table.duplicated(["data", "model", "repeat"]).any():
        raise ValueError("The table has several rows for one data set, model and repeat.")
    nested = table["protocol"].iloc[0] == "nested"
    if nested:
        _require(table, "fold_0", "fold_1")

    models = list(table["model"].unique())
    counts = {pair: np.zeros((2, 3), int) for pair in itertools.permutations(models, 2)}
    for _, rows in table.groupby("data", sort=False, dropna=False, observed=True):
        by_model = rows.set_index("repeat").groupby("model", sort=False, observed=True)
        scores = {model: _folds(own).assign(mean=own["accuracy"]) for model, own in by_model}
        for first, second in itertools.permutations(scores, 2):
            differences = (scores[first] - scores[second]).to_numpy(float)
            by_fold, by_repeat = differences[:, :-1], differences[:, -1]
            corrected = _outcome(by_fold, _corrected_margin(by_fold))
            plain = corrected if nested else _outcome(by_repeat, _margin(by_repeat))
            counts[first, second][[0, 1], [plain, corrected]] += 1
    corrected_columns = [f"corrected_{name}" for name in _OUTCOMES]
    wins = pd.DataFrame(
        [(*pair, *record.ravel()) for pair, record in counts.items()],
        columns=["model", "against", *_OUTCOMES, *corrected_columns],
    )
    return wins if "fold_0" in table else wins.assign(**dict.fromkeys(corrected_columns, np.nan))


def _folds(table: pd.DataFrame) -> pd.DataFrame:
    return table.filter(regex=r"^fold_\d+$").astype(float)


def _outcome(differences: np.ndarray, margin: float) -> int:
    """The position in `_OUTCOMES`: a tie, unless the mean difference passes the margin."""
    if np.isnan(margin):
        return 1
    mean = differences[np.isfinite(differences)].mean()
    return 1 - int(np.sign(mean)) if abs(mean) > max(margin, _ROUNDING) else 1


def _margin(values: np.ndarray, overlap: float = 0.0) -> float:
    """Half the width of the t interval for the mean. `overlap` is test rows / training rows."""
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return np.nan
    return _critical_t(len(known)) * np.sqrt((1 / len(known) + overlap) * known.var(ddof=1))


def _corrected_margin(scores: np.ndarray) -> float:
    """Nadeau and Bengio's margin, for scores of shape (repeats, folds)."""
    folds = np.isfinite(scores).any(0).sum()
    return _margin(scores, overlap=1 / max(folds - 1, 1))


def _critical_t(count: int | pd.Series) -> float | pd.Series:
    from scipy.special import stdtrit

    return stdtrit(count - 1, 1 - LEVEL / 2)


def _require(table: pd.DataFrame, *columns: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"The table must be a DataFrame of results, not {type(table).__name__}.")
    if absent := [name for name in columns if name not in table]:
        source = "compare" if "protocol" in columns or "fold_0" in columns else "sweep or compare"
        raise ValueError(f"The table has no column {absent[0]!r}. Pass the results of {source}.")
    if table.empty:
        raise ValueError("The table has no rows.")
