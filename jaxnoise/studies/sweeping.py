"""The plan of a sweep."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxnoise.batches import splits
from jaxnoise.data import Dataset
from jaxnoise.linear.status import Status
from jaxnoise.noise.base import Noise
from jaxnoise.runs.plan import Part, join
from jaxnoise.studies.batch import HeldOut
from jaxnoise.studies.cells import Cells
from jaxnoise.studies.comparison import INNER_FOLDS
from jaxnoise.studies.lanes import LaneBuilder, Lanes
from jaxnoise.studies.learners import Learner, Outcome, best_point, merit

COLUMNS = (
    *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta", "realized_rate"),
    *("accuracy", "balanced_accuracy", "auc", "log_loss", "lam", "objective", "status", "steps"),
    "positive",
)
BATCHES = 8  # in a chunk, by default


class Series(NamedTuple):
    """One noise and its rates; with None, the noise stands as written."""

    name: str
    noise: Noise
    rates: tuple[float, ...] | None


class Chunk(NamedTuple):
    series: int
    size: int
    repeats: range
    rates: range  # positions in the series' list
    lanes: int


@dataclass
class Sweep:
    """A chunk is some repeats and rates of one noise and training size, with every model."""

    settings: dict[str, Any]
    cells: Cells
    series: Sequence[Series]
    sizes: Sequence[int]
    learners: Sequence[Learner]
    repeats: int
    tune: bool
    coefficients: bool
    chunk_size: int | None
    command: str = "sweep"

    @property
    def datasets(self) -> Sequence[Dataset]:
        return [data for data in (self.cells.data, self.cells.test) if data is not None]

    @functools.cached_property
    def _chunks(self) -> list[Chunk]:
        chunks = []
        for index, series in enumerate(self.series):
            rates = len(series.rates or [None])
            for size in self.sizes:
                lanes = self.cells.lane_count(series.noise, size)
                lanes = min(lanes, self.chunk_size or lanes)
                cells = self.chunk_size or lanes * BATCHES
                # A batch is one rate of many repeats where it can be, since those end together.
                repeats = min(self.repeats, max(1, cells // lanes // rates) * lanes)
                chunks += [
                    Chunk(index, size, some_repeats, some_rates, lanes)
                    for some_repeats in _runs(range(self.repeats), repeats)
                    for some_rates in _runs(range(rates), max(1, cells // repeats))
                ]
        return chunks

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, Any]:
        lanes = {(chunk.series, chunk.size): chunk.lanes for chunk in self._chunks}
        return {"chunks": self.chunks, "lanes": list(lanes.values())}

    def run(self, chunk: int, device: Any) -> Part:
        work = self._chunks[chunk]
        # Neighbouring chunks start with different models, so that those compile side by side.
        order = np.roll(np.arange(len(self.learners)), chunk).tolist()
        with jax.enable_x64(self.cells.precision == "float64"), jax.default_device(device):
            batches = self._batches(work, device)
            return join([self._fit(index, *batch) for batch in batches for index in order])

    def _batches(self, chunk: Chunk, device: Any) -> Iterator[tuple[Lanes, Part, int]]:
        """Each batch, the columns that name its cells, and how many of its lanes are wanted."""
        (_, noise, rates), width = self.series[chunk.series], chunk.lanes
        for repeats in _runs(chunk.repeats, width):
            # A few repeats fill the lanes with several rates each. Spare lanes are copies.
            copy, lane = np.divmod(np.arange(width), len(repeats))
            in_lanes = np.array(repeats)[lane]
            builder = LaneBuilder(
                self.cells, noise, chunk.size, in_lanes.tolist(), self.learners, device
            )
            for some in _runs(chunk.rates, width // len(repeats)):
                asked = None if rates is None else np.take(rates, some).take(copy, mode="clip")
                lanes = builder.build(asked)
                cell = {
                    "noise": np.full(width, chunk.series),
                    "rate": lanes.expected_rate.astype(float) if asked is None else asked,
                    "repeat": in_lanes,
                    "train_size": np.full(width, chunk.size),
                    "realized_rate": lanes.realized_rate.astype(float),
                }
                yield lanes, cell, len(repeats) * len(some)

    def _fit(self, index: int, lanes: Lanes, cell: Part, wanted: int) -> Part:
        """One model's rows of the table, for the first `wanted` lanes."""
        learner = self.learners[index]
        batch = lanes.batch
        if learner.least_squares:
            batch = batch._replace(design=batch.design._replace(moments=lanes.moments))
        outcome = learner.run(batch, lanes.held, lanes.method, wanted, detailed=True)
        grid = np.broadcast_to(learner.grid, (len(cell["repeat"]), *learner.grid.shape))
        outcome |= {"alpha": grid[..., 0], "beta": grid[..., 1]}
        if self.tune and len(learner.grid) > 1:
            outcome = self._tuned(learner, lanes, cell["repeat"], outcome)
        points = outcome["status"].shape[1]
        outcome = {k: v[:wanted].reshape(wanted * points, *v.shape[2:]) for k, v in outcome.items()}

        coefficients = outcome.pop("coefficients", None)
        if self.coefficients and coefficients is not None:
            outcome |= {f"coefficient_{j}": column for j, column in enumerate(coefficients.T)}
        part = {name: np.repeat(column[:wanted], points) for name, column in cell.items()}
        return part | outcome | {"model": np.full(wanted * points, index)}

    def _tuned(
        self, learner: Learner, lanes: Lanes, repeats: np.ndarray, outcome: Outcome
    ) -> Outcome:
        """The outcome at the point that inner folds of the noisy training rows find best."""
        batch = lanes.batch
        y, train = np.asarray(batch.y), np.asarray(batch.weights) > 0
        assigned = np.empty(y.shape, int)
        for lane, repeat in enumerate(repeats):
            rng = splits.stream(self.cells.seed, "inner folds", repeat)
            assigned[lane] = splits.inner_folds(rng, y[lane], train[lane], INNER_FOLDS)
        accuracy = []
        for fold in range(INNER_FOLDS):
            index, real = splits.positions(
                assigned == fold, math.ceil(train[0].sum() / INNER_FOLDS)
            )
            held = HeldOut(batch.design, index, np.take_along_axis(y, index, 1), real)
            inner = batch._replace(weights=(train & (assigned != fold)).astype(y.dtype))
            accuracy.append(merit(learner.run(inner, held, lanes.method, len(y), detailed=False)))
        chosen = best_point(np.where(np.isnan(merit(outcome)), np.nan, np.mean(accuracy, 0)))
        return {name: values[np.arange(len(y)), chosen, None] for name, values in outcome.items()}

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        columns: dict[str, Any] = join(parts)
        for index, series in enumerate(self.series):
            for size in self.sizes if series.rates is None else ():
                # A rate that depends on the rows is labelled by its value in the first repeat.
                rows = (columns["noise"] == index) & (columns["train_size"] == size)
                own = series.noise.written_rate
                first = round(float(columns["rate"][rows][0]), 4)
                columns["rate"][rows] = first if own is None else round(own, 12)
        on_grid = np.array([series.rates is not None for series in self.series])[columns["noise"]]
        keys = [columns[key] for key in ("beta", "alpha", "train_size", "repeat", "model")]
        order = np.lexsort([*keys, columns["rate"] * on_grid, columns["noise"]])
        columns = {
            name: column[order].astype(float if column.dtype.kind == "f" else np.int64)
            for name, column in columns.items()
        }

        data = self.cells.data
        labels = {
            "noise": [series.name for series in self.series],
            "model": [learner.name for learner in self.learners],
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


def _runs(whole: range, length: int) -> list[range]:
    return [whole[first : first + length] for first in range(0, len(whole), length)]
