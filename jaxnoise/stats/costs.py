"""`column_costs`: what noise on each column costs, from a sweep that noised one at a time."""

import numpy as np
import pandas as pd

from jaxnoise.stats import settings
from jaxnoise.stats.contrasts import numbered
from jaxnoise.stats.inference import t_test
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Kind, Results

COLUMN = "noise_features"
RATES = ("rate", "test_rate")


def column_costs(table: pd.DataFrame, *, metric: str = "accuracy") -> pd.DataFrame:
    """A row for each column, rate and model of a sweep with `noise_grid={"features": "each"}`.

    `cost` is how much worse the metric is than at rate 0, repeat by repeat, and `low` to `high` is
    its paired 95% interval, as in `contrast`. The costliest column comes first. A sweep without the
    rate 0 is measured against its least costly column instead; `against` says which.
    """
    return costs_of(Results.of(table, Kind.SWEEP), metric)


def has_columns(results: Results) -> bool:
    """Whether it noised several columns in turn."""
    is_noisy = (results.column("rate") > 0) | (results.column("test_rate") > 0)
    return results.kind is Kind.SWEEP and results.column(COLUMN)[is_noisy].nunique() > 1


def asks_for_ranking(results: Results) -> bool:
    """Whether its record says `each`. A grid of columns that the user listed is drawn as a grid."""
    features = (results.record.get("noise_grid") or {}).get("features", ())
    return "each" in np.atleast_1d(np.asarray(features, object)).tolist() and has_columns(results)


def costs_of(results: Results, metric: str) -> pd.DataFrame:
    """What `column_costs` returns."""
    results.require(metric)
    if not has_columns(results):
        raise ValueError('Columns are ranked from a sweep with noise_grid={"features": "each"}.')
    scores, direction = results.scores(metric), KNOWN_METRICS[metric].direction
    rows = numbered(results).dropna(subset=COLUMN)
    keys, rates = results.setting_columns, settings.present(rows, RATES)
    is_clean = (rows[rates].fillna(0) == 0).all(axis=1)
    if is_clean.any():
        reference, differing, against = rows[is_clean], rates, "no noise"
    else:
        merit = pd.Series(direction * scores.values[rows["row"]], rows.index)
        means = merit.groupby([rows["data"], rows["noise"], rows[COLUMN]]).transform("mean")
        best = means.groupby([rows["data"], rows["noise"]]).transform("idxmax")
        is_least = rows[COLUMN] == best.map(rows[COLUMN])
        reference, differing, against = rows[is_least], [COLUMN, "rate"], "the least costly column"
        differing = differing if settings.without_derived(rows)["rate"].isna().all() else [COLUMN]
    on = [*(key for key in keys if key not in differing), "repeat"]
    pairs = rows[~is_clean].merge(reference[[*on, "row"]], on=on, suffixes=("", "_reference"))
    first, second = pairs["row_reference"], pairs["row"]
    first, second = (first, second) if direction > 0 else (second, first)
    grouped = settings.grouped(pairs, keys)
    tests = t_test(scores.take(first).minus(scores.take(second)), grouped.ngroup())
    found = grouped.head(1)[[key for key in keys if pairs[key].notna().any()]].assign(
        **{name: tests[name].to_numpy() for name in ("mean", "low", "high")},
        against=against,
        metric=metric,
    )
    return _costliest_first(found.rename(columns={"mean": "cost"})).reset_index(drop=True)


def at_highest_rate(costs: pd.DataFrame) -> pd.DataFrame:
    """The rows of each column's noisiest setting, which are those that a reader is shown."""
    total = costs[settings.present(costs, RATES)].sum(axis=1)
    kept = costs[
        total == total.groupby([costs["data"], costs["noise"], costs[COLUMN]]).transform("max")
    ]
    return _costliest_first(kept)


def _costliest_first(costs: pd.DataFrame) -> pd.DataFrame:
    """Within each data set, by a column's mean cost."""
    mean_cost = costs.groupby(["data", COLUMN])["cost"].transform("mean")
    return costs.iloc[np.lexsort((-mean_cost, pd.factorize(costs["data"])[0]))]
