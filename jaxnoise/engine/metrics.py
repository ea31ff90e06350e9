"""Held-out metrics. One that the rows cannot give, as when they lack one of two classes, is NaN.

With more classes, a mean over them is over those that the rows hold.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxnoise.core.checks import array_module
from jaxnoise.core.labels import Labels
from jaxnoise.core.rates import inverse_of
from jaxnoise.core.types import EitherArray


class Prediction(NamedTuple):
    """What a fit makes of some rows, beside their labels. It is in JAX, or on the host in NumPy."""

    classes: Labels
    y: EitherArray
    weights: EitherArray
    predicted: EitherArray  # each row's label
    ranking: EitherArray  # scores by which to rank the rows, (*score_shape, rows)
    log_probability: EitherArray  # of each row's label; NaN from a model that gives none
    loss: EitherArray  # the model's own; NaN from one that has none
    transition: EitherArray  # of the flips that the labels are taken to have

    def mean(self, values: EitherArray, among: EitherArray | bool = True) -> EitherArray:
        xp, weights = array_module(self), self.weights * among
        return xp.sum(xp.where(weights > 0, weights * values, 0)) / xp.sum(weights)

    @property
    def is_right(self) -> EitherArray:
        return self.predicted == self.y


def balanced_accuracy(of: Prediction) -> EitherArray:
    xp, members = array_module(of), of.classes.one_hot(of.y) * of.weights[None, :]
    sizes = members.sum(1)
    recalls = (members * of.is_right[None, :]).sum(1) / xp.where(sizes > 0, sizes, 1)
    present = (sizes > 0).sum(dtype=recalls.dtype)
    return xp.where(present > 1, recalls.sum() / present, xp.nan)


def corrected_accuracy(of: Prediction) -> EitherArray:
    """Natarajan's unbiased estimate, from noisy labels, of the accuracy on the true ones."""
    credit = array_module(of).asarray(inverse_of(of.transition))
    return of.mean(credit[of.classes.index(of.y), of.classes.index(of.predicted)])


def predicts_one_class(of: Prediction) -> EitherArray:
    return (of.classes.one_hot(of.predicted) & (of.weights > 0)[None, :]).any(1).sum() == 1


# Those that are means over the test rows, and so are found where the rows are scored.
MEANS: dict[str, Callable[[Prediction], EitherArray]] = {
    "accuracy": lambda of: of.mean(of.is_right),
    "balanced_accuracy": balanced_accuracy,
    "log_loss": lambda of: -of.mean(of.log_probability),
    "own_loss": lambda of: of.mean(of.loss),
    "corrected_accuracy": corrected_accuracy,
    "one_class": predicts_one_class,
}


def on_training_rows(of: Prediction, truth: EitherArray) -> dict[str, EitherArray]:
    """The accuracy on their noisy labels: of all the rows, and of the flipped ones alone."""
    return {
        "train_accuracy": of.mean(of.is_right),
        "memorized": of.mean(of.is_right, of.y != truth),
    }


def mean_auc(classes: Labels, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of each score's `auc` for its class against the rest. Leading axes broadcast."""
    by_class, ranked = classes.by_class(scores)
    members = classes.index(y)[..., None, :] == ranked[:, None]
    signed = np.where(members, weights[..., None, :], -weights[..., None, :])
    present = (signed > 0).any(-1)
    with np.errstate(invalid="ignore"):
        return np.where(present, auc(np.asarray(by_class), signed), 0).sum(-1) / present.sum(-1)


def auc(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The area under the ROC curve, along the last axis. A tie counts half.

    `y` is each row's label times its weight, so 0 leaves a row out. It runs on the host, where a
    sort is some twenty times as fast as XLA's on a CPU.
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


def _weighted_auc(scores: np.ndarray, y: np.ndarray) -> float:
    distinct, rank = np.unique(scores[y != 0], return_inverse=True)
    positive, negative = (np.bincount(rank, np.maximum(y[y != 0] * side, 0)) for side in (1, -1))
    if not (positive.any() and negative.any()) or np.isnan(distinct[-1]):
        return np.nan
    return positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum())
