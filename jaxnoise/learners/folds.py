"""A candidate's whole grid, fitted and scored on folds of one data set."""

import math
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np

from jaxnoise.batches import layout
from jaxnoise.batches.corruption import Corruption
from jaxnoise.batches.cross_validation import Folds
from jaxnoise.batches.scaling import Scaler, with_pairs
from jaxnoise.data import Dataset
from jaxnoise.learners.base import Candidate, Newton, Outcome, Request
from jaxnoise.linear.solvers import system_for_folds
from jaxnoise.linear.steps import ContinuingTrustRegion, TrustRegion
from jaxnoise.models.base import Model
from jaxnoise.noise.labels import NoNoise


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
    learner = candidate.learner(newton_for_folds(len(data.features)))
    scaler = Scaler.of(data.X, ~data.binary, shape.features)
    design = scaler.design(data.X, candidate.fitting.precision, shape.rows)
    design = layout.on_device(with_pairs(design) if learner.uses_pairs else design, device)
    # No model is told any rates, which could only come from the clean labels.
    corruption = Corruption(scaler, NoNoise().for_classes(data.class_count), misstate=0.0)
    count, outcomes = len(folds.kept), []
    for first in range(0, count, shape.lanes):
        members = np.minimum(np.arange(first, first + shape.lanes), count - 1)
        lanes = jax.tree.map(itemgetter(members), folds).lanes(design, data, shape.held_rows)
        request = Request(metrics, min(shape.lanes, count - first))
        outcomes.append(learner.run(corruption, lanes, request))
    return {name: np.concatenate([outcome[name] for outcome in outcomes]) for name in outcomes[0]}
