"""`contrast` and `win_tie_loss`: models compared on the same splits and the same noise."""

import itertools

import numpy as np
import pandas as pd

from jaxnoise.stats import scores, settings
from jaxnoise.stats.inference import LEVEL, holm, t_test, t_test_over_folds

SHARED_ROWS, FRESH_ROWS = "splits and noise only", "samples and noise"
_OUTCOMES = ("wins", "ties", "losses")
_TEST = ("low", "high", "p")
_OTHER = " (other)"  # ends the second contender's columns; no option's name has a space


def contrast(
    table: pd.DataFrame, *, baseline: str = "logistic", metric: str = "accuracy"
) -> pd.DataFrame:
    """A row for each setting and model: its mean `difference` from `baseline`, repeat by repeat.

    `low`, `high` and `p` are the paired t-test's 95% interval and two-sided p value. `holm_p` is
    corrected for all the rows returned. `pairs` counts the repeats in which both have a score, and
    `failed` the fits of either that did not converge, whose scores count like any other.

    Where repeats share rows, that test covers the splits and the noise only, as `covers` says:
    with enough repeats it finds a winner between equals. The `corrected_` columns are meant to
    cover another sample too. They are Nadeau and Bengio's test, whose variance of the mean is
    (1/n + test rows/training rows)·s², and are empty for a test set of your own.

    A baseline with a grid of options is named with one point, such as `gce:q=0.5`. Penalties are
    matched, and a model that lacks one meets the other at each of its values.
    """
    scores.require_scores(table, metric)
    rows = settings.entries(table)
    baseline, each = settings.contender(rows, baseline, "baseline"), by_contender(rows)
    base = each.pop(baseline)
    if not each:
        raise ValueError(f"The table has no model but the baseline, {baseline}.")
    if base[metric].isna().all():
        raise ValueError(f"The baseline, {baseline}, has no {metric}.")
    result = pd.concat([paired(own, base, metric) for own in each.values()], ignore_index=True)
    if result.empty:
        raise ValueError(f"No other model shares a setting and a repeat with {baseline}.")
    order = settings.grouped(result, settings.conditions(result)).ngroup().argsort(kind="stable")
    result = result.iloc[order].reset_index(drop=True)
    for name, adjusted in (("p", "holm_p"), ("corrected_p", "corrected_holm_p")):
        result.insert(result.columns.get_loc(name) + 1, adjusted, holm(result[name]))
    unused = [name for name in settings.setting_columns(result) if result[name].isna().all()]
    return result.drop(columns=unused).assign(baseline=baseline, metric=metric)


def win_tie_loss(table: pd.DataFrame, *, metric: str = "accuracy") -> pd.DataFrame:
    """A row for each `model` and `against`: its `wins`, `ties` and `losses` at 5%, two-sided.

    A comparison counts data sets. A sweep counts settings, and each point of its `model_grid` is a
    model. The plain columns use the paired t-test over the repeats, which is Du and Cai's. It shows
    that a lead on these rows does not depend on the splits. It does not show that a model is
    better: between equally good ones it usually names a winner.

    `corrected_wins`, `corrected_ties` and `corrected_losses` use Nadeau and Bengio's test, as in
    `contrast`. Over all n folds of k-fold cross-validation, t = mean / √((1/n + 1/(k - 1))·s²) with
    n - 1 degrees of freedom. Under `nested`, the plain columns use it too. Neither test removes the
    optimism of `best-of-grid`, which favours the model with the larger grid.

    A test uses the pairs in which both models have a score, and fewer than two make a tie. A
    difference that is the same in every pair, and not zero, is significant.
    """
    scores.require(table, "data", "model", "repeat", "accuracy")
    protocols = set(table.get("protocol", ()))
    if len(protocols) > 1:
        raise ValueError("The table mixes protocols. Select the rows of one.")
    if not protocols:
        scores.require_scores(table, metric)
    elif metric != "accuracy":
        raise ValueError("A comparison keeps each fold's accuracy only, so it counts wins by that.")
    if nested := "nested" in protocols:
        scores.require(table, "fold_0", "fold_1", source="compare")

    each = by_contender(settings.entries(table))
    counts = {}
    for first, second in itertools.combinations(each, 2):
        tests = paired(each[first], each[second], metric)
        lead = np.sign(tests["difference"]) * scores.direction(metric)
        for pair, sign in (((first, second), 1), ((second, first), -1)):
            counts[pair] = [
                (sign * lead.where(tests[p] < LEVEL, 0) == outcome).sum()
                for p in ("corrected_p" if nested else "p", "corrected_p")
                for outcome in (1, 0, -1)
            ]
    corrected = [f"corrected_{name}" for name in _OUTCOMES]
    wins = pd.DataFrame(
        [(*pair, *counts[pair]) for pair in itertools.permutations(each, 2)],
        columns=["model", "against", *_OUTCOMES, *corrected],
    )
    correctable = "fold_0" in table or _overlap(table).notna().all()
    return wins if correctable else wins.assign(**dict.fromkeys(corrected, np.nan))


def by_contender(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each contender's rows, from `settings.entries`, with what `paired` needs."""
    if repeated := settings.repeated_cells(rows):
        raise ValueError(repeated)
    covers = np.where(scores.draws_fresh_rows(rows), FRESH_ROWS, SHARED_ROWS)
    rows = rows.assign(failed=scores.failures(rows), overlap=_overlap(rows), covers=covers)
    rows.attrs = {}  # which pandas would copy at every step
    return dict(iter(rows.groupby(settings.contenders(rows), sort=False)))


def paired(own: pd.DataFrame, other: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The tests of one contender's lead over another, in each setting that they share."""
    names, cell = settings.setting_columns(own), [*settings.conditions(own), *settings.dials(own)]
    folds = list(scores.folds(own)) if metric == "accuracy" else []
    values = [metric, *folds]
    both = pd.concat([own.assign(own=True), other.assign(own=False)], ignore_index=True)
    both = both[[*names, "repeat", *values, "failed", "overlap", "covers", "own"]]
    both = settings.spread(both, settings.dials(own))
    pairs = both[both["own"]].merge(both[~both["own"]], on=[*cell, "repeat"], suffixes=("", _OTHER))
    pairs.index = pd.Index(settings.grouped(pairs, cell).ngroup())

    theirs = pairs[[name + _OTHER for name in values]].to_numpy(float)
    differences = (pairs[values].astype(float) - theirs).replace([np.inf, -np.inf], np.nan)
    first = pairs[~pairs.index.duplicated()]
    plain = t_test(differences[metric])
    if folds:
        corrected = t_test_over_folds(differences[folds])
    else:
        corrected = t_test(differences[metric], pairs["overlap"].groupby(level=0).mean())
    return first[names].assign(
        difference=plain["mean"],
        **{name: plain[name] for name in _TEST},
        **{f"corrected_{name}": corrected[name] for name in _TEST},
        pairs=plain["n"],
        failed=(pairs["failed"] + pairs["failed" + _OTHER]).groupby(level=0).sum(),
        covers=first["covers"],
    )


def _overlap(table: pd.DataFrame) -> pd.Series:
    """A sweep's test rows / training rows: 0 for fresh rows, and NaN where no split made them."""
    ratio = table.get("held_out", np.nan) / table.get("train_size", np.nan)
    return pd.Series(ratio, table.index, float).mask(scores.draws_fresh_rows(table), 0.0)
