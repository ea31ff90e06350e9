"""Newton's method in a trust region: one pass over the rows a step, and no line search."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.core.types import PyTree
from jaxnoise.linear.problem import PenaltyHessian, Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.systems import Curvature, Measurement, Solve, System

_FROZEN_CURVATURE = 1e30  # which holds a frozen parameter still
# Limits on `best_share`, the minimiser of the quadratic interpolant along the last step, as a share
# of that step. It is 1 where the objective is as predicted, and ½ where the step gained nothing.
_OVERSHOT_BELOW, _GROW_ABOVE, _SHRINK_BELOW = 0.67, 0.8, 0.57
_RADIUS_GROWTH, _RADIUS_SHRINK = 3, 0.5
_LENGTH_GROWTH = 2  # after a good step, until the length is 1
_LEAST_SHRINK, _MOST_SHRINK = 0.5, 0.1  # of a step that is taken back
_LEAST_MISSED = 0.2  # curvature, as a share of the predicted descent, that counts as a kink
_ROUNDINGS = 10  # a descent within so many rounding errors of the value shows nothing
_KINK_RELIEF = 2  # a step may stay this much longer where a kink's curvature will turn it
_SAFE_STEP = 0.1  # in any entry of θ, for a last step that is not checked
_MOST_DAMPINGS, _DAMPING_FACTOR, _WIDEST_DAMPED = 20, 4, 1e3  # to make a matrix definite
_KINK_MEMORY = 0.7  # the share of an overshoot's curvature that is left after each good step


class Progress(NamedTuple):
    """What the path reads from any stepper's state."""

    best: Array
    value: Array  # the objective at `best`
    decrease: Array  # how much further it is predicted to fall
    step: Array  # the step from `best` that is predicted to get there
    steps: Array

    @classmethod
    def none_yet(cls, theta: Array) -> "Progress":
        never = jnp.full((), jnp.inf, theta.dtype)
        return cls(
            best=theta, value=never, decrease=never, step=jnp.zeros_like(theta), steps=jnp.int32(0)
        )


class Iteration(NamedTuple):
    """Where a step stands in its path."""

    clock: Array  # steps since the path began, the same in all lanes
    steps_left: Array  # in this stage
    live: Array  # False for a lane that has finished, and only keeps the others company


class Stepper(Protocol):
    """A way to move θ. Its state is a named tuple that has a `progress`."""

    @property
    def system(self) -> System: ...

    def start(self, problem: Problem, theta: Array, stage: Stage, last: PyTree = None) -> PyTree:
        """The state at the start of a stage, after the `last` one if there was any."""

    def advance(
        self, problem: Problem, stage: Stage, state: PyTree, iteration: Iteration
    ) -> PyTree:
        """The state a step or a few later."""

    def final(self, state: PyTree, stage: Stage) -> Progress:
        """What a converged stage ends with."""


class Newton(NamedTuple):
    progress: Progress
    trial: Array  # the point to measure next
    gradient: Array  # at the best point
    curvature: Curvature  # at the best point, or near it
    kinks: Array  # (a few, len(θ)): factors of the curvature that overshoots have met
    length: Array  # the share of the full step that is taken
    radius: Array


