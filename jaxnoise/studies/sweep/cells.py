"""One batch of a sweep's cells: drawn once, then fitted by each model at each rate."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, Device

from jaxnoise import models
from jaxnoise.core.grids import runs_of
from jaxnoise.engine import splits
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Corruption, Drawn, Lane, Split
from jaxnoise.engine.cross_validation import INNER_FOLDS, fold, held_out, no_flips
from jaxnoise.engine.lanes import ByRate, unmarked
from jaxnoise.engine.learners.base import Candidate, Fitting, Outcome, Request, side_by_side
from jaxnoise.engine.learners.linear import LinearCandidate
from jaxnoise.linear.path import Solution
from jaxnoise.linear.solvers import MAX_STEPS, sweep_factorises, system_for_sweep
from jaxnoise.linear.status import Status
from jaxnoise.linear.steps import CoastingTrustRegion, ContinuingTrustRegion, TrustRegion
from jaxnoise.models.base import Model
from jaxnoise.models.classes import for_classes
from jaxnoise.noise.calibrate import RATE_TOLERANCE, unreachable
from jaxnoise.runs.plan import Part
from jaxnoise.studies.sweep.chunks import Chunk
from jaxnoise.studies.sweep.series import Series
from jaxnoise.studies.tuning import Criterion

RATES_AT_ONCE = 8  # in each lane, for a fit in closed form
MOST_CHOICES = 4  # of a grid's best points, that are tried until one has a minimum
_NO_MINIMUM = (Status.UNBOUNDED, Status.NON_FINITE, Status.DIVERGED)


class Round(NamedTuple):
    """One draw of the noise in every lane, at one rate or at several, which all the models fit."""

    lanes: Lane
    drawn: Drawn
    cells: tuple[np.ndarray, ...]  # the index of those that are wanted: lanes, and then any rates
    columns: Part  # what the table says of each of those

    @property
    def wanted(self) -> int:
        return self.cells[0].max() + 1

    @property
    def split(self) -> Split:
        return self.drawn.split(self.lanes)


def _with_labels(rows: Batch, y: Array) -> Batch:
    labels: Any = np.broadcast_to(np.asarray(unmarked(y))[..., None, :], rows.mass.shape)
    return rows._replace(labels=labels)


class Cells:
    """Each lane holds one repeat, and takes one rate in each round.

    A few repeats fill the lanes with copies, which share out the rates.
    """

    def __init__(self, series: Series, chunk: Chunk, repeats: range, device: Device) -> None:
        sampler, misstate = series.sampler, series.misstate
        self.sampler, self.series, self.size = sampler, series, chunk.size
        self.corruption = Corruption(sampler.scaler, series.noise, misstate)
        self._on_cpu = device.platform == "cpu"  # an accelerator has lanes enough for every rate
        copies = chunk.lanes // len(repeats)
        copy, repeat = np.divmod(np.arange(chunk.lanes), len(repeats))
        position = copy[:, None] + np.arange(0, len(chunk.rates), copies)
        self.repeats = np.array(repeats)[repeat]
        # Both are (lanes, rounds). A rate is NaN where the noise stands as written.
        self.rates = np.take(series.rates or [math.nan], chunk.rates).take(position, mode="clip")
        self.wanted = (copy[:, None] < copies) & (position < len(chunk.rates))
        self.rounds = range(self.rates.shape[1])

        self.lanes = sampler.lanes(series.noise, self.size, self.repeats.tolist(), device)
        if series.noise.needs_boundary and sampler.data.boundary is None:
            self.lanes = self.lanes._replace(boundary=self._default_boundaries())

    def fitted(
        self, models: Mapping[int, tuple[Candidate, Criterion | None]], metrics: tuple[str, ...]
    ) -> Iterator[tuple[int, Part]]:
        """Each model's rows of the table: at each point of its grid, or at a criterion's best."""
        together = {
            index: 1 if criterion else self._rates_at_once(candidate)
            for index, (candidate, criterion) in models.items()
        }
        for count in dict.fromkeys(together.values()):
            for rounds in runs_of(self.rounds, count):
                round_ = self.round(rounds, count)
                for index, (candidate, criterion) in models.items():
                    if together[index] == count:
                        yield index, self._fitted(candidate, metrics, criterion, round_)

    def round(self, rounds: range, room: int = 1) -> Round:
        """With `room` for several rates, each lane takes those of all these rounds at once."""
        lane, turn = np.nonzero(self.wanted[:, rounds])
        cells = (lane, turn) if room > 1 else (lane,)
        lanes = self._at(rounds[0] + np.arange(room) if room > 1 else rounds[0])
        drawn = self.corruption.run(lanes)
        columns = {name: np.asarray(rates)[cells] for name, rates in unmarked(drawn.rates).items()}
        rates, expected = self.rates[lane, rounds[0] + turn], columns.pop("expected_rate")
        self._check_delivered(self.repeats[lane], rates, expected, unmarked(drawn))
        columns["rate"] = np.where(np.isnan(rates), expected, rates)
        return Round(lanes, drawn, cells, columns | {"repeat": self.repeats[lane]})

    def _fitted(
        self,
        candidate: Candidate,
        metrics: tuple[str, ...],
        criterion: Criterion | None,
        round_: Round,
    ) -> Part:
        if criterion:
            return self._rows(candidate, round_, self._tuned(candidate, metrics, criterion, round_))
        request = Request(metrics, round_.wanted, self._newton)
        return self._rows(candidate, round_, candidate.run(round_.split, request))

    def _at(self, rounds: int | np.ndarray) -> Lane:
        """The lanes with their rate in one round, or with those of several."""
        rates = self.rates.take(rounds, axis=1, mode="clip").astype(self.sampler.precision)
        rate = ByRate(rates) if np.ndim(rounds) else rates
        return self.lanes._replace(rate=None if self.series.rates is None else rate)

    def _rates_at_once(self, candidate: Candidate) -> int:
        """Least squares on a shared table has the same XᵀX at every rate."""
        shared = self.series.rates and self.sampler.shares_table(self.series.noise, self.size)
        direct = sweep_factorises(self.sampler.shape[0], self.sampler.shape[1] + 1)
        worthwhile = candidate.in_closed_form and shared and direct and self._on_cpu
        return RATES_AT_ONCE if worthwhile else 1

    def _newton(self, model: Model, along_beta: bool = False) -> TrustRegion:
        sampler, noise = self.sampler, self.series.noise
        rows, size = sampler.lane_rows(noise, self.size), sampler.shape[1] + 1
        system = system_for_sweep(model, rows, size, not sampler.shares_table(noise, self.size))
        if not system.curvature_is_dear or (model.has_prior and not along_beta):
            return TrustRegion(system)
        return ContinuingTrustRegion(system) if model.has_prior else CoastingTrustRegion(system)

    def _default_boundaries(self) -> Array:
        """(coef, intercept) of logistic regression, with α = 1, on each lane's true labels."""
        sampler, lanes, count = self.sampler, self.lanes, len(self.repeats)
        classes, size = sampler.data.class_count, sampler.shape[1] + 1
        fitting = Fitting((1.0,), (1.0,), True, False, MAX_STEPS, None, sampler.precision, 0)
        model = for_classes(models.get("logistic"), classes)
        logistic = LinearCandidate("boundary", model, fitting)
        train = _with_labels(lanes.train, lanes.truth)
        split = Split(train, lanes.test, no_flips(train, classes), lanes.truth)
        schedules = logistic.schedules([range(1)] * count, [False] * count)
        fits = logistic.fitted(logistic.learner(self._newton), split, schedules)
        theta = Solution.unpack(jax.device_get(fits.solutions)[:, 0]).theta
        return theta.reshape(count, classes, size) if classes else theta

    def _tuned(
        self, candidate: Candidate, metrics: tuple[str, ...], criterion: Criterion, round_: Round
    ) -> Outcome:
        """The outcome at the point that inner folds of the noisy training rows find best."""
        newton = functools.partial(self._newton, along_beta=True)
        request = Request(criterion.metrics, round_.wanted, newton, rough=True)
        folds = [candidate.run(one, request) for one in self._folds(round_, criterion.oracle)]
        found = {key: np.array([one[key] for one in folds]) for key in (criterion.metric, "status")}
        scores = criterion.scores(found, folds=0)

        # The next best stand by, in case all the training rows leave the best one with no minimum.
        tried, usable = [], []
        for points in criterion.ranked(scores, candidate.grid).T[:MOST_CHOICES, :, None]:
            chosen = np.resize(points, len(self.repeats))
            request = Request((*metrics, "one_class"), round_.wanted, newton, chosen)
            outcome = candidate.run(round_.split, request)
            tried.append(
                outcome | {"point": points, "tuning_score": np.take_along_axis(scores, points, 1)}
            )
            usable.append(~np.isin(outcome["status"][:, 0], _NO_MINIMUM))
            if np.any(usable, 0).all():
                break
        first = np.arange(round_.wanted), np.argmax(usable, 0), None
        return {name: values[first] for name, values in side_by_side(tried).items()}

    def _folds(self, round_: Round, oracle: bool) -> Iterator[Split]:
        """Stratified by the noisy labels. An `oracle` scores the rows from before the noise."""
        split, sampler = round_.split, self.sampler
        y, train = np.asarray(split.train.labels)[:, 0], np.asarray(split.train.mass)[:, 0] > 0
        assigned = np.empty(y.shape, int)
        for lane, repeat in enumerate(self.repeats):
            rng = splits.stream(sampler.seed, "inner folds", repeat)
            groups = sampler.groups(self.series.noise, self.size, repeat)
            assigned[lane] = splits.inner_folds(rng, y[lane], train[lane], INNER_FOLDS, groups)
        # Padded data sets and other training sizes share the scoring program too.
        room = math.ceil(y.shape[1] / INNER_FOLDS) if groups is None else y.shape[1]
        scored = _with_labels(round_.lanes.train, split.truth) if oracle else split.train
        for number in range(INNER_FOLDS):
            test = held_out(scored, assigned == number, room)
            yield split._replace(train=fold(split.train, assigned != number), test=test)

    def _rows(self, candidate: Candidate, round_: Round, outcome: Outcome) -> Part:
        """A row for each point that the outcome has of each cell. By default it has them all."""
        shape = outcome["status"].shape
        outcome = {"point": np.broadcast_to(np.arange(shape[-1]), shape)} | outcome
        cells = {name: values[round_.cells] for name, values in outcome.items()}
        part = {name: values.reshape(-1, *values.shape[2:]) for name, values in cells.items()}
        part |= dict(zip(candidate.axes, candidate.grid[part.pop("point")].T, strict=True))
        return part | {name: np.repeat(each, shape[-1]) for name, each in round_.columns.items()}

    def _check_delivered(
        self, repeats: np.ndarray, rates: np.ndarray, expected: np.ndarray, drawn: Drawn
    ) -> None:
        """Refuse a rate that cannot be given or cannot be undone, and labels of no class."""
        noise = self.series.noise
        asked = np.where(np.isnan(rates), np.array(noise.written_rate, float), rates)
        if (missed := np.isfinite(asked) & ~(np.abs(expected - asked) <= RATE_TOLERANCE)).any():
            cell = int(missed.argmax())
            rows = f"repeat {repeats[cell]}'s {self.size} training rows"
            error = unreachable(noise.name, asked[cell], expected[cell], rows)
            raise ValueError(f"{error} Lower the rate, use more rows, or stratify.")
        if not np.asarray(drawn.labels_are_valid).all():
            labels = f"0 to {noise.classes - 1}" if noise.classes else "-1 and +1"
            raise ValueError(f"The noise {noise.name} must return labels of {labels}.")
        if (misstate := self.series.misstate) > 1:
            told, chance = jax.device_get(drawn.told), 1 - 1 / (noise.classes or 2)
            if max(told.features.max(initial=0), (told.pos + told.neg).max() / 2) >= chance:
                raise ValueError(
                    f"With misstate={misstate:g} the models would be told of mean rates "
                    f"of {chance:.3g} or more, which cannot be undone. Lower it, or the rates."
                )
