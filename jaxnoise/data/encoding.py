"""From a table to a data set: choose the rows and columns, then turn them into numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise.data import cells, limits
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset, assemble
from jaxnoise.data.files import screening
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.table import Table
from jaxnoise.data.grouping import with_groups
from jaxnoise.data.labels import Classes
from jaxnoise.data.options import ReadOptions

Columns = dict[int, np.ndarray]


def from_table(
    table: Table,
    label: Any,
    positive: Any,
    clean_label: Any,
    options: ReadOptions,
    group: Any = None,
) -> Dataset:
    """Encode a table. `label`, `clean_label` and `group` are columns' names, or arrays."""
    _check_size(table)
    drop = table.find_all(options.get("drop", ()), "--drop")
    keep = table.find_all(options.get("keep", ()), "--keep")
    forced = table.find_all(options.get("categorical", ()), "--categorical")
    categorical = forced | table.categorical
    categorical |= {j for j, dtype in enumerate(table.frame.dtypes) if dtype.name == "category"}

    label_at = clean_at = group_at = None
    if group is not None and not isinstance(group, np.ndarray):
        group_at = table.find(group, "--group")
        group = typed(table, [group_at], text=[group_at])[group_at]
    if clean_label is not None and not isinstance(clean_label, np.ndarray):
        clean_at = table.find(clean_label, "--clean-label")
    if not isinstance(label, np.ndarray):
        label_at = screening.label_column(table, label, {*drop, clean_at, group_at})
    if label is None and label_at is not None:
        table.notes.append(f"Took {quote(table.names[label_at])} as the label (see --label).")
    targets = {j for j in (label_at, clean_at) if j is not None}
    if group_at in targets:
        raise ValueError("--group names a column of labels. Name the one that tells rows' groups.")
    if drop:
        table.notes.append(f"Dropped as asked: {listing(table.names[j] for j in sorted(drop))}.")

    wanted = [j for j in range(len(table.names)) if j in targets or j not in {*drop, group_at}]
    ids = {j for j in wanted if screening.has_id_name(table.names[j])}
    lenient = categorical | targets | ids
    columns = typed(table, wanted, decimal=options.get("decimal"), lenient=lenient)
    labels = label if label_at is None else _as_labels(table, label_at, columns, categorical)
    clean = clean_label if clean_at is None else _as_labels(table, clean_at, columns, categorical)
    columns = {j: values for j, values in columns.items() if j not in targets}
    columns = _screen(table, columns, keep | forced)

    impute = options.get("missing") == "impute"
    rows = _usable_rows(
        table, {"label": labels, "clean label": clean, "group": group}, {} if impute else columns
    )
    where = "y" if label_at is None else f"column {quote(table.names[label_at])}"
    labels = _whole(labels[rows])
    classes = Classes.of(labels, positive, where if label_at is None else f"{table.name}, {where},")
    _note_merged(table, where, labels, classes.labels)
    if len(classes.labels) > 2:
        table.notes.append(f"The negative class joins {listing(classes.negatives)}.")

    if len(rows) < len(table.frame):
        columns = {j: values[rows] for j, values in columns.items()}
    plans = _plan(table, columns, categorical, keep, impute)
    name = None if label_at is None else table.names[label_at]
    codebook = Codebook(
        tuple(plans.values()),
        classes,
        name,
        options,
        None if group_at is None else table.names[group_at],
    )
    X = _matrix(table, plans, columns, rows)
    data = assemble(
        table.name,
        X,
        classes.signs(labels, where),
        codebook,
        rows=rows,
        frame=table.frame,
        clean_y=None if clean is None else classes.signs(clean[rows], "--clean-label"),
        notes=tuple(table.notes),
    )
    return data if group is None else with_groups(data, group[rows])


