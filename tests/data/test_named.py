import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxnoise import datasets
from tests.data.named import CATALOG, REAL_NOISE, assert_as_listed


@pytest.mark.parametrize("name", CATALOG.index.drop(REAL_NOISE))
def test_shape_and_class_counts(name, data_dir):
    data = datasets.load(name)
    assert_as_listed(data)
    assert len(data.classes) == len(np.unique(data.y))
    assert np.isfinite(data.X).all()
    assert (np.ptp(data.X, axis=0) > 0).all()
    assert_array_equal(data.binary, np.isin(data.X, (-1, 1)).all(axis=0))


def test_the_chess_coding_against_the_raw_file(data_dir):
    lines = (data_dir / "uci/chess/king-rook-vs-king-pawn/kr-vs-kp.data").read_text().split()
    cells = np.delete([line.split(",") for line in lines], [14, 36], axis=1)
    assert_array_equal(datasets.load("kr-vs-kp").X, np.where(np.isin(cells, list("fng")), 1, -1))


def test_cardiotocography_has_the_experts_columns_only_in_the_papers_form(data_dir):
    plain, paper = datasets.load("cardiotocography"), datasets.load("cardiotocography-paper")
    assert (plain.features[0], plain.features[-1], paper.features[-1]) == ("LB", "Tendency", "SUSP")
    assert_array_equal(plain.X, paper.X[:, :21])
    assert (len(plain.leaks), len(paper.leaks)) == (0, 1)


def test_rows_point_into_the_source(data_dir):
    data = datasets.load("letter-uv")
    assert len(data.frame) == 20_000
    assert_array_equal(data.frame["label"].iloc[data.rows] == "U", data.y == 1)


def test_crowd_ratings_give_the_papers_disagreement_rate(data_dir):
    ratings = datasets.crowd_ratings()
    strong = ratings[ratings["gold"].abs() > 60]
    assert (strong["response"] * strong["gold"] <= 0).mean() == pytest.approx(0.295, abs=1e-3)


def test_wdbc_is_scikit_learns_with_malignant_positive():
    from sklearn.datasets import load_breast_cancer

    theirs, ours = load_breast_cancer(), datasets.load("wdbc")
    assert_allclose(ours.X, theirs.data, rtol=1e-15)
    assert_array_equal(ours.y == 1, theirs.target_names[theirs.target] == "malignant")
    assert ours.features == tuple(theirs.feature_names)
    assert_array_equal(datasets.load("WDBC", positive="b").y, -ours.y)


def test_changing_a_loaded_set_does_not_change_the_next():
    datasets.load("wdbc").X[:] = 0
    assert datasets.load("wdbc").X.any()


def test_options_that_a_named_set_ignores_are_reported():
    assert "Ignored `drop`, `label`" in datasets.load("wdbc", label="y", drop="a").describe()


@pytest.mark.parametrize("positive", [None, "-1"])
def test_the_square(positive):
    data = pickle.loads(pickle.dumps(datasets.load("square", positive=positive)))
    X, y = data.draw(np.random.default_rng(3), 4000)
    coef, intercept = data.boundary
    assert_array_equal(np.sign(X @ coef + intercept), y)
    assert_array_equal(np.sign(data.X @ coef + intercept), data.y)
    assert_array_equal(y, np.sign(X.sum(axis=1)) * data.positive)
    assert_array_equal(data.draw(np.random.default_rng(3), 7)[0], X[:7])
    assert_allclose(np.quantile(X, [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.04)


def test_the_catalog_needs_no_file(no_data, cache):
    catalog = datasets.catalog().set_index("name")
    assert list(catalog) == [
        "rows",
        "features",
        "positives",
        "source",
        "credit",
        "caveats",
        "classes",
    ]
    assert len(catalog) == 42
    assert "gives the label away" in catalog.at["cardiotocography-paper", "caveats"]
    assert not cache.exists()


def test_loading_imports_nothing_heavy():
    code = (
        "import sys; from jaxnoise.datasets import load; load('wdbc'); load('digits');"
        "print({'jax', 'sklearn', 'scipy', 'pooch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
