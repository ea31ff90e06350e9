"""From a user's own labels to ±1, or to 0..K-1."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jaxnoise.core.storing import Storable
from jaxnoise.data import cells
from jaxnoise.data.cells import listing, quote
from jaxnoise.data.strays import check_classes, check_letters


@dataclass(frozen=True)
class Classes(Storable):
    """The labels in order, one spelling each, and those among them that count as +1.

    With no positives, each of the K labels is a class of its own.
    """

    labels: tuple[Hashable, ...]
    positives: tuple[Hashable, ...]

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        positive: Hashable,
        where: str,
        exact: bool = False,
        stated: int | None = None,
        order: Sequence[Hashable] = (),
    ) -> "Classes":
        """The classes in `values`, of which the user may have `stated` the number.

        They are sorted, unless their source declares an `order`. The positive one is the later of
        two, unless it is named.
        """
        distinct = pd.unique(values)
        labels, spellings = cells.levels_of(distinct, exact), cells.levels_of(distinct, exact=True)
        if stated == len(spellings):
            labels = spellings
        if len(order):
            places = cells.positions(np.array(labels, object), order)
            labels = tuple(labels[k] for k in np.argsort(places, kind="stable"))
        if len(labels) < 2:
            raise ValueError(f"{where} has only one class, {listing(labels)}; two are needed.")
        if stated not in (None, len(labels)):
            raise ValueError(
                f"{where} has {len(labels):,} classes, but `classes` says {stated}: "
                f"{listing(labels, 12)}."
            )
        if positive is not None:
            return cls(labels, (find_label(positive, labels, where),))
        if len(labels) == 2:
            return cls(labels, labels[1:])
        if stated is None and not exact:
            check_letters(spellings, len(labels), where)
        rows = np.bincount(cells.positions(values, labels), minlength=len(labels))
        check_classes(labels, rows, where, stated is not None)
        return cls(labels, ())

    @property
    def many(self) -> bool:
        return not self.positives

    @property
    def negatives(self) -> tuple[Hashable, ...]:
        return tuple(label for label in self.labels if label not in self.positives)

    @property
    def names(self) -> tuple[Hashable, Hashable]:
        """What to call the positive and the negative class, if there are two."""
        if self.many:
            return None, None
        ours, theirs = self.positives, self.negatives
        return (
            ours[0] if len(ours) == 1 else f"not {cells.show(theirs[0])}",
            theirs[0] if len(theirs) == 1 else f"not {cells.show(ours[0])}",
        )

    def swapped(self) -> "Classes":
        return replace(self, positives=self.negatives)

    def coded(self, values: np.ndarray, where: str) -> np.ndarray:
        """Each value as ±1 or 0..K-1. A new label is an error, unless it can join "the rest"."""
        codes = cells.positions(values, self.labels)
        if (self.many or len(self.labels) == 2) and (codes < 0).any():
            raise ValueError(
                f"{where} has the label {quote(values[codes.argmin()])}, "
                f"but the classes are {listing(self.labels)}."
            )
        if self.many:
            return codes
        signs = [1.0 if label in self.positives else -1.0 for label in self.labels]
        rest = -1.0 if len(self.positives) == 1 else 1.0
        return np.array([*signs, rest])[codes]


def declared_order(labels: object) -> Sequence[Hashable]:
    """The levels of an ordered category, from low to high. Other labels declare none."""
    if isinstance(labels, pd.DataFrame):
        labels = labels.iloc[:, 0]
    dtype = getattr(labels, "dtype", None)
    return (
        list(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else ()
    )


def find_label(wanted: Hashable, labels: tuple[Hashable, ...], where: str) -> Hashable:
    """The label that `wanted` names, even as text from a command line."""
    if (position := cells.positions(np.array([str(wanted)], object), labels)[0]) >= 0:
        return labels[position]
    for label in labels:
        if label == cells.key(wanted) or label == wanted:  # True is also 1
            return label
    raise ValueError(
        f"`positive={quote(wanted)}` is not a class of {where.rstrip(',')}. "
        f"Classes: {listing(labels, 12)}."
    )