def table_like(table: Table, labels: np.ndarray | None, codebook: Codebook) -> Dataset:
    """Encode a test table as `codebook` did the training table. Nothing is learnt from it."""
    _check_size(table)
    label_at = None
    if labels is None:
        if codebook.label is None:
            raise ValueError("The training data came as (X, y), so give the test set as (X, y).")
        label_at = _training_column(table, codebook.label)
    if table.sparse:
        absent = [column.name for column in codebook.columns if not table.matches(column.name)]
        frame = table.frame.reindex(columns=[*table.frame.columns, *absent], fill_value=0.0)
        table = replace(table, frame=frame)
    plans = {_training_column(table, column.name): column for column in codebook.columns}
    targets = [] if label_at is None else [label_at]
    text = {j for j, column in plans.items() if column.is_text}
    numeric = set(plans) - text
    decimal = codebook.options.get("decimal")
    columns = typed(
        table, [*plans, *targets], decimal=decimal, lenient=targets, numeric=numeric, text=text
    )
    labels = columns.pop(targets[0]) if labels is None else labels
    impute = codebook.options.get("missing") == "impute"
    rows = _usable_rows(table, {"label": labels}, {} if impute else columns)
    X = _matrix(table, plans, {j: values[rows] for j, values in columns.items()}, rows)
    y = codebook.classes.signs(labels[rows], "The test set")
    return assemble(
        table.name, X, y, codebook, rows=rows, frame=table.frame, notes=tuple(table.notes)
    )


def _check_size(table: Table) -> None:
    rows, columns = table.frame.shape
    if rows == 0 or columns == 0:
        raise ValueError(f"{table.name} has no data rows.")
    limits.check_shape(table.name, rows, columns - 1)


def _training_column(table: Table, name: str) -> int:
    if name in table.names:
        return table.names.index(name)
    if not table.matches(name):
        raise ValueError(
            f"The test set has no column {quote(name)}, which the training data has. "
            f"Its columns: {listing(table.names)}."
        )
    return table.find(name, "the test set's column")


def _as_labels(table: Table, j: int, columns: Columns, categorical: set[int]) -> np.ndarray:
    column, values = table.frame.iloc[:, j], columns[j]
    if column.dtype == np.dtype(bool):
        return column.to_numpy()
    if values.dtype == object and j not in categorical and not screening.has_two_classes(values):
        return typed(table, [j])[j]  # a stray word among numbers is no third class
    return values


def _whole(labels: np.ndarray) -> np.ndarray:
    """Whole-number labels as integers, which is how a file spells them."""
    if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and not (labels % 1).any():
        return labels.astype(int)
    return labels


def _screen(table: Table, columns: Columns, keep: set[int]) -> Columns:
    """The columns that a model may learn from. The others are reported."""
    dropped: dict[str, list[str]] = {}
    kept = {}
    for j, values in columns.items():
        reason = screening.reason_to_drop(table.names[j], values)
        if reason is None or (j in keep and reason != "empty"):
            kept[j] = values
        else:
            dropped.setdefault(reason, []).append(table.names[j])
    for reason, names in dropped.items():
        remedy = "" if reason == "empty" else " (--keep overrides)"
        table.notes.append(f"Dropped as {reason}: {listing(names)}{remedy}.")
    doubted: dict[str, list[str]] = {}
    for j, values in kept.items():
        if j not in keep and (doubt := screening.reason_to_doubt(values)):
            doubted.setdefault(doubt, []).append(table.names[j])
    for doubt, names in doubted.items():
        table.notes.append(f"Kept {listing(names)}, which could be {doubt} (see --drop).")
    return kept


def _usable_rows(
    table: Table, needed: dict[str, np.ndarray | None], columns: Columns
) -> np.ndarray:
    """The positions of the rows that have all that is `needed`, and a value in each column."""
    unlabelled = np.zeros(len(table.frame), bool)
    for role, values in needed.items():
        if values is not None and (gaps := pd.isna(values) & ~unlabelled).any():
            unlabelled |= gaps
            if unlabelled.all():
                raise ValueError(f"The {role} column of {table.name} is empty.")
            table.notes.append(
                f"Dropped {count(gaps.sum(), 'row')} with no {role}, "
                f"first at {table.place(int(gaps.argmax()))}."
            )
    incomplete = np.zeros_like(unlabelled)
    names = []
    for j, values in columns.items():
        if (gaps := pd.isna(values) & ~unlabelled).any():
            incomplete |= gaps
            names.append(table.names[j])
    if (incomplete | unlabelled).all():
        raise ValueError(
            f"Every row of {table.name} has a missing cell, in {listing(names)}. "
            "Use --missing impute, or --drop."
        )
    if names:
        table.notes.append(
            f"Dropped {count(incomplete.sum(), 'row')} with a missing cell in {listing(names)}, "
            f"first at {table.place(int(incomplete.argmax()))} (see --missing)."
        )
    return np.flatnonzero(~(incomplete | unlabelled))


