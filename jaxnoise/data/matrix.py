"""The matrix of features, filled from a table's columns once it is known how to code each."""

import numpy as np
import pandas as pd

from jaxnoise.core.blocks import blocks
from jaxnoise.data import limits
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset, assemble
from jaxnoise.data.files.columns import Columns
from jaxnoise.data.files.table import Table

_BLOCK_ROWS = 4096  # the matrix is filled in blocks that stay in the cache


def check_size(table: Table) -> None:
    rows, columns = table.frame.shape
    if rows == 0 or columns == 0:
        raise ValueError(f"{table.name} has no data rows.")
    limits.check_shape(table.name, rows, columns - 1)


def feature_matrix(
    table: Table,
    plans: dict[int, Column],
    columns: Columns,
    rows: np.ndarray,
    on_fills: str = " (see `missing=`)",
) -> np.ndarray:
    """The one array of its size that is ever made: it starts as -1, and is filled in place."""
    *starts, width = np.cumsum([0, *(plan.width for plan in plans.values())])
    widest = max(plans.values(), key=lambda plan: plan.width)
    remedy = f" Try `drop={quote(widest.name)}`." if widest.width > 1 else ""
    X = limits.filled(f"{table.name}, encoded,", len(rows), int(width), -1.0, remedy)

    numbers, imputed = {}, {}
    for (j, plan), start in zip(plans.items(), starts, strict=True):
        values = columns[j]
        if plan.fill is not None and (gaps := pd.isna(values)).any():
            values = values.astype(object if isinstance(plan.fill, str) else values.dtype)
            values[gaps] = plan.fill
            imputed[plan.name] = gaps.sum()
        if not plan.levels:
            numbers[start] = values
            continue
        codes = plan.codes(values)
        new = codes < 0
        if plan.width == 1:
            numbers[start] = np.where(new, 0, 2 * codes - 1).astype(np.int8)
        else:
            X[~new, start + codes[~new]] = 1.0
    for block in blocks(len(X), _BLOCK_ROWS):
        for start, values in numbers.items():
            X[block, start] = values[block]
    if imputed:
        table.notes.append(
            f"Imputed {count(sum(imputed.values()), 'missing cell')} in {listing(imputed)} "
            f"with the median, or the commonest category{on_fills}."
        )
    return X


def dataset_of(
    table: Table, X: np.ndarray, y: np.ndarray, codebook: Codebook, rows: np.ndarray
) -> Dataset:
    notes, leaks = tuple(table.notes), tuple(table.leaks)
    return assemble(
        table.name, X, y, codebook, rows=rows, frame=table.frame, notes=notes, leaks=leaks
    )
