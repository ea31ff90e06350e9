"""Which column is the label, and which rows and columns a model should not learn from."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.files.columns import Columns, typed
from jaxnoise.data.files.table import Table

LABEL_NAMES = ("label", "class", "target", "outcome")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|identifier)$|^id[\W_])|[a-z](Id|ID)$")
# These also name measurements ("body mass index"), so the values must look like ids too.
_COUNTER_NAME = re.compile(r"(^|[\W_])(index|idx|row|no|nr|number|key|code|#|unnamed:? \d+)\.?$")
# In fewer rows than this, whole numbers can be all different, or consecutive, by chance.
_TELLING_ROWS = 20
# The years 2000 to 2039, as a spreadsheet counts days.
_DAY_NUMBERS = (36526, 51135)
_DATE_NAME = re.compile(r"(^|[\W_])date($|[\W_])")


def guess_label(
    table: Table, taken: Collection[int | None], usual: Collection[str] = LABEL_NAMES
) -> int:
    """The column that the format declares, or the only one with a `usual` name or two values."""
    choices = [] if table.label is None else [table.label]
    free = [j for j in range(len(table.names)) if j not in taken]
    choices = choices or [j for j in free if cells.fold(table.names[j]) in usual]
    if len(choices) != 1:
        columns = typed(table, free, text=dict.fromkeys(free, ()))
        choices = [j for j, values in columns.items() if has_two_classes(values)]
    if len(choices) != 1:
        kind = "Columns with two values" if choices else "Columns"
        names = listing(table.names[j] for j in choices or free)
        raise ValueError(f"Name the label column of {table.name} with `label=`. {kind}: {names}.")
    return choices[0]


def usable_columns(table: Table, columns: Columns) -> Columns:
    """The columns that a model may learn from. The others are reported."""
    keep = table.listed("keep") | table.listed("categorical")
    dropped, doubted = defaultdict(list), defaultdict(list)
    kept = {}
    for j, values in columns.items():
        present = values[~absent] if (absent := pd.isna(values)).any() else values
        if values.dtype == object and len(present) and table.frame.iloc[absent, j].eq("NA").any():
            table.notes.append(
                f"Took 'NA' as missing among the words of {quote(table.names[j])} "
                "(see `missing_values=`)."
            )
        if not len(present):
            dropped["empty"].append(table.names[j])
        elif j not in keep and (reason := _reason_to_drop(table, j, present)):
            dropped[reason].append(table.names[j])
        else:
            kept[j] = values
            if j not in keep and (doubt := _reason_to_doubt(table, j, present)):
                doubted[doubt].append(table.names[j])
    for reason, names in dropped.items():
        remedy = "" if reason == "empty" else " (`keep=` overrides)"
        table.notes.append(f"Dropped as {reason}: {listing(names)}{remedy}.")
    for doubt, names in doubted.items():
        table.notes.append(f"Kept {listing(names)}, which could be {doubt}.")
    return kept


def usable_rows(
    table: Table, not_imputed: Columns, labels: np.ndarray, needed: dict[str, np.ndarray | None]
) -> np.ndarray:
    """The rows with a label, all else that is `needed`, and a cell in each column `not_imputed`."""
    usable = np.ones(len(table.frame), bool)
    weights = None if table.weights is None else np.where(table.weights > 0, table.weights, np.nan)
    for role, values in {"label": labels, **needed, "weight": weights}.items():
        if values is not None and (gaps := pd.isna(values) & usable).any():
            usable &= ~gaps
            if not usable.any():
                raise ValueError(f"The {role} column of {table.name} is empty.")
            table.notes.append(
                f"Dropped {count(gaps.sum(), 'row')} with no {role}, {_first(table, gaps)}."
            )
    if weights is not None and np.ptp(weights[usable]):
        table.note_leak(
            "The file gives its rows unequal weights, but a study counts each row once. "
            "Only a sweep with `population=True` uses them."
        )

    complete, names = usable.copy(), []
    for j, values in not_imputed.items():
        if (gaps := pd.isna(values) & usable).any():
            complete &= ~gaps
            names.append(table.names[j])
    if names:
        _report_incomplete(table, listing(names), labels, usable, complete)
    return np.flatnonzero(complete)


def _report_incomplete(
    table: Table, names: str, labels: np.ndarray, usable: np.ndarray, complete: np.ndarray
) -> None:
    if not complete.any():
        raise ValueError(
            f"Every row of {table.name} has a missing cell, in {names}. "
            "Use `missing='impute'`, or `drop=`."
        )
    dropped = usable & ~complete
    table.notes.append(
        f"Dropped {count(dropped.sum(), 'row')} with a missing cell in {names}, "
        f"{_first(table, dropped)} (see `missing=`)."
    )
    labels = labels[usable]
    classes = cells.levels_of(pd.unique(labels))
    codes = cells.positions(labels, classes)
    before = np.bincount(codes) / len(codes)
    after = np.bincount(codes[complete[usable]], minlength=len(classes)) / complete.sum()
    # A shift counts if it is large, and if rows dropped at random would seldom give it.
    shift, variance = np.abs(after - before), before * (1 - before)
    error = np.sqrt(variance * (1 / complete.sum() - 1 / usable.sum()))
    shifted = (shift > np.minimum(0.05, variance / 4)) & (shift > 2.5 * error)
    if shifted.any():
        k = int(np.where(shifted, before, np.inf).argmin())
        table.note_leak(
            f"Dropping incomplete rows shifts the share of class {quote(classes[k])} from "
            f"{before[k]:.1%} to {after[k]:.1%}. "
            f"Try `missing='impute'`, or name {names} in `drop=`."
        )


def _first(table: Table, rows: np.ndarray) -> str:
    return f"first at {table.place(int(rows.argmax()))}"


def has_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def is_mostly_distinct(levels: int, rows: int) -> bool:
    """Whether text with so many values names its rows, and is no category."""
    return levels > 0.9 * rows or (levels > 0.5 * rows and levels > 50)


def distinct(values: np.ndarray, most: int) -> np.ndarray | None:
    """The distinct values, or None if there are more than `most`. The first rows usually tell."""
    for part in (values[: 32 * most], values):
        if len(found := pd.unique(part)) > most:
            return None
    return found


def _reason_to_drop(table: Table, j: int, values: np.ndarray) -> str | None:
    """Why a column with these values is no feature, as the words after "Dropped as", or None."""
    name = table.names[j]
    if 2 * len(values) < len(table.frame):
        return "mostly empty"
    if j in table.index:
        return "the file's index"
    if table.is_dates(j):
        return "dates"
    if distinct(values, 2) is not None:
        return None
    if has_id_name(name):
        return "id-like"
    if values.dtype == object:
        levels = pd.unique(values)
        if all(map(cells.is_date, levels)):
            return "dates"
        if j in table.categorical and len(levels) < _TELLING_ROWS:
            return None
        return "id-like" if is_mostly_distinct(len(levels), len(values)) else None
    if _DATE_NAME.search(name.lower()) and _are_day_numbers(values):
        return "dates"
    if _all_different_integers(values):
        consecutive = float(values.max()) - float(values.min()) == len(values) - 1
        if _COUNTER_NAME.search(name.lower()) or (consecutive and len(values) >= _TELLING_ROWS):
            return "id-like"
    return None


def _reason_to_doubt(table: Table, j: int, values: np.ndarray) -> str | None:
    """What a column that is kept might be, though it could as well be an income."""
    if values.dtype == object or j in table.categorical:
        return None
    if _are_day_numbers(values) and distinct(values, 1) is None:
        return "spreadsheet dates (see `drop=`)"
    if len(values) >= _TELLING_ROWS and _all_different_integers(values):
        return "ids: no whole number repeats (see `drop=`)"
    return None


def _are_day_numbers(values: np.ndarray) -> bool:
    first, last = _DAY_NUMBERS
    values = values.astype(float, copy=False)
    return all(((first <= v) & (v <= last) & (v % 1 == 0)).all() for v in (values[:256], values))


def _all_different_integers(values: np.ndarray) -> bool:
    return all(
        (part == np.round(part)).all() and len(pd.unique(part)) == len(part)
        for part in (values[:256], values)
    )


def has_two_classes(values: np.ndarray) -> bool:
    found = distinct(values[~pd.isna(values)], 20)
    return found is not None and len(set(map(cells.key, found))) == 2
