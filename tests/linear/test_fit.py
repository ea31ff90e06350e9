"""Fits against independent solvers. Most tests share one table's shape, and so its compilation."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import jaxnoise as jn
from sims.common import penalty
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")

X, Y = reference.cancer()
THREE = np.arange(len(Y)) % 3
NOISY = np.where(np.random.default_rng(0).random(len(Y)) < np.where(Y > 0, 0.2, 0.05), -Y, Y)


every_family = pytest.mark.parametrize(
    "family",
    [
        "logistic",
        "laplace",
        *(pytest.param(f, marks=pytest.mark.slow) for f in ("probit", "gaussian")),
    ],
)


@pytest.mark.slow
@every_family
@pytest.mark.parametrize("prefix", ["", "asym-"])
def test_likelihoods_match_scipy(prefix, family):
    name = prefix + family
    for y, alpha, beta in [(Y, 1.0, 1.0), (-Y, 1.0, 1.0), (NOISY, 0.0, 0.0), (NOISY, 8.0, 0.5)]:
        fit = jn.fit(name, X, y, alpha=alpha, beta=beta)
        expected = reference.likelihood_fit(name, X, y, alpha, beta)
        assert fit.converged
        assert fit.objective == pytest.approx(expected, rel=1e-3 if "asym" in name else 1e-6)


@pytest.mark.slow
@every_family
def test_an_asymmetric_fit_never_ends_above_its_symmetric_one(family):
    rng = np.random.default_rng(1)
    for alpha, beta in 2.0 ** rng.uniform(-5, 15, (12, 2)):
        weights = rng.random(len(Y)) < rng.uniform(0.1, 1)
        both = [
            jn.fit(m, X, NOISY, alpha=alpha, beta=beta, weights=weights)
            for m in (family, f"asym-{family}")
        ]
        assert both[1].objective <= both[0].objective * (1 + 1e-9)


@pytest.mark.slow
def test_probabilities_follow_table_1():
    fit = jn.fit("asym-laplace", X, NOISY)
    z, lam = np.asarray(fit.decision_function(X)), float(fit.lam)
    q = np.exp(-np.abs(np.where(z >= 0, lam * z, z))) / 2
    np.testing.assert_allclose(fit.flip_probability(X), q, rtol=1e-10)
    np.testing.assert_allclose(fit.predict_proba(X)[:, 1], np.where(z >= 0, 1 - q, q), rtol=1e-10)
    np.testing.assert_allclose(fit.predict_proba(X).sum(1), 1)
    np.testing.assert_array_equal(fit.predict(X), np.sign(z))
    with pytest.raises(ValueError, match="gives no probabilities"):
        jn.fit("squared", X, Y).predict_proba(X)


@pytest.mark.slow
def test_probit_matches_statsmodels():
    from statsmodels.discrete.discrete_model import Probit

    peer = Probit(Y > 0, np.column_stack([X, np.ones(len(Y))])).fit(disp=False, tol=1e-12)
    fit = jn.fit("probit", X, Y, alpha=0.0)
    np.testing.assert_allclose(np.append(fit.coef, fit.intercept), peer.params, atol=1e-7)
    assert fit.objective == pytest.approx(-peer.llf, rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "power"), [("hinge", 1), ("squared-hinge", 2)])
def test_svms_match_liblinear_over_the_grid(name, power):
    shifted = X + 0.5
    for alpha in 2.0 ** np.arange(-5, 16, 2):
        peer = LinearSVC(
            loss=name.replace("-", "_"), C=1 / alpha, tol=1e-7, max_iter=10**7, random_state=0
        )
        peer.fit(shifted, Y)
        losses = np.maximum(0, 1 - Y * peer.decision_function(shifted)) ** power
        expected = losses.sum() + alpha / 2 * (np.sum(peer.coef_**2) + peer.intercept_[0] ** 2)
        fit = jn.fit(name, shifted, Y, alpha=alpha, penalize_intercept=True)
        assert fit.converged
        assert fit.objective == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        "unhinged",
        "sigmoid",
        "gce",
        "unbiased-logistic:pos=0.2,neg=0.05",
        "forward-logistic:pos=0.2,neg=0.05",
        "flip-logistic",
        lambda score, y: (score - y) ** 4,
        jn.models.from_margin(lambda m: jax.nn.sigmoid(-2 * m) ** 2, name="savage"),
        jn.models.from_loss(
            lambda z, y, p: (z - y) ** 2 * jnp.exp(-p["s"]) + p["s"], params={"s": 0}
        ),
    ],
    ids=lambda model: jn.models.get(model).name,
)
def test_other_models_match_scipy(model):
    model = jn.models.get(model)

    @jax.jit
    @jax.value_and_grad
    def objective(theta):
        loss = model.loss(X @ theta[:6] + theta[6], NOISY, model.parameters.constrain(theta[7:]))
        return loss.sum() + jnp.sum(theta[: 7 - model.bounded_below] ** 2) / 2

    start = np.hstack([np.linalg.lstsq(X, NOISY)[0], 0, model.parameters.start])
    fit = jn.fit(model, X, NOISY)
    assert fit.converged
    assert fit.objective == pytest.approx(
        reference.minimize(objective, start, jac=True).fun, rel=1e-6
    )


@pytest.mark.slow
def test_a_users_kinked_loss_gets_near_its_minimum():
    fit = jn.fit(jn.models.from_margin(lambda m: jax.nn.relu(1 - m), smooth=False), X, Y)
    peer = jn.fit("hinge", X, Y)
    assert fit.converged
    assert fit.objective == pytest.approx(float(peer.objective), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "optimizer", "rel"),
    [
        ("logistic", optax.lbfgs(), 1e-8),
        ("logistic", optax.adam(0.05), 1e-6),
        ("asym-laplace", optax.sgd(lambda step: 5e-3 / (1 + step / 300)), 1e-3),
    ],
)
def test_optax_optimizers_reach_the_same_objective(name, optimizer, rel):
    fit = jn.fit(name, X, NOISY, optimizer=optimizer)
    assert fit.converged
    assert fit.objective == pytest.approx(float(jn.fit(name, X, NOISY).objective), rel=rel)


@pytest.mark.slow
def test_a_warm_start_is_used():
    cold = jn.fit("asym-logistic", X, NOISY)
    warm = jn.fit("asym-logistic", X, NOISY, init=cold)
    assert warm.steps < cold.steps / 2
    assert warm.objective <= cold.objective * (1 + 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_awkward_columns_give_the_right_predictions(dtype):
    awkward = np.column_stack(
        [X[:, 0] * 1e8, X[:, 1] * 1e-8, X[:, 2] + 1e3, X[:, 2] * 2, 0 * Y, 7.3 + 0 * Y]
    )
    fit = jn.fit("logistic", awkward.astype(dtype), Y, alpha=0.0)
    peer = LogisticRegression(**penalty(1e-12), solver="newton-cholesky", tol=1e-10).fit(
        X[:, :3], Y
    )
    assert fit.coef.dtype == dtype
    assert fit.converged
    np.testing.assert_allclose(
        fit.predict_proba(awkward),
        peer.predict_proba(X[:, :3]),
        atol=2e-3 if dtype == np.float32 else 1e-6,
    )


@pytest.mark.slow
def test_a_tall_table_with_rare_features_matches_scikit_learn():
    rng = np.random.default_rng(0)
    rare = rng.random((150_000, 30)) < 1e-4
    tall = np.hstack([rng.standard_t(3, (150_000, 30)), rare])
    y = np.sign(tall[:, ::6].sum(1) + rng.logistic(size=len(tall)))
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(tall, y)
    expected = np.logaddexp(0, -y * peer.decision_function(tall)).sum() + np.sum(peer.coef_**2) / 2
    fit = jn.fit("logistic", tall, y)
    assert fit.converged
    assert fit.objective == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(150_000, 60), (300, 450)], ids=["tall", "wide"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_tables_need_no_centring_and_take_weights(shape, dtype):
    rng = np.random.default_rng(0)
    plain, weights = rng.normal(size=shape), rng.random(shape[0])
    y = np.sign(plain[:, :5].sum(1) + rng.logistic(size=len(plain)))
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(plain, y, weights)
    fit = jn.fit("logistic", (plain + 100).astype(dtype), y, weights=weights)
    assert fit.converged
    np.testing.assert_allclose(fit.coef, peer.coef_[0], atol=1e-5 if dtype == np.float64 else 2e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": (Y + 1) / 2}, "only -1 and \\+1"),
        ({"y": Y[1:]}, "569 rows, but y"),
        ({"X": X[:, 0]}, "shape \\(rows, features\\)"),
        ({"weights": -np.ones(len(Y))}, "not negative"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": [1.0, 2.0]}, "one number"),
        ({"model": lambda m: jnp.mean(m**2)}, "not a sum or mean"),
        ({"init": np.zeros(2)}, "init has shape"),
        ({"y": THREE}, "give classes=K"),
        ({"y": THREE, "classes": 2}, "must hold only 0 to 1"),
        ({"y": THREE, "classes": 3, "init": np.zeros(6)}, "6 features and y 3 classes, but init"),
        (
            {"y": THREE, "classes": 3, "model": lambda s, y: (y - s) ** 2},
            "not one number.*positive=",
        ),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        jn.fit(**{"model": "logistic", "X": X, "y": Y} | options)


def test_fit_works_under_jit_with_nothing_traced():
    inside = jax.jit(lambda: jn.fit("squared", X, Y).coef)()
    np.testing.assert_allclose(inside, jn.fit("squared", X, Y).coef)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(130_000, 63), (1500, 420)], ids=["tall", "wide"])
def test_a_large_constant_column_changes_nothing_in_a_large_float32_table(shape):
    rng = np.random.default_rng(0)
    table = rng.normal(size=shape).astype(np.float32)
    y = np.sign(table[:, :5].sum(1) + rng.logistic(size=len(table)))
    fits = []
    for constant in (0, 1.7e9):
        table[:, -1] = constant
        fits.append(jn.fit("logistic", table, y))
    assert fits[1].converged
    np.testing.assert_allclose(fits[1].coef, fits[0].coef, atol=1e-5)
    assert float(fits[1].intercept) == pytest.approx(float(fits[0].intercept), abs=1e-5)


@pytest.mark.slow
def test_a_tall_table_may_have_no_weight_on_the_rows_that_are_sampled():
    rng = np.random.default_rng(0)
    tall, odd = rng.normal(size=(130_000, 63)), np.arange(130_000) % 2 == 1
    y = np.sign(tall[:, :5].sum(1) + rng.logistic(size=len(tall)))
    peer = LogisticRegression(**penalty(1e-12), solver="newton-cholesky", tol=1e-10).fit(
        tall[odd], y[odd]
    )
    fit = jn.fit("logistic", tall, y, weights=odd, alpha=0.0)
    assert fit.converged
    np.testing.assert_allclose(fit.coef, peer.coef_[0], atol=1e-4)


@pytest.mark.slow
def test_a_fit_has_second_derivatives():
    def results(alpha):
        fit = jn.fit("logistic", X, Y, alpha=alpha, tol=1e-15)
        return jnp.array([fit.coef[0], fit.objective])

    expected = (results(2.01) - 2 * results(2.0) + results(1.99)) / 0.01**2
    np.testing.assert_allclose(jax.hessian(results)(2.0), expected, rtol=1e-3)
