"""Newton systems: solved directly for narrow tables, by conjugate gradients for wide ones."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.models.design import Design, dot
from jaxnoise.models.objective import Curvature

Solve = Callable[[Array], Array]

# How a system is solved: directly, with the curvature of all the rows or of a sample; or by
# conjugate gradients, preconditioned by a batch's shared curvature or by the diagonal.
Method = Literal["direct", "sampled", "shared", "diagonal"]

DIRECT_WORK = 5e8  # rows·width², past which forming the curvature costs more than it saves
SAMPLE_PER_COLUMN = 500
ELIMINATION_SIZE = 14
CG_STEPS = 60
CG_TOLERANCE = 0.03


def method_for(rows: int, width: int, widest_direct: int) -> Method:
    if width <= widest_direct and rows * width**2 <= DIRECT_WORK:
        return "direct"
    return "sampled" if rows >= 4 * SAMPLE_PER_COLUMN * width else "diagonal"


def system(
    design: Design,
    weights: Array,
    curvature: Curvature,
    method: Method,
    axis: str | None,
    coarse: Array | None = None,
) -> Array | Solve:
    """The curvature as a matrix, or as a function that solves with it."""
    if method == "direct":
        return dense(design, curvature, coarse)
    if method == "sampled":
        return sampled(design, weights, curvature)
    if method == "shared" and axis:
        precondition = shared_preconditioner(design, curvature, axis)
    else:
        precondition = diagonal_preconditioner(design, curvature)
    return conjugate_gradients(design, curvature, precondition)


def solve(system: Array | Solve, vector: Array) -> Array:
    return system(vector) if callable(system) else direct_solve(system, vector)


def sampled(design: Design, weights: Array, curvature: Curvature) -> Array:
    """The curvature of every k-th row. A rare feature that they miss gets the mean weight."""
    stride = len(weights) // (SAMPLE_PER_COLUMN * len(design.gain))
    sample = design.take(np.s_[::stride])
    missed = design.gram_diagonal(weights) - stride * sample.gram_diagonal(weights[::stride])
    ridge = curvature.ridge + jnp.maximum(missed, 0) * curvature.rows.sum() / weights.sum()
    return dense(sample, curvature._replace(rows=stride * curvature.rows[::stride], ridge=ridge))


def dense(design: Design, curvature: Curvature, coarse: Array | None = None) -> Array:
    rows, ridge, anchor, border = curvature
    block = design.gram(rows, coarse) + jnp.diag(ridge) + jnp.outer(anchor, anchor)
    return jnp.vstack([jnp.hstack([block, border[:, : len(ridge)].T]), border])


def direct_solve(matrix: Array, vectors: Array) -> Array:
    """Solve with a unit diagonal and a trace of damping, so that collinear columns do no harm.

    The result is NaN for an indefinite matrix.
    """
    diagonal = jnp.diagonal(matrix)
    scale = jax.lax.rsqrt(jnp.where(diagonal > 1e-30, diagonal, 1))[:, None]
    damping = 4e-6 if matrix.dtype == jnp.float32 else 1e-12
    unit = matrix * (scale * scale.T) + damping * jnp.eye(len(scale), dtype=matrix.dtype)
    # On a CPU, jaxlib splits a batch of factorisations over its thread pool and blocks a pool
    # thread until they end, so concurrent batches can deadlock. Never hand it a batch.
    method: Callable[[Array, Array], Array] = _cholesky
    if jax.default_backend() == "cpu":
        small = len(scale) <= ELIMINATION_SIZE
        method = _eliminate if small else jax.custom_batching.sequential_vmap(_cholesky)
    return (scale * method(unit, scale * vectors.reshape(len(scale), -1))).reshape(vectors.shape)


def _cholesky(matrix: Array, columns: Array) -> Array:
    factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    return jax.scipy.linalg.cho_solve((factor, True), columns)


def _eliminate(matrix: Array, columns: Array) -> Array:
    """Gauss-Jordan elimination, which a positive definite matrix needs no pivoting for."""
    size = len(matrix)

    def clear(k: Array, system: Array) -> Array:
        row = jax.lax.dynamic_slice_in_dim(system, k, 1, 0, allow_negative_indices=False)
        column = jax.lax.dynamic_slice_in_dim(system, k, 1, 1, allow_negative_indices=False)
        pivot = jax.lax.dynamic_slice_in_dim(row, k, 1, 1, allow_negative_indices=False)
        row /= jnp.where(pivot > 0, pivot, jnp.nan)
        return jnp.where(jnp.arange(size)[:, None] == k, row, system - column * row)

    return jax.lax.fori_loop(0, size, clear, jnp.hstack([matrix, columns]))[:, size:]


def conjugate_gradients(design: Design, curvature: Curvature, precondition: Solve) -> Solve:
    """An inexact solve from products with the table alone; the outer steps refine it."""
    rows, ridge, anchor, border = curvature
    width = len(ridge)

    def times(vector: Array) -> Array:
        head = vector[:width]
        product = design.project(rows * design.scores(head)) + ridge * head
        product += anchor * jnp.sum(anchor * head) + dot(vector[width:], border[:, :width])
        return jnp.hstack([product, dot(border, vector)])

    def iterate(vector: Array) -> Array:
        # Written out because the stop must be on the preconditioned residual, which is free of
        # the columns' scales; `jax.scipy.sparse.linalg.cg` stops on the plain one.
        def step(state: Any) -> Any:
            count, solution, residual, direction, size = state
            product = times(direction)
            bend = jnp.sum(direction * product)
            length = size / jnp.maximum(bend, 1e-12 * size)
            residual = residual - length * product
            steepest = precondition(residual)
            new_size = jnp.sum(residual * steepest)
            solution = solution + length * direction
            return count + 1, solution, residual, steepest + new_size / size * direction, new_size

        steepest = precondition(vector)
        first = jnp.sum(vector * steepest)
        return jax.lax.while_loop(
            lambda state: (state[0] < CG_STEPS) & (state[4] > CG_TOLERANCE**2 * first),
            step,
            (jnp.int32(0), jnp.zeros_like(vector), vector, steepest, first),
        )[1]

    return iterate


def diagonal_preconditioner(design: Design, curvature: Curvature) -> Solve:
    rows, ridge, anchor, border = curvature
    head = design.gram_diagonal(rows) + ridge + anchor**2
    diagonal = jnp.hstack([head, jnp.diagonal(border, len(ridge))])
    return lambda vector: vector / jnp.where(diagonal > 1e-30, diagonal, 1)


def shared_preconditioner(design: Design, curvature: Curvature, axis: str) -> Solve:
    """The inverse of the batch's mean curvature: one factorisation serves every fold."""

    def mean(part: Array) -> Array:
        return jax.lax.pmean(jnp.where(jnp.isfinite(part), part, 0), axis)

    typical = Design(design.table, mean(design.centre), mean(design.gain), None, design.pairs)
    rows, ridge, anchor, _ = jax.tree.map(mean, curvature)
    block = dense(typical, Curvature(rows, ridge, anchor, jnp.zeros((0, len(ridge)), rows.dtype)))
    inverse = direct_solve(block, jnp.eye(len(ridge), dtype=rows.dtype))
    corner = jnp.maximum(jnp.diagonal(curvature.border, len(ridge)), 1e-30)
    return lambda v: jnp.hstack([dot(v[: len(ridge)], inverse), v[len(ridge) :] / corner])