@pytree
class TrustRegion:
    """Steps on the true Hessian, damped by ‖gradient‖ / radius as in Levenberg and Marquardt's.

    The radius shrinks until the damped matrix is positive definite, and grows while the objective
    falls as predicted. A step that raises the objective is taken back and shortened. One that
    overshoots also adds the curvature that it met to the matrix for a while. At a kink that turns
    the next step along the kink instead of into it.
    """

    system: System = static()

    def wants_curvature(self, state: Newton, clock: Array) -> ArrayLike:
        """Whether to find it afresh at the next point, or go on with the last one."""
        return True

    def measure(
        self, problem: Problem, theta: Array, stage: Stage, wanted: ArrayLike
    ) -> Measurement:
        """The curvature may be left blank where it is not `wanted`."""
        return self.system.measure(problem, theta, stage)

    def start(
        self, problem: Problem, theta: Array, stage: Stage, last: Newton | None = None
    ) -> Newton:
        return Newton(
            progress=Progress.none_yet(theta),
            trial=theta,
            gradient=jnp.zeros_like(theta),
            curvature=self.system.blank(problem) if last is None else last.curvature,
            kinks=jnp.zeros((min(self.system.kinks, len(theta)), len(theta)), theta.dtype),
            length=jnp.ones((), theta.dtype),
            radius=jnp.asarray(stage.radius),
        )

    def advance(
        self, problem: Problem, stage: Stage, state: Newton, iteration: Iteration
    ) -> Newton:
        """Measure the trial point, keep it if it is lower, and solve for the next.

        The step is -length·(H + ‖gradient‖/radius·I)⁻¹·gradient, from the best point so far.
        """
        last, theta = state.progress, state.trial
        wanted = self.wants_curvature(state, iteration.clock)
        loss, gradient, curvature = self.measure(problem, theta, stage, iteration.live & wanted)
        value, gradient = penalised(problem, theta, stage, loss, gradient)

        rounding = 4 * jnp.finfo(value.dtype).eps * jnp.abs(last.value)
        accepted = value <= last.value + rounding
        moved = theta - last.best
        descent = -jnp.sum(state.gradient * moved)  # the fall along the tangent
        best_share = descent / (2 * jnp.maximum(value - last.value + descent, 1e-30))

        # The step was solved to leave 1 - length of the gradient. What it left beyond that is
        # curvature that the matrix lacked, and joins it as a rank-one secant update.
        secant = gradient - (1 - state.length) * state.gradient
        missed = jnp.sum(secant * moved)
        overshot = (best_share < _OVERSHOT_BELOW) & (missed > _LEAST_MISSED * descent)
        overshot &= (descent > _ROUNDINGS * rounding) & jnp.isfinite(missed)
        kinks = state.kinks * jnp.where(accepted, _KINK_MEMORY**0.5, 1)
        kinks = jnp.where(overshot, jnp.vstack([secant / jnp.sqrt(missed), kinks[:-1]]), kinks)
        shrink = backtracking_factor(best_share) * jnp.where(overshot, _KINK_RELIEF, 1)
        length = jnp.minimum(jnp.where(accepted, _LENGTH_GROWTH, shrink) * state.length, 1)
        growth = jnp.where(best_share > _SHRINK_BELOW, 1, _RADIUS_SHRINK)
        growth = jnp.where(best_share > _GROW_ABOVE, _RADIUS_GROWTH, growth)
        radius = state.radius * jnp.where(last.steps > 0, growth, 1).astype(theta.dtype)

        best, value, gradient = select(
            accepted, (theta, value, gradient), (last.best, last.value, state.gradient)
        )
        curvature = select(accepted & wanted, curvature, state.curvature)
        added = penalty_and_prior_hessian(problem, best, gradient, stage)
        added = added._replace(factors=jnp.vstack([added.factors, kinks]))
        solve = self.system.solver(problem, curvature, added, last.decrease / jnp.abs(value))
        step, radius = damped_step(solve, gradient, radius, iteration.live, problem)
        decrease = -jnp.sum(gradient * step) * length * (1 - length / 2)
        progress = Progress(
            best=best, value=value, decrease=decrease, step=length * step, steps=last.steps + 1
        )
        return Newton(
            progress=progress,
            trial=best + progress.step,
            gradient=gradient,
            curvature=curvature,
            kinks=kinks,
            length=length,
            radius=radius,
        )

    def final(self, state: Newton, stage: Stage) -> Progress:
        """The progress, with one more step unchecked if the loss is smooth and that step short."""
        progress = state.progress
        safe = stage.smooth & (jnp.abs(progress.step).max() < _SAFE_STEP)
        onward = progress._replace(best=state.trial, value=progress.value - progress.decrease)
        return select(safe, onward, progress)


