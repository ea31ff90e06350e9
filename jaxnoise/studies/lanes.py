"""Stack a sweep's cells into batches."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxnoise import models
from jaxnoise.models.design import Design
from jaxnoise.noise.base import RATE_TOLERANCE, Noise, unreachable
from jaxnoise.solver.fit import MAX_STEPS
from jaxnoise.solver.newton import Method
from jaxnoise.studies.batch import Batch, HeldOut, no_noise
from jaxnoise.studies.cells import Cells
from jaxnoise.studies.corruption import Rows, Side, clean_side, corrupt_lanes
from jaxnoise.studies.learners import Batched, Fitting

_REPEATS_KEPT = 256


class Lanes(NamedTuple):
    batch: Batch
    held: HeldOut
    expected_rate: np.ndarray
    realized_rate: np.ndarray
    method: Method
    with_moments: Callable[[], Batch]  # the batch for least squares


class LaneBuilder:
    """Batches for one noise and training size. A repeat's rows are drawn once for all its rates."""

    def __init__(self, cells: Cells, noise: Noise, size: int, device: Any) -> None:
        self.cells, self.noise, self.size = cells, noise, size
        self.method = cells.method(noise, size)
        self.table, own_test = cells.tables(device)
        self.test_values = self.table.values if own_test is None else own_test
        self.units = self.table._replace(values=None, pairs=None, coarse_pairs=None)
        self.sides = functools.lru_cache(_REPEATS_KEPT)(functools.partial(cells.sides, noise, size))
        self.moments: dict[int, np.ndarray] = {}

    def build(self, repeats: Sequence[int], rates: np.ndarray | None) -> Lanes:
        """The lanes for these repeats and rates; without rates the noise stands as written."""
        cells, noise, dtype = self.cells, self.noise, self.cells.precision
        trains, tests = zip(*map(self.sides, repeats), strict=True)
        train, test = (
            _stack(trains, self.table.values, dtype),
            _stack(tests, self.test_values, dtype),
        )
        prepared = corrupt_lanes(
            cells.data.draw is None and not cells.data.binary.all(),
            noise,
            self.units,
            train,
            test,
            None if rates is None else rates.astype(dtype),
            self._boundary(train),
            np.asarray(cells.misstate, dtype),
        )
        expected, realized = np.asarray(prepared.expected_rate), np.asarray(prepared.realized_rate)
        asked = np.full(len(repeats), noise.own_rate()) if rates is None else rates
        if (missed := np.isfinite(asked) & ~(np.abs(expected - asked) <= RATE_TOLERANCE)).any():
            lane = int(missed.argmax())
            rows = f"repeat {repeats[lane]}'s {self.size} training rows"
            error = unreachable(noise.name, asked[lane], expected[lane], rows)
            raise ValueError(f"{error} Lower the rate, use more rows, or stratify.")
        if cells.misstate > 1:
            pos, neg, features = map(np.asarray, prepared.rates)
            if (pos + neg).max() >= 1 or features.max() >= 0.5:
                raise ValueError(
                    f"With misstate={cells.misstate:g} the models would be told of mean rates of "
                    "0.5 or more, which cannot be undone. Lower it, or the rates."
                )

        if not noise.rowwise and (np.abs(prepared.train.y) != 1).any():
            raise ValueError(f"The noise {noise.name} must return labels of -1 and +1.")

        design = self._training_design(prepared.train, train)
        batch = Batch(design, prepared.train.y, train.weights, prepared.rates)
        tested, index = prepared.test, None
        if test.draws is None:
            tested, index = (
                tested._replace(design=tested.design._replace(table=test.table)),
                test.index,
            )
        held = HeldOut(tested.design, index, tested.y, np.ones(tested.y.shape, bool))
        return Lanes(
            batch, held, expected, realized, self.method, lambda: self._with_moments(batch, repeats)
        )

    def _training_design(self, side: Side, rows: Rows) -> Design:
        if side.design.table is not None:
            return side.design
        table = self.table
        return side.design._replace(
            table=rows.table, pairs=table.pairs, coarse_pairs=table.coarse_pairs
        )

    def _boundary(self, train: Rows) -> np.ndarray:
        """The known boundary, or logistic regression (α = 1) on each lane's clean training rows."""
        cells, lanes = self.cells, len(train.y)
        if cells.data.boundary is not None:
            return np.tile(np.append(*cells.data.boundary).astype(cells.precision), (lanes, 1))
        if not self.noise.needs_boundary:
            return np.zeros((lanes, cells.width), cells.precision)
        side = clean_side(self.units, train)
        rates = no_noise(lanes, cells.width, cells.precision)
        batch = Batch(self._training_design(side, train), side.y, train.weights, rates)
        fitting = Fitting((1.0,), (1.0,), True, False, MAX_STEPS, None, cells.precision, cells.seed)
        logistic = Batched("boundary", models.get("logistic"), fitting)
        return logistic.solve(batch, self.method).theta[:, 0]

    def _with_moments(self, batch: Batch, repeats: Sequence[int]) -> Batch:
        """The curvature of least squares is 2·Σ x·xᵀ, whatever happens to labels and signs."""
        cells = self.cells
        if not (
            cells.shares_table(self.noise)
            and self.method == "direct"
            and cells.precision == "float64"
        ):
            return batch
        moments = np.array([self._moments(repeat) for repeat in repeats])
        return batch._replace(design=batch.design._replace(moments=2 * moments))

    def _moments(self, repeat: int) -> np.ndarray:
        if repeat not in self.moments:
            values, train = np.asarray(self.table.values), self.sides(repeat)[0].weights
            # Sums of ±1 are exact, so there the fewer rows that are left out can be subtracted.
            subtract = self.cells.data.binary.all() and train.mean() > 0.5
            rows = values.compress(train ^ subtract, 0)
            self.moments[repeat] = self._all_moments - rows.T @ rows if subtract else rows.T @ rows
        return self.moments[repeat]

    @functools.cached_property
    def _all_moments(self) -> np.ndarray:
        values = np.asarray(self.table.values)
        return values.T @ values


def _stack(lanes: Sequence[Rows], shared: Any, dtype: str) -> Rows:
    kinds = Rows(dtype, np.int32, dtype, dtype, dtype, np.float32)
    fields = zip(zip(*lanes, strict=True), kinds, strict=True)
    rows = Rows(*(None if field[0] is None else np.array(field, kind) for field, kind in fields))
    return rows._replace(table=shared) if rows.table is None else rows
