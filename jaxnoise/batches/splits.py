"""Random streams, splits and folds."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """Draws that depend on what they are for, never on a position in a grid or a chunk."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *counters])


def shuffle(rng: np.random.Generator, y: np.ndarray, stratify: bool) -> np.ndarray:
    """A random order of the rows. Stratified, every stretch of it has the classes' proportions."""
    order = rng.permutation(len(y))
    if not stratify:
        return order
    positive = y[order] > 0
    rank = np.where(positive, positive.cumsum(), (~positive).cumsum()) - 0.5
    size = np.where(positive, positive.sum(), (~positive).sum())
    return order[np.argsort(rank / size, kind="stable")]


def stratified_folds(rng: np.random.Generator, y: np.ndarray, folds: int) -> np.ndarray:
    """Each row's fold. Folds differ by at most one in size, and in each class's count."""
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order] > 0, kind="stable")]
    assigned = np.empty(len(y), np.int32)
    assigned[order] = np.arange(len(y)) % folds
    return assigned


def inner_folds(
    rng: np.random.Generator, y: np.ndarray, train: np.ndarray, folds: int
) -> np.ndarray:
    """Stratified folds of the rows where `train` holds, and -1 elsewhere."""
    assigned = np.full(len(y), -1, np.int32)
    assigned[train] = stratified_folds(rng, y[train], folds)
    return assigned


def positions(members: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each row of `members` holds, padded to `length`, and which of those are real."""
    real = np.arange(length) < members.sum(1, keepdims=True)
    index = np.zeros(real.shape, np.int32)
    index[real] = np.nonzero(members)[1]
    return index, real
