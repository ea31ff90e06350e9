"""Exact risk over a grid of two parameters."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import as_floats, check_range, concrete, is_traced
from jaxnoise.core.names import unknown
from jaxnoise.exact import grid, run_lengths
from jaxnoise.exact.grid import Axis
from jaxnoise.exact.losses import ZERO_ONE, ExactLoss, ZeroOne, get_loss
from jaxnoise.exact.population import TIES, Population
from jaxnoise.exact.risk import (
    Numbers,
    checked_classifier,
    columns_of,
    get_noise,
    with_default_boundary,
)
from jaxnoise.models.loss import Params
from jaxnoise.noise.base import Noise, exact
from jaxnoise.noise.calibrate import RATE_TOLERANCE, unreachable
from jaxnoise.noise.combined import NoiseLike, as_list, get
from jaxnoise.noise.distribution import Distribution


def risk_surface(
    population: Population | str,
    first: ArrayLike,
    second: ArrayLike,
    *,
    over: Sequence[str] = ("b1", "c"),
    coef: Numbers | None = None,
    intercept: ArrayLike = 0.0,
    loss: Any = ZERO_ONE,
    params: Params | None = None,
    noise: NoiseLike | Sequence[NoiseLike | None] | None = None,
    ties: str | None = None,
    rates: Numbers | None = None,
) -> Array:
    """`jn.risk` at every pair of values of two parameters: (len(first), len(second)). Pure.

    Args:
        population: a `Population`, or what `Population.load` reads.
        first, second: the values that the two parameters take.
        over: their names: `b1`, `b2`, ... or a feature's name for a coefficient, `c` for the
            intercept, or a learned parameter such as `lam`.
        coef, intercept: where the others stay. The coefficients are 1 by default.
        noise: one noise, or a list of noises that differ only in their rates. A list adds a
            leading axis, and shares the work that does not depend on the rates.
        loss, params, ties: as in `jn.risk`.
        rates: scale the one noise to each of these, as a sweep does. They add a leading axis.
    """
    population = Population.load(population)
    loss = get_loss(loss, params, TIES[population.tie_rule(ties)])
    axes = axes_of(population, loss, over)
    coef = np.ones(len(population.features), np.float32) if coef is None else coef
    coef, intercept = checked_classifier(population, coef, intercept)
    for name, values in zip(over, (first, second), strict=True):
        check_range(f"The grid of {name}", values, -np.inf)
        if np.ndim(values) != 1 or not np.size(values):
            raise ValueError(
                f"The grid of {name} must list values; its shape is {np.shape(values)}."
            )
    given, listed = as_list(noise), isinstance(noise, list | tuple)
    if rates is not None:
        if noise is None or listed:
            raise ValueError("rates needs one noise to scale, such as uniform.")
        given, listed = at_rates(population, given[0], rates), True
    batch = [get_noise(population, one) for one in given]
    forms = {(jax.tree.structure(one), *map(np.shape, jax.tree.leaves(one))) for one in batch}
    if len(forms) != 1:
        raise ValueError("A list of noises must hold one kind, with the same number of rates each.")
    variables = loss.variables(population.points, *batch)
    grids = as_floats(first), as_floats(second)
    rows = population.rows(jnp.result_type(population.points, coef, *grids))
    noises = jax.tree.map(_stack, *batch)
    distribution, theta, grids = grid.prepare(
        axes, variables, len(batch), loss, rows, noises, grids, coef, intercept
    )
    if (
        isinstance(loss, ZeroOne)
        and isinstance(distribution, Distribution)
        and run_lengths.suits(distribution, theta, grids)
    ):
        places = int(axes[0]), int(axes[1])
        weights = distribution.weights if listed else distribution.weights[0]
        written = run_lengths.surface(loss, places, distribution.points, weights, theta, grids)
        if written is not None:
            return written
    return grid.surface(axes, listed, loss, rows, noises, distribution, theta, grids)


def at_rates(population: Population, noise: NoiseLike, rates: Numbers) -> list[Noise]:
    """The noise at each rate: the weight expected to change, in the noise's own proportions."""
    rates, noise = as_floats(jnp.asarray(rates)), get(noise)
    if rates.ndim != 1 or not rates.size:
        raise ValueError(f"rates must list values; its shape is {rates.shape}.")
    check_range("rates", rates)
    rows = jax.tree.map(as_floats, population.rows(population.points.dtype))
    checked = get_noise(population, with_a_rate(population, noise, rates[0]))
    scaled = [checked.calibrated(rows, rate) for rate in rates]
    for one, rate in zip(scaled, rates, strict=True):
        reached = concrete([rate, one.expected_rate(rows)])
        if reached is not None and not abs(reached[1] - reached[0]) <= RATE_TOLERANCE:
            raise unreachable(noise.name, reached[0], reached[1], population.name)
    return scaled


def with_a_rate(population: Population, noise: Noise, rate: Array) -> Noise:
    """The noise as it is written, or if it has no rate, at this one."""
    if noise.has_rate:
        return noise
    placed = exact(with_default_boundary(population, noise), "exact risk").bind(
        columns_of(population)
    )
    return placed.calibrated(
        jax.tree.map(as_floats, population.rows(population.points.dtype)), rate
    )


def _stack(*leaves: ArrayLike) -> Array | np.ndarray:
    return jnp.array(leaves) if is_traced(leaves) else np.array(leaves, float)


def axes_of(population: Population, loss: ExactLoss, over: Sequence[str]) -> tuple[Axis, ...]:
    count = len(population.features)
    known: dict[str, Axis] = {f"b{j + 1}": j for j in range(count)}
    known |= {"c": count, "intercept": count} | {name: name for name in loss.learned()}
    features = {name: j for j, name in enumerate(population.features)}
    known = features | known
    if isinstance(over, str) or len(over) != 2:
        raise ValueError(f"over must name two parameters, such as b1 and c, not {over!r}.")
    for name in over:
        if name not in known:
            raise unknown("parameter", name, known)
        if name == "c" and name in features:
            raise ValueError(
                f"{population.name} has a feature named c, so say which you mean in `over`: "
                f"b{features[name] + 1} for that feature, or intercept."
            )
    if known[over[0]] == known[over[1]]:
        raise ValueError(f"over must name two different parameters, not {over[0]} twice.")
    return known[over[0]], known[over[1]]
