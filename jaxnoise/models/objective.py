"""The one objective: Σ weight·loss + (α/2)·‖w‖² + β·prior, over θ = (w, b, raw parameters)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.models.base import Model
from jaxnoise.models.design import Pick, dot
from jaxnoise.models.in_place import AnyDesign


class Bend(NamedTuple):
    """The rows' share of a positive semi-definite stand-in for the Hessian."""

    block: Array  # the coefficients' block, or the weights of which it is the design's `gram`
    border: Array  # (learned parameters, len(θ)): the matrix's last rows


class Curvature(NamedTuple):
    """With the penalty: the coefficients' block gains diag(ridge) + anchor·anchorᵀ."""

    block: Array
    ridge: Array
    anchor: Array
    border: Array


class Objective(NamedTuple):
    model: Model
    design: AnyDesign
    y: Array
    weights: Array
    ridge: Array  # the penalty is α/2·(Σ ridge·θ² + (anchor·θ)²) over the coefficients
    anchor: Array  # reads off the intercept where it is penalised, and is 0 otherwise
    rebate: Array  # a ridge taken off whatever α is; see `undo_attenuation`
    used: Any = None  # if given, sums run block by block over this many leading rows

    def split(self, theta: Array) -> tuple[Array, Array]:
        return theta[: len(self.ridge)], theta[len(self.ridge) :]

    def undo_attenuation(self, unit: Array) -> "Objective":
        """Correct for attribute noise if the model does. `unit` is a ±1 feature's scaled size."""
        factor = self.model.attenuation()
        if factor is None:
            return self
        features = len(self.ridge) - 1
        if factor.size not in (1, features):
            raise ValueError(f"The model has {factor.size} rates for {features} features.")
        inverse = jnp.append(jnp.broadcast_to(1 / factor, (features,)), 1).astype(unit.dtype)
        design = self.design._replace(gain=self.design.gain * inverse)
        rebate = 2 * self.weights.sum() * (inverse**2 - 1) * unit**2
        return self._replace(design=design, rebate=rebate)

    def penalty(self, theta: Array, alpha: Array, beta: Array) -> Array:
        coefficients, raw = self.split(theta)
        ridge = jnp.sum((alpha * self.ridge - self.rebate) * coefficients**2)
        anchored = alpha * jnp.sum(self.anchor * coefficients) ** 2
        return (ridge + anchored) / 2 + beta * self.model.prior(raw)

    def data_loss(self, theta: Array) -> Array:
        coefficients, raw = self.split(theta)
        loss = self.model.loss(self.design.scores(coefficients), self.y, self.model.constrain(raw))
        return jnp.sum(self.weights * jnp.where(jnp.isfinite(loss) | (self.weights > 0), loss, 0))

    def value(self, theta: Array, alpha: Array, beta: Array) -> Array:
        return self.data_loss(theta) + self.penalty(theta, alpha, beta)

    def pick(self, rows: Pick) -> "Objective":
        y, weights = rows(self.y, 0), rows(self.weights, 0)
        return self._replace(design=self.design.pick(rows), y=y, weights=weights, used=None)

    def summed(self, function: Callable[["Objective"], Any]) -> Any:
        """`function` of all the rows, where it is a sum over them."""
        size, rows = self.design.block, len(self.y)
        if self.used is None or rows <= size:
            return function(self)

        @jax.jit  # traced once, for its shapes and for the loop
        def block(objective: Objective, index: Array) -> Any:
            first = jnp.minimum(index * size, rows - size)
            part = objective.pick(lambda a, axis: _slice(a, first, size, axis))
            if rows % size:  # the last block overlaps the one before
                fresh = first + jnp.arange(size, dtype=jnp.int32) >= index * size
                part = part._replace(weights=jnp.where(fresh, part.weights, 0))
            return function(part)

        def add(index: Array, total: Any) -> Any:
            return jax.tree.map(jnp.add, total, block(self, index))

        zeros = jax.tree.map(jnp.zeros_like, block.eval_shape(self, jnp.int32(0)))
        return jax.lax.fori_loop(jnp.int32(0), jnp.int32((self.used - 1) // size + 1), add, zeros)

    def expand(
        self, theta: Array, width: Array | None, gram: Callable[[AnyDesign, Array], Array]
    ) -> tuple[Array, Array, Bend]:
        """The rows' loss, gradient and curvature, with its block as `gram` gives it.

        The compiler drops the work for whatever the caller leaves unused.
        """
        coefficients, raw = self.split(theta)
        terms = self.model.terms(self.design.scores(coefficients), self.y, raw, width)
        loss, slopes, weights = jax.tree.map(lambda rows: self.weights * rows, terms)
        gradient = jnp.hstack([self.design.project(slopes[0]), *map(_total, slopes[1:])])
        border = jnp.zeros((0, len(theta)), theta.dtype)
        if len(raw):
            learned = range(1, len(slopes))
            cross = jnp.stack([self.design.project(weights[i][0]) for i in learned])
            corner = jnp.array(
                [[_total(weights[max(i, j)][min(i, j)]) for j in learned] for i in learned]
            )
            border = jnp.hstack([cross, corner])
        return _total(loss), gradient, Bend(gram(self.design, weights[0][0]), border)

    def penalised(
        self, theta: Array, loss: Array, gradient: Array, alpha: Array, beta: Array, frozen: Array
    ) -> tuple[Array, Array]:
        """The value and gradient, from the rows'. `frozen` pins the learned parameters."""
        coefficients, raw = self.split(theta)
        pull = (alpha * self.ridge - self.rebate) * coefficients
        pull += alpha * jnp.sum(self.anchor * coefficients) * self.anchor
        loss += jnp.sum(pull * coefficients) / 2
        if not len(raw):
            return loss, gradient + pull
        prior, slope = jax.value_and_grad(self.model.prior)(raw)
        gradient += jnp.hstack([pull, beta * slope])
        learned = np.arange(len(theta)) >= len(coefficients)
        return loss + beta * prior, jnp.where(frozen & learned, 0, gradient)

    def curvature(
        self, theta: Array, gradient: Array, bend: Bend, alpha: Array, beta: Array, frozen: Array
    ) -> Curvature:
        (coefficients, raw), border = self.split(theta), bend.border
        if len(raw):
            prior = jax.grad(lambda r: jax.grad(self.model.prior)(r).sum())(raw)
            # The size of the gradient vanishes at a minimum, and until then keeps each step in a
            # logarithmic parameter near 1 or less.
            extra = beta * prior + jnp.abs(self.split(gradient)[1])
            identity = np.eye(len(raw), len(theta), len(coefficients), theta.dtype)
            border = jnp.where(frozen, identity, border + extra[:, None] * identity)
        ridge, anchor = alpha * self.ridge - self.rebate, jnp.sqrt(alpha) * self.anchor
        return Curvature(bend.block, ridge, anchor, border)


def _total(rows: Array) -> Array:
    """A product with ones is the quicker sum, but a long one rounds more.

    The reshaping stops XLA from writing `rows` over its own input, which runs unvectorised.
    """
    if len(rows) > 8192 or len(rows) % 2:
        return rows.sum()
    return dot(rows.reshape(2, -1), jnp.ones(len(rows) // 2, rows.dtype)).sum()


def _slice(array: Array, first: Array, size: int, axis: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(array, first, size, axis, allow_negative_indices=False)
