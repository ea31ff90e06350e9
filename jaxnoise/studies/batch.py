"""A batch of fits, compiled: one fit is written, and `vmap` maps it over the lanes."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._compiling import KINDS, compiled
from jaxnoise.linear import least_squares
from jaxnoise.linear.diagnosis import diagnose
from jaxnoise.linear.loop import Solution, minimize, starting_point
from jaxnoise.linear.methods import Method
from jaxnoise.models.base import KnownRates, Model
from jaxnoise.models.design import Design, dot
from jaxnoise.models.objective import Objective

LANES = "lanes"


class Batch(NamedTuple):
    """The training rows of each lane. The design's table has a lane axis only where it must."""

    design: Design
    y: Any
    weights: Any
    rates: KnownRates | None = None  # for a model that is told them
    used: Any = None  # if given, the rows after these many have no weight

    def axes(self) -> "Batch":
        return Batch(self.design.axes(), 0, 0, 0, None)  # type: ignore[arg-type]


class HeldOut(NamedTuple):
    """The rows on which each lane is scored: `design`'s rows at `index`, or all of them."""

    design: Design
    index: Any
    y: Any
    real: Any  # False for padding, or None if there is none

    def axes(self) -> "HeldOut":
        return HeldOut(self.design.axes(), 0, 0, 0)


def standardising(table: Array, weights: Array, continuous: Array) -> tuple[Array, Array]:
    """The centre and gain that standardise the continuous columns on one lane's training rows."""
    share = weights / jnp.maximum(weights.sum(), 1)
    mean, square = dot(table, share), dot(table**2, share)
    variance = square - mean**2
    varies = variance > 100 * jnp.finfo(table.dtype).eps * square
    scaled = jnp.append(continuous, False)
    gain = jnp.where(varies, jax.lax.rsqrt(variance), 0)
    return jnp.where(scaled, mean, 0), jnp.where(scaled, gain, 1)


def _objective(model: Model, lane: Batch, intercept: Array, anchored: Array) -> Objective:
    design = lane.design
    is_intercept = design.is_intercept.astype(design.gain.dtype)
    return Objective(
        (model if lane.rates is None else model.informed(lane.rates)).astype(design.gain.dtype),
        design._replace(gain=jnp.where(design.is_intercept, intercept, design.gain)),
        lane.y,
        lane.weights,
        ridge=jnp.asarray(1 - is_intercept),
        anchor=is_intercept * (anchored | model.always_penalize_intercept),
        rebate=jnp.zeros_like(design.gain),
        used=lane.used,
    ).undo_attenuation(jnp.ones_like(design.gain))


def _solve(
    method: Method,
    continued: bool,
    model: Model,
    batch: Batch,
    intercept: tuple[Array, Array],
    stages: Array,
    count: Array,
    max_steps: Array,
) -> Array:
    """Every lane's packed solution at every stage."""

    def one(lane: Batch) -> Array:
        objective = _objective(model, lane, *intercept)
        exact = method in ("direct", "one-pass") and stages.dtype == jnp.float64
        if model.least_squares and exact:
            return least_squares.minimize(objective, stages, count, max_steps)
        start = starting_point(objective, method, LANES)
        return minimize(
            objective,
            start,
            stages,
            count,
            max_steps,
            method=method,
            axis=LANES,
            continued=continued,
        )

    return jax.vmap(one, (batch.axes(),), axis_name=LANES)(batch)


_SOLVERS = {kind: compiled(_solve, kind, static_argnums=(0, 1)) for kind in KINDS}


def solve(method: Method, continued: bool, model: Model, *arguments: Any) -> Array:
    kind = "one pass" if method == "one-pass" else "many passes" if model.initial_raw() else "plain"
    return _SOLVERS[kind](method, continued, model, *arguments)


@compiled
def standardise_lanes(table: Array, weights: Array, continuous: Array) -> tuple[Array, Array]:
    return jax.vmap(standardising, (None, 0, None))(table, weights, continuous)


@compiled
def statuses(
    model: Model,
    batch: Batch,
    intercept: tuple[Array, Array],
    solutions: Solution,
    alpha: Array,
    beta: Array,
) -> Array:
    """The diagnosis of each lane's solution at one point of the grid."""

    def one(lane: Batch, solution: Solution) -> Array:
        return diagnose(_objective(model, lane, *intercept), solution, alpha, beta, LANES)

    return jax.vmap(one, (batch.axes(), 0), axis_name=LANES)(batch, solutions)


@functools.partial(compiled, kind="many passes")
def assess(model: Model, held: HeldOut, theta: Array) -> tuple[Array, Array, dict[str, Array]]:
    """Held-out scores, mean log loss and learned parameters, at θ of (lanes, [points,] size)."""

    def one(lane: HeldOut, theta: Array) -> tuple[Array, Array, dict[str, Array]]:
        width = len(lane.design.gain)
        design, index = lane.design, lane.index
        if index is not None and theta.ndim == 2:
            # With many points it is cheaper to pick the rows out before scoring them than after.
            design, index = design.pick(lambda array, _: array[..., lane.index]), None

        def at(theta: Array) -> tuple[Array, Array, dict[str, Array]]:
            scores = design.scores(theta[:width])
            scores = scores if index is None else scores[index]
            params = model.constrain(theta[width:])
            log_loss = jnp.full((), jnp.nan, scores.dtype)
            if model.has_probability:
                logs = model.log_probability(scores, lane.y, params)
                log_loss = -logs.mean(where=lane.real)
            return scores, log_loss, params

        return jax.vmap(at)(theta) if theta.ndim == 2 else at(theta)

    return jax.vmap(one, (held.axes(), 0))(held, theta)


def lane_rows(design: Design, lane: int, index: np.ndarray | None) -> np.ndarray:
    """One lane's features as a plain table, for code that is not batched."""
    columns = np.asarray(design.columns)
    table = (columns[lane] if columns.ndim == 3 else columns).T
    rows = slice(None) if index is None else index
    features = (table[rows] - np.asarray(design.centre)[lane]) * np.asarray(design.gain)[lane]
    if design.sign is not None:
        features *= np.asarray(design.sign)[lane, rows, None]
    return features[:, :-1]
