"""The scripts' results, against the papers and against a separate NumPy implementation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, ttest_rel

import jaxnoise as jn
from sims import (
    attribute_tables,
    class_crowd,
    class_curves,
    class_synthetic,
    class_tables,
    published,
)

# The separate implementation's number of splits, and its mean accuracy at each rate.
SY_DE = {
    "vote": (400, [0.969, 0.970, 0.945, 0.889, 0.835, 0.746, 0.635]),
    "spect": (400, [0.724, 0.683, 0.658, 0.626, 0.593, 0.570, 0.533]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SY_DE)
def test_sy_de_accuracies(name, data_dir):
    splits, expected = SY_DE[name]
    table = attribute_tables.measure(name, splits)
    rows = table[table["metric"] == "accuracy"]
    error = rows["sd"] * np.sqrt(2 / splits)
    assert (abs(rows["mean"] - expected) < 3 * error + 0.0005).all()
    assert table["failed"].sum() == 0


def test_table_1_differs_only_in_the_misprint(data_dir):
    table = pd.DataFrame(map(attribute_tables.sizes, attribute_tables.SETS))
    paper = table.filter(regex="^paper_")
    ours = table[paper.columns.str.removeprefix("paper_")]
    assert (ours.to_numpy() - paper.to_numpy()).tolist() == [[0] * 4, [0] * 4, [0, 0, 100, 0]]


def test_crowd_noise_falls_with_distance(data_dir):
    bands = class_crowd.by_distance(class_crowd.headlines())
    assert bands["rate"].tolist() == pytest.approx([0.739, 0.559, 0.448, 0.295], abs=0.0006)


def test_asymmetric_curves_follow_the_papers_table_1():
    flips, positives = class_curves.draw("asym-", {"lam": 0.3}, "", 5).axes
    z = flips.lines[0].get_xdata()
    u = np.where(z >= 0, 0.3 * z, -z)
    expected = (np.exp(-(u**2)) / 2, np.exp(-u) / 2, 1 / (1 + np.exp(u)), norm.cdf(-u))
    for flip, positive, q in zip(flips.lines, positives.lines, expected, strict=True):
        np.testing.assert_allclose(flip.get_ydata(), q, atol=1e-6)
        np.testing.assert_allclose(positive.get_ydata(), np.where(z >= 0, 1 - q, q), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "model", "accuracy", "lam"),
    [
        ("laplace", "laplace", 0.985, 1),
        ("asym-gaussian", "asym-gaussian", 0.963, 0.30),
        ("asym-laplace", "asym-laplace", 0.969, 0.27),
        ("asym-gaussian", "logistic", 0.796, 1),
    ],
)
def test_figure_5_at_3000_rows(noise, model, accuracy, lam):
    (row,) = class_synthetic.measure([noise], [model], [3000], 40).itertuples()
    # The expected values are means of 40 other seeds, so they have the same error as ours.
    assert row.accuracy == pytest.approx(accuracy, abs=3 * np.sqrt(2) * row.accuracy_error)
    assert row.lam == pytest.approx(lam, abs=0.05)
    assert 0.28 < row.realized_rate < 0.40
    assert row.failed == 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "model"), [("pima", "logistic"), ("transfusion", "asym-laplace")])
def test_table_3_cells(name, model, data_dir):
    fits = jn.compare(name, models=model, protocol="best-of-grid", penalize_intercept=True)
    (cell,) = class_tables.table_3(fits).itertuples()
    assert cell.paper == {"pima": 0.7754, "transfusion": 0.7844}[name]
    assert cell.accuracy == pytest.approx(cell.paper, abs=0.005)
    assert cell.failed == 0


def test_published_wins_are_the_other_models_losses():
    rows = [[cell.split("/") for cell in published.WINS[m].split()] for m in published.MODELS]
    counts = np.array(rows, int)
    assert (counts == counts.transpose(1, 0, 2)[..., ::-1]).all()
    assert (counts.sum(2) == len(published.ACCURACY)).all()


def test_report_of_the_papers_own_table(tmp_path):
    cells = class_tables.PAPER.rename("accuracy").reset_index()
    fits = pd.concat(cells.assign(repeat=r, fits=5, failed=r) for r in range(2))
    fits.loc[fits["data"].eq("pima") & fits["model"].eq("probit"), "accuracy"] += 0.02
    class_tables.report({"best-of-grid": fits.assign(protocol="best-of-grid")}, tmp_path)

    counts = pd.read_csv(tmp_path / "class-tables-agreement.csv", index_col="model")
    assert counts.loc["probit", ["near", "far", "fits", "failed"]].tolist() == [21, 1, 220, 22]
    assert counts["near"].sum() == 175
    wins = pd.read_csv(tmp_path / "class-tables-4-best-of-grid.csv", index_col=[0, 1])
    assert wins.loc["asym-laplace", "logistic"].tolist() == ["15/7/0", "19/2/1"]
    ranks = pd.read_csv(tmp_path / "class-tables-ranking.csv", index_col=[0, 1])["rank"]
    assert ranks["paper"].idxmin() == "asym-laplace"


def test_table_4_uses_the_papers_own_test_under_its_protocol():
    rng = np.random.default_rng(0)
    scores = rng.normal(0.8, 0.01, (2, 20, 10)) + rng.normal(0, 0.01, (2, 20, 1))
    cells = [["a", "b"], range(20), range(10)]
    index = pd.MultiIndex.from_product(cells, names=["model", "data", "repeat"])
    wins = class_tables.papers_wins(pd.DataFrame({"accuracy": scores.ravel()}, index).reset_index())
    test = ttest_rel(*scores, axis=1)
    outcome = np.sign(test.statistic) * (test.pvalue < 0.05)
    expected = [(outcome == sign).sum() for sign in (1, 0, -1)]
    assert wins.values.tolist() == [["a", "b", *expected], ["b", "a", *expected[::-1]]]
