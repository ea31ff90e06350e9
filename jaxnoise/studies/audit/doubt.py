"""How strongly the other rows speak against each label, on a scale from 0 to 1."""

import numpy as np

MAX_LANDMARKS, MAX_KERNEL_CELLS = 256, 2**25
RIDGES = 2.0 ** np.arange(-6, 10)


def doubt(X: np.ndarray, y: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mean of two opinions, neither of which has seen the row's own label.

    One is σ(-y·score), averaged over `scores`, (repeats, rows), which are out of fold and from a
    model that allows for flips. The other is a kernel regression, which spares a row that only a
    straight boundary gets wrong.
    """
    straight = (1 - np.tanh(y * scores / 2)).mean(0) / 2
    predicted = left_out_ridge(_kernel_features(X, rng), y)
    # Unequal flip rates shift every prediction alike, and this midpoint with them.
    midpoint = (predicted[y > 0].mean() + predicted[y < 0].mean()) / 2
    curved = np.clip((1 - y * (predicted - midpoint)) / 2, 0, 1)
    return (straight + curved) / 2


def left_out_ridge(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's prediction by ridge regression on the others, at the ridge that predicts best.

    With leverage h, it is (fitted - h·y) / (1 - h), about the overall means.
    """
    features, target = features - features.mean(0), y - y.mean()
    variances, axes = np.linalg.eigh(features.T @ features)
    rotated, inverse = features @ axes, 1 / (variances[:, None] + RIDGES)
    leverage = rotated**2 @ inverse
    fitted = rotated @ (inverse * (target @ rotated)[:, None])
    left_out = (fitted - leverage * target[:, None]) / (1 - leverage)
    return y.mean() + left_out[:, ((left_out - target[:, None]) ** 2).sum(0).argmin()]


def _kernel_features(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Nyström features of exp(-d²/m), where m is the median squared distance between rows."""
    count = min(len(X), MAX_LANDMARKS, max(32, MAX_KERNEL_CELLS // len(X)))
    landmarks = rng.choice(len(X), count, replace=False)
    norms = (X**2).sum(1)
    squared = norms[:, None] + norms[landmarks] - 2 * X @ X[landmarks].T
    apart = squared[landmarks][squared[landmarks] > 1e-9]
    kernel = np.exp(-squared / (np.median(apart) if len(apart) else 1))
    values, axes = np.linalg.eigh(kernel[landmarks])
    kept = values > 1e-8 * values[-1]
    return kernel @ (axes[:, kept] / np.sqrt(values[kept]))
