"""The likelihoods' closed-form derivatives, against SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import jaxnoise as jn
from jaxnoise.models.likelihoods import margin_terms
from tests import reference
from tests.reference import FAMILIES

pytestmark = pytest.mark.usefixtures("x64")

MARGINS = np.array([0, 1e-3, 0.7, 3, 7.9, 8.1, 30, 79, 81, 100, 1e4])
MARGINS = np.concatenate([MARGINS, -MARGINS[1:]])


def exact_terms(family, m):
    """Value, slope, second derivative and Fisher weight, in forms that hold in the tails."""
    a = np.abs(m)
    q = np.exp(reference.LOG_Q[family](a))
    mills = np.sqrt(2 / np.pi) / special.erfcx(a / np.sqrt(2))
    far_bend = 1 - 1 / np.maximum(a, 1) ** 2 + 6 / np.maximum(a, 1) ** 4
    hazard, bend = {
        "gaussian": (2 * a, 2),
        "laplace": (1, 0),
        "logistic": (1 - q, q * (1 - q)),
        "probit": (mills, np.where(a > 99, far_bend, mills * (mills - a))),
    }[family]
    odds = q / (1 - q)
    second = np.where(m < 0, bend, odds * (hazard**2 / (1 - q) - bend))
    return (
        reference.loss(family, m, 1),
        -hazard * np.where(m < 0, 1, odds),
        second,
        hazard**2 * odds,
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-4), (np.float64, 1e-9)])
def test_terms_are_finite_and_right_in_the_tails(family, dtype, rtol):
    model, margins = jn.models.get(family), MARGINS.astype(dtype)
    slope = jax.grad(lambda m: model.loss(m, 1))

    @jax.jit
    def both(margins):
        by_autodiff = jax.vmap(slope)(margins), jax.vmap(jax.grad(slope))(margins)
        return *margin_terms(family, margins), *by_autodiff

    expected = exact_terms(family, margins.astype(float))
    for ours, theirs in zip(both(margins), (*expected, *expected[1:3]), strict=True):
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=1e-30)


def test_slopes_at_margin_zero():
    slopes = {family: float(margin_terms(family, jnp.zeros(())).slope) for family in FAMILIES}
    expected = {"gaussian": 0, "laplace": -1, "logistic": -0.5, "probit": -0.7979}
    assert slopes == pytest.approx(expected, abs=1e-4)
