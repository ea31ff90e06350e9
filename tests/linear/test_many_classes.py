import jax
import numpy as np
import optax
import pytest
from sklearn.linear_model import LogisticRegression

import jaxnoise as jn
from sims.common import penalty
from tests import reference_classes as reference
from tests.reference_classes import T

pytestmark = pytest.mark.usefixtures("x64")

X, CLEAN, NOISY = reference.iris()
WEIGHTS = np.random.default_rng(0).uniform(0, 2, len(X))
ONES = np.ones(len(X))
BLANK = np.vstack([[np.nan, 1, 1, 1], X[1:]])


def theta_of(fit):
    return np.column_stack([fit.coef, fit.intercept]).ravel()


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0.01, 1.0, 100.0])
def test_logistic_is_scikit_learns_multinomial_fit(alpha):
    ours = jn.fit("logistic", X, NOISY, classes=3, alpha=alpha, weights=WEIGHTS, tol=1e-14)
    theirs = LogisticRegression(**penalty(alpha), solver="newton-cg", tol=1e-12).fit(
        X, NOISY, WEIGHTS
    )
    assert ours.converged
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept, theirs.intercept_, atol=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("seed", range(12))
def test_converged_means_converged(seed):
    """With columns that are collinear and of any size, a class that is absent, and any penalty."""
    rng = np.random.default_rng(seed)
    table = X.copy()
    table[:, 3] = np.where(seed % 2, X[:, 3], X[:, 2] + 0.01 * X[:, 3])
    table *= 10.0 ** rng.integers(-1, 2, 4)
    y, alpha = (CLEAN, NOISY, np.maximum(NOISY, 1))[seed % 3], 10.0 ** rng.integers(-5, 3)
    fit = jn.fit("logistic", table, y, classes=3, alpha=alpha, tol=1e-10)
    objective = reference.objective("logistic", table, y, ONES, alpha)
    assert fit.converged
    assert fit.objective == pytest.approx(objective(theta_of(fit)), rel=1e-10)
    assert reference.left_to_gain(objective, theta_of(fit)) < 1e-8


@pytest.mark.parametrize(
    ("status", "change"),
    [
        ("separable", {"y": CLEAN, "alpha": 0.0}),  # one class of the three
        ("converged", {"alpha": 0.0}),
        ("step-limit", {"y": CLEAN, "max_steps": 1}),
        ("single-class", {"y": 0 * CLEAN + 2}),
        ("non-finite", {"X": BLANK}),
        ("converged", {"X": BLANK, "weights": np.isfinite(BLANK).all(1)}),
    ],
)
def test_statuses(status, change):
    fit = jn.fit("logistic", **{"X": X, "y": NOISY, "tol": 1e-10} | change, classes=3)
    assert jn.Status(fit.status).label == status


@pytest.mark.slow
def test_a_mapped_fit_has_derivatives_and_keeps_a_bad_label_to_itself():
    def chance(alpha, y):
        fit = jn.fit("logistic", X, y, classes=3, alpha=alpha, tol=1e-14)
        return fit.predict_proba(X)[60, 1] + fit.intercept[0], fit

    labels = np.stack([NOISY, NOISY + 1])
    slopes, fits = jax.vmap(jax.grad(chance, has_aux=True), (None, 0))(2.0, labels)
    difference = (chance(2.01, NOISY)[0] - chance(1.99, NOISY)[0]) / 0.02
    assert slopes[0] == pytest.approx(float(difference), rel=1e-3)
    assert fits.status.tolist() == [jn.Status.CONVERGED, jn.Status.INVALID_INPUT]
    assert fits.predict_proba(X).shape == (2, 150, 3)


@pytest.mark.slow
def test_a_users_loss_with_an_optimizer_and_a_start():
    plain = jn.fit("logistic", X, NOISY, classes=3, tol=1e-10)
    loss, start = optax.softmax_cross_entropy_with_integer_labels, (plain.coef / 2, plain.intercept)
    fit = jn.fit(lambda s, y: loss(s, y), X, NOISY, classes=3, optimizer="lbfgs", init=start)
    assert fit.converged and fit.objective == pytest.approx(float(plain.objective), rel=1e-8)
    with pytest.raises(ValueError, match="gives no probabilities"):
        fit.predict_proba(X)


@pytest.mark.slow
def test_flip_logistic_learns_the_matrix():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 2))  # more than one block of them
    chances = reference.softmax(rows @ [[6, -3, -3], [0, 5, -5]]) @ T
    y = (rng.random((len(rows), 1)) > chances.cumsum(1)).sum(1)
    fit = jn.fit("flip-logistic", rows, y, classes=3)
    learned = np.asarray(fit.params["transition"])
    assert fit.converged
    np.testing.assert_allclose(learned, T, atol=0.015)
    objective = reference.objective(
        "forward-logistic", rows, y, np.ones(len(y)), transition=learned
    )
    assert fit.objective == pytest.approx(objective(theta_of(fit)), rel=1e-10)
    assert reference.left_to_gain(objective, theta_of(fit)) < 1e-8
    flips = fit.predict_proba(rows) @ (1 - learned.diagonal())
    np.testing.assert_allclose(fit.flip_probability(rows), flips)


@pytest.mark.slow
def test_a_wide_table_needs_no_blocks():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(150, 600)) + X[:, 2:3]
    ours = jn.fit("logistic", wide, NOISY, classes=3)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10).fit(wide, NOISY)
    assert ours.converged
    np.testing.assert_allclose(ours.predict_proba(wide), theirs.predict_proba(wide), atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": None}, "give classes=K"),
        ({"classes": 2}, "must hold only 0 to 1"),
        ({"init": np.zeros(4)}, r"4 features and y 3 classes, but init has shape \(4,\)"),
        ({"model": lambda score, y: (y - score) ** 2}, "must give one number.*positive="),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        jn.fit(**{"model": "logistic", "X": X, "y": NOISY, "classes": 3} | change)


def test_in_the_limit_the_backward_loss_is_the_clean_fit():
    noise = jn.noise.Transition(T)
    limit = jn.fit("unbiased-logistic", X, CLEAN, classes=3, noise=noise, tol=1e-14)
    clean = reference.objective("unbiased-logistic", X, CLEAN, ONES, transition=np.eye(3))
    assert limit.converged
    assert limit.objective == pytest.approx(clean(theta_of(limit)), rel=1e-10)
    assert reference.left_to_gain(clean, theta_of(limit)) < 1e-12
