"""One batch of a forecast's cells, and the reasons to doubt each."""

import enum
import functools
from typing import cast

import numpy as np

from jaxnoise.engine.learners.base import Candidate, Outcome, Request, side_by_side
from jaxnoise.engine.learners.forecast import FORECAST_METRICS, SAMPLES, Law, forecasts
from jaxnoise.engine.learners.linear import LinearCandidate
from jaxnoise.engine.learners.varied import Varied
from jaxnoise.linear.status import Status
from jaxnoise.runs.plan import Part
from jaxnoise.studies.sweep.cells import Cells, Round
from jaxnoise.studies.tuning import Criterion

ROWS_A_PARAMETER = 10


class Flag(enum.Enum):
    """Why a forecast is doubtful or empty, from the mildest reason to the gravest."""

    OK = "the normal approximation applies"
    CLEAN_FAILED = "the clean fit did not converge, so the bias is doubtful; see clean_status"
    NON_CONVEX = "the loss is not known to be convex, so a draw may find another minimum"
    FEW_ROWS = (
        f"there are under {ROWS_A_PARAMETER} training rows a parameter, so the forecast is rough"
    )
    UNBOUNDED_LOSS = "the loss has no floor, so a separable set's forecast can be far too low"
    SINGULAR = "the Hessian is singular, so the forecast is doubtful or empty; raise alpha"
    ONE_HOT = "the noise on one-hot columns has too many outcomes to list, so there is no forecast"
    KINK = "the loss has a kink, so there is no normal approximation and no forecast"
    NOT_CONVERGED = "the limit did not converge, so there is no forecast; see status"
    NO_LIMIT = "the noise has too many outcomes to list, so only squared loss has a limit"

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def code(self) -> int:
        return list(Flag).index(self)


def variants_of(candidate: Candidate) -> tuple[Candidate, ...]:
    return candidate.variants if isinstance(candidate, Varied) else (candidate,)


class ForecastCells(Cells):
    def _fitted(
        self,
        candidate: Candidate,
        metrics: tuple[str, ...],
        criterion: Criterion | None,
        round_: Round,
    ) -> Part:
        noise, X = self.series.noise, self.sampler.data.X
        law = Law.of(noise, candidate.model, X, self.sampler.lane_rows(noise, self.size))
        request = Request(metrics, round_.wanted, self._newton)

        def outcome(clean: bool) -> Outcome:
            variants = cast(tuple[LinearCandidate, ...], variants_of(candidate))
            given = law, self.corruption, round_.lanes, request, clean
            return side_by_side([forecasts(variant, *given) for variant in variants])

        # The fit to the true labels scores the same at every rate, unless the test rows are noisy.
        if candidate.name not in self._clean or self.sampler.corrupt_test:
            self._clean[candidate.name] = outcome(clean=True)
        clean = {name: rows[: round_.wanted] for name, rows in self._clean[candidate.name].items()}
        found = outcome(clean=law.form == "out of reach")
        found |= {f"clean_{name}": clean[f"limit_{name}"] for name in FORECAST_METRICS}
        found |= {"clean_status": clean["status"], "clean_sample": clean[SAMPLES[0]]}
        part = self._rows(candidate, round_, found)
        flag = self._flags(part, candidate, law)
        return _without_baseless(part, flag) | {"flag": flag}

    @functools.cached_property
    def _clean(self) -> dict[str, Outcome]:
        return {}

    def _rates_at_once(self, candidate: Candidate) -> int:
        return 1

    def _flags(self, part: Part, candidate: Candidate, law: Law) -> np.ndarray:
        """The code of each cell's gravest flag."""
        model, features = candidate.model, len(self.sampler.data.features)
        parameters = features + candidate.fitting.fit_intercept + len(model.initial_raw())
        holds = {
            Flag.CLEAN_FAILED: part["clean_status"] != Status.CONVERGED,
            Flag.NON_CONVEX: not model.convex,
            Flag.FEW_ROWS: self.size < ROWS_A_PARAMETER * parameters,
            Flag.UNBOUNDED_LOSS: model.corrects_labels and not model.bounded_below,
            Flag.SINGULAR: part.pop("singular"),
            Flag.ONE_HOT: law.form == "centres" and law.has_one_hot,
            Flag.KINK: not model.smooth,
            Flag.NOT_CONVERGED: part["status"] != Status.CONVERGED,
            Flag.NO_LIMIT: law.form == "out of reach",
        }
        return functools.reduce(np.maximum, (flag.code * where for flag, where in holds.items()))


def _without_baseless(part: Part, flag: np.ndarray) -> Part:
    """With NaN for the numbers that have no footing."""
    forecast = (*(f"forecast_{name}" for name in FORECAST_METRICS), *SAMPLES)
    no_limit = (flag == Flag.NO_LIMIT.code) | ~np.isfinite(part["objective"])
    for prefixes, empty in (
        (forecast, flag > Flag.SINGULAR.code),
        (("limit_", "param_", "lam", "objective", "coefficients"), no_limit),
        (("clean_sample",), part["clean_status"] != Status.CONVERGED),
        (
            tuple(f"clean_{name}" for name in FORECAST_METRICS),
            part["clean_status"] == Status.NON_FINITE,
        ),
    ):
        names = [name for name in part if name.startswith(prefixes)]
        part |= {name: np.where(empty, np.nan, part[name].T).T for name in names}
    return part
