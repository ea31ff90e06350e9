"""The plan of a sweep."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jax import Array

from jaxnoise import models
from jaxnoise._compiling import compiled, programs
from jaxnoise.batches import layout, splits
from jaxnoise.batches.batch import over_lanes
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.batches.cross_validation import INNER_FOLDS, best_points, folded, merit
from jaxnoise.batches.draws import Sampler
from jaxnoise.batches.metrics import METRICS
from jaxnoise.data import Dataset
from jaxnoise.learners.base import FEWEST_POINTS, Candidate, Fitting, Newton, Outcome, Request
from jaxnoise.learners.linear import LinearCandidate, clean_boundaries
from jaxnoise.linear.solvers import MAX_STEPS, system_for_sweep
from jaxnoise.linear.status import Status
from jaxnoise.linear.steps import CoastingTrustRegion, ContinuingTrustRegion, TrustRegion
from jaxnoise.models.base import Model
from jaxnoise.noise.base import Noise
from jaxnoise.noise.calibrate import RATE_TOLERANCE, unreachable
from jaxnoise.runs.plan import Part, join, runs_of, whole_table

COLUMNS = (
    *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta", "realized_rate"),
    *METRICS,
    *("lam", "objective", "status", "steps", "positive"),
)
BATCHES = 8  # in a chunk, by default
FEW_CHUNKS = 4  # with fewer, each model gets chunks of its own, to keep the cores busy
RATES_AT_ONCE = 8  # in each lane, for a fit in closed form


class Series(NamedTuple):
    """One noise and its rates; with None, the noise stands as written."""

    name: str
    noise: Noise
    rates: tuple[float, ...] | None

    @property
    def settings(self) -> int:
        return len(self.rates or [None])


class Chunk(NamedTuple):
    series: int
    size: int
    repeats: range
    rates: range  # positions in the series' list
    models: tuple[int, ...]
    lanes: int


class Cells(NamedTuple):
    """A batch. Each lane holds one repeat, and takes one rate in each round."""

    lanes: Lane
    repeats: np.ndarray  # (lanes,)
    rates: np.ndarray  # (lanes, rounds); NaN where the noise stands as written
    wanted: np.ndarray  # (lanes, rounds); the others are padding


@dataclass
class Sweep:
    """A chunk is some repeats and rates of one noise and training size, with some or all models."""

    settings: dict[str, Any]
    sampler: Sampler
    series: Sequence[Series]
    sizes: Sequence[int]
    candidates: Sequence[Candidate]
    metrics: tuple[str, ...]
    misstate: float = 1.0
    tune: bool = False
    coefficients: bool = False
    chunk_size: int | None = None
    command: str = "sweep"
    # Cut when the plan is built, since a worker on another kind of device would cut it otherwise.
    _chunks: list[Chunk] = field(init=False)

    def __post_init__(self) -> None:
        by_program: dict[Any, list[int]] = {}
        for index, candidate in enumerate(self.candidates):
            by_program.setdefault(candidate.program, []).append(index)
        groups, blocks = list(by_program.values()), list(self._blocks())
        if len(blocks) < FEW_CHUNKS:
            # The largest groups lead, one model of each in turn, so that they compile side by side.
            rounds = itertools.zip_longest(*sorted(groups, key=len, reverse=True))
            order = [index for each in rounds for index in each if index is not None]
            self._chunks = [block._replace(models=(index,)) for block in blocks for index in order]
            return
        # Neighbouring chunks start with different programs, so that those compile side by side.
        turns = [groups[first:] + groups[:first] for first in range(len(groups))]
        orders = [tuple(index for group in turn for index in group) for turn in turns]
        self._chunks = [b._replace(models=orders[k % len(orders)]) for k, b in enumerate(blocks)]

    def _blocks(self) -> Iterator[Chunk]:
        sampler, repeats = self.sampler, self.sampler.repeats
        for index, series in enumerate(self.series):
            for size in self.sizes:
                lanes = layout.lane_count(
                    len(repeats) * series.settings,
                    sampler.lane_rows(series.noise, size),
                    len(sampler.data.features) + 1,
                    sampler.test_room,
                    sampler.precision,
                    own_tables=not sampler.shares_table(series.noise),
                )
                lanes = min(lanes, self.chunk_size or lanes)
                cells = self.chunk_size or lanes * BATCHES
                # A batch is one rate of many repeats where it can be, since those end together.
                together = min(len(repeats), max(1, cells // lanes // series.settings) * lanes)
                for some_repeats in runs_of(repeats, together):
                    for rates in runs_of(range(series.settings), max(1, cells // together)):
                        yield Chunk(index, size, some_repeats, rates, (), lanes)

    @property
    def datasets(self) -> Sequence[Dataset]:
        return [data for data in (self.sampler.data, self.sampler.test) if data is not None]

    @property
    def code(self) -> dict[str, list[Any]]:
        return {
            "models": [candidate.model for candidate in self.candidates],
            "noise": [series.noise for series in self.series],
            "optimizer": [self.candidates[0].fitting.optimizer],
        }

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, Any]:
        lanes = {(chunk.series, chunk.size): chunk.lanes for chunk in self._chunks}
        return {"chunks": self.chunks, "lanes": list(lanes.values())}

    def run(self, chunk: int, device: Any) -> Part:
        work = self._chunks[chunk]
        programs.make_room((2 * len(self.candidates) + 3) * len(self.series))
        with layout.running_on(device, self.sampler.precision):
            batches = (
                self._cells(work, some, device) for some in runs_of(work.repeats, work.lanes)
            )
            return join([part for cells in batches for part in self._fits(work, cells)])

    def _cells(self, work: Chunk, repeats: range, device: Any) -> Cells:
        """A few repeats fill the lanes with a copy of each for several rates."""
        series, copies = self.series[work.series], work.lanes // len(repeats)
        copy, repeat = np.divmod(np.arange(work.lanes), len(repeats))
        position = copy[:, None] + np.arange(0, len(work.rates), copies)
        wanted = (copy[:, None] < copies) & (position < len(work.rates))
        rates = np.take(series.rates or [math.nan], work.rates).take(position, mode="clip")
        in_lanes = np.array(repeats)[repeat]
        lanes = drawn_lanes(self.sampler, series.noise, work.size, in_lanes.tolist(), device)
        return Cells(lanes, in_lanes, rates, wanted)

    def _fits(self, work: Chunk, cells: Cells) -> Iterator[Part]:
        """The rows of the table for one batch, model by model."""
        series, precision = self.series[work.series], self.sampler.precision
        corruption = Corruption(self.sampler.scaler, series.noise, self.misstate)
        shared = series.rates is not None and self.sampler.shares_table(series.noise)

        def at(rounds: Any) -> Lane:
            rates = cells.rates.take(rounds, axis=1, mode="clip").astype(precision)
            return cells.lanes._replace(rate=None if series.rates is None else rates)

        rounds = range(cells.rates.shape[1])
        if self.misstate > 1:
            self._check_misstated([_look(corruption, at(k))[1] for k in rounds])
        for index in work.models:
            candidate = self.candidates[index]
            together = RATES_AT_ONCE if candidate.in_closed_form and shared and not self.tune else 1
            for some in runs_of(rounds, together):
                lanes = at(some[0] + np.arange(together) if together > 1 else some[0])
                wanted = cells.wanted[:, some]
                wanted = wanted[: wanted.any(1).sum()]
                for outcome in self._outcomes(
                    work, candidate, corruption, lanes, cells, len(wanted)
                ):
                    if together == 1:
                        outcome = {name: values[:, None] for name, values in outcome.items()}
                    outcome = {k: v[: len(wanted), : len(some)][wanted] for k, v in outcome.items()}
                    lane, turn = np.nonzero(wanted)
                    rates = cells.rates[lane, some[0] + turn]
                    yield self._rows(work, index, cells.repeats[lane], rates, outcome)

    def _outcomes(
        self,
        work: Chunk,
        candidate: Candidate,
        corruption: Corruption,
        lanes: Lane,
        cells: Cells,
        wanted: int,
    ) -> Iterator[Outcome]:
        """A few points of the grid at a time, so that no grid compiles anything new."""
        newton = _newton(self.sampler, corruption.noise, work.size, self.tune)
        if self.tune and len(candidate.grid) > 1:
            yield self._tuned(work, candidate, newton, corruption, lanes, cells.repeats, wanted)
            return
        for first in range(0, len(candidate.grid), FEWEST_POINTS):
            points = slice(first, first + FEWEST_POINTS)
            request = Request(self.metrics, wanted)
            outcome = candidate.learner(newton, points).run(corruption, lanes, request)
            numbers = np.arange(len(candidate.grid))[points]
            yield outcome | {"point": np.broadcast_to(numbers, outcome["status"].shape)}

    def _tuned(
        self,
        work: Chunk,
        candidate: Candidate,
        newton: Newton,
        corruption: Corruption,
        lanes: Lane,
        repeats: np.ndarray,
        wanted: int,
    ) -> Outcome:
        """The outcome at the point that inner folds of the noisy training rows find best."""
        learner, sampler = candidate.learner(newton), self.sampler
        y, train = np.asarray(_look(corruption, lanes)[0]), np.asarray(lanes.train.mass)[:, 0] > 0
        assigned = np.empty(y.shape, int)
        for lane, repeat in enumerate(repeats):
            rng = splits.stream(sampler.seed, "inner folds", repeat)
            groups = sampler.groups(corruption.noise, work.size, repeat)
            assigned[lane] = splits.inner_folds(rng, y[lane], train[lane], INNER_FOLDS, groups)
        room = math.ceil(work.size / INNER_FOLDS) if groups is None else work.size
        merits = []
        for fold in range(INNER_FOLDS):
            inner = folded(lanes, assigned != fold, assigned == fold, room)
            outcome = learner.run(corruption, inner, Request(("accuracy",), len(y)))
            merits.append(merit(outcome["accuracy"], outcome["status"]))

        # The next best stand by, in case all the training rows leave the best one unbounded.
        points = best_points(np.mean(merits, 0))[:, :FEWEST_POINTS]
        outcome = learner.run(corruption, lanes, Request(self.metrics, wanted, points))
        outcome["point"] = points[:wanted]
        usable = ~np.isin(outcome["status"], (Status.UNBOUNDED, Status.NON_FINITE))
        return {k: v[np.arange(wanted), usable.argmax(1), None] for k, v in outcome.items()}

    def _check_misstated(self, highest: Sequence[Array]) -> None:
        if np.max(highest) >= 0.5:
            raise ValueError(
                f"With misstate={self.misstate:g} the models would be told of mean rates "
                "of 0.5 or more, which cannot be undone. Lower it, or the rates."
            )

    def _rows(
        self, work: Chunk, model: int, repeats: np.ndarray, rates: np.ndarray, outcome: Outcome
    ) -> Part:
        """From an outcome of (cells, points), if the noise did as it was asked."""
        expected = outcome.pop("expected_rate")[:, 0].astype(float)
        signs = outcome.pop("labels_are_signs", np.ones(1))
        check_delivered(self.series[work.series].noise, work.size, repeats, rates, expected, signs)
        points = outcome["status"].shape[1]
        part = {name: values.reshape(-1, *values.shape[2:]) for name, values in outcome.items()}
        part["alpha"], part["beta"] = self.candidates[model].grid[part.pop("point")].T
        coefficients = part.pop("coefficients", None)
        if self.coefficients and coefficients is not None:
            part |= {f"coefficient_{j}": column for j, column in enumerate(coefficients.T)}
        part["rate"] = np.repeat(np.where(np.isnan(rates), expected, rates), points)
        part["repeat"] = np.repeat(repeats, points)
        codes = {"noise": work.series, "train_size": work.size, "model": model}
        return part | {name: np.full(len(part["repeat"]), code) for name, code in codes.items()}

    @property
    def rows(self) -> int:
        fits = sum(1 if self.tune else len(candidate.grid) for candidate in self.candidates)
        settings = sum(series.settings for series in self.series) * len(self.sizes)
        return settings * len(self.sampler.repeats) * fits

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        columns: dict[str, Any] = whole_table(parts, self.rows)
        on_grid = np.array([series.rates is not None for series in self.series])[columns["noise"]]
        keys = [columns[key] for key in ("beta", "alpha", "train_size", "repeat", "model")]
        order = np.lexsort([*keys, columns["rate"] * on_grid, columns["noise"]])
        columns = {
            name: column[order].astype(float if column.dtype.kind == "f" else np.int64)
            for name, column in columns.items()
        }
        for index, series in enumerate(self.series):
            for size in self.sizes if series.rates is None else ():
                # A rate that depends on the rows is labelled by its value in the first repeat.
                rows = (columns["noise"] == index) & (columns["train_size"] == size)
                first, own = round(float(columns["rate"][rows][0]), 4), series.noise.written_rate
                columns["rate"][rows] = first if own is None else round(own, 12)

        data = self.sampler.data
        labels = {
            "noise": [series.name for series in self.series],
            "model": [candidate.name for candidate in self.candidates],
            "status": [status.label for status in Status],
        }
        columns |= {
            name: pd.array(names, dtype=str).take(columns[name]) for name, names in labels.items()
        }
        columns |= {"data": data.name, "positive": str(data.positive)}
        named = {name: columns.get(name, np.nan) for name in COLUMNS}
        named |= {name: columns[name] for name in sorted(columns) if name.startswith("param_")}
        if self.coefficients:
            names = [*(f"coef_{feature}" for feature in data.features), "intercept"]
            named |= {name: columns.get(f"coefficient_{j}", np.nan) for j, name in enumerate(names)}
        return pd.DataFrame(named, copy=False)


def _newton(sampler: Sampler, noise: Noise, size: int, along_beta: bool = False) -> Newton:
    rows, own_tables = sampler.lane_rows(noise, size), not sampler.shares_table(noise)

    def choose(model: Model) -> TrustRegion:
        system = system_for_sweep(model, rows, len(sampler.data.features) + 1, own_tables)
        if not system.curvature_is_dear or (model.has_prior and not along_beta):
            return TrustRegion(system)
        return ContinuingTrustRegion(system) if model.has_prior else CoastingTrustRegion(system)

    return choose


def drawn_lanes(sampler: Sampler, noise: Noise, size: int, repeats: list[int], device: Any) -> Lane:
    """Where no boundary is known, the default is logistic regression on the clean training rows."""
    lanes = sampler.lanes(noise, size, repeats, device)
    if not noise.needs_boundary or sampler.data.boundary is not None:
        return lanes
    fitting = Fitting((1.0,), (1.0,), True, False, MAX_STEPS, None, sampler.precision, sampler.seed)
    logistic = LinearCandidate("boundary", models.get("logistic"), fitting)
    learner = logistic.learner(
        lambda model: TrustRegion(_newton(sampler, noise, size)(model).system), alone=True
    )
    return lanes._replace(
        boundary=clean_boundaries(learner, sampler.scaler, lanes.train, lanes.truth)
    )


@compiled
def _look(corruption: Corruption, lanes: Lane) -> tuple[Array, Array]:
    """Each lane's noisy training labels, and the highest mean rate that its models are told."""

    def one(lane: Lane) -> tuple[Array, Array]:
        noisy = corruption.apply(lane)
        pos, neg, features = noisy.told
        return noisy.train.y, features.max(initial=0).clip((pos + neg) / 2)

    return over_lanes(one, lanes)


def check_delivered(
    noise: Noise,
    size: int,
    repeats: Any,
    rates: np.ndarray,
    expected: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Refuse a rate that some repeat's rows cannot be given, and labels that are not ±1."""
    asked = np.where(np.isnan(rates), np.array(noise.written_rate, float), rates)
    if (missed := np.isfinite(asked) & ~(np.abs(expected - asked) <= RATE_TOLERANCE)).any():
        cell = int(missed.argmax())
        rows = f"repeat {repeats[cell]}'s {size} training rows"
        error = unreachable(noise.name, asked[cell], expected[cell], rows)
        raise ValueError(f"{error} Lower the rate, use more rows, or stratify.")
    if not signs.all():
        raise ValueError(f"The noise {noise.name} must return labels of -1 and +1.")
