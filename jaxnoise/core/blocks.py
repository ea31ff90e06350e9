"""Cutting rows, or any other items, into runs that are taken one at a time."""

import numpy as np


def blocks(count: int, length: int) -> list[slice]:
    """Runs of `length` items, or of one if that is 0. The last may be shorter."""
    length = max(1, length)
    return [slice(first, min(first + length, count)) for first in range(0, count, length)]


def runs_of(whole: range, length: int) -> list[range]:
    return [whole[block] for block in blocks(len(whole), length)]


def row_blocks(X: np.ndarray, cells: int = 2**17) -> list[slice]:
    """Runs of rows with about so many cells, so that temporaries stay in the cache."""
    return blocks(X.shape[0], cells // max(1, X.shape[1]))
