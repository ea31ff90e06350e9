"""The one cross-validation: a fold is a lane that holds some of its training rows out."""

from typing import Any, NamedTuple

import numpy as np

from jaxnoise.data import Dataset
from jaxnoise.engine import splits
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.draws import true_labels
from jaxnoise.engine.lanes import Shared
from jaxnoise.engine.scaling import Scaler, shared
from jaxnoise.linear.design import Scaled, Subset
from jaxnoise.noise.base import TrueRates

INNER_FOLDS = 5


def fold(train: Batch, kept: np.ndarray) -> Batch:
    """Each lane's rows where `kept` holds, which is (lanes, rows)."""
    mass: Any = np.asarray(train.mass) * kept[:, None, :]
    return train._replace(mass=mass)


def held_out(rows: Batch, held: np.ndarray, room: int) -> Batch:
    """Each lane's rows where `held` holds, gathered into `room` places to be scored."""
    (index, real), used = splits.positions(held, room), np.int32(room)
    labels: Any = np.take_along_axis(np.asarray(rows.labels), index[:, None, :], -1)
    mass: Any = real[:, None].astype(labels.dtype)
    return Batch(Subset(rows.design, index), labels, mass, used)


class Folds(NamedTuple):
    """Folds of a data set to which no noise is added. Each mask is (folds, rows)."""

    kept: np.ndarray
    held: np.ndarray
    trusted: np.ndarray  # (folds,): whether the held rows are scored on their true labels
    seeds: np.ndarray  # (folds, 2): for a fit that draws
    rough: np.ndarray  # (folds,): whether its fits serve only to choose a point of the grid

    def split(self, data: Dataset, scaler: Scaler, design: Scaled, room: int) -> Split:
        """A lane for each fold, standardised on the rows that it keeps."""
        dtype, rows = design.gain.dtype, design.table.shape[1]
        spare = (0, 0), (0, rows - len(data.y))
        mass: Any = np.pad(self.kept, spare)[:, None, :].astype(dtype)
        given, truth = (np.resize(y, (1, rows)).astype(dtype) for y in (data.y, true_labels(data)))
        labels: Any = Shared(given)
        groups = None if data.group_ids is None else Shared(np.resize(data.group_ids, rows))
        train = Batch(shared(design), labels, mass, np.int32(rows), seed=self.seeds, groups=groups)
        train = scaler.standardised(train)
        scored: Any = np.where(self.trusted[:, None, None], truth, given)
        test = held_out(train._replace(labels=scored), np.pad(self.held, spare), room)
        return Split(train, test, no_flips(train, data.class_count), Shared(truth[0]))  # type: ignore[arg-type]


def no_flips(train: Batch, classes: int | None) -> TrueRates:
    """What the models of these lanes are told, where true rates would leak the clean labels."""
    zeros: Any = np.zeros(train.design.gain.shape, train.mass.dtype)
    identity: Any = classes and np.tile(np.eye(classes, dtype=zeros.dtype), (len(zeros), 1, 1))
    return TrueRates(zeros[:, 0], zeros[:, 0], zeros[:, 1:], identity)
