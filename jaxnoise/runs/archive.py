"""Columns on disk: an .npz of plain arrays, with a JSON header. Nothing is pickled.

The arrays are named `0`, `1` and so on, and the `header` lists their names in `columns`. In a
table, the header's `text` gives each text column's `dtype` and distinct `values`, and that column's
array holds positions among them, with -1 for missing.
"""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise.runs.plan import Part

Header = dict[str, Any]  # whatever JSON holds


def save(path: Path, header: Header, columns: Mapping[str, np.ndarray]) -> None:
    """Columns go by position, since their names can be any text."""
    text = json.dumps(header | {"columns": list(columns)})
    arrays = {"header": np.array(text.encode())} | {
        str(position): column for position, column in enumerate(columns.values())
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load(path: Path) -> tuple[Header, Part] | None:
    """The header and the columns, or None if the file is absent or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if arrays.zip.testzip() is not None:
                return None
            header = json.loads(arrays["header"].item())
            return header, {name: arrays[str(j)] for j, name in enumerate(header.pop("columns"))}
    except MemoryError:
        raise
    except Exception:  # zipfile, zlib and NumPy each have their own errors for damage
        return None


def save_table(path: Path, header: Header, table: pd.DataFrame) -> None:
    """A column of text is kept as positions in the list of its distinct values."""
    columns, text = {}, {}
    for name, column in table.items():
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns[name] = column.to_numpy()
        else:
            codes, values = pd.factorize(column)
            columns[name] = codes.astype(np.int32)
            text[name] = {"dtype": str(column.dtype), "values": values.tolist()}
    save(path, header | {"text": text}, columns)


def load_table(path: Path) -> tuple[Header, pd.DataFrame] | None:
    if (stored := load(path)) is None or "text" not in stored[0]:
        return None
    header, arrays = stored
    columns: dict[str, np.ndarray | pd.Series] = dict(arrays)
    for name, kind in header.pop("text").items():
        values = pd.Series(kind["values"], dtype=kind["dtype"])
        columns[name] = pd.Series(
            values.array.take(arrays[name], allow_fill=True), dtype=values.dtype
        )
    return header, pd.DataFrame(columns)
