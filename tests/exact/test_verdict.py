import itertools
import json
import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize

import jaxnoise as jn
from tests.exact.cubes import corners

RATES = "asy-in:p=0.12/0.23"


def cube(seed, features, equal=False):
    rng = np.random.default_rng(seed)
    count = 2**features
    weights = None if equal else rng.dirichlet(np.ones(count))
    return jn.Population(corners(features), rng.choice([-1, 1], count), weights)


def signed_rows(population):
    rows = np.column_stack([population.points, np.ones(len(population.points))])
    return population.labels[:, None] * rows


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_program_agrees_with_the_full_list(seed, fit_intercept):
    # Equal weights and rates give many minimisers.
    on = cube(seed, 3, equal=seed < 2)
    listed = jn.robustness(on, "asy-in:p=0.3", fit_intercept=fit_intercept)
    # A column of zeros changes no score, but takes the points off the cube.
    off = jn.Population(np.c_[on.points, np.zeros(8)], on.labels, on.weights)
    solved = jn.robustness(off, "asy-in:p=0.3/0.3/0.3/0", fit_intercept=fit_intercept)
    assert "mixed-integer" in str(solved) and "mixed-integer" not in str(listed)
    assert solved.proven
    for field in ("robust", "clean_risk", "noisy_optimum", "excess_min", "excess_max"):
        assert getattr(solved, field) == pytest.approx(getattr(listed, field))


def test_excess_spans_all_noisy_minimisers():
    # At this rate the constant -1 and the clean optimum are equally good.
    verdict = jn.robustness("example-1", "sy-de:p=0.25")
    assert (verdict.excess_min, verdict.excess_max, verdict.robust) == (0, 0.25, False)
    assert verdict.unique is False


def test_off_the_cube_the_optimum_is_the_best_threshold():
    rng = np.random.default_rng(0)
    x, y, weights = 1e4 + rng.normal(size=12), rng.choice([-1, 1], 12), rng.dirichlet(np.ones(12))
    cuts = itertools.product(np.append(x - 1e-9, np.inf), (1, -1))
    best = min(weights @ (side * np.sign(x - cut) != y) for cut, side in cuts)
    verdict = jn.robustness(jn.Population(x, y, weights), "uniform:p=0.3")
    assert verdict.robust
    assert (verdict.clean_risk, verdict.noisy_optimum) == pytest.approx((best, 0.3 + 0.4 * best))


def test_an_unproven_optimum_leaves_it_undecided():
    verdict = jn.robustness(cube(0, 8), "asy-in:p=0.1", time_limit=0.01)
    assert (verdict.robust, verdict.proven) == (None, False)
    assert "0.01 s" in verdict.notes[0]


