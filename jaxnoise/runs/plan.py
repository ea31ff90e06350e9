"""What the runner needs of a study."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from jaxnoise.data import Dataset

if TYPE_CHECKING:
    from jax import Device

# A finished chunk: equally long columns of numbers, so that it is stored without pickling.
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
        """For each setting that can hold the user's code, its items in the form that runs."""

    @property
    def layout(self) -> Mapping[str, object]:
        """How it is cut; stored chunks hold only under the same layout."""

    @property
    def chunks(self) -> int: ...

    def run(self, chunk: int, device: "Device") -> Part: ...

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        """The results, from every chunk's part in order."""


class Growing(Plan, Protocol):
    """A plan with `repeats` among its settings, whose table holds its table for fewer."""

    def after(self, repeats: int) -> Plan:
        """The plan of the repeats past these many."""

    def joined(self, earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
        """The whole table, from that of the first repeats and that of the rest."""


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
