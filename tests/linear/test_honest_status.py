"""`converged` against an independent minimiser, on tables made to mislead a solver."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import jaxnoise as jn
from jaxnoise import Status
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")

ROWS, FEATURES = 120, 4
# Each row's loss and slope in the margin.
LOSSES = {
    "logistic": lambda m: (np.logaddexp(0, -m), -special.expit(-m)),
    "squared": lambda m: ((1 - m) ** 2, 2 * (m - 1)),
    "squared-hinge": lambda m: (np.maximum(0, 1 - m) ** 2, -2 * np.maximum(0, 1 - m)),
}


def misleading_table(rng, dtype):
    """Wild units and offsets, sentinels in cells or a whole row, and weightless rubbish."""
    plain = rng.normal(size=(ROWS, FEATURES))
    y = np.sign(plain[:, :3].sum(1) + rng.logistic(size=ROWS))
    units = 10.0 ** rng.uniform(-6, 6, FEATURES)
    X = (plain + rng.choice([0, 0, 30, 1000], FEATURES)) * units
    weights = rng.choice([0.0, 1.0, 3.0], ROWS, p=rng.permutation([0.1, 0.3, 0.6]))
    counted = np.flatnonzero(weights)
    for _ in range(rng.integers(3)):
        columns = slice(None) if rng.random() < 0.2 else rng.integers(FEATURES)
        X[rng.choice(counted), columns] = rng.choice([-999, 99999999, 1e12])
    X[weights == 0] = rng.choice([0, 1e9, -1e15, np.nan])
    return X.astype(dtype), y, weights, units


def least_objective(loss, X, y, weights, alpha, units, found):
    """The lowest of SciPy's minima on the ordinary rows, and of `found`, after exact line searches.

    Any point bounds the minimum from above, so each that is lower proves a fit wrong.
    """
    X, y, weights = X[weights > 0].astype(float), y[weights > 0], weights[weights > 0]
    centre = np.median(X, 0)
    signed = y[:, None] * np.column_stack([(X - centre) / units, np.ones(len(y))])
    ridge = np.append(alpha / units**2, 0)
    scale = 1 / np.sqrt(ridge + len(y))

    def objective(theta, rows=slice(None)):
        losses, slopes = loss(signed[rows] @ theta)
        gradient = (weights[rows] * slopes) @ signed[rows] + ridge * theta
        return weights[rows] @ losses + ridge @ theta**2 / 2, gradient

    ordinary, tame = np.abs(signed).max(1) < 100, np.abs(signed).max(0) < 100
    coef = np.asarray(found.coef, float)
    ours = np.append(coef * units, float(found.intercept) + coef @ centre)
    values = [objective(ours)[0]]
    for rows, free in ((ordinary, scale), (slice(None), scale * tame), (slice(None), scale)):
        for start in (0 * ours, ours):

            def scaled(u, rows=rows, free=free, start=start):
                value, gradient = objective(start + free * u, rows)
                return value, free * gradient

            best = reference.minimize(scaled, 0 * ours, jac=True).x
            values.append(objective(start + free * best)[0])
    return values[0], np.nanmin(values)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", LOSSES)
def test_converged_means_converged(name, dtype):
    rng, converged = np.random.default_rng(0), 0
    for case in range(60):
        X, y, weights, units = misleading_table(rng, dtype)
        alpha = rng.choice([0, 1e-12, 1e-3, 1])
        fit = jax.device_get(jn.fit(name, X, y, weights=weights, alpha=alpha))
        if fit.converged:
            converged += 1
            ours, least = least_objective(LOSSES[name], X, y, weights, alpha, units, fit)
            assert ours <= least * (1 + (1e-3 if dtype == np.float32 else 1e-6)), case
    assert converged > 30  # or never converging would pass


@pytest.mark.slow
@pytest.mark.parametrize("rubbish", [1e9, 1e300, np.inf, np.nan])
@pytest.mark.parametrize("name", ["logistic", "sigmoid", "asym-laplace"])
def test_rows_of_no_weight_change_nothing(name, rubbish):
    X, y = reference.cancer()
    weights = np.arange(len(y)) % 3 == 0
    plain = jn.fit(name, X, y, weights=weights)
    spoilt = jn.fit(name, np.where(weights[:, None], X, rubbish), y, weights=weights)
    assert spoilt.converged
    np.testing.assert_allclose(spoilt.coef, plain.coef, atol=1e-9)


@jax.jit
def traced_fit(y, weights, alpha, q, rate):
    X = reference.cancer()[0]
    models = jn.models.get("gce", q=q), jn.models.get("forward-logistic", pos=rate, neg=0.2)
    return [jn.fit(model, X, y, weights=weights, alpha=alpha) for model in models]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "refused"),
    [
        ({"y": lambda y: (y + 1) / 2}, [0, 1]),
        ({"y": lambda y: 0.6 * y}, [0, 1]),
        ({"weights": lambda w: w.at[5].set(-1)}, [0, 1]),
        ({"alpha": lambda _: -0.1}, [0, 1]),
        ({"q": lambda _: 2.0}, [0]),
        ({"rate": lambda _: -0.1}, [1]),
    ],
)
def test_what_an_eager_call_refuses_has_a_status_under_jit(change, refused):
    y = jnp.asarray(reference.cancer()[1])
    given = {"y": y, "weights": jnp.ones_like(y), "alpha": 1.0, "q": 0.5, "rate": 0.1}
    fits = traced_fit(**given | {name: spoil(given[name]) for name, spoil in change.items()})
    for index, fit in enumerate(fits):
        assert fit.status == (Status.INVALID_INPUT if index in refused else Status.CONVERGED)
        assert np.isnan(fit.coef).all() == (index in refused and "weights" not in change)
    assert traced_fit(**given | {"rate": 0.8})[1].status == Status.UNCORRECTABLE


def sentinel_tables():
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(400, 6))
    y = np.sign(2 * plain[:, 0] + plain[:, 1] + rng.logistic(size=400))
    most, two, wide = plain.copy(), plain.copy(), rng.normal(size=(400, 420))
    most[:240, 0], two[:160, :2], wide[:3, :5] = 99999999, 99999999, 99999999
    wide[3:, :2] = plain[3:, :2]
    return {
        "most": (most, np.where(np.arange(400) < 240, 1, y)),
        "two": (two, y),
        "wide": (wide, y),
    }


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["most", "two", "wide"])
def test_many_sentinels_give_the_minimum_or_say_so(kind, dtype):
    X, y = sentinel_tables()[kind]
    X = X.astype(dtype)
    # A rotation leaves the objective as it is, and gives the sentinels one column of their own.
    columns = (X.max() == X).any(0)
    turn = np.eye(X.shape[1])
    turn[np.ix_(columns, columns)] = np.linalg.svd(np.ones((1, columns.sum())))[2].T
    units = np.where(np.arange(X.shape[1]) == columns.argmax(), 1e8 ** (kind != "most"), 1)

    def is_at_the_minimum(fit):
        ones = np.ones(len(y))
        ours, least = least_objective(LOSSES["logistic"], X @ turn, y, ones, 1, units, fit)
        return ours <= least * (1 + 1e-4)

    rotated = jax.device_get(jn.fit("logistic", (X @ turn).astype(dtype), y))
    assert rotated.converged and is_at_the_minimum(rotated)
    fit = jax.device_get(jn.fit("logistic", X, y))
    assert fit.status in (Status.CONVERGED, Status.ILL_CONDITIONED, Status.STEP_LIMIT)
    assert fit.converged == is_at_the_minimum(jn.Fit(**vars(fit) | {"coef": fit.coef @ turn}))


@pytest.mark.slow
def test_weightless_rows_of_a_wide_table_may_hold_anything():
    X, y = sentinel_tables()["wide"]
    weights = np.arange(len(y)) >= 3
    fits = [
        jn.fit("logistic", np.where(weights[:, None], X, v), y, weights=weights) for v in (0, 1e40)
    ]
    assert fits[1].converged and fits[1].objective == pytest.approx(float(fits[0].objective))


@pytest.mark.slow
def test_weightless_rows_may_have_any_label_under_jit():
    y = jnp.asarray(reference.cancer()[1])
    weights = jnp.ones_like(y).at[:9].set(0)
    plain, padded = (traced_fit(labels, weights, 1.0, 0.5, 0.1)[0] for labels in (y, y * weights))
    assert padded.converged and padded.objective == pytest.approx(float(plain.objective))
