"""The one form that every study takes its data in."""

import hashlib
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise.core.blocks import blocks
from jaxnoise.core.names import two_classes_only
from jaxnoise.core.storing import Storable
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.codebook import SIGNS, Codebook, Column
from jaxnoise.data.labels import Classes

Draw = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]

_SHOWN = 10  # classes in a description
_FIRST_SENTENCE = re.compile(r"((?:'[^']*'|.)*?)\.(?: |$)")  # a stop within quotes ends none


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Storable):
    """A classification problem as numbers, with notes on how it was read.

    Attributes:
        name: A named set's name, or a file's name without its extension.
        X: float64, (rows, features). Two-valued and one-hot columns are ±1; the others are in
            their own units.
        y: (rows,). With two classes, float64 ±1; with more, integer positions in `classes`.
        features: The name of each column of `X`.
        binary: Whether each column of `X` is ±1.
        groups: For each column, -1 if it is continuous, else the number of its categorical
            source, which one-hot columns share.
        positive, negative: The user's own labels for +1 and -1. None with more than two classes.
        rows: Each row's position among the source's data rows, counting from 0.
        frame: The source's table with all its data rows, cells as written. None for arrays.
        clean_y: The true labels, coded as `y` is, where `clean_label` gave them. A row that is
            not `checked` has its label from `y`.
        checked: For each row, whether its true label is known.
        notes: What was dropped, imputed or encoded.
        draw: For synthetic data, `draw(rng, n)` gives n fresh rows, (X, y).
        boundary: For synthetic data, the (coef, intercept) that gives the true labels. With K
            classes they are (K, features) and (K,), and the highest score wins.
        group_ids: Each row's group as a number from 0, in order of first appearance. A study keeps
            a group's rows on one side of every split. None if rows are split one by one.
        leaks: Those of the notes which say that held-out scores can be too high.
        grouping: Those of the notes which say what rows are kept together, and why.
    """

    name: str
    X: np.ndarray
    y: np.ndarray
    features: tuple[str, ...]
    binary: np.ndarray
    groups: tuple[int, ...]
    positive: Hashable
    negative: Hashable
    rows: np.ndarray
    frame: pd.DataFrame | None = None
    clean_y: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    draw: Draw | None = None
    boundary: tuple[np.ndarray, np.ndarray | float] | None = None
    _codebook: Codebook | None = None
    group_ids: np.ndarray | None = None
    leaks: tuple[str, ...] = ()
    _group_names: tuple[str, ...] = ()
    _many_classes: tuple[Hashable, ...] = ()
    grouping: tuple[str, ...] = ()
    _groups_are_found: bool = False  # and not given by the user
    _unchecked: np.ndarray | None = None  # for each row, if some have no clean label

    @property
    def checked(self) -> np.ndarray:
        """For each row, whether its true label is known: its `clean_label` is not missing."""
        if self._unchecked is None:
            return np.full(len(self.y), self.clean_y is not None)
        return ~self._unchecked

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The user's own labels: (negative, positive), or those that 0..K-1 stand for."""
        return self._many_classes or (self.negative, self.positive)

    @property
    def class_count(self) -> int | None:
        """The `classes` that pure functions take: K, or None for labels that are ±1."""
        return len(self._many_classes) or None

    def describe(self) -> str:
        """The size and the classes on one line, then a line for each note."""
        rows = np.bincount(class_index(self), minlength=len(self.classes))
        each = [f"{quote(name)} ({n:,})" for name, n in zip(self.classes, rows, strict=True)]
        if self.class_count is None:
            classes = f"positive class {each[1]}, negative {each[0]}"
        else:
            classes = f"{len(each)} classes: {listing(each, _SHOWN, str)}"
        size = f"{count(len(self.y), 'row')}, {count(len(self.features), 'feature')}"
        return "\n  ".join([f"{self.name}: {size}; {classes}", *self.notes])

    def fingerprint(self) -> str:
        """SHA-256 of the numbers that a study sees. Names and memory layout play no part."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        for array in (self.X, self.y, self.groups, () if self.clean_y is None else self.clean_y):
            for rows in blocks(len(array), 2**20 // max(1, self.X.shape[1])):
                # Adding zero turns -0.0 into 0.0.
                digest.update(np.add(array[rows], 0.0, dtype=float, order="C").data)
        if self.group_ids is not None:
            digest.update(b"groups" + self.group_ids.astype("<i8").tobytes())
        if self._unchecked is not None:
            digest.update(b"unchecked" + self._unchecked.tobytes())
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"<Dataset {self.describe().splitlines()[0]}>"


def assemble(name: str, X: np.ndarray, y: np.ndarray, codebook: Codebook, **rest: Any) -> Dataset:
    """The data set of numbers that were made by `codebook`."""
    positive, negative = codebook.classes.names
    rest.setdefault("rows", np.arange(len(y)))
    groups = codebook.groups
    rest.update(features=codebook.features, binary=groups >= 0, groups=tuple(groups.tolist()))
    rest["_many_classes"] = codebook.classes.labels if codebook.classes.many else ()
    return Dataset(name, X, y, positive=positive, negative=negative, _codebook=codebook, **rest)


def codebook_of(data: Dataset) -> Codebook:
    """How `data` was coded. One that was built or altered by hand is taken at face value."""
    codebook = data._codebook
    names = (data.positive, data.negative)
    if codebook and codebook.features == data.features and codebook.classes.names == names:
        return codebook
    columns = zip(data.features, data.binary, strict=True)
    return Codebook(
        tuple(Column(name, SIGNS if binary else ()) for name, binary in columns),
        Classes(data.classes, () if data.class_count else names[:1]),
    )


def class_index(data: Dataset) -> np.ndarray:
    """Each row's position in `data.classes`."""
    return (data.y if data.class_count else data.y > 0).astype(int)


