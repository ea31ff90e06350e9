"""The package's source files, as they were before any of them was imported."""

import os
from pathlib import Path

FILES = sorted(Path(__file__).parents[1].rglob("*.py"))


def _stamps() -> list[tuple[int, int]] | None:
    try:
        return [(found.st_mtime_ns, found.st_size) for found in map(os.stat, FILES)]
    except OSError:
        return None


_AT_IMPORT = _stamps()


def is_unchanged() -> bool:
    """Whether the source on disk is the code that is running."""
    return bool(FILES) and _stamps() == _AT_IMPORT
