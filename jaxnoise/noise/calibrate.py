"""Solving for the scale at which a noise delivers a target rate."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

RATE_TOLERANCE = 1e-4
_LOG_SCALE_LIMIT = 40.0
_MAX_STEPS = 60


class _Bracket(NamedTuple):
    steps: int
    log_scale: Array
    low: Array
    high: Array
    miss: Array


def solve_scale(rate_at: Callable[[Array], Array], target: Array, *, rising: bool) -> Array:
    """The scale at which a monotone `rate_at(scale)` is `target`, or else comes nearest to it.

    Newton's method on the logarithms of scale and rate, kept inside a shrinking bracket. No scale
    gives a target of 0, and the answer is then arbitrary.
    """
    log_target = jnp.log(jnp.where(target > 0, target, 0.25))

    def excess(log_scale: Array) -> Array:
        return (1 if rising else -1) * (jnp.log(rate_at(jnp.exp(log_scale))) - log_target)

    def root(excess: Callable[[Array], Array], start: Array) -> Array:
        def refine(state: _Bracket) -> _Bracket:
            point = state.log_scale
            miss, slope = jax.jvp(excess, (point,), (jnp.ones_like(point),))
            low = jnp.where(miss < 0, point, state.low)
            high = jnp.where(miss < 0, state.high, point)
            newton = point - jnp.clip(miss / slope, -3, 3)
            following = jnp.where((newton >= low) & (newton <= high), newton, (low + high) / 2)
            return _Bracket(
                steps=state.steps + 1, log_scale=following, low=low, high=high, miss=miss
            )

        def unsettled(state: _Bracket) -> Array:
            close = jnp.sqrt(jnp.finfo(start.dtype).eps)  # the step after it squares the miss
            return (state.steps < _MAX_STEPS) & (jnp.abs(state.miss) > close)

        first = _Bracket(
            steps=0,
            log_scale=start,
            low=start - _LOG_SCALE_LIMIT,
            high=start + _LOG_SCALE_LIMIT,
            miss=start + 1,
        )
        return jax.lax.while_loop(unsettled, refine, first).log_scale

    start = jnp.zeros((), target.dtype)
    return jnp.exp(jax.lax.custom_root(excess, start, root, lambda line, b: b / line(start + 1)))


def unreachable(name: str, asked: float, reached: float, rows: str = "these rows") -> ValueError:
    if math.isnan(reached):
        return ValueError(f"At rate {asked:g}, {name} gives {rows} chances outside [0, 1].")
    return ValueError(
        f"{name} cannot reach rate {asked:g} on {rows}; the nearest is {reached:.3g}."
    )
