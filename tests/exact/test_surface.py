import jax
import numpy as np
import pytest

import jaxnoise as jn
from jaxnoise.noise import Additive, AsyIn, ClassConditional

FIRST, SECOND = np.linspace(-2, 2, 5), np.linspace(-3, 3, 7)


def pointwise(function):
    return jax.jit(jax.vmap(jax.vmap(function, (None, 0)), (0, None)))(FIRST, SECOND)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "noises"),
    [
        ("zero-one", [AsyIn([0.1, 0.0]), AsyIn([0.0, 0.3])]),
        ("corrected-squared:p=0.1", [AsyIn(0.1), AsyIn(0.3)]),
        (
            "forward-logistic",
            [ClassConditional(pos=0.1, neg=0.2), ClassConditional(pos=0.3, neg=0.0)],
        ),
        ("zero-one", [Additive(0.0), Additive(1.0)]),
        (lambda margin: jax.nn.relu(1 - margin), [Additive(0.5)]),
    ],
)
def test_a_batch_of_surfaces_matches_risk(x64, loss, noises):
    found = jn.risk_surface(
        "case-1", FIRST, SECOND, over=("c", "x2"), coef=[0.5, 9], loss=loss, noise=noises
    )
    for values, noise in zip(found, noises, strict=True):
        expected = pointwise(
            lambda c, b, n=noise: jn.risk("case-1", [0.5, b], c, loss=loss, noise=n)
        )
        np.testing.assert_allclose(values, expected, atol=1e-12)


def test_a_learned_parameter_can_be_an_axis_and_rows_can_come_in_blocks(x64):
    copies = 15_000  # a block then holds two of the five rows
    found = jn.risk_surface(
        "case-2", FIRST, np.tile(np.exp(SECOND), copies), over=("b1", "lam"), loss="asym-laplace"
    )
    expected = pointwise(
        lambda b, t: jn.risk(
            "case-2", [b, 1], loss="asym-laplace", params={"lam": jax.numpy.exp(t)}
        )
    )
    np.testing.assert_allclose(found, np.tile(expected, copies))


@pytest.mark.parametrize("double", [False, True])
def test_rounding_on_the_grid_does_not_break_ties(double):
    tenths = np.arange(-30, 31)
    population = jn.Population.load("case-1")
    x1, x2 = population.points.T
    margins = population.labels * (tenths[:, None, None] * x1 + 10 * x2 + tenths[:, None])
    with jax.enable_x64(double):
        grid = np.linspace(-3, 3, 61)
        found = jn.risk_surface(population, grid, grid, ties="wrong")
    np.testing.assert_allclose(found, (margins <= 0) @ population.weights, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": ("b1", "b3")}, "Unknown parameter 'b3'"),
        ({"over": ("b1", "x1")}, "two different"),
        ({"over": "b1"}, "two parameters"),
        ({"noise": ["sy-de:p=0.1", "uniform:p=0.1"]}, "one kind"),
        ({"first": []}, "must list values"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jn.risk_surface("case-1", **{"first": FIRST, "second": SECOND, **options})


def test_a_feature_named_c_is_not_mistaken_for_the_intercept():
    population = jn.Population([(1, 1), (1, -1)], [1, -1], features=("a", "c"))
    with pytest.raises(ValueError, match="b2 for that feature, or intercept"):
        jn.risk_surface(population, [1.0], [5.0])
    assert jn.risk_surface(population, [1.0], [5.0], over=("b1", "b2")) == 0
    assert jn.risk_surface(population, [1.0], [5.0], over=("b1", "intercept")) == 0.5


@pytest.mark.parametrize(
    ("noise", "written"),
    [
        ("asy-in:p=0.1/0.3", lambda rate: AsyIn([rate / 2, 1.5 * rate])),
        # Case 1 has mass 0.64 on the label +1, on two of its four points.
        (
            "class-conditional:pos=0.4,neg=0",
            lambda rate: ClassConditional(pos=rate / 0.64, neg=0.0),
        ),
    ],
)
def test_rates_scale_a_noise_by_the_populations_mass(x64, noise, written):
    found = jn.risk_surface("case-1", FIRST, SECOND, noise=noise, rates=[0, 0.55])
    expected = jn.risk_surface("case-1", FIRST, SECOND, noise=[written(0.0), written(0.55)])
    np.testing.assert_allclose(found, expected, atol=1e-12)
    with pytest.raises(ValueError, match=r"cannot reach rate 0\.7|between 0 and 1"):
        jn.risk_surface("case-1", FIRST, SECOND, noise=noise, rates=[0.7])


def test_a_surface_is_differentiable_in_its_rates(x64):
    def corner(rates):
        return jn.risk_surface("case-1", FIRST, SECOND, noise="uniform", rates=rates)[1, 0, 0]

    clean = jn.risk("case-1", [FIRST[0], 1], SECOND[0])
    np.testing.assert_allclose(jax.jit(jax.grad(corner))(np.array([0.1, 0.2])), [0, 1 - 2 * clean])
