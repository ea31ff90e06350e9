"""Cells that would spoil a column's standardisation: rounding errors, and codes such as 999999."""

import re
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from jaxnoise.data.cells import count, quote, show

_SAMPLE_ROWS = 128
_USUAL_CODE = re.compile(r"-?((9{2,}|9{3,}\d|8{3,}|7{3,})(\.9+)?|3276[78]|65535|214748364[78])")
_CODE_GAP = 10  # how far such a code lies beyond the other values, in widths of their range
# Any other value counts if the rest lie within so many interquartile ranges of the median, and it
# lies so many widths of their range beyond them. A heavy tail leaves no such gap.
_FENCES_AND_GAPS = ((8, 100), (1000, 100_000))
_MOST_CODES = 3  # distinct values in a column, unless they fill under this share of it:
_RARE = 0.02


def row_blocks(X: np.ndarray) -> Iterator[slice]:
    """Runs of rows small enough that temporaries stay in the cache."""
    step = max(1, 2**17 // max(1, X.shape[1]))
    return (slice(start, start + step) for start in range(0, len(X), step))


def without_rounding(X: np.ndarray, source: DTypeLike) -> np.ndarray:
    """X, in which a value that fills much of a column has one form: 0.1 + 0.2 becomes 0.3.

    Standardising would blow the last bits up into a feature. `source` is the type in which the
    numbers were computed. X is copied only if it changes.
    """
    relative = 4 * np.finfo(np.float32).eps if source == np.float32 else 64 * np.finfo(float).eps
    sample = np.sort(_sample(X), axis=0)  # NaN comes last
    usual = sample[np.isfinite(sample).sum(0) // 2, np.arange(X.shape[1])]
    tolerance = relative * np.abs(usual)
    is_common = (np.abs(sample - usual) <= tolerance).mean(0) >= 0.25
    columns = np.flatnonzero(is_common & (usual != 0))
    usual, tolerance, result = usual[columns], tolerance[columns], X
    for rows in row_blocks(X) if len(columns) else ():
        block = X[rows][:, columns]
        if (rounded := (np.abs(block - usual) <= tolerance) & (block != usual)).any():
            rounded &= (block % 1 != 0) | (usual % 1 != 0)  # large whole numbers are exact
            result = X.copy() if result is X else result
            result[rows, columns] = np.where(rounded, usual, block)
    return result


def refuse_codes(X: np.ndarray, place: Callable[[int, int], str], remedy: str) -> None:
    """Refuse a value so far from the rest of its column that they would all look alike beside it.

    `place` names a row and a column of X.
    """
    low, high = X.min(0), X.max(0)
    first, third = np.quantile(_sample(X), [0.25, 0.75], axis=0)
    is_wide = (third > first) & (high - low > 50 * (third - first))
    for j in np.flatnonzero(high - low > _CODE_GAP):
        is_wide[j] |= _is_usual_code(low[j]) or _is_usual_code(high[j])
    for j in np.flatnonzero(is_wide):
        column = X[:, j]
        if (codes := _codes(column)).any():
            row, rest = int(codes.argmax()), column[~codes]
            raise ValueError(
                f"{place(row, int(j))} is {quote(column[row])}, far from the column's other values "
                f"({rest.min():.4g} to {rest.max():.4g}). It has such a value in "
                f"{count(int(codes.sum()), 'row')}, which would swamp the rest. "
                f"{remedy.format(show(column[row]))} If it is a true amount, give "
                "`detect_codes=False`."
            )


def codes_beyond(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[int, int]]:
    """The row and the column of cells such as 999999 that lie far outside a known range.

    New rows may be too few to show a range of their own.
    """
    gap = _CODE_GAP * (high - low)
    far = (low - gap > X) | (high + gap < X)
    return ((int(i), int(j)) for i, j in np.argwhere(far) if _is_usual_code(X[i, j]))


def _codes(column: np.ndarray) -> np.ndarray:
    """Which cells are codes."""
    distinct = np.unique(column)
    ends = np.union1d(distinct[:_MOST_CODES], distinct[-_MOST_CODES:])
    usual = [value for value in ends if _is_usual_code(value)]
    if (codes := _beyond(column, ~np.isin(column, usual), _CODE_GAP)).any():
        return codes
    first, median, third = np.quantile(column, [0.25, 0.5, 0.75])
    for fence, gap in _FENCES_AND_GAPS:
        inside = np.abs(column - median) <= fence * (third - first)
        codes = _beyond(column, inside, gap)
        are_few = codes.mean() <= _RARE or len(np.unique(column[codes])) <= _MOST_CODES
        if codes.any() and are_few and (codes | inside).all():
            return codes
    return np.zeros(len(column), bool)


def _beyond(column: np.ndarray, inside: np.ndarray, gap: float) -> np.ndarray:
    """The cells that lie more than `gap` widths from the range of those `inside`."""
    if not inside.any() or not (width := np.ptp(rest := column[inside])):
        return np.zeros(len(column), bool)
    return (column < rest.min() - gap * width) | (column > rest.max() + gap * width)


def _is_usual_code(value: float) -> bool:
    return _USUAL_CODE.fullmatch(show(value)) is not None


def _sample(X: np.ndarray) -> np.ndarray:
    return X[:: max(1, len(X) // _SAMPLE_ROWS)]
