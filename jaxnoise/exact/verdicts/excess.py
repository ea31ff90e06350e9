"""Robustness, as in the attribute-noise paper's Definition 1, under any number of noises."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxnoise.core.checks import check, positive
from jaxnoise.core.compiling import compiled
from jaxnoise.core.keywords import check_switches, whole
from jaxnoise.core.rows import Rows
from jaxnoise.exact.losses import ExactLoss, Surrogate, get_loss
from jaxnoise.exact.population import TIES, Population
from jaxnoise.exact.risk import get_noise
from jaxnoise.exact.verdicts import ball, convex, nonconvex, symmetry, zero_one
from jaxnoise.exact.verdicts.minimisers import Minimisers, Question, WeightedPoints
from jaxnoise.models.loss import ModelLike
from jaxnoise.noise.base import Noise
from jaxnoise.noise.combined import NoiseLike
from jaxnoise.noise.distribution import Distribution, Moments, Variables
from jaxnoise.noise.labels import NoNoise

T = TypeVar("T")

# An excess this small is none.
EXCESS_TOLERANCE = 1e-9
TIME_LIMIT = 20.0


class Excess(NamedTuple):
    """The range of clean 0-1 risk that one noise adds, and whether that is robust."""

    robust: bool | None
    excess_min: float
    excess_max: float
    noisy: Minimisers
    by_symmetry: bool = False
    reason: str = ""


class Risk(NamedTuple):
    """What is minimised on one side."""

    loss: ExactLoss  # with the noise's rates
    distribution: WeightedPoints | Moments


def check_options(
    radius: float | None = None, time_limit: float | None = None, effort: int = 1
) -> None:
    check([positive("`radius`", radius), positive("`time_limit`", time_limit)])
    whole("`effort`", effort, 1)


class RobustnessTest:
    """Finds the clean minimisers once. Use it with float64 enabled.

    `like` is any of the noises to come: it is checked, and says which labels are the true ones.
    """

    def __init__(
        self,
        population: Population | str,
        like: NoiseLike,
        *,
        loss: ModelLike,
        fit_intercept: bool,
        ties: str | None,
        radius: float | None,
        time_limit: float,
        effort: int = 1,
    ) -> None:
        self.population = Population.load(population)
        self.ties = self.population.tie_rule(ties)
        self.loss = get_loss(loss, tie=TIES[self.ties])
        check_options(radius, time_limit, effort)
        check_switches(fit_intercept=fit_intercept)
        if like is None:
            raise ValueError("A verdict needs a noise, such as sy-de:p=0.2.")
        self.noise = get_noise(self.population, like)
        rows = self.population.rows(np.float64)
        labels: Any = np.asarray(self.noise.relabelled(rows).y)
        self.rows = rows.with_labels(labels)
        clean = WeightedPoints.merged(rows.X, rows.weights[:, None] * (labels[:, None] == (-1, 1)))
        self.question = Question(
            clean=clean,
            tie=TIES[self.ties],
            fit_intercept=bool(fit_intercept),
            radius=float(radius or np.inf),
            time_limit=float(time_limit),
            effort=int(effort),
        )

    def _risk(self, noise: Noise) -> Risk:
        variables = self.loss.variables(self.rows.X, noise)
        corrected, distribution = _corrected_and_distribution(
            self.loss, self.rows, noise, variables
        )
        if isinstance(distribution, Moments):
            return Risk(corrected, distribution)
        if distribution.sd is not None:
            raise ValueError(
                "Additive noise leaves no finite population, so its verdict is exact only for "
                "squared loss. For other losses use a risk surface or a sweep."
            )
        # Merging millions of points takes long, so too many are refused first.
        method = ball if isinstance(corrected, Surrogate) else zero_one
        method.check_size(int(np.asarray(distribution.weights).any(1).sum()))
        return Risk(corrected, WeightedPoints.merged(distribution.points, distribution.weights))

    @functools.cached_property
    def _clean(self) -> Risk:
        loss, distribution = _corrected_and_distribution(self.loss, self.rows, NoNoise(), ())
        return Risk(
            loss, distribution if isinstance(distribution, Moments) else self.question.clean
        )

    @functools.cached_property
    def reference(self) -> Minimisers:
        """The clean minimisers. A noisy one that does better on the clean risk replaces them."""
        return self._minimisers(self._clean, None)

    def _minimisers(self, risk: Risk, warm_start: np.ndarray | None) -> Minimisers:
        loss, distribution = risk
        if isinstance(distribution, Moments):
            return convex.by_moments(distribution, self.question)
        if not isinstance(loss, Surrogate):
            return zero_one.minimisers(distribution, self.question)
        if loss.convex:
            return convex.by_solver(loss.model, distribution, self.question)
        return nonconvex.minimisers(loss.model, distribution, self.question, warm_start)

    def _value(self, risk: Risk, point: np.ndarray) -> float:
        """The risk at a point, for a loss that is symmetric or not convex, and so not squared."""
        loss, distribution = risk
        assert isinstance(distribution, WeightedPoints)
        if isinstance(loss, Surrogate):
            return nonconvex.value_at(loss.model, distribution, self.question, point)
        return distribution.error(distribution.signs(point), self.question.tie)

    def excess_under(self, noise: Noise) -> Excess:
        """The range of the excess over every pair of a clean and a noisy minimiser."""
        risk = self._risk(noise)
        if excess := self._by_symmetry(risk):
            return excess
        noisy = self._minimisers(risk, self.reference.best)
        # Each side's minimiser is tried on the other, until neither gains.
        while noisy.best is not None and (
            self._value(self._clean, noisy.best) < self.reference.lowest - nonconvex.SAME_MINIMUM
        ):
            before, self.reference = self.reference, self._minimisers(self._clean, noisy.best)
            noisy = min(noisy, self._minimisers(risk, self.reference.best), key=lambda m: m.lowest)
            if not self.reference.lowest < before.lowest:
                break
        return self._compared(self.reference, noisy)

    def _compared(self, clean: Minimisers, noisy: Minimisers) -> Excess:
        clean_risk = self.question.clean_risk
        low = clean_risk(noisy.least) - clean_risk(clean.greatest)
        high = clean_risk(noisy.greatest) - clean_risk(clean.least)
        low, high = (0.0 if abs(excess) <= EXCESS_TOLERANCE else excess for excess in (low, high))
        robust, apart = None, low > 0 or high < 0
        if not np.isnan(low) and clean.optimal and noisy.optimal:
            if self.ambiguous or not clean.complete:
                # With no one clean risk to match, only ranges that do not meet settle it.
                robust = False if clean.complete and apart else None
            elif low or high:
                robust = False
            elif noisy.complete:
                robust = True
        reason = ""
        if robust is False and not (clean.convincing and noisy.convincing):
            reason = (
                "The minimisers found differ in clean 0-1 risk, but the search was too narrow to "
                "rule out lower ones. Raise `effort` to widen it."
            )
        elif robust is False and noisy.local and not apart:
            reason = "Minima too close in noisy risk to tell apart differ in clean 0-1 risk."
        return Excess(
            robust=None if reason else robust,
            excess_min=low,
            excess_max=high,
            noisy=noisy,
            reason=reason,
        )

    def _by_symmetry(self, risk: Risk) -> Excess | None:
        if not isinstance(risk.distribution, WeightedPoints):
            return None
        symmetric, of_margin = map(bool, symmetry.shape_of(self._clean.loss, risk.loss))
        if not symmetric:
            return None
        mirrored = of_margin and not self.question.fit_intercept
        factor = symmetry.net_factor(self.question.clean, risk.distribution, mirrored)
        if not factor > EXCESS_TOLERANCE:
            return None
        clean = self.reference
        optimum = np.nan if clean.least is None else self._value(risk, clean.least)
        reason = (
            f"The loss is symmetric, so the noisy risk is {factor:.6g} times the clean one plus a "
            "constant: it ranks all classifiers alike."
        )
        return Excess(
            robust=True,
            excess_min=0.0,
            excess_max=0.0,
            noisy=dataclasses.replace(clean, optimum=optimum),
            by_symmetry=True,
            reason=reason,
        )

    def consistently(self, excesses: Callable[[], T]) -> T:
        """`excesses()`, run again for as long as one of them finds better clean minimisers."""
        while True:
            before, result = self.reference, excesses()
            if not self.reference.lowest < before.lowest:
                return result

    @property
    def ambiguous(self) -> bool:
        """Whether the clean minimisers differ among themselves in clean risk."""
        least, greatest = self.clean_risks
        return greatest - least > EXCESS_TOLERANCE

    @property
    def clean_risks(self) -> tuple[float, float]:
        clean_risk = self.question.clean_risk
        return clean_risk(self.reference.least), clean_risk(self.reference.greatest)


@functools.partial(compiled, static=["variables"])
def _corrected_and_distribution(
    loss: ExactLoss, rows: Rows, noise: Noise, variables: Variables
) -> tuple[ExactLoss, Distribution | Moments]:
    corrected = loss.with_rates_of(rows, noise)
    return corrected, corrected.distribution(rows, noise, variables)
