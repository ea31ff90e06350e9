"""A test table, or rows to predict, coded as the training table was."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset
from jaxnoise.data.files import screening
from jaxnoise.data.files.columns import Columns, typed
from jaxnoise.data.files.table import Table
from jaxnoise.data.matrix import check_size, dataset_of, feature_matrix


def table_like(table: Table, labels: np.ndarray | None, codebook: Codebook) -> Dataset:
    """Encode a test table as `codebook` did the training table. Nothing is learnt from it."""
    check_size(table)
    table = _with_unwritten_zeros(replace(table, options=codebook.options), codebook.columns)
    if labels is None:
        if codebook.label is None:
            raise ValueError("The training data came as (X, y), so give the test set as (X, y).")
        j, known = _training_column(table, codebook.label), codebook.classes.labels
        words = {j: known} if all(isinstance(label, str) for label in known) else {}
        labels = typed(table, [j], lenient=[j], text=words)[j]
    plans = _plans_like(table, codebook.columns)
    columns = _typed_like(table, plans)
    not_imputed = {j: columns[j] for j, column in plans.items() if column.fill is None}
    rows = screening.usable_rows(table, not_imputed, labels, {})
    columns = {j: values[rows] for j, values in columns.items()}
    for j, new in _unseen(plans, columns).items():
        cell = table.cell(rows[new[0]], j)
        if plans[j].width == 1:
            raise ValueError(f"{cell} is not in the training data's {listing(plans[j].levels)}.")
        table.notes.append(f"{cell} is not in the training data; it sets no one-hot feature.")
    X = feature_matrix(table, plans, columns, rows)
    return dataset_of(
        table, X, codebook.classes.coded(labels[rows], "The test set"), codebook, rows
    )


def features_like(table: Table, coding: Sequence[Column]) -> np.ndarray:
    """Every row of a table that needs no labels, coded as the training table's columns were.

    Each column must have its `fill`. A category that is new counts as none of the known ones.
    """
    check_size(table)
    table = _with_unwritten_zeros(table, coding)
    plans = _plans_like(table, coding)
    for j, column in plans.items():
        if len(alike := table.matches(column.name)) > 1 and not plans.keys() >= set(alike):
            raise ValueError(
                f"{table.name} has {len(alike)} columns named {quote(table.names[j])}. Rename one."
            )
    columns = _typed_like(table, plans, lenient=[j for j, plan in plans.items() if plan.levels])
    for j, new in _unseen(plans, columns).items():
        warnings.warn(
            f"{table.cell(new[0], j)} is not among the training data's "
            f"{listing(plans[j].levels, 4)}. A new value, as in {count(len(new), 'row')} of this "
            "column, counts as none of them.",
            stacklevel=3,
        )
    return feature_matrix(
        table, plans, columns, np.arange(len(table.frame)), " of the training rows"
    )


def _plans_like(table: Table, coding: Sequence[Column]) -> dict[int, Column]:
    """The training table's columns, by their positions in a new table."""
    if absent := absent_columns(table, coding):
        raise ValueError(
            f"{table.name} lacks {count(len(absent), 'column')} that the training data has: "
            f"{listing(absent)}. Its columns: {listing(table.names)}."
        )
    return {_training_column(table, column.name): column for column in coding}


def _typed_like(table: Table, plans: dict[int, Column], lenient: Sequence[int] = ()) -> Columns:
    """With the training columns' types and units. A `lenient` one may hold a word among numbers."""
    text = {j: column.levels for j, column in plans.items() if column.is_text}
    columns = typed(table, plans, lenient=lenient, numeric=plans.keys() - text, text=text)
    for j in lenient:
        if columns[j].dtype == object and j not in text:
            marks = "." if j in table.pointed else table.options.get("decimal") or ",."
            columns[j] = _with_numeric_levels(columns[j], plans[j].levels, marks)
    _check_units(table, plans, columns)
    return columns


def _with_numeric_levels(words: np.ndarray, levels: tuple[Hashable, ...], marks: str) -> np.ndarray:
    """One word makes text of its column, in which 0,5 must still be the level 0.5.

    `marks` are the decimal marks that the table may have.
    """
    meant = {}
    for word in (word for word in pd.unique(words) if isinstance(word, str)):
        readings = {cells.number(word, mark) for mark in marks}.intersection(levels)
        if len(readings) == 1:
            meant[word] = readings.pop()
    return np.array([meant.get(word, word) for word in words], object)


def absent_columns(table: Table, coding: Sequence[Column]) -> list[str]:
    """The names that a table lacks. One column cannot serve two that differ by letter case."""
    taken = {table.names.index(one.name) for one in coding if one.name in table.names}
    others = (one.name for one in coding if one.name not in table.names)
    return [name for name in others if not set(table.matches(name)) - taken]


def _with_unwritten_zeros(table: Table, coding: Sequence[Column]) -> Table:
    """A sparse file need not mention a column that is all zeros."""
    if not table.sparse:
        return table
    names = [*table.frame.columns, *absent_columns(table, coding)]
    return replace(table, frame=table.frame.reindex(columns=names, fill_value=0.0))


def _check_units(table: Table, plans: dict[int, Column], columns: Columns) -> None:
    """Refuse 0.45 where training had 45%, or €5 for $5. A currency sign alone may come and go."""
    for j, plan in plans.items():
        if plan.unit is None or (gaps := pd.isna(columns[j])).all():
            continue
        units = {plan.unit, table.unit(j, row := int(gaps.argmin()))}
        if len(units) == 2 and ("%" in units or "" not in units):
            written = f"with {quote(plan.unit)}" if plan.unit else "without '%'"
            raise ValueError(
                f"{table.cell(row, j)} may be on another scale than the training data, which "
                f"wrote this column {written}. Write it in the same way."
            )


def _unseen(plans: dict[int, Column], columns: Columns) -> dict[int, np.ndarray]:
    """For each column that has values outside its levels, their rows."""
    unseen = {}
    for j in (j for j, plan in plans.items() if plan.levels):
        present = np.flatnonzero(~pd.isna(columns[j]))
        if len(new := present[plans[j].codes(columns[j][present]) < 0]):
            unseen[j] = new
    return unseen


def _training_column(table: Table, name: str) -> int:
    if name in table.names:
        return table.names.index(name)
    if not table.matches(name):
        raise ValueError(
            f"The test set has no column {quote(name)}, which the training data has. "
            f"Its columns: {listing(table.names)}."
        )
    return table.find(name, "the test set's column")
