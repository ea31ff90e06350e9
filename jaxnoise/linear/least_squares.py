"""Least squares by its normal equations, with no further pass over the rows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.design import dot
from jaxnoise.core.pytree import pytree, select
from jaxnoise.linear.factorisation import DAMPING, direct_solve
from jaxnoise.linear.path import Solution, is_negligible
from jaxnoise.linear.problem import Problem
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

    def path(self, problem: Problem, schedule: Schedule, start: Array | None = None) -> Array:
        """A packed `Solution` for each stage, of (XᵀWX + P/2)·θ = XᵀWy.

        X is the design, W the rows' weights and P the penalty's Hessian. XᵀWX is formed once.
        """
        gram, diagonal = self.system.of_squares(problem)
        target = problem.design.project(problem.weighted(lambda y: y))
        weight, unsettled = problem.total_weight, jnp.int32(Status.STEP_LIMIT)

        def solve_stage(index: Array, slots: Array) -> Array:
            stage = Stage.unpack(schedule.stages[index])
            matrix = gram + problem.penalty_hessian(stage.alpha).matrix() / 2

            def refine(last: _Refinement) -> _Refinement:
                """The solve is damped, so nearly collinear columns take more than one."""
                step = direct_solve(matrix, last.residual)
                theta = last.solution.theta + step
                residual = target - dot(matrix, theta)
                value = weight - jnp.sum(theta * (target + residual))
                # Only the damping kept this step short, which bounds what the next could gain.
                left = DAMPING[step.dtype.name] * jnp.sum(jnp.diagonal(matrix) * step**2)
                reasons = [
                    (is_negligible(left, value, weight, stage.tol), Status.CONVERGED),
                    (~jnp.isfinite(value), Status.NON_FINITE),
                ]
                steps, status = last.solution.steps + 1, last_that_holds(unsettled, reasons)
                return _Refinement(
                    Solution(theta=theta, step=0 * step, value=value, steps=steps, status=status),
                    residual,
                )

            solution = jax.lax.while_loop(
                lambda now: (
                    (now.solution.status == unsettled) & (now.solution.steps < schedule.max_steps)
                ),
                refine,
                _Refinement(
                    Solution(
                        theta=0 * target,
                        step=0 * target,
                        value=weight,
                        steps=0 * unsettled,
                        status=unsettled,
                    ),
                    target,
                ),
            ).solution
            if problem.inflation is None:
                solution = solution._replace(value=jnp.maximum(solution.value, 0))
            else:
                theta = direct_solve(gram + jnp.diag(1e-3 * diagonal), target)
                value = weight + jnp.sum(theta * (dot(matrix, theta) - 2 * target))
                kept = Solution(
                    theta=theta,
                    step=0 * theta,
                    value=value,
                    steps=solution.steps,
                    status=jnp.int32(Status.UNBOUNDED),
                )
                indefinite = jnp.isfinite(value) & (solution.status == Status.NON_FINITE)
                solution = select(indefinite, kept, solution)
            return jax.lax.dynamic_update_index_in_dim(slots, solution.packed(), index, 0)

        slots = Solution.slots(jnp.zeros_like(target), len(schedule.stages))
        return jax.lax.fori_loop(jnp.int32(0), problem.most(schedule.length), solve_stage, slots)
