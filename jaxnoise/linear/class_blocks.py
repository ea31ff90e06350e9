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
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.pytree import cast
from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.design import dot
from jaxnoise.linear.factorisation import direct_solve
from jaxnoise.linear.objective import Objective, Stiffness
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.systems import FLOAT32_ALPHA, Measurement, Solve, System

SCORES_A_BLOCK = 2**15  # so that a lane's scores stay in the cache between its two products


class Blocks(NamedTuple):
    """A matrix, or its inverse, for each class. There may be just one, which stands for all."""

    matrices: Array
    counts: Array  # each class's expected mass, which sets the learned parameters' curvature


def as_classes(objective: Objective) -> ClassObjective:
    assert isinstance(objective, ClassObjective)
    return objective


def has_float32_route(objective: Objective) -> bool:
    """Compiling one beside float64's pays in a study, and not for one fit."""
    return objective.axis is not None and objective.mass.dtype != jnp.float32


def is_delicate(objective: Objective, stage: Stage) -> Array:
    """Whether so little holds the fit that its curvature may be nearly singular."""
    gain = objective.design.gain
    weak = stage.alpha < FLOAT32_ALPHA * objective.mass.sum()
    return weak | jnp.any((gain > 0) & (gain < 1e-12))


@dataclass(frozen=True)
class ClassBlocks(System):
    """A (size, size) block for each class."""

    lockstep = True

    def block(self, objective: Objective) -> int:
        rows, most = (
            len(objective.weights),
            max(256, SCORES_A_BLOCK // as_classes(objective).classes),
        )
        return math.ceil(rows / math.ceil(rows / most))

    def blank(self, objective: Objective) -> Blocks:
        classes, size = as_classes(objective).classes, len(objective.design.gain)
        matrices = jnp.zeros((classes, *self._shape(size)), objective.mass.dtype)
        return Blocks(matrices, jnp.zeros(classes, matrices.dtype))

    def _shape(self, size: int) -> tuple[int, ...]:
        return size, size

    def cost(self, objective: Objective) -> int:
        """Of new inverses, in gradients."""
        return 2 + math.ceil(len(objective.design.gain) / 8)

    def _sums(self, part: ClassObjective, bends: Array, dtype: DTypeLike) -> Array:
        return part.design.grams(bends, dtype)

    def _inverse(self, block: Array, added: Stiffness) -> Array:
        matrix = block + added.matrix()
        inverse = direct_solve(matrix, jnp.eye(len(matrix), dtype=matrix.dtype))
        rough = jnp.diag(_reciprocal(jnp.diagonal(matrix)))  # if rounding left it indefinite
        return jnp.where(jnp.isnan(inverse[0, 0]), rough, inverse)

    def _times(self, inverse: Array, vectors: Array) -> Array:
        return dot(vectors, inverse)

    def curvature(
        self, objective: Objective, theta: Array, stage: Stage, pooled: bool = False
    ) -> Blocks:
        """`pooled` gives only the classes' mean, which is all there is to know at θ = 0."""

        def summed_in(dtype: DTypeLike) -> Blocks:
            def sums(part: ClassObjective) -> Blocks:
                bends, counts = part.bends(theta)
                bends = bends.mean(0, keepdims=True) if pooled else bends
                return Blocks(self._sums(part, bends, dtype), counts)

            return as_classes(objective).summed(sums, self.block(objective))

        if pooled or not has_float32_route(objective):
            return summed_in(theta.dtype)
        routes = (functools.partial(summed_in, dtype) for dtype in (theta.dtype, jnp.float32))
        return jax.lax.cond(objective.anywhere(is_delicate(objective, stage)), *routes)

    def inverses(self, objective: Objective, curvature: Blocks, added: Stiffness) -> Blocks:
        size, count = len(objective.design.gain), as_classes(objective).classes
        added = added._replace(diagonal=added.diagonal[:size], factors=added.factors[:, :size])
        inverses = jax.vmap(lambda block: self._inverse(block, added))(curvature.matrices)
        return curvature._replace(matrices=jnp.broadcast_to(inverses, (count, *inverses.shape[1:])))

    def precondition(
        self, objective: Objective, inverses: Blocks, theta: Array, added: Stiffness, vectors: Array
    ) -> Array:
        """The inverse curvature times each row of `vectors`, in one pass over the blocks."""
        objective = as_classes(objective)
        coefficients, raw = jax.vmap(objective.split)(vectors)
        each = jax.vmap(objective.by_class)(jax.vmap(objective.centred)(coefficients))
        solved = jax.vmap(self._times, (0, 1), 1)(inverses.matrices, each)
        coefficients = jax.vmap(objective.centred)(solved)
        if not raw.size:
            return coefficients
        bend = objective.select(
            lambda model: model.raw_bend(objective.split(theta)[1], inverses.counts)
        )
        bend += objective.split(added.diagonal)[1]
        return jnp.hstack([coefficients, raw * _reciprocal(bend)[None, :]])

    def loss_and_gradient(
        self, objective: Objective, theta: Array, rough: Array | None = None
    ) -> tuple[Array, Array]:
        """If `rough`, which is the same in all lanes, each block of rows is taken in float32."""

        def found_in(dtype: DTypeLike) -> tuple[Array, Array]:
            def sums(part: ClassObjective) -> tuple[Array, Array]:
                return cast(cast(part, dtype).slopes(theta.astype(dtype))[:2], theta.dtype)

            return as_classes(objective).summed(sums, self.block(objective))

        if rough is None or not has_float32_route(objective):
            return found_in(theta.dtype)
        return jax.lax.cond(rough, lambda: found_in(jnp.float32), lambda: found_in(theta.dtype))

    def measure(
        self, objective: Objective, theta: Array, stage: Stage, wanted: ArrayLike = True
    ) -> Measurement:
        curvature = self.curvature(objective, theta, stage), theta
        return Measurement(*self.loss_and_gradient(objective, theta), curvature)

    def solver(
        self, objective: Objective, curvature: tuple[Blocks, Array], added: Stiffness, far: Array
    ) -> Solve:
        """The blocks are never indefinite, and so need no damping."""
        blocks, theta = curvature
        inverses = self.inverses(objective, blocks, added)
        return lambda v, _: self.precondition(objective, inverses, theta, added, v[None, :])[0]


@dataclass(frozen=True)
class ClassDiagonal(ClassBlocks):
    """Only each block's diagonal, for a table so wide that the blocks would not pay or not fit."""

    uses_pairs = False

    def cost(self, objective: Objective) -> int:
        return 2

    def _shape(self, size: int) -> tuple[int, ...]:
        return (size,)

    def _sums(self, part: ClassObjective, bends: Array, dtype: DTypeLike) -> Array:
        return jax.vmap(part.design.gram_diagonal)(bends)

    def _inverse(self, block: Array, added: Stiffness) -> Array:
        dense = 0 if added.dense is None else jnp.diagonal(added.dense)
        return _reciprocal(block + added.diagonal + added.factors[0] ** 2 + dense)

    def _times(self, inverse: Array, vectors: Array) -> Array:
        return vectors * inverse[None, :]


def _reciprocal(diagonal: Array) -> Array:
    return 1 / jnp.where(diagonal > 1e-30, diagonal, 1)
