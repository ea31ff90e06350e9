"""`contrast` and `win_tie_loss`: models compared on the same splits and the same noise."""

import itertools
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxnoise.core.columns import fold_column
from jaxnoise.stats import settings
from jaxnoise.stats.inference import DECIMALS, LEVEL, Scores, holm, t_test
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Kind, Results
from jaxnoise.stats.settings import CONDITION, HYPERPARAMETER

_OUTCOMES = {"wins": 1, "ties": 0, "losses": -1}
_TEST = ("low", "high", "p", "holm_p")


def contrast(
    table: pd.DataFrame, *, baseline: str = "logistic", metric: str = "accuracy"
) -> pd.DataFrame:
    """A row for each setting and model: its mean `difference` from `baseline`, repeat by repeat.

    `low`, `high` and `p` are the paired t-test's 95% interval and two-sided p value. Where repeats
    share rows it is Nadeau and Bengio's corrected test, in which the mean has variance
    (1/n + test rows/other rows)·s². `holm_p` is corrected for all the rows returned. On a test
    set of your own, only accuracy has an interval and a test.

    `pairs` counts the repeats in which both have a score, and `failed` the fits of either that did
    not converge. Where a fit of either has no score, the setting has no difference and no test.

    A baseline with a grid of options is named with one point, such as `gce:q=0.5`. Penalties are
    matched, and a model that lacks one meets the other at each of its values.

    `covers` says what the test allows for: `samples and noise`, or `splits and noise only`. The
    `corrected_` columns are copies of the test's, which are empty in the second case. A results.csv
    that lacks the column `test_rows` does not show that it had a test set of your own; add that
    column to allow for it.
    """
    return differences(Results.of(table), baseline, metric)


def differences(results: Results, baseline: str, metric: str) -> pd.DataFrame:
    """What `contrast` returns."""
    results.require(metric)
    baseline = settings.find_variant(results.cells, baseline, "baseline")
    scores, others = results.scores(metric), _by_variant(results)
    base = others.pop(baseline)
    if not others:
        raise ValueError(f"The table has no model but the baseline, {baseline}.")
    if np.isnan(scores.values[base["row"]]).all():
        raise ValueError(f"The baseline, {baseline}, has no {metric}.")
    tests = pd.concat([_paired(results, scores, own, base) for own in others.values()])
    if tests.empty:
        raise ValueError(f"No other model shares a setting and a repeat with {baseline}.")
    condition = settings.grouped(tests, settings.columns(tests, CONDITION)).ngroup()
    tests = tests.iloc[condition.argsort(kind="stable")].reset_index(drop=True)
    tests["holm_p"] = holm(tests["p"])
    used = [name for name in results.setting_columns if tests[name].notna().any()]
    return tests[[*used, "difference", *_TEST]].assign(
        **{f"corrected_{name}": tests[name].where(tests["covers_sample"]) for name in _TEST},
        pairs=tests["pairs"],
        failed=tests["failed"],
        covers=np.where(tests["covers_sample"], "samples and noise", "splits and noise only"),
        baseline=baseline,
        metric=metric,
    )


def win_tie_loss(table: pd.DataFrame, *, metric: str = "accuracy") -> pd.DataFrame:
    """A row for each `model` and `against`: its `wins`, `ties` and `losses` at 5%, two-sided.

    A comparison counts data sets. A sweep counts settings, and each point of its `model_grid` is a
    model. The test is that of `contrast`. Over all n folds of k-fold cross-validation,
    t = mean / √((1/n + 1/(k - 1))·s²) with n - 1 degrees of freedom. It does not remove the
    optimism of `best-of-grid`, which favours the model with the larger grid.

    A model with a fit that has no score loses to one that has all its scores. A sweep of one
    repeat allows no test, and so ties. Nor does a test set of your own, but for accuracy. The
    `corrected_` columns are copies, which are empty unless the tests allow for another sample.
    """
    results = Results.of(table)
    results.require(metric)
    if results.kind is Kind.COMPARISON:
        if results.table["protocol"].nunique(dropna=False) > 1:
            raise ValueError("The table mixes protocols. Select the rows of one.")
        if (needed := fold_column(metric, 1)) not in results.table:
            raise ValueError(
                f"The table has no column {needed!r}. A comparison's test needs each fold's score."
            )
    scores, variants = results.scores(metric), _by_variant(results)
    outcomes = {}
    for first, second in itertools.combinations(variants, 2):
        tests = _paired(results, scores, variants[first], variants[second])
        lead = np.sign(tests["difference"]) * KNOWN_METRICS[metric].direction
        by_default = tests["other_missing"].astype(int) - tests["missing"].astype(int)
        outcomes[first, second] = lead.where(tests["p"] < LEVEL, by_default)
        outcomes[second, first] = -outcomes[first, second]
    wins = pd.DataFrame(
        [
            (*pair, *((outcomes[pair] == sign).sum() for sign in _OUTCOMES.values()))
            for pair in itertools.permutations(variants, 2)
        ],
        columns=["model", "against", *_OUTCOMES],
    )
    is_corrected = scores.covers_sample.all()
    return wins.assign(**{f"corrected_{n}": wins[n] if is_corrected else np.nan for n in _OUTCOMES})


