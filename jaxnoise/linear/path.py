"""The loop that takes a stepper through a schedule's stages."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree, select
from jaxnoise.core.types import PyTree
from jaxnoise.linear.problem import PenaltyHessian, Problem
from jaxnoise.linear.schedule import Schedule, Stage
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.steps import Iteration, Progress, Stepper
from jaxnoise.linear.systems import System

RUNAWAY = 1e4  # a parameter whose prior has no weight has run away past this, or its inverse


class Solution(NamedTuple):
    """Where a stage ended. A whole path has a leading axis over its stages."""

    theta: Array
    step: Array  # the last step proposed, which shows whether the fit was still moving
    value: Array
    steps: Array
    status: Array

    def packed(self) -> Array:
        """All of it as one vector, since each array in a loop costs compile time."""
        return jnp.hstack(list(self), dtype=self.theta.dtype)

    @staticmethod
    def slots(theta: Array, count: int) -> Array:
        """Places for `count` packed solutions, which hold this θ and otherwise zeros."""
        return jnp.tile(jnp.pad(theta, (0, len(theta) + 3)), (count, 1))

    @classmethod
    def unpack(cls, packed: Array) -> "Solution":
        size = (packed.shape[-1] - 3) // 2
        steps, status = (packed[..., at].astype(jnp.int32) for at in (-2, -1))
        return cls(
            theta=packed[..., :size],
            step=packed[..., size:-3],
            value=packed[..., -3],
            steps=steps,
            status=status,
        )


class _PathState(NamedTuple):
    at: Array  # the number of the present stage
    stage: Array  # its packed row
    stepper: PyTree  # the stepper's state
    slots: Array  # packed solutions: the start, each stage's end, and a spare for idle lanes
    clock: Array
    running: Array  # in any lane


@pytree
class Iterative:
    """A solver. Under `vmap` a fit moves on to its next stage without waiting for the others."""

    stepper: Stepper

    closed_form = False

    @property
    def system(self) -> System:
        return self.stepper.system

    def path(self, problem: Problem, schedule: Schedule, start: Array | None = None) -> Array:
        """A packed `Solution` for each stage."""
        stepper, count = self.stepper, schedule.length
        start = starting_point(problem, self.system, schedule) if start is None else start

        def advance(walk: _PathState) -> _PathState:
            stage, live = Stage.unpack(walk.stage), walk.at < count
            steps_left = schedule.max_steps - walk.stepper.progress.steps
            state = stepper.advance(
                problem, stage, walk.stepper, Iteration(walk.clock, steps_left, live)
            )
            status = status_of(problem, stage, state.progress)
            done = (status != Status.STEP_LIMIT) | (state.progress.steps >= schedule.max_steps)
            if self.system.lockstep:
                done = ~problem.anywhere(~done)
            end = select(status == Status.CONVERGED, stepper.final(state, stage), state.progress)
            # A slot is written at every step, and is right after the last.
            ended = Solution(
                theta=end.best, step=end.step, value=end.value, steps=end.steps, status=status
            ).packed()
            slots = walk.slots.at[walk.at + 1].set(ended, mode="promise_in_bounds")
            return self._onward(
                problem, schedule, walk._replace(stepper=state, slots=slots), done & live
            )

        slots = Solution.slots(start, len(schedule.stages) + 2)
        state = stepper.start(problem, start, Stage.unpack(schedule.stages[0]))
        own = problem.in_each_lane((jnp.int32(0), schedule.stages[0], state, slots))
        first = _PathState(*own, clock=jnp.int32(0), running=jnp.asarray(True))
        final = jax.lax.while_loop(lambda walk: walk.running, advance, first)
        return final.slots[1:-1]

    def _onward(
        self, problem: Problem, schedule: Schedule, walk: _PathState, done: Array
    ) -> _PathState:
        """Start the next stage where this one is `done`, and start again one that began badly."""
        progress, count = walk.stepper.progress, schedule.length
        retreat = _began_badly(problem, walk) & (walk.at < count)
        index = walk.at + (done & ~retreat)
        row = schedule.stages[jnp.minimum(index, count - 1)]
        stage = Stage.unpack(row)
        origin = _origin(stage, walk.slots, retreat)
        fresh = self.stepper.start(problem, origin, stage, walk.stepper)
        # The step that showed a start to be bad still counts, and so retreats only once.
        steps = jnp.where(retreat, progress.steps, 0)
        fresh = fresh._replace(progress=fresh.progress._replace(steps=steps))
        return _PathState(
            at=index,
            stage=row,
            stepper=select((done | retreat) & (index < count), fresh, walk.stepper),
            slots=walk.slots,
            clock=walk.clock + 1,
            running=problem.anywhere(index < count),
        )


def _began_badly(problem: Problem, walk: _PathState) -> Array:
    """Whether the stage's first step found a higher value than its fallback has."""
    if not problem.loss.parameters.start:
        return jnp.asarray(False)
    stage, progress = Stage.unpack(walk.stage), walk.stepper.progress
    is_higher = ~(progress.value <= Solution.unpack(walk.slots[stage.fallback]).value)
    return (stage.fallback > 0) & (progress.steps == 1) & is_higher


