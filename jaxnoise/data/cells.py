"""What one cell of text means: a number, a date, a word or nothing."""

import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise.core import names

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "\\n"})
# Among words these are values like any other ("none", or "-" against "+").
MISSING_NUMBER = MISSING | {"none", "-", "--", ".", "—"}

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_UNIT = re.compile(r"^([+-]?)([$€£¥]) ?| ?([$€£¥%])$")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{4})"
    r"|\d\d?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4})([ T]\d\d?:\d\d.*)?"
)
_ZERO_PADDED = re.compile(r"0\d+")


def tidy(text: str) -> str:
    """The text without stray spaces, in one Unicode form."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def fold(value: object) -> str:
    """What two spellings of one word share: "Yes", " yes" and "yes." all give "yes"."""
    text = tidy(str(value)).casefold()
    return text.removesuffix(".") or text


def split_unit(text: str) -> tuple[str, str]:
    """Tidy text without its currency or percent sign, and that sign."""
    if found := _UNIT.search(text):
        return text[: found.start()] + (found[1] or "") + text[found.end() :], found[2] or found[3]
    return text, ""


def number(text: str, decimal: str = ".") -> float | None:
    """The number that tidy text spells with this decimal mark, or None.

    Thousands may be grouped, and a negative may be written −1, (1) or 1-.
    """
    text = text.replace("−", "-").replace("–", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    text, _ = split_unit(text)
    if _NUMBER[decimal].fullmatch(text):
        return float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
    return math.inf if text.lower().lstrip("+-") in ("inf", "infinity", "∞") else None


def is_number(text: str) -> bool:
    return number(text, ".") is not None or number(text, ",") is not None


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def plain(value: object) -> Any:
    """A NumPy scalar as the Python value it holds."""
    return value.item() if isinstance(value, np.generic) else value


def key(value: object) -> float | str:
    """What equal values share however they are typed: 1, 1.0 and "+1"; True and "TRUE"."""
    value = plain(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    parsed = number(tidy(str(value)))
    return fold(value) if parsed is None else parsed


def levels_of(values: Iterable[Hashable], exact: bool = False) -> tuple[Hashable, ...]:
    """Distinct values in order: numbers by size, then words by the alphabet.

    The first spelling of each stands for the others, unless they are `exact`. A code such as 0215
    is never another spelling of 215.
    """
    spellings: dict[Hashable, Hashable] = {}
    for value in values:
        is_code = isinstance(value, str) and _ZERO_PADDED.fullmatch(value)
        spellings.setdefault(value if exact or is_code else key(value), plain(value))
    keys = {value: key(value) for value in spellings.values()}
    return tuple(sorted(keys, key=lambda v: (isinstance(keys[v], str), keys[v], str(v))))


def positions(values: np.ndarray, levels: Sequence[Hashable], exact: bool = False) -> np.ndarray:
    """Each value's position among the levels, or -1. Another spelling of just one level will do."""
    written = {str(level): position for position, level in enumerate(levels)}
    spelt: dict[float | str, int] = {}
    for position, level in enumerate(() if exact else levels):
        spelt[key(level)] = -1 if key(level) in spelt else position
    codes, distinct = pd.factorize(values)
    return np.array([written.get(str(v), spelt.get(key(v), -1)) for v in distinct], int)[codes]


def show(value: object) -> str:
    """A value for a feature's name or a message: 3 rather than 3.0."""
    value = plain(value)
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def quote(value: object) -> str:
    """A value for a one-line message, with text in quotes and cut short."""
    value = plain(value)
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else value[:57] + "...")
    return show(value)


def listing(values: Iterable[object], most: int = 8, shown: Callable[[object], str] = quote) -> str:
    """Of cells, which by default are quoted."""
    return names.listing(values, most, shown)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "s")
