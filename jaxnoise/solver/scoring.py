"""Fisher scoring, as an optax transformation."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxnoise._pytree import select
from jaxnoise.models.design import dot
from jaxnoise.solver.newton import Solve, cholesky_solve

import os

K = lambda n, d: float(os.environ.get(n, d))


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
    curvature: Array  # at the best point; with `correction`, empty for an iterative solve
    correction: Array


def start_at(theta: Array) -> Progress:
    never = jnp.full((), jnp.inf, theta.dtype)
    return Progress(theta, never, never, jnp.zeros_like(theta))


def fisher_scoring(direct: bool) -> optax.GradientTransformationExtraArgs:
    """Precondition the gradient by the curvature, with one evaluation a step and no line search.

    `update` takes the `value` and `curvature` at the current point: a matrix if `direct`, else a
    function that solves with it. A step that raises the objective is taken back and shortened.
    """

    def init(theta: Any) -> ScoringState:
        matrix = jnp.zeros((len(theta) * direct,) * 2, theta.dtype)
        zero = jnp.zeros_like(theta)
        return ScoringState(start_at(theta), zero, jnp.ones((), theta.dtype), matrix, matrix)

    def update(
        gradient: Any, state: Any, theta: Any = None, *, value: Array, curvature: Array | Solve
    ) -> tuple[Array, ScoringState]:
        best, best_value, _, step = state.progress
        fresh = best_value == jnp.inf
        rounding = 4 * jnp.finfo(value.dtype).eps * jnp.abs(best_value)
        accepted = value <= best_value + rounding
        moved = theta - best
        slope = jnp.sum(state.gradient * moved)
        # Where along the last step a parabola through what is known has its minimum.
        vertex = -slope / (2 * jnp.maximum(value - best_value - slope, 1e-30))
        shorter = state.length * jnp.where(vertex > 0.1, jnp.minimum(vertex, 0.5), 0.1)
        length = jnp.where(accepted, jnp.minimum(K("GROW", 2) * state.length, 1), shorter)

        new_gradient = select(accepted, gradient, state.gradient)
        if callable(curvature):
            step = select(accepted, -curvature(gradient), step)
            matrix, correction = state.curvature, state.correction
        else:
            surprise = gradient - state.gradient - dot(state.curvature + state.correction, moved)
            bend = jnp.sum(surprise * moved)
            poor = (
                ~fresh
                & (vertex < K("POOR", 0.67))
                & (bend > -K("B", 0.2) * slope)
                & jnp.isfinite(bend)
                & (-slope > 10 * rounding)
                & (vertex > K("LO", 0.0))
            )
            correction = jnp.where(accepted, K("DECAY", 0.5), 1) * state.correction
            correction += jnp.where(poor, K("MULT", 1) * jnp.outer(surprise, surprise) / bend, 0)
            length = jnp.where(
                poor & ~accepted, jnp.minimum(state.length, K("KEEP", 2) * shorter), length
            )
            matrix = select(accepted, curvature, state.curvature)
            step = -cholesky_solve(matrix + correction, new_gradient)

        best, best_value = select(accepted, (theta, value), (best, best_value))
        gain = -jnp.sum(new_gradient * step) * length * (1 - length / 2)
        progress = Progress(best, best_value, gain, step)
        return best + length * step - theta, ScoringState(
            progress, new_gradient, length, matrix, correction
        )

    return optax.GradientTransformationExtraArgs(init, update)  # type: ignore[arg-type]
