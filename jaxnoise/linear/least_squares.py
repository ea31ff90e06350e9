"""Least squares by its normal equations, with no further pass over the rows."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.linear.linear import DAMPING, direct_solve
from jaxnoise.linear.schedule import unstack
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.design import dot
from jaxnoise.models.objective import Objective


def minimize(objective: Objective, stages: Array, count: Any, max_steps: Any) -> Array:
    """The same rows as `loop.minimize` gives."""
    design, weights = objective.design, objective.weights
    gram, target, mass = design.gram(weights), design.project(weights * objective.y), weights.sum()
    penalty = (jnp.diag(objective.ridge) + jnp.outer(objective.anchor, objective.anchor)) / 2
    unsettled = jnp.int32(Status.STEP_LIMIT)

    def solve(index: Array, slots: Array) -> Array:
        stage = unstack(stages[index])
        matrix = gram + stage.alpha * penalty

        def refine(state: Any) -> Any:
            """The solve is damped, so nearly collinear columns take more than one."""
            theta, residual, _, steps, _ = state
            step = direct_solve(matrix, residual)
            theta += step
            residual = target - dot(matrix, theta)
            value = jnp.maximum(mass - jnp.sum(theta * (target + residual)), 0)
            # Only the damping kept this step short, which bounds what the next could gain.
            left = DAMPING[step.dtype.name] * jnp.sum(jnp.diagonal(matrix) * step**2)
            settled = left <= stage.tol * jnp.maximum(value, 1e-4 * mass)
            reasons = [(settled, Status.CONVERGED), (~jnp.isfinite(value), Status.NON_FINITE)]
            return theta, residual, value, steps + 1, last_that_holds(unsettled, reasons)

        theta, _, value, steps, status = jax.lax.while_loop(
            lambda state: (state[4] == unsettled) & (state[3] < max_steps),
            refine,
            (jnp.zeros_like(target), target, mass, jnp.int32(0), unsettled),
        )
        row = jnp.hstack([theta, 0 * theta, value, steps, status], dtype=theta.dtype)
        return jax.lax.dynamic_update_index_in_dim(slots, row, index, 0)

    slots = jnp.zeros((len(stages), 2 * len(target) + 3), target.dtype)
    return jax.lax.fori_loop(jnp.int32(0), count, solve, slots)