def _plan(
    table: Table, columns: Columns, categorical: set[int], keep: set[int], impute: bool
) -> dict[int, Column]:
    """How to code each column that varies."""
    plans, constant = {}, []
    for j, values in columns.items():
        name = table.names[j]
        present = values[~pd.isna(values)] if impute else values
        column = Column(name, exact=j in keep and values.dtype == object)
        discrete = values.dtype == object or j in categorical
        found = pd.unique(present) if discrete else screening.distinct(present, 2)
        if found is not None:
            remedy = f" Column {quote(name)} has that many values: name it in --drop."
            limits.check_shape(f"{table.name}, encoded,", len(values), len(found), remedy)
            spellings: dict[float | str, Any] = {}
            for value in found:
                spellings.setdefault(
                    value if column.exact else cells.key(value), cells.plain(value)
                )
            column = replace(column, levels=tuple(map(spellings.get, cells.in_order(spellings))))
            _note_merged(table, f"column {quote(name)}", found, column.levels, " (see --keep)")
            if len(column.levels) < 2:
                constant.append(name)
                continue
        if impute and column.levels:
            column = replace(
                column, fill=column.levels[np.bincount(column.codes(present)).argmax()]
            )
        elif impute:
            column = replace(column, fill=float(np.median(present)))
        plans[j] = column

    if constant:
        table.notes.append(f"Dropped as constant: {listing(constant)}.")
    if not plans:
        raise ValueError(" ".join([f"{table.name} has no feature to learn from.", *table.notes]))
    if pairs := [
        plan for plan in plans.values() if len(plan.levels) == 2 and plan.levels != (-1, 1)
    ]:
        shown = ", ".join(f"{quote(plan.name)} ({quote(plan.levels[1])})" for plan in pairs[:5])
        more = f" and {len(pairs) - 5:,} more" if len(pairs) > 5 else ""
        table.notes.append(f"Coded as ±1, with the value of +1 in brackets: {shown}{more}.")
    if wide := [plan for plan in plans.values() if len(plan.levels) > 2]:
        features = count(sum(len(plan.levels) for plan in wide), "feature")
        table.notes.append(f"One-hot encoded as {features}: {listing(p.name for p in wide)}.")
    return plans


def _note_merged(
    table: Table, where: str, values: np.ndarray, levels: tuple[Any, ...], remedy: str = ""
) -> None:
    if values.dtype == object:
        known = {cells.key(level): level for level in levels}
        kept = set(levels)
        if others := [value for value in pd.unique(values) if value not in kept]:
            pairs = ", ".join(f"{quote(v)} as {quote(known[cells.key(v)])}" for v in others[:3])
            more = " and so on" if len(others) > 3 else ""
            table.notes.append(f"Read {pairs}{more} in {where}{remedy}.")


def _matrix(
    table: Table, plans: dict[int, Column], columns: Columns, rows: np.ndarray
) -> np.ndarray:
    widths = [len(plan.levels) if len(plan.levels) > 2 else 1 for plan in plans.values()]
    widest = max(plans.values(), key=lambda plan: len(plan.levels))
    remedy = f" Try --drop {quote(widest.name)}." if len(widest.levels) > 2 else ""
    limits.check_shape(f"{table.name}, encoded,", len(rows), sum(widths), remedy)

    X = np.empty((len(rows), sum(widths)), order="F")
    start, filled, imputed = 0, 0, []
    for (j, plan), width in zip(plans.items(), widths, strict=True):
        values, block = columns[j], X[:, start : start + width]
        start += width
        if plan.fill is not None and (gaps := pd.isna(values)).any():
            values = values.copy()
            values[gaps] = plan.fill
            filled += gaps.sum()
            imputed.append(plan.name)
        if not plan.levels:
            block[:, 0] = values
            continue
        codes = plan.codes(values)
        if (new := codes < 0).any():
            cell = table.cell(rows[new.argmax()], j)
            if width == 1:
                raise ValueError(f"{cell} is not in the training data's {listing(plan.levels)}.")
            table.notes.append(f"{cell} is not in the training data; it sets no one-hot feature.")
        block[:] = np.where(codes[:, None] == (np.arange(width) if width > 1 else 1), 1.0, -1.0)
    if imputed:
        table.notes.append(
            f"Imputed {count(filled, 'missing cell')} in {listing(imputed)} "
            "with the median, or the commonest category."
        )
    return np.ascontiguousarray(X)