@pytree
class ContinuingTrustRegion(TrustRegion):
    """The same for a path along β, where steps are short and curvature costs several gradients.

    Once a batch has settled it finds the curvature only now and then, in all lanes at once.
    """

    SETTLING_STEPS, PERIOD = 8, 6

    def wants_curvature(self, state: Newton, clock: Array) -> Array:
        return (clock < self.SETTLING_STEPS) | (clock % self.PERIOD == 0)

    def measure(
        self, problem: Problem, theta: Array, stage: Stage, wanted: ArrayLike
    ) -> Measurement:
        """The curvature has a pass of its own, so that the other steps do none of its work."""
        stage = stage._replace(smoothing=0.0)  # no stage of such a path has any; saves a quarter
        curvature = jax.lax.cond(
            problem.anywhere(wanted),
            lambda: self.system.measure(problem, theta, stage).curvature,
            lambda: self.system.blank(problem),
        )
        return Measurement(*problem.first_order(theta, 0.0)[:2], curvature)


def backtracking_factor(best_share: Array) -> Array:
    """By how much to shorten a step that failed: to the parabola's minimum, within limits."""
    return jnp.where(
        best_share > _MOST_SHRINK, jnp.minimum(best_share, _LEAST_SHRINK), _MOST_SHRINK
    )


def penalised(
    problem: Problem, theta: Array, stage: Stage, loss: Array, gradient: Array
) -> tuple[Array, Array]:
    """The objective's value and gradient, from the rows'."""
    penalty, slope = jax.value_and_grad(problem.penalty)(theta, stage.alpha, stage.beta)
    return loss + penalty, jnp.where(stage.frozen & problem.is_learned(), 0, gradient + slope)


def penalty_and_prior_hessian(
    problem: Problem, theta: Array, gradient: Array, stage: Stage
) -> PenaltyHessian:
    """The curvature of the penalty and the prior."""
    penalty, (coefficients, free) = problem.penalty_hessian(stage.alpha), problem.split(theta)
    if not len(free):
        return penalty
    prior = jax.grad(lambda free: jax.grad(problem.loss.parameters.prior)(free).sum())(free)
    # The size of the gradient vanishes at a minimum, and until then keeps each step in a
    # logarithmic parameter near 1 or less.
    learned = stage.beta * prior + jnp.abs(problem.split(gradient)[1])
    learned = jnp.where(stage.frozen, _FROZEN_CURVATURE, learned)
    return penalty._replace(diagonal=penalty.diagonal + jnp.pad(learned, (len(coefficients), 0)))


class _Attempt(NamedTuple):
    step: Array
    radius: Array
    attempts: Array
    again: Array  # in any lane; those that succeeded find the same step again


def damped_step(
    solve: Solve, gradient: Array, radius: Array, live: Array, problem: Problem
) -> tuple[Array, Array]:
    """The step, and the radius at which its matrix was positive definite."""
    slope = jnp.sqrt(jnp.sum(gradient**2))

    def attempt(last: _Attempt) -> _Attempt:
        step = jnp.where(slope == 0, 0, -solve(gradient, slope / last.radius))
        failed = jnp.isnan(step[0]) & (slope > 0) & (last.attempts < _MOST_DAMPINGS) & live
        narrower = jnp.minimum(last.radius, _WIDEST_DAMPED) / _DAMPING_FACTOR
        radius = jnp.where(failed, narrower, last.radius)
        return _Attempt(
            step=step, radius=radius, attempts=last.attempts + 1, again=problem.anywhere(failed)
        )

    first = _Attempt(step=gradient, radius=radius, attempts=jnp.int32(0), again=jnp.asarray(True))
    found = jax.lax.while_loop(lambda last: last.again, attempt, first)
    return found.step, found.radius
