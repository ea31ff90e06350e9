"""Newton's method in a trust region: one pass over the rows a step, and no line search."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.core.types import PyTree
from jaxnoise.linear.objective import Objective, Stiffness
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.systems import Curvature, Measurement, Solve, System

_IMMOVABLE = 1e30  # the stiffness that holds a frozen parameter


class Progress(NamedTuple):
    """What the path reads from any stepper's state."""

    best: Array
    value: Array  # the objective at `best`
    gain: Array  # how much further it is predicted to fall
    step: Array  # the step from `best` that is predicted to get there
    steps: Array

    @classmethod
    def none_yet(cls, theta: Array) -> "Progress":
        never = jnp.full((), jnp.inf, theta.dtype)
        return cls(theta, never, never, jnp.zeros_like(theta), jnp.int32(0))


class Turn(NamedTuple):
    """Where a step stands in its path."""

    clock: Array  # steps since the path began, the same in all lanes
    steps_left: Array  # in this stage
    live: Array  # False for a lane that has finished, and only keeps the others company


class Stepper(Protocol):
    """A way to move θ. Its state is a named tuple that has a `progress`."""

    @property
    def system(self) -> System: ...

    def start(
        self, objective: Objective, theta: Array, stage: Stage, last: PyTree = None
    ) -> PyTree:
        """The state at the start of a stage, after the `last` one if there was any."""

    def advance(self, objective: Objective, stage: Stage, state: PyTree, turn: Turn) -> PyTree:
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
    pace: Array  # the last gain as a share of the one before


@pytree
class TrustRegion:
    """Steps on the true Hessian, damped by ‖gradient‖ / radius as in Levenberg and Marquardt's.

    The radius shrinks until the damped matrix is positive definite, and grows while the objective
    falls as predicted. A step that raises the objective is taken back and shortened. One that
    overshoots also adds the bend that it met to the matrix for a while, which at a kink turns the
    next step along the kink instead of into it.
    """

    system: System = static()

    def wants_curvature(self, state: Newton, clock: Array) -> ArrayLike:
        """Whether to find it afresh at the next point, or go on with the last one."""
        return True

    def measure(
        self, objective: Objective, theta: Array, stage: Stage, wanted: ArrayLike
    ) -> Measurement:
        return self.system.measure(objective, theta, stage)

    def start(
        self, objective: Objective, theta: Array, stage: Stage, last: Newton | None = None
    ) -> Newton:
        one, kinks = (
            jnp.ones((), theta.dtype),
            jnp.zeros((min(self.system.kinks, len(theta)), len(theta)), theta.dtype),
        )
        curvature = self.system.blank(objective) if last is None else last.curvature
        progress = Progress.none_yet(theta)
        return Newton(progress, theta, 0 * theta, curvature, kinks, one, stage.radius, one)

    def advance(self, objective: Objective, stage: Stage, state: Newton, turn: Turn) -> Newton:
        last, theta, wanted = state.progress, state.trial, self.wants_curvature(state, turn.clock)
        loss, gradient, curvature = self.measure(objective, theta, stage, turn.live & wanted)
        value, gradient = penalised(objective, theta, stage, loss, gradient)

        rounding = 4 * jnp.finfo(value.dtype).eps * jnp.abs(last.value)
        accepted = value <= last.value + rounding
        moved = theta - last.best
        fall = -jnp.sum(state.gradient * moved)
        # How far along the last step a parabola through what is known has its minimum.
        vertex = fall / (2 * jnp.maximum(value - last.value + fall, 1e-30))

        # The step was solved to leave this share of the gradient.
        surprise = gradient - (1 - state.length) * state.gradient
        bend = jnp.sum(surprise * moved)
        overshot = (vertex < 0.67) & (bend > 0.2 * fall) & (fall > 10 * rounding)
        overshot &= jnp.isfinite(bend)
        kinks = state.kinks * jnp.where(accepted, 0.7**0.5, 1)
        kinks = jnp.where(overshot, jnp.vstack([surprise / jnp.sqrt(bend), kinks[:-1]]), kinks)
        shrink = jnp.where(vertex > 0.1, jnp.minimum(vertex, 0.5), 0.1) * jnp.where(overshot, 2, 1)
        length = jnp.minimum(jnp.where(accepted, 2, shrink) * state.length, 1)
        growth = jnp.where(vertex > 0.8, 3, jnp.where(vertex > 0.57, 1, 0.5))
        radius = state.radius * jnp.where(last.steps > 0, growth, 1).astype(theta.dtype)

        best, value, gradient = select(
            accepted, (theta, value, gradient), (last.best, last.value, state.gradient)
        )
        curvature = select(accepted & wanted, curvature, state.curvature)
        added = stiffness(objective, best, gradient, stage)
        added = added._replace(factors=jnp.vstack([added.factors, kinks]))
        solve = self.system.solver(objective, curvature, added, last.gain / jnp.abs(value))
        step, radius = damped_step(solve, gradient, radius, turn.live, objective)
        gain = -jnp.sum(gradient * step) * length * (1 - length / 2)
        progress = Progress(best, value, gain, length * step, last.steps + 1)
        pace = gain / last.gain
        trial = best + progress.step
        return Newton(progress, trial, gradient, curvature, kinks, length, radius, pace)

    def final(self, state: Newton, stage: Stage) -> Progress:
        """So near a smooth minimum the next step is safe to take unchecked."""
        progress = state.progress
        safe = stage.smooth & (jnp.abs(progress.step).max() < 0.1)
        onward = progress._replace(best=state.trial, value=progress.value - progress.gain)
        return select(safe, onward, progress)


