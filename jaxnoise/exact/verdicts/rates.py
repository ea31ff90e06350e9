"""Verdicts along a range of noise rates."""

import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxnoise import noise as noises
from jaxnoise.core.checks import check_range
from jaxnoise.core.keywords import whole
from jaxnoise.exact.losses import ZERO_ONE
from jaxnoise.exact.population import Population
from jaxnoise.exact.risk import columns_of
from jaxnoise.exact.surface import with_a_rate
from jaxnoise.exact.verdicts.excess import TIME_LIMIT, RobustnessTest
from jaxnoise.noise.base import Noise, exact
from jaxnoise.noise.calibrate import RATE_TOLERANCE
from jaxnoise.noise.combined import NoiseLike

if TYPE_CHECKING:
    import pandas as pd

RESOLUTION = 1e-7
# Rates this close below a breaking rate may be undecided: two minima there are equally good.
_DOUBT = 1e-3


def breaking_rate(
    population: Population | str,
    noise: NoiseLike,
    *,
    grid_size: int = 100,
    loss: Any = ZERO_ONE,
    fit_intercept: bool = True,
    ties: str | None = None,
    radius: float | None = None,
    time_limit: float = TIME_LIMIT,
    effort: int = 1,
) -> float:
    """The smallest rate at which robustness is lost: inf if it never is, NaN if undecided.

    The rate is a sweep's: the share expected to flip, with the noise's own rates, if it has any,
    giving the proportions. It is tried at `grid_size` even steps up to where any one probability
    reaches ½, and the first loss is narrowed to 1e-7 by bisection. A loss that heals again within
    one step can be missed. The other options are those of `jn.robustness`.
    """
    grid_size = whole("grid_size", grid_size, 1)
    population, noise = Population.load(population), noises.get(noise)
    with jax.enable_x64(True):
        rows = population.rows(np.float64)
        like = with_a_rate(population, noise, jnp.asarray(0.25))
        test = RobustnessTest(
            population=population,
            like=like,
            loss=loss,
            fit_intercept=fit_intercept,
            ties=ties,
            radius=radius,
            time_limit=time_limit,
            effort=effort,
        )
        noise = test.noise

        def at(rate: float) -> Noise:
            return noise.calibrated(rows, jnp.asarray(rate))

        top = exact(noise, "verdict").highest_rate(rows)
        if math.isinf(top):
            raise ValueError("Additive noise has no greatest rate to search up to.")
        if not top > 0:
            raise ValueError(f"The {noise.name} noise has only rates of 0, so no proportions.")
        steps = np.linspace(0, top * (1 - 1e-4), grid_size + 1)
        rate = test.consistently(
            lambda: _first_loss(lambda p: test.excess_under(at(p)).robust, steps)
        )
        if not math.isfinite(rate):
            return rate
        # Rows on a noise's boundary flip at any scale, which puts a floor under its rates.
        floor = float(at(max(rate, RESOLUTION)).expected_rate(rows))
        return floor if floor > rate + RATE_TOLERANCE else rate


def _first_loss(robust_at: Callable[[float], bool | None], steps: np.ndarray) -> float:
    for kept, lost in itertools.pairwise(steps):  # noqa: B007
        if not (robust := robust_at(lost)):
            break
    else:
        return math.inf
    if robust is None:
        return math.nan
    doubted = False
    while lost - kept > RESOLUTION:
        middle = (kept + lost) / 2
        robust = robust_at(middle)
        kept, lost = (kept, middle) if robust is False else (middle, lost)
        doubted |= robust is None
    if doubted and lost > _DOUBT and not robust_at(lost - _DOUBT):
        return math.nan
    # So close to 0, the tolerance on ties is all that held it.
    return float(lost) if lost > 100 * RESOLUTION else 0.0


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
    effort: int = 1,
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
        like = noises.AsyIn([rates.max() for rates in grids])
        test = RobustnessTest(
            population=population,
            like=like,
            loss=loss,
            fit_intercept=fit_intercept,
            ties=ties,
            radius=radius,
            time_limit=time_limit,
            effort=effort,
        )
        pairs = list(itertools.product(*grids))
        each = [noises.AsyIn(pair).bind(columns_of(test.population)) for pair in pairs]
        excesses = test.consistently(lambda: [test.excess_under(noise)[:3] for noise in each])
        cells = [(*pair, *excess) for pair, excess in zip(pairs, excesses, strict=True)]
    table = pd.DataFrame(cells, columns=["p1", "p2", "robust", "excess_min", "excess_max"])
    return table.astype({"robust": "boolean"})