@pytest.mark.slow
def test_a_separable_population_needs_the_ball():
    free = jn.robustness("case-2", RATES, loss="logistic")
    assert free.robust is None
    assert "radius" in free.notes[0]
    assert json.loads(json.dumps(free.to_dict(), allow_nan=False))["excess_min"] is None
    assert jn.robustness("case-2", RATES, loss="logistic", radius=3).excess_min == pytest.approx(
        0.03
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "function", "radius"),
    [
        ("logistic", lambda m: np.logaddexp(0, -m), 3),
        ("squared", lambda m: (1 - m) ** 2, 0.5),
        ("hinge", lambda m: np.maximum(0, 1 - m), 0.5),
    ],
)
def test_the_ball_matches_a_search_of_its_surface(loss, function, radius):
    population = jn.Population.load("case-2")

    def risk(angle, intercept):
        theta = radius * np.cos(angle), radius * np.sin(angle), intercept
        return population.weights @ function(signed_rows(population) @ theta)

    options = {"xatol": 1e-9, "fatol": 1e-13}
    best = optimize.minimize(lambda v: risk(*v), (1.4, -0.3), method="Nelder-Mead", options=options)
    verdict = jn.robustness(population, RATES, loss=loss, radius=radius)
    assert verdict.clean_optimum == pytest.approx(best.fun, rel=1e-4 if loss == "hinge" else 1e-7)
    assert np.linalg.norm(verdict.witnesses["clean"].coef) == pytest.approx(radius, rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_hinge_reaches_the_linear_programs_optimum(seed):
    population = cube(seed, 4)
    limits = np.hstack([-signed_rows(population), -np.eye(16)])
    bounds = [(None, None)] * 5 + [(0, None)] * 16
    best = optimize.linprog(
        np.append(np.zeros(5), population.weights), limits, -np.ones(16), bounds=bounds
    )
    verdict = jn.robustness(population, "uniform:p=0", loss="hinge")
    assert verdict.clean_optimum == pytest.approx(best.fun, abs=1e-10)
    assert verdict.robust


def test_every_hinge_minimiser_counts():
    # At rate ½, any score in [-1, 1] is as good as another.
    verdict = jn.robustness("example-1", "uniform:p=0.5", loss="hinge")
    assert (verdict.excess_min, verdict.excess_max) == (0, 1)
    assert (verdict.robust, verdict.unique, verdict.proven) == (False, False, True)


def test_clean_minimisers_that_disagree_leave_it_undecided():
    xor = jn.Population(corners(2), [1, -1, -1, 1])
    verdict = jn.robustness(xor, RATES, loss="hinge")
    assert verdict.robust is None
    assert "0.25 to 0.75" in str(verdict)


def test_collinear_features_make_least_squares_ambiguous_but_not_its_risk():
    population = jn.Population([(1, 1), (-1, -1)], [1, -1], [0.4, 0.6])
    verdict = jn.robustness(population, "asy-in:p=0.1", loss="squared")
    assert (verdict.robust, verdict.unique) == (True, False)


def test_corrected_squared_recovers_the_clean_solution_at_any_size():
    rng = np.random.default_rng(0)
    population = jn.Population(rng.choice([-1, 1], (200, 40)), rng.choice([-1, 1], 200))
    noise = jn.noise.AsyIn(rng.uniform(0, 0.45, 40))
    verdict = jn.robustness(population, noise, loss="corrected-squared")
    clean = np.linalg.lstsq(signed_rows(population), np.ones(200))[0]
    noisy = verdict.witnesses["least"]
    np.testing.assert_allclose(np.append(noisy.coef, noisy.intercept), clean, atol=1e-10)
    assert verdict.robust
    with pytest.raises(ValueError, match="sweep"):
        jn.robustness(population, noise)


@pytest.mark.slow
def test_a_users_loss_is_local_unless_declared_convex():
    def softplus(margin):
        return jnp.logaddexp(0, -margin)

    mine, named = (jn.robustness("case-1", RATES, loss=loss) for loss in (softplus, "logistic"))
    assert (mine.loss, mine.robust, mine.proven, named.proven) == ("softplus", True, False, True)
    assert "only local" in str(mine)
    np.testing.assert_allclose(
        mine.witnesses["least"].coef, named.witnesses["least"].coef, rtol=1e-5
    )


@pytest.mark.slow
def test_one_class_through_the_origin_can_have_a_minimiser():
    population = jn.Population([1, -1], [1, 1], [0.75, 0.25])
    verdict = jn.robustness(population, "sy-de:p=0.1", loss="logistic", fit_intercept=False)
    assert verdict.witnesses["clean"].coef == pytest.approx([np.log(3)])


@pytest.mark.slow
def test_breaking_rates():
    assert jn.breaking_rate("example-1", "sy-de") == pytest.approx(0.25, abs=2e-7)
    assert jn.breaking_rate("case-1", "uniform", grid_size=10) == math.inf
    assert math.isnan(jn.breaking_rate("case-2", RATES, loss="logistic"))
    rate = jn.breaking_rate("case-2", RATES)
    for factor in (0.999, 1.001):
        noise = jn.noise.AsyIn(np.array([0.12, 0.23]) / 0.175 * rate * factor)
        assert jn.robustness("case-2", noise).robust is (factor < 1)


def test_a_breaking_rate_is_one_that_the_noise_can_deliver():
    # The point at 0 flips at ½ whatever the scale, so no rate is below ½ of its weight.
    population = jn.Population([0.0, 1, -1], [1, 1, -1], [0.4, 0.3, 0.3])
    assert jn.breaking_rate(population, "boundary-laplace:coef=1") == pytest.approx(0.2)


def test_an_additive_verdict_says_its_units():
    verdict = jn.robustness("case-1", "additive:sd=1", loss="squared")
    assert "own units" in verdict.to_dict()["units"] and verdict.units in verdict.notes


def test_the_excess_map_of_and_has_a_closed_form():
    table = jn.excess_map("and", p1=[0.05, 0.25, 0.45], p2=[0.02, 0.3, 0.4])
    # The corner (+1, +1) stays positive while most of what lands on it started there.
    kept = (1 - table["p1"]) * (1 - table["p2"]) > 0.5
    assert table["robust"].tolist() == kept.tolist()
    assert table["excess_max"].tolist() == np.where(kept, 0, 0.25).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 0}, "`radius` must be above 0"),
        ({"effort": 0.5}, "`effort` must be a whole number"),
        ({"noise": None}, "needs a noise"),
        ({"noise": "additive:sd=1"}, "only for squared loss"),
        ({"noise": "boundary-laplace"}, "give coef"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jn.robustness("case-1", **{"noise": RATES, **options})
