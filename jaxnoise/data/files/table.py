"""A table as its source holds it, before any column has a type."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from jaxnoise.core.names import unknown
from jaxnoise.data.cells import fold, key, quote, split_unit, tidy
from jaxnoise.spec.reading import EVERY_COLUMN, ReadOptions, missing_by_column


@dataclass
class Table:
    """`frame` holds the data rows' cells as written. Columns are addressed by position."""

    name: str
    frame: pd.DataFrame
    lines: np.ndarray | None = None  # each row's line in the file
    notes: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)  # those notes that say scores may mislead
    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str | None = None
    has_header: bool = True  # or else its columns' names are made up
    # What the file's format declares, beyond the columns' types:
    label: int | None = None
    weights: np.ndarray | None = None  # of the rows
    dates: frozenset[int] = frozenset()  # columns of dates that are held as text
    index: frozenset[int] = frozenset()  # columns that name the rows; they come last
    pointed: frozenset[int] = frozenset()  # columns in which "." is certainly the decimal mark
    unsaved: dict[int, int] = field(default_factory=dict)  # a column's first formula with no value
    sparse: bool = False  # whether a column that the file never mentions is all zeros

    @cached_property
    def categorical(self) -> set[int]:
        """The columns whose levels are declared: pandas' categories, or Arrow's dictionaries."""
        kinds = enumerate(dtype.name for dtype in self.frame.dtypes)
        return {j for j, kind in kinds if kind.startswith(("category", "dictionary"))}

    @cached_property
    def held_as(self) -> list[str]:
        """What pandas calls each column's values, such as "date" or "timedelta"."""
        return [
            infer_dtype(self.frame.iloc[:, j]) if dtype.kind in "OUmM" else "number"
            for j, dtype in enumerate(self.frame.dtypes)
        ]

    def is_dates(self, j: int) -> bool:
        return j in self.dates or self.held_as[j] in ("date", "datetime", "datetime64", "period")

    def listed(self, option: Literal["drop", "keep", "categorical"]) -> set[int]:
        """The columns that this option lists. An item that is no column's name may be "a,b"."""
        found: set[int] = set()
        for item in self.options.get(option, ()):
            for name in [item] if self.matches(item) else str(item).split(","):
                found.update(self.matches(name) or [self.find(name, f"`{option}`")])
        return found

    def markers(self, j: int | None) -> set[float | str]:
        """What `missing_values` says means missing in this column; with None, in every column."""
        return {
            key(marker)
            for name, markers in missing_by_column(self.options).items()
            if name == EVERY_COLUMN or j in self.matches(name)
            for marker in markers
        }

    def unit(self, j: int, row: int) -> str:
        """The sign beside this number, which all the numbers of its column share."""
        return split_unit(tidy(str(self.frame.iat[row, j])))[1]

    def note_leak(self, note: str) -> None:
        self.notes.append(note)
        self.leaks.append(note)

    @cached_property
    def names(self) -> list[str]:
        """Tidy column names, made distinct."""
        names: dict[str, None] = {}
        for position, column in enumerate(self.frame.columns, start=1):
            name = tidy(str(column)) or f"unnamed {position}"
            while name in names:
                name += f" ({position})"
            names[name] = None
        return list(names)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.frame.columns):
            positions.setdefault(fold(column), []).append(position)
        for position, name in enumerate(self.names):
            positions.setdefault(fold(name), [position])
        return positions

    def matches(self, name: object) -> list[int]:
        """The columns of this name. Letter case counts only where it tells them apart."""
        found = self._positions.get(fold(name), [])
        exact = [j for j in found if tidy(str(self.frame.columns[j])) == tidy(str(name))]
        return exact or found

    def find(self, name: object, keyword: str) -> int:
        """The one column that `keyword` names, or else the "first" or the "last"."""
        ends = {"first": [0], "last": [len(self.names) - len(self.index) - 1]}
        found = self.matches(name) or ends.get(fold(name))
        if not found:
            raise unknown(f"{keyword} column", name, self.names)
        if len(found) > 1:
            raise ValueError(
                f"{self.name} has {len(found)} columns named {quote(name)}, so {keyword} is "
                "ambiguous. Rename one."
            )
        return found[0]

    def place(self, row: int) -> str:
        """Where the user finds the row at this position."""
        if self.lines is None:
            return f"row {quote(self.frame.index[row])}"
        return f"line {self.lines[row]}"

    def cell(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        where = f"{self.name}, {self.place(row)}, column {quote(self.names[column])}"
        return f"{where}: {quote(self.frame.iat[row, column])}"


@contextmanager
def reading_as(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"Cannot read {name} as {kind}: {tidy(str(error))[:200]}") from None
