"""The eight likelihoods of Du and Cai: four flip curves, each symmetric or stretched by λ."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.flip_curves import FAMILIES, flip_curve, horner, stretch
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import Scalar
from jaxnoise.models.loss import Loss, Parameters, Params, Terms
from jaxnoise.models.multiclass import CrossEntropy


class MarginTerms(NamedTuple):
    value: Array
    slope: Array
    second: Array
    fisher: Array  # q'² / (q·(1 - q)), never negative


@functools.partial(jax.jit, static_argnums=0)  # traced once, for the many losses that build on it
def margin_terms(family: str, margin: Array) -> MarginTerms:
    """-log q(u) for a negative margin y·u, else -log(1 - q(u)), from one exponential."""
    q, factor, exponent, hazard, hazard_slope = FAMILIES[family](jnp.abs(margin))
    wrong = margin < 0
    near_one, halvings = factor, jnp.zeros((), margin.dtype)
    if family == "probit":  # its factor falls to 0; the others' stay above ½
        near_one, power = jnp.frexp(factor)
        halvings = -math.log(2) * power.astype(margin.dtype)
    remainder = _minus_log_complement(jnp.where(wrong, 1 - near_one, q))
    inverse = 1 / (1 - q)
    odds_slope = hazard * q * inverse
    return MarginTerms(
        value=jnp.where(wrong, exponent + halvings, 0) + remainder,
        slope=-jnp.where(wrong, hazard, odds_slope),
        second=jnp.where(wrong, hazard_slope, (odds_slope * hazard - q * hazard_slope) * inverse),
        fisher=odds_slope * hazard,
    )


def _minus_log_complement(x: Array) -> Array:
    """-log(1 - x) for x in [0, ½], by the series of 2·atanh: three times as fast as `log1p`."""
    s = x / (2 - x)
    terms = 7 if x.dtype == jnp.float32 else 16
    return s * horner([2 / (2 * k + 1) for k in reversed(range(terms))], s * s)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def margin_loss(family: str, order: int, margin: Array) -> Array:
    """The loss or its derivative. Autodiff would be wrong at margin 0 and overflow in the tails."""
    return margin_terms(family, margin)[order]


@margin_loss.defjvp
def _margin_loss_jvp(
    family: str, order: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (margin,), (tangent,) = primals, tangents
    slope = margin_loss(family, 1, margin) if order == 0 else margin_terms(family, margin).second
    return margin_loss(family, order, margin), slope * tangent


@pytree
class Symmetric(Loss):
    """Labels flip with probability q(z), the same on both sides of the boundary."""

    family: str = static()
    decreasing = gives_probabilities = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.family

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.family != "gaussian"

    @property
    def gives_log_odds(self) -> bool:  # type: ignore[override]
        return self.name == "logistic"

    def lam(self, params: Params | None) -> Scalar:
        return 1.0

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return margin_loss(self.family, 0, y * score)

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return -self.loss(score, y, params)

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        return flip_curve(self.family, score, self.lam(params))

    def of_margin(self, margin: Array) -> tuple[Array, Array, Array]:
        """The loss, its slope and the curvature to step by."""
        value, slope, second, fisher = margin_terms(self.family, margin)
        # The gaussian's second derivative jumps at margin 0, and leads to higher local minima.
        return value, slope, second if self.convex else fisher

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        value, slope, second = self.of_margin(y * score)
        return Terms.chain(value, y * slope, second)

    def multiclass(self, classes: Labels) -> Loss:
        if self.gives_log_odds:
            return CrossEntropy(classes=classes)
        return super().multiclass(classes)


class Stretch(Parameters):
    """`params["lam"]`, which is learned through ln λ."""

    start: tuple[float, ...] = (0.0,)
    has_prior = True

    def constrain(self, free: Array) -> dict[str, Array]:
        return {"lam": jnp.exp(free[..., 0])}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        return (jnp.log(params.get("lam", 1.0)),)

    def prior(self, free: Array) -> Array:
        """λ - 1 - ln λ: the paper's Gamma prior, shifted to be 0 at λ = 1."""
        return jnp.expm1(free[0]) - free[0]


@pytree
class Asymmetric(Symmetric):
    """Labels flip with probability q(λz) where z ≥ 0. It learns λ."""

    parameters = Stretch()
    smooth = False
    # Each row's kink makes a shallow local minimum; passing over them first finds lower ones.
    smoothings = (0.3, 0.05)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"asym-{self.family}"

    def lam(self, params: Params | None) -> Scalar:
        return (params or {}).get("lam", 1.0)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return super().loss(stretch(score, self.lam(params)), y)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        """The terms through the stretched score u = z + (λ - 1)·max(z, 0)."""
        lam = jnp.exp(free[0])
        ramp, side = _ramp(score, smoothing)
        value, slope, second = self.of_margin(y * (score - ramp + lam * ramp))
        jacobian = 1 - side + lam * side, lam * ramp
        return Terms.chain(value, y * slope, second, jacobian)


def _ramp(score: Array, smoothing: Scalar) -> tuple[Array, Array]:
    """max(z, 0) and its slope, with the corner rounded by a parabola over |z| < smoothing."""
    if isinstance(smoothing, float) and smoothing == 0:  # known as it compiles, so no row pays
        return jnp.maximum(score, 0), jnp.heaviside(score, 0.5)
    side = jnp.clip(0.5 + score * (0.5 / jnp.maximum(smoothing, 1e-30)), 0, 1)
    return jnp.maximum(score, 0) + smoothing * jnp.minimum(side, 1 - side) ** 2, side
