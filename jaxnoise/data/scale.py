"""Cells that would spoil a column's standardisation: rounding errors, and codes such as 999999."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from jaxnoise.core.blocks import row_blocks
from jaxnoise.data.cells import count, key, listing, plain, quote, show
from jaxnoise.spec.reading import ReadOptions, missing_by_column

_SAMPLE_ROWS = 128
_USUAL_CODE = re.compile(r"-?((9{2,}|9{3,}\d|8{3,}|7{3,})(\.9+)?|3276[78]|65535|214748364[78])")
_CODE_GAP = 10  # how far such a code lies beyond the other values, in widths of their range
# Any other value counts if the rest lie within so many interquartile ranges of the median, and it
# lies so many widths of their range beyond them. A heavy tail leaves no such gap.
_FENCES_AND_GAPS = ((8, 100), (1000, 100_000))
# A smaller gap will do for a usual code that one row has in so many columns.
_COLUMNS_AND_GAPS = ((2, 1.0), (3, 0.1))
_KNOWN_CODE_GAP = 1  # or for one that is a code in another column
_MOST_CODES = 3  # distinct values in a column, unless they fill under this share of it:
_RARE = 0.02

Codes = dict[int, list[float]]  # by column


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


def refuse_codes(
    X: np.ndarray,
    names: Sequence[Hashable],
    place: Callable[[int, int], str],
    *,
    options: ReadOptions | None = None,
    remedy: str = "give {}",
    trusted_rows: int = 0,
) -> None:
    """Refuse a value so far from the rest of its column that they would all look alike beside it.

    Args:
        X: (rows, columns).
        names: of the columns.
        place: names a row and a column of X.
        options: those with which X was read.
        remedy: what to do if the value means missing. `missing_values` fills any braces.
        trusted_rows: how many rows at the top of X have been accepted already.
    """
    options, extremes = options or {}, _usual_extremes(X)
    declared = {key(one) for markers in missing_by_column(options).values() for one in markers}
    codes = _far_codes(X, extremes) or _codes_in_one_row(X, extremes)
    codes = _with_known_codes(X, codes, extremes, declared)
    codes = {
        j: found for j, found in codes.items() if not np.isin(X[:trusted_rows, j], found).any()
    }
    if not codes:
        return
    j = next(iter(codes))
    is_code = np.isin(X[:, j], codes[j])
    row, rest = int(is_code.argmax()), X[~is_code, j]
    advice = missing_advice({names[k]: codes[k] for k in sorted(codes)}, options)
    doubtful = [names[k] for k, value in extremes if value in codes[j] and k not in codes]
    raise ValueError(
        f"{place(row - trusted_rows, j)} is {quote(X[row, j])}, far from the column's other values "
        f"({rest.min():.4g} to {rest.max():.4g}). It has such a value in "
        f"{count(int(is_code.sum()), 'row')}, which would swamp the rest. "
        f"If it means missing, {remedy.format(advice)}. "
        + f"It is also the extreme of {listing(doubtful)}, and may be a code there. "
        * bool(doubtful)
        + "If it is a true amount, give `detect_codes=False`."
    )


def missing_advice(codes: dict[Hashable, list[float]], options: ReadOptions) -> str:
    """The `missing_values` that has these columns' codes too, as a message gives a keyword."""
    given = {name: list(map(plain, some)) for name, some in missing_by_column(options).items()}
    for name, values in codes.items():
        whole = [int(value) if value % 1 == 0 and abs(value) < 1e15 else value for value in values]
        given[str(name)] = given.get(str(name), []) + list(map(plain, whole))
    shortest = {name: some[0] if len(some) == 1 else some for name, some in given.items()}
    return f"`missing_values={shortest!r}`"


def codes_beyond(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[int, int]]:
    """The row and the column of cells such as 999999 that lie far outside a known range.

    New rows may be too few to show a range of their own.
    """
    gap = _CODE_GAP * (high - low)
    far = (low - gap > X) | (high + gap < X)
    return ((int(i), int(j)) for i, j in np.argwhere(far) if _is_usual_code(X[i, j]))


def _usual_extremes(X: np.ndarray) -> dict[tuple[int, float], float]:
    """Each column and its usual code at either end, with its gap in widths of the other values."""
    low, high, gaps = X.min(0), X.max(0), {}
    for j in np.flatnonzero(high - low > _CODE_GAP).tolist():
        for value in filter(_is_usual_code, (float(low[j]), float(high[j]))):
            rest = X[X[:, j] != value, j]
            gaps[j, value] = np.abs(rest - value).min() / (np.ptp(rest) or np.inf)
    return gaps


def _far_codes(X: np.ndarray, extremes: dict[tuple[int, float], float]) -> Codes:
    """Those that their own column gives away."""
    first, third = np.quantile(_sample(X), [0.25, 0.75], axis=0)
    is_wide = (third > first) & (np.ptp(X, axis=0) > 50 * (third - first))
    is_wide[[j for j, _ in extremes]] = True
    found = {j: X[_codes(X[:, j]), j] for j in np.flatnonzero(is_wide).tolist()}
    return {j: np.unique(values).tolist() for j, values in found.items() if len(values)}


def _codes_in_one_row(X: np.ndarray, extremes: dict[tuple[int, float], float]) -> Codes:
    """A usual code that stands a little apart in several columns at once."""
    for value in dict.fromkeys(value for _, value in extremes):
        for least, gap in _COLUMNS_AND_GAPS:
            apart = [j for (j, one), own in extremes.items() if one == value and own > gap]
            could_be_a_mark = value == 99 and gap < 1  # out of 100, in every subject
            if not could_be_a_mark and (X[:, apart] == value).sum(1).max() >= least:
                return {j: [value] for j in apart}
    return {}


def _with_known_codes(
    X: np.ndarray,
    codes: Codes,
    extremes: dict[tuple[int, float], float],
    declared: set[float | str],
) -> Codes:
    """With each extreme that is a code elsewhere, if it stands apart or is in the same rows."""
    found = dict(codes)
    for (j, value), gap in extremes.items():
        elsewhere = [k for k, values in codes.items() if value in values]
        in_same_rows = (X[np.ix_(X[:, j] == value, elsewhere)] == value).any(1).mean() > 0.5
        if in_same_rows or (gap > _KNOWN_CODE_GAP and (elsewhere or value in declared)):
            found[j] = sorted({*found.get(j, ()), value})
    return found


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
