"""What the runner needs of a study."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from jaxnoise.data import Dataset

if TYPE_CHECKING:
    from jax import Device

    from jaxnoise.runs.catalogue import Catalogue

# The rows of some cells: equally long columns of numbers, so that they are stored without pickling.
# `combination` and `repeat` say which cell a row is of. No other column may depend on the other
# cells of the study, since a later study may take the row as its own.
Part = dict[str, np.ndarray]


class Plan(Protocol):
    """A study, checked and cut into chunks that can run in any order, thread or process."""

    command: str

    @property
    def settings(self) -> Mapping[str, object]:
        """The keyword arguments that give this study again."""

    @property
    def datasets(self) -> Sequence[Dataset]:
        """Every data set that it reads."""

    @property
    def code(self) -> Mapping[str, Sequence[object]]:
        """For each setting that can hold the user's code, its items in every form that runs."""

    @property
    def layout(self) -> Mapping[str, object]:
        """How it is cut."""

    @property
    def chunks(self) -> int: ...

    def catalogue(self) -> "Catalogue":
        """What each of its combinations is. Only a run with a folder needs to know."""

    def cells_of(self, chunk: int) -> tuple[np.ndarray, range]:
        """The combinations of a chunk, and the repeats that it has of each."""

    def run(self, chunk: int, device: "Device", wanted: np.ndarray | None = None) -> Part:
        """The rows of its cells, or of those where `wanted`, (combinations, repeats), holds."""

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        """The results, from the rows of every cell in any order."""


def join(parts: Sequence[Part]) -> Part:
    """Parts end to end. A column that a part lacks is NaN there."""
    columns = dict.fromkeys(column for part in parts for column in part)
    return {
        column: np.concatenate(
            [
                part[column] if column in part else np.full(len(part["repeat"]), np.nan)
                for part in parts
            ]
        )
        for column in columns
    }


def whole_table(parts: Sequence[Part], rows: int) -> Part:
    """The parts end to end, which must come to the count of rows that the plan has."""
    table = join(parts)
    if (found := len(table["repeat"])) != rows:
        raise ValueError(
            f"The chunks gave {found:,} rows, but the study has {rows:,}. "
            "Check that every worker has the same jaxnoise, and start again in a new folder."
        )
    return table
