"""Calling the libraries that read particular formats."""

from collections.abc import Iterator
from contextlib import contextmanager

from jaxnoise.data.cells import tidy


@contextmanager
def reading_as(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"Cannot read {name} as {kind}: {tidy(str(error))[:200]}") from None
