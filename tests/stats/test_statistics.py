import io
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

import jaxnoise as jn

quick = settings(derandomize=True, deadline=None, max_examples=20)


def sweep_table(**varied):
    grid = {"data": ["d"], "noise": ["uniform"], "rate": [0.2, 0.0], "model": ["b", "a"]}
    grid |= {"repeat": range(5), "train_size": [50], "alpha": [1.0], "beta": [np.nan]} | varied
    table = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
    return table.assign(accuracy=np.random.default_rng(0).random(len(table)), status="converged")


def comparison(protocol, **scores):
    """From each model's accuracies, (data set, repeat, fold)."""
    return pd.DataFrame(
        {"data": f"d{data}", "model": model, "repeat": repeat, "protocol": protocol}
        | {"accuracy": np.mean(folds), "fits": 10, "failed": repeat}
        | {f"fold_{k}": value for k, value in enumerate(folds)}
        for model, sets in scores.items()
        for data, repeats in enumerate(sets)
        for repeat, folds in enumerate(repeats)
    )


def test_means_and_intervals_agree_with_scipy():
    table = sweep_table(data=["square"])  # whose repeats are independent
    summary = jn.summarize(table)
    assert list(zip(summary.rate, summary.model, strict=True)) == [
        (rate, model) for rate in (0.2, 0.0) for model in "ba"
    ]
    for row in summary.itertuples():
        values = table.accuracy[(table.rate == row.rate) & (table.model == row.model)]
        interval = stats.ttest_1samp(values, 0).confidence_interval(0.95)
        assert row.accuracy == pytest.approx(values.mean())
        assert (row.accuracy_low, row.accuracy_high) == pytest.approx(tuple(interval))
        assert (row.repeats, row.fits, row.failed, row.accuracy_n) == (5, 5, 0, 5)


def test_fits_that_stop_early_are_counted_and_keep_their_scores():
    table = sweep_table(rate=[0.1], model=["a"]).assign(accuracy=[0.5, 0.6, 0.7, 0.8, 0.9])
    table.loc[[0, 2], "status"] = ["step-limit", "separable"]
    row = jn.summarize(table).iloc[0]
    assert (row.fits, row.failed, row.accuracy_n) == (5, 2, 5)
    assert row.accuracy == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("columns", "record", "overlap"),
    [
        ({"held_out": 25}, {}, 25 / 50),
        ({"held_out": 25, "unused_rows": 200}, {}, 25 / 250),
        ({}, {}, 1 / 4),  # release 0.1 did not say, and held out a fifth by default
        ({}, {"test_size": 0.4}, 2 / 3),
    ],
)
def test_a_sweeps_interval_is_corrected_for_its_split(columns, record, overlap):
    table = sweep_table(rate=[0.1], model=["a"]).assign(**columns)
    table.attrs["settings"] = record
    row = jn.summarize(table).iloc[0]
    scale = table.accuracy.std() * np.sqrt(1 / 5 + overlap)
    expected = stats.t.interval(0.95, 4, table.accuracy.mean(), scale)
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(expected)


def test_a_grid_has_a_row_for_each_point_even_without_beta():
    parts = [
        sweep_table(model=["plain"], alpha=[1.0, 2.0]),
        sweep_table(model=["asym"], alpha=[1.0, 2.0], beta=[1.0, 2.0, 3.0]),
        sweep_table(model=["forest"], alpha=[np.nan]),
    ]
    summary = jn.summarize(pd.concat(parts))
    assert summary.model.value_counts().to_dict() == {"asym": 12, "plain": 4, "forest": 2}
    assert (summary.fits == 5).all()


def test_tuned_penalties_are_outcomes_also_when_read_back():
    table = sweep_table(rate=[0.1]).assign(alpha=[2, 8, 2, 32, 0.5, 2, 8, 8, 2, 0.5])
    summary = jn.summarize(table)
    assert summary.alpha.tolist() == [2, 8]
    assert summary.fits.tolist() == [5, 5]
    again = jn.summarize(pd.read_csv(io.StringIO(table.to_csv(index=False))))
    pd.testing.assert_frame_equal(again, summary)


def test_one_repeat_has_no_interval():
    assert jn.summarize(sweep_table(repeat=[0])).accuracy_low.isna().all()


def test_a_perfect_score_on_a_few_rows_is_not_certain():
    summary = jn.summarize(sweep_table().assign(accuracy=1.0, held_out=12))
    assert summary.accuracy_low.between(0.7, 0.95).all()


def test_a_comparison_adds_up_its_fits():
    summary = jn.summarize(comparison("nested", a=np.full((2, 3, 2), 0.5)))
    assert summary[["data", "repeats", "fits", "failed"]].values.tolist() == [
        ["d0", 3, 30, 3],
        ["d1", 3, 30, 3],
    ]


def records(table):
    wins = jn.win_tie_loss(table).set_index(["model", "against"])
    return wins[["wins", "ties", "losses"]].astype(str).agg("/".join, axis=1)


def expected(t, p):
    wins, losses = (int(np.sum((p < 0.05) & (sign * t > 0))) for sign in (1, -1))
    return f"{wins}/{len(t) - wins - losses}/{losses}"


