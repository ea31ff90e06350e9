"""The four flip curves q(u) of Du and Cai's Table 1, shared by the noise and the likelihoods."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


class Curve(NamedTuple):
    """q = factor·exp(-exponent) at a distance |u|, in pieces that stay finite where q is 0."""

    q: Array
    factor: Array
    exponent: Array
    hazard: Array  # -q'/q
    hazard_slope: Array


def gaussian(distance: Array) -> Curve:
    """q = ½·exp(-u²)."""
    half = jnp.full_like(distance, 0.5)
    return Curve(
        q=half * jnp.exp(-(distance**2)),
        factor=half,
        exponent=distance**2,
        hazard=2 * distance,
        hazard_slope=4 * half,
    )


def laplace(distance: Array) -> Curve:
    """q = ½·exp(-|u|)."""
    half = jnp.full_like(distance, 0.5)
    return Curve(
        q=half * jnp.exp(-distance),
        factor=half,
        exponent=distance,
        hazard=2 * half,
        hazard_slope=0 * half,
    )


def logistic(distance: Array) -> Curve:
    """q = 1 / (1 + exp|u|)."""
    q = 1 / (1 + jnp.exp(distance))
    return Curve(q=q, factor=1 - q, exponent=distance, hazard=1 - q, hazard_slope=q * (1 - q))


def probit(distance: Array) -> Curve:
    """q = Φ(-|u|)."""
    factor = _scaled_normal_tail(distance)
    hazard = 1 / (math.sqrt(2 * math.pi) * factor)
    # hazard - distance cancels far out, where the asymptotic series is accurate instead.
    far = distance > (8 if distance.dtype == jnp.float32 else 80)
    r = 1 / jnp.maximum(distance, 1) ** 2
    slope = jnp.where(far, 1 - r * (1 - r * (6 - 50 * r)), hazard * (hazard - distance))
    return Curve(
        q=factor * jnp.exp(-(distance**2) / 2),
        factor=factor,
        exponent=distance**2 / 2,
        hazard=hazard,
        hazard_slope=slope,
    )


FAMILIES: dict[str, Callable[[Array], Curve]] = {
    family.__name__: family for family in (logistic, probit, gaussian, laplace)
}


def stretch(score: Array, lam: ArrayLike) -> Array:
    """u = λz where z ≥ 0, and z elsewhere."""
    return jnp.where(score >= 0, lam * score, score)


def flip_curve(family: str, score: Array, lam: ArrayLike = 1.0) -> Array:
    """q(u): the probability that the label of a row with this score is flipped."""
    # The cap keeps exp, and so the gradient, finite; q is below 1e-34 there.
    cap = 80 if score.dtype == jnp.float32 else 700
    return FAMILIES[family](jnp.minimum(jnp.abs(stretch(score, lam)), cap)).q


_PIVOT = 4.0


def _scaled_normal_tail(distance: Array) -> Array:
    """Φ(-a)·exp(a²/2), as t times a polynomial in t = 4/(4 + a).

    JAX's `log_ndtr` costs ten times as much, and its second derivative is wrong in the tail.
    """
    t = jax.lax.div(jnp.asarray(_PIVOT, distance.dtype), _PIVOT + distance)
    polynomial = horner(_tail_polynomial(10 if distance.dtype == jnp.float32 else 22), 2 * t - 1)
    # XLA keeps a quotient, but would compute a product afresh for each of its many uses.
    return polynomial / (1 + distance / _PIVOT)


def horner(coefficients: list[float], x: Array) -> Array:
    """A polynomial, highest power first. `jnp.polyval` is a loop, which XLA does not fuse."""
    return functools.reduce(lambda total, c: total * x + c, coefficients)  # type: ignore[arg-type, return-value]


@functools.cache
def _tail_polynomial(degree: int) -> list[float]:
    def exact(x: float) -> float:
        t = (x + 1) / 2
        a = _PIVOT / t - _PIVOT
        if a < 3:
            return math.erfc(a / math.sqrt(2)) / 2 * math.exp(a * a / 2) / t
        fraction = functools.reduce(lambda rest, k: a + k / rest, range(200, 0, -1), a)  # Laplace's
        return 1 / (math.sqrt(2 * math.pi) * fraction * t)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(exact), degree))[
        ::-1
    ].tolist()
