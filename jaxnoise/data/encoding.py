"""From a table to a data set: choose the rows and columns, then turn them into numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.names import ColumnName, unknown
from jaxnoise.data import cells, limits
from jaxnoise.data.arrays import is_array, labels_for
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset, joined_note, with_clean_labels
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
from jaxnoise.data.matrix import check_size, dataset_of, feature_matrix
from jaxnoise.data.scale import without_rounding
from jaxnoise.spec.reading import EVERY_COLUMN, missing_by_column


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
    check_size(table)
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
    X = np.empty((len(rows), 0)) if featureless else feature_matrix(table, plans, features, rows)
    data = dataset_of(table, X, classes.coded(labels, where), codebook, rows)
    if clean is not None:
        data = with_clean_labels(data, clean[rows])
    return data if groups is None else with_given_groups(data, groups[rows], group_name)


def _position(table: Table, given: object, flag: str) -> int | None:
    """The column that `given` names, unless it is an array or None."""
    return None if given is None or isinstance(given, np.ndarray) else table.find(given, flag)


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
        plans[j] = column if words else replace(column, unit=table.unit(j, rows[gaps.argmin()]))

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