@pytest.mark.slow
@quick
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(2, 5))
def test_the_test_over_folds_agrees_with_scipy(seed, repeats, folds):
    rng = np.random.default_rng(seed)
    a = rng.normal(0.8, 0.02, (6, repeats, folds))
    b = a + rng.normal(0, 0.02, a.shape) + rng.normal(0, 0.03, (6, 1, 1))

    n = repeats * folds
    plain = stats.ttest_rel(a.reshape(6, n), b.reshape(6, n), axis=1).statistic
    t = plain / np.sqrt(1 + n / (folds - 1))
    p = 2 * stats.t.sf(abs(t), n - 1)
    for protocol in ("nested", "best-of-grid"):
        wins = records(comparison(protocol, a=a, b=b).sample(frac=1, random_state=0))
        assert (wins.loc["a", "b"], wins.loc["b", "a"]) == (expected(t, p), expected(-t, p))

    row = jn.summarize(comparison("nested", a=a)).iloc[0]
    scale = stats.sem(a[0], axis=None) * np.sqrt(1 + n / (folds - 1))
    interval = stats.t.interval(0.95, n - 1, a[0].mean(), scale)
    assert (row.accuracy_low, row.accuracy_high) == pytest.approx(interval)
    assert (row.accuracy_corrected_low, row.accuracy_corrected_high) == pytest.approx(interval)


def levels(samples, rows=200, repeats=10, folds=10):
    """How often a test names a winner between equals, and an interval covers the truth.

    The first of each pair is Du and Cai's, over the repeats alone, and the second is ours.
    Each model cuts one of two equally telling normal features midway between the classes' means.
    """
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], rows)
    X = 0.6 * y + rng.normal(size=(2, samples, rows))
    scores, truths = np.empty((2, 2, samples, repeats, folds))
    for repeat in range(repeats):
        splitter = StratifiedKFold(folds, shuffle=True, random_state=repeat)
        for fold, (_, tested) in enumerate(splitter.split(y, y)):
            held = np.isin(np.arange(rows), tested)
            cut = sum(X[..., ~held & (y == label)].mean(-1) for label in (1, -1)) / 2
            scores[..., repeat, fold] = (y[held] * (X[..., held] - cut[..., None]) > 0).mean(-1)
            truths[..., repeat, fold] = (stats.norm.cdf(0.6 - cut) + stats.norm.cdf(0.6 + cut)) / 2
    table = comparison("best-of-grid", a=scores[0], b=scores[1])
    wins, summary, truth = jn.win_tie_loss(table).iloc[0], jn.summarize(table), truths.mean()
    means = scores.mean(-1)
    named = (stats.ttest_rel(*means, axis=1).pvalue < 0.05).mean(), 1 - wins["ties"] / samples
    half = stats.t.ppf(0.975, repeats - 1) * means.std(-1, ddof=1) / np.sqrt(repeats)
    plain = means.mean(-1) - half, means.mean(-1) + half
    intervals = plain, (summary.accuracy_low, summary.accuracy_high)
    covered = [((low <= truth) & (truth <= high)).mean() for low, high in intervals]
    return named, covered


def test_a_comparisons_test_and_interval_hold_their_level():
    (paired, corrected), (plain_cover, corrected_cover) = levels(samples=400)
    assert paired > 0.8 and plain_cover < 0.25
    # Three standard errors of a share of 400.
    assert corrected == pytest.approx(0.05, abs=0.033)
    assert corrected_cover == pytest.approx(0.95, abs=0.033)


def test_other_metrics_are_corrected_over_their_own_folds_or_not_at_all():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    models = [GaussianNB(), DummyClassifier()]
    table = jn.compare((X, X[:, 0] > rng.normal(0, 0.3, 60)), models=models, folds=3, repeats=2)
    for metric in ("balanced_accuracy", "log_loss"):
        folds = table.filter(regex=f"^{metric}_fold").to_numpy()
        np.testing.assert_allclose(folds.mean(1), table[metric])
        half = stats.t.ppf(0.975, 5) * folds[:2].std(ddof=1) * np.sqrt(1 / 6 + 1 / 2)
        row = jn.summarize(table).iloc[0]
        assert row[f"{metric}_high"] - row[metric] == pytest.approx(half)
        assert jn.win_tie_loss(table, metric=metric).wins.tolist() == [1, 0]

    older = table.drop(columns=table.filter(like="_fold").columns)
    assert jn.summarize(older).log_loss_high.isna().all()
    with pytest.raises(ValueError, match="each fold's score"):
        jn.win_tie_loss(older, metric="log_loss")


@pytest.mark.parametrize(("mean", "result"), [(0.0280, "0/1/0"), (0.0282, "1/0/0")])
def test_the_corrected_test_by_hand(mean, result):
    # One repeat of 4 folds, differences mean ± 0.01: variance 4e-4/3, factor 1/4 + 1/3, and
    # t(3) = 3.1824, so the mean must pass 0.02807.
    b = np.full((1, 1, 4), 0.5)
    a = b + mean + [0.01, -0.01, 0.01, -0.01]
    assert records(comparison("nested", a=a, b=b)).loc["a", "b"] == result


@pytest.mark.parametrize(("folds", "result"), [(2, "0/1/0"), (10, "0/0/1")])
def test_with_no_spread_a_win_takes_many_folds_and_more_than_rounding(folds, result):
    base = np.full((1, 3, folds), 0.3)
    wins = records(comparison("nested", a=base, b=base + 1e-16, c=base + 0.01))
    assert wins.loc["a"].tolist() == ["0/1/0", result]


def test_the_wrong_table_is_refused():
    table = comparison("nested", a=np.ones((1, 2, 2)))
    for wrong, words in [
        (table.drop(columns="fold_1"), "no column 'fold_1'"),
        (table.assign(protocol=["nested", "best-of-grid"]), "mixes protocols"),
        (pd.concat([table, table]), "several rows"),
        (table.iloc[:0], "no rows"),
        ("results.csv", "must be a DataFrame"),
    ]:
        with pytest.raises(ValueError, match=words):
            jn.win_tie_loss(wrong)
