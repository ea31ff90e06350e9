"""An optax optimizer as the way to move θ."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.optimizers import update
from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.core.types import PyTree
from jaxnoise.core.user_function import UserFunction
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.steps import (
    Iteration,
    Progress,
    damped_step,
    penalised,
    penalty_and_prior_hessian,
)
from jaxnoise.linear.systems import System

STEPS_PER_CHECK = 10
PATIENCE = 100
NEAR = 1e-3


class Descent(NamedTuple):
    progress: Progress
    trial: Array
    inner: PyTree  # the optimizer's own state
    idle: Array  # steps since the best value last fell


@pytree
class OptaxStepper:
    """Takes the optimizer's steps unchanged, keeps the best point, and judges it by the curvature.

    At a kink the gradient never vanishes, so there a point that is near a minimum and has not
    been bettered in `PATIENCE` steps has nothing left to gain.
    """

    optimizer: UserFunction  # of no arguments, which gives the optimizer
    system: System = static()

    def start(
        self, problem: Problem, theta: Array, stage: Stage, last: Descent | None = None
    ) -> Descent:
        inner = self.optimizer().init(theta)
        return Descent(
            progress=Progress.none_yet(theta), trial=theta, inner=inner, idle=jnp.int32(0)
        )

    def advance(
        self, problem: Problem, stage: Stage, state: Descent, iteration: Iteration
    ) -> Descent:
        def value_of(theta: Array) -> Array:
            return problem.value(theta, stage.alpha, stage.beta)

        def step(count: Array, state: Descent) -> Descent:
            last, theta = state.progress, state.trial
            value, gradient = jax.value_and_grad(value_of)(theta)
            gradient = jnp.where(stage.frozen & problem.is_learned(), 0, gradient)
            updates, inner = update(self.optimizer(), gradient, state.inner, theta, value, value_of)
            progress = select(value <= last.value, last._replace(best=theta, value=value), last)
            idle = jnp.where(value < last.value, 0, state.idle + 1)
            stepped = Descent(
                progress=progress._replace(steps=last.steps + 1),
                trial=theta + updates,
                inner=inner,
                idle=idle,
            )
            return select(count < iteration.steps_left, stepped, state)

        state = jax.lax.fori_loop(0, STEPS_PER_CHECK, step, state)
        best, value, last_decrease, _, steps = state.progress
        loss, gradient, curvature = self.system.measure(problem, best, stage)
        _, gradient = penalised(problem, best, stage, loss, gradient)
        added, far = (
            penalty_and_prior_hessian(problem, best, gradient, stage),
            last_decrease / jnp.abs(value),
        )
        solve = self.system.solver(problem, curvature, added, far)
        newton, _ = damped_step(
            solve, gradient, jnp.full_like(value, jnp.inf), iteration.live, problem
        )
        decrease = -jnp.sum(gradient * newton) / 2
        settled = ~stage.smooth & (state.idle >= PATIENCE) & (decrease < NEAR * jnp.abs(value))
        decrease, newton = select(settled, (0 * decrease, 0 * newton), (decrease, newton))
        return state._replace(
            progress=Progress(best=best, value=value, decrease=decrease, step=newton, steps=steps)
        )

    def final(self, state: Descent, stage: Stage) -> Progress:
        return state.progress
