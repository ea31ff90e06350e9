"""The curvature of K classes, without the terms that join one class to another.

The whole matrix would cost K times as much to form and K² times as much to factorise. Its blocks
are near enough, and far nearer than its diagonal or one block for all classes.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from jaxnoise.core.design import dot
from jaxnoise.core.pytree import cast
from jaxnoise.linear.factorisation import direct_solve
from jaxnoise.linear.problem import MulticlassProblem, PenaltyHessian, Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.systems import Measurement, Solve, System, needs_float64

SCORES_A_BLOCK = 2**15  # so that a lane's scores stay in the cache between its two products


class Blocks(NamedTuple):
    """A matrix, or its inverse, for each class. There may be just one, which stands for all."""

    matrices: Array
    counts: Array  # each class's expected weight, which sets the learned parameters' curvature


def as_multiclass(problem: Problem) -> MulticlassProblem:
    assert isinstance(problem, MulticlassProblem)
    return problem


def has_float32_route(problem: Problem) -> bool:
    """Compiling one beside float64's pays in a study, and not for one fit."""
    return problem.axis is not None and problem.dtype != jnp.float32


@dataclass(frozen=True)
class ClassBlocks(System):
    """A (size, size) block for each class."""

    lockstep = True

    def block(self, problem: Problem) -> int:
        rows, most = (
            len(problem.weights),
            max(256, SCORES_A_BLOCK // problem.rows.classes.count),
        )
        return math.ceil(rows / math.ceil(rows / most))

    def blank(self, problem: Problem) -> Blocks:
        classes, size = problem.rows.classes.count, len(problem.design.gain)
        matrices = jnp.zeros((classes, *self._shape(size)), problem.dtype)
        return Blocks(matrices, jnp.zeros(classes, matrices.dtype))

    def _shape(self, size: int) -> tuple[int, ...]:
        return size, size

    def cost(self, problem: Problem) -> int:
        """What new inverses cost, counted in gradients."""
        return 2 + math.ceil(len(problem.design.gain) / 8)

    def _sums(self, part: MulticlassProblem, curvatures: Array, dtype: DTypeLike) -> Array:
        return part.design.grams(curvatures, dtype)

    def _inverse(self, block: Array, added: PenaltyHessian) -> Array:
        matrix = block + added.matrix()
        inverse = direct_solve(matrix, jnp.eye(len(matrix), dtype=matrix.dtype))
        diagonal = jnp.diag(_reciprocal(jnp.diagonal(matrix)))  # if rounding left it indefinite
        return jnp.where(jnp.isnan(inverse[0, 0]), diagonal, inverse)

    def _times(self, inverse: Array, vectors: Array) -> Array:
        return dot(vectors, inverse)

    def curvature(
        self, problem: Problem, theta: Array, stage: Stage, pooled: bool = False
    ) -> Blocks:
        """`pooled` gives only the classes' mean, which is all there is to know at θ = 0."""

        def summed_in(dtype: DTypeLike) -> Blocks:
            def sums(part: MulticlassProblem) -> Blocks:
                curvatures, counts = part.curvatures(theta)
                curvatures = curvatures.mean(0, keepdims=True) if pooled else curvatures
                return Blocks(self._sums(part, curvatures, dtype), counts)

            return as_multiclass(problem).summed(sums, self.block(problem))

        if pooled or not has_float32_route(problem):
            return summed_in(theta.dtype)
        routes = (functools.partial(summed_in, dtype) for dtype in (theta.dtype, jnp.float32))
        return jax.lax.cond(problem.anywhere(needs_float64(problem, stage)), *routes)

    def inverses(self, problem: Problem, curvature: Blocks, added: PenaltyHessian) -> Blocks:
        size, count = len(problem.design.gain), problem.rows.classes.count
        added = added._replace(diagonal=added.diagonal[:size], factors=added.factors[:, :size])
        inverses = jax.vmap(lambda block: self._inverse(block, added))(curvature.matrices)
        return curvature._replace(matrices=jnp.broadcast_to(inverses, (count, *inverses.shape[1:])))

    def precondition(
        self,
        problem: Problem,
        inverses: Blocks,
        theta: Array,
        added: PenaltyHessian,
        vectors: Array,
    ) -> Array:
        """The inverse curvature times each row of `vectors`, in one pass over the blocks."""
        problem = as_multiclass(problem)
        coefficients, free = jax.vmap(problem.split)(vectors)
        each = jax.vmap(problem.by_class)(jax.vmap(problem.centred)(coefficients))
        solved = jax.vmap(self._times, (0, 1), 1)(inverses.matrices, each)
        coefficients = jax.vmap(problem.centred)(solved)
        if not free.size:
            return coefficients
        learned = problem.loss.parameters.curvature(problem.split(theta)[1], inverses.counts)
        learned += problem.split(added.diagonal)[1]
        return jnp.hstack([coefficients, free * _reciprocal(learned)[None, :]])

    def loss_and_gradient(
        self, problem: Problem, theta: Array, in_float32: Array | None = None
    ) -> tuple[Array, Array]:
        """`in_float32` is the same in all lanes, and says how each block of rows is taken."""

        def found_in(dtype: DTypeLike) -> tuple[Array, Array]:
            def sums(part: MulticlassProblem) -> tuple[Array, Array]:
                return cast(cast(part, dtype).first_order(theta.astype(dtype))[:2], theta.dtype)

            return as_multiclass(problem).summed(sums, self.block(problem))

        if in_float32 is None or not has_float32_route(problem):
            return found_in(theta.dtype)
        return jax.lax.cond(
            in_float32, lambda: found_in(jnp.float32), lambda: found_in(theta.dtype)
        )

    def measure(self, problem: Problem, theta: Array, stage: Stage) -> Measurement:
        curvature = self.curvature(problem, theta, stage), theta
        return Measurement(*self.loss_and_gradient(problem, theta), curvature)

    def solver(
        self, problem: Problem, curvature: tuple[Blocks, Array], added: PenaltyHessian, far: Array
    ) -> Solve:
        """The blocks are never indefinite, and so need no damping."""
        blocks, theta = curvature
        inverses = self.inverses(problem, blocks, added)
        return lambda v, _: self.precondition(problem, inverses, theta, added, v[None, :])[0]


@dataclass(frozen=True)
class ClassDiagonal(ClassBlocks):
    """Only each block's diagonal, for a table so wide that the blocks would not pay or not fit."""

    uses_pairs = False

    def cost(self, problem: Problem) -> int:
        return 2

    def _shape(self, size: int) -> tuple[int, ...]:
        return (size,)

    def _sums(self, part: MulticlassProblem, curvatures: Array, dtype: DTypeLike) -> Array:
        return jax.vmap(part.design.gram_diagonal)(curvatures)

    def _inverse(self, block: Array, added: PenaltyHessian) -> Array:
        dense = 0 if added.dense is None else jnp.diagonal(added.dense)
        return _reciprocal(block + added.diagonal + added.factors[0] ** 2 + dense)

    def _times(self, inverse: Array, vectors: Array) -> Array:
        return vectors * inverse[None, :]


def _reciprocal(diagonal: Array) -> Array:
    return 1 / jnp.where(diagonal > 1e-30, diagonal, 1)
