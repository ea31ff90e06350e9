"""A sweep's cells: for a noise, rate, repeat and training size, the rows to train and test on."""

import functools
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxnoise.batches import splits
from jaxnoise.data import Dataset
from jaxnoise.linear import methods
from jaxnoise.linear.methods import Method
from jaxnoise.models.one_pass import NARROW
from jaxnoise.noise.base import Noise
from jaxnoise.studies import layout
from jaxnoise.studies.corruption import Rows

_PLACING = threading.Lock()


@dataclass
class Cells:
    """Splits and draws. Each depends on the seed and its own repeat, and on nothing else."""

    data: Dataset
    test: Dataset | None
    test_rows: int
    largest_size: int
    seed: int
    precision: str
    stratify: bool
    corrupt_test: bool
    misstate: float = 1.0
    _tables: dict[Any, tuple[layout.Table, Any]] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k[0] != "_"} | {"_tables": {}}

    @property
    def width(self) -> int:
        return len(self.data.features) + 1

    def _lane_rows(self, noise: Noise, size: int) -> int:
        """One-pass lanes have room for the largest size, so that all sizes share compiled code."""
        if self.shares_table(noise):
            return len(self.data.y)
        return self.largest_size if noise.rowwise and self.width <= NARROW else size

    def method(self, noise: Noise, size: int) -> Method:
        rows = self._lane_rows(noise, size)
        return methods.for_sweep(rows, self.width, own_tables=not self.shares_table(noise))

    def shares_table(self, noise: Noise) -> bool:
        return self.data.draw is None and noise.draws_by == "row" and noise.changes != "table"

    def lane_count(self, noise: Noise, size: int) -> int:
        rows, own = self._lane_rows(noise, size), not self.shares_table(noise)
        return layout.lane_count(rows, self.width, self.precision, own_tables=own)

    def tables(self, device: Any) -> tuple[layout.Table, Any]:
        """The data set's table and the test set's values, put on each device once."""
        with _PLACING:
            if device not in self._tables:
                self._tables[device] = layout.on_device(self._host_tables(), device)
        return self._tables[device]

    @functools.cached_property
    def _table(self) -> layout.Table:
        real = self.data.draw is None  # synthetic features stay in the paper's units
        return layout.as_table(self.data.X, ~self.data.binary & real, self.precision)

    @functools.cached_property
    def _padded_labels(self) -> list[np.ndarray | None]:
        rows = layout.padded(len(self.data.y))
        return [None if y is None else np.resize(y, rows) for y in _labels(self.data)]

    def _host_tables(self) -> tuple[layout.Table, Any]:
        table, real = self._table, self.data.draw is None
        own_test = None
        if self.test is not None:
            own_test = layout.in_table_units(self.test.X, table, self.precision, self.test_rows)
        if real and methods.for_sweep(len(self.data.y), self.width) == "direct":
            table = layout.with_pairs(table)
        origin, unit = (part.astype(self.precision) for part in (table.origin, table.unit))
        return table._replace(origin=origin, unit=unit), own_test

    def moments(self, members: np.ndarray) -> np.ndarray:
        """Σ x·xᵀ over the rows of the shared table where `members` holds."""
        table, everything = self._by_rows
        # Sums of ±1 are exact, so there the fewer rows that are left out can be subtracted.
        subtract = everything is not None and 2 * np.count_nonzero(members) > len(members)
        rows = table.compress(members ^ subtract, 0)
        return everything - rows.T @ rows if subtract else rows.T @ rows

    @functools.cached_property
    def _by_rows(self) -> tuple[np.ndarray, np.ndarray | None]:
        if not self.data.binary.all():
            return self._table.values.T.copy(), None
        table = self._table.values.T.astype(np.float32, order="C")  # whole sums stay exact in it
        return table, table.T @ table

    def split(self, repeat: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions of the training and test rows. Smaller training sets nest in larger ones."""
        if self.data.draw is not None:
            return np.arange(size), np.arange(self.test_rows)
        rng = splits.stream(self.seed, "split", repeat)
        order = splits.shuffle(rng, self.data.y, self.stratify)
        held = order[-self.test_rows :] if self.test is None else np.arange(self.test_rows)
        return order[:size], held

    def sides(self, noise: Noise, size: int, repeat: int) -> tuple[Rows, Rows]:
        """One repeat's training and test rows, with draws. A table of None is the shared one."""
        train_index, test_index = self.split(repeat, size)
        rows = layout.padded(self._lane_rows(noise, size)) if noise.rowwise else size
        weights = np.zeros(rows, bool)
        weights[train_index if self.shares_table(noise) else slice(size)] = True
        if self.data.draw is not None:
            train = self._fresh("training rows", repeat, rows)
        elif self.shares_table(noise):
            train = Rows(None, None, *self._padded_labels)
        else:
            index = np.resize(train_index, rows)
            own_table = self._table.values.take(index, 1)
            train = self._picked(index)._replace(table=own_table, index=None)

        if self.test is not None:
            test = Rows(None, None, *_labels(self.test))
        elif self.data.draw is not None:
            test = self._fresh("test rows", repeat, self.test_rows)
        else:
            test = self._picked(test_index)
        if self.corrupt_test:
            test = test._replace(draws=self._draws(noise, "test noise", repeat, self.test_rows))
        draws = self._draws(noise, "noise", repeat, rows)
        return train._replace(weights=weights, draws=draws), test

    def _draws(self, noise: Noise, purpose: str, repeat: int, rows: int) -> np.ndarray:
        shape = noise.draw_shape(rows, self.width - 1)
        return splits.stream(self.seed, purpose, repeat).random(shape, np.float32).T

    def _fresh(self, purpose: str, repeat: int, rows: int) -> Rows:
        assert self.data.draw is not None
        X, y = self.data.draw(splits.stream(self.seed, purpose, repeat), rows)
        return Rows(np.vstack([*X.T, np.ones(rows)]), None, y, None)

    def _picked(self, index: np.ndarray) -> Rows:
        y, truth = _labels(self.data)
        return Rows(None, index, y[index], None if truth is None else truth[index])


def _labels(data: Dataset) -> tuple[np.ndarray, np.ndarray | None]:
    return data.y, data.clean_y
