"""`ranking`: models compared over data sets, after Demšar (2006)."""

import itertools

import numpy as np
import pandas as pd

from jaxnoise.stats import scores, settings
from jaxnoise.stats.inference import DECIMALS, holm
from jaxnoise.stats.summary import summarize

_ENUMERATED = 13  # data sets, as in SciPy


def ranking(table: pd.DataFrame, *, metric: str = "accuracy") -> pd.DataFrame:
    """A row for each setting and model, best first: its `mean_rank` over the data sets.

    On each data set the models are ranked by their means, from 1, and equals share their ranks.
    `friedman_p` tests whether three or more models differ at all. For each other model,
    `wilcoxon_p_NAME` is the signed-rank test of the pair, and `holm_p_NAME` is that corrected for
    all the setting's pairs. With fewer than six data sets, no pair can differ at 5%.

    Each setting is ranked alone, since two noises on one data set are not independent. `rate` and
    `train_size` are empty where each data set has its own. Each point of a `model_grid` is a model.
    One with no score is left out, and `datasets` counts those on which all the others have one.
    """
    scores.require_scores(table, metric)
    rows = settings.entries(table)
    means = settings.aligned(summarize(rows))
    means = settings.spread(means.assign(model=settings.contenders(means)), settings.dials(means))
    keys = [
        name for name in (*settings.conditions(means), *settings.dials(means)) if name != "data"
    ]
    keys = [name for name in keys if means[name].notna().any()]

    parts = []
    for _, setting in settings.grouped(means[np.isfinite(means[metric])], keys):
        merit = setting.pivot(index="data", columns="model", values=metric)
        merit = merit[setting["model"].unique()].dropna() * scores.direction(metric)
        if min(merit.shape) > 1:
            parts.append(_ranked(merit).assign(**setting[keys].iloc[0]))
    if not parts:
        raise ValueError(
            f"A ranking needs the {metric} of at least two models on two data sets, in one setting."
        )
    result, models = pd.concat(parts, ignore_index=True), means["model"].unique()
    pairwise = [f"{test}_p_{model}" for test in ("wilcoxon", "holm") for model in models]
    columns = [*keys, "model", "mean_rank", "datasets", "friedman_p", *pairwise]
    return result[settings.present(result, columns)]


def _ranked(merit: pd.DataFrame) -> pd.DataFrame:
    """From a row for each data set and a column for each model, in which more is better."""
    from scipy import stats

    ranks = merit.round(DECIMALS).rank(axis=1, ascending=False)
    friedman = np.nan
    if merit.shape[1] > 2:
        all_tied = (ranks.nunique(axis=1) == 1).all()
        friedman = 1.0 if all_tied else stats.friedmanchisquare(*ranks.T.to_numpy()).pvalue
    pairs = {}
    for first, second in itertools.combinations(merit, 2):
        pairs[first, second] = _wilcoxon((merit[first] - merit[second]).round(DECIMALS).to_numpy())
    result = pd.DataFrame({"mean_rank": ranks.mean(), "datasets": len(merit)})
    result["friedman_p"] = friedman
    for test, p in (("wilcoxon", pd.Series(pairs)), ("holm", holm(pd.Series(pairs)))):
        result = result.join(pd.concat([p, p.swaplevel()]).unstack().add_prefix(f"{test}_p_"))
    return result.sort_values("mean_rank", kind="stable").reset_index(names="model")


def _wilcoxon(leads: np.ndarray) -> float:
    from scipy import stats

    leads = leads[leads != 0]
    ranks = stats.rankdata(abs(leads))
    if len(leads) > _ENUMERATED or len(set(ranks)) == len(leads) > 0:
        return stats.wilcoxon(leads).pvalue
    # For tied ranks SciPy also tries every pattern of signs, but one by one: seconds for a pair.
    signs = np.array(list(itertools.product([-1, 1], repeat=len(leads))))
    return np.mean(abs(signs @ ranks) >= abs(np.sign(leads) @ ranks))
