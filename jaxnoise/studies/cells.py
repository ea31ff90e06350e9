"""A sweep's cells: for a noise, rate, repeat and training size, the rows to train and test on."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxnoise import models
from jaxnoise.data import Dataset
from jaxnoise.models.design import Design
from jaxnoise.noise.base import RATE_TOLERANCE, Noise, unreachable
from jaxnoise.solver.fit import MAX_STEPS
from jaxnoise.solver.loop import Method
from jaxnoise.studies import layout, splits
from jaxnoise.studies.batch import Batch, HeldOut, no_noise
from jaxnoise.studies.corruption import Rows, Side, clean_side, corrupt_lanes
from jaxnoise.studies.learners import Batched, Fitting

DIRECT_WIDTH = 160


class Lanes(NamedTuple):
    batch: Batch
    held: HeldOut
    expected_rate: np.ndarray
    realized_rate: np.ndarray


@dataclass
class Cells:
    """Builds batches of cells. Each depends on the seed and its own repeat, and on nothing else."""

    data: Dataset
    test: Dataset | None
    test_rows: int
    stratify: bool
    corrupt_test: bool
    misstate: float
    seed: int
    precision: str
    _tables: dict[Any, tuple[layout.Table, Any]] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": {}}

    @property
    def width(self) -> int:
        return len(self.data.features) + 1

    @property
    def method(self) -> Method:
        """Never the shared preconditioner, under which a fit's path depends on its batch."""
        large = self.width > DIRECT_WIDTH or len(self.data.y) * self.width**2 > 5e8
        return "diagonal" if large else "direct"

    def shares_table(self, noise: Noise) -> bool:
        return self.data.draw is None and noise.effect != "table" and noise.rowwise

    def lane_count(self, noise: Noise, size: int) -> int:
        shared = self.shares_table(noise)
        rows = len(self.data.y) if shared else size
        return layout.lane_count(rows, self.width, self.precision, own_tables=not shared)

    def _table(self, device: Any) -> tuple[layout.Table, Any]:
        """The data set's table and the test set's, put on each device once."""
        if device not in self._tables:
            # Synthetic features stay in the paper's units.
            continuous = ~self.data.binary & (self.data.draw is None)
            table = layout.as_table(self.data.X, continuous, self.precision)
            own_test = None
            if self.test is not None:
                own_test = layout.in_table_units(self.test.X, table, self.precision, self.test_rows)
            if self.method == "direct" and self.data.draw is None:
                table = layout.with_pairs(table)
            table = table._replace(
                origin=table.origin.astype(self.precision), unit=table.unit.astype(self.precision)
            )
            self._tables[device] = layout.on_device((table, own_test), device)
        return self._tables[device]

    def split(self, repeat: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions of the training and test rows. Smaller training sets nest in larger ones."""
        if self.data.draw is not None:
            return np.arange(size), np.arange(self.test_rows)
        order = splits.shuffle(
            splits.stream(self.seed, "split", repeat), self.data.y, self.stratify
        )
        return order[:size], order[-self.test_rows :] if self.test is None else np.arange(
            self.test_rows
        )

    def _draws(self, noise: Noise, purpose: str, repeat: int, rows: int) -> np.ndarray:
        shape = noise.draw_shape(rows, self.width - 1)
        return splits.stream(self.seed, purpose, repeat).random(shape, np.float32)

    def _fresh(self, purpose: str, repeat: int, size: int, rows: int) -> Rows:
        assert self.data.draw is not None
        X, y = self.data.draw(splits.stream(self.seed, purpose, repeat), rows)
        table = np.hstack([X, np.ones((rows, 1))], dtype=self.precision)
        return Rows(table, None, y, y, np.arange(rows) < size, None)

    def _sides(self, noise: Noise, repeat: int, size: int) -> tuple[Rows, Rows]:
        """One repeat's rows and draws. A table of None stands for the shared one."""
        train_index, test_index = self.split(repeat, size)
        rows = layout.padded(size) if noise.rowwise else size
        if self.data.draw is not None:
            train = self._fresh("training rows", repeat, size, rows)
        elif self.shares_table(noise):
            rows = layout.padded(len(self.data.y))
            weights = np.zeros(rows, bool)
            weights[train_index] = True
            train = Rows(
                None, None, *(np.resize(y, rows) for y in _labels(self.data)), weights, None
            )
        else:
            index = np.resize(train_index, rows).astype(np.int32)
            train = Rows(
                None, index, *(y[index] for y in _labels(self.data)), np.arange(rows) < size, None
            )

        if self.test is not None:
            test = Rows(None, None, *_labels(self.test), None, None)
        elif self.data.draw is not None:
            test = self._fresh("test rows", repeat, self.test_rows, self.test_rows)._replace(
                weights=None
            )
        else:
            test = Rows(
                None,
                test_index.astype(np.int32),
                *(y[test_index] for y in _labels(self.data)),
                None,
                None,
            )
        if self.corrupt_test:
            test = test._replace(draws=self._draws(noise, "test noise", repeat, self.test_rows))
        return train._replace(draws=self._draws(noise, "noise", repeat, rows)), test

    def build(
        self, noise: Noise, size: int, repeats: Sequence[int], rates: np.ndarray | None, device: Any
    ) -> Lanes:
        """The lanes for these repeats and rates; without rates the noise stands as written."""
        table, own_test = self._table(device)
        sides = functools.cache(lambda repeat: self._sides(noise, repeat, size))
        train, test = (
            _stack([sides(repeat)[side] for repeat in repeats], shared, self.precision)
            for side, shared in enumerate(
                (table.values, table.values if own_test is None else own_test)
            )
        )
        units = table._replace(values=None, pairs=None)
        boundary = self._boundary(noise, table, train)
        asked = None if rates is None else rates.astype(self.precision)
        misstate = np.asarray(self.misstate, self.precision)
        standardise = self.data.draw is None and not self.data.binary.all()
        prepared = corrupt_lanes(standardise, noise, units, train, test, asked, boundary, misstate)
        expected, realized = np.asarray(prepared.expected_rate), np.asarray(prepared.realized_rate)
        if rates is None and np.isfinite(own := noise.own_rate() or np.nan):
            rates = np.full(len(repeats), own)
        if rates is not None and (missed := ~(np.abs(expected - rates) <= RATE_TOLERANCE)).any():
            raise unreachable(noise.name, rates[missed][0], expected[missed][0])

        batch = Batch(
            _filled(prepared.train, train, table.pairs),
            prepared.train.y,
            train.weights,
            prepared.rates,
        )
        index = test.index if test.draws is None else None
        real = np.ones(prepared.test.y.shape, bool)
        return Lanes(
            batch,
            HeldOut(_filled(prepared.test, test, None), index, prepared.test.y, real),
            expected,
            realized,
        )

    def _boundary(self, noise: Noise, table: layout.Table, train: Rows) -> np.ndarray:
        """The known boundary, or logistic regression (α = 1) on each lane's clean training rows."""
        lanes = len(train.y)
        if self.data.boundary is not None:
            return np.tile(np.append(*self.data.boundary).astype(self.precision), (lanes, 1))
        if not noise.needs_boundary:
            return np.zeros((lanes, self.width), self.precision)
        side = clean_side(table._replace(values=None, pairs=None), train)
        batch = Batch(
            _filled(side, train, table.pairs),
            side.y,
            train.weights,
            no_noise(lanes, self.width, self.precision),
        )
        fitting = Fitting((1.0,), (1.0,), True, False, MAX_STEPS, None, self.precision, self.seed)
        return (
            Batched("boundary", models.get("logistic"), fitting)
            .solve(batch, self.method)
            .theta[:, 0]
        )


def _labels(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    return data.y, data.y if data.clean_y is None else data.clean_y


def _stack(lanes: list[Rows], shared: Any, dtype: str) -> Rows:
    kinds = Rows(dtype, np.int32, dtype, dtype, dtype, np.float32)
    fields = zip(zip(*lanes, strict=True), kinds, strict=True)
    rows = Rows(*(None if field[0] is None else np.array(field, kind) for field, kind in fields))
    return rows._replace(table=shared) if rows.table is None else rows


def _filled(side: Side, rows: Rows, pairs: Any) -> Design:
    if side.design.table is not None:
        return side.design
    return side.design._replace(table=rows.table, pairs=pairs)
