"""Fisher scoring, as an optax transformation."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxnoise._pytree import select
from jaxnoise.linear.newton import Solve, solve


class Progress(NamedTuple):
    """What the solver's loop reads from any optimizer's state."""

    best: Array
    value: Array  # the objective at `best`
    gain: Array  # how much further it is predicted to fall
    step: Array  # the step from `best` that is predicted to get there


class ScoringState(NamedTuple):
    progress: Progress
    gradient: Array  # at the best point
    length: Array
    curvature: Array  # at the best point; with `correction`, empty without `secant`
    correction: Array


def start_at(theta: Array) -> Progress:
    never = jnp.full((), jnp.inf, theta.dtype)
    return Progress(theta, never, never, jnp.zeros_like(theta))


def fisher_scoring(secant: bool) -> optax.GradientTransformationExtraArgs:
    """Precondition the gradient by the curvature, with one evaluation a step and no line search.

    `update` takes the `value` and `curvature` at the current point: a matrix, or a
    function that solves with it. A step that raises the objective is taken back and shortened.

    With `secant`, a step that overshoots also adds the bend that it met to the matrix, as a
    fading rank-one term. At a kink that turns the next step along the kink instead of into it.
    """

    def init(theta: Any) -> ScoringState:
        matrix = jnp.zeros((len(theta) * secant,) * 2, theta.dtype)
        zero = jnp.zeros_like(theta)
        return ScoringState(start_at(theta), zero, jnp.ones((), theta.dtype), matrix, matrix)

    def update(
        gradient: Any, state: Any, theta: Any = None, *, value: Array, curvature: Array | Solve
    ) -> tuple[Array, ScoringState]:
        best, best_value, _, step = state.progress
        rounding = 4 * jnp.finfo(value.dtype).eps * jnp.abs(best_value)
        accepted = value <= best_value + rounding
        moved = theta - best
        fall = -jnp.sum(state.gradient * moved)
        # How far along the last step a parabola through what is known has its minimum.
        vertex = fall / (2 * jnp.maximum(value - best_value + fall, 1e-30))
        shrink = jnp.where(vertex > 0.1, jnp.minimum(vertex, 0.5), 0.1)
        best_gradient = select(accepted, gradient, state.gradient)
        matrix, correction = state.curvature, state.correction

        if not secant:
            step = select(accepted, -solve(curvature, gradient), step)
        else:
            surprise = gradient - state.gradient - jnp.sum((matrix + correction) * moved[None], 1)
            bend = jnp.sum(surprise * moved)
            overshot = (vertex < 0.67) & (bend > 0.2 * fall) & (fall > 10 * rounding)
            overshot &= jnp.isfinite(bend)
            correction *= jnp.where(accepted, 0.7, 1)
            correction += jnp.where(overshot, jnp.outer(surprise, surprise) / bend, 0)
            shrink = jnp.where(overshot, 2 * shrink, shrink)
            matrix = select(accepted, curvature, matrix)
            step = -solve(matrix + correction, best_gradient)

        length = jnp.minimum(jnp.where(accepted, 2, shrink) * state.length, 1)
        best, best_value = select(accepted, (theta, value), (best, best_value))
        gain = -jnp.sum(best_gradient * step) * length * (1 - length / 2)
        progress = Progress(best, best_value, gain, step)
        state = ScoringState(progress, best_gradient, length, matrix, correction)
        return best - theta + length * step, state

    return optax.GradientTransformationExtraArgs(init, update)
