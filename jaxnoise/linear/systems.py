"""A step's linear system, where its matrix is formed and factorised."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.compiling import Sums
from jaxnoise.core.design import from_triangle
from jaxnoise.core.types import PyTree
from jaxnoise.linear.factorisation import direct_solve
from jaxnoise.linear.problem import PenaltyHessian, Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.models.loss import Loss

# The least α a row that stands well clear of float32's rounding of the curvature.
FLOAT32_ALPHA = 1e-6

# (curvature + added + damping·I)⁻¹·vector, of (vector, damping); NaN if that matrix is indefinite.
Solve = Callable[[Array, ArrayLike], Array]
Curvature: TypeAlias = PyTree  # the rows' share of the Hessian, as its system alone reads it


class Measurement(NamedTuple):
    """The rows' share of the objective at one point."""

    loss: Array
    gradient: Array
    curvature: Curvature


class System:
    """How the rows' curvature is found, and how a step is solved from it."""

    sums: Sums = "running"
    hessian_is_costly = False  # it costs several gradients, and so is worth keeping
    uses_pairs = True  # it gains from a `Paired` design
    exact = False  # it forms the whole curvature, from every row
    kinks = 8  # the most overshoots that a step remembers
    lockstep = False  # the lanes of a batch must all be at one stage

    def block(self, problem: Problem) -> int | None:
        """How many rows to take at a time, or None for all at once."""
        return None

    def blank(self, problem: Problem) -> Curvature:
        return jnp.zeros((problem.size,) * 2, problem.dtype)

    def measure(self, problem: Problem, theta: Array, stage: Stage) -> Measurement:
        """The rows' loss at θ, its gradient Xᵀ·slope, and its curvature Xᵀ·diag(second)·X.

        `slope` and `second`, (rows,), are each row's weighted derivatives in its score. The
        gradient is (len(θ),). Any learned parameters add a border to the curvature, which a
        system may also keep unformed, or approximate.
        """
        raise NotImplementedError

    def of_squares(self, problem: Problem) -> tuple[Curvature, Array]:
        """The curvature of Σ weight·score²/2, and its diagonal."""
        gram = problem.summed(
            lambda part: part.design.gram(part.weights, part.dtype), self.block(problem)
        )
        gram = jnp.pad(gram, (0, problem.size - len(gram)))
        return gram, jnp.diagonal(gram)

    def solver(
        self, problem: Problem, curvature: Curvature, added: PenaltyHessian, far: Array
    ) -> Solve:
        """`far` is the share of the objective that the last step was predicted to gain."""
        return functools.partial(direct_solve, curvature + added.matrix())


def bordered(block: Array, border: Array) -> Array:
    return jnp.vstack([jnp.hstack([block, border[:, : len(block)].T]), border])


def needs_float64(problem: Problem, stage: Stage) -> Array:
    """Whether float32 would not do for its curvature.

    Under a weak penalty that may be nearly singular, and an extreme cell's square overflows.
    """
    gain = problem.design.gain
    weak = stage.alpha < FLOAT32_ALPHA * problem.total_weight
    return weak | jnp.any((gain > 0) & (gain < 1e-12))


@dataclass(frozen=True)
class Direct(System):
    """The curvature from all the rows, by matrix products."""

    hessian_is_costly = exact = True

    def measure(self, problem: Problem, theta: Array, stage: Stage) -> Measurement:
        terms = problem.terms(theta, stage.smoothing)

        def curvature(dtype: DTypeLike) -> Array:
            block = problem.design.gram(terms.curvature[0][0], dtype)
            return bordered(block, problem.border(terms))

        def affordable() -> Array:
            """Curvature only steers the steps, so a penalised batch can find it in float32."""
            if problem.axis is None or theta.dtype == jnp.float32 or problem.size <= 16:
                return curvature(theta.dtype)
            delicate = stage.sharp | needs_float64(problem, stage)
            routes = (functools.partial(curvature, dtype) for dtype in (theta.dtype, jnp.float32))
            return jax.lax.cond(problem.anywhere(delicate), *routes)

        return Measurement(*problem.loss_and_gradient(terms), affordable())


@dataclass(frozen=True)
class OnePass(System):
    """All the sums in one pass over the rows, for a narrow table that no other fit shares.

    Matrix products with so few columns would cost more to feed than to compute.
    """

    sums = "reordered"
    exact = True
    WIDEST = 8  # the number of sums grows as its square

    def block(self, problem: Problem) -> int:
        return 512

    def measure(self, problem: Problem, theta: Array, stage: Stage) -> Measurement:
        (coefficients, free), size = problem.split(theta), problem.size

        def sums(loss: Loss, part: Problem) -> Array:
            columns = list(part.design.columns())
            score = jnp.asarray(sum(w * x for w, x in zip(coefficients, columns, strict=True)))
            value, slope, second = part.weighted(
                lambda y: loss.terms(score, y, free, stage.smoothing)
            )
            # For each entry of θ: which of (score, *free) it moves, and how fast.
            moves, rate = [0] * len(columns) + [*range(1, len(slope))], [*columns, *[1] * len(free)]
            rows = [value, *(slope[moves[i]] * rate[i] for i in range(size))]
            pairs = zip(*np.tril_indices(size), strict=True)
            rows += [second[moves[i]][moves[j]] * rate[i] * rate[j] for i, j in pairs]
            zeros = [np.zeros((), theta.dtype)] * len(rows)
            return jnp.stack(jax.lax.reduce(rows, zeros, _add_each, (0,)))

        totals = problem.summed(
            lambda part: part.loss.select(lambda loss: sums(loss, part)), self.block(problem)
        )
        return Measurement(totals[0], totals[1 : 1 + size], from_triangle(totals[1 + size :], size))


def _add_each(totals: list[Array], rows: list[Array]) -> list[Array]:
    return [total + row for total, row in zip(totals, rows, strict=True)]


@dataclass(frozen=True)
class Sampled(System):
    """The gradient from all of a tall table's rows, and the curvature from every k-th."""

    ROWS_PER_COLUMN = 500

    def block(self, problem: Problem) -> int:
        """A block stays in the cache between its two products, so a step reads memory once."""
        return max(1, 25_000 // problem.size)

    def measure(self, problem: Problem, theta: Array, stage: Stage) -> Measurement:
        def sums(part: Problem) -> tuple[Array, ...]:
            terms = part.terms(theta, stage.smoothing)
            curvature = jnp.abs(terms.curvature[0][0]).sum()
            return *part.loss_and_gradient(terms), part.border(terms), curvature

        def squares(part: Problem) -> Array:
            return part.design.gram_diagonal(part.weights)

        loss, gradient, border, curvature = problem.summed(sums, self.block(problem))
        stride = problem.rows.count // (self.ROWS_PER_COLUMN * len(problem.design.gain))
        sample = problem.pick(lambda a, axis: jax.lax.slice_in_dim(a, 0, None, stride, axis))
        sample = sample.with_rows(label_weights=stride * sample.rows.label_weights)
        block = sample.design.gram(
            sample.terms(theta, stage.smoothing).curvature[0][0], theta.dtype
        )
        # A rare feature that the sample misses gets the rows' mean curvature.
        missed = jnp.maximum(problem.summed(squares, self.block(problem)) - squares(sample), 0)
        block += jnp.diag(missed * curvature / problem.total_weight)
        return Measurement(loss, gradient, bordered(block, border))
