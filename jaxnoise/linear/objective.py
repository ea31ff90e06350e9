"""The one objective: Σ mass·loss + (α/2)·‖coef‖² + β·prior, over θ = (w, b, raw parameters)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.linear.design import Design, Pick, block_of, dot
from jaxnoise.models.base import Model, Terms

T = TypeVar("T")


class Coordinates(NamedTuple):
    """What the solver's (w, b) mean, where it works on centred and scaled columns."""

    unit: Array  # coef = (unit·(w, b))[:-1]; the last entry is 0
    intercept: Array  # the intercept is this vector's product with (w, b)
    extent: Array  # how large each column of the design gets; the last entry is 0

    @classmethod
    def as_given(cls, design: Design) -> "Coordinates":
        """For standardised columns, whose coefficients are the ones to penalise and report."""
        last = jnp.asarray(design.is_intercept, design.gain.dtype)
        return cls(1 - last, last, 1 - last)


class Stiffness(NamedTuple):
    """Curvature that does not come from the rows: diag(diagonal) + factorsᵀ·factors + dense."""

    diagonal: Array  # (len(θ),)
    factors: Array  # (a few, len(θ))
    dense: Array | None = None

    def matrix(self) -> Array:
        outer = sum(
            (jnp.outer(row, row) for row in self.factors), 0 if self.dense is None else self.dense
        )
        return jnp.where(np.eye(len(self.diagonal), dtype=bool), self.diagonal[None, :], 0) + outer

    def times(self, vector: Array) -> Array:
        along = jnp.sum(self.factors * vector[None, :], axis=1)
        product = self.diagonal * vector + jnp.sum(self.factors * along[:, None], axis=0)
        return product if self.dense is None else product + dot(self.dense, vector)


