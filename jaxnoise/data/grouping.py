"""Rows that belong together, such as one patient's, and must stay on one side of a split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import count, listing
from jaxnoise.data.dataset import Dataset
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.table import Table


def with_groups(data: Dataset, values: np.ndarray) -> Dataset:
    """`data` with a group for each row, numbered in order of first appearance."""
    if data.draw is not None:
        raise ValueError(f"{data.name} draws fresh rows, so it takes no --group.")
    ids, names = _numbered(values)
    if len(names) < 2:
        raise ValueError(f"--group puts every row of {data.name} in one group; two are needed.")
    note = f"Rows stay together in {count(len(names), 'group')}."
    return replace(data, group_ids=ids, _group_names=names, notes=(*data.notes, note))


def shared_groups(test: Dataset, train: Dataset) -> list[str]:
    """A note, if the test set names groups that the training set has too."""
    names = test._group_names
    if not names and test.frame is not None and train._codebook and train._codebook.group:
        table = Table(test.name, test.frame.iloc[test.rows])
        for j in table.matches(train._codebook.group)[:1]:
            names = _numbered(pd.Series(typed(table, [j], text=[j])[j]).dropna().to_numpy())[1]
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
