"""Calling the libraries that read particular formats."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from jaxnoise.data.cells import tidy


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(
            f"Reading this file needs {module.partition('.')[0]}: pip install 'jaxnoise[{extra}]'"
        ) from None


@contextmanager
def reading_as(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"Cannot read {name} as {kind}: {tidy(str(error))[:200]}") from None
