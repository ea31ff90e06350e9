"""Rows that belong together, such as one patient's, and must stay on one side of a split."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.dataset import Dataset
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.screening import has_id_name
from jaxnoise.data.files.table import Table

_UNIT_NAME = re.compile(
    r"(patient|subject|participant|person|speaker|writer|user|customer|client|student|animal"
    r"|household|family|site|hospital|clinic|cent(er|re)|school|session|group|mrn|pid|uid)"
    r"[\W_]*(id|no|nr|num|number|code|key|name)?\.?",
    re.IGNORECASE,
)
_SERIALS = re.compile(r"([A-Za-z]+[-_]?)\d{2,}( \1\d{2,})+")  # P01 P02 P03
_LEAST_REPEATS = 0.02  # as a share of the rows


def with_groups(data: Dataset, values: np.ndarray) -> Dataset:
    """`data` with a group for each row, numbered in order of first appearance."""
    if data.draw is not None:
        raise ValueError(f"{data.name} draws fresh rows, so it takes no `group=`.")
    ids, names = _numbered(values)
    if len(names) < 2:
        raise ValueError(f"`group` puts every row of {data.name} in one group; two are needed.")
    note = f"Rows stay together in {count(len(names), 'group')}."
    answered = leaks_that_groups_mend(data)
    notes = [other for other in data.notes if other not in answered]
    leaks = tuple(leak for leak in data.leaks if leak not in answered)
    return replace(data, group_ids=ids, _group_names=names, notes=(*notes, note), leaks=leaks)


def leaks_that_groups_mend(data: Dataset) -> set[str]:
    return {leak for leak in data.leaks if "`group=" in leak}


def note_repeated_ids(table: Table, rows: np.ndarray, labels: Collection[int]) -> None:
    """Point to `group` if a column that looks like ids repeats, be it a feature or not."""
    for j, name in enumerate(table.names):
        if j in labels or (least := _least_ids(table, j)) is None:
            continue
        repeats = table.frame.iloc[rows, j].value_counts()
        repeats = repeats[(repeats > 0) & ~repeats.index.isin(["", "?", "NA"])]
        if len(repeats) >= least and repeats.sum() - len(repeats) >= _LEAST_REPEATS * len(rows):
            table.doubt(
                f"{quote(name)} repeats: {len(repeats):,} values in {len(rows):,} rows. If its "
                f"rows belong together, keep them on one side of each split: `group={quote(name)}`."
            )


def _least_ids(table: Table, j: int) -> int | None:
    """How many values make this column one of ids, if any number does."""
    if has_id_name(table.names[j]):
        return 3
    if _UNIT_NAME.fullmatch(table.names[j]):
        return 8  # with fewer, "site" or "subject" is more likely a category
    if table.held_as[j] in ("string", "categorical"):
        return 20 if _SERIALS.fullmatch(" ".join(map(str, table.frame.iloc[:50, j]))) else None
    return None


def shared_groups(test: Dataset, train: Dataset) -> list[str]:
    """A note, if the test set names groups that the training set has too."""
    names = test._group_names
    if not names and test.frame is not None and train._codebook and train._codebook.group:
        table = Table(test.name, test.frame.iloc[test.rows], options=train._codebook.options)
        for j in table.matches(train._codebook.group)[:1]:
            names = _numbered(pd.Series(typed(table, [j], text={j: ()})[j]).dropna().to_numpy())[1]
    known = set(train._group_names)
    if not (shared := [name for name in names if name in known]):
        return []
    return [
        f"The test set shares {count(len(shared), 'group')} with the training set "
        f"({listing(shared, 3)}), so its scores can be too high."
    ]


def _numbered(values: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Ids are compared as text, since a long one is more than a float can hold."""
    codes, spellings = pd.factorize(values)
    folded = [cells.fold(cells.show(value)).removesuffix(".0") for value in spellings]
    merged, names = pd.factorize(np.array(folded, object))
    return merged[codes], tuple(names)
