"""The solver's coordinates for columns in the user's own units. The objective stays as it is."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.linear.objective import Coordinates, Objective
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.steps import penalised

SAMPLE = 15
EXTREME = 1e3  # times a column's usual spread


def centre_and_gain(X: Array, weights: Array, centred: bool) -> tuple[Array, Array, Array]:
    """What brings the bulk of each column to a size near 1, and how far the rest then extends.

    Quantiles of a few rows are swayed neither by an extreme cell nor by rows of no weight.
    """
    counted = jnp.cumsum(weights > 0)
    wanted = (jnp.arange(SAMPLE) + 0.5) / SAMPLE * counted[-1]
    sample = X[jnp.searchsorted(counted, wanted, method="compare_all")]
    centre = jnp.sort(sample, axis=0)[SAMPLE // 2] if centred else jnp.zeros_like(X[0])
    spread = jnp.sort(jnp.abs(sample - centre), axis=0)[2 * SAMPLE // 3]
    largest = jnp.max(jnp.where(weights[:, None] > 0, jnp.abs(X - centre), 0), axis=0)
    # A column that is mostly one value takes its scale from the others.
    spread = jnp.where(spread > 1e-18, spread, jnp.where(largest > 1e-18, largest, 1))
    return centre, 1 / spread, largest / spread


def coordinates(centre: Array, gain: Array, extent: Array) -> Coordinates:
    return Coordinates(jnp.append(gain, 0), jnp.append(-centre * gain, 1), jnp.append(extent, 0))


def stopped_short(objective: Objective, X: Array, theta: Array, stage: Stage) -> Array:
    """Whether extreme cells left the gradient far from 0, against the size of the terms in it.

    The steps cannot tell, since their matrix may have lost the other rows in its rounding.
    """

    def check() -> Array:
        terms = objective.terms(theta, stage.smoothing)
        loss, gradient = objective.loss_and_gradient(terms)
        _, whole = penalised(objective, theta, stage, loss, gradient)
        unit, shift = objective.coordinates.unit[:-1], objective.coordinates.intercept[:-1]
        sizes = jnp.sum(jnp.abs(terms.slope[0][:, None] * (X * unit + shift)), axis=0)
        sizes += jnp.abs(whole - gradient)[: len(sizes)]
        allowed = jnp.maximum(jnp.where(stage.smooth, 0.01, 0.1), 10 * jnp.sqrt(stage.tol))
        return jnp.any(jnp.abs(whole[: len(sizes)]) > allowed * sizes)

    return jax.lax.cond(objective.coordinates.extent.max() > EXTREME, check, lambda: False)
