"""A file's checksum, and CSV files of which a spreadsheet runs no text."""

import csv
import hashlib
import os
import re
from pathlib import Path

import pandas as pd

_NUMBER = re.compile(r"[+-]([.,]?\d[\d.,]*([eE][+-]?\d+)?%?)?")


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame` as UTF-8, without its index.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """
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
    with Path(path).open("wb") as file:
        safe.to_csv(
            file, index=False, lineterminator="\n", quoting=quoting, errors="backslashreplace"
        )


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = value.strip()
    live = text.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + value if live else value