def _origin(stage: Stage, slots: Array, retreat: Array) -> Array:
    """The θ at which a stage starts: an earlier stage's end, moved on along the path."""
    theta, before = (
        Solution.unpack(slots[slot]).theta
        for slot in (jnp.where(retreat, stage.fallback, stage.start), stage.before)
    )
    return theta + stage.extrapolation * (theta - before)


def starting_point(problem: Problem, system: System, schedule: Schedule) -> Array:
    zero = jnp.zeros(problem.size, problem.dtype)
    # With K scores, the first step from 0 is itself the least-squares fit.
    if problem.loss.convex or problem.loss.classes.score_shape:
        start = zero
    elif isinstance(schedule.from_zero, bool):
        start = zero if schedule.from_zero else ridge_fit(problem, system)
    else:
        start = jax.lax.cond(schedule.from_zero, lambda: zero, lambda: ridge_fit(problem, system))
    free = jnp.array(problem.loss.parameters.start, zero.dtype)
    return jnp.hstack([problem.split(start)[0], free])


def ridge_fit(problem: Problem, system: System) -> Array:
    """Least squares, with a ridge that only keeps it stable."""
    curvature, diagonal = system.of_squares(problem)
    target = problem.summed(
        lambda part: part.design.project(part.weighted(lambda y: y)), system.block(problem)
    )
    ridge = PenaltyHessian(1e-3 * diagonal, jnp.zeros((0, problem.size), target.dtype))
    target = jnp.pad(target, (0, problem.size - len(target)))
    return system.solver(problem, curvature, ridge, jnp.zeros((), target.dtype))(target, 0.0)


def is_negligible(decrease: Array, value: Array, weight: Array, tol: ArrayLike) -> Array:
    """The floor lets a fit stop whose objective tends to 0."""
    return jnp.abs(decrease) <= tol * jnp.maximum(jnp.abs(value), 1e-4 * weight)


def status_of(problem: Problem, stage: Stage, progress: Progress) -> Array:
    """Why the stage may end now; STEP_LIMIT while it should go on."""
    weight, (coefficients, free) = problem.total_weight, problem.split(progress.best)
    # One extreme cell can hold all of its column's curvature, and so hide what the other rows have
    # to gain, until its score has gone far out. Until then each step moves that score by about 1.
    extent = jnp.resize(problem.coordinates.extent, coefficients.shape)
    moving = jnp.abs(problem.split(progress.step)[0]) * extent > 0.1
    hidden = (stage.alpha > 0) & jnp.any(moving & (jnp.abs(coefficients) * extent < 1e3))
    runaway = problem.loss.parameters.has_prior & jnp.any(jnp.abs(free) > jnp.log(RUNAWAY))
    unpenalised = (stage.alpha == 0) | (problem.inflation is not None)
    reasons = [
        (
            is_negligible(progress.decrease, progress.value, weight, stage.tol) & ~hidden,
            Status.CONVERGED,
        ),
        ((stage.beta == 0) & runaway, Status.RUNAWAY_LAM),
        (~jnp.isfinite(progress.value), Status.NON_FINITE),
        (unpenalised & (progress.value < -1e3 * weight), Status.UNBOUNDED),
    ]
    return last_that_holds(jnp.int32(Status.STEP_LIMIT), reasons)
