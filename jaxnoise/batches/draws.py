"""A sweep's splits and draws. Each depends on the seed and its own repeat, and on nothing else."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnoise.batches import splits
from jaxnoise.batches.batch import Batch, Shared, stack
from jaxnoise.batches.corruption import Lane, NoisyTestSet, TestSet
from jaxnoise.batches.layout import on_device, padded
from jaxnoise.batches.scaling import Scaler, unscaled, with_pairs
from jaxnoise.data import Dataset
from jaxnoise.linear.design import Subset
from jaxnoise.linear.solvers import sweep_factorises
from jaxnoise.linear.systems import OnePass
from jaxnoise.noise.base import Noise

_PLACING = threading.Lock()


@dataclass(frozen=True)
class Sampler:
    """Gives each repeat's lane. Real data is split, and synthetic data is drawn afresh."""

    data: Dataset
    test: Dataset | None  # the user's own test set
    test_rows: int
    largest_size: int
    repeats: range
    seed: int
    precision: str
    stratify: bool
    corrupt_test: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @functools.cached_property
    def scaler(self) -> Scaler:
        real = self.data.draw is None  # synthetic features stay in the paper's units
        return Scaler.of(self.data.X, ~self.data.binary & real)

    def split(self, repeat: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions of the training and test rows. Smaller training sets nest in larger ones."""
        if self.data.draw is not None:
            return np.arange(size), np.arange(self.test_rows)
        rng, own_test = splits.stream(self.seed, "split", repeat), self.test is not None
        wanted = 0 if own_test else self.test_rows
        train, test = splits.split(rng, self.data.y, wanted, self.stratify, self.data.group_ids)
        return train[:size], np.arange(self.test_rows) if own_test else test

    @functools.cached_property
    def test_room(self) -> int:
        """The most test rows in any repeat. Whole groups make their number vary."""
        if self.data.group_ids is None:
            return self.test_rows
        return max(len(self.split(repeat, 0)[1]) for repeat in self.repeats)

    def check_groups_leave(self, size: int) -> None:
        for repeat in self.repeats if self.data.group_ids is not None else ():
            if (found := len(self.split(repeat, size)[0])) < size:
                raise ValueError(
                    f"train_size is {size}, but whole groups leave repeat {repeat} only {found} "
                    "rows to train on."
                )

    def shares_table(self, noise: Noise) -> bool:
        """Whether the lanes train on the data set's own table, with mass on their training rows."""
        return self.data.draw is None and noise.draws_by == "row" and noise.changes != "table"

    def lane_rows(self, noise: Noise, size: int) -> int:
        """Narrow tables have room for the largest size, so that all sizes share compiled code."""
        if self.shares_table(noise):
            return padded(len(self.data.y))
        if not noise.rowwise:
            return size
        return padded(self.largest_size if len(self.data.features) < OnePass.WIDEST else size)

    def groups(self, noise: Noise, size: int, repeat: int) -> np.ndarray | None:
        """The group of each of a lane's rows."""
        groups = self.data.group_ids
        if groups is None:
            return None
        in_lane = groups if self.shares_table(noise) else groups[self.split(repeat, size)[0]]
        return np.resize(in_lane, self.lane_rows(noise, size))

    def lanes(self, noise: Noise, size: int, repeats: Sequence[int], device: Any) -> Lane:
        """A lane for each of these repeats, stacked and on the device."""
        placed = self._placed(device, self.shares_table(noise))
        each = {repeat: self._lane(noise, size, repeat, placed) for repeat in set(repeats)}
        return jax.device_put(stack([each[repeat] for repeat in repeats]))

    def _lane(self, noise: Noise, size: int, repeat: int, placed: dict[str, Shared]) -> Lane:
        train_index, test_index = self.split(repeat, size)
        rows = self.lane_rows(noise, size)
        mass = np.zeros((1, rows), self.precision)
        if self.shares_table(noise):
            mass[0, train_index] = 1
            design, labels, truth = placed["table"], placed["labels"], placed["truth"]
        else:
            mass[0, : len(train_index)] = 1
            design, labels, truth = self._own_rows("training rows", repeat, train_index, rows)
        used = Shared(np.int32(rows if self.shares_table(noise) else size))
        # A noise's draws go by the data set's rows or by the training rows, whatever the layout.
        by_row = noise.draws_by == "row" and self.data.draw is None
        draws = self._draws(noise, "noise", repeat, padded(len(self.data.y)) if by_row else rows)
        if by_row and not self.shares_table(noise):
            draws = draws[..., np.resize(train_index, rows)]
        train: Any = design, labels, mass, used
        held = self._held(noise, repeat, test_index, placed)
        return Lane(Batch(*train), truth, draws, placed["boundary"], held)  # type: ignore[arg-type]

    def _held(
        self, noise: Noise, repeat: int, index: np.ndarray, placed: dict[str, Any]
    ) -> TestSet | NoisyTestSet:
        source, room = self.test or self.data, self.test_room
        mass: Any = placed["test mass"]
        if len(index) < room or self.data.group_ids is not None:
            mass, index = (np.arange(room) < len(index))[None, :], np.resize(index, room)
            mass = mass.astype(self.precision)
        if self.test is None and self.data.draw is not None:
            design, labels, _ = self._own_rows("test rows", repeat, index, room)
        else:
            design = (
                placed["test"] if self.test else Subset(placed["table"], index.astype(np.int32))
            )
            given = source.y if self.corrupt_test else true_labels(source)
            labels = given[index][None, :].astype(self.precision)
        rows = Batch(design, labels, mass, placed["test rows"])
        if not self.corrupt_test:
            return TestSet(rows)
        return NoisyTestSet(rows, self._draws(noise, "test noise", repeat, room))

    def _own_rows(self, purpose: str, repeat: int, index: np.ndarray, rows: int) -> tuple[Any, ...]:
        """A table for this lane alone, its labels and their truth. Any spare rows are filled."""
        if self.data.draw is not None:
            X, y = self.data.draw(splits.stream(self.seed, purpose, repeat), rows)
            table, truth = np.vstack([X.T, np.ones(rows)], dtype=self.precision), y
        else:
            index = np.resize(index, rows)
            table = np.take(self._table.table, index, axis=1)
            y, truth = self.data.y[index], true_labels(self.data)[index]
        design = unscaled(table)
        design = design.scaled(Shared(design.centre), Shared(design.gain))  # type: ignore[arg-type]
        return design, y[None, :].astype(self.precision), truth.astype(self.precision)

    def _draws(self, noise: Noise, purpose: str, repeat: int, rows: int) -> Any:
        shape = noise.draw_shape(rows, len(self.data.features))
        return splits.stream(self.seed, purpose, repeat).random(shape, np.float32).T

    @functools.cached_property
    def _table(self) -> Any:
        return self.scaler.design(self.data.X, self.precision, padded(len(self.data.y)))

    def _placed(self, device: Any, trained_on: bool) -> dict[str, Shared]:
        """What all lanes share, put on each device once."""
        with _PLACING:
            on_devices = vars(self).setdefault("_on_devices", {})
            if (device, trained_on) not in on_devices:
                arrays = on_device(self._shared_arrays(trained_on), device)
                on_devices[device, trained_on] = {k: Shared(v) for k, v in arrays.items()}
            return on_devices[device, trained_on]

    def _shared_arrays(self, trained_on: bool) -> dict[str, Any]:
        data, dtype, table = self.data, self.precision, self._table
        rows = table.table.shape[1]
        factorised = sweep_factorises(rows, len(table.gain))
        known = np.zeros(len(table.gain)) if data.boundary is None else np.append(*data.boundary)
        return {
            "table": with_pairs(table) if trained_on and factorised else table,
            "labels": np.resize(data.y, (1, rows)).astype(dtype),
            "truth": np.resize(true_labels(data), rows).astype(dtype),
            "boundary": known.astype(dtype),
            "test": self.test and self.scaler.design(self.test.X, dtype),
            "test mass": np.ones((1, self.test_room), dtype),
            "test rows": np.int32(self.test_room),
        }


def true_labels(data: Dataset) -> np.ndarray:
    return data.y if data.clean_y is None else data.clean_y
