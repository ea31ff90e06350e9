"""One batch of a sweep's cells: drawn once, then fitted by each model at each rate."""

import math
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array, Device

from jaxnoise import models
from jaxnoise._checks import are_labels
from jaxnoise._compiling import compiled
from jaxnoise._grids import runs_of
from jaxnoise.batches import splits
from jaxnoise.batches.batch import over_lanes
from jaxnoise.batches.corruption import Corruption, Lane, NoisySplit, OracleFold
from jaxnoise.batches.cross_validation import INNER_FOLDS, folded
from jaxnoise.learners.base import FEWEST_POINTS, Candidate, Fitting, Outcome, Request
from jaxnoise.learners.linear import LinearCandidate, clean_boundaries
from jaxnoise.learners.sklearn import corrupt_on_host
from jaxnoise.linear.solvers import MAX_STEPS, sweep_factorises, system_for_sweep
from jaxnoise.linear.status import Status
from jaxnoise.linear.steps import CoastingTrustRegion, ContinuingTrustRegion, TrustRegion
from jaxnoise.linear.systems import System
from jaxnoise.models.base import Model
from jaxnoise.models.classes import for_classes
from jaxnoise.noise.calibrate import RATE_TOLERANCE, unreachable
from jaxnoise.runs.plan import Part
from jaxnoise.studies.sweep.chunks import Chunk
from jaxnoise.studies.sweep.series import Series
from jaxnoise.studies.tuning import Criterion