def leaders(results: Results, metric: str, *, keeping: Collection[str] = ()) -> pd.DataFrame:
    """Each setting's best `model` and its `mean`, and whether it is `tied` or has a `clear` lead.

    A clear lead is significant against every other model that has a mean. The options in `keeping`
    count as settings, and not as part of a model's name.
    """
    scores, direction = results.scores(metric), KNOWN_METRICS[metric].direction
    rows = settings.as_variants(numbered(results), keeping=keeping)
    optional = settings.columns(rows, HYPERPARAMETER) + settings.model_options(rows)
    keys = settings.columns(rows, CONDITION) + optional
    rows = settings.broadcast(rows, optional)
    rows["setting"] = settings.grouped(rows, keys).ngroup()
    rows["entry"] = settings.grouped(rows, ["setting", "model"]).ngroup()
    rows["mean"] = rows["entry"].map(t_test(scores.take(rows["row"]), rows["entry"])["mean"])
    rows = rows.dropna(subset="mean")

    merit = (direction * rows["mean"]).round(DECIMALS)
    top = rows[merit == merit.groupby(rows["setting"]).transform("max")]
    best = top.drop_duplicates("setting").set_index("setting")
    is_best = rows["entry"].isin(best["entry"])
    pairs = rows[~is_best].merge(rows[is_best], on=["setting", "repeat"], suffixes=("", "_best"))
    leads = t_test(scores.take(pairs["row_best"]).minus(scores.take(pairs["row"])), pairs["entry"])
    beaten = leads.index[(leads["p"] < LEVEL) & (direction * leads["mean"] > 0)]
    return best[[*keys, "model", "mean"]].assign(
        tied=top.groupby("setting")["model"].nunique() > 1,
        clear=(is_best | rows["entry"].isin(beaten)).groupby(rows["setting"]).all(),
    )


def numbered(results: Results) -> pd.DataFrame:
    """The cells, each with the position of its `row` in the table. They must be fit to pair."""
    if results.duplicates:
        raise ValueError(results.duplicates)
    return results.cells.reset_index(names="row")


def _by_variant(results: Results) -> dict[str, pd.DataFrame]:
    cells = numbered(results)
    return dict(iter(cells.groupby(settings.variant_names(cells), sort=False)))


def _paired(
    results: Results, scores: Scores, own: pd.DataFrame, other: pd.DataFrame
) -> pd.DataFrame:
    """The test of one variant's lead over another, in each setting that their cells share."""
    keys = settings.matched(own)
    both = settings.broadcast(pd.concat([own.assign(is_own=True), other.assign(is_own=False)]))
    theirs = both.loc[~both["is_own"], [*keys, "repeat", "row"]].rename(columns={"row": "other"})
    pairs = both[both["is_own"]].merge(theirs, on=[*keys, "repeat"])
    pairs.index = pd.Index(settings.grouped(pairs, keys).ngroup())

    first, second = scores.take(pairs["row"]), scores.take(pairs["other"])
    test = t_test(first.minus(second), pairs.index)
    # A point would claim certainty that the sign test, which then gives `p`, does not.
    has_interval = (test["low"] < test["high"]) | (test["mean"].round(DECIMALS) == 0)
    failed = results.failed.to_numpy()
    repeats = pairs.assign(
        failed=failed[pairs["row"]] + failed[pairs["other"]],
        missing=first.missing,
        other_missing=second.missing,
        covers_sample=first.covers_sample,
    ).groupby(level=0)
    return pairs.loc[~pairs.index.duplicated(), results.setting_columns].assign(
        difference=test["mean"],
        low=test["low"].where(has_interval),
        high=test["high"].where(has_interval),
        p=test["p"],
        pairs=test["n"],
        failed=repeats["failed"].sum(),
        missing=repeats["missing"].any(),
        other_missing=repeats["other_missing"].any(),
        covers_sample=repeats["covers_sample"].all(),
    )
