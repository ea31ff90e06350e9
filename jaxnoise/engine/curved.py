"""A regression of labels on features that can follow a curved boundary, in NumPy.

Each row is predicted by a fit that leaves its group out.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from jaxnoise.core.blocks import blocks

MAX_LANDMARKS, MAX_KERNEL_CELLS = 256, 2**25
BLOCK_ROWS = 2048  # taken at a time, so that a tall table's features are held only once
RIDGES = 2.0 ** np.arange(-6, 10)
SHARPNESSES = (1, 4, 16)  # of the kernel
# Shares of a column's rows. They crowd into its tails, where a small region is easily missed.
KNOTS = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99, 1])
MAX_RAMPS, RAMP_HEIGHT = 900, 0.3
BETTER = 2.0  # standard errors, by which a fit must beat the simpler one before it


def predictions(
    X: np.ndarray, own: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A wide kernel's, unless a sharper one or a sum of curves is clearly better.

    `own` holds the labels one-hot, (rows, classes), and the predictions have its shape.
    """
    fits = map(partial(left_out_ridge, y=own, groups=groups), _kernel_features(X, rng))
    best = next(fits)
    for sharper in fits:
        if not advantage(sharper, best, own, groups) > BETTER:
            break
        best = sharper
    # A kernel blurs a bend in one column with all the other columns.
    if X.shape[1] * len(KNOTS) > min(MAX_RAMPS, MAX_KERNEL_CELLS / len(X)):
        return best
    additive = left_out_ridge(_ramps(X), own, groups)
    return additive if advantage(additive, best, own, groups) > BETTER else best


def advantage(ours: np.ndarray, theirs: np.ndarray, own: np.ndarray, groups: np.ndarray) -> float:
    """The fall in squared error, in standard errors."""
    fall = ((theirs - own) ** 2 - (ours - own) ** 2).sum(1)
    return fall.mean() / max(standard_error(fall, groups), 1e-9)


def standard_error(values: np.ndarray, groups: np.ndarray) -> float:
    """The standard error of their mean, with the groups as the independent units."""
    totals = np.bincount(groups, values - values.mean())
    return float(totals.std(ddof=1)) * math.sqrt(len(totals)) / len(values)


def left_out_ridge(features: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's prediction by ridge regression on the other groups, at the best ridge.

    `y` is (rows,) or (rows, targets).
    `groups` numbers each row's group from 0. The intercept is refitted too: about the overall
    means, the other groups' labels would add up to the one left out, and give it away.
    """
    targets, mean = y.reshape(len(y), -1), features.mean(0)
    gram, moments = np.zeros((len(mean), len(mean))), np.zeros((len(mean), targets.shape[1]))
    for rows in blocks(len(y), BLOCK_ROWS):
        centred = features[rows] - mean
        gram += centred.T @ centred
        moments += centred.T @ targets[rows]
    variances, axes = np.linalg.eigh(gram)
    moments = np.vstack([axes.T @ moments, targets.sum(0)])
    inverses = 1 / np.column_stack([variances + RIDGES[:, None], np.full(len(RIDGES), len(y))])

    def residuals(members: np.ndarray, inverses: np.ndarray) -> np.ndarray:
        """(ridges, groups, rows of a group, targets)."""
        rows = members.ravel()
        rotated = np.column_stack([(features[rows] - mean) @ axes, np.ones(len(rows))])
        fitted = np.tensordot(rotated, inverses[..., None] * moments, (1, 1)).swapaxes(0, 1)
        errors = (targets[rows] - fitted).reshape(len(inverses), *members.shape, -1)
        return _left_out(errors, rotated.reshape(*members.shape, -1), inverses)

    batches, predicted = list(_blocks_of_groups(groups)), targets.astype(float)
    squares = sum((residuals(members, inverses) ** 2).sum((1, 2, 3)) for members in batches)
    for members in batches:
        predicted[members] -= residuals(members, inverses[[np.argmin(squares)]])[0]
    return predicted.reshape(y.shape)


def _left_out(errors: np.ndarray, rotated: np.ndarray, inverses: np.ndarray) -> np.ndarray:
    """Without a group, its residuals e become (I - H)⁻¹e, for its block H of the hat matrix."""
    if rotated.shape[1] == 1:  # H is then one number, the row's leverage
        return errors / (1 - inverses @ rotated[:, 0].T ** 2)[..., None, None]
    # With the group's features as QR, H = QSQᵀ, and S is small even for a large group.
    Q, R = np.linalg.qr(rotated)
    for error, inverse in zip(errors, inverses, strict=True):
        S = (R * inverse) @ R.mT
        error += Q @ np.linalg.solve(np.eye(S.shape[1]) - S, S @ (Q.mT @ error))
    return errors


def _blocks_of_groups(groups: np.ndarray) -> Iterator[np.ndarray]:
    """Row numbers, (groups, rows of a group), for some groups of one size at a time."""
    by_group = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[by_group]]
    for size in np.unique(sizes):
        members = by_group[sizes == size].reshape(-1, size)
        yield from (members[some] for some in blocks(len(members), BLOCK_ROWS // size))


def _ramps(X: np.ndarray) -> np.ndarray:
    """Features that rise linearly between each two knots of each column's ranks."""
    ranks = (np.ascontiguousarray(pd.DataFrame(X).rank())[..., None] - 0.5) / len(X)
    ramps = ranks - KNOTS[:-1]
    ramps *= RAMP_HEIGHT / np.diff(KNOTS)
    return ramps.clip(0, RAMP_HEIGHT, out=ramps).reshape(len(X), -1)


def _kernel_features(X: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Nyström features of exp(-sharpness·d²/m), where m is the median d² between rows."""
    count = min(len(X), MAX_LANDMARKS, max(32, MAX_KERNEL_CELLS // len(X)))
    landmarks = X[rng.choice(len(X), count, replace=False)]

    def squared_distances(rows: np.ndarray) -> np.ndarray:
        return (rows**2).sum(1)[:, None] + (landmarks**2).sum(1) - 2 * rows @ landmarks.T

    def features(rate: float) -> np.ndarray:
        values, axes = np.linalg.eigh(np.exp(-rate * between))
        kept = values > 1e-8 * values[-1]
        whitening, found = axes[:, kept] / np.sqrt(values[kept]), np.empty((len(X), kept.sum()))
        for rows in blocks(len(X), BLOCK_ROWS):
            found[rows] = np.exp(-rate * squared_distances(X[rows])) @ whitening
        return found

    between = squared_distances(landmarks)
    apart = between[between > 1e-9]
    median = np.median(apart) if len(apart) else 1
    return (features(sharpness / median) for sharpness in SHARPNESSES)
