"""The one reader of users' files. A file's content decides its format, whatever its name."""

import gzip
import io
import os
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxnoise.data import limits
from jaxnoise.data.cells import fold
from jaxnoise.data.files import delimited, formats, workbooks
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.screening import has_id_name
from jaxnoise.data.files.table import Table
from jaxnoise.spec.reading import ReadOptions

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_ARCHIVES = (b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")
# Deflate packs at most this many bytes into one.
_GZIP_RATIO = 1032


def typed_frame(table: Table) -> pd.DataFrame:
    """With each column as float64 or tidy text, and missing cells as NaN. No row is dropped."""
    unused = table.listed("drop") | (table.index - table.listed("keep"))
    wanted = [j for j in range(len(table.names)) if j not in unused]
    ids = {j for j in wanted if has_id_name(table.names[j])}
    columns = typed(table, wanted, lenient=table.listed("categorical") | ids)
    return pd.DataFrame(
        {
            table.names[j]: v if v.dtype == object else v.astype(np.float64)
            for j, v in columns.items()
        }
    )


def read_file(path: str | os.PathLike[str], options: ReadOptions, label: object = None) -> Table:
    """A file's data rows, with their cells as written. A header may omit a leading `label`."""
    path = Path(path).expanduser()
    label_is_first = fold(label) in ("first", "unnamed 1")
    return replace(_parsed(path.name, _content(path), options, label_is_first), options=options)


def _parsed(name: str, content: bytes, options: ReadOptions, label_is_first: bool) -> Table:
    if content.startswith(_OTHER_ARCHIVES):
        raise ValueError(f"{name} is packed in a format other than gzip. Unpack it first.")
    if content.startswith(_WORKBOOKS):
        return workbooks.read_workbook(name, content, options)
    if content.startswith(b"PAR1\x15"):
        return formats.read_parquet(name, content)
    text, notes = delimited.decode(name, content, options.get("encoding"))
    del content
    if formats.is_arff(text):
        table = formats.read_arff(name, text)
    elif "separator" not in options and formats.is_libsvm(text):
        table = formats.read_libsvm(name, text)
    else:
        table = delimited.read_delimited(name, text, options, label_is_first)
    table.notes[:0] = notes
    return table


def _content(path: Path) -> bytes:
    try:
        limits.check_bytes(path.name, size := path.stat().st_size)
        with path.open("rb") as file:
            if size > limits.MAX_ROWS:
                limits.check_stream(path.name, file)
                file.seek(0)
            # A pipe states no size, so the reading is bounded too.
            content = file.read() if path.is_file() else file.read(limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    limits.check_bytes(path.name, len(content))
    return _gunzip(path.name, content) if content.startswith(b"\x1f\x8b") else content


def _gunzip(name: str, packed: bytes) -> bytes:
    try:
        if len(packed) * _GZIP_RATIO > min(limits.MAX_FILE_BYTES, limits.MAX_ROWS):
            # The size that the file states wraps at 4 GiB, so count too, keeping nothing.
            limits.check_bytes(name, int.from_bytes(packed[-4:], "little"))
            with gzip.open(io.BytesIO(packed)) as file:
                limits.check_stream(name, file)
        return gzip.decompress(packed)
    except (OSError, EOFError, zlib.error):
        raise ValueError(f"{name} is a damaged or incomplete gzip file.") from None
