"""The one objective: Σ weight·loss + (α/2)·‖w‖² + β·prior, over θ = (w, b, raw parameters)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.models.base import Model
from jaxnoise.models.design import Design


class Curvature(NamedTuple):
    """A positive semi-definite stand-in for the Hessian, in parts.

    The coefficients' block is design.gram(rows) + diag(ridge) + anchor·anchorᵀ.
    """

    rows: Array
    ridge: Array
    anchor: Array
    border: Array  # (learned parameters, len(θ)): the matrix's last rows


class Objective(NamedTuple):
    model: Model
    design: Design
    y: Array
    weights: Array
    ridge: Array  # the penalty is α/2·(Σ ridge·θ² + (anchor·θ)²) over the coefficients
    anchor: Array  # reads off the intercept where it is penalised, and is 0 otherwise
    rebate: Array  # a ridge taken off whatever α is; see `undo_attenuation`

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

    def _total(self, rows: Array) -> Array:
        # The mask also keeps XLA from folding the loss into its sum, where it runs far slower.
        return jnp.where(self.weights == 0, 0, rows).sum()

    def data_loss(self, theta: Array) -> Array:
        coefficients, raw = self.split(theta)
        loss = self.model.loss(self.design.scores(coefficients), self.y, self.model.constrain(raw))
        return jnp.sum(self.weights * jnp.where(jnp.isfinite(loss) | (self.weights > 0), loss, 0))

    def value(self, theta: Array, alpha: Array, beta: Array) -> Array:
        return self.data_loss(theta) + self.penalty(theta, alpha, beta)

    def expand(
        self, theta: Array, alpha: Array, beta: Array, width: Array, frozen: Array
    ) -> tuple[Array, Array, Curvature]:
        """Value, gradient and curvature in one pass. `frozen` pins the learned parameters."""
        coefficients, raw = self.split(theta)
        terms = self.model.terms(self.design.scores(coefficients), self.y, raw, width)
        loss, slopes, weights = jax.tree.map(lambda rows: self.weights * rows, terms)
        penalty, gradient = jax.value_and_grad(self.penalty)(theta, alpha, beta)
        gradient += jnp.hstack([self.design.project(slopes[0]), *map(self._total, slopes[1:])])

        border = jnp.zeros((0, len(theta)), theta.dtype)
        if len(raw):
            learned = range(1, len(slopes))
            cross = jnp.stack([self.design.project(weights[i][0]) for i in learned])
            corner = jnp.array(
                [[self._total(weights[max(i, j)][min(i, j)]) for j in learned] for i in learned]
            )
            # The size of the gradient vanishes at a minimum, and until then keeps each step in a
            # logarithmic parameter near 1 or less.
            bend = beta * jax.grad(lambda r: jax.grad(self.model.prior)(r).sum())(raw)
            corner += jnp.diag(bend + jnp.abs(self.split(gradient)[1]))
            identity = jnp.eye(len(raw), len(theta), len(coefficients), theta.dtype)
            border = jnp.where(frozen, identity, jnp.hstack([cross, corner]))
            gradient = jnp.where(
                frozen & (jnp.arange(len(theta)) >= len(coefficients)), 0, gradient
            )
        ridge, anchor = alpha * self.ridge - self.rebate, jnp.sqrt(alpha) * self.anchor
        return (
            self._total(loss) + penalty,
            gradient,
            Curvature(weights[0][0], ridge, anchor, border),
        )
