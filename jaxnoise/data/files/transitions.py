"""A file that holds a transition matrix, with the classes as its header."""

import os

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.reading import read_file
from jaxnoise.data.files.table import Table


def read_transition(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The matrix under its header. A column that names the rows becomes the index."""
    table = read_file(path, {"header": True})
    naming = _naming_column(table)
    wanted = [j for j in range(len(table.names)) if j != naming]
    columns = typed(table, wanted, numeric=wanted)
    for j, values in columns.items():
        if (gaps := pd.isna(values)).any():
            raise ValueError(f"{table.cell(int(gaps.argmax()), j)} should be a probability.")
    matrix = np.array(list(columns.values()), float).T.reshape(len(table.frame), len(wanted))
    names = [table.names[j] for j in wanted]
    # Rows without names follow the header. Numbered from 0, they would be taken for those classes.
    unnamed = names if len(matrix) == len(names) else None
    return pd.DataFrame(matrix, unnamed if naming is None else _texts(table, naming), names)


def _naming_column(table: Table) -> int | None:
    """The first column of words or, as classes may be numbers, one that repeats the header."""
    header = set(map(cells.key, table.names[1:]))
    if len(header) > 1 and set(map(cells.key, _texts(table, 0))) == header:
        return 0
    columns = range(len(table.names))
    return next((j for j in columns if not any(map(cells.is_number, _texts(table, j)))), None)


def _texts(table: Table, j: int) -> list[str]:
    return [cells.tidy(str(cell)) for cell in table.frame.iloc[:, j]]