@pytree
class CoastingTrustRegion(TrustRegion):
    """Keeps the last curvature while a convex fit closes in so fast that it has barely changed."""

    def wants_curvature(self, state: Newton, clock: Array) -> Array:
        return ~((state.progress.steps > 1) & (state.pace < 3e-3) & jnp.isinf(state.radius))

    def measure(
        self, objective: Objective, theta: Array, stage: Stage, wanted: ArrayLike
    ) -> Measurement:
        return self.system.measure(objective, theta, stage, wanted)


@pytree
class ContinuingTrustRegion(TrustRegion):
    """For a path along β, whose steps are short and whose curvature costs several gradients.

    Once a batch has settled it finds the curvature only now and then, in all lanes at once.
    """

    SETTLING_STEPS, PERIOD = 8, 6

    def wants_curvature(self, state: Newton, clock: Array) -> Array:
        return (clock < self.SETTLING_STEPS) | (clock % self.PERIOD == 0)

    def measure(
        self, objective: Objective, theta: Array, stage: Stage, wanted: ArrayLike
    ) -> Measurement:
        """In a pass of its own, so that the other steps do none of its work on each row."""
        stage = stage._replace(smoothing=0.0)  # no stage of such a path has any; saves a quarter
        curvature = jax.lax.cond(
            objective.anywhere(wanted),
            lambda: self.system.measure(objective, theta, stage).curvature,
            lambda: self.system.blank(objective),
        )
        return self.system.measure(objective, theta, stage, False)._replace(curvature=curvature)


def penalised(
    objective: Objective, theta: Array, stage: Stage, loss: Array, gradient: Array
) -> tuple[Array, Array]:
    """The objective's value and gradient, from the rows'."""
    penalty, pull = jax.value_and_grad(objective.penalty)(theta, stage.alpha, stage.beta)
    return loss + penalty, jnp.where(stage.frozen & objective.is_learned(), 0, gradient + pull)


def stiffness(objective: Objective, theta: Array, gradient: Array, stage: Stage) -> Stiffness:
    """The curvature of the penalty and the prior."""
    penalty, (coefficients, raw) = objective.penalty_curvature(stage.alpha), objective.split(theta)
    if not len(raw):
        return penalty
    prior = jax.grad(lambda raw: jax.grad(objective.model.prior)(raw).sum())(raw)
    # The size of the gradient vanishes at a minimum, and until then keeps each step in a
    # logarithmic parameter near 1 or less.
    learned = stage.beta * prior + jnp.abs(objective.split(gradient)[1])
    learned = jnp.where(stage.frozen, _IMMOVABLE, learned)
    return penalty._replace(diagonal=penalty.diagonal + jnp.pad(learned, (len(coefficients), 0)))


class _Attempt(NamedTuple):
    step: Array
    radius: Array
    attempts: Array
    again: Array  # in any lane; those that succeeded find the same step again


def damped_step(
    solve: Solve, gradient: Array, radius: Array, live: Array, objective: Objective
) -> tuple[Array, Array]:
    """The step, and the radius at which its matrix was positive definite."""
    slope = jnp.sqrt(jnp.sum(gradient**2))

    def attempt(last: _Attempt) -> _Attempt:
        step = jnp.where(slope == 0, 0, -solve(gradient, slope / last.radius))
        failed = jnp.isnan(step[0]) & (slope > 0) & (last.attempts < 20) & live
        radius = jnp.where(failed, jnp.minimum(last.radius, 1e3) / 4, last.radius)
        return _Attempt(step, radius, last.attempts + 1, objective.anywhere(failed))

    first = _Attempt(gradient, radius, jnp.int32(0), jnp.asarray(True))
    found = jax.lax.while_loop(lambda last: last.again, attempt, first)
    return found.step, found.radius
