"""The solver's coordinates for columns in the user's own units. The objective stays as it is."""

from types import ModuleType
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.design import dot
from jaxnoise.core.types import EitherArray
from jaxnoise.linear.factorisation import DAMPING, direct_solve
from jaxnoise.linear.problem import Coordinates, Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.steps import penalised

A = TypeVar("A", bound=EitherArray)

SAMPLE = 15
MOST_EXTREME_ROWS = 16
EXTREME = 1e3  # times a column's usual spread


def bulk(sample: A, xp: ModuleType, centred: bool = True) -> tuple[A, A]:
    """Where most of each column of a `SAMPLE` of rows lies, and how far it spreads, if at all.

    Quantiles are not swayed by an extreme cell. Where a sentinel fills much of a column, its few
    real values are known by lying so much closer together. `xp` is NumPy, or JAX's.
    """
    ordered = xp.sort(sample, axis=0)
    gaps = xp.diff(ordered, axis=0)
    closest = xp.argmin(xp.where(gaps > 0, gaps, xp.inf), axis=0)
    dense = xp.take_along_axis(ordered, closest[None, :], axis=0)[0]
    apart = xp.abs(sample - dense)
    near = xp.sort(xp.where(apart > 0, apart, xp.inf), axis=0)[2]

    median = ordered[SAMPLE // 2]
    centre = xp.where(centred, xp.where(xp.abs(median - dense) / 1e4 > near, dense, median), 0)
    spread = xp.sort(xp.abs(sample - centre), axis=0)[2 * SAMPLE // 3]
    real = near + xp.abs(dense - centre)
    return centre, xp.where(spread / 1e4 > real, real, spread)


def centre_and_gain(X: Array, weights: Array, centred: bool) -> tuple[Array, Array, Array]:
    """What brings the bulk of each column to a size near 1, and how far the rest then extends."""
    counted = jnp.cumsum(weights > 0)
    wanted = (jnp.arange(SAMPLE) + 0.5) / SAMPLE * counted[-1]
    centre, spread = bulk(X[jnp.searchsorted(counted, wanted, method="compare_all")], jnp, centred)
    largest = jnp.max(jnp.where(weights[:, None] > 0, jnp.abs(X - centre), 0), axis=0)
    # A column that is mostly one value takes its scale from the others.
    spread = jnp.where(spread > 1e-18, spread, jnp.where(largest > 1e-18, largest, 1))
    return centre, 1 / spread, largest / spread


def coordinates(centre: Array, gain: Array, extent: Array) -> Coordinates:
    return Coordinates(jnp.append(gain, 0), jnp.append(-centre * gain, 1), jnp.append(extent, 0))


def stopped_short(problem: Problem, X: Array, theta: Array, stage: Stage) -> Array:
    """Whether extreme cells left the gradient far from 0, against the size of the terms in it.

    The steps cannot tell, since their matrix may have lost the other rows in its rounding.
    """

    def check() -> Array:
        loss, gradient, slopes = problem.first_order(theta, stage.smoothing)
        whole = penalised(problem, theta, stage, loss, gradient)[1]
        whole, of_penalty = (
            problem.by_class(problem.split(v)[0]) for v in (whole, whole - gradient)
        )
        unit, shift, _ = problem.coordinates
        rows = jnp.pad(X, ((0, 0), (0, 1))) * unit + shift * problem.design.gain[-1]
        rows = jnp.where(problem.weights[:, None] > 0, rows, 0)
        farthest = jnp.abs(rows).max(1)
        allowed = jnp.maximum(jnp.where(stage.smooth, 0.01, 0.1), 10 * jnp.sqrt(stage.tol))

        def exceeds(gradient: Array, rows: Array) -> Array:
            # Of all the classes together, since one that stands apart has next to no terms.
            sizes = dot(jnp.abs(slopes).sum(0), jnp.abs(rows)) + jnp.abs(of_penalty).sum(0)
            return jnp.any(jnp.abs(gradient).max(0) > allowed * sizes)

        # The extreme rows' terms can hide the others'. So look again, across those rows.
        largest, which = jax.lax.top_k(farthest, min(len(rows), MOST_EXTREME_ROWS))
        extreme = jnp.where(largest[:, None] > EXTREME, rows[which] / largest[:, None], 0)
        along = direct_solve(dot(extreme, extreme.T), dot(extreme, whole.T))
        ordinary = jnp.where(farthest[:, None] > EXTREME, 0, rows)
        return exceeds(whole, rows) | exceeds(whole - dot(along.T, extreme), ordinary)

    return jax.lax.cond(problem.coordinates.extent.max() > EXTREME, check, lambda: False)


def lost_in_scaling(smallest_scale: ArrayLike, stage: Stage, weight: Array) -> Array:
    """Whether standardising lost a column's ordinary values, where they would have counted.

    `smallest_scale` is their size once an extreme cell has set the scale. A penalty makes them
    irrelevant.
    """
    signal, penalty = jnp.square(smallest_scale), stage.alpha / weight
    lost = signal + penalty < 10 * DAMPING[weight.dtype.name]
    return (signal < EXTREME**-2) & lost & (signal > stage.tol * penalty)
