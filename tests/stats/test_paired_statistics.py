"""Settings, contrasts, wins and ranks over a sweep's table."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from statsmodels.stats.multitest import multipletests

import jaxnoise as jn
from tests.fixtures.tables import crossed, joined, read_back


def mixed():
    """Every kind of setting, each lacked by some model or noise."""
    noises = [{"rate": [0.0, 0.2]}, {"noise": ["cc"], "noise_pos": [0.1, 0.3]}]
    models = [
        {"model": ["logistic"]},
        {"model": ["gce"], "model_q": [0.3, 0.7]},
        {"model": ["asym"], "beta": [1.0, 4.0]},
        {"model": ["forward"], "misstate": [0.5, 1.0]},
    ]
    grids = [noise | model for noise in noises for model in models]
    return joined(*(crossed(seed, **grid) for seed, grid in enumerate(grids)))


def tuned(rule="accuracy", **varied):
    table = crossed(**varied)
    rng = np.random.default_rng(1)
    chosen = {name: rng.choice([0.5, 2.0], len(table)) for name in ("alpha", "model_q")}
    return table.assign(**chosen, tuning_score=0.6, tuned_by=rule)


def scores(table, **setting):
    rows = table.loc[(table[list(setting)] == pd.Series(setting)).all(axis=1)]
    return rows.sort_values("repeat").accuracy.to_numpy()


@pytest.mark.parametrize("prepare", [lambda table: table, read_back])
def test_the_summary_keeps_every_setting_apart(prepare):
    table = mixed().assign(flip_pos=lambda rows: rows.repeat / 10)
    summary = jn.summarize(prepare(table))
    assert len(summary) == 4 * 7 and (summary.repeats == 6).all()
    assert list(summary)[-4:] == ["model_q", "misstate", "noise_pos", "flip_pos"]
    (row,) = summary.query("noise_pos == 0.3 and model_q == 0.7").itertuples()
    assert row.accuracy == pytest.approx(scores(table, noise_pos=0.3, model_q=0.7).mean())
    assert row.flip_pos == pytest.approx(0.25)


def test_what_was_tuned_is_a_result_and_how_it_was_tuned_is_a_setting():
    table = read_back(joined(tuned(), tuned("auc"), crossed(alpha=[1.0, 2.0])))
    summary = jn.summarize(table)
    assert len(summary) == 8 and (summary.repeats == 6).all()
    assert set(jn.contrast(table, baseline="logistic, tuned by auc").model) == {
        *(
            f"{model}, {way}"
            for model in ("logistic", "hinge")
            for way in ("untuned", "tuned by accuracy")
        ),
        "hinge, tuned by auc",
    }
    assert jn.contrast(tuned()).pairs.tolist() == [6]


def test_untuned_penalties_stay_apart_even_in_different_repeats():
    table = joined(crossed(), crossed(alpha=[9.0], repeat=range(6, 12))).assign(flip_pos=0.2)
    assert jn.summarize(table).alpha.tolist() == [1, 1, 9, 9]


def test_a_repeat_held_twice_is_never_pooled_in_silence():
    table = joined(crossed(0), crossed(1))
    with pytest.warns(RuntimeWarning, match="pooled"):
        assert (jn.summarize(table).repeats == 12).all()
    for statistic in (jn.contrast, jn.win_tie_loss):
        with pytest.raises(ValueError, match="several rows"):
            statistic(table)


def test_contrasts_agree_with_scipy_where_the_baseline_lacks_the_options():
    table = mixed()
    result = jn.contrast(read_back(table.sample(frac=1, random_state=0)))
    assert len(result) == 4 * 6
    for _, row in result.iterrows():
        setting = row[["noise", "rate", "noise_pos"]].dropna().to_dict()
        own = row[["model", "model_q", "beta", "misstate"]].dropna().to_dict()
        a, b = scores(table, **setting, **own), scores(table, **setting, model="logistic")
        mean, error = (a - b).mean(), np.sqrt((1 / 6 + 20 / 80) * (a - b).var(ddof=1))
        interval = stats.t.interval(0.95, 5, mean, error)
        expected = [mean, *interval, 2 * stats.t.sf(abs(mean) / error, 5)]
        assert list(row[["difference", "low", "high", "p"]]) == pytest.approx(expected)
    np.testing.assert_allclose(result.holm_p, multipletests(result.p, method="holm")[1])
    for name in ("low", "high", "p", "holm_p"):
        assert result[f"corrected_{name}"].equals(result[name])


def test_penalties_are_matched_and_a_baseline_with_a_grid_needs_a_point():
    table = joined(crossed(alpha=[1.0, 8.0]), crossed(1, model=["forest"], alpha=[np.nan]))
    result = jn.contrast(table).set_index(["model", "alpha"]).difference
    assert len(result) == 4
    base = scores(table, model="logistic", alpha=8).mean()
    assert result["hinge", 8] == pytest.approx(scores(table, model="hinge", alpha=8).mean() - base)
    assert result["forest", 8] == pytest.approx(scores(table, model="forest").mean() - base)

    with pytest.raises(ValueError, match=r"gce:q=0\.3; gce:q=0\.7"):
        jn.contrast(mixed(), baseline="gce")
    assert set(jn.contrast(mixed(), baseline="gce:q=0.3").model_q.dropna()) == {0.7}


def test_the_correction_follows_where_the_test_rows_came_from():
    sources = [
        crossed(data=["real"]),
        crossed(data=["square"]).assign(held_out=np.nan),
        crossed(data=["given"]).assign(held_out=np.nan, test_rows=100),
        crossed(data=["given to 0.2"]).assign(held_out=np.nan),
    ]
    real, fresh, given, older = jn.contrast(read_back(joined(*sources))).itertuples()
    plain = stats.ttest_rel(*(scores(crossed(), model=name) for name in ("hinge", "logistic")))
    assert fresh.p == older.p == pytest.approx(plain.pvalue) and min(real.p, given.p) > fresh.p
    assert real.covers == fresh.covers == given.covers == "samples and noise"
    assert older.covers == "splits and noise only" and np.isnan(older.corrected_p)


@pytest.mark.parametrize("metric", ["auc", "log_loss", "balanced_accuracy"])
def test_a_given_test_set_allows_no_test_of_other_metrics(metric):
    table = crossed().assign(held_out=np.nan, test_rows=40)
    table[metric] = table.accuracy / 100 + 0.5 + 0.02 * (table.model == "hinge")
    row = jn.contrast(table, metric=metric).iloc[0]
    assert row.difference > 0.01 and row[["low", "high", "p", "holm_p"]].isna().all()
    assert not jn.win_tie_loss(table, metric=metric).wins.any()
    summary = jn.summarize(table)
    assert summary[f"{metric}_low"].isna().all() and summary.accuracy_low.notna().all()
    text = jn.latex_table(table, baseline="logistic", metric=metric)
    assert "no interval or test" in text and "^{" not in text and r"\pm" not in text


def thresholds(source, train_size, samples=400, repeats=20):
    """A sweep of two equally good models on many samples of 200 rows, and their true accuracy.

    Each model cuts one of two equally telling features midway between the noisy classes' means.
    """
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 200)
    accuracy, truth = np.empty((2, samples, 2, repeats))
    for repeat in range(repeats):
        if repeat == 0 or source == "population":
            X = 0.6 * y + rng.normal(size=(2, samples, 200))
        order = rng.permutation(200) if source == "split" else np.arange(200)
        held, train = order < 40, (order >= 40) & (order < 40 + train_size)
        noisy = np.where(rng.random((samples, 200)) < 0.2, -y, y)
        classes = [train & (noisy == label) for label in (1, -1)]
        cut = sum((X * rows).sum(-1) / rows.sum(-1) for rows in classes) / 2
        accuracy[..., repeat] = (y[held] * (X[..., held] - cut[..., None]) > 0).mean(-1).T
        truth[..., repeat] = (stats.norm.cdf(0.6 - cut) + stats.norm.cdf(0.6 + cut)).T / 2
    sizes = {
        "split": {"held_out": 40, "unused_rows": 160 - train_size},
        "given": {"held_out": np.nan, "test_rows": 40},
        "population": {"held_out": np.nan},
    }
    table = crossed(data=range(samples), repeat=range(repeats), train_size=[train_size])
    table = table.assign(accuracy=accuracy.ravel(), **sizes[source])
    table.attrs["settings"] = {"repeats": repeats}
    return table, truth.mean()


def levels(source, train_size):
    """How often the test names a winner between equals, and the interval covers the truth."""
    table, truth = thresholds(source, train_size)
    summary = jn.summarize(table)
    covered = (summary.accuracy_low <= truth) & (truth <= summary.accuracy_high)
    return (jn.contrast(table).p < 0.05).mean(), covered.mean()


@pytest.mark.parametrize(
    ("source", "train_size"), [("split", 160), ("split", 40), ("given", 160), ("population", 160)]
)
def test_a_sweeps_test_and_interval_hold_their_level(source, train_size):
    false_wins, coverage = levels(source, train_size)
    # Three standard errors of a share of 400.
    assert (false_wins, coverage) == pytest.approx((0.05, 0.95), abs=0.033)


def test_a_sweep_says_how_many_rows_it_left_unused_or_was_given_to_test_on():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2))
    data = X, X[:, 0] > rng.normal(0, 0.5, 100)
    options = {"models": GaussianNB(), "rates": 0, "repeats": 2}
    assert set(jn.sweep(data, train_size=[30, 80], **options).unused_rows) == {50, 0}
    given = jn.sweep(data, test=(X[:50] + 0.3, X[:50, 0] > 0), **options)
    row = jn.summarize(read_back(given)).iloc[0]
    binomial = 1.96 * np.sqrt(row.accuracy * (1 - row.accuracy) / 50)
    assert row.accuracy_high - row.accuracy == pytest.approx(binomial, rel=0.15)


@pytest.mark.parametrize("repeats", [3, 10, 100])
@pytest.mark.parametrize("sizes", [[80], [79, 80, 81]], ids=["rows", "groups"])
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_one_test_row_in_every_repeat_is_no_finding_but_many_are(repeats, sizes, precision):
    base = crossed(model=["logistic"], repeat=range(repeats), train_size=[320])
    rows = np.resize(sizes, repeats)
    right = np.random.default_rng(0).binomial(rows, 0.8)
    table = joined(
        *(
            base.assign(model=name, held_out=rows, accuracy=((right - k) / rows).astype(precision))
            for name, k in (("logistic", 0), ("twin", 0), ("one", 1), ("many", 30))
        )
    )
    twin, one, many = jn.contrast(table).itertuples()
    assert twin.p == 1 and one.p > 0.05 > many.p > 0 and one.low < 0 < one.high


@pytest.mark.parametrize(("repeats", "p"), [(3, 1 / 4), (10, 1 / 512)])
def test_independent_repeats_with_no_spread_get_the_sign_test(repeats, p):
    table = crossed(data=["square"], repeat=range(repeats)).assign(held_out=np.nan)
    table["accuracy"] = np.where(table.model == "hinge", 0.5, 1)
    (row,) = jn.contrast(table).itertuples()
    assert row.p == pytest.approx(p) and np.isnan(row.high)


def test_identical_repeats_on_one_test_set_allow_no_test():
    table = crossed(repeat=range(20)).assign(held_out=np.nan, test_rows=80)
    table["auc"] = table["accuracy"] = np.where(table.model == "hinge", 0.8, 0.8125)
    assert jn.contrast(table).p[0] > 0.5 and np.isnan(jn.contrast(table, metric="auc").p[0])


def test_a_sweeps_wins_count_its_settings_and_less_log_loss_is_better():
    table = mixed()
    table["accuracy"] += 0.03 * (table.model_q == 0.7)
    wins = jn.win_tie_loss(table).set_index(["model", "against"])
    tests = jn.contrast(table).query("model_q == 0.7")
    record = wins.loc["gce:q=0.7", "logistic"]
    assert 0 < record.wins == (tests.p < 0.05).sum() and record.iloc[:3].sum() == 4
    assert record.corrected_wins == (tests.corrected_p < 0.05).sum()
    assert wins.loc["asym", "forward"].iloc[:3].sum() == 4 * 2 * 2
    by_loss = jn.win_tie_loss(table.assign(log_loss=1 - table.accuracy), metric="log_loss")
    pd.testing.assert_frame_equal(by_loss, wins.reset_index())


def test_ranks_agree_with_scipy_in_each_setting():
    table = crossed(data=list("abcdefghi"), model=["x", "y", "z"], rate=[0.1, 0.3])
    table["accuracy"] += 0.01 * (table.model == "z")
    result = jn.ranking(table)
    for rate, rows in result.set_index("model").groupby("rate"):
        means = table[table.rate == rate].pivot_table("accuracy", "data", "model")
        assert rows.mean_rank.is_monotonic_increasing and (rows.datasets == 9).all()
        ranks = stats.rankdata(-means, axis=1).mean(0)
        np.testing.assert_allclose(rows.mean_rank[means.columns], ranks)
        np.testing.assert_allclose(rows.friedman_p, stats.friedmanchisquare(*means.T.values).pvalue)
        pairs = ["xy", "xz", "yz"]
        p = [stats.wilcoxon(means[a], means[b]).pvalue for a, b in pairs]
        assert [rows.loc[a, f"wilcoxon_p_{b}"] for a, b in pairs] == pytest.approx(p)
        adjusted = multipletests(p, method="holm")[1]
        assert [rows.loc[b, f"holm_p_{a}"] for a, b in pairs] == pytest.approx(adjusted)


def test_the_overall_ranking_counts_each_data_set_once():
    table = crossed(data=list("abcdefgh"), model=["x", "y", "z"], noise=["u", "v"], rate=[0.1, 0.3])
    table["accuracy"] += 0.01 * (table.model == "z")
    means = table.pivot_table("accuracy", ["data", "noise", "rate"], "model")
    each = -means.groupby("data").mean()
    result = jn.ranking(table, overall=True).set_index("model").loc[list("xyz")]
    assert (result.datasets == 8).all() and not {"noise", "rate"} & set(result)
    np.testing.assert_allclose(result.mean_rank, stats.rankdata(each, axis=1).mean(0))
    np.testing.assert_allclose(result.friedman_p, stats.friedmanchisquare(*each.T.values).pvalue)
    one = table.query("noise == 'u' and rate == 0.1")
    pd.testing.assert_frame_equal(jn.ranking(one, overall=True), jn.ranking(one))


def test_overall_a_pairs_test_is_of_its_own_mean_differences():
    table = crossed(data=list("abcdefgh"), model=["x", "y", "z", "w"], rate=[0.1, 0.2, 0.3])
    table["accuracy"] += 0.005 * (table.model == "y")
    means = table.pivot_table("accuracy", "data", "model")
    for models in ("xy", "xyz", "xyzw"):
        result = jn.ranking(table[table.model.isin([*models])], overall=True).set_index("model")
        assert result.wilcoxon_p_y["x"] == pytest.approx(stats.wilcoxon(means.x, means.y).pvalue)


def test_the_overall_order_agrees_with_its_test():
    """A robust loss is typically a little behind at low rates, and far ahead at a high one."""
    table = crossed(data=list("abcdefgh"), model=["logistic", "gce"], rate=[0.0, 0.1, 0.4])
    leads = table.rate.map({0.0: -0.003, 0.1: -0.002, 0.4: 0.1})
    table["accuracy"] = 0.8 + leads * (table.model == "gce")
    best = jn.ranking(table, overall=True).iloc[0]
    assert (best.model, best.mean_rank) == ("gce", 1) and best.holm_p_logistic < 0.05


def test_a_setting_may_hold_text():
    table = read_back(crossed(data=["a", "b"], noise_features=["age", "income"], rate=[0.1, 0.2]))
    assert len(jn.summarize(table)) == 16 and len(jn.contrast(table)) == len(jn.ranking(table)) == 8
    assert " & income & 0.2 & " in jn.latex_table(table)
    assert jn.plot.sweep(table).axes[1].get_title() == "a, features = income"
    with pytest.raises(ValueError, match="two settings that vary"):
        jn.plot.phase(table)


def test_tied_leads_get_scipys_exact_p_value():
    leads = np.array([1, 1, -1, 2, 2, 0, 3, 3]) / 100
    table = crossed(data=range(8), repeat=[0])
    table["accuracy"] = np.ravel([0.7 + leads, np.full(8, 0.7)], "F")
    expected = stats.wilcoxon(leads, method=stats.PermutationMethod()).pvalue
    assert jn.ranking(table).wilcoxon_p_hinge[0] == pytest.approx(expected)


def test_data_sets_line_up_although_each_has_its_own_rate_and_size():
    table = joined(
        *(
            crossed(data=[name], train_size=[size], **noise)
            for name, size in (("a", 50), ("b", 70))
            for noise in ({"rate": [0.0, 0.1]}, {"noise": ["cc"], "rate": [size / 500]})
        )
    )
    result = jn.ranking(read_back(table))
    assert result.rate.tolist()[::2] == pytest.approx([0, 0.1, np.nan], nan_ok=True)
    assert (result.datasets == 2).all() and result.friedman_p.isna().all()


def test_ranks_with_ties_gaps_and_a_model_without_the_metric():
    table = crossed(data=list("abc"), model=["x", "y", "z", "hinge"])
    loss = table.model.map({"x": 0.3, "y": 0.1, "z": 0.1})
    table["log_loss"] = loss.mask((table.data == "c") & (table.model == "x"))
    result = jn.ranking(table, metric="log_loss")
    assert result[["model", "mean_rank", "datasets"]].values.tolist() == [
        ["y", 1.5, 3],
        ["z", 1.5, 3],
        ["x", 3, 3],
    ]
    assert result.wilcoxon_p_z[0] == 1
    assert (jn.ranking(table.assign(accuracy=0.5)).friedman_p == 1).all()


def test_what_cannot_be_compared_is_refused():
    table = crossed().assign(auc=np.nan, log_loss=lambda t: t.accuracy.where(t.model == "hinge"))
    apart = joined(crossed(model=["logistic"]), crossed(model=["hinge"], rate=[0.1]))
    for call, words in [
        (lambda: jn.contrast(table, baseline="logistc"), "Did you mean 'logistic'"),
        (lambda: jn.contrast(table, metric="auc"), "Try metric='accuracy'"),
        (lambda: jn.contrast(table, metric="log_loss"), "logistic, has no log_loss"),
        (lambda: jn.contrast(crossed(model=["logistic"])), "no model but"),
        (lambda: jn.contrast(apart), "shares a setting"),
        (lambda: jn.ranking(table), "two data sets"),
        (lambda: jn.ranking(jn.summarize(table)), "no column 'repeat'"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert not jn.win_tie_loss(apart).iloc[:, 2:].any(axis=None)
