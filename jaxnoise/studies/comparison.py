"""The plan of a comparison: repeated stratified cross-validation over a grid of penalties."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxnoise.batches import splits
from jaxnoise.data import Dataset
from jaxnoise.linear import methods
from jaxnoise.linear.evaluation import FLOAT32_ALPHA
from jaxnoise.linear.methods import Method
from jaxnoise.linear.status import Status
from jaxnoise.models.design import Design
from jaxnoise.runs.plan import Part, join
from jaxnoise.studies import layout
from jaxnoise.studies.batch import Batch, HeldOut, standardise_lanes
from jaxnoise.studies.layout import Shape
from jaxnoise.studies.learners import Batched, Learner, best_point, merit

INNER_FOLDS = 5
_KEPT = ("accuracy", "balanced_accuracy", "log_loss", "lam", "objective", "status", "steps")


class Room(NamedTuple):
    """The sizes to compile for, which a short last chunk or a small data set need not fill."""

    folds: int
    table: Shape
    held_rows: int


@dataclass
class Comparison:
    """A chunk is one model on one data set, for a block of repeats."""

    settings: dict[str, Any]
    datasets: Sequence[Dataset]
    learners: Sequence[Learner]
    nested: bool
    folds: int
    repeats: int
    seed: int
    precision: str | None
    chunk_size: int | None
    command: str = "compare"

    @property
    def _block(self) -> int:
        """Repeats in a chunk."""
        wanted = self.chunk_size or (50 if jax.default_backend() == "cpu" else 1000)
        most = max(1, wanted // (self.folds * (1 + INNER_FOLDS * self.nested)))
        return math.ceil(self.repeats / math.ceil(self.repeats / most))

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.datasets), len(self.learners), math.ceil(self.repeats / self._block)

    @property
    def chunks(self) -> int:
        return math.prod(self._shape)

    @property
    def layout(self) -> dict[str, Any]:
        return {"chunks": self.chunks, "repeats_per_chunk": self._block}

    def run(self, chunk: int, device: Any) -> Part:
        data_index, model_index, block = map(int, np.unravel_index(chunk, self._shape))
        data = self.datasets[data_index]
        learner = self._in_precision(self.learners[model_index], data)
        repeats = np.arange(block * self._block, min((block + 1) * self._block, self.repeats))
        tuned = self.nested and len(learner.grid) > 1
        masks = [self._masks(data, repeat, tuned) for repeat in repeats.tolist()]
        train, test = np.concatenate(masks, 1)
        table = self._table_room(data_index, model_index)
        held_rows = math.ceil(table[0] / self.folds)
        if tuned:
            held_rows = max(held_rows, math.ceil((table[0] - table[0] // self.folds) / INNER_FOLDS))
        room = Room(len(train) // len(repeats) * self._block, table, layout.padded(held_rows))
        with jax.enable_x64(learner.fitting.precision == "float64"), jax.default_device(device):
            outcome = cross_validate(learner, data, train, test, device, room)
        shape = (len(repeats), self.folds, -1, len(learner.grid))
        part = _choose({k: v.reshape(shape) for k, v in outcome.items()}, learner.grid, tuned)
        codes = {
            "data": data_index,
            "model": model_index,
            "precision": np.dtype(learner.fitting.precision).itemsize,
        }
        return {k: np.full(len(repeats), v) for k, v in codes.items()} | {"repeat": repeats} | part

    def _in_precision(self, learner: Learner, data: Dataset) -> Learner:
        """float32 where the weakest penalty still stands well clear of its rounding."""
        fitting = learner.fitting
        coarse = isinstance(learner, Batched) and not learner.model.needs_direct_solve
        coarse = (
            coarse
            and min(fitting.alpha) >= FLOAT32_ALPHA * len(data.y)
            and (fitting.tol or 1) >= 1e-7
        )
        precision = self.precision or ("float32" if coarse else "float64")
        return replace(learner, fitting=replace(fitting, precision=precision))

    def _table_room(self, data_index: int, model_index: int) -> Shape:
        """The shape to pad a data set to, so that others can use the code compiled for it."""
        learner = self.learners[model_index]
        if not isinstance(learner, Batched) or learner.model.attenuation() is not None:
            return self.datasets[data_index].X.shape  # these count the features
        kinds = [
            (self._in_precision(learner, data).fitting.precision, _method(learner, data))
            for data in self.datasets
        ]
        alike = [index for index, kind in enumerate(kinds) if kind == kinds[data_index]]
        fits = self.repeats * self.folds * (1 + INNER_FOLDS * self.nested) * len(learner.grid)
        rooms = layout.shared_shapes([self.datasets[index].X.shape for index in alike], fits)
        return rooms[alike.index(data_index)]

    def _masks(self, data: Dataset, repeat: int, tuned: bool) -> np.ndarray:
        """Training and test rows of each fold, each followed by its inner folds' if `tuned`."""
        assigned = splits.stratified_folds(
            splits.stream(self.seed, "folds", repeat), data.y, self.folds
        )
        masks = []
        for fold in range(self.folds):
            train = assigned != fold
            masks.append((train, ~train))
            if tuned:
                rng = splits.stream(self.seed, "inner folds", repeat, fold)
                inner = splits.inner_folds(rng, data.y, train, INNER_FOLDS)
                masks += [(train & (inner != k), inner == k) for k in range(INNER_FOLDS)]
        return np.stack(masks, 1)

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        columns: dict[str, Any] = join(parts)
        data = columns["data"]
        columns |= {
            "data": np.array([d.name for d in self.datasets], object)[data],
            "model": np.array([learner.name for learner in self.learners], object)[
                columns["model"]
            ],
            "precision": np.where(columns["precision"] == 4, "float32", "float64"),
            "protocol": "nested" if self.nested else "best-of-grid",
            "positive": np.array([str(d.positive) for d in self.datasets], object)[data],
        }
        first = ["data", "model", "repeat", "protocol"]
        last = ["precision", "positive", *(name for name in columns if name.startswith("fold_"))]
        middle = [name for name in columns if name not in first + last]
        return pd.DataFrame({name: columns[name] for name in first + middle + last})


