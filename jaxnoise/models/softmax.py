"""What the solver may ask of a loss of K scores a row.

The class axis comes first: scores are (classes, rows), and y is (rows,) with labels 0..K-1.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree
from jaxnoise.models.base import Likelihood, Model, Params


class Softmax(NamedTuple):
    """Scores, with their softmax worked out once. Derivatives of any order reuse it."""

    scores: Array
    normaliser: Array  # (rows,): log Σ exp(scores)
    powers: Array  # p, but for a factor in each row
    factor: Array  # (rows,)

    @classmethod
    def of(cls, scores: Array) -> "Softmax":
        fixed = jax.lax.stop_gradient(scores)
        top = fixed.max(0)
        powers = jnp.exp(fixed - top[None, :])
        total = powers.sum(0)
        return cls(scores, top + jnp.log(total), powers, 1 / total)

    @property
    def p(self) -> Array:
        """As a constant. Differentiate through `log_p`."""
        return self.powers * self.factor[None, :]

    @property
    def log_p(self) -> Array:
        return _logs_and_probabilities(self.scores, self.normaliser, self.p)[0]


@jax.custom_jvp
def _logs_and_probabilities(scores: Array, normaliser: Array, p: Array) -> tuple[Array, Array]:
    return scores - normaliser[None, :], p


@_logs_and_probabilities.defjvp
def _softmax_jvp(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    log_p, p = _logs_and_probabilities(*primals)
    relative = tangents[0] - (p * tangents[0]).sum(0, keepdims=True)
    return (log_p, p), (relative, p * relative)


def is_label(y: Array, classes: int) -> Array:
    """One-hot labels, (classes, rows)."""
    return jnp.arange(classes, dtype=y.dtype)[:, None] == y[None, :]


def of_label(values: Array, y: Array) -> Array:
    """Each row's value for its own label. A gather's derivative would be a slow scatter."""
    return jnp.where(is_label(y, len(values)), values, 0).sum(0)


@pytree
class ManyClassModel(Model):
    """A loss of a row's K scores and its label. Only `loss_at` is required."""

    classes: int = dataclasses.field(kw_only=True, metadata={"static": True})

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        raise NotImplementedError

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return self.loss_at(Softmax.of(score), y, params)

    def bend(self, at: Softmax, y: Array, params: Params | None) -> Array:
        """The size of each score's own second derivative, or a stand-in. It only preconditions."""
        slope, change = jax.linearize(
            jax.grad(lambda scores: self.loss(scores, y, params).sum()), at.scores
        )

        def second(k: Array) -> Array:
            along = (jnp.arange(len(slope)) == k)[:, None] * jnp.ones_like(slope)
            return jnp.abs(change(along)[k])

        seconds = jax.lax.map(second, jnp.arange(len(slope)))
        # Where the loss is straight, a little of its slope keeps the steps bounded.
        straight = 0.05 * jnp.abs(slope) / (1 + jnp.abs(at.scores))
        return jnp.where(jnp.isfinite(seconds) & (seconds > 0), seconds, straight)

    def raw_bend(self, raw: Array, counts: Array) -> Array:
        """As `bend`, summed over the rows, for the learned parameters. `counts` is Σ mass·p."""
        return jnp.full_like(raw, counts.sum())


class SoftmaxLoss(ManyClassModel, Likelihood):
    """A loss of p = softmax(scores)."""

    decreasing = True

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        raise NotImplementedError

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        return self.of_logs(at.log_p, y, params)

    def bend(self, at: Softmax, y: Array, params: Params | None) -> Array:
        """The part of the Hessian that comes from the softmax: a multiple of diag(p) - p·pᵀ."""
        pull = jax.grad(lambda log_p: self.of_logs(log_p, y, params).sum())(at.log_p)
        return jnp.abs(pull.sum(0, keepdims=True)) * at.p * (1 - at.p)

    def ignores_shifts(self) -> bool:
        return True

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """Of the true label, which is what a correction recovers."""
        return of_label(Softmax.of(score).log_p, y)
