"""Cross-validation. A fold is a lane whose held-out rows have no weight, and are scored."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise.core.design import Subset
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.data import Dataset
from jaxnoise.engine import layout, splits
from jaxnoise.engine.coding import labels_of, true_labels
from jaxnoise.engine.corruption import Split, Test
from jaxnoise.engine.lanes import Shared
from jaxnoise.engine.learners.base import Learner, Outcome, Request
from jaxnoise.engine.scaling import Scaler, shared, with_pairs
from jaxnoise.linear.solve import Workload

INNER_FOLDS = 5


def fold(split: Split, kept: np.ndarray, held: np.ndarray, scored: Test, size: int) -> Split:
    """The training rows where `kept` holds, to be tested on the `scored` rows where `held` does.

    The masks are (lanes, rows), and the held rows are gathered into `size` places.
    """
    train = replace(
        split.train, label_weights=np.asarray(split.train.label_weights) * kept[:, None]
    )
    index, real = splits.positions(held, size)
    labels = np.take_along_axis(labels_by_lane(scored.rows), index[:, None, :], -1)
    test = Rows(
        design=Subset(scored.rows.design, index),
        labels=labels,  # type: ignore[arg-type]
        label_weights=real[:, None].astype(labels.dtype),  # type: ignore[arg-type]
        classes=train.classes,
    )
    return split._replace(train=train, tests=(scored._replace(rows=test),))


def labels_by_lane(rows: Rows) -> np.ndarray:
    """(lanes, 1, rows), even where the lanes share them."""
    labels = rows.labels.value if isinstance(rows.labels, Shared) else rows.labels
    return np.broadcast_to(labels, rows.label_weights.shape)


def no_noise(train: Rows) -> NoiseRates:
    """What the models of these lanes are given, where true rates would leak the clean labels."""
    lanes, size = train.design.gain.shape
    identity: Any = np.tile(np.eye(train.classes.count, dtype=train.dtype), (lanes, 1, 1))
    return NoiseRates(identity, np.zeros((lanes, size - 1), train.dtype))  # type: ignore[arg-type]


class Folds(NamedTuple):
    """Folds of a data set to which no noise is added. Each mask is (folds, rows)."""

    kept: np.ndarray
    held: np.ndarray
    trusted: np.ndarray  # (folds,): whether the held rows are scored on their true labels
    seeds: np.ndarray  # (folds, 2): for a fit that draws
    rough: np.ndarray  # (folds,): whether its fits serve only to choose a point of the grid


class FoldShape(NamedTuple):
    """The sizes to compile for, which a short last batch or a small data set need not fill."""

    rows: int
    features: int
    held_rows: int
    lanes: int
    precision: str

    @classmethod
    def of(
        cls,
        *,
        table: layout.Shape,
        held_rows: int,
        folds: int,
        precision: str,
        classes: Labels,
        width: int,
        most_lanes: int | None,
    ) -> "FoldShape":
        rows, features, held_rows = layout.padded(table[0]), table[1], layout.padded(held_rows)
        lanes = layout.lane_count(
            fits=folds,
            rows=rows,
            size=features + 1,
            test_rows=held_rows,
            dtype=precision,
            own_tables=False,
            classes=classes,
            width=width,
        )
        # Folds are alike, and so wait less for each other than a sweep's fits do.
        lanes = min(lanes * (1 if layout.accelerator_memory() else 2), most_lanes or folds)
        return cls(
            rows=rows,
            features=features,
            held_rows=held_rows,
            lanes=layout.even_lanes(folds, lanes),
            precision=precision,
        )


def workload_of_folds(data: Dataset, precision: str) -> Workload:
    return Workload(
        rows=len(data.y),
        columns=len(data.features) + 1,
        table="folds",
        precision=precision,
        along_beta=True,
    )


def splitter(
    learner: Learner, data: Dataset, shape: FoldShape, device: jax.Device
) -> tuple[Callable[[Folds], Split], Scaler]:
    """What turns folds into lanes, each standardised on the rows that it keeps; and its scaler."""
    dtype, work = shape.precision, workload_of_folds(data, shape.precision)
    scaler = Scaler.of(data.X, ~data.binary, shape.features)
    design = scaler.design(data.X, dtype, shape.rows)
    solver = learner.solver(work)
    design = layout.on_device(
        with_pairs(design) if solver and solver.system.uses_pairs else design, device
    )
    given, truth = (
        np.resize(y, (1, shape.rows)).astype(dtype) for y in (data.y, true_labels(data))
    )
    spare = (0, 0), (0, shape.rows - len(data.y))
    shared_rows: dict[str, Any] = {
        "design": shared(design),
        "labels": Shared(given),
        "classes": labels_of(data).unnamed(),
        "groups": None if data.group_ids is None else Shared(np.resize(data.group_ids, shape.rows)),
    }

    def split_of(batch: Folds) -> Split:
        kept, held = np.pad(batch.kept, spare), np.pad(batch.held, spare)
        weights: Any = kept[:, None, :].astype(dtype)
        train = scaler.standardised(Rows(label_weights=weights, seed=batch.seeds, **shared_rows))
        scored = replace(train, labels=np.where(batch.trusted[:, None, None], truth, given))
        whole = Split(train=train, tests=(), rates=no_noise(train), truth=Shared(truth[0]))  # type: ignore[arg-type]
        return fold(whole, kept, held, Test(scored), shape.held_rows)

    return split_of, scaler


def cross_validate(
    learner: Learner,
    data: Dataset,
    folds: Folds,
    shape: FoldShape,
    metrics: tuple[str, ...],
    device: jax.Device,
) -> Outcome:
    """The learner's whole grid on each fold."""
    split_of, _ = splitter(learner, data, shape, device)
    work = workload_of_folds(data, shape.precision)

    # Rough fits go together, since a batch waits for its slowest fit.
    count, order, outcomes = len(folds.kept), np.argsort(folds.rough, kind="stable"), []
    for first in range(0, count, shape.lanes):
        members = order.take(range(first, first + shape.lanes), mode="clip")
        batch = jax.tree.map(itemgetter(members), folds)
        wanted = min(shape.lanes, count - first)
        request = Request(metrics=metrics, lanes=wanted, work=work, rough=batch.rough)
        outcomes.append(learner.run(split_of(batch), request))
    back = order.argsort()
    return {name: np.concatenate([one[name] for one in outcomes])[back] for name in outcomes[0]}