def require_two_classes(data: Dataset, what: str) -> None:
    """Refuse many classes for `what`, which starts the sentence."""
    if data.class_count:
        raise two_classes_only(what, f"the {data.class_count} of {data.name}", "Use other data")


def require_all_checked(data: Dataset) -> None:
    """Refuse true labels with gaps, for a study that tests on them."""
    if data._unchecked is not None:
        column = codebook_of(data).clean_label
        raise ValueError(
            f"In {data.name}, `clean_label`{f' {quote(column)}' if column else ''} is empty in "
            f"{data._unchecked.sum():,} of {len(data.y):,} rows, but this study tests on the true "
            "labels. Fill it in, or leave those rows out with `missing='drop'`."
        )


def with_clean_labels(data: Dataset, values: np.ndarray) -> Dataset:
    """`data` with these true labels, of which a missing one means "not checked"."""
    if (unchecked := pd.isna(values)).all():
        raise ValueError(f"The clean label column of {data.name} is empty.")
    clean_y = data.y.copy()
    clean_y[~unchecked] = codebook_of(data).classes.coded(values[~unchecked], "`clean_label`")
    if not unchecked.any():
        return replace(data, clean_y=clean_y)
    note = f"{(~unchecked).sum():,} of {len(values):,} rows are checked: they have a clean label."
    return replace(data, clean_y=clean_y, _unchecked=unchecked, notes=(*data.notes, note))


def split_notes(data: Dataset) -> list[str]:
    """For a record or a caption: the gist of how rows are kept together, and of each leak."""
    notes = dict.fromkeys((*data.grouping, *data.leaks))
    return [found[1] if (found := _FIRST_SENTENCE.match(note)) else note for note in notes]


def with_leaks(data: Dataset, leaks: list[str]) -> Dataset:
    """`data` with these notes too, unless it has them already."""
    new = tuple(leak for leak in leaks if leak not in data.leaks)
    return replace(data, notes=data.notes + new, leaks=data.leaks + new) if new else data


def swap_classes(data: Dataset) -> Dataset:
    """The same rows with the other class positive."""
    codebook = data._codebook
    return replace(
        data,
        y=-data.y,
        positive=data.negative,
        negative=data.positive,
        clean_y=None if data.clean_y is None else -data.clean_y,
        draw=None if data.draw is None else partial(_draw_swapped, data.draw),
        boundary=None if data.boundary is None else (-data.boundary[0], 0.0 - data.boundary[1]),
        _codebook=codebook and replace(codebook, classes=codebook.classes.swapped()),
    )


def recoded(data: Dataset, classes: Classes, where: str) -> Dataset:
    """The same rows with their labels coded by `classes`, such as one against the rest."""
    present = np.arange(len(data.classes))
    if data.draw is None and data.clean_y is None:
        present = np.unique(class_index(data))
    found = classes.coded(np.array(data.classes, object)[present], where)
    codes = np.zeros(len(data.classes), found.dtype)
    codes[present] = found
    return replace(
        data,
        y=_looked_up(codes, data.y),
        positive=classes.names[0],
        negative=classes.names[1],
        clean_y=None if data.clean_y is None else _looked_up(codes, data.clean_y),
        draw=None if data.draw is None else partial(_draw_recoded, data.draw, codes),
        boundary=None,  # a union of classes has no straight one
        _codebook=data._codebook and replace(data._codebook, classes=classes),
        _many_classes=classes.labels if classes.many else (),
    )


def joined_note(classes: Classes) -> list[str]:
    """A note, if one class stands against several."""
    joined = not classes.many and len(classes.labels) > 2
    return [f"The negative class joins {listing(classes.negatives)}."] if joined else []


def _looked_up(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    return codes[np.maximum(y, 0).astype(int)]


def _draw_recoded(
    draw: Draw, codes: np.ndarray, rng: np.random.Generator, n: int
) -> tuple[np.ndarray, np.ndarray]:
    X, y = draw(rng, n)
    return X, _looked_up(codes, y)


def _draw_swapped(draw: Draw, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = draw(rng, n)
    return X, -y
