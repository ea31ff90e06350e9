"""Verdicts along a range of noise rates."""

import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxnoise import noise as noises
from jaxnoise._checks import check_range
from jaxnoise.exact.judge import TIME_LIMIT, Judge
from jaxnoise.exact.population import Population
from jaxnoise.exact.risk import ZERO_ONE
from jaxnoise.noise.base import Noise, Training

if TYPE_CHECKING:
    import pandas as pd

RESOLUTION = 1e-7


def breaking_rate(
    population: Population | str,
    noise: Any,
    *,
    grid_size: int = 100,
    loss: Any = ZERO_ONE,
    fit_intercept: bool = True,
    ties: str | None = None,
    radius: float | None = None,
    time_limit: float = TIME_LIMIT,
) -> float:
    """The smallest rate at which robustness is lost: inf if it never is, NaN if undecided.

    The rate is a sweep's: the share expected to flip, with the noise's own rates, if it has any,
    giving the proportions. It is tried at `grid_size` even steps up to where any one probability
    reaches ½, and the first loss is narrowed to 1e-7 by bisection. A loss that heals again within
    one step can be missed. The other options are those of `jn.robustness`.
    """
    check_range("grid_size", grid_size, 1)
    population, noise = Population.load(population), noises.get(noise)
    with jax.enable_x64(True):
        rows = Training(*population.arrays(np.float64))
        like = noise if noise.has_rate else noise.calibrated(rows, jnp.asarray(0.25))
        judge = Judge(population, like, loss, fit_intercept, ties, radius, time_limit)
        noise = judge.noise

        def at(rate: float) -> Noise:
            return noise.calibrated(rows, jnp.asarray(rate))

        top = noise.highest_rate(rows)
        if math.isinf(top):
            raise ValueError("Additive noise has no greatest rate to search up to.")
        if not top > 0:
            raise ValueError(f"The {noise.name} noise has only rates of 0, so no proportions.")
        kept = 0.0
        for lost in np.linspace(0, top * (1 - 1e-4), int(grid_size) + 1)[1:]:
            robust = judge.rule(at(lost)).robust
            if not robust:
                break
            kept = lost
        else:
            return math.inf
        while robust is not None and lost - kept > RESOLUTION:
            middle = (kept + lost) / 2
            if judge.rule(at(middle)).robust is False:
                lost = middle
            else:
                kept = middle
    # So close to 0, the tolerance on ties is all that held it.
    return math.nan if robust is None else float(lost) if lost > 100 * RESOLUTION else 0.0


def excess_map(
    population: Population | str,
    *,
    p1: ArrayLike | None = None,
    p2: ArrayLike | None = None,
    loss: Any = ZERO_ONE,
    fit_intercept: bool = True,
    ties: str | None = None,
    radius: float | None = None,
    time_limit: float = TIME_LIMIT,
) -> "pd.DataFrame":
    """The verdict under Asy-In noise at every pair of rates, for a population with two features.

    Each rate takes 0, 0.01, ..., 0.49 by default. The other options are those of `jn.robustness`.
    The columns are `p1`, `p2`, `robust` (missing if undecided), `excess_min` and `excess_max`.
    """
    import pandas as pd

    population = Population.load(population)
    if len(population.features) != 2:
        raise ValueError(
            f"An excess map needs 2 features, and {population.name} has {len(population.features)}."
        )
    grids = [np.arange(50) / 100 if rates is None else np.ravel(rates) for rates in (p1, p2)]
    for name, rates in zip(("p1", "p2"), grids, strict=True):
        check_range(name, rates, 0, 1)
        if not rates.size:
            raise ValueError(f"{name} must hold at least one rate.")
    with jax.enable_x64(True):
        judge = Judge(
            population,
            noises.AsyIn([rates.max() for rates in grids]),
            loss,
            fit_intercept,
            ties,
            radius,
            time_limit,
        )
        cells = [(a, b, *judge.rule(noises.AsyIn([a, b]))[:3]) for a in grids[0] for b in grids[1]]
    table = pd.DataFrame(cells, columns=["p1", "p2", "robust", "excess_min", "excess_max"])
    return table.astype({"robust": "boolean"})
