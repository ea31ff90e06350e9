import jax
import numpy as np
import pytest

import jaxnoise as jn
from jaxnoise import Status
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")

X, Y = reference.cancer()
SEPARABLE = np.sign(X[:, 0] + X[:, 1])


def status(*arguments, **options):
    fit = jn.fit(*arguments, **options)
    assert np.isfinite(fit.coef).all()
    return Status(int(fit.status))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logistic", "gaussian", "asym-laplace"])
def test_separable_rows_need_a_penalty(name):
    assert status(name, X, SEPARABLE, alpha=0.0) == Status.SEPARABLE
    assert (jn.fit(name, X, SEPARABLE, alpha=0.0).predict(X) == SEPARABLE).all()
    assert status(name, X, SEPARABLE, alpha=1.0) == Status.CONVERGED


def test_a_feature_that_separates_some_rows_is_noticed():
    rare = X.copy()
    rare[:, 5] = (Y > 0) & (np.arange(len(Y)) % 20 == 0)
    assert status("logistic", rare, Y, alpha=0.0) == Status.SEPARABLE


def test_least_squares_has_a_minimum_on_separable_rows():
    gapped = X.copy()
    gapped[:, 0] += 5 * Y
    assert status("squared", gapped, Y, alpha=0.0) == Status.CONVERGED


def test_lam_runs_away_when_one_side_is_pure():
    y = np.where((X[:, 0] < 0) & (np.random.default_rng(0).random(len(Y)) < 0.7), -1.0, 1.0)
    assert status("asym-laplace", X, y, alpha=0.0, beta=0.0) == Status.RUNAWAY_LAM
    assert status("asym-laplace", X, y, alpha=0.0, beta=1.0) == Status.CONVERGED


def test_a_single_class_is_named_and_predicted():
    assert status("logistic", X, Y, weights=Y < 0) == Status.SINGLE_CLASS
    assert (jn.fit("logistic", X, Y, weights=Y < 0).predict(X) == -1).all()


def test_the_step_limit_is_named():
    assert status("logistic", X, Y, max_steps=2) == Status.STEP_LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("name", ["unhinged", "unbiased-logistic:pos=0.3,neg=0.3"])
def test_an_objective_with_no_floor_is_named(name):
    assert status(name, X, Y, alpha=0.0) == Status.UNBOUNDED
    assert status(name, X, Y, alpha=1.0) == Status.CONVERGED


def test_indefinite_corrected_moments_are_named():
    bits = np.sign(X[:, [0, 0, 1, 2, 3, 4]])
    assert status("corrected-squared:p=0.3/0.2/0/0/0/0", bits, Y) == Status.UNBOUNDED


@pytest.mark.slow
def test_one_bad_fit_leaves_its_batch_alone():
    tables = np.stack([X, np.where(X > 3, np.nan, X), X, X])
    labels = np.stack([Y, Y, SEPARABLE, np.ones_like(Y)])
    batch = jax.jit(jax.vmap(lambda X, y: jn.fit("logistic", X, y, alpha=0.0)))(tables, labels)
    expected = [Status.CONVERGED, Status.NON_FINITE, Status.SEPARABLE, Status.SINGLE_CLASS]
    assert batch.status.tolist() == expected
    alone = jn.fit("logistic", X, Y, alpha=0.0)
    np.testing.assert_allclose(batch.predict_proba(X)[0], alone.predict_proba(X), atol=1e-9)
