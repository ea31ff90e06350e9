"""`auto-logistic` and `estimate_noise`, against rates that the tests plant."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression

import jaxnoise as jn
from jaxnoise.noise.estimates import from_scores

ROWS, SIDES = 1000, ("pos", "neg")
CLASS_MAP = np.array([[0.7, 0.3, 0, 0], [0, 1, 0, 0], [0, 0, 0.65, 0.35], [0, 0, 0, 1]])
estimates = jax.jit(jax.vmap(from_scores))


def two(pos, neg):
    return np.array([[1 - neg, neg], [pos, 1 - pos]])


def flipped(rng, truth, matrix):
    return (rng.random((*truth.shape, 1)) > matrix[truth].cumsum(-1)[..., :-1]).sum(-1)


def blobs(matrix, seed=0, apart=4.0, shares=None):
    """Features, observed labels and true ones, each 0..K-1."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(matrix), ROWS, p=shares)
    return rng.normal(size=(ROWS, 6)) + apart * np.eye(6)[truth], flipped(rng, truth, matrix), truth


def from_true_scores(matrix, apart, shares=None, draws=40):
    """Estimates for many draws, given the scores that a perfect model would give."""
    classes, tables = len(matrix), [blobs(matrix, seed, apart, shares) for seed in range(draws)]
    logs = np.array([log_softmax(max(apart, 1) * X[:, :classes], 1).T for X, _, _ in tables])
    scores = logs[:, 1] - logs[:, 0] if classes == 2 else logs
    return jax.device_get(estimates(scores, np.array([np.eye(classes)[y].T for _, y, _ in tables])))


@pytest.mark.parametrize(
    "matrix", [two(0.4, 0.1), two(0, 0.25), two(0.2, 0.2), CLASS_MAP, 0.6 * np.eye(4) + 0.1]
)
def test_the_estimate_is_near_the_planted_matrix(matrix):
    found = from_true_scores(matrix, apart=3)
    np.testing.assert_allclose(found.sum(-1), 1, atol=1e-5)
    np.testing.assert_allclose(np.median(found, 0), matrix, atol=0.035)


@pytest.mark.parametrize(
    ("apart", "shares"),
    [
        *((4, [0.5, 0.5]), (0, [0.5, 0.5]), (0, [0.91, 0.09]), (0.6, [0.91, 0.09])),
        *((4, [0.25] * 4), (0, [0.25] * 4), (0, [0.7, 0.2, 0.07, 0.03])),
    ],
)
def test_without_evidence_of_flips_the_estimate_is_none(apart, shares):
    stays = np.eye(len(shares))
    found = from_true_scores(stays, apart, shares)
    assert np.abs(np.median(found, 0) - stays).max() <= (0.05 if 0 < apart < 1 else 0)


def test_a_faint_signal_moves_no_boundary():
    """Classes that overlap throughout, with a share of +1 that levels off at 0.35 and 0.55."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(40, 3000))
    y = rng.random(scores.shape) < 0.35 + 0.2 * expit(3 * scores + 1)
    found = np.asarray(estimates(scores, np.stack([~y, y], 1).astype(float)))
    np.testing.assert_array_equal(found[:, 0, 1], found[:, 1, 0])


@pytest.mark.slow
def test_a_second_round_finds_heavy_pair_flips_that_the_first_misses():
    digits, matrix = jn.datasets.load("digits"), 0.6 * np.eye(10) + 0.4 * np.roll(np.eye(10), 1, 1)
    y = flipped(np.random.default_rng(0), digits.y.astype(int), matrix)
    found = jn.estimate_noise((digits.X, y)).to_numpy()
    assert np.abs(found - matrix).sum(1).mean() / 2 < 0.1


def test_the_scale_of_the_weights_is_no_evidence():
    X, y, _ = blobs(two(0.3, 0.1), apart=1.5)
    scores, mass = np.tile(X[:, 1] - X[:, 0], (40, 1)), np.eye(2)[y].T
    found = estimates(scores, np.geomspace(1e-3, 1e3, 40)[:, None, None] * mass)
    assert np.ptp(np.asarray(found), 0).max() == 0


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


@pytest.mark.parametrize("rate", [0.2, 0.4])
def test_of_three_classes_the_one_that_gets_no_flips_is_no_destination(rate):
    matrix = (1 - rate) * np.eye(3) + rate * np.roll(np.eye(3), 1, 1)
    found = from_true_scores(matrix, apart=4)
    np.testing.assert_allclose(np.median(found, 0), matrix, atol=0.035)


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
