"""Any optax optimizer, made to report its progress as Fisher scoring does."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxnoise._pytree import select
from jaxnoise.linear.newton import Solve, solve
from jaxnoise.linear.scoring import Progress, start_at

PATIENCE = 100
NEAR = 1e-3


class MonitorState(NamedTuple):
    progress: Progress
    inner: Any
    idle: Array  # steps since the best value last fell


def monitored(
    optimizer: optax.GradientTransformation, smooth: bool
) -> optax.GradientTransformationExtraArgs:
    """Take the optimizer's steps unchanged, keep the best point, and judge it by the curvature.

    At a kink the gradient never vanishes, so there a point that is near a minimum and has not
    been bettered in `PATIENCE` steps has nothing left to gain.
    """
    inner = optax.with_extra_args_support(optimizer)

    def init(theta: Any) -> MonitorState:
        return MonitorState(start_at(theta), inner.init(theta), jnp.int32(0))

    def update(
        gradient: Any,
        state: Any,
        theta: Any = None,
        *,
        value: Array,
        curvature: Array | Solve,
        value_fn: Any,
    ) -> tuple[Any, MonitorState]:
        step = -solve(curvature, gradient)
        here = Progress(theta, value, -jnp.sum(gradient * step) / 2, step)
        progress = select(value <= state.progress.value, here, state.progress)
        idle = jnp.where(value < state.progress.value, 0, state.idle + 1)
        if not smooth:
            settled = (idle >= PATIENCE) & (progress.gain < NEAR * jnp.abs(progress.value))
            progress = progress._replace(gain=jnp.where(settled, 0, progress.gain))
        updates, inner_state = inner.update(
            gradient, state.inner, theta, value=value, grad=gradient, value_fn=value_fn
        )
        return updates, MonitorState(progress, inner_state, idle)

    return optax.GradientTransformationExtraArgs(init, update)
