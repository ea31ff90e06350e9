"""How strongly the other rows support each class for a row, on a scale from 0 to 1."""

from typing import NamedTuple

import numpy as np

from jaxnoise.engine.curved import advantage, predictions

NONLINEAR = 4.0  # standard errors, by which the curved fit must beat the straight one


class Support(NamedTuple):
    by_class: np.ndarray  # (rows, classes); doubt is 1 less the support for the row's label
    is_nonlinear: bool = False  # straight boundaries do not fit
    supplied_probabilities: np.ndarray | None = None  # if it comes from a model of the user's


def own_support(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, straight: np.ndarray, rng: np.random.Generator
) -> Support:
    """The mean support of two models, neither of which was fitted to the row's own group.

    `straight`, (rows, classes), is the out-of-fold probabilities of a linear model that allows for
    flips. The other is a curved regression, which spares a row that only a straight boundary gets
    wrong, and which speaks alone where it is clearly the better. The choices among fits, such as
    of a penalty, do use all the labels. Labels are 0..K-1.
    """
    own = np.eye(straight.shape[1])[y]
    curved = predictions(X, own, groups, rng)
    # Those probabilities are of the true class, and the observed label's are linear in them.
    observed = straight @ np.linalg.lstsq(straight, own, rcond=None)[0]
    if advantage(curved, observed, own, groups) > NONLINEAR:
        return Support(_support_from(curved, y), is_nonlinear=True)
    return Support((straight + np.clip((1 + lead(curved - _midpoints(curved, y))) / 2, 0, 1)) / 2)


def supplied_support(probabilities: np.ndarray, y: np.ndarray) -> Support:
    """From the out-of-fold probabilities of a user's model."""
    return Support(_support_from(probabilities, y), supplied_probabilities=probabilities)


def _support_from(chances: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From one model's out-of-fold probabilities of each observed label.

    Unequal flip rates move the midpoints, but so does a rare class. Only half is taken off.
    """
    leads = lead(chances - _midpoints(chances, y) / 2)
    return (1 + leads / max(1, np.abs(leads).max())) / 2


def lead(values: np.ndarray) -> np.ndarray:
    """Each class's lead over the best other class of its row."""
    second, first = np.hsplit(np.sort(values)[:, -2:], 2)
    return values - np.where(values == first, second, first)


def _midpoints(predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Halfway between each class's mean prediction for its own rows, and for the others."""
    own = y[:, None] == np.arange(predicted.shape[1])
    own[:, ~own.any(0)] = True  # a class that labels no row has only the others
    others = ~own | own.all(0)
    return (predicted.mean(0, where=own) + predicted.mean(0, where=others)) / 2
