"""Which column is the label, and which columns a model should not learn from."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import listing
from jaxnoise.data.files.columns import typed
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


def label_column(
    table: Table, label: object, taken: Collection[int | None], usual: Collection[str] = LABEL_NAMES
) -> int:
    """The column that `label` names or, without one, the only column that it could be."""
    if label is not None:
        return table.find(label, "--label")
    choices = [] if table.label is None else [table.label]
    free = [j for j in range(len(table.names)) if j not in taken]
    choices = choices or [j for j in free if cells.fold(table.names[j]) in usual]
    if len(choices) != 1:
        columns = typed(table, free, text=set(free))
        choices = [j for j, values in columns.items() if has_two_classes(values)]
    if len(choices) != 1:
        kind = "Columns with two values" if choices else "Columns"
        names = listing(table.names[j] for j in choices or free)
        raise ValueError(f"Name the label column of {table.name} with --label. {kind}: {names}.")
    return choices[0]


def has_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def distinct(values: np.ndarray, most: int) -> np.ndarray | None:
    """The distinct values, or None if there are more than `most`. The first rows usually tell."""
    for part in (values[: 32 * most], values):
        if len(found := pd.unique(part)) > most:
            return None
    return found


def reason_to_drop(name: str, values: np.ndarray) -> str | None:
    """Why this column is no feature, as the words after "Dropped as", or None."""
    absent = pd.isna(values)
    if absent.all():
        return "empty"
    if 2 * absent.sum() > len(values):
        return "mostly empty"
    values = values[~absent] if absent.any() else values
    if distinct(values, 2) is not None:
        return None
    if has_id_name(name):
        return "id-like"
    if values.dtype == object:
        levels = pd.unique(values)
        if all(map(cells.is_date, levels)):
            return "dates"
        share = len(levels) / len(values)
        return "id-like" if share > 0.9 or (share > 0.5 and len(levels) > 50) else None
    if _DATE_NAME.search(name.lower()) and _are_day_numbers(values):
        return "dates"
    if _all_different_integers(values):
        consecutive = float(values.max()) - float(values.min()) == len(values) - 1
        if _COUNTER_NAME.search(name.lower()) or (consecutive and len(values) >= _TELLING_ROWS):
            return "id-like"
    return None


def reason_to_doubt(values: np.ndarray) -> str | None:
    """What a column that is kept might be, though it could as well be an income."""
    if values.dtype == object:
        return None
    values = values[~absent] if (absent := pd.isna(values)).any() else values
    if _are_day_numbers(values) and distinct(values, 1) is None:
        return "spreadsheet dates"
    if len(values) >= _TELLING_ROWS and _all_different_integers(values):
        return "ids: no whole number repeats"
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
