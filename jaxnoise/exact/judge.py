"""Definition 1 for one population and loss, under any number of noises."""

import functools
from typing import Any, NamedTuple

import numpy as np

from jaxnoise._checks import check_positive
from jaxnoise.exact import risk as risks
from jaxnoise.exact import surrogate, zero_one
from jaxnoise.exact.minimisers import Minimisers, Table
from jaxnoise.exact.population import TIES, Population
from jaxnoise.models.margins import Squared
from jaxnoise.noise.base import Noise

# An excess this small is none.
EXCESS_TOLERANCE = 1e-9
TIME_LIMIT = 20.0


class Ruling(NamedTuple):
    robust: bool | None
    excess_min: float
    excess_max: float
    noisy: Minimisers


def check_options(radius: float | None, time_limit: float | None) -> None:
    check_positive("radius", radius)
    check_positive("time_limit", time_limit)


class Judge:
    """Finds the clean minimisers once. Use it with float64 enabled.

    `like` is any of the noises to come: it is checked, and says which labels are the true ones.
    """

    def __init__(
        self,
        population: Any,
        like: Any,
        loss: Any,
        fit_intercept: bool,
        ties: str | None,
        radius: float | None,
        time_limit: float,
    ) -> None:
        self.population = Population.load(population)
        self.model = risks.get_loss(loss)
        self.ties = self.population.tie_rule(ties)
        self.tie = TIES[self.ties]
        check_options(radius, time_limit)
        self.within = surrogate.Hypotheses(bool(fit_intercept), float(radius or np.inf))
        self.time_limit = float(time_limit)
        if like is None:
            raise ValueError("A verdict needs a noise, such as sy-de:p=0.2.")
        noise: Any = risks.get_noise(self.population, like)
        self.noise = noise
        risks.plan(self.population, self.model, self.noise)
        points, labels, weights = self.population.arrays(np.float64)
        labels = np.asarray(noise.true_labels(points, labels))
        self.rows: Any = points, labels, weights
        self.clean = Table.merged(points, weights[:, None] * (labels[:, None] == (-1, 1)))

    @functools.cached_property
    def reference(self) -> Minimisers:
        return self.minimisers(None)

    def minimisers(self, noise: Noise | None) -> Minimisers:
        variables = risks.plan(self.population, self.model, noise)
        if isinstance(self.model, Squared):
            moments = risks.objective_moments(self.model, self.rows, noise, variables)
            return surrogate.by_moments(moments, self.clean, self.within, self.tie)
        train = self.clean
        if noise is not None:
            points, mass, spread = risks.distribution(self.rows, noise, variables)
            if spread is not None:
                raise ValueError(
                    "Additive noise leaves no finite population, so its verdict is exact only for "
                    "squared loss. For other losses use a risk surface or a sweep."
                )
            (surrogate if self.model else zero_one).check_size(int(np.asarray(mass).any(1).sum()))
            train = Table.merged(points, mass)
        if self.model is None:
            fit_intercept = self.within.fit_intercept
            return zero_one.minimisers(train, self.clean, fit_intercept, self.tie, self.time_limit)
        model = risks.informed(self.model, self.rows, noise)
        return surrogate.by_solver(model, train, self.clean, self.within, self.tie)

    def clean_risk(self, theta: np.ndarray | None) -> float:
        return np.nan if theta is None else self.clean.error(self.clean.signs(theta), self.tie)

    def rule(self, noise: Noise) -> Ruling:
        """The range of the excess over every pair of a clean and a noisy minimiser."""
        noisy, clean = self.minimisers(noise), self.reference
        low = self.clean_risk(noisy.least) - self.clean_risk(clean.greatest)
        high = self.clean_risk(noisy.greatest) - self.clean_risk(clean.least)
        low, high = (0.0 if abs(excess) <= EXCESS_TOLERANCE else excess for excess in (low, high))
        robust = None
        if not np.isnan(low) and clean.optimal and noisy.optimal:
            if self.ambiguous or not clean.complete:
                # With no one clean risk to match, only ranges that do not meet settle it.
                robust = False if clean.complete and (low > 0 or high < 0) else None
            elif low or high:
                robust = False
            elif noisy.complete:
                robust = True
        return Ruling(robust, low, high, noisy)

    @property
    def ambiguous(self) -> bool:
        """Whether the clean minimisers differ among themselves in clean risk."""
        least, greatest = map(self.clean_risk, (self.reference.least, self.reference.greatest))
        return greatest - least > EXCESS_TOLERANCE
