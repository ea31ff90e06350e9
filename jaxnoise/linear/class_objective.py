"""The objective with a (w, b) for each of K classes: θ = (w₁, b₁, …, w_K, b_K, raw parameters)."""

import functools
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree
from jaxnoise.linear.objective import Objective, Stiffness
from jaxnoise.models.softmax import ManyClassModel, Softmax, is_label, of_label

T = TypeVar("T")


@pytree
class ClassObjective(Objective):
    """Under `vmap`, the scores of all lanes and classes are one product with the shared table."""

    starts_at_zero = True  # from where the first step is the least-squares fit

    @property
    def classes(self) -> int:
        assert self.model.classes is not None
        return self.model.classes

    @property
    def coefficient_count(self) -> int:
        return self.classes * len(self.design.gain)

    def split(self, theta: Array) -> tuple[Array, Array]:
        """After an empty slice that is used, jaxlib 0.10.2 may fail to compile LAPACK calls."""
        return (
            super().split(theta) if self.model.initial_raw() else (theta, jnp.zeros(0, theta.dtype))
        )

    def scores(self, coefficients: Array) -> Array:
        """(classes, rows)."""
        return jax.vmap(self.design.scores)(self.by_class(coefficients))

    def select(self, function: Callable[[ManyClassModel], T]) -> T:
        return self.model.select(function)  # type: ignore[arg-type]

    def centred(self, coefficients: Array) -> Array:
        """With a sum of 0 over the classes, if that changes no loss. The minimiser has that sum."""
        each, idle = self.by_class(coefficients), self.model.ignores_shifts()
        return (each - jnp.where(idle, each.mean(0, keepdims=True), 0)).ravel()

    # The rows' share.

    def _over_outcomes(self, function: Callable[[Array, Array], T]) -> T:
        """Σ function(labels, mass), one outcome at a time, since a row may have K."""
        if len(self.labels) == 1:
            return function(self.labels[0], self.mass[0])

        def add(sums: T, outcome: tuple[Array, Array]) -> tuple[T, None]:
            return jax.tree.map(jnp.add, sums, function(*outcome)), None

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, self.labels[0], self.mass[0]))
        return jax.lax.scan(add, zeros, (self.labels, self.mass))[0]

    def weighted(self, function: Callable[[Array], Array]) -> Array:  # type: ignore[override]
        return self._over_outcomes(lambda y, mass: _weighted(mass, function(y)))

    def data_loss(self, theta: Array) -> Array:
        coefficients, raw = self.split(theta)
        at, params = Softmax.of(self.scores(coefficients)), self.model.constrain(raw)

        def total(model: ManyClassModel, y: Array, mass: Array) -> Array:
            losses = model.loss_at(at, y, params)
            # Not `weighted`, which would hide the derivative in a mass of 0.
            return jnp.sum(mass * jnp.where(jnp.isfinite(losses) | (mass > 0), losses, 0))

        return self.select(lambda model: self._over_outcomes(functools.partial(total, model)))

    def slopes(self, theta: Array, smoothing: ArrayLike = 0.0) -> tuple[Array, Array, Array]:
        coefficients, raw = self.split(theta)
        at = Softmax.of(self.scores(coefficients))

        def of(model: ManyClassModel, y: Array, mass: Array) -> tuple[Array, tuple[Array, Array]]:
            def total(scores: Array, raw: Array) -> Array:
                losses = model.loss_at(at._replace(scores=scores), y, model.constrain(raw))
                return _weighted(mass, losses).sum(dtype=float).astype(scores.dtype)

            loss, (slope, in_raw) = jax.value_and_grad(total, (0, 1))(at.scores, raw)
            return loss, (jnp.where(mass[None, :] == 0, 0, slope), in_raw)

        loss, (slope, in_raw) = self.select(
            lambda model: self._over_outcomes(functools.partial(of, model))
        )
        return loss, jnp.hstack([self.design.projections(slope).ravel(), in_raw]), slope

    def bends(self, theta: Array) -> tuple[Array, Array]:
        """The model's stand-in for each score's curvature, and each class's expected mass."""
        coefficients, raw = self.split(theta)
        at, params = Softmax.of(self.scores(coefficients)), self.model.constrain(raw)
        bends = self.select(lambda model: self.weighted(lambda y: model.bend(at, y, params)))
        return bends, _weighted(self.weights, at.p).sum(1)

    def margins(self, coefficients: Array) -> tuple[Array, Array]:
        scores = self.scores(coefficients)

        def extremes(y: Array) -> tuple[Array, Array]:
            leads, others = of_label(scores, y)[None, :] - scores, ~is_label(y, self.classes)
            return jnp.where(others, leads, jnp.inf).min(0), jnp.where(others, leads, -jnp.inf).max(
                0
            )

        return jax.lax.map(extremes, self.labels)

    def has_two_labels(self) -> Array:
        counts = self.mass > 0
        lowest = self.labels.min(where=counts, initial=self.classes)
        return lowest < self.labels.max(where=counts, initial=0)

    # The penalty.

    def penalty_curvature(self, alpha: Array) -> Stiffness:
        """Its one factor, and any dense part, act within each class."""
        learned = (0, len(self.model.initial_raw()))
        anchor = jnp.sqrt(alpha) * self.anchored * self.coordinates.intercept
        ridge, anchor = (
            jnp.pad(jnp.tile(one, self.classes), learned) for one in (self.ridge(alpha), anchor)
        )
        return Stiffness(ridge, anchor[None, :], self._scatter_curvature())

    def penalty(self, theta: Array, alpha: Array, beta: Array) -> Array:
        coefficients, raw = self.split(theta)
        squares = jax.vmap(self.squares, (0, None))(self.by_class(coefficients), alpha)
        return squares.sum() / 2 + beta * self.model.prior(raw)


def _weighted(mass: Array, rows: Array) -> Array:
    """A row of no mass gives 0, whatever it holds."""
    mass = jnp.broadcast_to(mass, rows.shape)
    return jnp.where(mass == 0, 0, mass * rows)
