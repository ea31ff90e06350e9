"""Grids over the options of models and noises, and stretches of a grid's points."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping

from jaxnoise.core.names import unknown

Grid = Mapping[str, tuple[float, ...]]


def points(grid: Grid, options: Collection[str]) -> list[dict[str, float]]:
    """Every combination of the grid's values for these options; one empty point if it has none."""
    keys = [key for key in grid if key in options]
    combinations = itertools.product(*(grid[key] for key in keys))
    return [dict(zip(keys, values, strict=True)) for values in combinations]


def check_keys(kind: str, grid: Grid, options: Iterable[Collection[str]]) -> None:
    known = dict.fromkeys(itertools.chain(*options))
    for key in (key for key in grid if key not in known):
        raise ValueError(f"In `{kind}_grid`: {unknown(f'option of these {kind}s', key, known)}")


def without(spec: str, keys: Iterable[str]) -> str:
    """A name such as `gce:q=0.5`, less the options that a grid overrides."""
    for key in keys:
        spec = re.sub(rf"(?<=[:,]){re.escape(key)}=[^,+]*(\+\d+)?,?", "", spec)
        spec = re.sub(r"[:,](?=\+|$)", "", spec)
    return spec


def runs_of(whole: range, length: int) -> list[range]:
    return [whole[first : first + length] for first in range(0, len(whole), length)]
