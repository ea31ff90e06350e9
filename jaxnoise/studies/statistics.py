"""Means, intervals and significance tests over the table of a sweep or a comparison."""

import itertools

import numpy as np
import pandas as pd

LEVEL = 0.05
METRICS = ("accuracy", "balanced_accuracy", "auc", "log_loss")
_SETTINGS = ("data", "protocol", "noise", "rate", "model", "train_size")
_PENALTIES = ["alpha", "beta"]
# Means of the same scores, summed in another order, differ by less than this.
_ROUNDING = 1e-12


def summarize(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting of a sweep's or a comparison's table, over its repeats.

    `fits` and `failed` count all fits and those that did not converge. A failed fit's score
    counts like any other. Each metric has its mean, the ends of its 95% t interval (`_low`,
    `_high`; NaN for a single repeat), and `_n`, the repeats in which it has a value.

    A grid of α and β has a row for each point. Where they were tuned, `alpha` and `beta` hold the
    commonest choice. `realized_rate` is a mean and `lam` a median.
    """
    from scipy.special import stdtrit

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
        half = stdtrit(n - 1, 1 - LEVEL / 2) * groups[metric].sem()
        ends = {f"{metric}_low": mean - half, f"{metric}_high": mean + half}
        summary = summary.assign(**{metric: mean}, **ends, **{f"{metric}_n": n})
    for name, average in (("realized_rate", "mean"), ("lam", "median")):
        if name in table:
            summary[name] = groups[name].agg(average)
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

    Accuracies are compared by a two-sided test at 5%. Under `best-of-grid` it is the paired t-test
    over repeats. Under `nested` it is Nadeau and Bengio's corrected resampled t-test over all n
    folds of k-fold cross-validation, t = mean / √((1/n + 1/(k - 1))·variance) with n - 1 degrees of
    freedom, which allows for the overlap between training sets.

    The test uses the pairs in which both models have a score, and fewer than two make a tie. A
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
    counts = {pair: [0, 0, 0] for pair in itertools.permutations(models, 2)}
    for _, rows in table.groupby("data", sort=False, dropna=False, observed=True):
        rows = rows.set_index("repeat")
        scores = rows.filter(regex=r"^fold_\d+$") if nested else rows[["accuracy"]]
        scores = scores.dropna(axis=1, how="all")
        overlap = 1 / max(scores.shape[1] - 1, 1) if nested else 0.0
        for first, second in itertools.permutations(rows["model"].unique(), 2):
            differences = scores[rows["model"] == first] - scores[rows["model"] == second]
            counts[first, second][1 - _significant_sign(differences.to_numpy(float), overlap)] += 1
    pairs = [(*pair, *record) for pair, record in counts.items()]
    return pd.DataFrame(pairs, columns=["model", "against", "wins", "ties", "losses"])


def _significant_sign(differences: np.ndarray, overlap: float) -> int:
    """The sign of the mean difference if it is significant, else 0. `overlap` is test/train."""
    from scipy.special import stdtrit

    known = differences[np.isfinite(differences)]
    if len(known) < 2:
        return 0
    error = np.sqrt((1 / len(known) + overlap) * known.var(ddof=1))
    threshold = max(stdtrit(len(known) - 1, 1 - LEVEL / 2) * error, _ROUNDING)
    return int(np.sign(known.mean())) if abs(known.mean()) > threshold else 0


def _require(table: pd.DataFrame, *columns: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"The table must be a DataFrame of results, not {type(table).__name__}.")
    if absent := [name for name in columns if name not in table]:
        source = "compare" if "protocol" in columns or "fold_0" in columns else "sweep or compare"
        raise ValueError(f"The table has no column {absent[0]!r}. Pass the results of {source}.")
    if table.empty:
        raise ValueError("The table has no rows.")
