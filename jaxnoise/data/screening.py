"""Which column is the label, and which columns a model should not learn from."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import listing, quote
from jaxnoise.data.columns import typed
from jaxnoise.data.table import Table

_LABEL_NAMES = ("label", "class", "target", "outcome")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|identifier)$|^id[\W_])|[a-z](Id|ID)$")
# These also name measurements ("body mass index"), so the values must look like ids too.
_COUNTER_NAME = re.compile(r"(^|[\W_])(index|idx|row|no|nr|number|key|code|#|unnamed:? \d+)\.?$")
# In fewer rows than this, whole numbers can be all different, or consecutive, by chance.
_TELLING_ROWS = 20


def label_column(table: Table, label: object, taken: Collection[int]) -> int:
    """The column that `label` names or, without one, the only column that it could be."""
    if label is not None:
        if label in ("first", "last") and not table.matches(label):
            return 0 if label == "first" else len(table.names) - 1
        return table.find(label, "--label")
    choices = [] if table.label is None else [table.label]
    free = [j for j in range(len(table.names)) if j not in taken]
    choices = choices or [j for j in free if cells.fold(table.names[j]) in _LABEL_NAMES]
    if len(choices) != 1:
        columns = typed(Table(table.name, table.frame, table.lines), free, text=set(free))
        choices = [j for j, values in columns.items() if _has_two_classes(values)]
    if len(choices) != 1:
        kind = "Columns with two values" if choices else "Columns"
        names = listing(table.names[j] for j in choices or free)
        raise ValueError(f"Name the label column of {table.name} with --label. {kind}: {names}.")
    table.notes.append(f"Took {quote(table.names[choices[0]])} as the label (see --label).")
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
    if all_different_integers(values):
        consecutive = float(values.max()) - float(values.min()) == len(values) - 1
        if _COUNTER_NAME.search(name.lower()) or (consecutive and len(values) >= _TELLING_ROWS):
            return "id-like"
    return None


def might_be_id(values: np.ndarray) -> bool:
    """Whether a column that is kept deserves a word: it could as well be an income as an id."""
    return len(values) >= _TELLING_ROWS and all_different_integers(values)


def all_different_integers(values: np.ndarray) -> bool:
    return values.dtype != object and all(
        (part == np.round(part)).all() and len(pd.unique(part)) == len(part)
        for part in (values[:256], values)
    )


def _has_two_classes(values: np.ndarray) -> bool:
    found = distinct(values[~pd.isna(values)], 20)
    return found is not None and len(set(map(cells.key, found))) == 2
