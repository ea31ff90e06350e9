"""Write a table so that a crash leaves no half file and a spreadsheet runs none of its text."""

import csv
import os
import re
import uuid
from pathlib import Path
from typing import Any

import pandas as pd

_NUMBER = re.compile(r"[+-]([.,]?\d[\d.,]*([eE][+-]?\d+)?%?)?")


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` as UTF-8, without its index, in one atomic step.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """
    path = Path(path)
    safe = frame.copy(deep=False)
    safe.columns = pd.Index([_inert(name) for name in frame.columns], tupleize_cols=False)
    returns = any("\r" in str(name) for name in frame.columns)
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufcmM":
            column = frame.iloc[:, j].astype(object)
            values = [_inert(value) for value in column]
            returns = returns or any(isinstance(v, str) and "\r" in v for v in values)
            safe.isetitem(j, pd.Series(values, index=frame.index, dtype=object))
    # Before Python 3.13 a lone carriage return goes unquoted, and would start a new row.
    quoting = csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            safe.to_csv(file, index=False, lineterminator="\n", quoting=quoting)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip()
    live = text.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + value if live else value
