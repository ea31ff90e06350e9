"""Settings, contrasts, wins and ranks over a sweep's table."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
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
        test = stats.ttest_rel(a, b)
        expected = [(a - b).mean(), *test.confidence_interval(), test.pvalue]
        assert list(row[["difference", "low", "high", "p"]]) == pytest.approx(expected)
        error = np.sqrt((1 / 6 + 20 / 80) * (a - b).var(ddof=1))
        assert row.corrected_p == pytest.approx(2 * stats.t.sf(abs(row.difference) / error, 5))
        assert row.corrected_high == pytest.approx(row.difference + stats.t.ppf(0.975, 5) * error)
    for name in ("p", "corrected_p"):
        adjusted = multipletests(result[name], method="holm")[1]
        np.testing.assert_allclose(result[name[:-1] + "holm_p"], adjusted)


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


def test_only_pairs_with_two_scores_count_and_failures_are_told():
    table = crossed(model=["logistic", "hinge", "twin", "broken"])
    table.loc[table.model == "twin", "accuracy"] = scores(table, model="logistic")
    table.loc[[0, 7], ["accuracy", "status"]] = np.nan, "non-finite"
    table.loc[table.model == "broken", "accuracy"] = np.nan
    hinge, twin, broken = jn.contrast(table).itertuples()
    test = stats.ttest_rel(scores(table, model="hinge")[2:], scores(table, model="logistic")[2:])
    assert (hinge.pairs, hinge.failed, hinge.p) == (4, 2, pytest.approx(test.pvalue))
    assert (twin.difference, twin.p) == (0, 1)
    assert broken.pairs == 0 and np.isnan(broken.holm_p)


def test_the_correction_follows_where_the_test_rows_came_from():
    real, fresh, own_test = jn.contrast(
        joined(crossed(), crossed(data=["square", "given"]).assign(held_out=np.nan))
    ).itertuples()
    assert real.corrected_p > real.p and real.covers == own_test.covers == "splits and noise only"
    assert fresh.corrected_p == fresh.p and fresh.covers == "samples and noise"
    assert np.isnan(own_test.corrected_p)
    assert jn.win_tie_loss(crossed().drop(columns="held_out")).corrected_wins.isna().all()


def test_only_the_corrected_contrast_holds_its_level_between_equal_models():
    # Each model cuts one of two equally telling features midway between the noisy classes' means.
    rng, samples, repeats = np.random.default_rng(0), 400, 50
    y = np.resize([1, -1], 200)
    X = 0.6 * y + rng.normal(size=(2, samples, 200))
    accuracy = np.empty((samples, 2, repeats))
    for repeat in range(repeats):
        held, noisy = rng.permutation(200) < 40, np.where(rng.random(200) < 0.2, -y, y)
        cut = sum(X[..., ~held & (noisy == label)].mean(-1) for label in (1, -1)) / 2
        accuracy[..., repeat] = (y[held] * (X[..., held] - cut[..., None]) > 0).mean(-1).T
    table = crossed(data=range(samples), repeat=range(repeats), train_size=[160])
    result = jn.contrast(table.assign(accuracy=accuracy.ravel(), held_out=40))
    assert (result.p < 0.05).mean() > 0.5
    assert (result.corrected_p < 0.05).mean() == pytest.approx(0.05, abs=0.033)  # 3 standard errors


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
        ["y", 1.5, 2],
        ["z", 1.5, 2],
        ["x", 3, 2],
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
