"""The estimate of a transition matrix, given the scores of a perfect model."""

import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax

from jaxnoise.noise.estimates import from_scores
from tests.fixtures.flips import CLASS_MAP, blobs, two

estimates = jax.jit(jax.vmap(from_scores))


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


def test_the_scale_of_the_weights_is_no_evidence():
    X, y, _ = blobs(two(0.3, 0.1), apart=1.5)
    scores, mass = np.tile(X[:, 1] - X[:, 0], (40, 1)), np.eye(2)[y].T
    found = estimates(scores, np.geomspace(1e-3, 1e3, 40)[:, None, None] * mass)
    assert np.ptp(np.asarray(found), 0).max() == 0


@pytest.mark.parametrize("rate", [0.2, 0.4])
def test_of_three_classes_the_one_that_gets_no_flips_is_no_destination(rate):
    matrix = (1 - rate) * np.eye(3) + rate * np.roll(np.eye(3), 1, 1)
    found = from_true_scores(matrix, apart=4)
    np.testing.assert_allclose(np.median(found, 0), matrix, atol=0.035)
