"""How to read a table. Each option is also a command-line flag of the same name."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, TypedDict, cast

from pandas.api.types import is_list_like

from jaxnoise.core.names import unknown


class ReadOptions(TypedDict, total=False):
    """Every option is optional, and None means "work it out"."""

    missing: Literal["drop", "impute"]
    """Drop rows with a missing cell (the default), or fill in the median or commonest value."""
    drop: Sequence[str]
    """Columns to leave out."""
    keep: Sequence[str]
    """Columns to use although they look like ids or are mostly empty; letter case then counts."""
    categorical: Sequence[str]
    """Columns to one-hot encode although they hold numbers."""
    header: bool
    """Whether the first row holds the column names."""
    skip: int
    """Lines to pass over at the top of the file."""
    separator: str
    """One character, or `tab` or `space`."""
    decimal: Literal[".", ","]
    """The decimal mark."""
    encoding: str
    """The text encoding, such as cp1251."""
    sheet: str
    """The sheet of a workbook, by name."""
    missing_values: Sequence[str | float]
    """The cells that mean missing, in place of NA, ? and the like. An empty cell always does."""
    classes: int
    """How many classes there are. It confirms rare ones, which are otherwise taken for mistakes."""


_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def check_keywords(given: Iterable[str], function: Callable[..., object]) -> None:
    """Refuse what `function` took for a reading option and is none. It may be one of its own."""
    for key in given:
        if key not in ReadOptions.__annotations__:
            parameters = inspect.signature(function).parameters.values()
            own = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
            raise unknown("option", key, [*own, *ReadOptions.__annotations__])


def checked(given: Mapping[str, Any]) -> ReadOptions:
    """The options that were set, in one spelling: column lists become tuples."""
    check_keywords(given, checked)
    options = {key: value for key, value in given.items() if value is not None}
    for key in ("drop", "keep", "categorical"):
        names = options.pop(key, ())
        if names := (names,) if isinstance(names, str | int) else tuple(names):
            options[key] = names
    if "missing_values" in options:  # even an empty list says something
        markers = options["missing_values"]
        options["missing_values"] = tuple(markers) if is_list_like(markers) else (markers,)
    if options.get("missing", "drop") not in ("drop", "impute"):
        raise unknown("--missing rule", options["missing"], ("drop", "impute"))
    if options.get("decimal", ".") not in (".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {options['decimal']!r}.")
    if not isinstance(options.get("header", True), bool):
        raise ValueError("header must be True or False; --skip passes over lines above it.")
    if not isinstance(options.get("skip", 0), int) or options.get("skip", 0) < 0:
        raise ValueError(f"--skip must be a number of lines, not {options['skip']!r}.")
    if not isinstance(options.get("classes", 2), Integral) or options.get("classes", 2) < 2:
        raise ValueError(f"--classes must be a count of 2 or more, not {options['classes']!r}.")
    if "separator" in options:
        separator = _SEPARATORS.get(options["separator"], options["separator"])
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"--separator must be one character, tab or space, not {separator!r}.")
        options["separator"] = separator
    return cast(ReadOptions, options)
