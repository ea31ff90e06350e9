"""Losses in NumPy, from their formulas. Labels are 0..K-1, and scores (rows, K) or (rows, 1)."""

import functools

import numpy as np
from scipy import special
from sklearn.datasets import load_iris

T = np.array([[0.7, 0.3, 0.0], [0.1, 0.8, 0.1], [0.15, 0.1, 0.75]])
NINE = (
    *("logistic", "squared", "sigmoid", "gce", "sce", "nce-rce", "agce"),
    *("forward-logistic", "unbiased-logistic"),
)


def class_scores(scores):
    """The one score s of two classes stands for (-s/2, s/2)."""
    scores = np.reshape(scores, (len(scores), -1))
    return np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores


def matrix_in(rates):
    """From a fit's `params` or a model's `options`."""
    if "transition" in rates:
        return np.asarray(rates["transition"])
    return np.array([[1 - rates["neg"], rates["neg"]], [rates["pos"], 1 - rates["pos"]]])


def loss(name, scores, y, transition=T, **options):
    """It takes complex scores, so that a derivative needs no difference."""
    if name == "squared" and scores.shape[1] == 1:
        return (scores[:, 0] - (2 * y - 1)) ** 2
    scores = class_scores(scores)
    shifted = scores - scores.real.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    hot, own = np.eye(scores.shape[1])[y], logs[np.arange(len(y)), y]
    p, reverse = np.exp(own), 9.21 * (1 - np.exp(own))
    formulas = {
        "logistic": lambda: -own,
        "squared": lambda: ((scores - (2 * hot - 1)) ** 2).sum(1),
        "sigmoid": lambda: 1 - p,
        "gce": lambda q=0.7: (1 - np.exp(q * own)) / q,
        "sce": lambda a=0.1, b=1: -a * own + b * reverse,
        "nce-rce": lambda a=1, b=1: a * own / logs.sum(1) + b * reverse,
        "agce": lambda a=0.6, q=0.6: ((a + 1) ** q - (a + p) ** q) / q,
        "forward-logistic": lambda: -np.log((np.exp(logs) * transition.T[y]).sum(1)),
        "unbiased-logistic": lambda: -(np.linalg.inv(transition)[y] * logs).sum(1),
    }
    return formulas[name](**options)


def objective(name, X, y, weights, alpha=1.0, **options):
    """Of θ = [coef | intercept], flattened. The backward loss has its intercept penalised."""
    A = np.column_stack([X, np.ones(len(X))])
    ridge = alpha * np.append(np.ones(X.shape[1]), name == "unbiased-logistic")

    def value(theta):
        lines = theta.reshape(-1, A.shape[1])
        return weights @ loss(name, A @ lines.T, y, **options) + (ridge * lines**2).sum() / 2

    return value


def gradient(function, theta):
    return np.array([function(theta + 1e-30j * axis).imag for axis in np.eye(len(theta))]) / 1e-30


def left_to_gain(function, theta):
    """Newton's decrement over the objective, or infinity at a point that is not a minimum."""
    steps = 1e-5 * np.eye(len(theta))
    hessian = np.array(
        [gradient(function, theta + h) - gradient(function, theta - h) for h in steps]
    )
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 4e-5)
    if values.min() < -1e-5:
        return np.inf
    gains = (vectors.T @ gradient(function, theta)) ** 2 / np.maximum(values, 1e-7) / 2
    return gains.sum() / abs(function(theta))


def iris():
    """In centimetres."""
    return load_iris(return_X_y=True)


softmax = functools.partial(special.softmax, axis=1)
