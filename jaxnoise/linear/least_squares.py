"""Least squares by its normal equations, with no further pass over the rows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree, select
from jaxnoise.linear.design import dot
from jaxnoise.linear.factorisation import DAMPING, direct_solve
from jaxnoise.linear.objective import Objective
from jaxnoise.linear.path import Solution, is_negligible
from jaxnoise.linear.schedule import Schedule, Stage
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.systems import Direct


class _Refinement(NamedTuple):
    solution: Solution
    residual: Array


@pytree
class NormalEquations:
    """A solver. Where the moments are indefinite it gives a ridge fit, marked unbounded."""

    system = Direct()
    closed_form = True  # so its minimiser cannot drift away

    def solve(self, objective: Objective, schedule: Schedule, start: Array | None = None) -> Array:
        gram, diagonal = self.system.of_squares(objective)
        target = objective.design.project(objective.weighted(lambda y: y))
        mass, unsettled = objective.mass.sum(), jnp.int32(Status.STEP_LIMIT)

        def solve_stage(index: Array, slots: Array) -> Array:
            stage = Stage.unpack(schedule.stages[index])
            matrix = gram + objective.penalty_curvature(stage.alpha).matrix() / 2

            def refine(last: _Refinement) -> _Refinement:
                """The solve is damped, so nearly collinear columns take more than one."""
                step = direct_solve(matrix, last.residual)
                theta = last.solution.theta + step
                residual = target - dot(matrix, theta)
                value = mass - jnp.sum(theta * (target + residual))
                # Only the damping kept this step short, which bounds what the next could gain.
                left = DAMPING[step.dtype.name] * jnp.sum(jnp.diagonal(matrix) * step**2)
                reasons = [
                    (is_negligible(left, value, mass, stage.tol), Status.CONVERGED),
                    (~jnp.isfinite(value), Status.NON_FINITE),
                ]
                steps, status = last.solution.steps + 1, last_that_holds(unsettled, reasons)
                return _Refinement(Solution(theta, 0 * step, value, steps, status), residual)

            solution = jax.lax.while_loop(
                lambda now: (
                    (now.solution.status == unsettled) & (now.solution.steps < schedule.max_steps)
                ),
                refine,
                _Refinement(
                    Solution(0 * target, 0 * target, mass, 0 * unsettled, unsettled), target
                ),
            ).solution
            if objective.positive_penalty:
                solution = solution._replace(value=jnp.maximum(solution.value, 0))
            else:
                theta = direct_solve(gram + jnp.diag(1e-3 * diagonal), target)
                value = mass + jnp.sum(theta * (dot(matrix, theta) - 2 * target))
                kept = Solution(
                    theta, 0 * theta, value, solution.steps, jnp.int32(Status.UNBOUNDED)
                )
                indefinite = jnp.isfinite(value) & (solution.status == Status.NON_FINITE)
                solution = select(indefinite, kept, solution)
            return jax.lax.dynamic_update_index_in_dim(slots, solution.packed(), index, 0)

        slots = jnp.zeros((len(schedule.stages), 2 * len(target) + 3), target.dtype)
        return jax.lax.fori_loop(jnp.int32(0), objective.most(schedule.length), solve_stage, slots)
