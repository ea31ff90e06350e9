"""Grids over the options of models and noises, and stretches of a grid's points."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from jaxnoise.core.names import unknown

Value = float | str | tuple[float, ...]  # a number, a column's name, or the sizes of layers
Grid = Mapping[str, tuple[Value, ...]]
ModelGrid = Mapping[
    str, tuple[Value, ...] | Grid
]  # a key is an option, or a model with its own grid


def points(grid: Grid, options: Collection[str]) -> list[dict[str, Value]]:
    """Every combination of the grid's values for these options; one empty point if it has none."""
    keys = [key for key in grid if key in options]
    combinations = itertools.product(*(grid[key] for key in keys))
    return [dict(zip(keys, values, strict=True)) for values in combinations]


def check_keys(kind: str, grid: Grid, options: Iterable[Collection[str]]) -> None:
    known = dict.fromkeys(itertools.chain(*options))
    for key in (key for key in grid if key not in known):
        raise ValueError(f"In `{kind}_grid`: {unknown(f'option of these {kind}s', key, known)}")


def by_model(
    grid: ModelGrid, names: Sequence[str], options: Sequence[Collection[str]]
) -> list[Grid]:
    """Each model's share of a grid: the common options that it has, and any grid of its own."""
    common = {key: values for key, values in grid.items() if not isinstance(values, Mapping)}
    check_keys("model", common, options)
    grids: list[Grid] = [{key: common[key] for key in common if key in own} for own in options]
    for model, own in grid.items():
        if not isinstance(own, Mapping):
            continue
        # A model is known by its whole name, or else by its name without options.
        bare = [name.partition(":")[0] for name in names]
        matches = [k for k, name in enumerate(names if model in names else bare) if name == model]
        if not matches:
            raise ValueError(f"In model_grid: {unknown('model of this study', model, names)}")
        for k in matches:
            for key in own.keys() - set(options[k]):
                raise ValueError(f"In model_grid: {unknown(f'option of {model}', key, options[k])}")
            grids[k] = {**grids[k], **own}
    return grids


def without(spec: str, keys: Iterable[str]) -> str:
    """A name such as `gce:q=0.5`, less the options that a grid overrides."""
    for key in keys:
        spec = re.sub(rf"(?<=[:,]){re.escape(key)}=[^,+]*(\+\d+)?,?", "", spec)
        spec = re.sub(r"[:,](?=\+|$)", "", spec)
    return spec
