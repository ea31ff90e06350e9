"""`ranking`: models compared over data sets, after Demšar (2006)."""

import itertools

import numpy as np
import pandas as pd

from jaxnoise.core.keywords import check_switches
from jaxnoise.stats import settings
from jaxnoise.stats.inference import DECIMALS, holm
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Results
from jaxnoise.stats.summary import means

_MOST_ENUMERATED = 13  # data sets whose patterns of signs are all tried, as in SciPy


def ranking(
    table: pd.DataFrame, *, metric: str = "accuracy", overall: bool = False
) -> pd.DataFrame:
    """A row for each setting and model, best first: its `mean_rank` over the data sets.

    On each data set the models are ranked by their means, from 1, and equals share their ranks. A
    model with a fit that has no score comes last. `friedman_p` tests whether three or more models
    differ at all. For each other model, `wilcoxon_p_NAME` is the signed-rank test of the pair, and
    `holm_p_NAME` is that corrected for all the setting's pairs. With fewer than six data sets, no
    pair can differ at 5%. Friedman's χ² approximation is rough on few data sets, and Wilcoxon's
    test ignores those on which the pair ties.

    Each setting is ranked alone, since two noises on one data set are not independent. `rate` and
    `train_size` are empty where each data set has its own. Each point of a `model_grid` is a model.
    One that never gives the metric is left out. `datasets` counts those that the rest all met.

    With `overall`, there is one ranking for the whole table. On each data set the models are then
    ranked and tested by their mean score over its settings, so each data set still counts once.
    """
    check_switches(overall=overall)
    results = Results.of(table)
    results.require(metric)
    rows = settings.without_derived(means(results, metric))
    rows = settings.broadcast(settings.as_variants(rows))
    merit = rows["mean"] * KNOWN_METRICS[metric].direction
    rows["merit"] = merit.round(DECIMALS).mask(rows["missing"], -np.inf)
    keys = [name for name in settings.matched(rows) if name != "data" and rows[name].notna().any()]
    rows = rows.dropna(subset="merit")

    rankings = []
    for _, part in settings.grouped(rows, [] if overall else keys):
        merits = _merits(part, keys)
        if merits.shape[1] > 1 and len(merits.index.unique("data")) > 1:
            shared = [name for name in keys if name not in settings.varying(part, keys)]
            rankings.append(_ranked(merits).assign(**part[shared].iloc[0]))
    if not rankings:
        raise ValueError(
            f"A ranking needs the {metric} of at least two models on two data sets, in one setting."
        )
    ranks = pd.concat(rankings, ignore_index=True)
    pairwise = [f"{test}_p_{model}" for test in ("wilcoxon", "holm") for model in results.variants]
    columns = [*keys, "model", "mean_rank", "datasets", "friedman_p", *pairwise]
    return ranks[settings.present(ranks, columns)]


def _merits(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A column for each model, and a row for each data set and setting that every model met.

    More is better, and a missing mean is -inf.
    """
    rows = rows.assign(setting=settings.grouped(rows, keys).ngroup())
    merits = rows.pivot(index=["data", "setting"], columns="model", values="merit")
    return merits[rows["model"].unique()].dropna()


def _ranked(merits: pd.DataFrame) -> pd.DataFrame:
    """The mean ranks and the tests of one table of `_merits`."""
    from scipy import stats

    by_data = _without_gaps(merits).groupby(level="data", observed=True).mean().round(DECIMALS)
    ranks = by_data.rank(axis=1, ascending=False)
    friedman = np.nan
    if merits.shape[1] > 2:
        all_tied = (ranks.nunique(axis=1) == 1).all()
        friedman = 1.0 if all_tied else stats.friedmanchisquare(*ranks.T.to_numpy()).pvalue
    pairs = {
        (first, second): _wilcoxon((by_data[first] - by_data[second]).round(DECIMALS).to_numpy())
        for first, second in itertools.combinations(merits, 2)
    }
    result = pd.DataFrame({"mean_rank": ranks.mean(), "datasets": len(ranks)})
    result["friedman_p"] = friedman
    for test, p in (("wilcoxon", pd.Series(pairs)), ("holm", holm(pd.Series(pairs)))):
        result = result.join(pd.concat([p, p.swaplevel()]).unstack().add_prefix(f"{test}_p_"))
    return result.sort_values("mean_rank", kind="stable").reset_index(names="model")


def _without_gaps(merits: pd.DataFrame) -> pd.DataFrame:
    """A missing mean trails its setting's worst by the widest gap in any setting of that data set.

    So a model that fails in one setting is last there, but not in all the others too.
    """
    scored = merits.where(np.isfinite(merits))
    worst = scored.min(axis=1)
    widest = (scored.max(axis=1) - worst).groupby(level="data", observed=True).transform("max")
    return scored.T.fillna(worst.fillna(0) - widest.where(widest > 0, 1)).T


def _wilcoxon(leads: np.ndarray) -> float:
    from scipy import stats

    leads = leads[leads != 0]
    ranks = stats.rankdata(abs(leads))
    signed_ranks = np.sign(leads) * ranks
    if len(leads) > _MOST_ENUMERATED or len(set(ranks)) == len(leads) > 0:
        return stats.wilcoxon(signed_ranks).pvalue
    # For tied ranks SciPy also tries every pattern of signs, but one by one: seconds for a pair.
    signs = np.array(list(itertools.product([-1, 1], repeat=len(leads))))
    return np.mean(abs(signs @ ranks) >= abs(signed_ranks.sum()))
