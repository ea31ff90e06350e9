"""The claims of Petety et al., against values from a separate implementation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnoise as jn
from tests.exact.cubes import corners

RATES = "asy-in:p=0.12/0.23"
SQUARED = {"loss": "squared", "fit_intercept": False}


def test_example_1():
    verdict = jn.robustness("example-1", "sy-de:p=0.4")
    noisy = verdict.witnesses["greatest"]
    assert (verdict.robust, verdict.clean_risk, verdict.noisy_optimum) == (False, 0, 0.25)
    assert (noisy.coef, noisy.intercept, noisy.clean_risk) == ([0], -1, 0.25)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 10**6), p=st.floats(0, 0.49))
def test_theorem_1(seed, p):
    rng = np.random.default_rng(seed)
    population = jn.Population(rng.normal(size=(8, 3)), rng.choice([-1, 1], 8), rng.random(8))
    verdict = jn.robustness(population, jn.noise.SyDe(p), **SQUARED)
    root = np.sqrt(population.weights)
    clean = np.linalg.lstsq(root[:, None] * population.points, root * population.labels)[0]
    assert verdict.robust
    np.testing.assert_allclose(verdict.witnesses["clean"].coef, clean)
    np.testing.assert_allclose(verdict.witnesses["least"].coef, (1 - 2 * p) * clean)


def test_theorem_1_can_fail_with_an_intercept():
    assert jn.robustness("example-1", "sy-de:p=0.4", loss="squared").excess_min == 0.25


@pytest.mark.parametrize(("ties", "risk"), [(None, 0.5), ("half", 0.25), ("right", 0)])
def test_example_2_turns_on_the_tie_rule(ties, risk):
    verdict = jn.robustness("example-2", "asy-in:p=0.1/0.2", ties=ties, **SQUARED)
    clean, noisy = verdict.witnesses["clean"], verdict.witnesses["least"]
    np.testing.assert_allclose([clean.coef, noisy.coef], [(0.5, 0.5), (0.4, 0.3)])
    assert (verdict.clean_risk, noisy.clean_risk, verdict.excess_max) == (risk, 0.25, 0.25 - risk)
    assert verdict.robust is (ties == "half")
    assert sorted(clean.tied_points.tolist()) == [[-1, 1], [1, -1]]
    assert "the paper's numbers" in str(verdict)


def test_example_2_without_ties():
    population = jn.Population([(-1, 1), (-1, -1), (1, -1)], [1, -1, 1], [0.2, 0.5, 0.3])
    verdict = jn.robustness(population, "asy-in:p=0.3/0.1", **SQUARED)
    clean, noisy = verdict.witnesses["clean"], verdict.witnesses["least"]
    np.testing.assert_allclose([clean.coef, noisy.coef], [(0.6, 0.4), (0.24, 0.32)])
    assert (clean.clean_risk, noisy.clean_risk) == pytest.approx((0.2, 0.3))


@pytest.mark.parametrize(
    ("name", "clean", "noisy", "after"),
    [
        ("case-1", 0.03, 0.2222, 0.03),
        ("case-2", 0, 0.185384, 0.03),
        ("case-3", 0, 0.160928, 0),
        ("case-4", 0, 0, 0),
        ("example-3", 0, 0.184133, 0),
    ],
)
def test_theorem_2s_cases(name, clean, noisy, after):
    verdict = jn.robustness(name, RATES)
    found = verdict.clean_optimum, verdict.noisy_optimum, verdict.witnesses["greatest"].clean_risk
    assert found == pytest.approx((clean, noisy, after), abs=5e-7)
    assert (verdict.robust, verdict.proven) == (name != "case-2", True)


def test_the_papers_classifier_for_case_2_is_not_a_clean_minimiser(x64):
    assert (jn.risk("case-2", [0, 1]), jn.risk("case-2", [4, 1], -4)) == pytest.approx((0, 0.03))


def test_example_3_fails_at_higher_rates():
    assert jn.robustness("example-3", "asy-in:p=0.4").excess_min == pytest.approx(1 / 3)


def test_and_of_two_bits():
    assert jn.robustness("and", "asy-in:p=0.29").robust
    assert jn.robustness("and", "asy-in:p=0.3").excess_min == 0.25
    assert jn.breaking_rate("and", "asy-in") == pytest.approx(1 - 2**-0.5, abs=2e-7)


def test_most_random_two_feature_problems_are_not_robust():
    shares = jn.robustness_search(2, "asy-in", samples=20_000).shares
    assert shares.loc["not robust", "low"] < 0.557 < shares.loc["not robust", "high"]
    assert shares.loc["undecided", "count"] == 0


def test_the_papers_surfaces_reach_9_of_14_classifiers():
    grid = np.linspace(-5, 5, 41)
    # With these weights the risk spells out which corners are called -1.
    population = jn.Population(corners(2), np.ones(4), [1, 2, 4, 8])
    codes = np.asarray(jn.risk_surface(population, grid, grid + 0.1)) * 15
    assert len(np.unique(codes.round(3))) == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "coef", "error"), [(0.05, (5.21138, 4.80377), 0), (0.1, (2.78009, 4.30718), 0.5)]
)
def test_long_servedio(rate, coef, error):
    noise = jn.noise.Uniform(rate)
    logistic = jn.robustness("long-servedio", noise, loss="logistic", fit_intercept=False)
    np.testing.assert_allclose(logistic.witnesses["least"].coef, coef, atol=5e-6)
    assert logistic.witnesses["least"].clean_risk == error
    assert logistic.robust is None
    assert "separable" in logistic.notes[0]
    squared = jn.robustness("long-servedio", noise, **SQUARED)
    assert (squared.robust, squared.clean_risk) == (True, 0.5)
