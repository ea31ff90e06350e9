"""Values of a label that are probably no classes: misspellings, codes for "unknown", amounts."""

import difflib
import re
from typing import Any

import numpy as np

from jaxnoise.data import cells, limits
from jaxnoise.data.cells import count, listing, quote

_FEW_ROWS = 5
_RARE_SHARE = 0.01  # of the largest class
_MISSPELT_SHARE = 0.1  # of the class that it resembles
_MOST_UNNUMBERED = 20  # more whole numbers than this are classes only if they count from 0 or 1
_SERIAL = re.compile(r"\d+|(?<=[\W_])(\w|[ivx]+)$")  # what tells "type 1" or "grade B" from its kin


def check_classes(labels: tuple[Any, ...], rows: np.ndarray, where: str, stated: bool) -> None:
    """Refuse many `labels`, with these counts of `rows`, that are too many or look like a mistake.

    Those whose number the user has `stated` are only held to the limit.
    """
    found = f"{where} has {len(labels):,} classes: {listing(labels, 12)}."
    if not stated and _are_amounts(labels):
        raise ValueError(
            f"{found} They look like amounts. Name another column with --label, or set one value "
            f"against the rest with --positive.{_confirmation(labels)}"
        )
    if len(labels) > limits.MAX_CLASSES:
        raise ValueError(
            f"{found} The limit is {limits.MAX_CLASSES}. Name another column with --label, or set "
            "one class against the rest with --positive."
        )
    if not stated and (strays := _strays(labels, rows)):
        more = f"; and {len(strays) - 5:,} more" if len(strays) > 5 else ""
        raise ValueError(
            f"{found} Some may be mistakes: {'; '.join(strays[:5])}{more}. Correct them, drop "
            "their rows with --missing-values, or set one class against the rest with --positive."
            + _confirmation(labels)
        )


def _confirmation(labels: tuple[Any, ...]) -> str:
    allowed = len(labels) <= limits.MAX_CLASSES
    return f" If all are classes, say --classes {len(labels)}." if allowed else ""


def _are_amounts(labels: tuple[Any, ...]) -> bool:
    numbers = [key for key in map(cells.key, labels) if not isinstance(key, str)]
    if len(numbers) < len(labels):
        return False
    numbered = numbers[0] in (0, 1) and numbers[-1] - numbers[0] == len(numbers) - 1
    return any(n % 1 for n in numbers) or (len(numbers) > _MOST_UNNUMBERED and not numbered)


def _strays(labels: tuple[Any, ...], rows: np.ndarray) -> list[str]:
    """A phrase for each doubtful label, the rarest first."""
    largest = rows.max()
    rare = (rows == 1) | (rows < _RARE_SHARE * largest) | (rows < min(_FEW_ROWS, largest / 2))
    words = [k for k, label in enumerate(labels) if isinstance(cells.key(label), str)]
    phrases = []
    for k in np.argsort(rows, kind="stable").tolist():
        kin = [
            labels[j]
            for j in (words if k in words else ())
            if _is_initial(str(labels[k]), str(labels[j]))
            or (rows[k] <= _MISSPELT_SHARE * rows[j] and _resembles(labels[k], labels[j]))
        ]
        if rare[k] or kin:
            like = f", like {quote(kin[0])}" if kin else ""
            phrases.append(f"{quote(labels[k])} in {count(int(rows[k]), 'row')}{like}")
    return phrases


def _is_initial(letter: str, word: str) -> bool:
    """As Y is of Yes. Codes in capitals, such as A and AB, are taken to differ."""
    spelt_out = len(word) > 1 and word.isalpha() and not word.isupper()
    return spelt_out and word.isascii() and letter.casefold() == word[0].casefold()


def _resembles(label: Any, other: Any) -> bool:
    a, b = cells.fold(label), cells.fold(other)
    if a != b and _SERIAL.sub("", a) == _SERIAL.sub("", b):
        return False
    return sorted(a) == sorted(b) or difflib.SequenceMatcher(None, a, b).ratio() >= 0.75
