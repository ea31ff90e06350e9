import itertools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize

import jaxnoise as jn

pytestmark = pytest.mark.usefixtures("x64")

RNG = np.random.default_rng(0)
X = RNG.choice([-1.0, 1.0], (24, 3))
Y = np.sign(X @ [1, -0.6, 0.3] + 0.4 + RNG.normal(size=24))
WEIGHTS = RNG.uniform(0.5, 2, 24)
RATES = np.array([0.1, 0.3, 0.2])
LOSSES = {"logistic": lambda m: np.logaddexp(0, -m), "squared": lambda m: (1 - m) ** 2}


def leaning(X, y, rate):
    return rate * (1 + X[:, 0] * y / 2)


def flips(chance):
    return [(X, Y, 1 - chance), (X, -Y, chance)]


def asy_in(rows):
    return [
        (table * signs, y, chance * np.where(np.array(signs) < 0, RATES, 1 - RATES).prod())
        for signs in itertools.product([-1, 1], repeat=3)
        for table, y, chance in rows
    ]


def brute_force(loss, outcomes, weights=WEIGHTS, alpha=1.0):
    def objective(theta):
        losses = (
            weights * chance * LOSSES[loss](y * (table @ theta[:-1] + theta[-1]))
            for table, y, chance in outcomes
        )
        return np.sum(sum(losses)) + alpha / 2 * np.sum(theta[:-1] ** 2)

    return optimize.minimize(objective, np.zeros(outcomes[0][0].shape[1] + 1), tol=1e-10)


def assert_same(fit, best):
    assert fit.converged
    np.testing.assert_allclose(np.append(fit.coef, fit.intercept), best.x, atol=2e-6)
    assert fit.objective == pytest.approx(best.fun, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "noise", "outcomes"),
    [
        ("logistic", "uniform:p=0.2", flips(0.2)),
        ("logistic", "class-conditional:pos=0.4,neg=0.1", flips(np.where(Y > 0, 0.4, 0.1))),
        ("logistic", jn.noise.from_probability(leaning, rate=0.2), flips(leaning(X, Y, 0.2))),
        ("logistic", "sy-de:p=0.3", [(X, Y, 0.7), (-X, Y, 0.3)]),
        ("logistic", "uniform:p=0.1+asy-in:p=0.1/0.3/0.2", asy_in(flips(0.1))),
        ("squared", "uniform:p=0.1+asy-in:p=0.1/0.3/0.2", asy_in(flips(0.1))),
    ],
)
def test_the_limit_minimises_the_mean_over_every_outcome(loss, noise, outcomes):
    assert_same(jn.fit(loss, X, Y, weights=WEIGHTS, noise=noise), brute_force(loss, outcomes))


@pytest.mark.slow
def test_least_squares_under_additive_noise_is_ridge_regression():
    table = 3 * X + 100 + RNG.normal(size=X.shape)
    fit = jn.fit("squared", table, Y, noise="additive:sd=0.7")
    ridge = jn.fit("squared", table, Y, alpha=1 + 2 * len(Y) * 0.7**2)
    np.testing.assert_allclose(fit.decision_function(table), ridge.decision_function(table), 1e-6)
    assert fit.objective == pytest.approx(ridge.objective)


@pytest.mark.slow
def test_least_squares_under_categorical_noise():
    levels = np.arange(24) % 3
    table, y = 2 * np.eye(3)[levels] - 1, np.where(levels == 0, 1, Y)
    outcomes = [(np.roll(table, k, 1), y, chance) for k, chance in enumerate([0.7, 0.15, 0.15])]
    noise = jn.noise.Categorical(0.3, groups=[0, 0, 0])
    fit = jn.fit("squared", table, y, weights=WEIGHTS, noise=noise)
    assert_same(fit, brute_force("squared", outcomes))


@pytest.mark.slow
def test_a_shrunken_fit_is_not_taken_for_a_separable_one():
    assert jn.fit("squared", X, X[:, 0], alpha=0.0, noise="asy-in:p=0.3").converged


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "plain", "noise"),
    [
        ("corrected-squared", "squared", "asy-in:p=0.1/0.3/0.2"),
        ("unbiased-logistic", "logistic", "class-conditional:pos=0.4,neg=0.1"),
    ],
)
def test_a_correction_is_told_the_rates_and_has_the_clean_fit_as_its_limit(model, plain, noise):
    fit = jn.fit(model, X, Y, noise=noise, penalize_intercept=True)
    clean = jn.fit(plain, X, Y, penalize_intercept=True)
    np.testing.assert_allclose(fit.decision_function(X), clean.decision_function(X), atol=1e-6)
    assert fit.objective == pytest.approx(clean.objective)
    assert all(rate is not None for rate in fit.model.options.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "noise"),
    [
        ("forward-logistic", lambda p: jn.noise.from_probability(lambda X, *_: (X + 1) @ p / 2)),
        ("squared", jn.noise.AsyIn),
    ],
)
def test_derivatives_in_the_noise_match_finite_differences(model, noise):
    @jax.jit
    @jax.value_and_grad
    def summary(p):
        fit = jn.fit(model, X, Y, noise=noise(p), tol=1e-15)
        return jnp.sum(jnp.sin(fit.coef)) + fit.intercept + fit.objective / 10

    steps = [(summary(RATES + h)[0] - summary(RATES - h)[0]) / 2e-5 for h in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(summary(RATES)[1], steps, rtol=1e-5)
    assert np.isnan(summary(RATES + 1)[0])  # traced rates cannot be refused


@pytest.mark.slow
def test_a_row_of_no_weight_may_hold_anything():
    weights, noise = WEIGHTS * (np.arange(24) > 0), jn.noise.from_probability(leaning, rate=0.2)
    table = np.where(weights[:, None] > 0, X, np.nan)
    fit = jn.fit("logistic", table, Y, weights=weights, noise=noise)
    assert_same(fit, brute_force("logistic", flips(leaning(X, Y, 0.2)), weights))


@pytest.mark.parametrize(
    ("table", "noise", "message"),
    [
        (X, "uniform", "needs its rate"),
        (X, "additive:sd=1", "only for squared loss"),
        (X, lambda key, X, y, rate: (X, y), "can only be sampled"),
        (X, "boundary-laplace", "needs its boundary"),
        (X / 2, "asy-in:p=0.1", "not binary"),
        (np.tile(X, 10), "asy-in:p=0.1", "Use squared loss"),
    ],
)
def test_refusals(table, noise, message):
    with pytest.raises(ValueError, match=message):
        jn.fit("logistic", table, Y, noise=noise)


@pytest.mark.slow
def test_the_documented_recipe_finds_a_harmful_noise():
    page = (Path(__file__).parents[2] / "docs" / "exact-risk.md").read_text(encoding="utf-8")
    found = {}
    exec(page.rpartition("```python")[2].partition("```")[0], found)
    clean, worst = found["errors"]
    assert clean == pytest.approx(0.012, abs=0.002) and worst > 0.085
    assert 0 <= found["worst"].min() <= found["worst"].max() <= 1 and found["worst"].mean() <= 0.1
