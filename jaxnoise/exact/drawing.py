"""The numbers behind one drawing of surfaces, and verdicts that are checked against them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise.exact.grid_minima import minimiser_path, undercut
from jaxnoise.exact.losses import ZERO_ONE, Surrogate, get_loss
from jaxnoise.exact.population import Population
from jaxnoise.exact.surface import at_rates, axes_of, risk_surface
from jaxnoise.exact.verdicts.verdict import Verdict, robustness
from jaxnoise.noise.base import Noise


class Drawing(NamedTuple):
    population: Population
    noise: Noise  # as it was written
    rates: list[float] | None
    noises: list[Noise]  # at each rate, or else the one
    grid: tuple[np.ndarray, np.ndarray]
    over: Sequence[str]
    coef: Sequence[float] | None
    options: dict[str, Any]  # of `jn.robustness`
    clean: np.ndarray
    noisy: np.ndarray  # (noises, first, second)

    @staticmethod
    def of(
        population: Population,
        noise: Noise,
        rates: list[float] | None,
        grid: tuple[np.ndarray, np.ndarray],
        over: Sequence[str],
        coef: Sequence[float] | None,
        options: dict[str, Any],
    ) -> "Drawing":
        shared = {"over": over, "coef": coef, "loss": options["loss"], "ties": options.get("ties")}
        with jax.enable_x64(True):
            noises = [noise] if rates is None else at_rates(population, noise, rates)
            noisy = np.asarray(risk_surface(population, *grid, noise=noises, **shared))
            truth = noises[0].relabelled(population.rows(np.float64)).y
            true = dataclasses.replace(population, labels=truth)
            clean = np.asarray(risk_surface(true, *grid, **shared))
        return Drawing(
            population=population,
            noise=noise,
            rates=rates,
            noises=noises,
            grid=grid,
            over=over,
            coef=coef,
            options=options,
            clean=clean,
            noisy=noisy,
        )

    def fixed(self) -> dict[str, float]:
        """The parameters that are on neither axis, and the values at which they stay."""
        loss, count = get_loss(self.options["loss"]), len(self.population.features)
        axes = axes_of(self.population, loss, self.over)
        coef = self.coef or [1.0] * count
        held = {f"b{j + 1}": value for j, value in enumerate(coef) if j not in axes}
        if count not in axes and self.options.get("fit_intercept", True):
            held["c"] = 0.0
        learned = loss.learned().items()
        return held | {name: float(value) for name, value in learned if name not in axes}

    def path(self) -> np.ndarray:
        """A row for each rate: it, a minimiser's two parameters, and its clean and noisy risk."""
        first, second = self.grid
        places = minimiser_path([self.clean, *self.noisy])[1:]
        each = zip(self.rates or [math.nan], places, self.noisy, strict=True)
        return np.array(
            [(rate, first[i], second[j], self.clean[i, j], z[i, j]) for rate, (i, j), z in each]
        )

    def verdict(self, index: int) -> Verdict:
        """One noise's verdict. It is withdrawn if the grid does better within its own range."""
        verdict = robustness(self.population, self.noises[index], **self.options)
        if self.rates is not None:
            noise = f"{self.noise.spec} at rate {self.rates[index]:g}"
            verdict = dataclasses.replace(verdict, noise=noise)
        risks = {"clean": self.clean, "noisy": self.noisy[index]}
        if not (lower := undercut(verdict, risks)):
            return verdict
        searched = self._searched()
        if beaten := undercut(
            verdict, {k: np.where(searched, v, np.nan) for k, v in risks.items()}
        ):
            notes = (*verdict.notes, f"{beaten} Raise `effort` to widen its search.")
            return dataclasses.replace(verdict, robust=None, proven=False, notes=notes)
        where = "outside the verdict's range of classifiers"
        if verdict.loss == ZERO_ONE:
            where = "where a point is on or next to the boundary, which the verdict leaves out"
        return dataclasses.replace(verdict, notes=(*verdict.notes, f"{lower} That is {where}."))

    def _searched(self) -> np.ndarray:
        """Which points of the grid are among the classifiers that a verdict ranges over."""
        loss, inside = get_loss(self.options["loss"]), np.ones(self.clean.shape, bool)
        if not isinstance(loss, Surrogate):
            return ~inside  # a grid beats a 0-1 optimum only with scores at or next to 0
        coef = self.coef or [1.0] * len(self.population.features)
        theta: list[float | np.ndarray] = [*coef, 0.0]
        axes = axes_of(self.population, loss, self.over)
        for axis, values in zip(axes, np.ix_(*self.grid), strict=True):
            if isinstance(axis, str):
                inside &= values > 0  # λ and flip rates
            else:
                theta[axis] = values
        bounded = theta[:-1] if loss.model.bounded_below else theta
        radius = self.options.get("radius", math.inf)
        return inside & (sum(entry**2 for entry in bounded) <= radius**2)
