"""A step's linear system for a wide table, solved from products with the table alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.design import dot
from jaxnoise.linear.factorisation import direct_solve
from jaxnoise.linear.problem import PenaltyHessian, Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.systems import Measurement, Solve, System

Operator = Callable[[Array], Array]


class RowCurvature(NamedTuple):
    rows: Array  # the coefficients' block is the design's `gram` of these
    border: Array


class _Iterate(NamedTuple):
    iterations: Array
    solution: Array
    residual: Array
    direction: Array
    error: Array  # the residual's squared norm under the preconditioner


@dataclass(frozen=True)
class ConjugateGradients(System):
    """Preconditioned by the diagonal. The solve is inexact, and the outer steps refine it."""

    tolerances: tuple[float, float] = (0.03, 0.3)  # near the minimum, and far from it
    max_iterations: int = 60
    uses_pairs = False

    def blank(self, problem: Problem) -> RowCurvature:
        border = jnp.zeros((problem.loss.parameters.count, problem.size))
        return RowCurvature(0 * problem.weights, border.astype(problem.dtype))

    def measure(self, problem: Problem, theta: Array, stage: Stage) -> Measurement:
        terms = problem.terms(theta, stage.smoothing)
        curvature = RowCurvature(terms.curvature[0][0], problem.border(terms))
        return Measurement(*problem.loss_and_gradient(terms), curvature)

    def of_squares(self, problem: Problem) -> tuple[RowCurvature, Array]:
        curvature = self.blank(problem)._replace(rows=problem.weights)
        return curvature, _diagonal(problem, curvature)

    def preconditioner(
        self, problem: Problem, curvature: RowCurvature, added: PenaltyHessian, diagonal: Array
    ) -> Operator:
        return lambda vector: vector / diagonal

    def solver(
        self, problem: Problem, curvature: RowCurvature, added: PenaltyHessian, far: Array
    ) -> Solve:
        diagonal = _diagonal(problem, curvature) + added.diagonal + (added.factors**2).sum(0)

        def solve(vector: Array, damping: ArrayLike) -> Array:
            damped = added._replace(diagonal=added.diagonal + damping)
            sizes = jnp.where(diagonal + damping > 1e-30, diagonal + damping, 1)
            precondition = self.preconditioner(problem, curvature, damped, sizes)
            return self._iterate(problem, curvature, damped, precondition, vector, far)

        return solve

    def _iterate(
        self,
        problem: Problem,
        curvature: RowCurvature,
        added: PenaltyHessian,
        precondition: Operator,
        vector: Array,
        far: Array,
    ) -> Array:
        """Written out because the stop must be on the preconditioned residual, which is free of
        the columns' scales; `jax.scipy.sparse.linalg.cg` stops on the plain one.
        """
        design, (rows, border) = problem.design.in_float32(), curvature

        def times(vector: Array) -> Array:
            head, tail = problem.split(vector)
            product = design.project(rows * design.scores(head)) + dot(tail, border[:, : len(head)])
            return jnp.hstack([product, dot(border, vector)]) + added.times(vector)

        def iterate(state: _Iterate) -> _Iterate:
            product = times(state.direction)
            along = jnp.sum(state.direction * product)
            indefinite = along < -1e-6 * state.error
            length = state.error / jnp.maximum(along, 1e-12 * state.error)
            length = jnp.where(indefinite, jnp.nan, length)
            residual = state.residual - length * product
            steepest = precondition(residual)
            error = jnp.sum(residual * steepest)
            direction = steepest + error / state.error * state.direction
            solution = state.solution + length * state.direction
            return _Iterate(
                iterations=state.iterations + 1,
                solution=solution,
                residual=residual,
                direction=direction,
                error=error,
            )

        steepest = precondition(vector)
        first = _Iterate(
            iterations=jnp.int32(0),
            solution=0 * steepest,
            residual=vector,
            direction=steepest,
            error=jnp.sum(vector * steepest),
        )
        # `far` is NaN after a failed step, which must not pass for a solve with nothing to do.
        enough = (
            jnp.clip(jnp.nan_to_num(jnp.abs(far), nan=1) ** 0.25, *self.tolerances) ** 2
            * first.error
        )
        return jax.lax.while_loop(
            lambda state: (state.iterations < self.max_iterations) & (state.error > enough),
            iterate,
            first,
        ).solution


@dataclass(frozen=True)
class SharedPreconditioner(ConjugateGradients):
    """Folds are so alike that one factorisation, of their mean curvature, serves them all.

    They share only its correlations. Each keeps its own diagonal, since one extreme cell can give
    a column quite another scale in the folds that hold it.
    """

    tolerances: tuple[float, float] = (0.03, 0.03)
    kinks = 1  # each would be paid for in every iteration
    lockstep = True

    def preconditioner(
        self, problem: Problem, curvature: RowCurvature, added: PenaltyHessian, diagonal: Array
    ) -> Operator:
        def mean(part: Array) -> Array:
            return jax.lax.pmean(jnp.where(jnp.isfinite(part), part, 0), problem.axis)

        def scaling(part: Array) -> Array:  # the table and its pairs are the same in every lane
            return mean(part) if part.ndim == 1 else part

        typical, count = jax.tree.map(scaling, problem.design), len(problem.design.gain)
        block = typical.gram(mean(jnp.abs(curvature.rows)), diagonal.dtype)
        block += jax.tree.map(mean, added).matrix()[:count, :count]
        inverse = direct_solve(block, jnp.eye(count, dtype=block.dtype))
        scale = jnp.sqrt(jnp.maximum(jnp.diagonal(block), 0) / diagonal[:count])
        return lambda v: jnp.hstack(
            [scale * dot(scale * v[:count], inverse), v[count:] / diagonal[count:]]
        )


def _diagonal(problem: Problem, curvature: RowCurvature) -> Array:
    """The size of each entry on the diagonal."""
    head = problem.design.in_float32().gram_diagonal(jnp.abs(curvature.rows))
    return jnp.hstack([head, jnp.abs(jnp.diagonal(curvature.border, len(head)))])
