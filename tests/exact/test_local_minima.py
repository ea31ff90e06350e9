"""Verdicts on losses that are not convex, or are symmetric."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize

import jaxnoise as jn

LONG_SERVEDIO = {"fit_intercept": False, "radius": 30}


def savage(margin):
    return (1 - jnp.tanh(margin / 2)) ** 2


def ramp(margin):
    return jnp.clip(1 - margin, 0, 2)


def scattered(seed, rows=8, features=2):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(rows, features)), rng.dirichlet(np.ones(rows))
    return jn.Population(points, np.resize([-1, 1], rows), weights)


def test_a_shallow_minimum_is_no_counterexample(x64):
    verdict = jn.robustness("long-servedio", "uniform:p=0.3", loss=savage, **LONG_SERVEDIO)
    assert verdict.robust and not verdict.proven
    known = jn.risk("long-servedio", [20.35, 0], loss=savage, noise="uniform:p=0.3")
    assert verdict.noisy_optimum <= known


@pytest.mark.parametrize("seed", range(8))
def test_no_classifier_on_a_fine_grid_beats_the_optima(seed):
    population = scattered(seed)
    verdict = jn.robustness(population, "uniform:p=0.3", loss=savage, **LONG_SERVEDIO)
    angles, lengths = np.meshgrid(np.linspace(0, 2 * np.pi, 1500), np.geomspace(0.01, 30, 80))
    coefs = np.stack([lengths * np.cos(angles), lengths * np.sin(angles)], -1).reshape(-1, 2)
    slant = np.tanh(coefs @ population.points.T * population.labels / 2)
    for p, optimum in ((0, verdict.clean_optimum), (0.3, verdict.noisy_optimum)):
        least = (((1 - p) * (1 - slant) ** 2 + p * (1 + slant) ** 2) @ population.weights).min()
        assert least - 1e-3 < optimum <= least + 1e-9


def test_a_minimum_on_the_balls_surface_is_found_to_full_accuracy():
    population = jn.Population.load("case-1")

    def risk(v):
        scores = population.points @ (3 * np.array([np.cos(v[0]), np.sin(v[0])])) + v[1]
        return population.weights @ (1 / (1 + np.exp(population.labels * scores)))

    best = optimize.differential_evolution(risk, [(-4, 4), (-9, 9)], seed=0, tol=1e-10)
    verdict = jn.robustness(population, "asy-in:p=0.2", loss="sigmoid", radius=3)
    assert verdict.clean_optimum == pytest.approx(best.fun, abs=1e-9)
    assert jn.robustness(population, "asy-in:p=0.2", loss="sigmoid").robust is None


@pytest.mark.slow
def test_a_narrow_search_refutes_nothing_until_its_effort_is_raised():
    problem = scattered(1, rows=16, features=6), "sy-de:p=0.4"
    narrow, wide = (jn.robustness(*problem, loss=savage, radius=3, effort=n) for n in (1, 4))
    assert narrow.robust is None and narrow.excess_max and "effort" in str(narrow)
    assert wide.robust is False


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["sigmoid", "unhinged", "gce:q=1", ramp, "zero-one"])
def test_a_symmetric_loss_is_robust_to_uniform_noise(x64, loss):
    population = scattered(0, rows=16, features=6)
    verdict = jn.robustness(population, "uniform:p=0.45", loss=loss, radius=10)
    assert (verdict.summary, verdict.excess_min, verdict.excess_max) == ("robust", 0, 0)
    witness = verdict.witnesses["least"]
    risk = jn.risk(population, witness.coef, witness.intercept, loss=loss, noise="uniform:p=0.45")
    assert verdict.noisy_optimum == pytest.approx(float(risk))


@pytest.mark.parametrize(
    ("loss", "noise", "fit_intercept", "recognised"),
    [
        (ramp, "class-conditional:pos=0.2,neg=0.2", True, True),
        (ramp, "sy-de:p=0.3", False, True),
        (ramp, "sy-de:p=0.3", True, False),
        (ramp, "uniform:p=0.5", True, False),
        (ramp, "uniform:p=0.7", True, False),
        (ramp, "class-conditional:pos=0.2,neg=0.21", True, False),
        (lambda margin: jnp.clip(1 - margin, 0, 2.001), "uniform:p=0.2", True, False),
    ],
)
def test_symmetry_is_known_by_what_is_computed(loss, noise, fit_intercept, recognised):
    verdict = jn.robustness(scattered(0), noise, loss=loss, fit_intercept=fit_intercept, radius=5)
    assert ("symmetric" in str(verdict)) == verdict.proven == recognised


@pytest.mark.slow
def test_ranges_and_random_populations_are_judged_alike():
    assert jn.breaking_rate(scattered(0), "uniform", loss="sigmoid") == math.inf
    rate = jn.breaking_rate("example-1", "sy-de", loss=savage, radius=5, grid_size=5)
    for step in (-0.002, 0.002):
        verdict = jn.robustness("example-1", jn.noise.SyDe(rate + step), loss=savage, radius=5)
        assert verdict.robust is (step < 0)
    cells = jn.excess_map("and", p1=[0, 0.45], p2=0.45, loss=savage, radius=5, effort=2)
    for cell in cells.itertuples():
        verdict = jn.robustness("and", jn.noise.AsyIn([cell.p1, cell.p2]), loss=savage, radius=5)
        assert cell.excess_max == pytest.approx(verdict.excess_max)
    search = jn.robustness_search(2, "asy-in", loss=savage, law="joint", samples=6, radius=5)
    verdicts = [jn.robustness(*search.problem(i), loss=savage, radius=5) for i in range(6)]
    assert search.table["robust"].tolist() == [verdict.robust for verdict in verdicts]
    assert search.counterexample().verdict.robust is False
    for loss in (ramp, "unhinged"):
        search = jn.robustness_search(2, "sy-de", loss=loss, samples=4, fit_intercept=False)
        assert search.shares.loc["robust", "count"] == 4
