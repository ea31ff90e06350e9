"""Losses of the margin m = y·score that are not likelihoods."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._checks import check_positive, check_range, check_single
from jaxnoise._pytree import pytree
from jaxnoise.models.base import Model, Params, Terms
from jaxnoise.models.likelihoods import margin_terms


@pytree
class Squared(Model):
    """(1 - m)²: least squares on ±1 labels."""

    name = "squared"
    least_squares = True
    convex = True
    exact_curvature = True

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return (y - score) ** 2

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        return Terms.chain(self.loss(score, y), 2 * (score - y), jnp.full_like(score, 2), (1,))


@pytree
class Hinge(Model):
    """max(0, 1 - m). The solver follows width·softplus((1 - m)/width) as the width shrinks."""

    name = "hinge"
    convex = True
    smooth = False
    needs_direct_solve = True
    widths = tuple(0.3 * 4.0**-k for k in range(8))

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.relu(1 - y * score)

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        value, slope, second, _ = margin_terms("logistic", (y * score - 1) / width)
        return Terms.chain(width * value, y * slope, second / width, (1,))


@pytree
class SquaredHinge(Model):
    """max(0, 1 - m)²."""

    name = "squared-hinge"
    convex = True

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.relu(1 - y * score) ** 2

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        shortfall = jax.nn.relu(1 - y * score)
        weight = 2 * (shortfall > 0).astype(score.dtype)
        return Terms.chain(shortfall**2, -2 * y * shortfall, weight, (1,))


@pytree
class Unhinged(Model):
    """1 - m. Only the penalty bounds it below."""

    name = "unhinged"
    convex = True
    exact_curvature = True
    always_penalize_intercept = True

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return 1 - y * score

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        return Terms.chain(self.loss(score, y), -y, jnp.zeros_like(score), (1,))


@pytree
class Sigmoid(Model):
    """σ(-m) = 1 / (1 + exp m)."""

    name = "sigmoid"

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return jax.nn.sigmoid(-y * score)


@pytree
class GeneralizedCrossEntropy(Model):
    """(1 - σ(m)^q) / q: logistic loss as q → 0, sigmoid loss at q = 1."""

    q: ArrayLike = 0.7
    name = "gce"

    def __post_init__(self) -> None:
        check_single(q=self.q)
        check_range("q", self.q, 0, 1)
        check_positive("q", self.q)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return -jnp.expm1(self.q * jax.nn.log_sigmoid(y * score)) / self.q
