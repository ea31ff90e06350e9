"""Stack a sweep's cells into batches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise import _memory, models
from jaxnoise.linear.fit import MAX_STEPS
from jaxnoise.linear.methods import Method
from jaxnoise.noise.base import Noise
from jaxnoise.noise.calibrate import RATE_TOLERANCE, unreachable
from jaxnoise.studies.batch import Batch, HeldOut
from jaxnoise.studies.cells import Cells
from jaxnoise.studies.corruption import Prepared, Rows, Side, clean_side, corrupt_lanes
from jaxnoise.studies.learners import Batched, Fitting, Learner


class Lanes(NamedTuple):
    batch: Batch
    held: HeldOut
    expected_rate: np.ndarray
    realized_rate: np.ndarray
    method: Method
    moments: Any  # for least squares, where the lanes share the table


class LaneBuilder:
    """Batches for one noise and training size, with a repeat in each lane.

    The repeats' rows are drawn once, along with whatever else all their rates share.
    """

    def __init__(
        self,
        cells: Cells,
        noise: Noise,
        size: int,
        repeats: Sequence[int],
        learners: Sequence[Learner],
        device: Any,
    ) -> None:
        self.cells, self.noise, self.size, self.repeats = cells, noise, size, repeats
        self.method = cells.method(noise, size)
        self.table, own_test = cells.tables(device)
        self.units = self.table._replace(values=None, pairs=None, coarse_pairs=None)
        told = cells.misstate > 1 or any(learner.needs_rates for learner in learners)
        self.misstate = np.asarray(cells.misstate, cells.precision) if told else None

        sides = {repeat: cells.sides(noise, size, repeat) for repeat in set(repeats)}
        trains, tests = zip(*(sides[repeat] for repeat in repeats), strict=True)
        self.train = self._stack(trains, self.table.values)
        self.test = self._stack(tests, self.table.values if own_test is None else own_test)
        self.boundary = self._boundary()
        self.moments = None
        exact = self.method == "direct" and cells.precision == "float64"
        if exact and cells.shares_table(noise) and any(one.least_squares for one in learners):
            moments = {repeat: cells.moments(train.weights) for repeat, (train, _) in sides.items()}
            self.moments = jax.device_put(_memory.stacked([moments[r] for r in repeats], float))

    def build(self, rates: np.ndarray | None) -> Lanes:
        """The lanes at these rates; without rates the noise stands as written."""
        cells, train, test = self.cells, self.train, self.test
        prepared = corrupt_lanes(
            cells.data.draw is None and not cells.data.binary.all(),
            self.noise,
            self.units,
            train,
            test,
            None if rates is None else rates.astype(cells.precision),
            self.boundary,
            self.misstate,
        )
        self._check(prepared, rates)
        batch = self._batch(prepared.train)._replace(rates=prepared.rates)
        design, index = prepared.test.design, None
        if test.draws is None:
            design, index = design._replace(columns=test.table), test.index
        held = HeldOut(design, index, prepared.test.labels(test), None)
        expected, realized = np.asarray(prepared.expected_rate), np.asarray(prepared.realized_rate)
        return Lanes(batch, held, expected, realized, self.method, self.moments)

    def _check(self, prepared: Prepared, rates: np.ndarray | None) -> None:
        noise, expected = self.noise, np.asarray(prepared.expected_rate)
        asked = np.full(len(expected), noise.written_rate, float) if rates is None else rates
        if (missed := np.isfinite(asked) & ~(np.abs(expected - asked) <= RATE_TOLERANCE)).any():
            lane = int(missed.argmax())
            rows = f"repeat {self.repeats[lane]}'s {self.size} training rows"
            error = unreachable(noise.name, asked[lane], expected[lane], rows)
            raise ValueError(f"{error} Lower the rate, use more rows, or stratify.")
        if prepared.rates is not None and self.cells.misstate > 1:
            pos, neg, features = map(np.asarray, prepared.rates)
            if (pos + neg).max() >= 1 or features.max() >= 0.5:
                raise ValueError(
                    f"With misstate={self.cells.misstate:g} the models would be told of mean rates "
                    "of 0.5 or more, which cannot be undone. Lower it, or the rates."
                )
        if not noise.rowwise and (np.abs(prepared.train.labels(self.train)) != 1).any():
            raise ValueError(f"The noise {noise.name} must return labels of -1 and +1.")

    def _batch(self, side: Side) -> Batch:
        design, table = side.design, self.table
        if design.columns is None:
            design = design._replace(columns=self.train.table)
        if design.columns.ndim == 2:
            design = design._replace(pairs=table.pairs, coarse_pairs=table.coarse_pairs)
        used = np.int32(self.size) if self.method == "one-pass" else None
        return Batch(design, side.labels(self.train), self.train.weights, used=used)

    def _boundary(self) -> np.ndarray:
        """The known boundary, or logistic regression (α = 1) on each lane's clean training rows."""
        cells, lanes = self.cells, len(self.repeats)
        if cells.data.boundary is not None:
            return np.tile(np.append(*cells.data.boundary).astype(cells.precision), (lanes, 1))
        if not self.noise.needs_boundary:
            return np.zeros((lanes, cells.width), cells.precision)
        batch = self._batch(clean_side(self.units, self.train))
        fitting = Fitting((1.0,), (1.0,), True, False, MAX_STEPS, None, cells.precision, cells.seed)
        logistic = Batched("boundary", models.get("logistic"), fitting)
        return logistic.solve(batch, self.method).theta[:, 0]

    def _stack(self, lanes: Sequence[Rows], shared: Any) -> Rows:
        dtype = self.cells.precision
        kinds = Rows(dtype, np.int32, dtype, dtype, dtype, np.float32)
        stacks = [
            None if field[0] is None else _memory.stacked(field, kind)
            for field, kind in zip(zip(*lanes, strict=True), kinds, strict=True)
        ]
        rows = Rows(*jax.device_put(stacks))
        return rows._replace(table=shared) if rows.table is None else rows
