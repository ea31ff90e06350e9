"""A linear fit's problem: to minimise Σ weight·loss + (α/2)·‖coef‖² + β·prior over θ.

θ holds (coef, intercept) for each of a row's scores, and then the loss's unconstrained parameters.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.design import Design, Pick, block_of, dot
from jaxnoise.core.labels import BINARY
from jaxnoise.core.pytree import cast, pytree, replace, select, static
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import Scalar
from jaxnoise.models.loss import Loss, Terms
from jaxnoise.models.multiclass import MulticlassLoss, Softmax

T = TypeVar("T")


class Coordinates(NamedTuple):
    """What the solver's (w, b) mean, where it works on centred and scaled columns."""

    unit: Array  # coef = (unit·(w, b))[:-1]; the last entry is 0
    intercept: Array  # the intercept is this vector's product with (w, b)
    extent: Array  # how large each column of the design gets; the last entry is 0

    @classmethod
    def as_given(cls, design: Design) -> "Coordinates":
        """The identity, for standardised columns, whose coefficients are the ones to report."""
        last = jnp.asarray(design.is_intercept, design.gain.dtype)
        return cls(unit=1 - last, intercept=last, extent=1 - last)


class PenaltyHessian(NamedTuple):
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
class Problem:
    """The objective, its derivatives, and the layout of θ. Build one with `Problem.of`."""

    loss: Loss
    rows: Rows
    coordinates: Coordinates
    penalizes_intercept: ArrayLike
    axis: str | None = static(None)  # the name under which `vmap` maps a study's lanes
    # For `corrected-squared`: what the noise adds to each feature's curvature. It is taken off the
    # penalty, which may then be negative.
    inflation: Array | None = None

    @staticmethod
    def of(
        *,
        loss: Loss,
        rows: Rows,
        fit_intercept: ArrayLike = True,
        penalize_intercept: ArrayLike = False,
        coordinates: Coordinates | None = None,
        axis: str | None = None,
    ) -> "Problem":
        """The problem of fitting this loss to these rows, for two classes or K.

        Args:
            loss: in its form for the rows' classes, and with any noise rates that it needs.
            rows: the design, (rows, features + 1), whose last column is the intercept's.
            fit_intercept: False holds the intercept at 0.
            penalize_intercept: a loss that is not bounded below has it penalised in any case.
            coordinates: how θ maps to the user's coefficients; by default they are the same.
            axis: the name of a study's lanes, if `vmap` maps over any.
        """
        loss, design, dtype, inflation = cast(loss, rows.dtype), rows.design, rows.dtype, None
        if fit_intercept is not True:
            design = design.rescaled(jnp.where(design.is_intercept, fit_intercept, 1).astype(dtype))
        coordinates = coordinates or Coordinates.as_given(design)
        if loss.corrects_moments:
            inverse = jnp.append(1 / loss.attenuation(len(design.gain) - 1), 1).astype(dtype)
            design, inflation = design.rescaled(inverse), 2 * rows.weights.sum() * (inverse**2 - 1)
            coordinates = coordinates._replace(intercept=coordinates.intercept * inverse)
        penalised = jnp.logical_and(fit_intercept, loss.penalizes_intercept(penalize_intercept))
        return (Problem if loss.classes == BINARY else MulticlassProblem)(
            loss=loss,
            rows=replace(rows, design=design),
            coordinates=coordinates,
            penalizes_intercept=penalised.astype(dtype),
            axis=axis,
            inflation=inflation,
        )

    @property
    def design(self) -> Design:
        return self.rows.design

    @property
    def dtype(self) -> np.dtype:
        return self.rows.dtype

    @property
    def weights(self) -> Array:
        return self.rows.weights

    @property
    def total_weight(self) -> Array:
        return self.rows.label_weights.sum()

    def with_rows(self, **changes: object) -> Self:
        return replace(self, rows=replace(self.rows, **changes))

    # The layout of θ.

    @property
    def coefficient_count(self) -> int:
        return self.loss.classes.score_count * len(self.design.gain)

    @property
    def size(self) -> int:
        """The length of θ."""
        return self.coefficient_count + self.loss.parameters.count

    def split(self, theta: Array) -> tuple[Array, Array]:
        """The coefficients, and the unconstrained parameters."""
        if not self.loss.parameters.count:
            # After an empty slice that is used, jaxlib 0.10.2 may fail to compile LAPACK calls.
            return theta, jnp.zeros(0, theta.dtype)
        return theta[: self.coefficient_count], theta[self.coefficient_count :]

    def is_learned(self) -> np.ndarray:
        """Which entries of θ are the loss's parameters."""
        return np.arange(self.size) >= self.coefficient_count

    def by_class(self, coefficients: Array) -> Array:
        """The coefficients as (scores a row, features + 1): each score's (w, b)."""
        return coefficients.reshape(-1, len(self.design.gain))

    def centred(self, coefficients: Array) -> Array:
        """The coefficients without any part that no loss depends on."""
        return coefficients

    def scores(self, coefficients: Array) -> Array:
        return linear_scores(self.rows, coefficients)

    # Across the lanes of a batch.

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

    # The rows' share of the objective.

    def over_labels(self, function: Callable[[Array, Array], T]) -> T:
        """Σ function(labels, their weights), over the labels that each row carries."""
        each = map(function, self.rows.labels, self.rows.label_weights)
        return functools.reduce(functools.partial(jax.tree.map, jnp.add), each)

    def weighted(self, function: Callable[[Array], T]) -> T:
        """Each row's weight times `function(labels)`."""

        def of(y: Array, weights: Array) -> T:
            return jax.tree.map(functools.partial(times_weights, weights), function(y))

        return self.over_labels(of)

    def data_loss(self, theta: Array) -> Array:
        """Σ weight·loss at θ, without the penalty."""
        coefficients, free = self.split(theta)
        scores, params = self.scores(coefficients), self.loss.parameters.constrain(free)

        def total(loss: Loss, y: Array, weights: Array) -> Array:
            losses = loss.loss(scores, y, params)
            # Not `weighted`, which would hide the derivative in a weight of 0.
            return jnp.sum(weights * jnp.where(jnp.isfinite(losses) | (weights > 0), losses, 0))

        return self.loss.select(lambda loss: self.over_labels(functools.partial(total, loss)))

    def terms(self, theta: Array, smoothing: Scalar) -> Terms:
        """Each row's weighted loss and derivatives, where it has one score."""
        coefficients, free = self.split(theta)
        scores = self.scores(coefficients)
        return self.loss.select(
            lambda loss: self.weighted(lambda y: loss.terms(scores, y, free, smoothing))
        )

    def loss_and_gradient(self, terms: Terms) -> tuple[Array, Array]:
        """Σ weight·loss and its gradient in θ, from the rows' weighted `terms`."""
        in_score, *in_free = terms.slope
        return total(terms.value), jnp.hstack([self.design.project(in_score), *map(total, in_free)])

    def border(self, terms: Terms) -> Array:
        """The Hessian's rows for the learned parameters: (parameters, len(θ))."""
        second, learned = terms.curvature, range(1, len(terms.slope))

        def row(i: int) -> Array:
            corner = (total(second[max(i, j)][min(i, j)]) for j in learned)
            return jnp.hstack([self.design.project(second[i][0]), *corner])

        return jnp.array([row(i) for i in learned], terms.value.dtype).reshape(-1, self.size)

    def first_order(self, theta: Array, smoothing: Scalar = 0.0) -> tuple[Array, Array, Array]:
        """The rows' loss, its gradient, and its derivative in each score: (scores a row, rows)."""
        terms = self.terms(theta, smoothing)
        return *self.loss_and_gradient(terms), terms.slope[0][None, :]

    def margins(self, coefficients: Array) -> tuple[Array, Array]:
        """`Labels.margins`, for each label that the rows carry."""
        margins = functools.partial(self.rows.classes.margins, self.scores(coefficients))
        return jax.vmap(margins)(self.rows.labels)

    def pick(self, rows: Pick) -> Self:
        return replace(self, rows=self.rows.pick(rows))

    def summed(self, function: Callable[[Self], T], block: int | None) -> T:
        """`function`, a sum over the rows, found `block` rows at a time as far as they are used."""
        count, used = self.rows.count, self.rows.used
        if block is None or count <= block:
            return function(self)

        @jax.jit  # traced once, for its shapes and for the loop
        def one(problem: Self, index: Array) -> T:
            first = jnp.minimum(index * block, count - block)
            part = problem.pick(block_of(first, block))
            if count % block:  # the last block overlaps the one before
                fresh = first + jnp.arange(block, dtype=jnp.int32) >= index * block
                weights = jnp.where(fresh[None, :], part.rows.label_weights, 0)
                part = part.with_rows(label_weights=weights)
            return function(part)

        return jax.lax.fori_loop(
            jnp.int32(0),
            (jnp.int32(count if used is None else used) - 1) // block + 1,
            lambda index, sums: jax.tree.map(jnp.add, sums, one(self, index)),
            jax.tree.map(jnp.zeros_like, one.eval_shape(self, jnp.int32(0))),
        )

    # The penalty.

    def ridge(self, alpha: Scalar) -> Array:
        """The penalty's curvature along each of one score's (w, b)."""
        net = alpha if self.inflation is None else alpha - self.inflation
        return net * self.coordinates.unit**2

    def penalty_hessian(self, alpha: Scalar) -> PenaltyHessian:
        """The penalty's Hessian in the coefficients.

        Its factor and its dense part act within each score.
        """
        count, learned = self.loss.classes.score_count, (0, self.loss.parameters.count)
        anchor = jnp.sqrt(alpha) * self.penalizes_intercept * self.coordinates.intercept
        ridge, anchor = (jnp.pad(jnp.tile(v, count), learned) for v in (self.ridge(alpha), anchor))
        return PenaltyHessian(ridge, anchor[None, :], self._scatter_curvature())

    def _scatter_curvature(self) -> Array | None:
        gain, scatter = self.design.gain, self.rows.scatter
        return None if scatter is None else 2 * scatter * jnp.outer(gain, gain)

    def penalty(self, theta: Array, alpha: Scalar, beta: Scalar) -> Array:
        """(α/2)·‖coef‖² + β·prior, with the intercept in the norm if it is penalised.

        It also holds the term of any `scatter`, and takes any `inflation` off α.
        """
        coefficients, free = self.split(theta)
        by_class = self.by_class(coefficients)
        intercepts = jnp.sum(self.coordinates.intercept[None, :] * by_class, axis=1)
        squares = jnp.sum(self.ridge(alpha)[None, :] * by_class**2)
        squares += alpha * self.penalizes_intercept * jnp.sum(intercepts**2)
        if (scatter := self._scatter_curvature()) is not None:
            squares += jnp.sum(by_class * dot(by_class, scatter))
        return squares / 2 + beta * self.loss.parameters.prior(free)

    def value(self, theta: Array, alpha: Scalar, beta: Scalar) -> Array:
        return self.data_loss(theta) + self.penalty(theta, alpha, beta)


