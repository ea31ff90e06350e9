"""Losses of K scores a row. Scores are (classes, rows), and y is (rows,) with labels 0..K-1."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import Requirement
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree, replace
from jaxnoise.models.loss import Loss, Options, Params, curvature_where_straight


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
        return cls(scores=scores, normaliser=top + jnp.log(total), powers=powers, factor=1 / total)

    @property
    def p(self) -> Array:
        """The probabilities, (K, rows), as a constant. Differentiate through `log_p`."""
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


@pytree
class MulticlassLoss(Loss):
    """A loss of a row's K scores and its label. Only `name` and `loss_at` are required."""

    classes: Labels = dataclasses.field(kw_only=True, metadata={"static": True})

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        raise NotImplementedError

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return self.loss_at(Softmax.of(score), y, params)

    def of_label(self, values: Array, y: Array) -> Array:
        """Each row's value for its own label. A gather's derivative would be a slow scatter."""
        return jnp.where(self.classes.one_hot(y), values, 0).sum(0)

    def curvature(self, at: Softmax, y: Array, params: Params | None) -> Array:
        """The size of each score's own second derivative, or a stand-in. It only preconditions."""
        slope, change = jax.linearize(
            jax.grad(lambda scores: self.loss(scores, y, params).sum()), at.scores
        )

        def second(k: Array) -> Array:
            along = (jnp.arange(len(slope)) == k)[:, None] * jnp.ones_like(slope)
            return jnp.abs(change(along)[k])

        seconds = jax.lax.map(second, jnp.arange(len(slope)))
        straight = curvature_where_straight(slope, at.scores)
        return jnp.where(jnp.isfinite(seconds) & (seconds > 0), seconds, straight)


@pytree
class SquaredErrors(MulticlassLoss):
    """Σ_k (s_k - t_k)², where t_k is +1 for the label and -1 otherwise."""

    name = "squared"
    convex = quadratic = True

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        return ((at.scores - jnp.where(self.classes.one_hot(y), 1, -1)) ** 2).sum(0)

    def curvature(self, at: Softmax, y: Array, params: Params | None) -> Array:
        return jnp.full_like(at.scores, 2)


class SoftmaxLoss(MulticlassLoss):
    """A loss of p = softmax(scores). Only `name` and `of_logs` are required."""

    decreasing = gives_probabilities = True

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        raise NotImplementedError

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        return self.of_logs(at.log_p, y, params)

    def curvature(self, at: Softmax, y: Array, params: Params | None) -> Array:
        """The part of the Hessian that comes from the softmax: a multiple of diag(p) - p·pᵀ."""
        slopes = jax.grad(lambda log_p: self.of_logs(log_p, y, params).sum())(at.log_p)
        return jnp.abs(slopes.sum(0, keepdims=True)) * at.p * (1 - at.p)

    def ignores_shifts(self) -> bool:
        return True

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """log P(true label = y | x), which is what a correction recovers."""
        return self.of_label(Softmax.of(score).log_p, y)

    def class_log_probabilities(self, score: Array, params: Params | None = None) -> Array:
        return Softmax.of(score).log_p

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        """As for two classes, the true label is taken to be the likeliest one."""
        return 1 - jax.nn.softmax(score, axis=0).max(0)


@pytree
class CrossEntropy(SoftmaxLoss):
    """-log p_y."""

    name = "logistic"
    convex = True

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        return -self.of_label(log_p, y)


@pytree
class SameFormula(SoftmaxLoss):
    """A loss whose `formula` is the same for two classes. That form holds the options."""

    binary: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.binary.name

    @property
    def options(self) -> Options:
        return self.binary.options

    def with_options(self, **values: Any) -> Loss:
        return replace(self, binary=self.binary.with_options(**values))

    def requirements(self) -> Iterable[Requirement]:
        return self.binary.requirements()

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        return self.binary.formula(self.of_label(log_p, y), log_p.sum(0))
