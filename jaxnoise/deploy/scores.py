"""From a row's features to its class and its probabilities. It is NumPy, so nothing compiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxnoise.core.blocks import blocks
from jaxnoise.core.storing import Storable

Activation = Literal["relu", "fourier"]
Link = Literal["logistic", "probit", "gaussian", "laplace"]

_BLOCK_ROWS = 4096  # so that the hidden units of a long table are never all in memory


def _fourier(angles: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    waves = np.hstack([np.cos(angles), np.sin(angles)]) / math.sqrt(angles.shape[1])
    return np.hstack([waves, inputs])


# Of a layer's units, and the first layer's inputs.
_ACTIVATIONS: dict[Activation, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "relu": lambda units, _: np.maximum(units, 0),
    "fourier": _fourier,
}
# The flip curves q(|u|): the probability of the class that a score u does not favour.
_TAILS: dict[Link, Callable[[np.ndarray], np.ndarray]] = {
    "logistic": lambda u: np.exp(-np.logaddexp(0, u)),
    "probit": lambda u: np.vectorize(math.erfc, [float])(u / math.sqrt(2)) / 2,
    "gaussian": lambda u: np.exp(-(u**2)) / 2,
    "laplace": lambda u: np.exp(-u) / 2,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseScore(Storable):
    """Dense layers on (x - centre)·gain, with the activation between them.

    A linear model is one layer, a kernel two, and a network any number. Two classes have one
    score, which favours the second, and K classes have K. A network has ReLU between its layers. A
    kernel with m frequencies has their cosines and then their sines, over √m, and then the inputs.
    """

    centre: np.ndarray  # (features,)
    gain: np.ndarray
    weights: tuple[np.ndarray, ...]  # each (outputs, inputs)
    biases: tuple[np.ndarray, ...]
    activation: Activation | None
    link: Link | None  # None without probabilities. That of K scores is their softmax.
    lam: float  # λ, by which the link multiplies a positive score

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The scores, (rows, scores), of X, (rows, features)."""
        return np.vstack([self._of_block(X[rows]) for rows in blocks(len(X), _BLOCK_ROWS)])

    def _of_block(self, X: np.ndarray) -> np.ndarray:
        units = inputs = (X - self.centre) * self.gain
        for k, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if k and self.activation:
                units = _ACTIVATIONS[self.activation](units, inputs)
            units = units @ weights.T + bias
        return units

    @staticmethod
    def classes(scores: np.ndarray) -> np.ndarray:
        """Each row's position among the classes. Ties go as in `Labels.predict`."""
        return (scores[:, 0] >= 0).astype(int) if scores.shape[1] == 1 else scores.argmax(1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """(rows, classes), where there is a `link`."""
        assert self.link is not None
        if scores.shape[1] > 1:
            powers = np.exp(scores - scores.max(1, keepdims=True))
            return powers / powers.sum(1, keepdims=True)
        favours_second = scores >= 0
        tail = _TAILS[self.link](np.where(favours_second, self.lam * scores, -scores))
        return np.where(favours_second, np.hstack([tail, 1 - tail]), np.hstack([1 - tail, tail]))
