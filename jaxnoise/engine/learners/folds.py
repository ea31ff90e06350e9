"""A candidate's whole grid, fitted and scored on folds of one data set."""

import math
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np

from jaxnoise.data import Dataset
from jaxnoise.engine import layout
from jaxnoise.engine.cross_validation import Folds
from jaxnoise.engine.learners.base import Candidate, Newton, Outcome, Request
from jaxnoise.engine.scaling import Scaler, with_pairs
from jaxnoise.linear.solvers import system_for_folds
from jaxnoise.linear.steps import ContinuingTrustRegion, TrustRegion
from jaxnoise.models.base import Model


class FoldShape(NamedTuple):
    """The sizes to compile for, which a short last batch or a small data set need not fill."""

    rows: int
    features: int
    held_rows: int
    lanes: int

    @classmethod
    def of(
        cls,
        table: layout.Shape,
        held_rows: int,
        folds: int,
        precision: str,
        most: int | None = None,
        classes: int | None = None,
        columns: int = 0,
    ) -> "FoldShape":
        rows, features, held_rows = layout.padded(table[0]), table[1], layout.padded(held_rows)
        lanes = layout.lane_count(
            folds, rows, features + 1, held_rows, precision, False, classes, columns
        )
        # Folds are alike, and so wait less for each other than a sweep's fits do.
        lanes = min(lanes * (1 if layout.accelerator_memory() else 2), most or folds)
        return cls(rows, features, held_rows, math.ceil(folds / math.ceil(folds / lanes)))


def newton_for_folds(features: int) -> Newton:
    def choose(model: Model) -> TrustRegion:
        system = system_for_folds(model, features + 1)
        along_beta = model.has_prior and system.curvature_is_dear
        return ContinuingTrustRegion(system) if along_beta else TrustRegion(system)

    return choose


def fit_folds(
    candidate: Candidate,
    data: Dataset,
    folds: Folds,
    shape: FoldShape,
    metrics: tuple[str, ...],
    device: jax.Device,
) -> Outcome:
    """An outcome with a lane for each fold."""
    newton = newton_for_folds(len(data.features))
    scaler = Scaler.of(data.X, ~data.binary, shape.features)
    design = scaler.design(data.X, candidate.fitting.precision, shape.rows)
    design = layout.on_device(
        with_pairs(design) if candidate.uses_pairs(newton) else design, device
    )
    # Rough fits go together, since a batch waits for its slowest fit.
    count, order, outcomes = len(folds.kept), np.argsort(folds.rough, kind="stable"), []
    for first in range(0, count, shape.lanes):
        members = order.take(range(first, first + shape.lanes), mode="clip")
        batch = jax.tree.map(itemgetter(members), folds)
        request = Request(metrics, min(shape.lanes, count - first), newton, rough=batch.rough)
        outcomes.append(candidate.run(batch.split(data, scaler, design, shape.held_rows), request))
    back = order.argsort()
    return {name: np.concatenate([one[name] for one in outcomes])[back] for name in outcomes[0]}
