"""What the solver, the risk functions and the studies may ask of a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

Params = Mapping[str, Any]


class Terms(NamedTuple):
    """Each row's loss, and its derivatives in (score, *raw), the unconstrained parameters.

    `curvature[i][j]`, j ≤ i, is the lower triangle of a positive semi-definite matrix.
    """

    value: Array
    slope: tuple[Array, ...]
    curvature: tuple[tuple[Array, ...], ...]

    @classmethod
    def chain(cls, value: Array, slope: Array, weight: Array, jacobian: tuple[Any, ...]) -> "Terms":
        """Terms of a loss that depends on (score, *raw) through one number with this Jacobian."""
        rows = (tuple(weight * a * b for b in jacobian[: i + 1]) for i, a in enumerate(jacobian))
        return cls(value, tuple(slope * a for a in jacobian), tuple(rows))


class KnownRates(NamedTuple):
    """What a study tells a model about its noise."""

    pos: Array  # P(label flipped | y = +1)
    neg: Array  # P(label flipped | y = -1)
    features: Array  # the independent flip rate of each feature


class Model:
    """A pointwise loss of a linear score. Only `loss` is required; the rest has safe defaults."""

    name: str
    convex = False  # in the score, with the learned parameters held at their start
    smooth = True  # the slope is continuous, so a fit can be differentiated
    always_penalize_intercept = False
    has_probability = False
    uses_beta = False
    least_squares = False  # the objective is exactly Σ weight·(y - score)² and the penalty
    exact_curvature = False  # `terms` gives the true Hessian, so steps need no correction
    needs_direct_solve = False  # its curvature is too sharp, or negative, for an iterative one
    # A kinked loss may list the widths, wide to narrow, at which `terms` rounds its corner.
    # Where no stage rounds it, the width is None.
    widths: tuple[float, ...] = ()

    def astype(self, dtype: Any) -> "Model":
        """This model with the numbers that it holds in the data's precision."""

        def cast(leaf: Any) -> Array:
            leaf = jnp.asarray(leaf)
            return leaf.astype(dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf

        return jax.tree.map(cast, self)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """The loss of each row. y is ±1; `params` holds what is learned beside the coefficients."""
        raise NotImplementedError

    def initial_raw(self) -> tuple[float, ...]:
        """Where the learned parameters start, in the unconstrained form that the solver moves."""
        return ()

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {}

    def unconstrain(self, params: Params) -> tuple[Any, ...]:
        return ()

    def prior(self, raw: Array) -> Array:
        """The penalty on the learned parameters, for β = 1: a sum of one term for each."""
        return jnp.zeros((), raw.dtype)

    def runaway(self, raw: Array) -> Array:
        """Whether a parameter with no prior has left every plausible value behind."""
        return jnp.asarray(False)

    def informed(self, rates: KnownRates) -> "Model":
        """This model, given whichever noise rates it needs and does not have yet."""
        return self

    def attenuation(self) -> Array | None:
        """E[noisy x_j] / x_j, for a model that undoes attribute noise."""
        return None

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """log P(y | x)."""
        raise ValueError(f"The {self.name} model gives no probabilities.")

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        """P(the observed label is not the true one | x)."""
        raise ValueError(f"The {self.name} model gives no flip probability.")

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        """Derivatives by autodiff, with a curvature that is safe for any loss.

        In the score it is the size of the second derivative, but at least a little of the
        slope's, so that steps stay bounded where the loss is straight. In the parameters it is
        the outer product of the slopes.
        """

        def loss(score: Array, raw: Array) -> Array:
            return self.loss(score, y, self.constrain(raw)).astype(score.dtype)

        def along_score(score: Array) -> tuple[Array, Array]:
            return jax.jvp(lambda s: loss(s, raw), (score,), (jnp.ones_like(score),))

        (value, slope), (_, second) = jax.jvp(along_score, (score,), (jnp.ones_like(score),))
        second = jnp.where(jnp.isfinite(second), jnp.abs(second), 0)
        weight = jnp.maximum(second, 0.05 * jnp.abs(slope) / (1 + jnp.abs(score)))
        slopes = [
            jax.jvp(lambda r: loss(score, r), (raw,), (axis,))[1]
            for axis in jnp.eye(len(raw), dtype=raw.dtype)
        ]
        rows = [(0 * a, *(a * b for b in slopes[: i + 1])) for i, a in enumerate(slopes)]
        return Terms(value, (slope, *slopes), ((weight,), *rows))
