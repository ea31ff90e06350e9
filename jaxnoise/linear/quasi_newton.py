"""L-BFGS on a preconditioner, for K classes: one gradient an update, and no line search."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.linear.class_blocks import Blocks, ClassBlocks, has_float32_route
from jaxnoise.linear.path import status_of
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.status import Status
from jaxnoise.linear.steps import (
    Iteration,
    Progress,
    backtracking_factor,
    penalised,
    penalty_and_prior_hessian,
)
from jaxnoise.linear.systems import needs_float64

UPDATES_A_STEP = 5  # which do about as much as one step of Newton's
MEMORY = 8
FIRST_LENGTH = 0.6  # the full step from 0 drives some rows so far out that their curvature is lost
_FLOAT32_EPS = 2.0**-23  # float32's


class Search(NamedTuple):
    """What each update changes."""

    gradient: Array  # at the best point
    length: Array  # the share of the full step that is taken
    # (MEMORY, 2, len(θ)), newest first: a move and the gradient's change, scaled to a product of 1.
    secants: Array


class Descent(NamedTuple):
    progress: Progress
    search: Search
    inverses: Blocks
    age: Array  # steps since θ = 0, or as good as; it says when the inverses are due
    in_float32: Array  # its gradients are still found in float32


class _Updating(NamedTuple):
    progress: Progress
    search: Search
    updates: Array
    going: Array
    any_going: Array


@pytree
class QuasiNewton:
    """The classes' own curvature starts each update's matrix, and the secants correct it.

    A batch's lanes keep in step, so that they want new curvature at the same times. One that has
    finished stands still, and so no fit depends on its batch.

    Gradients in float32 cost half as much, and lead as near the minimum as the default `tol` asks.
    A study's fit goes as far as they take it. Float64 then measures that point, and goes on if
    there is more to gain.
    """

    system: ClassBlocks = static()

    def _period(self, problem: Problem) -> int:
        """The steps between new inverses, so that these take about a third of the time."""
        return max(2, self.system.cost(problem) // 2)

    def start(
        self, problem: Problem, theta: Array, stage: Stage, last: Descent | None = None
    ) -> Descent:
        coefficients, free = problem.split(theta)
        cold = jnp.all(coefficients == 0)
        theta = jnp.hstack([problem.centred(coefficients), free])
        length = jnp.where(cold, FIRST_LENGTH, 1).astype(theta.dtype)
        search = Search(0 * theta, length, jnp.zeros((MEMORY, 2, len(theta)), theta.dtype))
        inverses = self.system.blank(problem) if last is None else last.inverses
        age = jnp.where(cold, 0, self._period(problem) // 2).astype(jnp.int32)
        in_float32 = has_float32_route(problem) & ~needs_float64(problem, stage)
        return Descent(
            progress=Progress.none_yet(theta),
            search=search,
            inverses=inverses,
            age=age,
            in_float32=in_float32,
        )

    def advance(
        self, problem: Problem, stage: Stage, state: Descent, iteration: Iteration
    ) -> Descent:
        """A few L-BFGS updates θ ← θ - length·H·gradient, on one set of inverses.

        H is those inverses, corrected by the last `MEMORY` secants through the two-loop recursion.
        """

        def unfinished(progress: Progress) -> Array:
            return status_of(problem, stage, progress) == Status.STEP_LIMIT

        going = (state.progress.steps == 0) | unfinished(state.progress)
        going &= iteration.live & (iteration.steps_left > 0)
        may_use_float32 = state.in_float32 & (iteration.steps_left > 1)
        in_float32 = problem.anywhere(going & may_use_float32)
        # A lane that is ready for float64 waits for the others.
        going &= may_use_float32 == in_float32
        inverses = self._kept_fresh(problem, stage, state, going)

        def update(loop: _Updating) -> _Updating:
            moved = self._update(problem, stage, loop.progress, loop.search, inverses, in_float32)
            progress, search = select(loop.going, moved, (loop.progress, loop.search))
            going = loop.going & unfinished(progress)
            return _Updating(
                progress=progress,
                search=search,
                updates=loop.updates + 1,
                going=going,
                any_going=problem.anywhere(going),
            )

        first = _Updating(
            progress=state.progress,
            search=state.search,
            updates=jnp.int32(0),
            going=going,
            any_going=jnp.asarray(True),
        )
        progress, search, *_ = jax.lax.while_loop(
            lambda loop: loop.any_going & (loop.updates < UPDATES_A_STEP), update, first
        )
        progress = progress._replace(steps=progress.steps + going)
        moved = Descent(
            progress=progress,
            search=search,
            inverses=inverses,
            age=state.age + going,
            in_float32=state.in_float32,
        )
        spent = ~unfinished(progress) | _has_stalled(state.progress, progress)
        spent |= iteration.steps_left <= 2
        return select(in_float32 & going & spent, self._for_float64(problem, moved), moved)

    def _for_float64(self, problem: Problem, state: Descent) -> Descent:
        """The state that measures the best point again in float64, with the present inverses."""
        best, steps = state.progress.best, state.progress.steps
        unknown = Progress.none_yet(best)._replace(value=jnp.finfo(best.dtype).max / 2, steps=steps)
        age = jnp.int32(self._period(problem) // 2 + 1)
        return state._replace(progress=unknown, age=age, in_float32=jnp.asarray(False))

    def _kept_fresh(self, problem: Problem, stage: Stage, state: Descent, going: Array) -> Blocks:
        def renewed(old: Blocks, due: Array, pooled: bool) -> Blocks:
            def renew() -> Blocks:
                blocks = self.system.curvature(problem, state.progress.best, stage, pooled)
                added = problem.penalty_hessian(stage.alpha)
                return select(due, self.system.inverses(problem, blocks, added), old)

            return jax.lax.cond(problem.anywhere(due), renew, lambda: old)

        age, period = state.age, self._period(problem)
        # Where little holds the fit its curvature can fall without limit, and an old one would
        # hide how much is left to gain.
        due = (age % period == period // 2) | needs_float64(problem, stage)
        inverses = renewed(state.inverses, going & (age == 0), pooled=True)
        return renewed(inverses, going & (age > 0) & due, pooled=False)

    def _update(
        self,
        problem: Problem,
        stage: Stage,
        last: Progress,
        search: Search,
        inverses: Blocks,
        in_float32: Array,
    ) -> tuple[Progress, Search]:
        theta = last.best + last.step
        loss, gradient = self.system.loss_and_gradient(problem, theta, in_float32)
        value, gradient = penalised(problem, theta, stage, loss, gradient)

        eps = jnp.where(in_float32, _FLOAT32_EPS, jnp.finfo(value.dtype).eps)
        accepted = value <= last.value + 4 * eps * jnp.abs(last.value)
        predicted_fall, change = -jnp.sum(search.gradient * last.step), gradient - search.gradient
        curvature = jnp.sum(change * last.step)
        curved = (curvature > 1e-8 * predicted_fall) & (curvature > 0)
        # The long stride from 0 says little about the curvature where it ends.
        learned = accepted & curved & jnp.any(problem.split(last.best)[0] != 0)
        newest = jnp.stack([last.step, change]) * jax.lax.rsqrt(curvature)
        secants = select(learned, jnp.vstack([newest[None], search.secants[:-1]]), search.secants)

        # A step that failed goes back to the minimum of a parabola through what is known. One that
        # met no curvature is doubled.
        shrink = backtracking_factor(predicted_fall / (2 * (value - last.value + predicted_fall)))
        factor = jnp.where(accepted, jnp.where(predicted_fall > 0, 2, 1), shrink)
        length = jnp.where(accepted & curved, 1, factor * search.length)

        best, value, gradient = select(
            accepted, (theta, value, gradient), (last.best, last.value, search.gradient)
        )
        step, decrease = self._direction(problem, stage, best, gradient, secants, inverses)
        progress = Progress(
            best=best, value=value, decrease=decrease, step=length * step, steps=last.steps
        )
        return progress, Search(gradient, length, secants)

    def _direction(
        self,
        problem: Problem,
        stage: Stage,
        theta: Array,
        gradient: Array,
        secants: Array,
        inverses: Blocks,
    ) -> tuple[Array, Array]:
        """The full step by the two-loop recursion, and how much it is predicted to gain."""

        def remove(vector: Array, secant: Array) -> tuple[Array, Array]:
            share = jnp.sum(secant[0] * vector)
            return vector - share * secant[1], share

        def restore(vector: Array, known: tuple[Array, Array]) -> tuple[Array, None]:
            secant, share = known
            return vector + (share - jnp.sum(secant[1] * vector)) * secant[0], None

        rest, shares = jax.lax.scan(remove, gradient, secants)
        vectors = jnp.stack([rest, secants[0, 1], gradient])
        added = penalty_and_prior_hessian(problem, theta, gradient, stage)
        solved = self.system.precondition(problem, inverses, theta, added, vectors)
        _, stretch, plain = jnp.sum(vectors * solved, axis=1)
        scaled = solved[0] / jnp.where(stretch > 0, stretch, 1)
        step = -jax.lax.scan(restore, scaled, (secants, shares), reverse=True)[0]
        # Secants across a kink can shrink the step to nothing, which must not pass for a minimum.
        return step, jnp.maximum(-jnp.sum(gradient * step), plain) / 2

    def final(self, state: Descent, stage: Stage) -> Progress:
        return state.progress


def _has_stalled(before: Progress, after: Progress) -> Array:
    """Whether float32's rounding hides any fall, in the value and in what is left to gain."""
    fell = before.value - after.value > 4 * _FLOAT32_EPS * jnp.abs(after.value)
    return ~fell & ~(after.decrease < before.decrease / 2)