@pytree
class Objective:
    model: Model
    design: Design
    labels: Array  # (outcomes, rows): the labels that each row may carry
    mass: Array  # (outcomes, rows): the weight of each
    used: ArrayLike  # the rows after these many have no mass
    coordinates: Coordinates
    anchored: ArrayLike  # whether the intercept is penalised
    axis: str | None = static(None)  # the name under which `vmap` maps a study's lanes
    # Σ mass·covariance of each row's columns, before the design's gain, where a row stands for the
    # mean of its noisy copies. Their mean squared loss is the row's plus a quadratic form in this.
    scatter: Array | None = None

    positive_penalty = True  # so that any α above 0 bounds the objective below
    starts_at_zero = False  # whatever the schedule says

    @property
    def weights(self) -> Array:
        return self.mass.sum(0)

    @property
    def coefficient_count(self) -> int:
        return len(self.design.gain)

    @property
    def size(self) -> int:
        """The length of θ."""
        return self.coefficient_count + len(self.model.initial_raw())

    def split(self, theta: Array) -> tuple[Array, Array]:
        """(w, b), and the raw parameters."""
        return theta[: self.coefficient_count], theta[self.coefficient_count :]

    def by_class(self, coefficients: Array) -> Array:
        """A line of (w, b) for each score that a row has."""
        return coefficients.reshape(-1, len(self.design.gain))

    def scores(self, coefficients: Array) -> Array:
        return self.design.scores(coefficients)

    def centred(self, coefficients: Array) -> Array:
        """Without any part that no loss depends on."""
        return coefficients

    def most(self, count: ArrayLike) -> Array:
        """The largest `count` of any lane. It is the same in all, so it can bound a loop."""
        count = jnp.asarray(count, jnp.int32)
        return jax.lax.pmax(count, self.axis) if self.axis else count

    def anywhere(self, flag: ArrayLike) -> Array:
        """Whether `flag` holds in any lane, which can likewise choose a branch."""
        return self.most(flag) > 0 if self.axis else jnp.asarray(flag)

    def in_each_lane(self, tree: T) -> T:
        """A loop's first state with a lane axis, or `vmap` traces the loop again to find one."""
        if self.axis is None:
            return tree
        return select(jax.lax.axis_index(self.axis) >= 0, tree, tree)

    # The rows' share.

    def weighted(self, function: Callable[[Array], T]) -> T:
        """Each row's mass times `function(labels)`. A row of no mass gives 0, whatever it holds."""

        def outcome(y: Array, mass: Array) -> T:
            return jax.tree.map(lambda rows: jnp.where(mass == 0, 0, mass * rows), function(y))

        outcomes = map(outcome, self.labels, self.mass)
        return functools.reduce(lambda a, b: jax.tree.map(jnp.add, a, b), outcomes)

    def data_loss(self, theta: Array) -> Array:
        coefficients, raw = self.split(theta)
        scores, params = self.design.scores(coefficients), self.model.constrain(raw)

        def total(model: Model) -> Array:
            losses = jnp.stack([model.loss(scores, y, params) for y in self.labels])
            # Not `weighted`, which would hide the derivative in a mass of 0.
            return jnp.sum(self.mass * jnp.where(jnp.isfinite(losses) | (self.mass > 0), losses, 0))

        return self.model.select(total)

    def terms(self, theta: Array, smoothing: Array) -> Terms:
        """Each row's weighted terms."""
        coefficients, raw = self.split(theta)
        scores = self.design.scores(coefficients)
        return self.model.select(
            lambda model: self.weighted(lambda y: model.terms(scores, y, raw, smoothing))
        )

    def loss_and_gradient(self, terms: Terms) -> tuple[Array, Array]:
        in_score, *in_raw = terms.slope
        return total(terms.value), jnp.hstack([self.design.project(in_score), *map(total, in_raw)])

    def border(self, terms: Terms) -> Array:
        """The Hessian's rows for the learned parameters: (parameters, len(θ))."""
        second, learned = terms.curvature, range(1, len(terms.slope))

        def row(i: int) -> Array:
            corner = (total(second[max(i, j)][min(i, j)]) for j in learned)
            return jnp.hstack([self.design.project(second[i][0]), *corner])

        return jnp.array([row(i) for i in learned], terms.value.dtype).reshape(-1, self.size)

    def slopes(self, theta: Array, smoothing: Array) -> tuple[Array, Array, Array]:
        """The rows' loss, its gradient, and its derivative in each score: (lines, rows)."""
        terms = self.terms(theta, smoothing)
        return *self.loss_and_gradient(terms), terms.slope[0][None, :]

    def margins(self, coefficients: Array) -> tuple[Array, Array]:
        """The least and the most by which each label's score leads another class's."""
        margins = self.labels * self.scores(coefficients)[None, :]
        return margins, margins

    def has_two_labels(self) -> Array:
        # One pass over their bits serves both.
        bits = (self.labels > 0).astype(jnp.int32) + 2 * (self.labels < 0).astype(jnp.int32)
        return jnp.bitwise_or.reduce(jnp.where(self.mass > 0, bits, 0), axis=None) == 3

    def pick(self, rows: Pick) -> Self:
        labels, mass = rows(self.labels, 1), rows(self.mass, 1)
        return dataclasses.replace(self, design=self.design.pick(rows), labels=labels, mass=mass)

    def summed(self, function: Callable[[Self], T], block: int | None) -> T:
        """`function`, a sum over the rows, found `block` rows at a time as far as they are used."""
        rows = self.mass.shape[1]
        if block is None or rows <= block:
            return function(self)

        @jax.jit  # traced once, for its shapes and for the loop
        def one(objective: Self, index: Array) -> T:
            first = jnp.minimum(index * block, rows - block)
            part = objective.pick(block_of(first, block))
            if rows % block:  # the last block overlaps the one before
                fresh = first + jnp.arange(block, dtype=jnp.int32) >= index * block
                part = dataclasses.replace(part, mass=jnp.where(fresh[None, :], part.mass, 0))
            return function(part)

        return jax.lax.fori_loop(
            jnp.int32(0),
            (jnp.int32(self.used) - 1) // block + 1,
            lambda index, sums: jax.tree.map(jnp.add, sums, one(self, index)),
            jax.tree.map(jnp.zeros_like, one.eval_shape(self, jnp.int32(0))),
        )

    # The penalty.

    def ridge(self, alpha: Array) -> Array:
        return alpha * self.coordinates.unit**2

    def penalty_curvature(self, alpha: Array) -> Stiffness:
        """The penalty on the coefficients is half of this quadratic form."""
        learned = (0, len(self.model.initial_raw()))
        anchor = jnp.sqrt(alpha) * self.anchored * self.coordinates.intercept
        ridge, anchor = jnp.pad(self.ridge(alpha), learned), jnp.pad(anchor, learned)
        return Stiffness(ridge, anchor[None, :], self._scatter_curvature())

    def _scatter_curvature(self) -> Array | None:
        gain = self.design.gain
        return None if self.scatter is None else 2 * self.scatter * jnp.outer(gain, gain)

    def squares(self, coefficients: Array, alpha: Array) -> Array:
        """Twice the penalty on one line of (w, b)."""
        intercept = jnp.sum(self.coordinates.intercept * coefficients)
        squares = (
            jnp.sum(self.ridge(alpha) * coefficients**2) + alpha * self.anchored * intercept**2
        )
        if (scatter := self._scatter_curvature()) is not None:
            squares += dot(coefficients, dot(scatter, coefficients))
        return squares

    def penalty(self, theta: Array, alpha: Array, beta: Array) -> Array:
        coefficients, raw = self.split(theta)
        return self.squares(coefficients, alpha) / 2 + beta * self.model.prior(raw)

    def value(self, theta: Array, alpha: Array, beta: Array) -> Array:
        return self.data_loss(theta) + self.penalty(theta, alpha, beta)

    def is_learned(self) -> np.ndarray:
        """Which entries of θ are raw parameters."""
        return np.arange(self.size) >= self.coefficient_count


@pytree
class CorrectedObjective(Objective):
    """Of `corrected-squared`: what the noise adds to each feature's variance is taken off again."""

    inflation: Array = dataclasses.field(kw_only=True)

    positive_penalty = False

    def ridge(self, alpha: Array) -> Array:
        return (alpha - self.inflation) * self.coordinates.unit**2


def objective_for(plain: Objective) -> Objective:
    """The variant that the model asks for."""
    attenuation = plain.model.attenuation(len(plain.design.gain) - 1)
    if attenuation is None:
        return plain
    inverse = jnp.append(1 / attenuation, 1).astype(plain.mass.dtype)
    undone: dict[str, Any] = {
        "design": plain.design.rescaled(inverse),
        "coordinates": plain.coordinates._replace(intercept=plain.coordinates.intercept * inverse),
    }
    inflation = 2 * plain.mass.sum() * (inverse**2 - 1)
    return CorrectedObjective(**vars(plain) | undone, inflation=inflation)


def total(rows: Array) -> Array:
    """A product with ones is the quicker sum, but a long one rounds more."""
    return rows.sum() if len(rows) > 8192 else dot(rows, jnp.ones_like(rows))
