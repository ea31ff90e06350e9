"""Values of a label that are probably no classes: misspellings, codes for "unknown", amounts."""

import difflib
import re
from collections.abc import Hashable
from itertools import zip_longest

import numpy as np

from jaxnoise.data import cells, limits
from jaxnoise.data.cells import count, listing, quote

_FEW_ROWS = 5
_RARE_SHARE = 0.01  # of the largest class
_MISSPELT_SHARE = 0.1  # of the class that it resembles
_MOST_UNNUMBERED = 20  # more whole numbers than this are classes only if they count from 0 or 1
_SERIAL = re.compile(r"\d+|(?<=[\W_])(\w|[ivx]+)$")  # what tells "type 1" or "grade B" from its kin
_CAPITALS_AT_END = re.compile(r"(?<=[a-z])(?=[A-Z]+$)")  # as in classA
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_JOINT = re.compile(r"_|(?<=\w)-(?=\w)")
_ROMAN = re.compile(r"[ivx]+[abc]?")  # as in stage IIb
# The letters in a word from which a slip is likelier than another word, as glass is beside grass.
_SWAPPED_OR_DOUBLED, _CHANGED_OR_DROPPED = 4, 6


def check_classes(labels: tuple[Hashable, ...], rows: np.ndarray, where: str, stated: bool) -> None:
    """Refuse many `labels`, with these counts of `rows`, that are too many or look like a mistake.

    Those whose number the user has `stated` are only held to the limit.
    """
    found = f"{where} has {len(labels):,} classes: {listing(labels, 12)}."
    if not stated and _are_amounts(labels):
        raise ValueError(
            f"{found} They look like amounts. Name another column with `label=`, or set one value "
            f"against the rest with `positive=`.{_confirmation(labels)}"
        )
    if len(labels) > limits.MAX_CLASSES:
        raise ValueError(
            f"{found} The limit is {limits.MAX_CLASSES}. Name another column with `label=`, or set "
            "one class against the rest with `positive=`."
        )
    if not stated and (doubts := doubtful(labels, rows)):
        raise ValueError(
            f"{found} Some may be mistakes: {doubts}. Correct them, drop their rows with "
            "`missing_values=`, or set one class against the rest with `positive=`."
            + _confirmation(labels)
        )


def check_letters(spellings: tuple[Hashable, ...], classes: int, where: str) -> None:
    """Refuse to guess whether A and a are one of many classes, or two."""
    letters = {label for label in spellings if isinstance(label, str) and len(label) == 1}
    if both := sorted(s for s in letters if s.isupper() and s.lower() in letters):
        raise ValueError(
            f"{where} has both {quote(both[0])} and {quote(both[0].lower())}. Say "
            f"`classes={len(spellings)}` if each spelling is a class, or `classes={classes}` to "
            "merge them."
        )


def _confirmation(labels: tuple[Hashable, ...]) -> str:
    allowed = len(labels) <= limits.MAX_CLASSES
    return f" If all are classes, say `classes={len(labels)}`." if allowed else ""


def _are_amounts(labels: tuple[Hashable, ...]) -> bool:
    numbers = sorted(key for key in map(cells.key, labels) if not isinstance(key, str))
    if len(numbers) < len(labels):
        return False
    numbered = numbers[0] in (0, 1) and numbers[-1] - numbers[0] == len(numbers) - 1
    return any(n % 1 for n in numbers) or (len(numbers) > _MOST_UNNUMBERED and not numbered)


def doubtful(labels: tuple[Hashable, ...], rows: np.ndarray) -> str:
    """The labels that may be mistakes, in words and the rarest first; empty if there are none."""
    largest = rows.max()
    rare = (rows == 1) | (rows < _RARE_SHARE * largest) | (rows < min(_FEW_ROWS, largest / 2))
    order = np.argsort(rows, kind="stable").tolist()
    words = {k: _parts(labels[k]) for k in order if isinstance(cells.key(labels[k]), str)}
    phrases = []
    for place, k in enumerate(order):
        commoner = set(order[place + 1 :])
        kin = [
            labels[j]
            for j in (sorted(words) if k in words else ())
            if _is_initial(str(labels[k]), str(labels[j]))
            or (j in commoner and words[k][1] == words[j][1] and _is_slip(words[k][0], words[j][0]))
            or (rows[k] <= _MISSPELT_SHARE * rows[j] and _resembles(labels[k], labels[j]))
        ]
        if rare[k] or kin:
            like = f", like {quote(kin[0])}" if kin else ""
            phrases.append(f"{quote(labels[k])} in {count(int(rows[k]), 'row')}{like}")
    more = [f"and {len(phrases) - 5:,} more"] if len(phrases) > 5 else []
    return "; ".join(phrases[:5] + more)


def _parts(label: Hashable) -> tuple[list[str], str]:
    """Its words, and the rest: the numbers, letters and signs that tell kin apart."""
    text = cells.fold(_CAPITALS_AT_END.sub(" ", str(label)))
    words = [word for word in _LETTERS.findall(text) if not _ROMAN.fullmatch(word)]
    rest = _LETTERS.sub(lambda found: "" if found[0] in words else found[0], _JOINT.sub(" ", text))
    return words, " ".join(rest.split())


def _is_slip(a: list[str], b: list[str]) -> bool:
    """Whether two labels' words differ only by one slip of the fingers, however common both are."""
    if "".join(a) == "".join(b):
        return bool(a)
    differing = [pair for pair in zip_longest(a, b, fillvalue="") if pair[0] != pair[1]]
    short, long = sorted(differing[0], key=len)
    # Few slips strike a first letter, and many words differ there: atypical, Zambia, DDoS.
    if len(differing) > 1 or long[1:] in (short, short[1:]):
        return False
    at = next((k for k, letter in enumerate(short) if letter != long[k]), len(short))
    ending = long[at + 1 :]
    dropped, changed = short[at:] == ending, short[at + 1 :] == ending
    swapped = short[at:] == ending[:1] + long[at] + ending[1:]
    doubled = dropped and long[at] == long[at - 1 : at]
    if swapped or doubled:
        return len(long) >= _SWAPPED_OR_DOUBLED
    return (dropped or changed) and len(long) >= _CHANGED_OR_DROPPED


def _is_initial(letter: str, word: str) -> bool:
    """As Y is of Yes. Codes in capitals, such as A and AB, are taken to differ."""
    spelt_out = len(word) > 1 and word.isalpha() and not word.isupper()
    return spelt_out and word.isascii() and letter.casefold() == word[0].casefold()


def _resembles(label: Hashable, other: Hashable) -> bool:
    a, b = cells.fold(label), cells.fold(other)
    if a != b and _SERIAL.sub("", a) == _SERIAL.sub("", b):
        return False
    return sorted(a) == sorted(b) or difflib.SequenceMatcher(None, a, b).ratio() >= 0.75
