"""(X, y) as plain arrays: every column stays in place, and X is copied only if it must change."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.blocks import row_blocks
from jaxnoise.data import limits
from jaxnoise.data.cells import count, key, listing, quote
from jaxnoise.data.codebook import SIGNS, Codebook, Column
from jaxnoise.data.dataset import Dataset, assemble, with_clean_labels
from jaxnoise.data.labels import Classes, declared_order
from jaxnoise.data.scale import without_rounding


class Sparse(Protocol):
    """One of SciPy's sparse matrices."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def toarray(self) -> np.ndarray: ...


Matrix: TypeAlias = ArrayLike | pd.DataFrame | Sparse


def from_arrays(
    X: Matrix, y: ArrayLike, positive: Hashable, clean: ArrayLike | None, stated: int | None
) -> Dataset:
    matrix = without_rounding(as_matrix(X), getattr(X, "dtype", float))
    labels = as_labels(y, len(matrix), "y")
    classes = Classes.of(labels, positive, "y", stated=stated, order=declared_order(y))
    levels = _two_valued(matrix)
    columns = tuple(Column(f"x{j + 1}", levels.get(j, ()), unit="") for j in range(matrix.shape[1]))
    recoded = {j: pair for j, pair in levels.items() if pair != SIGNS}
    notes = []
    if recoded:
        names = listing(columns[j].name for j in recoded)
        notes.append(f"Coded {count(len(recoded), 'two-valued column')} as ±1: {names}.")
    X, y = _recode(matrix, recoded), classes.coded(labels, "y")
    data = assemble("data", X, y, Codebook(columns, classes), notes=tuple(notes))
    if clean is None:
        return data
    return with_clean_labels(data, as_labels(clean, len(y), "clean_label", complete=False))


def arrays_like(X: Matrix, y: ArrayLike, codebook: Codebook) -> Dataset:
    """A test set whose columns are the training set's features, as given or already ±1."""
    matrix = as_matrix(X)
    labels = as_labels(y, len(matrix), "The test set's y")
    sources = [(name, column) for column in codebook.columns for name in column.features]
    if matrix.shape[1] != len(sources):
        raise ValueError(
            f"The test set has {count(matrix.shape[1], 'feature')}, "
            f"but the training data has {len(sources):,}."
        )
    recoded = {}
    for j, (name, column) in enumerate(sources):
        if not column.levels:
            continue
        pair = column.levels if len(column.levels) == 2 and not column.is_text else SIGNS
        seen = set(pd.unique(matrix[:, j]))
        if seen <= set(pair) and pair != SIGNS:
            recoded[j] = pair
        elif not seen <= set(SIGNS):
            raise ValueError(
                f"The test set has {quote(min(seen - set(pair)))} in {quote(name)}, "
                f"where the training data has only {listing(pair)}."
            )
    return assemble("test", _recode(matrix, recoded), _test_y(labels, codebook.classes), codebook)


def as_matrix(X: Matrix) -> np.ndarray:
    """X as a finite float64 matrix within the limits."""
    try:
        X = X if hasattr(X, "shape") else np.asarray(X)
    except ValueError:
        raise ValueError("The rows of X are not all of one length.") from None
    if len(X.shape) != 2 or 0 in X.shape:
        raise ValueError(f"X must have shape (rows, features), not {tuple(X.shape)}.")
    limits.check_shape("X", *X.shape)
    if np.ma.is_masked(X):
        raise ValueError("X has masked values. Pass a DataFrame to drop or impute them.")
    array = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    try:
        if array.dtype.kind in "cmM":
            raise TypeError
        matrix = array.astype(float, copy=False)
    except (TypeError, ValueError):
        raise ValueError("X must hold real numbers. Pass a DataFrame to encode text.") from None
    for rows in row_blocks(matrix):
        if not (finite := np.isfinite(matrix[rows])).all():
            row, column = np.argwhere(~finite)[0] + (rows.start, 0)
            raise ValueError(
                f"X[{row}, {column}] is {matrix[row, column]}: NaN and infinite values "
                "are not allowed."
            )
    return matrix


def is_array(given: ArrayLike | None) -> TypeGuard[ArrayLike]:
    """Whether an argument gives a value for each row, and not a column's name."""
    return given is not None and np.ndim(given) > 0


def as_labels(y: ArrayLike, rows: int, where: str, *, complete: bool = True) -> np.ndarray:
    """One label a row. If they must be `complete`, none is missing."""
    labels = np.asarray(y)
    if labels.dtype.kind in "US":  # a list of text and NaN must not come out as the text "nan"
        labels = np.asarray(labels.astype(str) if labels.dtype.kind == "S" else y, dtype=object)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{where} has shape {labels.shape}, but X has {count(rows, 'row')}.")
    labels = labels.reshape(rows)
    bad = ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels)
    if complete and bad.any():
        row = int(bad.argmax())
        raise ValueError(
            f"{where} is {labels[row]} in row {row}: no value may be missing or infinite."
        )
    return labels


def labels_for(X: pd.DataFrame, y: ArrayLike, where: str, *, complete: bool = True) -> np.ndarray:
    """`as_labels` beside a DataFrame, whose index a Series must not contradict."""
    labels = as_labels(y, len(X), where, complete=complete)
    if isinstance(y, pd.Series) and not y.index.equals(X.index) and y.index.isin(X.index).all():
        raise ValueError(f"{where} has the rows of X in another order. Pass y.loc[X.index].")
    return labels


def _test_y(labels: np.ndarray, classes: Classes) -> np.ndarray:
    # Another Dataset's `y` is coded already. That reading is safe unless a code is also a label.
    if classes.many:
        codes = np.arange(len(classes.labels))
        clash = any(key(label) in range(len(codes)) for label in classes.labels)
    else:
        codes, clash = np.array(SIGNS), -1 in classes.labels or 1 in classes.negatives
    if not clash and labels.dtype.kind in "if" and np.isin(labels, codes).all():
        return labels.astype(codes.dtype)
    return classes.coded(labels, "The test set")


def _two_valued(matrix: np.ndarray) -> dict[int, tuple[float, float]]:
    """The (low, high) of each column with two values. A constant ±1 counts as coded already."""
    candidates = np.arange(matrix.shape[1])
    first, second = matrix[0].copy(), matrix[0].copy()
    for rows in row_blocks(matrix):
        block = matrix[rows] if len(candidates) == matrix.shape[1] else matrix[rows, candidates]
        differs = block != first
        if len(unseen := np.flatnonzero(first == second)):
            second[unseen] = block[differs[:, unseen].argmax(axis=0), unseen]
        if (third := differs & (block != second)).any():
            alive = ~third.any(axis=0)
            candidates, first, second = candidates[alive], first[alive], second[alive]
        if not len(candidates):
            break
    return {
        j: SIGNS if a == b else (min(a, b), max(a, b))
        for j, a, b in zip(candidates.tolist(), first.tolist(), second.tolist(), strict=True)
        if a != b or a in SIGNS
    }


def _recode(matrix: np.ndarray, pairs: Mapping[int, Sequence[Hashable]]) -> np.ndarray:
    if not pairs:
        return matrix
    chosen = slice(None) if len(pairs) == matrix.shape[1] else list(pairs)
    high = np.array([pair[1] for pair in pairs.values()])
    out = np.empty(matrix.shape)
    for rows in row_blocks(matrix):
        out[rows] = matrix[rows]
        out[rows, chosen] = 2.0 * (matrix[rows, chosen] == high) - 1.0
    return out
