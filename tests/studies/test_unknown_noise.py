"""`auto-logistic` and `estimate_noise`, against rates that the tests plant."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import jaxnoise as jn
from tests.fixtures.flips import CLASS_MAP, ROWS, blobs, flipped, two

SIDES = ("pos", "neg")


@pytest.mark.slow
def test_a_second_round_finds_heavy_pair_flips_that_the_first_misses():
    digits, matrix = jn.datasets.load("digits"), 0.6 * np.eye(10) + 0.4 * np.roll(np.eye(10), 1, 1)
    y = flipped(np.random.default_rng(0), digits.y.astype(int), matrix)
    found = jn.estimate_noise((digits.X, y)).to_numpy()
    assert np.abs(found - matrix).sum(1).mean() / 2 < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("matrix", [two(0.35, 0.1), CLASS_MAP])
def test_the_classifier_corrects_for_the_matrix_that_estimate_noise_gives(matrix):
    (X, y, _), (X_test, _, truth) = blobs(matrix), blobs(matrix, seed=1)
    names = np.array(list("abcd"))
    table = jn.estimate_noise(pd.DataFrame(X).add_prefix("x").assign(kind=names[y]), label="kind")
    assert list(table.index) == list(table.columns) == list(names[: len(matrix)])
    np.testing.assert_allclose(table, matrix, atol=0.1)
    assert (table.attrs["low"] <= table.to_numpy()).all() and "certain" in table.attrs["assumption"]
    assert "1,000 rows" in table.attrs["descriptions"][0]

    auto = jn.NoiseClassifier("auto-logistic").fit(X, names[y])
    used = auto.params_["transition"] if len(matrix) > 2 else two(**auto.params_)
    np.testing.assert_allclose(used, table, atol=1e-6)
    plain = LogisticRegression().fit(X, names[y]).score(X_test, names[truth])
    assert auto.score(X_test, names[truth]) >= max(plain, 0.96)
    assert auto.flip_probability(X).mean() == pytest.approx(1 - np.diag(matrix).mean(), abs=0.04)

    order, units = np.random.default_rng(2).permutation(ROWS), np.geomspace(1e-4, 1e4, 6)
    again = jn.estimate_noise(((X[order] + 50) * units, names[y][order]))
    np.testing.assert_allclose(again, table, atol=1e-6)


@pytest.mark.slow
def test_copies_of_rows_are_kept_together_as_given_groups_are(recwarn):
    X, y, _ = blobs(two(0.35, 0.1))
    pairs = np.arange(ROWS) // 2
    copies = X[pairs], y[pairs]
    found, given = map(jn.estimate_noise, (copies, jn.datasets.load(copies, group=pairs)))
    np.testing.assert_allclose(found, given, atol=1e-6)
    np.testing.assert_allclose(found, two(0.35, 0.1), atol=0.1)
    assert not [warning for warning in recwarn if "group" in str(warning.message)]


@pytest.mark.slow
def test_two_classes_have_one_estimate_however_they_are_numbered():
    X, y, _ = blobs(two(0.35, 0.1))
    fit = jn.fit("auto-logistic", X, y, classes=2)
    np.testing.assert_allclose(fit.params["transition"], jn.estimate_noise((X, y)), atol=1e-6)
    assert fit.converged


@pytest.mark.slow
def test_the_fit_is_the_forward_likelihoods_at_the_estimate():
    X, y, _ = blobs(two(0.35, 0.1))
    auto = jn.NoiseClassifier("auto-logistic").fit(X, y)
    pos, neg = auto.params_["pos"], auto.params_["neg"]

    def objective(theta):
        plus = neg + (1 - pos - neg) * expit(X @ theta[:-1] + theta[-1])
        return -np.log(np.where(y, plus, 1 - plus)).sum() + theta[:-1] @ theta[:-1] / 2

    assert auto.objective_ == pytest.approx(minimize(objective, np.zeros(7)).fun, rel=1e-7)


@pytest.mark.slow
def test_on_clean_labels_it_is_logistic_regression():
    X, y, _ = blobs(np.eye(2), apart=2.5)
    auto = jn.NoiseClassifier("auto-logistic").fit(X, y)
    assert auto.params_ == {"pos": 0, "neg": 0}
    np.testing.assert_allclose(auto.coef_, LogisticRegression(tol=1e-10).fit(X, y).coef_, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4])
def test_a_sweep_tells_it_nothing_and_reports_its_estimate(classes):
    X, _, truth = blobs(np.eye(classes))
    noise = "class-conditional:pos=0.4,neg=0.1" if classes == 2 else "pair-flip:p=0.3"
    cells = {"data": (X, truth), "noise": noise}
    table = jn.sweep(**cells, models="auto-logistic", repeats=2, misstate=0, coefficients=True)
    assert (table["accuracy"] > 0.97).all() and (table["status"] == "converged").all()
    cell, row = jn.sweep_cell(**cells, repeat=1), table.iloc[1]
    alone = jn.NoiseClassifier("auto-logistic").fit(cell.X_train, cell.y_train)
    reported = row.filter(like="transition[") if classes > 2 else row[["param_pos", "param_neg"]]
    own = alone.params_["transition"].ravel() if classes > 2 else [*map(alone.params_.get, SIDES)]
    np.testing.assert_allclose(reported.astype(float), own, atol=1e-6)
    assert row["objective"] == pytest.approx(alone.objective_, rel=1e-6)


def test_where_there_is_no_sample_it_is_refused():
    population, noise = jn.Population([1.0, -2.0], [1, -1]), "class-conditional:pos=0.3,neg=0.1"
    with pytest.raises(ValueError, match=r"no sample from which auto-logistic.*forward-logistic"):
        jn.risk(population, [1.0], loss="auto-logistic", noise=noise)


def test_it_takes_no_rates():
    with pytest.raises(ValueError, match="option of auto-logistic"):
        jn.models.get("auto-logistic:pos=0.2")
