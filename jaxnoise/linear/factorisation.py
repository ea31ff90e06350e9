"""Small positive definite systems, solved directly and safely in batches."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap, sequential_vmap
from jax.typing import ArrayLike

ELIMINATION_SIZE = 16
DAMPING = {"float32": 4e-6, "float64": 1e-12}  # as a share of the diagonal


def direct_solve(matrix: Array, vectors: Array, damping: ArrayLike = 0.0) -> Array:
    """(matrix + damping·I)⁻¹·vectors, or NaN if that matrix is indefinite.

    It is scaled to a unit diagonal, which gains a trace more so that collinear columns do no harm.
    """
    identity = np.eye(len(matrix), dtype=bool)
    diagonal = jnp.diagonal(matrix) + damping
    scale = jax.lax.rsqrt(jnp.where(jnp.abs(diagonal) > 1e-30, jnp.abs(diagonal), 1))[:, None]
    ones = diagonal[:, None] * scale**2 + DAMPING[matrix.dtype.name]
    unit = jnp.where(identity, ones, matrix * scale * scale.T)
    # On a CPU, jaxlib splits a batch of factorisations over its thread pool and blocks a pool
    # thread until they end, so concurrent batches can deadlock. Never hand it a batch.
    on_cpu = _eliminate if len(scale) <= ELIMINATION_SIZE else sequential_vmap(_cholesky)
    columns = scale * vectors.reshape(len(scale), -1)
    solved = jax.lax.platform_dependent(unit, columns, cpu=on_cpu, default=_cholesky)
    return (scale * solved).reshape(vectors.shape)


def _cholesky(matrix: Array, columns: Array) -> Array:
    factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    solve = functools.partial(jax.lax.linalg.triangular_solve, factor, left_side=True, lower=True)
    return solve(solve(columns), transpose_a=True)


def _eliminate(matrix: Array, columns: Array) -> Array:
    return _gauss_jordan(jnp.hstack([matrix, columns]))[:, len(matrix) :]


@custom_vmap
def _gauss_jordan(system: Array) -> Array:
    """Reduce (size, size + k, ...), which a positive definite matrix needs no pivoting for."""
    # Not a NumPy constant: a batched `cond` would batch it, which `custom_vmap` refuses.
    positions = jax.lax.broadcasted_iota(jnp.int32, (len(system), *[1] * (system.ndim - 1)), 0)

    def clear(k: Array, system: Array) -> Array:
        def at(array: Array, axis: int) -> Array:
            return jax.lax.dynamic_slice_in_dim(array, k, 1, axis, allow_negative_indices=False)

        row = at(system, 0)
        row /= jnp.where(at(row, 1) > 0, at(row, 1), jnp.nan)
        return jnp.where(positions == k, row, system - at(system, 1) * row)

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(system)), clear, system)


@_gauss_jordan.def_vmap
def _side_by_side(size: int, batched: list[bool], systems: Array) -> tuple[Array, bool]:
    """With the batch on the last axis, each instruction serves several systems."""
    spare = -size % 8 if size > 8 else 0  # whole vector registers
    abreast = jnp.pad(jnp.moveaxis(systems, 0, -1), [(0, 0)] * (systems.ndim - 1) + [(0, spare)])
    return jnp.moveaxis(_gauss_jordan(abreast)[..., :size], -1, 0), True
