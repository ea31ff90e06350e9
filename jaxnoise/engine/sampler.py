"""A sweep's splits and draws. Each depends on the seed and its own repeat, and on nothing else."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import jax
import numpy as np
from jax import Array

from jaxnoise.core import buffers
from jaxnoise.core.design import Scaled, Subset
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.data import Dataset
from jaxnoise.data.weighted import Weighted
from jaxnoise.engine import splits
from jaxnoise.engine.coding import labels_of, true_labels
from jaxnoise.engine.corruption import Lane
from jaxnoise.engine.lanes import Shared
from jaxnoise.engine.layout import Shape, on_device, padded
from jaxnoise.engine.scaling import Scaler, shared, unscaled, with_pairs
from jaxnoise.linear.solve import Workload
from jaxnoise.linear.systems import OnePass
from jaxnoise.noise.base import Noise

T = TypeVar("T")

KEPT_TEST_BATCHES = 8
_PLACING = threading.Lock()


class _Common(NamedTuple):
    """What all the lanes of a data set share. Its arrays are NumPy's until they are placed."""

    design: Scaled
    labels: Any  # (1, rows)
    truth: Any  # (rows,)
    boundary: Any  # the known one, or zeros
    test: Rows  # each lane fills in its own rows, unless the user gave a test set


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """Gives each repeat's lane. Real data is split, and synthetic data is drawn afresh."""

    data: Dataset
    test: Dataset | None  # the user's own test set, or a population's points
    test_rows: int
    largest_size: int
    repeats: range
    seed: int
    precision: str
    stratify: bool
    corrupt_test: bool
    # Rows, features and test rows to pad to, so that several data sets share compiled code.
    padded_to: tuple[int, int, int] = (0, 0, 0)
    # Rows of the tables into which small training sets are copied, instead of sharing the whole.
    compact_rows: tuple[int, ...] = ()

    def __getstate__(self) -> dict[str, object]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @functools.cached_property
    def scaler(self) -> Scaler:
        real = self.data.draw is None  # synthetic features stay in the paper's units
        return Scaler.of(self.data.X, ~self.data.binary & real, self.shape[1])

    @functools.cached_property
    def classes(self) -> Labels:
        return labels_of(self.data).unnamed()

    @functools.cached_property
    def shape(self) -> Shape:
        """The shape of the padded table."""
        rows, features = map(max, self.data.X.shape, self.padded_to)
        return padded(rows), features

    def split(self, repeat: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions of the training and test rows. Smaller training sets nest in larger ones."""
        if self.data.draw is not None:
            return np.arange(size), np.arange(self.test_rows)
        rng, own_test = self._stream("split", repeat), self.test is not None
        wanted = 0 if own_test else self.test_rows
        train, test = splits.split(rng, self.data.y, wanted, self.stratify, self.data.group_ids)
        return train[:size], np.arange(self.test_rows) if own_test else test

    @functools.cached_property
    def padded_test_rows(self) -> int:
        """A size that holds any repeat's test rows. Whole groups make their number vary."""
        if self.data.group_ids is None:
            return max(self.test_rows, self.padded_to[2])
        # A user's noise sees the padding, which other repeats must then not change.
        if self.corrupt_test and self.test is None:
            return max(self.padded_to[2], len(self.data.y))
        return max(self.padded_to[2], *(len(self.split(repeat, 0)[1]) for repeat in self.repeats))

    def held_out(self, repeats: np.ndarray) -> np.ndarray:
        """How many of the data set's own rows each of these repeats tests on; NaN for none."""
        if self.test is not None or self.data.draw is not None:
            return np.full(len(repeats), np.nan)
        if self.data.group_ids is None:
            return np.full(len(repeats), float(self.test_rows))
        distinct, position = np.unique(repeats, return_inverse=True)
        return np.array([len(self.split(repeat, 0)[1]) for repeat in distinct], float)[position]

    def check_groups_leave(self, size: int) -> None:
        if self.data.group_ids is None:
            return
        if (fewest := min(len(self.split(repeat, size)[0]) for repeat in self.repeats)) < size:
            raise ValueError(
                f"`train_size` is {size}, but whole groups leave a repeat only {fewest} rows of "
                f"{self.data.name} to train on. Lower it or `test_size`, or see `group=`."
            )

    def can_share_table(self, noise: Noise) -> bool:
        return self.data.draw is None and noise.draws_by == "row" and noise.changes != "table"

    def shares_table(self, noise: Noise, size: int) -> bool:
        """Whether the lanes train on the data set's own table, weighting their training rows."""
        return self.can_share_table(noise) and size > max(self.compact_rows, default=0)

    def lane_rows(self, noise: Noise, size: int) -> int:
        """Narrow tables are padded to the largest size, so that all sizes share compiled code."""
        if self.can_share_table(noise):
            return min(rows for rows in (*self.compact_rows, self.shape[0]) if rows >= size)
        if not noise.rowwise:
            return size
        return padded(self.largest_size if len(self.data.features) < OnePass.WIDEST else size)

    def workload(self, noise: Noise, size: int, along_beta: bool = False) -> Workload:
        return Workload(
            rows=self.lane_rows(noise, size),
            columns=self.shape[1] + 1,
            table="shared" if self.shares_table(noise, size) else "own",
            precision=self.precision,
            along_beta=along_beta,
        )

    def training_rows(self, noise: Noise, size: int, repeat: int) -> np.ndarray:
        """Their positions in the data set, in the order in which a lane holds them."""
        return self._in_lane_order(noise, self.split(repeat, size)[0])

    def _in_lane_order(self, noise: Noise, index: np.ndarray) -> np.ndarray:
        """A compact copy keeps the shared table's order, on which folds and minibatches depend."""
        return np.sort(index) if self.can_share_table(noise) else index

    def groups(self, noise: Noise, size: int, repeat: int) -> np.ndarray | None:
        """The group of each of a lane's rows."""
        groups = self.data.group_ids
        if groups is None:
            return None
        if not self.shares_table(noise, size):
            groups = groups[self.training_rows(noise, size, repeat)]
        return np.resize(groups, self.lane_rows(noise, size))

    def checked(self, noise: Noise, size: int, repeat: int, count: int) -> np.ndarray:
        """Whether each of a lane's rows is among `count` random training rows.

        Those with the lowest draws are taken, so a sample holds every smaller one.
        """
        index = self.training_rows(noise, size, repeat)
        draws = self._stream("checked", repeat).random(index.max() + 1)[index]
        chosen, mask = draws.argsort()[:count], np.zeros(self.lane_rows(noise, size), bool)
        mask[index[chosen] if self.shares_table(noise, size) else chosen] = True
        return mask

    def lanes(self, noise: Noise, size: int, repeats: Sequence[int], device: jax.Device) -> Lane:
        """A lane for each of these repeats, standardised and on the device."""
        shares = self.shares_table(noise, size)
        common = self._common(device, shares)
        train_index, test_index = zip(*_each(repeats, self.split, size=size), strict=True)
        if shares:
            design, labels, truth = common.design, common.labels, common.truth
        else:
            train_index = tuple(self._in_lane_order(noise, index) for index in train_index)
            rows = self.lane_rows(noise, size)
            design, labels, truth = self._own_rows("training rows", repeats, train_index, rows)
        groups = None
        if self.data.group_ids is not None:
            groups = np.array(_each(repeats, self.groups, noise=noise, size=size))
        train = Rows(
            design=design,
            labels=labels,
            label_weights=self._training_weights(noise, size, train_index),
            classes=self.classes,
            used=cast(Array, Shared(np.int32(self.shape[0] if shares else size))),
            groups=groups,
            seed=np.array(_each(repeats, splits.fit_seed, seed=self.seed)),
        )
        test_draws = None
        if self.corrupt_test:
            test_draws = self._draws(noise, "test noise", repeats, self.padded_test_rows)
        lanes = jax.device_put(
            Lane(
                train=train,
                test=self._test_rows(repeats, test_index, common, device),
                truth=truth,
                draws=self._training_draws(noise, size, repeats, train_index),
                test_draws=test_draws,
                boundary=common.boundary,
            )
        )
        train, test = self.scaler.standardised(lanes.train), lanes.test
        assert isinstance(train.design, Scaled)
        test = replace(test, design=test.design.scaled(train.design.centre, train.design.gain))
        return lanes._replace(train=train, test=test)

    def _training_weights(self, noise: Noise, size: int, index: Sequence[np.ndarray]) -> Any:
        """(lanes, 1, rows). A lane's own table begins with its training rows."""
        weights = np.zeros((len(index), 1, self.lane_rows(noise, size)), self.precision)
        shares = self.shares_table(noise, size)
        for lane, positions in enumerate(index):
            weights[lane, 0][positions if shares else slice(len(positions))] = 1
        return weights

    def _training_draws(
        self, noise: Noise, size: int, repeats: Sequence[int], index: Sequence[np.ndarray]
    ) -> Any:
        """The uniform draws, which go by the data set's rows or the training rows in any layout."""
        rows = self.lane_rows(noise, size)
        by_row = noise.draws_by == "row" and self.data.draw is None
        draws = self._draws(noise, "noise", repeats, self.shape[0] if by_row else rows)
        if not by_row or self.shares_table(noise, size):
            return draws
        return buffers.stack(
            [lane[..., np.resize(at, rows)] for lane, at in zip(draws, index, strict=True)]
        )

    def _test_rows(
        self,
        repeats: Sequence[int],
        index: Sequence[np.ndarray],
        common: _Common,
        device: jax.Device,
    ) -> Rows:
        rows, size = common.test, self.padded_test_rows
        if self.test is not None:
            return rows
        if self.data.draw is not None:
            design, labels = self._fresh_test_rows(tuple(repeats), device)
            return replace(rows, design=design, labels=labels)
        if self.data.group_ids is not None or any(self.padded_to):
            real = np.arange(size) < np.array([len(at) for at in index])[:, None, None]
            rows = replace(rows, label_weights=real.astype(self.precision))
            index = [np.resize(at, size) for at in index]
        positions = np.array(index, np.int32)
        labels = self._test_labels(self.data)[0, positions[:, None]]
        return replace(rows, design=Subset(common.design, positions), labels=labels)

    @functools.cached_property
    def _fresh_test_rows(self) -> Callable[[tuple[int, ...], jax.Device], tuple[Scaled, Array]]:
        """Synthetic test rows are many, and the same for every noise and training size."""

        @functools.lru_cache(KEPT_TEST_BATCHES)
        def drawn(repeats: tuple[int, ...], device: jax.Device) -> PyTree:
            return jax.device_put(self._own_rows("test rows", repeats, (), self.test_rows)[:2])

        return drawn

    def _test_labels(self, data: Dataset) -> Any:
        """Noise on the test rows starts from their given labels."""
        y = data.y if self.corrupt_test else true_labels(data)
        return y[None, :].astype(self.precision, copy=False)

    def _own_rows(
        self, purpose: str, repeats: Sequence[int], index: Sequence[np.ndarray], rows: int
    ) -> tuple[Any, ...]:
        """A table for each lane, its labels and their truth. Any spare rows are filled."""
        tables = buffers.aligned((len(repeats), self.shape[1] + 1, rows), self.precision)
        if (draw := self.data.draw) is not None:
            drawn = _each(repeats, lambda repeat: draw(self._stream(purpose, repeat), rows))
            for table, (X, _) in zip(tables, drawn, strict=True):
                table[:-1], table[-1] = X.T, 1
            y = truth = np.array([labels for _, labels in drawn])
        else:
            filled = np.array([np.resize(at, rows) for at in index])
            for table, at in zip(tables, filled, strict=True):
                np.take(self._table.table, at, axis=1, out=table, mode="clip")
            y, truth = self.data.y[filled], true_labels(self.data)[filled]
        design = replace(shared(unscaled(tables[0])), table=tables)
        return design, y[:, None].astype(self.precision), truth.astype(self.precision)

    def _draws(self, noise: Noise, purpose: str, repeats: Sequence[int], rows: int) -> Any:
        shape = noise.draw_shape(rows, len(self.data.features), self.classes)
        return buffers.stack(
            _each(repeats, lambda repeat: self._stream(purpose, repeat).random(shape, np.float32).T)
        )

    def _stream(self, purpose: str, repeat: int) -> np.random.Generator:
        return splits.stream(self.seed, purpose, repeat)

    @functools.cached_property
    def _table(self) -> Scaled:
        return self.scaler.design(self.data.X, self.precision, self.shape[0])

    def _common(self, device: jax.Device, trained_on: bool) -> _Common:
        """Put on each device once."""
        with _PLACING:
            placed = vars(self).setdefault("_placed", {})
            if (device, trained_on) not in placed:
                arrays = on_device(self._common_arrays(trained_on), device)
                placed[device, trained_on] = jax.tree.map(
                    lambda part: shared(part) if isinstance(part, Scaled) else Shared(part),
                    arrays,
                    is_leaf=lambda part: isinstance(part, Scaled),
                )
            return placed[device, trained_on]

    def _common_arrays(self, trained_on: bool) -> _Common:
        data, dtype, design = self.data, self.precision, self._table
        size, rows = design.table.shape
        weights = (
            self.test.weights if isinstance(self.test, Weighted) else np.ones(self.padded_test_rows)
        )
        test: dict[str, Any] = {
            "design": self.test and self.scaler.design(self.test.X, dtype),
            "labels": self.test and self._test_labels(self.test),
            "label_weights": weights[None, :].astype(dtype),
        }
        uses_pairs = trained_on and Workload(rows, size, "shared").factorises
        return _Common(
            design=with_pairs(design) if uses_pairs else design,
            labels=np.resize(data.y, (1, rows)).astype(dtype),
            truth=np.resize(true_labels(data), rows).astype(dtype),
            boundary=self._known_boundary(size),
            test=Rows(classes=self.classes, **test),
        )

    def _known_boundary(self, size: int) -> np.ndarray:
        """The data's own (coef, intercept) for each score, or else zeros."""
        if self.data.boundary is None:
            return np.zeros((*self.classes.score_shape, size), self.precision)
        coef, intercept = self.data.boundary
        return np.concatenate([coef, np.expand_dims(intercept, -1)], -1, dtype=self.precision)


def _each(repeats: Sequence[int], function: Callable[..., T], **fixed: object) -> list[T]:
    """The function's result for each lane's repeat. Several lanes may hold the same one."""
    found = {repeat: function(repeat=repeat, **fixed) for repeat in set(repeats)}
    return [found[repeat] for repeat in repeats]
