"""Newton systems: solved directly for narrow tables, by conjugate gradients for wide ones."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.models.design import Design, dot
from jaxnoise.models.objective import Curvature

Solve = Callable[[Array], Array]

ELIMINATION_SIZE = 14
CG_STEPS = 60
CG_TOLERANCE = 0.03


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
    solve: Callable[[Array, Array], Array] = _cholesky
    if jax.default_backend() == "cpu":
        small = len(scale) <= ELIMINATION_SIZE
        solve = _eliminate if small else jax.custom_batching.sequential_vmap(_cholesky)
    return (scale * solve(unit, scale * vectors.reshape(len(scale), -1))).reshape(vectors.shape)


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

    def solve(vector: Array) -> Array:
        # Written out because the stop must be on the preconditioned residual, which is free of
        # the columns' scales; `jax.scipy.sparse.linalg.cg` stops on the plain one.
        def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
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

    return solve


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
    rows, ridge, anchor, border = jax.tree.map(mean, curvature)
    block = dense(typical, Curvature(rows, ridge, anchor, jnp.zeros((0, len(ridge)), rows.dtype)))
    inverse = direct_solve(block, jnp.eye(len(ridge), dtype=rows.dtype))
    corner = jnp.maximum(jnp.diagonal(curvature.border, len(ridge)), 1e-30)
    return lambda v: jnp.hstack([dot(v[: len(ridge)], inverse), v[len(ridge) :] / corner])
