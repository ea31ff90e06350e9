"""The plan of a sweep."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxnoise.data import Dataset
from jaxnoise.noise.base import Noise
from jaxnoise.solver.status import Status
from jaxnoise.studies import splits
from jaxnoise.studies.batch import HeldOut
from jaxnoise.studies.cells import Cells
from jaxnoise.studies.comparison import INNER_FOLDS
from jaxnoise.studies.lanes import LaneBuilder, Lanes
from jaxnoise.studies.learners import Learner, Outcome, best_point, merit
from jaxnoise.studies.plan import Part, join

COLUMNS = (
    *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta", "realized_rate"),
    *("accuracy", "balanced_accuracy", "auc", "log_loss", "lam", "objective", "status", "steps"),
    "positive",
)


class Series(NamedTuple):
    """One noise and its rates; with None, the noise stands as written."""

    name: str
    noise: Noise
    rates: tuple[float, ...] | None


class Chunk(NamedTuple):
    series: int
    size: int
    cells: range  # counted over repeats and, within each, rates
    lanes: int


@dataclass
class Sweep:
    """A chunk is a run of cells of one noise and training size, with every model."""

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
            total = self.repeats * len(series.rates or [None])
            for size in self.sizes:
                lanes = self.cells.lane_count(series.noise, size)
                lanes = min(lanes, self.chunk_size or lanes)
                step = self.chunk_size or lanes * int(np.clip(total // self.repeats, 4, 8))
                for first in range(0, total, step):
                    chunks.append(Chunk(index, size, range(first, min(first + step, total)), lanes))
        return chunks

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, Any]:
        lanes = {(chunk.series, chunk.size): chunk.lanes for chunk in self._chunks}
        return {"chunks": self.chunks, "lanes": list(lanes.values())}

    def run(self, chunk: int, device: Any) -> Part:
        series_index, size, cells, width = self._chunks[chunk]
        _, noise, rates = self.series[series_index]
        # Neighbours in rate take about as many steps, so a batch of them waits least.
        rate_count = len(rates or [None])
        ordered = np.array(sorted(cells, key=lambda cell: cell % rate_count))
        parts = []
        with jax.enable_x64(self.cells.precision == "float64"), jax.default_device(device):
            builder = LaneBuilder(self.cells, noise, size, device)
            for first in range(0, len(cells), width):
                wanted = min(width, len(cells) - first)
                # Spare lanes repeat the last cell, so that every batch has one shape.
                members = ordered[first + np.minimum(np.arange(width), wanted - 1)]
                repeats, rate_index = np.divmod(members, rate_count)
                asked = None if rates is None else np.array(rates)[rate_index]
                lanes = builder.build(repeats.tolist(), asked)
                cell = {
                    "noise": np.full(width, series_index),
                    "rate": lanes.expected_rate.astype(float) if asked is None else asked,
                    "repeat": repeats,
                    "train_size": np.full(width, size),
                    "realized_rate": lanes.realized_rate.astype(float),
                }
                parts += [
                    self._fit(index, lanes, cell, wanted) for index in range(len(self.learners))
                ]
        return join(parts)

    def _fit(self, index: int, lanes: Lanes, cell: Part, wanted: int) -> Part:
        """One model's rows of the table, for the first `wanted` lanes."""
        learner = self.learners[index]
        batch = lanes.with_moments() if learner.least_squares else lanes.batch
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
                own = series.noise.own_rate()
                first = round(float(columns["rate"][rows][0]), 4)
                columns["rate"][rows] = first if own is None or math.isnan(own) else round(own, 12)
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
