"""Held-out metrics. One that the rows cannot give, as when they lack one of two classes, is NaN.

With more classes, a mean over them is over those that the rows hold.
"""

from collections.abc import Collection
from types import ModuleType
from typing import NamedTuple

import numpy as np

from jaxnoise.core.columns import OF_TRAINING
from jaxnoise.core.types import EitherArray
from jaxnoise.models.base import Rates
from jaxnoise.models.many_classes import inverse_of


class Prediction(NamedTuple):
    scores: EitherArray  # rank the rows: (rows,), or (classes, rows) for labels 0..K-1
    called: EitherArray  # each row's class, or for labels ±1 whether it is +1
    log_probability: EitherArray  # of its label; NaN from a model that gives none

    @property
    def classes(self) -> int | None:
        return len(self.scores) if self.scores.ndim == 2 else None

    def is_right(self, y: EitherArray) -> EitherArray:
        return self.called == (y if self.classes else y > 0)


def _members(labels: EitherArray, classes: int, xp: ModuleType) -> EitherArray:
    return xp.arange(classes)[:, None] == labels[None, :]


def means(
    prediction: Prediction,
    y: EitherArray,
    mass: EitherArray,
    wanted: Collection[str],
    xp: ModuleType,
) -> dict[str, EitherArray]:
    """The metrics that are means over the rows, with `xp` as NumPy or as JAX's."""

    def mean(values: EitherArray, among: EitherArray) -> EitherArray:
        return xp.sum(xp.where(among > 0, among * values, 0)) / xp.sum(among)

    right, found = prediction.is_right(y), {}
    if "accuracy" in wanted:
        found["accuracy"] = mean(right, mass)
    if "balanced_accuracy" in wanted and prediction.classes:
        each = _members(y, prediction.classes, xp) * mass[None, :]
        sizes = each.sum(1)
        recalls = (each * right[None, :]).sum(1) / xp.where(sizes > 0, sizes, 1)
        found["balanced_accuracy"] = recalls.sum() / (sizes > 0).sum(dtype=recalls.dtype)
    elif "balanced_accuracy" in wanted:
        found["balanced_accuracy"] = (mean(right, mass * (y > 0)) + mean(right, mass * (y < 0))) / 2
    if "log_loss" in wanted:
        found["log_loss"] = -mean(prediction.log_probability, mass)
    return found


def on_training_rows(
    prediction: Prediction, y: EitherArray, truth: EitherArray, mass: EitherArray, xp: ModuleType
) -> dict[str, EitherArray]:
    """The accuracy on their noisy labels: of all the rows, and of the flipped ones alone."""
    right, each = prediction.is_right(y), (mass, mass * (y != truth))
    return {name: xp.sum(m * right) / xp.sum(m) for name, m in zip(OF_TRAINING, each, strict=True)}


def for_tuning(
    prediction: Prediction,
    y: EitherArray,
    mass: EitherArray,
    rates: Rates | None,
    wanted: Collection[str],
    xp: ModuleType,
) -> dict[str, EitherArray]:
    """What only the choice of a grid's point needs, given the flip `rates` that are believed."""
    found = {}
    if "corrected_accuracy" in wanted:  # Natarajan's estimate of the accuracy on true labels
        assert rates is not None
        if prediction.classes:
            credit = xp.asarray(inverse_of(rates.transition))[y.astype(int), prediction.called]
        else:
            undone = xp.where(y > 0, rates.pos, rates.neg) / (1 - rates.pos - rates.neg)
            credit = xp.where(prediction.is_right(y), 1 + undone, -undone)
        found["corrected_accuracy"] = xp.sum(mass * credit) / xp.sum(mass)
    if "one_class" in wanted:
        calls = _members(prediction.called, prediction.classes or 2, xp) & (mass > 0)[None, :]
        found["one_class"] = calls.any(1).sum() == 1
    return found


def auc(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The area under the ROC curve, along the last axis. A tie counts half.

    `y` is each row's label times its mass, so 0 leaves a row out. It runs on the host, where a sort
    is some twenty times as fast as XLA's on a CPU.
    """
    if (y * y != np.abs(y)).any():
        return np.vectorize(_weighted_auc, [float], signature="(n),(n)->()")(scores, y)
    # Each class's scores come first in its own copy, in order.
    positives, negatives = (np.sort(np.where(y * side > 0, scores, np.nan)) for side in (1, -1))
    counts = [np.broadcast_to((y * side > 0).sum(-1), scores.shape[:-1]) for side in (1, -1)]
    areas = np.full(scores.shape[:-1], np.nan)
    for at in np.ndindex(areas.shape):
        above, below = positives[at][: counts[0][at]], negatives[at][: counts[1][at]]
        if len(above) and len(below) and not (np.isnan(above[-1]) or np.isnan(below[-1])):
            beaten = below.searchsorted(above)
            tied = above[below.take(beaten, mode="clip") == above]
            ties = below.searchsorted(tied, "right").sum() - below.searchsorted(tied).sum()
            areas[at] = (beaten.sum() + ties / 2) / (len(above) * len(below))
    return areas


def auc_against_the_rest(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The mean over the classes of each one's `auc`. Scores are (..., classes, rows).

    `y` is each row's class, and -1 leaves a row out.
    """
    members = y[..., None, :] == np.arange(scores.shape[-2])[:, None]
    areas = auc(scores, np.where(members, np.int8(1), np.int8(-1)) * (y[..., None, :] >= 0))
    present = members.any(-1)
    return np.where(present, areas, 0).sum(-1) / np.maximum(present.sum(-1), 1)


def _weighted_auc(scores: np.ndarray, y: np.ndarray) -> float:
    distinct, rank = np.unique(scores[y != 0], return_inverse=True)
    positive, negative = (np.bincount(rank, np.maximum(y[y != 0] * side, 0)) for side in (1, -1))
    if not (positive.any() and negative.any()) or np.isnan(distinct[-1]):
        return np.nan
    return positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum())
