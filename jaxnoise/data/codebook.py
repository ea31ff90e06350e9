"""The record of how a table became numbers, so that a test set can be given the same treatment."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from jaxnoise.core.storing import Storable
from jaxnoise.data import cells
from jaxnoise.data.labels import Classes
from jaxnoise.spec.reading import ReadOptions

SIGNS = (-1.0, 1.0)  # the levels of a column that is coded already


@dataclass(frozen=True)
class Column(Storable):
    """One source column. No levels: a number. Two: -1 and +1. More: one ±1 feature each."""

    name: str
    levels: tuple[Hashable, ...] = ()
    exact: bool = False  # whether letter case tells levels apart
    fill: Hashable = field(default=None, compare=False)  # what stands in for a missing cell
    # The percent or currency sign that its numbers bore, or "". None where that is not known.
    unit: str | None = field(default=None, compare=False)

    @property
    def is_text(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) > 2 else 1

    @property
    def features(self) -> list[str]:
        if self.width == 1:
            return [self.name]
        return [f"{self.name}={cells.show(level)}" for level in self.levels]

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Each value's position among the levels, or -1."""
        return cells.positions(values, self.levels, self.exact)

    def decoded(self, features: np.ndarray) -> np.ndarray:
        """From its features, (rows, width), its numbers or the `codes` of its levels."""
        if not self.levels:
            return features[:, 0]
        return features.argmax(1) if self.width > 1 else (features[:, 0] > 0).astype(int)

    def usual_value(self, numbers: np.ndarray) -> Hashable:
        """The median of its numbers, or the level whose code is the commonest of them."""
        if not self.levels:
            return float(np.median(numbers))
        return self.levels[np.bincount(numbers).argmax()]


@dataclass(frozen=True)
class Codebook(Storable):
    """The columns in use, the classes, the label's column (if any) and the reading options."""

    columns: tuple[Column, ...]
    classes: Classes
    label: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    group: str | None = None  # the column that named the rows' groups
    clean_label: str | None = None  # the column of true labels

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(name for column in self.columns for name in column.features)

    @property
    def groups(self) -> np.ndarray:
        """For each feature, the number of its source among the categorical columns, or -1."""
        categorical = np.array([bool(column.levels) for column in self.columns], bool)
        numbers = np.where(categorical, categorical.cumsum() - 1, -1)
        return numbers.repeat([column.width for column in self.columns])
