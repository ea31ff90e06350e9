"""A sweep's cells: for a noise, rate, repeat and training size, the rows to train and test on."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxnoise.data import Dataset
from jaxnoise.noise.base import Noise
from jaxnoise.solver.newton import Method, method_for
from jaxnoise.studies import layout, splits
from jaxnoise.studies.corruption import Rows

WIDEST_DIRECT = 160
_PLACING = threading.Lock()


@dataclass
class Cells:
    """Splits and draws. Each depends on the seed and its own repeat, and on nothing else."""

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

    def _lane_rows(self, noise: Noise, size: int) -> int:
        return len(self.data.y) if self.shares_table(noise) else size

    def method(self, noise: Noise, size: int) -> Method:
        """Never the shared preconditioner, under which a fit's path depends on its batch."""
        return method_for(self._lane_rows(noise, size), self.width, WIDEST_DIRECT)

    def shares_table(self, noise: Noise) -> bool:
        return self.data.draw is None and noise.effect != "table" and noise.rowwise

    def lane_count(self, noise: Noise, size: int) -> int:
        rows, own = self._lane_rows(noise, size), not self.shares_table(noise)
        return layout.lane_count(rows, self.width, self.precision, own_tables=own)

    def tables(self, device: Any) -> tuple[layout.Table, Any]:
        """The data set's table and the test set's values, put on each device once."""
        with _PLACING:
            if device not in self._tables:
                self._tables[device] = layout.on_device(self._host_tables(), device)
        return self._tables[device]

    def _host_tables(self) -> tuple[layout.Table, Any]:
        real = self.data.draw is None  # synthetic features stay in the paper's units
        table = layout.as_table(self.data.X, ~self.data.binary & real, self.precision)
        own_test = None
        if self.test is not None:
            own_test = layout.in_table_units(self.test.X, table, self.precision, self.test_rows)
        if real and method_for(len(self.data.y), self.width, WIDEST_DIRECT) == "direct":
            table = layout.with_pairs(table)
        origin, unit = (part.astype(self.precision) for part in (table.origin, table.unit))
        return table._replace(origin=origin, unit=unit), own_test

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
        rows = layout.padded(size) if noise.rowwise else size
        weights = np.arange(rows) < size
        if self.data.draw is not None:
            train = self._fresh("training rows", repeat, rows)
        elif self.shares_table(noise):
            rows = layout.padded(len(self.data.y))
            weights = np.zeros(rows, bool)
            weights[train_index] = True
            train = Rows(None, None, *(_extended(y, rows) for y in _labels(self.data)))
        else:
            train = self._picked(np.resize(train_index, rows))

        if self.test is not None:
            test = Rows(None, None, *_labels(self.test))
        elif self.data.draw is not None:
            test = self._fresh("test rows", repeat, self.test_rows)
        else:
            test = self._picked(test_index)
        if self.corrupt_test:
            test = test._replace(draws=self._draws(noise, "test noise", repeat, self.test_rows))
        return train._replace(
            weights=weights, draws=self._draws(noise, "noise", repeat, rows)
        ), test

    def _draws(self, noise: Noise, purpose: str, repeat: int, rows: int) -> np.ndarray:
        shape = noise.draw_shape(rows, self.width - 1)
        return splits.stream(self.seed, purpose, repeat).random(shape, np.float32)

    def _fresh(self, purpose: str, repeat: int, rows: int) -> Rows:
        assert self.data.draw is not None
        X, y = self.data.draw(splits.stream(self.seed, purpose, repeat), rows)
        return Rows(np.hstack([X, np.ones((rows, 1))], dtype=self.precision), None, y, None)

    def _picked(self, index: np.ndarray) -> Rows:
        y, truth = _labels(self.data)
        return Rows(None, index, y[index], None if truth is None else truth[index])


def _labels(data: Dataset) -> tuple[np.ndarray, np.ndarray | None]:
    return data.y, data.clean_y


def _extended(labels: np.ndarray | None, rows: int) -> np.ndarray | None:
    return None if labels is None else np.concatenate([labels, np.ones(rows - len(labels))])
