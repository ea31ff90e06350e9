"""Signs that held-out scores could be too high: copies of rows, and a column that is the label.

Every study runs these checks, so each first takes a quick look that clears an ordinary table.
"""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from jaxnoise.core.blocks import row_blocks
from jaxnoise.data.cells import count, listing
from jaxnoise.data.codebook import Column
from jaxnoise.data.dataset import Dataset, class_index

_LEAST_COPIES, _LEAST_CLASS_COPIES = 0.01, 0.05  # as shares of the rows, or of one class
_FULL_GRID = 4  # possible rows for each distinct one
_BEYOND_CHANCE = 15  # times the repeats that coincidence would give
_MOST_ERRORS = 0.02  # of a column that gives the label away, as a share of the smaller class
_LEAST_CLASS = 10  # with fewer rows, a column can separate a class by chance
_SAMPLE = 64  # rows of each class


def copies(data: Dataset) -> np.ndarray | None:
    """A number for each row, which its copies share, if more rows repeat than chance explains."""
    X, y = data.X, class_index(data)
    least_of_class = np.maximum(3, _LEAST_CLASS_COPIES * np.bincount(y))
    least = max(2, _LEAST_COPIES * len(y))
    if X.shape[1] < 2:
        return None
    if len(y) - _distinct(X[:, data.binary.argmin()]) < min(least, least_of_class.min()):
        return None
    left, right = (_hashes(half) for half in np.array_split(X, 2, axis=1))
    ids = pd.factorize(left + np.uint64(3) * right)[0]
    _, first, times = np.unique(ids, return_index=True, return_counts=True)
    of_class = np.bincount(np.delete(y, first), minlength=len(least_of_class))
    if of_class.sum() < least and (of_class < least_of_class).all():
        return None
    # Two different rows agree by coincidence about as often as on one half, times the other.
    chance = _agreement(left[first]) * _agreement(right[first]) * math.comb(len(first), 2)
    if (times > 1).sum() < _BEYOND_CHANCE * chance or _fills_its_grid(data, first):
        return None
    return ids


def _fills_its_grid(data: Dataset, distinct: np.ndarray) -> bool:
    """Whether the distinct rows are a good part of all that a few discrete columns can give.

    Rows must then repeat, even if further columns, such as a city's population, follow from those.
    """
    most, sources, grid = _FULL_GRID * len(distinct), np.array(data.groups), []
    for source in np.unique(sources[sources >= 0]):
        indicators = data.X[np.ix_(distinct, sources == source)]
        codes = pd.factorize(_hashes(indicators))[0]
        grid.append((codes.max() + 1, codes))
    for j in np.flatnonzero(sources < 0):
        values = data.X[distinct, j]
        if np.ptp(values) < most and not (values % 1).any():
            grid.append((np.ptp(values) + 1, (values - values.min()).astype(int)))
    cells, ids = 1, np.zeros(len(distinct), int)
    for levels, codes in sorted(grid, key=lambda column: column[0]):
        finer = pd.factorize(ids * int(levels) + codes)[0]
        if finer.max() > ids.max():
            cells, ids = cells * levels, finer
        if cells > most:
            return False
    return bool(ids.max() + 1 == len(distinct))


def shared_rows(test: Dataset, train: Dataset) -> list[str]:
    """A note, if test rows are among the training rows more often than those are themselves."""
    known, repeats = np.unique(_hashes(train.X), return_counts=True)
    hashes = _hashes(test.X)
    shared = int((known[np.searchsorted(known, hashes) % len(known)] == hashes).sum())
    chance, rows = repeats[repeats > 1].sum() / len(train.y), len(test.y)
    variance = rows * chance * (1 - chance) * (1 + 2 * rows / len(train.y))
    if shared <= max(1, rows * chance + 4 * math.sqrt(variance)):
        return []
    return [
        f"The test set overlaps the training set in {shared:,} of its {count(rows, 'row')}, "
        "so its scores can be too high."
    ]


def columns_giving_the_label(data: Dataset, columns: Iterable[Column]) -> list[str]:
    """A note, if thresholds on one column, or its levels, tell nearly every label."""
    y = class_index(data)
    sizes = np.bincount(y, minlength=2)
    # The quick look takes the two largest classes, with the later one first.
    classes = [np.flatnonzero(y == k) for k in np.sort(np.argsort(sizes)[-2:])[::-1]]
    if (smaller := min(map(len, classes))) < _LEAST_CLASS:
        return []
    # Rows of the two classes take turns, so that the labels alternate among equal values.
    taken = min(smaller, _SAMPLE)
    sample = np.column_stack([rows[np.arange(taken) * len(rows) // taken] for rows in classes])
    order = np.argsort(data.X[sample.ravel()], axis=0, kind="stable")
    runs = 1 + np.count_nonzero(np.diff(order % 2, axis=0), axis=0)

    names, end = [], 0
    for column in columns:
        start, end = end, end + column.width
        if end - start > 1 or runs[start] <= max(taken / 4, 6):
            values = data.X[:, start:end] @ np.arange(1.0, end - start + 1)  # a number a level
            if _errors(values, y, ordered=column.width == 1) <= _MOST_ERRORS * smaller:
                names.append(column.name)
    verb = "alone gives" if len(names) == 1 else "each give"
    remedy = "If it is not known beforehand, name it in `drop=`."
    note = f"{listing(names, 3)} {verb} the label away. {remedy}"
    return [note] if names else []


def _errors(values: np.ndarray, y: np.ndarray, ordered: bool) -> int:
    """The mistakes of the best rule on these values: a class for each level, or for each range."""
    levels, codes = np.unique(values, return_inverse=True)
    members = [codes[y == k] for k in np.unique(y)]
    by_level = len(levels) * _LEAST_CLASS <= len(values)
    if not by_level and not ordered:
        return len(values)
    right = np.zeros(len(levels) + 1, int)  # at each level, or else below it
    for rows in sorted(members, key=np.median):
        counts = np.bincount(rows + 1, minlength=len(right))
        if by_level:
            right = np.maximum(right, counts)
        else:  # this class takes over from the earlier ones wherever that is best
            right = counts.cumsum() + np.maximum.accumulate(right - counts.cumsum())
    return len(values) - (right.sum() if by_level else right[-1])


def _hashes(X: np.ndarray) -> np.ndarray:
    """64 bits for each row, which only equal rows share."""
    factors = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1
    hashes = np.empty(len(X), np.uint64)
    for rows in row_blocks(X, cells=2**15):
        bits = (X[rows] + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        bits ^= bits >> np.uint64(32)  # round numbers differ only in their highest bits
        bits *= factors
        bits ^= bits >> np.uint64(32)
        hashes[rows] = bits @ factors
    return hashes


def _distinct(values: np.ndarray) -> int:
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _agreement(hashes: np.ndarray) -> float:
    """The share of pairs that are equal."""
    repeats = np.unique(hashes, return_counts=True)[1]
    return (repeats * (repeats - 1)).sum() / max(1, len(hashes) * (len(hashes) - 1))
