"""Checks on single keywords that need no JAX, and how a message names a keyword.

A message, warning or note names a keyword in backticks, as Python spells it: `repeats`, `label=` or
`missing='impute'`. The command line prints each as its flag (`cli/messages.py`), so the library
never mentions a flag itself.
"""

from numbers import Real
from typing import Any


def whole(name: str, value: Any, least: int) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not float(value).is_integer() or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but got {value!r}.")
    return int(value)


def switch(name: str, value: object) -> bool:
    """Refuse all but a boolean, Python's or NumPy's, since 0.1 and "no" would count as True."""
    is_scalar = getattr(value, "shape", None) == ()
    if not (isinstance(value, bool) or (is_scalar and getattr(value, "dtype", None) == "bool")):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_switches(**values: object) -> None:
    for keyword, value in values.items():
        switch(f"`{keyword}`", value)
