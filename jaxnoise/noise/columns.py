"""What a noise knows of a table's columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jax.typing import ArrayLike

from jaxnoise.core.checks import concrete
from jaxnoise.core.labels import BINARY, Labels
from jaxnoise.core.names import listing, unknown


class Columns(NamedTuple):
    names: tuple[str, ...]
    binary: tuple[bool, ...]  # whether each is ±1
    # The categorical variable that each codes, or -1 if it is continuous. Empty if not known.
    groups: tuple[int, ...] = ()
    classes: Labels = BINARY
    in_study: bool = False  # or in the estimator. Additive noise there spares ±1 columns by default

    @classmethod
    def of(
        cls,
        X: ArrayLike,
        names: Iterable[object] | None = None,
        groups: tuple[int, ...] = (),
        classes: Labels = BINARY,
    ) -> "Columns":
        """The columns of X. Traced ones pass for binary, until a noise's `requirements`."""
        values, count = concrete(X), np.shape(X)[1]
        names = (f"x{j + 1}" for j in range(count)) if names is None else names
        binary = [True] * count if values is None else (np.abs(values) == 1).all(0).tolist()
        return cls(
            names=tuple(map(str, names)), binary=tuple(binary), groups=groups, classes=classes
        )

    @property
    def variables(self) -> dict[str, list[int]]:
        """The user's own columns. The one-hot `colour=red` and `colour=blue` are one, `colour`."""
        members: dict[int, list[int]] = {}
        for j, group in enumerate(self.groups or [-1] * len(self.names)):
            members.setdefault(-1 - j if group < 0 else group, []).append(j)
        return {self._name_of(columns): columns for columns in members.values()}

    @property
    def one_hot_pairs(self) -> np.ndarray:
        """(features, features): whether two different columns code one categorical variable."""
        groups = np.array(self.groups or [-1] * len(self.names))
        return (
            (groups[:, None] == groups[None, :]) & (groups >= 0) & ~np.eye(len(groups), dtype=bool)
        )

    def _name_of(self, columns: list[int]) -> str:
        name = self.names[columns[0]]
        while not all(self.names[j].startswith(f"{name}=") for j in columns) and len(columns) > 1:
            if "=" not in name:
                return self.names[columns[0]]
            name = name.rpartition("=")[0]
        return name

    def positions(self, column: str | int) -> list[int]:
        """The positions of the features that code a column, given by its name or its position."""
        known = {name: [j] for j, name in enumerate(self.names)} | self.variables
        if isinstance(column, str):
            if column not in known:
                raise unknown("column", column, self.variables)
            return known[column]
        if not 0 <= column < len(self.names):
            raise ValueError(
                f"There is no feature {column}: they count from 0, and there are {len(self.names)}."
            )
        return [column]

    def listed(self, chosen: Sequence[bool] | np.ndarray) -> str:
        return listing(np.array(self.names)[np.asarray(chosen)].tolist())