@pytree
class MulticlassProblem(Problem):
    """The derivatives that the steppers for K scores take, in place of `terms`."""

    def select(self, function: Callable[[MulticlassLoss], T]) -> T:
        return self.loss.select(function)  # type: ignore[arg-type]

    def centred(self, coefficients: Array) -> Array:
        """The coefficients with a sum of 0 over the classes, if that changes no loss.

        The minimiser has that sum.
        """
        each, idle = self.by_class(coefficients), self.loss.ignores_shifts()
        return (each - jnp.where(idle, each.mean(0, keepdims=True), 0)).ravel()

    def over_labels(self, function: Callable[[Array, Array], T]) -> T:
        """The same sum in a loop, since a row may carry K labels."""
        labelled = self.rows.labels, self.rows.label_weights
        if len(self.rows.labels) == 1:
            return super().over_labels(function)

        def add(sums: T, each: tuple[Array, Array]) -> tuple[T, None]:
            return jax.tree.map(jnp.add, sums, function(*each)), None

        shapes = jax.eval_shape(function, *(part[0] for part in labelled))
        return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), labelled)[0]

    def first_order(self, theta: Array, smoothing: Scalar = 0.0) -> tuple[Array, Array, Array]:
        coefficients, free = self.split(theta)
        at = Softmax.of(self.scores(coefficients))

        def of(loss: MulticlassLoss, y: Array, weights: Array) -> tuple[Array, tuple[Array, Array]]:
            def total(scores: Array, free: Array) -> Array:
                losses = loss.loss_at(
                    at._replace(scores=scores), y, loss.parameters.constrain(free)
                )
                return times_weights(weights, losses).sum(dtype=float).astype(scores.dtype)

            value, (slope, in_free) = jax.value_and_grad(total, (0, 1))(at.scores, free)
            return value, (jnp.where(weights[None, :] == 0, 0, slope), in_free)

        value, (slope, in_free) = self.select(
            lambda loss: self.over_labels(functools.partial(of, loss))
        )
        return value, jnp.hstack([self.design.projections(slope).ravel(), in_free]), slope

    def curvatures(self, theta: Array) -> tuple[Array, Array]:
        """The loss's stand-in for each score's curvature, and each class's expected weight."""
        coefficients, free = self.split(theta)
        at, params = Softmax.of(self.scores(coefficients)), self.loss.parameters.constrain(free)
        each = self.select(lambda loss: self.weighted(lambda y: loss.curvature(at, y, params)))
        return each, times_weights(self.weights, at.p).sum(1)


def linear_scores(rows: Rows, coefficients: Array) -> Array:
    """(*score_shape, rows). Under `vmap`, those of all lanes and classes are one matrix product."""
    shape = rows.classes.score_shape
    scores = jax.vmap(rows.design.scores) if shape else rows.design.scores
    return scores(coefficients.reshape(*shape, -1))


def times_weights(weights: Array, values: Array) -> Array:
    """A row of no weight gives 0, whatever it holds."""
    weights = jnp.broadcast_to(weights, values.shape)
    return jnp.where(weights == 0, 0, weights * values)


def total(rows: Array) -> Array:
    """A product with ones is the quicker sum, but a long one rounds more."""
    return rows.sum() if len(rows) > 8192 else dot(rows, jnp.ones_like(rows))
