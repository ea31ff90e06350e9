"""Held-out metrics over a last axis of rows. A score of exactly 0 predicts +1."""

import numpy as np

_SLAB = 30_000  # scores at a time, so that the scratch arrays stay in the cache
_POSITION_SUMS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1) @ np.arange(8)


def accuracies(scores: np.ndarray, y: np.ndarray, real: np.ndarray | None) -> dict[str, np.ndarray]:
    """Accuracy, and the mean recall of the classes that are present, over the `real` rows."""
    said_positive, members = np.packbits(scores >= 0, -1), np.packbits([y > 0, y < 0], -1)
    if real is not None:
        members &= np.packbits(real, -1)
    sizes = _count(members)
    hits = np.stack([_count(said_positive & members[0]), _count(~said_positive & members[1])])
    return {
        "accuracy": hits.sum(0) / sizes.sum(0),
        "balanced_accuracy": (hits / np.maximum(sizes, 1)).sum(0) / (sizes > 0).sum(0),
    }


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(-1, dtype=np.int64)


def auc(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The area under the ROC curve for scores and labels of shape (lanes, rows).

    A tie counts half, and scores are compared to about seven digits. The label rides in each
    score's last bit, so that one vectorised sort of integers does the ranking.
    """
    step = max(1, _SLAB // scores.shape[1])
    slabs = (slice(first, first + step) for first in range(0, len(scores), step))
    return np.concatenate([_auc(scores[slab], y[slab]) for slab in slabs])


def _auc(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    lanes, rows = scores.shape
    keys = (scores.astype(np.float32) + np.float32(0)).view(np.int32)  # adding 0 clears -0.0
    keys ^= (keys >> 31) & 0x7FFFFFFF
    keys &= ~1
    keys |= y > 0
    keys.sort()
    labels = np.packbits((keys & 1).astype(bool), -1)
    counts = np.bitwise_count(labels).astype(np.int64)
    rank_sum = 1.0 * counts @ np.arange(0, rows, 8) + _POSITION_SUMS.take(labels).sum(1)

    # Positives sort last within a tie, so they have won whole what should count half.
    lane, last = np.divmod(np.flatnonzero(keys[:, 1:] ^ keys[:, :-1] == 1), max(rows - 1, 1))
    if len(lane):
        ordered, at = (keys + (np.arange(lanes)[:, None] << 32)).ravel(), lane * rows + last + 1
        first, end = ordered.searchsorted([ordered[at] - 1, ordered[at] + 1])
        rank_sum -= np.bincount(lane, (at - first) * (end - at), lanes) / 2
    positives = counts.sum(1)
    pairs = positives * (rows - positives)
    return (rank_sum - positives * (positives - 1) / 2) / np.where(pairs > 0, pairs, np.nan)
