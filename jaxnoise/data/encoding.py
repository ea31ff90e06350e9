"""From a table to a data set: choose the rows and columns, then turn them into numbers."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.blocks import blocks
from jaxnoise.core.names import ColumnName, unknown
from jaxnoise.data import cells, limits
from jaxnoise.data.arrays import is_array, labels_for
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset, assemble, joined_note, with_clean_labels
from jaxnoise.data.files import screening
from jaxnoise.data.files.columns import (
    Columns,
    holds_padded_codes,
    is_zero_padded,
    typed,
    without_markers,
)
from jaxnoise.data.files.table import Table
from jaxnoise.data.grouping import with_given_groups
from jaxnoise.data.labels import Classes, declared_order
from jaxnoise.data.scale import without_rounding
from jaxnoise.spec.reading import EVERY_COLUMN, missing_by_column

_BLOCK_ROWS = 4096  # the matrix is filled in blocks that stay in the cache


def from_table(
    table: Table,
    label: ColumnName | ArrayLike | None,
    positive: Hashable,
    clean_label: ColumnName | ArrayLike | None = None,
    group: ColumnName | ArrayLike | None = None,
    *,
    order: Sequence[Hashable] = (),
    featureless: bool = False,
) -> Dataset:
    """Encode a table. `label`, `clean_label` and `group` are columns' names, or arrays.

    `order` is that of the classes, for labels that come as an array.
    """
    groups = labels_for(table.frame, group, "group") if is_array(group) else None
    _check_size(table)
    drop = table.listed("drop")
    for name in missing_by_column(table.options):
        if name != EVERY_COLUMN and not table.matches(name):
            raise unknown("`missing_values` column", name, table.names)
    clean_at = _position(table, clean_label, "`clean_label`")
    group_at = _position(table, group, "`group`") if groups is None else None
    label_at = _position(table, label, "`label`")
    if label is None:
        label_at = screening.guess_label(table, {*drop, clean_at, group_at})
        table.notes.append(f"Took {quote(table.names[label_at])} as the label (see `label=`).")
    targets = {j for j in (label_at, clean_at) if j is not None}
    if group_at in targets:
        raise ValueError("`group` names a column of labels. Name the one that tells rows' groups.")
    if drop:
        table.notes.append(f"Dropped as asked: {listing(table.names[j] for j in sorted(drop))}.")

    wanted = [j for j in range(len(table.names)) if j in targets or j not in {*drop, group_at}]
    wanted = sorted(targets) if featureless else wanted
    ids = {j for j in wanted if screening.has_id_name(table.names[j])}
    lenient = table.listed("categorical") | targets | ids | table.dates | table.index
    codes: dict[int, Sequence[Hashable]] = {}
    if table.options.get("detect_codes", True):
        codes = {j: () for j in wanted if j not in lenient and holds_padded_codes(table, j)}
    columns = typed(table, wanted, lenient=lenient, text=codes)
    labels = _labels(table, label, label_at, columns)
    if clean_at is not None and labels.dtype == object and columns[clean_at].dtype != object:
        columns |= typed(table, [clean_at], text={clean_at: ()})  # 0215 may be a class beside 215
    clean = None if clean_label is None else _labels(table, clean_label, clean_at, columns)
    if group_at is not None:
        groups = typed(table, [group_at], text={group_at: ()})[group_at]
    features = screening.usable_columns(table, {j: columns[j] for j in wanted if j not in targets})
    if table.options.get("missing") == "drop":
        rows = screening.usable_rows(
            table, features, labels, {"clean label": clean, "group": groups}
        )
    else:
        rows = screening.usable_rows(table, {}, labels, {})

    where = "y" if label_at is None else f"column {quote(table.names[label_at])}"
    labels = _whole(labels[rows])
    source = where if label_at is None else f"{table.name}, {where},"
    if len(rows) < len(table.frame):
        source += " without its incomplete rows,"
        features = {j: values[rows] for j, values in features.items()}
    exact, stated = label_at in table.categorical, table.options.get("classes")
    order = order if label_at is None else declared_order(table.frame.iloc[:, label_at])
    classes = Classes.of(labels, positive, source, exact, stated, order)
    _note_merged(table, where, labels, classes.labels)
    table.notes.extend(joined_note(classes))

    for j, values in features.items():
        if values.dtype.kind == "f":
            features[j] = without_rounding(values[:, None], values.dtype)[:, 0]
    plans = {} if featureless else _plan(table, features, rows)
    label_name, clean_name, group_name = (
        None if j is None else table.names[j] for j in (label_at, clean_at, group_at)
    )
    codebook = Codebook(
        columns=tuple(plans.values()),
        classes=classes,
        label=label_name,
        options=table.options,
        clean_label=clean_name,
    )
    X = np.empty((len(rows), 0)) if featureless else _matrix(table, plans, features, rows)
    data = _dataset(table, X, classes.coded(labels, where), codebook, rows)
    if clean is not None:
        data = with_clean_labels(data, clean[rows])
    return data if groups is None else with_given_groups(data, groups[rows], group_name)


def table_like(table: Table, labels: np.ndarray | None, codebook: Codebook) -> Dataset:
    """Encode a test table as `codebook` did the training table. Nothing is learnt from it."""
    _check_size(table)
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
    X = _matrix(table, plans, columns, rows)
    return _dataset(table, X, codebook.classes.coded(labels[rows], "The test set"), codebook, rows)


def features_like(table: Table, coding: Sequence[Column]) -> np.ndarray:
    """Every row of a table that needs no labels, coded as the training table's columns were.

    Each column must have its `fill`. A category that is new counts as none of the known ones.
    """
    _check_size(table)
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
    return _matrix(table, plans, columns, np.arange(len(table.frame)), " of the training rows")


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


def _unit(table: Table, j: int, row: int) -> str:
    """The sign beside this number, which all the numbers of its column share."""
    return cells.split_unit(cells.tidy(str(table.frame.iat[row, j])))[1]


def _check_units(table: Table, plans: dict[int, Column], columns: Columns) -> None:
    """Refuse 0.45 where training had 45%, or €5 for $5. A currency sign alone may come and go."""
    for j, plan in plans.items():
        if plan.unit is None or (gaps := pd.isna(columns[j])).all():
            continue
        units = {plan.unit, _unit(table, j, row := int(gaps.argmin()))}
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


def _dataset(
    table: Table, X: np.ndarray, y: np.ndarray, codebook: Codebook, rows: np.ndarray
) -> Dataset:
    notes, leaks = tuple(table.notes), tuple(table.leaks)
    return assemble(
        table.name, X, y, codebook, rows=rows, frame=table.frame, notes=notes, leaks=leaks
    )


def _check_size(table: Table) -> None:
    rows, columns = table.frame.shape
    if rows == 0 or columns == 0:
        raise ValueError(f"{table.name} has no data rows.")
    limits.check_shape(table.name, rows, columns - 1)


def _position(table: Table, given: object, flag: str) -> int | None:
    """The column that `given` names, unless it is an array or None."""
    return None if given is None or isinstance(given, np.ndarray) else table.find(given, flag)


def _training_column(table: Table, name: str) -> int:
    if name in table.names:
        return table.names.index(name)
    if not table.matches(name):
        raise ValueError(
            f"The test set has no column {quote(name)}, which the training data has. "
            f"Its columns: {listing(table.names)}."
        )
    return table.find(name, "the test set's column")


def _labels(table: Table, given: ArrayLike | None, j: int | None, columns: Columns) -> np.ndarray:
    if j is None:
        return without_markers(np.asarray(given), table.markers(None))
    column, values = table.frame.iloc[:, j], columns[j]
    if column.dtype == np.dtype(bool):
        return column.to_numpy()
    words = values.dtype == object and j not in table.listed("categorical")
    if words and not is_zero_padded(table, j) and not screening.has_two_classes(values):
        return typed(table, [j])[j]  # a stray word among numbers is no third class
    return values


def _whole(labels: np.ndarray) -> np.ndarray:
    """Whole-number labels as integers, which is how a file spells them."""
    if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and not (labels % 1).any():
        return labels.astype(int)
    return labels


def _plan(table: Table, columns: Columns, rows: np.ndarray) -> dict[int, Column]:
    """How to code each column that varies."""
    keep, categorical = table.listed("keep"), table.listed("categorical") | table.categorical
    impute = table.options.get("missing") != "drop"
    plans, constant = {}, []
    for j, values in columns.items():
        name, words = table.names[j], values.dtype == object
        present = values[~gaps] if (gaps := pd.isna(values)).any() else values
        column = Column(name, exact=words and j in keep)
        found = pd.unique(present) if words or j in categorical else screening.distinct(present, 2)
        if found is not None:
            remedy = f" Column {quote(name)} has {len(found):,} values: name it in `drop=`."
            limits.check_shape(f"{table.name}, encoded,", len(values), len(found), remedy)
            literal = j in table.categorical or (j in categorical and is_zero_padded(table, j))
            column = replace(column, levels=cells.levels_of(found, column.exact or literal))
            _note_merged(table, f"column {quote(name)}", found, column.levels, " (see `keep=`)")
            if len(column.levels) < 2:
                constant.append(name)
                continue
        if impute:
            numbers = column.codes(present) if column.levels else present
            column = replace(column, fill=column.usual_value(numbers))
        plans[j] = column if words else replace(column, unit=_unit(table, j, rows[gaps.argmin()]))

    if constant:
        table.notes.append(f"Dropped as constant: {listing(constant)}.")
    if not plans:
        raise ValueError(" ".join([f"{table.name} has no feature to learn from.", *table.notes]))
    if pairs := [p for p in plans.values() if len(p.levels) == 2 and p.levels != (-1, 1)]:
        shown = listing((f"{quote(p.name)} ({quote(p.levels[1])})" for p in pairs), 5, str)
        table.notes.append(f"Coded as ±1, with the value of +1 in brackets: {shown}.")
    if wide := [plan for plan in plans.values() if plan.width > 1]:
        features = count(sum(plan.width for plan in wide), "feature")
        table.notes.append(f"One-hot encoded as {features}: {listing(p.name for p in wide)}.")
    return plans


def _note_merged(
    table: Table, where: str, values: np.ndarray, levels: tuple[Hashable, ...], remedy: str = ""
) -> None:
    if values.dtype == object:
        known = {cells.key(level): level for level in levels}
        kept = set(levels)
        if others := [value for value in pd.unique(values) if value not in kept]:
            pairs = ", ".join(f"{quote(v)} as {quote(known[cells.key(v)])}" for v in others[:3])
            more = " and so on" if len(others) > 3 else ""
            table.notes.append(f"Read {pairs}{more} in {where}{remedy}.")


def _matrix(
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
