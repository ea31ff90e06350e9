"""Independent NumPy and SciPy versions of the models, written from the papers' formulas."""

import contextlib
import functools

import jax
import numpy as np
import pytest
from scipy import optimize, special
from sklearn.datasets import load_breast_cancer

FAMILIES = ("logistic", "probit", "gaussian", "laplace")

LOG_Q = {
    "gaussian": lambda u: np.log(0.5) - u**2,
    "laplace": lambda u: np.log(0.5) - np.abs(u),
    "logistic": lambda u: -np.logaddexp(0, np.abs(u)),
    "probit": lambda u: special.log_ndtr(-np.abs(u)),
}


def loss(family, z, y, lam=1.0):
    log_q = LOG_Q[family](np.where(z >= 0, lam * z, z))
    return np.where((z >= 0) == (y > 0), -np.log1p(-np.exp(log_q)), -log_q)


def table_2(family, z, y, lam):
    """Du and Cai's subgradients of one row's loss, in the score and in λ."""
    gain = np.where(z >= 0, lam, 1.0)
    u, t = gain * z, (y + 1) / 2
    q = np.exp(LOG_Q[family](u))
    h = np.where(z >= 0, 1 - q, q)
    with np.errstate(all="ignore"):
        side = np.where(z >= 0, (h - t) / h, (h - t) / (1 - h))
        in_u = {
            "gaussian": side * 2 * np.abs(u),
            "laplace": side,
            "logistic": h - t,
            "probit": -y * np.exp(-(u**2) / 2 - special.log_ndtr(y * u)) / np.sqrt(2 * np.pi),
        }[family]
    return in_u * gain, in_u * np.maximum(z, 0)


def minimize(function, start, **options):
    settings = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 5000, "maxfun": 10**6}
    return optimize.minimize(function, start, method="L-BFGS-B", options=settings, **options)


def likelihood_fit(name, X, y, alpha, beta):
    """The MAP objective that Algorithm 1 reaches with L-BFGS-B; the intercept is free."""
    family, A = name.removeprefix("asym-"), np.column_stack([X, np.ones(len(X))])
    ridge = np.append(np.full(X.shape[1], alpha), 0)

    def objective(theta, frozen):
        w, lam = theta[:-1], np.exp(theta[-1])
        in_z, in_lam = table_2(family, A @ w, y, lam)
        value = loss(family, A @ w, y, lam).sum() + ridge @ w**2 / 2 + beta * (lam - 1 - theta[-1])
        slope = 0 if frozen else lam * in_lam.sum() + beta * (lam - 1)
        return value, np.append(A.T @ in_z + ridge * w, slope)

    start = np.append(np.linalg.lstsq(A, y)[0], 0)
    result = minimize(objective, start, args=(True,), jac=True)
    if name != family:
        result = minimize(objective, result.x, args=(False,), jac=True)
    return result.fun


@functools.cache
def cancer():
    """Real data that needs no download, and is not separable: six standardised wdbc columns."""
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, [0, 1, 4, 5, 8, 9]]
    return (X - X.mean(0)) / X.std(0), 1.0 - 2 * y


def mixed_cancer():
    """The same, shifted, scaled and with binary columns, so that scaling mistakes show."""
    Z, y = cancer()
    return np.column_stack([Z[:, :4] * [1, 100, 0.01, 1] + [5, -300, 1, 0], np.sign(Z[:, 4:])]), y


def bits():
    """Twenty ±1 columns for the same labels."""
    rng, (_, y) = np.random.default_rng(0), cancer()
    return np.sign(rng.normal(size=(len(y), 20)) + 0.5 * y[:, None] * rng.random(20)), y


@contextlib.contextmanager
def compilations():
    """The names of the programs that XLA compiles meanwhile. None is read from the disk."""
    names, listening = [], [True]

    def listen(event, duration, fun_name="", **_):
        if listening and event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXNOISE_NO_CACHE", "1")
        yield names
    listening.clear()
