"""What every noise owes: each named one, a combined one, and one that is a single method."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxnoise as jn
from jaxnoise.noise.base import Corrupted, Noise, Training
from jaxnoise.noise.labels import LabelNoise

pytestmark = pytest.mark.usefixtures("x64")


class OneSided(LabelNoise):
    def flip_probability(self, X, y):
        return jnp.where(X[:, 0] > 0, 0.9, 0.1) * jnp.where(y > 0, 1, 0.5)


OPTIONS = {
    "sy-de": "p=0.3",
    "asy-in": "p=0.1/0.2/0.3/0.4",
    "additive": "sd=0.8",
    "categorical": "p=0.4,groups=0/0/0/1",
    "uniform": "p=0.2",
    "class-conditional": "pos=0.4,neg=0.1",
    "none": "",
    "pair-flip": "p=0.2",
    "instance": "p=0.2,seed=3",
    "transition": "matrix=0.9/0.1/0.4/0.6",
    **dict.fromkeys(
        (name for name in jn.noise.NAMES if name.startswith("boundary")),
        "coef=1/0/-0.5/0.2,lam=0.3,rate=0.2",
    ),
}
NOISES = {name: jn.noise.get(f"{name}:{OPTIONS[name]}") for name in jn.noise.NAMES} | {
    "relabel": jn.noise.get("boundary-laplace:coef=1/0/-0.5/0.2,relabel=true"),
    "one method": OneSided(),
    "combined": jn.noise.Combined(OneSided(), "sy-de:p=0.3"),
}
every_noise = pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)

POINTS = np.array([(1, -1, -1, 1), (-1, 1, -1, 1), (-1, -1, 1, -1), (1, -1, -1, -1)], float)
LABELS, COUNTS = np.array([1.0, -1, 1, -1]), np.array([1, 2, 3, 4]) * 10_000
X, Y = POINTS.repeat(COUNTS, axis=0), LABELS.repeat(COUNTS)
POPULATION = jn.Population(POINTS, LABELS, COUNTS)
ROWS = Training(POINTS, LABELS, COUNTS / COUNTS.sum())
KEY = jax.random.key(0)


def sampled(noise):
    noisy = jax.jit(lambda X, y: jn.corrupt(KEY, X, y, noise))(X, Y)
    return jax.tree.map(np.asarray, noisy)


def near(value, sample):
    return abs(value - sample.mean()) <= 4 * stats.sem(sample) + 1e-12


@pytest.mark.slow
@every_noise
def test_samples_follow_the_exact_law_and_the_true_rates(noise):
    noisy = sampled(noise)
    for *coef, intercept in np.random.default_rng(0).normal(size=(4, 5)):
        margins = noisy.y * (noisy.X @ coef + intercept)
        for loss, values in (("zero-one", 1.0 * (margins < 0)), ("squared", (1 - margins) ** 2)):
            assert near(jn.risk(POPULATION, coef, intercept, loss=loss, noise=noise), values)
    placed = noise.calibrated(ROWS, None)
    assert noisy.realized_rate == pytest.approx(float(placed.expected_rate(ROWS)), abs=0.006)
    told, truth = placed.true_rates(ROWS), np.asarray(noise.true_labels(X, Y))
    assert near(told.pos, noisy.y[truth > 0] < 0) and near(told.neg, noisy.y[truth < 0] > 0)
    for column in np.flatnonzero(told.features):
        assert near(told.features[column], noisy.X[:, column] != X[:, column])


@every_noise
def test_calibration_meets_its_target_with_traced_parameters(noise):
    rates = np.array([0, 0.01, 0.2, 0.35]) * (noise.name != "none")
    draws = np.random.default_rng(0).random(noise.draw_shape(*X.shape), np.float32)

    def delivered(noise, rate):
        placed = noise.calibrated(ROWS, rate)
        return placed.expected_rate(ROWS), placed.apply(draws, X, Y, np.ones(len(X)))

    expected, noisy = jax.jit(jax.vmap(delivered, (None, 0)))(noise, rates)
    np.testing.assert_allclose(expected, rates, atol=1e-9)
    np.testing.assert_allclose(noisy.realized_rate, rates, atol=0.006)
    assert not noisy.flipped[0].any() and (noisy.flipped[:-1] <= noisy.flipped[1:]).all()


@every_noise
def test_a_noise_changes_what_it_says_and_each_row_alone(noise):
    placed = noise.calibrated(ROWS, None)
    rows, labels, weights = X[::500], Y[::500], np.ones(200)
    draws = np.random.default_rng(0).random(noise.draw_shape(*rows.shape), np.float32)
    noisy = placed.apply(draws, rows, labels, weights)
    signed = placed.row_signs(draws, rows)[:, None] * rows
    assert (noise.changes == "labels") == np.array_equal(noisy.X, rows)
    assert (noise.changes != "table") == np.array_equal(noisy.X, signed)
    assert noise.rowwise and noise.draws_by == ("position" if noise.changes == "table" else "row")
    some = placed.apply(draws[::3], rows[::3], labels[::3], weights[::3])
    np.testing.assert_array_equal(np.c_[some.X, some.y], np.c_[noisy.X, noisy.y][::3])


@pytest.mark.parametrize("name", [name for name in jn.noise.NAMES if name != "none"])
@pytest.mark.parametrize("bad", [-0.1, np.nan, np.inf])
def test_a_traced_parameter_that_would_be_refused_gives_nan(name, bad):
    noise = NOISES[name]
    key = next(key for key in ("p", "sd", "pos", "rate", "matrix") if hasattr(noise, key))
    with pytest.raises(ValueError):
        dataclasses.replace(noise, **{key: bad})
    leaves, structure = jax.tree.flatten(noise)
    leaves = [leaf * 0 + bad if leaf is getattr(noise, key) else leaf for leaf in leaves]
    assert np.isnan(everything(jax.tree.unflatten(structure, leaves), POINTS, LABELS)).all()
    assert np.isfinite(everything(noise, POINTS, LABELS)).all()


@jax.jit
def everything(noise, points, labels):
    noisy = jn.corrupt(KEY, points, labels, noise)
    risk = jn.risk(jn.Population(points, labels), np.ones(4), noise=noise)
    return jnp.hstack([noisy.X.ravel(), noisy.y, noisy.realized_rate, risk])


def test_true_rates_count_a_functions_flips_against_the_clean_labels():
    clean, given, observed = np.array([[1, 1, 1, -1], [1, -1, 1, -1], [1, -1, -1, 1]], float)
    rows = Training(POINTS, given, np.ones(4))
    counted = jn.noise.get(lambda key, X, y, rate: (X, y)).true_rates(rows, observed, clean)
    np.testing.assert_allclose(counted[:2], [2 / 3, 1])
    known = jn.noise.Uniform(0.1).true_rates(rows, observed, clean)
    np.testing.assert_allclose(known[:2], [(0.1 + 0.9 + 0.1) / 3, 0.1])


def test_one_method_gives_verdicts_and_sweeps():
    # At x = 1 nine labels in ten flip, so the noisy optimum calls it negative.
    line = jn.Population([1.0, -1], [1, -1])
    assert jn.robustness(line, OneSided()).summary == "not robust (excess 0.5)"
    assert jn.breaking_rate(line, OneSided(), grid_size=5) == np.inf
    # At 0.6 the likeliest rows already always flip, and the others make up the rest.
    cell = jn.sweep_cell((X[::20], Y[::20]), noise=OneSided(), rate=0.6)
    assert cell.realized_rate == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("base", [Noise, jn.noise.Uniform])
def test_a_noise_that_only_samples_has_no_exact_risk(base):
    class Negated(base):
        def apply(self, draws, X, y, weights):
            return Corrupted(X, -y, y == y, jnp.ones(()))

    noise = Negated() if base is Noise else Negated(0.1)
    np.testing.assert_array_equal(jn.corrupt(KEY, POINTS, LABELS, noise).y, -LABELS)
    for call in (
        lambda: jn.risk(POPULATION, np.ones(4), noise=noise),
        lambda: jn.robustness(POPULATION, noise),
        lambda: jn.breaking_rate(POPULATION, noise),
    ):
        with pytest.raises(ValueError, match="can only be sampled"):
            call()


def test_probabilities_past_one_are_refused():
    class Certain(LabelNoise):
        def flip_probability(self, X, y):
            return 2 * jnp.abs(y)

    with pytest.raises(ValueError, match="flip probabilities of Certain must be between 0 and 1"):
        jn.corrupt(KEY, POINTS, LABELS, Certain())
    assert np.isnan(everything(Certain(), POINTS, LABELS)).all()
