"""The one cross-validation: a fold is a lane that holds some of its training rows out."""

from typing import Any, NamedTuple

import numpy as np

from jaxnoise.batches import splits
from jaxnoise.batches.batch import Batch, Shared
from jaxnoise.batches.corruption import Fold, Lane
from jaxnoise.batches.draws import boundary_of, true_labels
from jaxnoise.data import Dataset
from jaxnoise.linear.design import Scaled
from jaxnoise.noise.labels import NoNoise

INNER_FOLDS = 5


def folded(
    lanes: Lane, kept: np.ndarray, held: np.ndarray, room: int, trusted: bool | np.ndarray = False
) -> Lane:
    """Each lane trains on its `kept` rows and is scored on its `held` ones, both (lanes, rows)."""
    fold: Any = kept, *splits.positions(held, room), np.broadcast_to(trusted, len(kept))
    return lanes._replace(held=Fold(*fold))


class Folds(NamedTuple):
    """Folds of a data set to which no noise is added. Each mask is (folds, rows)."""

    kept: np.ndarray
    held: np.ndarray
    scaled_on: np.ndarray  # the rows that standardise the columns
    trusted: np.ndarray  # (folds,): whether the held rows are scored on their true labels
    seeds: np.ndarray | None = None  # (folds, 2): for a fit that draws

    def lanes(self, design: Scaled, data: Dataset, room: int) -> Lane:
        dtype, rows = design.gain.dtype, design.table.shape[1]
        spare = (0, 0), (0, rows - len(data.y))
        kept, held, scaled_on = (np.pad(mask, spare) for mask in self[:3])
        labels, truth = (np.resize(y, rows).astype(dtype) for y in (data.y, true_labels(data)))
        mass = scaled_on[:, None, :].astype(dtype)
        train: Any = (
            Shared(design),
            Shared(labels[None, :]),
            mass,
            Shared(np.int32(rows)),
            Shared(1.0),
        )
        shape = NoNoise().for_classes(data.class_count).draw_shape(rows, 0)
        draws, boundary = np.zeros(shape, np.float32).T, boundary_of(data, len(design.gain), dtype)
        rest: Any = Shared(truth), Shared(draws), Shared(boundary), None
        groups = None if data.group_ids is None else Shared(np.resize(data.group_ids, rows))
        batch = Batch(*train)._replace(seed=self.seeds, groups=groups)
        return folded(Lane(batch, *rest), kept, held, room, self.trusted)
