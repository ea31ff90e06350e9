"""Newton systems: solved directly for narrow tables, by conjugate gradients for wide ones."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.linear.linear import direct_solve
from jaxnoise.linear.methods import Method
from jaxnoise.models.design import Design, dot
from jaxnoise.models.in_place import AnyDesign
from jaxnoise.models.objective import Curvature

Solve = Callable[[Array], Array]

CG_STEPS = 60
CG_TOLERANCES = (0.03, 0.3)  # near the minimum, and far from it


def system(
    design: AnyDesign, curvature: Curvature, method: Method, axis: str | None, far: Any = 0.0
) -> Array | Solve:
    """The curvature as a matrix, or as a function that solves with it.

    `far` is the share of the objective that the last step was predicted to gain.
    """
    if method in ("direct", "one-pass", "sampled"):
        return dense(curvature)
    if method == "shared" and axis and isinstance(design, Design):
        precondition, far = shared_preconditioner(design, curvature, axis), 0.0
    else:
        precondition = diagonal_preconditioner(design, curvature)
    tolerance = jnp.clip(jnp.abs(far) ** 0.25, *CG_TOLERANCES)
    return conjugate_gradients(design.rough(), curvature, precondition, tolerance)


def solve(system: Array | Solve, vector: Array) -> Array:
    return system(vector) if callable(system) else direct_solve(system, vector)


def dense(curvature: Curvature) -> Array:
    block, ridge, anchor, border = curvature
    block += jnp.diag(ridge) + jnp.outer(anchor, anchor)
    return jnp.vstack([jnp.hstack([block, border[:, : len(ridge)].T]), border])


def conjugate_gradients(
    design: AnyDesign, curvature: Curvature, precondition: Solve, tolerance: Array
) -> Solve:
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
            lambda state: (state[0] < CG_STEPS) & (state[4] > tolerance**2 * first),
            step,
            (jnp.int32(0), jnp.zeros_like(vector), vector, steepest, first),
        )[1]

    return iterate


def diagonal_preconditioner(design: AnyDesign, curvature: Curvature) -> Solve:
    rows, ridge, anchor, border = curvature
    head = design.rough().gram_diagonal(rows) + ridge + anchor**2
    diagonal = jnp.hstack([head, jnp.diagonal(border, len(ridge))])
    return lambda vector: vector / jnp.where(diagonal > 1e-30, diagonal, 1)


def shared_preconditioner(design: Design, curvature: Curvature, axis: str) -> Solve:
    """The inverse of the batch's mean curvature: one factorisation serves every fold."""

    def mean(part: Array) -> Array:
        return jax.lax.pmean(jnp.where(jnp.isfinite(part), part, 0), axis)

    typical = Design(design.columns, mean(design.centre), mean(design.gain), None, design.pairs)
    rows, ridge, anchor, _ = jax.tree.map(mean, curvature)
    block = typical.gram(rows) + jnp.diag(ridge) + jnp.outer(anchor, anchor)
    inverse = direct_solve(block, jnp.eye(len(ridge), dtype=rows.dtype))
    corner = jnp.maximum(jnp.diagonal(curvature.border, len(ridge)), 1e-30)
    return lambda v: jnp.hstack([dot(v[: len(ridge)], inverse), v[len(ridge) :] / corner])