def _choose(outcome: dict[str, np.ndarray], grid: np.ndarray, tuned: bool) -> Part:
    """Each repeat's results, from arrays of (repeat, fold, outer and inner lanes, point)."""
    accuracy = merit(outcome)
    if tuned:
        chosen = best_point(accuracy[:, :, 1:].mean(2))
    else:
        chosen = np.repeat(best_point(accuracy[:, :, 0].mean(1))[:, None], accuracy.shape[1], 1)
    at = {
        k: np.take_along_axis(v[:, :, 0], chosen[..., None], 2)[..., 0] for k, v in outcome.items()
    }
    usual = np.array([np.bincount(points).argmax() for points in chosen])
    part = {
        name: at[name].mean(1, dtype=float)
        for name in ("accuracy", "balanced_accuracy", "log_loss")
    }
    part |= {"alpha": grid[usual, 0], "beta": grid[usual, 1]}
    absent = np.full(chosen.shape, np.nan)  # from a scikit-learn classifier
    part |= {
        "lam": np.median(at.get("lam", absent).astype(float), 1),
        "objective": at.get("objective", absent).mean(1, dtype=float),
        "fits": np.full(len(chosen), accuracy[0].size),
        "failed": (outcome["status"] != Status.CONVERGED).sum((1, 2, 3)),
        "steps": outcome["steps"].sum((1, 2, 3)),
    }
    return part | {f"fold_{k}": column for k, column in enumerate(at["accuracy"].T)}


def cross_validate(
    learner: Learner, data: Dataset, train: np.ndarray, test: np.ndarray, device: Any, room: Room
) -> dict[str, np.ndarray]:
    """Fit the learner's whole grid on each row of `train`, and score it on that row of `test`."""
    dtype = np.dtype(learner.fitting.precision)
    table = layout.as_table(data.X, ~data.binary, dtype, room.table)
    width, rows = table.values.shape
    method = _method(learner, data)
    if method == "direct":
        table = layout.with_pairs(table)
    most = 2 * layout.lane_count(
        rows, width, dtype, own_tables=method == "direct" and table.pairs is None
    )
    lanes = math.ceil(room.folds / math.ceil(room.folds / most))
    shared = layout.on_device(table, device)
    y = np.resize(data.y.astype(dtype), rows)
    # Inner folds, which leave the outer fold's rows unused, must not see the clean labels.
    labels = np.stack([data.y, data.y if data.clean_y is None else data.clean_y]).astype(dtype)
    is_outer = (train | test).all(1).astype(int)

    outcomes = []
    for first in range(0, len(train), lanes):
        members = np.minimum(np.arange(first, first + lanes), len(train) - 1)
        weights = np.zeros((lanes, rows), dtype)
        weights[:, : len(data.y)] = train[members]
        centre, gain = standardise_lanes(shared.values, weights, table.continuous)
        design = Design(shared.values, centre, gain, None, shared.pairs, shared.coarse_pairs)
        index, real = splits.positions(test[members], room.held_rows)
        batch = Batch(design, np.tile(y, (lanes, 1)), weights)
        held = HeldOut(design, index, labels[is_outer[members, None], index], real)
        outcome = learner.run(batch, held, method, len(train) - first, detailed=False)
        outcomes.append({name: outcome[name] for name in _KEPT if name in outcome})
    return {name: np.concatenate([o[name] for o in outcomes])[: len(train)] for name in outcomes[0]}


def _method(learner: Learner, data: Dataset) -> Method:
    is_batched = isinstance(learner, Batched)
    return methods.for_folds(learner.model, len(data.features) + 1) if is_batched else "direct"
