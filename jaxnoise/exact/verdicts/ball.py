"""A convex loss's minimiser on weighted rows, unpenalised or inside a ball. Pure."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxnoise.core.compiling import compiled
from jaxnoise.core.pytree import select
from jaxnoise.linear.fit import fit
from jaxnoise.linear.status import Status
from jaxnoise.models.loss import Loss

MAX_POINTS = 2**18
MAX_STEPS = 300
# Small problems are padded to this shape, so that they share one compiled solver.
_PADDED_ROWS, _PADDED_FEATURES = 64, 5
_MAX_TRIALS = 60
_FAR_MARGIN = 20.0


class Solved(NamedTuple):
    theta: Array  # (coef, intercept)
    value: Array  # the risk, without the penalty
    alpha: Array  # the ball's multiplier; 0 where the ball does not bind
    status: Array


class _Search(NamedTuple):
    """The search for α. A trial's miss is ln(norm / radius)."""

    trials: Array  # the first has no penalty
    log_alpha: Array  # to try next
    low: Array  # the bracket's end outside the ball, as (ln α, miss)
    high: Array  # its end inside
    outside: Array  # where the last trial ended
    solved: Solved
    done: Array


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise ValueError(
            f"A verdict on this loss is limited to {MAX_POINTS:,} points, and there are "
            f"{points:,}. Use squared loss, which is exact at any size, or a sweep."
        )


def labelled_rows(points: np.ndarray, weights: np.ndarray, least: int) -> tuple[np.ndarray, ...]:
    """X, y and weights, with a row for each point and label. `weights` may have batch axes.

    Rows of weight 0 bring their number to a power of two, and to `least`.
    """
    count = len(points)
    rows = max(least, 1 << (2 * count - 1).bit_length())
    by_row = np.zeros((*weights.shape[:-2], rows))
    by_row[..., : 2 * count] = weights.reshape(*weights.shape[:-2], -1)
    return points[np.arange(rows) // 2 % count], np.tile([-1.0, 1.0], rows // 2), by_row


def padded_rows(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    padding = max(0, _PADDED_FEATURES - points.shape[1])
    return labelled_rows(np.pad(points, ((0, 0), (0, padding))), weights, _PADDED_ROWS)


def keeps_falling(model: Loss, dtype: DTypeLike) -> Array:
    """Whether the loss gains from a larger margin without end, as logistic does and hinge not."""
    y = jnp.array([-1, 1], dtype)
    slopes = jax.grad(lambda margin: model.loss(y * margin, y).sum())(_FAR_MARGIN * jnp.abs(y))
    return jnp.any(slopes < 0)


def norm(model: Loss, theta: Array) -> Array:
    """What the ball bounds: ‖coef‖, with the intercept too if the loss is unbounded in it."""
    return ((theta if not model.bounded_below else theta[:-1]) ** 2).sum() ** 0.5


@functools.partial(compiled, static=["fit_intercept"])
def solve(
    model: Loss,
    X: Array,
    y: Array,
    weights: Array,
    radius: Array,
    fit_intercept: bool,
) -> Solved:
    """Fit with no penalty. If that leaves the ball, find the ridge penalty that just keeps it in.

    An infinite radius means no ball. The penalty comes from regula falsi (Illinois) on ln α.
    """
    if not fit_intercept:
        # Through the origin one class is no obstacle. Weightless rows of both stop `fit` saying so.
        X, y = jnp.pad(X, ((0, 2), (0, 0))), jnp.append(y, jnp.array([-1, 1], y.dtype))
        weights = jnp.pad(weights, (0, 2), constant_values=1e-200)
    falling = keeps_falling(model, X.dtype)
    # Below the least penalty, rounding error or a rounded kink outweighs it.
    closeness, least_alpha = (1e-9, 1e-13) if model.smooth else (1e-5, 1e-7)

    def trial(alpha: Array) -> Solved:
        tol: Any = jnp.where(alpha > 0, 1e-13, 1e-10)
        result = fit(
            model,
            X,
            y,
            alpha=alpha,
            beta=0.0,
            weights=weights,
            fit_intercept=fit_intercept,
            max_steps=MAX_STEPS,
            tol=tol,
        )
        # Separable rows, or a single class, only matter if the loss can then fall for ever.
        single = result.status == Status.SINGLE_CLASS
        harmless = (single | (result.status == Status.SEPARABLE)) & ~falling
        harmless |= single & (alpha > 0) & (not model.bounded_below)
        status = jnp.where(harmless, Status.CONVERGED, result.status).astype(jnp.int32)
        value = jnp.sum(weights * model.loss(result.decision_function(X), y))
        return Solved(
            theta=jnp.append(result.coef, result.intercept), value=value, alpha=alpha, status=status
        )

    def advance(state: _Search) -> _Search:
        count, at, low, high = state.trials, state.log_alpha, state.low, state.high
        solved = trial(jnp.where(count == 0, 0, jnp.exp(at)))
        miss = jnp.log(jnp.maximum(norm(model, solved.theta), 1e-30) / radius)
        settled = solved.status == Status.CONVERGED
        outside = ~(miss <= 0)
        here = jnp.stack([at, miss])
        # An end of the bracket that is kept twice running has its miss halved.
        damping = jnp.array([1, jnp.where(outside == state.outside, 0.5, 1)], X.dtype)
        moved = jnp.where(outside, here, low * damping), jnp.where(outside, high * damping, here)
        low, high = select(count > 0, moved, (low, high))
        secant = low[0] + (high[0] - low[0]) * low[1] / (low[1] - high[1])
        outward = at + jnp.where(outside, 3.0, -3.0)
        bracketed = jnp.isfinite(low[0]) & jnp.isfinite(high[0])
        inner = jnp.where(jnp.isfinite(secant), secant, (low[0] + high[0]) / 2)
        following = jnp.where(count == 0, at, jnp.where(bracketed, inner, outward))

        reached = (count > 0) & (jnp.abs(miss) < closeness)
        # The penalty can vanish inside the ball, if the minimisers are many and some lie within.
        slack = (count > 0) & ~outside & ~bracketed & (following < math.log(least_alpha))
        # At a kink, the norm can jump across the radius as α changes.
        stuck = (count >= _MAX_TRIALS) | (high[0] - low[0] < jnp.minimum(jnp.abs(miss) / 50, 0.1))
        done = jnp.where(
            count == 0, jnp.isinf(radius) | (settled & ~outside), reached | slack | stuck
        )
        failed = (stuck & (jnp.abs(miss) > 1e3 * closeness)) | (slack & falling & model.smooth)
        solved = solved._replace(
            alpha=jnp.where(slack, 0, solved.alpha),
            status=jnp.where(failed & settled, Status.STEP_LIMIT, solved.status).astype(jnp.int32),
        )
        return _Search(
            trials=count + 1,
            log_alpha=following,
            low=low,
            high=high,
            outside=outside,
            solved=solved,
            done=done,
        )

    zero, no = jnp.zeros((), X.dtype), jnp.asarray(False)
    blank = Solved(
        theta=jnp.zeros(X.shape[1] + 1, X.dtype), value=zero, alpha=zero, status=jnp.int32(0)
    )
    low, high = (jnp.array([end, jnp.nan], X.dtype) for end in (-jnp.inf, jnp.inf))
    state = _Search(
        trials=jnp.asarray(0),
        log_alpha=zero - 2,
        low=low,
        high=high,
        outside=no,
        solved=blank,
        done=no,
    )
    return jax.lax.while_loop(lambda state: ~state.done, advance, state).solved