RATES_AT_ONCE = 8  # in each lane, for a fit in closed form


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
        chance = 1 - 1 / (sampler.data.class_count or 2)
        if misstate > 1 and max(self._look(k)[1].max() for k in self.rounds) >= chance:
            raise ValueError(
                f"With misstate={misstate:g} the models would be told of mean rates "
                f"of {chance:.3g} or more, which cannot be undone. Lower it, or the rates."
            )

    def first_cell(self) -> NoisySplit:
        """The rows of the first lane at its first rate, in NumPy."""
        noisy = corrupt_on_host(self.corruption, self._at(0), 0)
        expected = np.atleast_1d(noisy.expected_rate)
        valid = are_labels(noisy.train.y, self.series.noise.classes)
        self._check_delivered(self.repeats, self.rates[:1, 0], expected, np.asarray(valid))
        return noisy

    def fitted(
        self, candidate: Candidate, metrics: tuple[str, ...], criterion: Criterion | None
    ) -> Iterator[Part]:
        """One model's rows of the table: at each point of its grid, or at a criterion's best."""
        together = 1 if criterion else self._rates_at_once(candidate)
        for rounds in runs_of(self.rounds, together):
            lane, turn = np.nonzero(self.wanted[:, rounds])
            request = Request(metrics, wanted=lane.max() + 1)
            if criterion:
                outcomes = [self._tuned(candidate, criterion, rounds[0], request)]
            elif together == 1:
                outcomes = self._over_grid(candidate, self._at(rounds[0]), request)
            else:
                lanes = self._at(rounds[0] + np.arange(together))
                outcomes = self._over_grid(candidate, lanes, request)
            for outcome in outcomes:
                cells = (lane, turn) if together > 1 else lane
                outcome = {name: values[cells] for name, values in outcome.items()}
                rates = self.rates[lane, rounds[0] + turn]
                yield self._rows(candidate, self.repeats[lane], rates, outcome)

    def _at(self, rounds: int | np.ndarray) -> Lane:
        """The lanes with their rate in one round, or with those of several."""
        rates = self.rates.take(rounds, axis=1, mode="clip").astype(self.sampler.precision)
        return self.lanes._replace(rate=None if self.series.rates is None else rates)

    def _rates_at_once(self, candidate: Candidate) -> int:
        """Least squares on a shared table has the same XᵀX at every rate."""
        shared = self.series.rates is not None and self.sampler.shares_table(self.series.noise)
        direct = sweep_factorises(self.sampler.shape[0], self.sampler.shape[1] + 1)
        worthwhile = candidate.in_closed_form and shared and direct and self._on_cpu
        return RATES_AT_ONCE if worthwhile else 1

    def _system(self, model: Model) -> System:
        sampler, noise = self.sampler, self.series.noise
        rows, size = sampler.lane_rows(noise, self.size), sampler.shape[1] + 1
        return system_for_sweep(model, rows, size, own_tables=not sampler.shares_table(noise))

    def _newton(self, model: Model, along_beta: bool = False) -> TrustRegion:
        system = self._system(model)
        if not system.curvature_is_dear or (model.has_prior and not along_beta):
            return TrustRegion(system)
        return ContinuingTrustRegion(system) if model.has_prior else CoastingTrustRegion(system)

    def _default_boundaries(self) -> Array:
        """Logistic regression, with α = 1, on each lane's clean training rows."""
        sampler = self.sampler
        fitting = Fitting((1.0,), (1.0,), True, False, MAX_STEPS, None, sampler.precision, 0)
        model = for_classes(models.get("logistic"), sampler.data.class_count)
        logistic = LinearCandidate("boundary", model, fitting)
        learner = logistic.learner(lambda model: TrustRegion(self._system(model)), alone=True)
        return clean_boundaries(learner, sampler.scaler, self.lanes.train, self.lanes.truth)

    def _look(self, round_: int) -> tuple[np.ndarray, np.ndarray]:
        return jax.device_get(_labels_and_told_rate(self.corruption, self._at(round_)))

    def _over_grid(self, candidate: Candidate, lanes: Lane, request: Request) -> list[Outcome]:
        """A few points at a time, so that no grid compiles anything new."""
        outcomes = []
        for points in candidate.runs:
            learner = candidate.learner(self._newton, slice(points.start, points.stop))
            outcome = learner.run(self.corruption, lanes, request)
            outcomes.append(outcome | {"point": np.broadcast_to(points, outcome["status"].shape)})
        return outcomes

    def _tuned(
        self, candidate: Candidate, criterion: Criterion, round_: int, request: Request
    ) -> Outcome:
        """The outcome at the point that inner folds of the noisy training rows find best."""
        learner = candidate.learner(lambda model: self._newton(model, along_beta=True))
        lanes, y = self._at(round_), self._look(round_)[0]
        train, assigned = np.asarray(lanes.train.mass)[:, 0] > 0, np.empty(y.shape, int)
        for lane, repeat in enumerate(self.repeats):
            rng = splits.stream(self.sampler.seed, "inner folds", repeat)
            groups = self.sampler.groups(self.series.noise, self.size, repeat)
            assigned[lane] = splits.inner_folds(rng, y[lane], train[lane], INNER_FOLDS, groups)
        most = max(self.size, self.sampler.room[0])  # padded data sets share this program too
        room = math.ceil(most / INNER_FOLDS) if groups is None else most
        asked, folds = Request(criterion.metrics, request.wanted), []
        for fold in range(INNER_FOLDS):
            inner = folded(lanes, assigned != fold, assigned == fold, room)
            inner = inner._replace(held=OracleFold(inner.held)) if criterion.oracle else inner  # type: ignore[arg-type]
            folds.append(learner.run(self.corruption, inner, asked))
        stacked = {
            key: np.array([one[key] for one in folds]) for key in (criterion.metric, "status")
        }
        scores = criterion.scores(stacked, folds=0)

        # The next best stand by, in case all the training rows leave the best one unbounded.
        best = criterion.ranked(scores, candidate.grid).take(range(FEWEST_POINTS), 1, mode="clip")
        points = np.resize(best, (len(y), FEWEST_POINTS))
        asked = Request((*request.metrics, "one_class"), request.wanted, points)
        outcome = learner.run(self.corruption, lanes, asked)
        outcome |= {"point": best, "tuning_score": np.take_along_axis(scores, best, 1)}
        usable = ~np.isin(outcome["status"], (Status.UNBOUNDED, Status.NON_FINITE, Status.DIVERGED))
        chosen = np.arange(request.wanted), usable.argmax(1), None
        return {name: values[chosen] for name, values in outcome.items()}

    def _rows(
        self, candidate: Candidate, repeats: np.ndarray, rates: np.ndarray, outcome: Outcome
    ) -> Part:
        """From an outcome of (cells, points), if the noise did as it was asked."""
        expected = outcome.pop("expected_rate")[:, 0].astype(float)
        self._check_delivered(repeats, rates, expected, outcome.pop("labels_are_valid", np.ones(1)))
        points = outcome["status"].shape[1]
        part = {name: values.reshape(-1, *values.shape[2:]) for name, values in outcome.items()}
        part |= dict(zip(candidate.axes, candidate.grid[part.pop("point")].T, strict=True))
        part["rate"] = np.repeat(np.where(np.isnan(rates), expected, rates), points)
        return part | {"repeat": np.repeat(repeats, points)}

    def _check_delivered(
        self, repeats: np.ndarray, rates: np.ndarray, expected: np.ndarray, valid: np.ndarray
    ) -> None:
        """Refuse a rate that some repeat's rows cannot be given, and labels of no class."""
        noise = self.series.noise
        asked = np.where(np.isnan(rates), np.array(noise.written_rate, float), rates)
        if (missed := np.isfinite(asked) & ~(np.abs(expected - asked) <= RATE_TOLERANCE)).any():
            cell = int(missed.argmax())
            rows = f"repeat {repeats[cell]}'s {self.size} training rows"
            error = unreachable(noise.name, asked[cell], expected[cell], rows)
            raise ValueError(f"{error} Lower the rate, use more rows, or stratify.")
        if not valid.all():
            labels = f"0 to {noise.classes - 1}" if noise.classes else "-1 and +1"
            raise ValueError(f"The noise {noise.name} must return labels of {labels}.")


@compiled
def _labels_and_told_rate(corruption: Corruption, lanes: Lane) -> tuple[Array, Array]:
    """Each lane's noisy training labels, and the highest mean rate that its models are told."""

    def one(lane: Lane) -> tuple[Array, Array]:
        noisy = corruption.apply(lane)
        told = noisy.told
        return noisy.train.y, told.features.max(initial=0).clip((told.pos + told.neg) / 2)

    return over_lanes(one, lanes)
