"""Losses of the margin m = y·score that are not likelihoods."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import Requirement, positive
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.likelihoods import margin_loss, margin_terms
from jaxnoise.models.loss import Loss, Params, Terms
from jaxnoise.models.multiclass import SquaredErrors
from jaxnoise.models.robust import OfProbabilities


@pytree
class Squared(Loss):
    """(1 - m)²: least squares on ±1 labels."""

    name = "squared"
    convex = True
    quadratic = True

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return (y - score) ** 2

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        return Terms.chain(self.loss(score, y), 2 * (score - y), jnp.full_like(score, 2))

    def multiclass(self, classes: Labels) -> Loss:
        return SquaredErrors(classes=classes)


_SMOOTHINGS = tuple(0.3 * 4.0**-k for k in range(8))


def _corners(y: Array, smoothing: Scalar, *corners: tuple[Scalar, Array, int]) -> Terms:
    """Σ height·max(0, excess), each rounded to s·softplus(excess/s).

    A corner is (height, excess, the excess's slope in the margin).
    """

    def rounded(height: Scalar, excess: Array, side: int) -> Terms:
        value, slope, second, _ = margin_terms("logistic", -excess / smoothing)
        slope, second = -side * y * slope, second / smoothing
        return Terms.chain(height * smoothing * value, height * slope, height * second)

    return jax.tree.map(lambda *rows: sum(rows[1:], rows[0]), *(rounded(*c) for c in corners))


@pytree
class Hinge(Loss):
    """max(0, 1 - m). The solver follows s·softplus((1 - m)/s) as the smoothing s shrinks."""

    name = "hinge"
    decreasing = True
    convex = True
    smooth = False
    smoothings = _SMOOTHINGS

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.relu(1 - y * score)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        return _corners(y, smoothing, (1, 1 - y * score, -1))


@pytree
class Ramp(Loss):
    """min(2, max(0, 1 - m)): hinge loss, cut off at margin -1. It is symmetric."""

    name = "ramp"
    decreasing = True
    smooth = False
    smoothings = _SMOOTHINGS

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jnp.clip(1 - y * score, 0, 2)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        return _corners(y, smoothing, (1, 1 - y * score, -1), (-1, -1 - y * score, -1))


@pytree
class BarrierHinge(Loss):
    """max(r - b·(r + m), b·(m - r), r - m): symmetric between two walls of slope b, near ±r."""

    b: Scalar = 200.0
    r: Scalar = 50.0
    name = "barrier-hinge"
    convex = True
    smooth = False
    smoothings = tuple(0.3 * 6.0**-k for k in range(8))  # of r; steep walls need sharper corners

    def requirements(self) -> Iterator[Requirement]:
        yield positive("b - 1", self.b - 1)
        yield positive("r", self.r)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        b, r, margin = self.b, self.r, y * score
        return jnp.maximum(jnp.maximum(r - b * (r + margin), b * (margin - r)), r - margin)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        b, r, margin = self.b, self.r, y * score
        left, right = (b - 1, -b * r / (b - 1) - margin, -1), (b + 1, margin - r, 1)
        value, (slope,), curvature = _corners(y, smoothing * r, left, right)
        return Terms(value + r - margin, (slope - y,), curvature)


@pytree
class SquaredHinge(Loss):
    """max(0, 1 - m)²."""

    name = "squared-hinge"
    decreasing = True
    convex = True

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.relu(1 - y * score) ** 2

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        shortfall = jax.nn.relu(1 - y * score)
        weight = 2 * (shortfall > 0).astype(score.dtype)
        return Terms.chain(shortfall**2, -2 * y * shortfall, weight)


@pytree
class Unhinged(Loss):
    """1 - m. Only the penalty bounds it below."""

    name = "unhinged"
    decreasing = True
    convex = True
    bounded_below = False

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return 1 - y * score

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        return Terms.chain(self.loss(score, y), -y, jnp.zeros_like(score))


@pytree
class Sigmoid(OfProbabilities):
    """σ(-m) = 1 / (1 + exp m)."""

    name = "sigmoid"

    def formula(self, own: Array, summed: Array) -> Array:
        return -jnp.expm1(own)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.sigmoid(-y * score)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        _, slope, steepness, _ = margin_terms("logistic", y * score)
        return Terms.chain(-slope, -y * steepness, steepness * (1 + 2 * slope))


@pytree
class Savage(Loss):
    """σ(-2m)²."""

    name = "savage"
    decreasing = True

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.sigmoid(-2 * y * score) ** 2

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        wrong = jax.nn.sigmoid(-2 * y * score)
        fall = 4 * wrong**2 * (1 - wrong)
        return Terms.chain(wrong**2, -y * fall, 2 * fall * (2 - 3 * wrong))


@pytree
class GeneralizedCrossEntropy(OfProbabilities):
    """(1 - σ(m)^q) / q: logistic loss as q → 0, sigmoid loss at q = 1."""

    q: Scalar = 0.7
    name = "gce"

    def requirements(self) -> Iterator[Requirement]:
        yield positive("q", self.q, high=1)

    def formula(self, own: Array, summed: Array) -> Array:
        return -jnp.expm1(self.q * own) / self.q

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return -jnp.expm1(-self.q * margin_loss("logistic", 0, y * score)) / self.q

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        value, slope, second, _ = margin_terms("logistic", y * score)
        power = jnp.exp(-self.q * value)
        second = power * (second - self.q * slope**2)
        return Terms.chain(-jnp.expm1(-self.q * value) / self.q, y * power * slope, second)
