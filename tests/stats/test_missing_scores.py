"""A missing score never helps a mean, a test, a rank or a figure."""

import numpy as np
import pytest

import jaxnoise as jn
from tests.fixtures.tables import crossed, read_back

FAILURES = {
    "empty": {"accuracy": np.nan, "status": "non-finite"},
    "empty with no reason": {"accuracy": np.nan},
    # Releases 0.1 and 0.2 stored a number for these.
    **{status: {"status": status} for status in ("unbounded", "uncorrectable", "diverged")},
}


@pytest.fixture(params=FAILURES)
def table(request):
    """`frail` is far ahead in all the repeats but the first, in which it fails."""
    table = crossed(data=list("abcdefg"), model=["logistic", "frail", "other"])
    table.loc[table.model == "frail", "accuracy"] += 0.2
    for column, value in FAILURES[request.param].items():
        table.loc[(table.model == "frail") & (table.repeat == 0), column] = value
    return read_back(table)


def test_it_has_no_mean_and_no_lead(table):
    summary = jn.summarize(table).set_index("model")
    assert summary.accuracy["frail"].isna().all() and (summary.accuracy_n["frail"] == 5).all()
    assert summary.accuracy.drop("frail").notna().all()
    tests = jn.contrast(table).set_index("model")
    assert tests.loc["frail", ["difference", "p"]].isna().all(axis=None)
    assert (tests.pairs["frail"] == 5).all() and tests.p["other"].notna().all()


def test_it_loses_and_ranks_last(table):
    wins = jn.win_tie_loss(table).set_index(["model", "against"])
    assert wins.losses["frail"].tolist() == [7, 7] and wins.wins["other", "frail"] == 7
    for overall in (False, True):
        last = jn.ranking(table, overall=overall).iloc[-1]
        assert (last.model, last.mean_rank, last.datasets) == ("frail", 3, 7)
        assert last.wilcoxon_p_other == pytest.approx(2 / 2**7)


def test_the_table_and_the_phase_map_do_not_name_it_best(table):
    text = jn.latex_table(table)
    assert text.count("& -- &") == text.count(r"\mathbf") == 7
    assert "7 of 126 results have no score" in text
    square = table.merge(
        crossed(rate=[0.1, 0.2], train_size=[9, 80])[["rate", "train_size"]].drop_duplicates(),
        how="cross",
        suffixes=("_was", ""),
    )
    figure = jn.plot.phase(square[square.data == "a"])
    assert "frail" not in [text.get_text() for text in figure.legends[0].texts]


def test_a_failure_in_one_setting_costs_only_that_setting_overall():
    table = crossed(data=list("abc"), model=["logistic", "frail"], rate=[0.1, 0.2, 0.5])
    table.loc[table.model == "frail", "accuracy"] += 0.2
    table.loc[(table.model == "frail") & (table.rate == 0.5), "status"] = "uncorrectable"
    assert jn.ranking(table, overall=True).model[0] == "frail"
    assert jn.ranking(table).query("rate == 0.5").model.tolist() == ["logistic", "frail"]


def test_overall_a_missing_mean_loses_by_the_pairs_widest_gap():
    table = crossed(data=list("abcdef"), model=["logistic", "frail"], rate=[0.1, 0.2, 0.5])
    table["accuracy"] = 0.5 + 0.25 * (table.model == "frail")
    table.loc[(table.model == "frail") & (table.rate == 0.5), "status"] = "uncorrectable"
    assert jn.ranking(table, overall=True).wilcoxon_p_logistic[0] == pytest.approx(2 / 2**6)
    even = jn.ranking(table[table.rate > 0.1], overall=True)
    assert even.wilcoxon_p_frail.max() == 1


def test_an_infinite_log_loss_is_not_dropped():
    table = crossed(data=list("ab")).assign(
        log_loss=lambda t: np.where(t.model == "hinge", 0.1, 0.5)
    )
    table.loc[(table.model == "hinge") & (table.repeat == 0), "log_loss"] = np.inf
    assert jn.ranking(table, metric="log_loss").model.tolist() == ["logistic", "hinge"]
    assert jn.win_tie_loss(table, metric="log_loss").wins.tolist() == [2, 0]


def test_a_metric_that_a_model_gives_only_among_many_classes_is_not_missing_on_two():
    table = crossed(data=["two", "many"], model=["logistic", "gce"])
    table["positive"] = table.data.map({"two": "yes"})
    table["log_loss"] = np.where((table.model == "gce") & (table.data == "two"), np.nan, 0.4)
    assert "no score" not in jn.latex_table(table, metric="log_loss")
    assert jn.win_tie_loss(table, metric="log_loss").wins.tolist() == [0, 0]


def test_a_test_set_that_lacks_a_class_is_no_models_failure():
    table = crossed()
    table["auc"] = table["balanced_accuracy"] = table.accuracy.where(table.repeat > 0)
    summary = jn.summarize(table)
    assert summary.auc.tolist() == pytest.approx(
        table.groupby("model", sort=False).auc.mean().tolist()
    )
    assert jn.contrast(table, metric="auc").pairs[0] == 5
