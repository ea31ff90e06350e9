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
    ordered by their mean rank over its settings, so the tests still count each data set once. A
    pair's test takes its own mean difference on each data set, which no third model changes.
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

    # Settings are averaged by rank, so that a missing mean costs a model its place in one alone.
    by_data = merits.rank(axis=1).groupby(level="data", observed=True).mean()
    ranks = by_data.round(DECIMALS).rank(axis=1, ascending=False)
    friedman = np.nan
    if merits.shape[1] > 2:
        all_tied = (ranks.nunique(axis=1) == 1).all()
        friedman = 1.0 if all_tied else stats.friedmanchisquare(*ranks.T.to_numpy()).pvalue
    leads = {(a, b): merits[a] - merits[b] for a, b in itertools.combinations(merits, 2)}
    mean_leads = _mean_leads(pd.DataFrame(leads))
    pairs = {pair: _wilcoxon(mean_leads[pair].to_numpy()) for pair in leads}
    result = pd.DataFrame({"mean_rank": ranks.mean(), "datasets": len(ranks)})
    result["friedman_p"] = friedman
    for test, p in (("wilcoxon", pd.Series(pairs)), ("holm", holm(pd.Series(pairs)))):
        result = result.join(pd.concat([p, p.swaplevel()]).unstack().add_prefix(f"{test}_p_"))
    return result.sort_values("mean_rank", kind="stable").reset_index(names="model")


def _mean_leads(leads: pd.DataFrame) -> pd.DataFrame:
    """Each pair's mean difference on each data set, from those in each setting.

    A missing mean loses by the widest gap that the pair has on that data set, or if it has none,
    outright. Two missing means tie.
    """
    gaps = leads.abs().where(np.isfinite(leads) & (leads != 0))
    widest = gaps.groupby(level="data", observed=True).transform("max").fillna(np.inf)
    clipped = leads.fillna(0).mask(leads.abs() > widest, np.sign(leads) * widest)
    means = clipped.groupby(level="data", observed=True).mean()
    return means.fillna(0).round(DECIMALS)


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
