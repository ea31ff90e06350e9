"""The largest inputs accepted. Each is checked from sizes alone, before memory is set aside."""

import contextlib
from io import BufferedIOBase

import numpy as np

MAX_ROWS = 50_000_000
MAX_FEATURES = 20_000
MAX_CLASSES = 256
MAX_CELLS = 500_000_000
MAX_FILE_BYTES = 2**30


def check_shape(name: str, rows: int, features: int, remedy: str = "") -> None:
    """Refuse a table of this many rows and features if it passes a limit."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (features, MAX_FEATURES, "features"),
        (rows * features, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"{name} has {count:,} {what}; the limit is {limit:,}.{remedy}")


def filled(name: str, rows: int, features: int, value: float, remedy: str) -> np.ndarray:
    """A new matrix, unless it passes a limit or the memory that is free."""
    import psutil

    check_shape(name, rows, features, remedy)
    size = 8 * rows * features
    with contextlib.suppress(MemoryError):  # under a limit on this process
        if size <= psutil.virtual_memory().available:
            return np.full((rows, features), value)
    raise ValueError(f"{name} needs {size / 1e9:.2g} GB, more memory than is free.{remedy}")


def check_bytes(name: str, size: int) -> None:
    """Refuse a file that holds, or unpacks to, `size` bytes if that passes the limit."""
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{name} is over the limit of {MAX_FILE_BYTES:,} bytes, unpacked.")


def check_lines(name: str, lines: int) -> None:
    """Refuse a file of at least this many lines, a header among them, if that passes the limit."""
    if lines > MAX_ROWS + 1:
        raise ValueError(f"{name} is over the limit of {MAX_ROWS:,} rows.")


def check_stream(name: str, stream: BufferedIOBase) -> None:
    """Read through a file, keeping nothing, and stop as soon as it has too many bytes or lines."""
    size = lines = 0
    while block := stream.read(2**20):
        size, lines = size + len(block), lines + block.count(b"\n")
        check_bytes(name, size)
        check_lines(name, lines)
