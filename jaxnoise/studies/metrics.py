"""Held-out metrics over a last axis of rows. A score of exactly 0 predicts +1."""

import numpy as np


def accuracies(scores: np.ndarray, y: np.ndarray, real: np.ndarray) -> dict[str, np.ndarray]:
    """Accuracy, and the mean recall of the classes that are present."""
    positive, negative = real & (y > 0), real & (y < 0)
    sizes = np.stack([np.count_nonzero(members, -1) for members in (positive, negative)])
    said_positive = scores >= 0
    hits = np.stack([_count(said_positive & positive), _count(~said_positive & negative)])
    return {
        "accuracy": hits.sum(0) / sizes.sum(0),
        "balanced_accuracy": (hits / np.maximum(sizes, 1)).sum(0) / (sizes > 0).sum(0),
    }


def _count(flags: np.ndarray) -> np.ndarray:
    return np.bitwise_count(np.packbits(flags, -1)).sum(-1, dtype=np.int64)


def auc(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The area under the ROC curve for scores and labels of shape (lanes, rows).

    A tie counts half, and scores are compared to about seven digits. The label rides in each
    score's last bit, so that one vectorised sort of integers does the ranking.
    """
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32)  # adding 0 clears -0.0
    keys = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) & ~1) | (y > 0)
    keys.sort()
    ranks = np.arange(keys.shape[1])
    rank_sum = ((keys & 1) * ranks).sum(1).astype(float)
    tied = ((keys[:, 1:] ^ keys[:, :-1]) == 1).any(1)
    if tied.any():
        # Positives sort last within a tie; average with the order in which they sort first.
        rank_sum[tied] = (rank_sum[tied] + ((~np.sort(keys[tied] ^ 1) & 1) * ranks).sum(1)) / 2
    positives = _count(y > 0)
    pairs = positives * (keys.shape[1] - positives)
    return (rank_sum - positives * (positives - 1) / 2) / np.where(pairs > 0, pairs, np.nan)
