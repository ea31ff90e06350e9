"""Least squares needs no steps: its normal equations give each α's minimiser."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.models.objective import Objective
from jaxnoise.solver.linear import direct_solve
from jaxnoise.solver.schedule import unstack
from jaxnoise.solver.status import Status


def minimize(objective: Objective, stages: Array, count: Any) -> Array:
    """The same rows as `loop.minimize` gives."""
    design, weights = objective.design, objective.weights
    gram, target, mass = design.gram(weights), design.project(weights * objective.y), weights.sum()
    penalty = (jnp.diag(objective.ridge) + jnp.outer(objective.anchor, objective.anchor)) / 2

    def solve(index: Array, slots: Array) -> Array:
        theta = direct_solve(gram + unstack(stages[index]).alpha * penalty, target)
        value = jnp.maximum(mass - jnp.sum(theta * target), 0)
        status = jnp.where(jnp.isfinite(value), int(Status.CONVERGED), int(Status.NON_FINITE))
        row = jnp.hstack([theta, 0 * theta, value, 1, status], dtype=theta.dtype)
        return jax.lax.dynamic_update_index_in_dim(slots, row, index, 0)

    slots = jnp.zeros((len(stages), 2 * len(target) + 3), target.dtype)
    return jax.lax.fori_loop(jnp.int32(0), count, solve, slots)
