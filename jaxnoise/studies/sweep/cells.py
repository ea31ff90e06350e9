"""One batch of a sweep's cells: drawn once, then fitted by each model at each rate."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, Device

from jaxnoise.core.blocks import runs_of
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.engine import splits
from jaxnoise.engine.corruption import Corruption, Lane, NoiseDraw, Split, Test
from jaxnoise.engine.cross_validation import INNER_FOLDS, fold, labels_by_lane
from jaxnoise.engine.lanes import ByRate, unmarked
from jaxnoise.engine.learners.base import BeforeNoise, Learner, Outcome, Request
from jaxnoise.engine.learners.linear import logistic_path
from jaxnoise.engine.tuning import Criterion, tuned
from jaxnoise.noise.calibrate import RATE_TOLERANCE, unreachable
from jaxnoise.runs.plan import Part
from jaxnoise.studies.sweep.chunks import Chunk
from jaxnoise.studies.sweep.series import Series

RATES_AT_ONCE = 8  # in each lane, for a fit in closed form


class Round(NamedTuple):
    """One draw of the noise in every lane, at one rate or at several, which all the models fit."""

    lanes: Lane  # as they were before it
    split: Split
    cells: tuple[np.ndarray, ...]  # the index of those that are wanted: lanes, and then any rates
    columns: Part  # what the table says of each of those

    @property
    def wanted_lanes(self) -> int:
        return self.cells[0].max() + 1


class Cells:
    """Each lane holds one repeat, and takes one rate in each round.

    A few repeats fill the lanes with copies, which share out the rates.
    """

    def __init__(
        self, series: Series, chunk: Chunk, repeats: Sequence[int], device: Device
    ) -> None:
        sampler = series.sampler
        self.sampler, self.series, self.size = sampler, series, chunk.size
        self.corruption = Corruption(sampler.scaler, series.noise, series.misstate)
        self._on_cpu = device.platform == "cpu"  # an accelerator has lanes enough for every rate
        self._memory: dict[Any, Any] = {}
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
        self, learners: Mapping[int, tuple[Learner, Criterion | None]], metrics: tuple[str, ...]
    ) -> Iterator[tuple[int, Part]]:
        """Each model's rows of the table: at each point of its grid, or at a criterion's best."""
        together = {
            index: 1 if criterion else self._rates_at_once(learner)
            for index, (learner, criterion) in learners.items()
        }
        for count in dict.fromkeys(together.values()):
            for rounds in runs_of(self.rounds, count):
                round_ = self.round(rounds, count)
                for index, (learner, criterion) in learners.items():
                    if together[index] == count:
                        outcome = self._outcome(learner, criterion, metrics, round_)
                        yield index, self._rows(round_, outcome)

    def round(self, rounds: range, at_once: int = 1) -> Round:
        """With several rates `at_once`, each lane takes those of all these rounds."""
        lane, turn = np.nonzero(self.wanted[:, rounds])
        cells = (lane, turn) if at_once > 1 else (lane,)
        lanes = self._at(rounds[0] + np.arange(at_once) if at_once > 1 else rounds[0])
        drawn = self.corruption.draw(lanes)
        columns = {name: np.asarray(each)[cells] for name, each in unmarked(drawn.columns).items()}
        rates, expected = self.rates[lane, rounds[0] + turn], columns.pop("expected_rate")
        self._check_delivered(self.repeats[lane], rates, expected, unmarked(drawn))
        columns |= {
            "rate": np.where(np.isnan(rates), expected, rates),
            "repeat": self.repeats[lane],
        }
        own_rates = [
            np.array(rate, self.sampler.precision) for rate in self.series.test_rates or ()
        ]
        split = self.corruption.split(lanes, drawn, own_rates or [lanes.rate])
        if self.series.checked is not None:
            split = split.with_checked(self._checked)
        return Round(lanes=lanes, split=split, cells=cells, columns=columns)

    @functools.cached_property
    def _checked(self) -> np.ndarray:
        noise, count = self.series.noise, self.series.checked or 0
        return np.array([self.sampler.checked(noise, self.size, at, count) for at in self.repeats])

    def _at(self, rounds: int | np.ndarray) -> Lane:
        """The lanes with their rate in one round, or with those of several."""
        rates = self.rates.take(rounds, axis=1, mode="clip").astype(self.sampler.precision)
        rate = ByRate(rates) if np.ndim(rounds) else rates
        return self.lanes._replace(rate=None if self.series.rates is None else rate)

    def _rates_at_once(self, learner: Learner) -> int:
        """Least squares on a shared table has the same XᵀX at every rate."""
        work = self.sampler.workload(self.series.noise, self.size)
        solver, shared = learner.solver(work), self.series.rates and work.table == "shared"
        worthwhile = (
            learner.takes_several_rates and solver and solver.closed_form and work.factorises
        )
        return RATES_AT_ONCE if worthwhile and shared and self._on_cpu else 1

    def _outcome(
        self, learner: Learner, criterion: Criterion | None, metrics: tuple[str, ...], round_: Round
    ) -> Outcome:
        request = Request(
            metrics=metrics,
            lanes=round_.wanted_lanes,
            work=self.sampler.workload(self.series.noise, self.size, along_beta=bool(criterion)),
            before_noise=BeforeNoise(
                corruption=self.corruption,
                lanes=round_.lanes,
                X=self.sampler.data.X,
                memory=self._memory,
            ),
        )
        if criterion is None:
            return learner.run(round_.split, request)
        return tuned(
            learner, criterion, self._folds(round_, criterion.oracle), round_.split, request
        )

    def _folds(self, round_: Round, oracle: bool) -> Iterator[Split]:
        """Stratified by the noisy labels. An `oracle` scores the rows from before the noise."""
        split, sampler = round_.split, self.sampler
        y, train = (
            labels_by_lane(split.train)[:, 0],
            np.asarray(split.train.label_weights)[:, 0] > 0,
        )
        assigned = np.empty(y.shape, int)
        for lane, repeat in enumerate(self.repeats):
            rng = splits.stream(sampler.seed, "inner folds", repeat)
            groups = sampler.groups(self.series.noise, self.size, repeat)
            assigned[lane] = splits.inner_folds(rng, y[lane], train[lane], INNER_FOLDS, groups)
        # Padded data sets and other training sizes share the scoring program too.
        size = math.ceil(y.shape[1] / INNER_FOLDS) if groups is None else y.shape[1]
        scored = Test(split.train, split.errors)
        if oracle:
            scored = Test(_with_labels(round_.lanes.train, split.truth))
        for number in range(INNER_FOLDS):
            yield fold(split, assigned != number, assigned == number, scored, size)

    def _rows(self, round_: Round, outcome: Outcome) -> Part:
        """A row for each test rate and `point` that the outcome has of each cell."""
        shape = outcome["status"].shape
        outcome = {"point": np.broadcast_to(np.arange(shape[-1]), shape)} | outcome
        if self.series.test_rates:
            outcome["test_rate"] = np.broadcast_to(np.array(self.series.test_rates)[:, None], shape)
        cells = {name: values[round_.cells] for name, values in outcome.items()}
        part = {name: values.reshape(-1, *values.shape[3:]) for name, values in cells.items()}
        each_cell = math.prod(shape[-2:])
        return part | {
            name: np.repeat(values, each_cell) for name, values in round_.columns.items()
        }

    def _default_boundaries(self) -> Array:
        """(coef, intercept) of logistic regression, with α = 1, on each lane's true labels."""
        train = _with_labels(self.lanes.train, self.lanes.truth)
        work = self.sampler.workload(self.series.noise, self.size)
        theta: Any = logistic_path(train, work, alphas=(1.0,))
        return theta.reshape(len(theta), *train.classes.score_shape, -1)

    def _check_delivered(
        self, repeats: np.ndarray, rates: np.ndarray, expected: np.ndarray, drawn: NoiseDraw
    ) -> None:
        """Refuse a rate that cannot be given or cannot be undone, and labels of no class."""
        noise, classes = self.series.noise, self.sampler.classes
        asked = np.where(np.isnan(rates), np.array(noise.stated_rate, float), rates)
        if (missed := np.isfinite(asked) & ~(np.abs(expected - asked) <= RATE_TOLERANCE)).any():
            cell = int(missed.argmax())
            rows = f"repeat {repeats[cell]}'s {self.size} training rows"
            error = unreachable(noise.name, asked[cell], expected[cell], rows)
            raise ValueError(f"{error} Lower the rate, use more rows, or stratify.")
        if not np.asarray(drawn.labels_are_valid).all():
            raise ValueError(
                f"The noise {noise.name} must return labels of {classes.codes_in_words}."
            )
        if (misstate := self.series.misstate) > 1:
            given, chance = jax.device_get(drawn.rates), 1 - 1 / classes.count
            flips = 1 - np.diagonal(given.transition, axis1=-2, axis2=-1).mean(-1)
            if max(given.features.max(initial=0), flips.max()) >= chance - 1e-9:
                raise ValueError(
                    f"With misstate={misstate:g} the models would be given mean rates "
                    f"of {chance:.3g} or more, which cannot be undone. Lower it, or the rates."
                )


def _with_labels(rows: Rows, y: Array) -> Rows:
    labels = np.broadcast_to(np.asarray(unmarked(y))[..., None, :], rows.label_weights.shape)
    return replace(rows, labels=labels)
