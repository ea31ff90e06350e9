"""A model of a row's true class, fitted to the few rows whose true class is known.

For a row x with the given label ỹ, and log-probabilities L from a fit to the given labels, it is

    softmax over k of   a·[ỹ = k] + b·L_k + c_k + M[ỹ, k] + w_k·x.

A few rows cannot fix so many numbers, so each has a normal prior. The model is fitted under several
priors, and averaged by how well each fit predicts checked rows that it did not see.

These fits are small and their size follows the count of checked rows, so they run in NumPy, where
a new count compiles nothing. Arrays have the rows on their last axis.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

NEWTON_STEPS, CG_STEPS, HALVINGS = 40, 60, 20
TOLERANCE = 1e-2  # of the gradient, whose length bounds the error in the priors' deviations


class Prior(NamedTuple):
    """Normal and independent. All but a and b have a mean of 0."""

    label_mean: float = 1.0  # a
    label_sd: float = 1.0
    fit_mean: float = 0.5  # b
    fit_sd: float = 0.5
    class_sd: float = 1.0  # c and M
    feature_sd: float = 0.0  # of w_k·x, for a typical row


PRIORS = (
    # Flips at random, or none: the fit to the given labels has the right boundary, but is unsure.
    Prior(label_mean=2, label_sd=2, fit_mean=1.5, fit_sd=1, class_sd=0),
    # Mistakes that favour some classes, and that depend more and more on the features.
    *(Prior(feature_sd=sd) for sd in (0, 1, 2, 4, 8)),
)


class Evidence(NamedTuple):
    """What is known of any row, checked or not."""

    given: np.ndarray  # (K, rows): its label, one-hot
    log_probabilities: np.ndarray  # (K, rows): from a fit to the other rows' given labels
    features: np.ndarray  # (features, rows): centred, with a mean squared length of 1

    @classmethod
    def of(cls, X: np.ndarray, given: np.ndarray, log_probabilities: np.ndarray) -> Self:
        """X is (rows, features)."""
        centred = (X - X.mean(0)).T
        length = np.linalg.norm(centred) / np.sqrt(len(X))
        return cls(1.0 * given, log_probabilities, centred / (length or 1))

    def pick(self, rows: np.ndarray) -> "Evidence":
        return Evidence(*(part[:, rows] for part in self))


class Checked(NamedTuple):
    """Rows whose true class is known."""

    evidence: Evidence
    truth: np.ndarray  # (K, rows), one-hot
    weights: np.ndarray
    folds: np.ndarray


def probabilities(rows: Evidence, checked: Checked) -> np.ndarray:
    """The probability of each true class for these `rows`: (K, rows)."""
    folds, truth = checked.folds, 1.0 * checked.truth
    # For each prior, a fit without each fold, and a last one that leaves nothing out.
    kept = checked.weights * (folds != np.arange(folds.max() + 2)[:, None])
    model = _Softmax(checked.evidence, PRIORS)
    theta = _minimiser(model, truth, kept[:, None, :])
    of_truth = (log_softmax(model.scores(theta)) * truth).sum(-2)
    likelihoods = checked.weights @ of_truth[folds, :, np.arange(len(folds))]
    shares = np.exp(log_softmax(likelihoods[:, None]))[:, 0]
    return np.tensordot(shares, np.exp(log_softmax(_Softmax(rows, PRIORS).scores(theta[-1]))), 1)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """The log-softmax over the classes, of scores (..., K, rows)."""
    shifted = scores - scores.max(-2, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-2, keepdims=True))


class _Softmax:
    """The scores as a linear function of θ, (..., priors, parameters).

    θ holds a and b, and then (c, M, w) for each class. Each is counted in its prior's deviations
    from its prior's mean, so the penalty is ‖θ‖²/2.
    """

    def __init__(self, evidence: Evidence, priors: tuple[Prior, ...]) -> None:
        prior = Prior(*np.array(priors, float).T)
        self.classes, self.rows = evidence.given.shape
        self.tied = np.stack([evidence.given.ravel(), evidence.log_probabilities.ravel()])
        self.columns = np.vstack([np.ones(self.rows), evidence.given, evidence.features])
        means = np.column_stack([prior.label_mean, prior.fit_mean])
        self.at_zero = (means @ self.tied).reshape(len(priors), self.classes, self.rows)
        sizes = [1 + self.classes, len(evidence.features)]
        of_class = np.repeat(np.column_stack([prior.class_sd, prior.feature_sd]), sizes, 1)
        self.sd = np.column_stack([prior.label_sd, prior.fit_sd, np.tile(of_class, self.classes)])

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """(..., priors, K, rows)."""
        return self.at_zero + self.change(theta)

    def change(self, theta: np.ndarray) -> np.ndarray:
        """The part of the scores that is proportional to θ."""
        flat = (theta * self.sd).reshape(-1, theta.shape[-1])
        scores = flat[:, 2:].reshape(-1, len(self.columns)) @ self.columns
        scores += (flat[:, :2] @ self.tied).reshape(scores.shape)
        return scores.reshape(*theta.shape[:-1], self.classes, self.rows)

    def project(self, slopes: np.ndarray) -> np.ndarray:
        """The transpose of `change`."""
        tied = slopes.reshape(-1, self.classes * self.rows) @ self.tied.T
        own = slopes.reshape(-1, self.rows) @ self.columns.T
        both = np.hstack([tied, own.reshape(len(tied), -1)])
        return both.reshape(*slopes.shape[:-2], -1) * self.sd


def _minimiser(model: _Softmax, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The θ that minimises Σ weight·log loss + ‖θ‖²/2, for each fold's weights and each prior."""
    theta = np.zeros((len(weights), *model.sd.shape))
    weights = weights[..., None, :]

    def value(theta: np.ndarray) -> np.ndarray:
        losses = -(weights * truth * log_softmax(model.scores(theta))).sum((-2, -1))
        return losses[..., None] + _dot(theta, theta) / 2

    def hessian_times(vector: np.ndarray) -> np.ndarray:
        moved = p * model.change(vector)
        return vector + model.project(weights * (moved - p * moved.sum(-2, keepdims=True)))

    for _ in range(NEWTON_STEPS):
        p = np.exp(log_softmax(model.scores(theta)))
        gradient = theta + model.project(weights * (p - truth))
        unfinished = _dot(gradient, gradient) > TOLERANCE**2
        if not unfinished.any():
            break
        step, before = _conjugate_gradients(hessian_times, -gradient * unfinished), value(theta)
        for _ in range(HALVINGS):
            if not (too_long := value(theta + step) > before).any():
                break
            step = np.where(too_long, step / 2, step)
        theta = theta + step
    return theta


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray], target: np.ndarray
) -> np.ndarray:
    """The x with times(x) = target along the last axis, until a tenth of the residual is left."""
    x, residual, direction = np.zeros_like(target), target, target
    size = _dot(residual, residual)
    enough = size / 100
    for _ in range(CG_STEPS):
        if not (active := size > enough).any():
            break
        product = times(direction)
        length = active * size / np.where(active, _dot(direction, product), 1)
        x, residual = x + length * direction, residual - length * product
        last, size = size, _dot(residual, residual)
        direction = residual + active * size / np.where(active, last, 1) * direction
    return x


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)[..., None]
