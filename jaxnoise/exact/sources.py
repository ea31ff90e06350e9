"""Where populations come from: the papers, files and data sets."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from jaxnoise.core.names import unknown
from jaxnoise.data import as_dataset, read_points, require_two_classes
from jaxnoise.data.grouping import row_by_row
from jaxnoise.data.named import NAMES, set_name
from jaxnoise.data.named.populations import NAMED, Fields, named_population, population_name


def load(
    source: object,
    label: str | None,
    weight: str | None,
    positive: Hashable,
    options: dict[str, Any],
) -> Fields:
    if not isinstance(source, str | os.PathLike):
        raise ValueError(
            f"A population is a jn.Population, a name or a path, not {type(source).__name__}."
        )
    if name := population_name(source):
        if (label, weight, positive) != (None, None, None):
            raise ValueError(f"{name} is built in, so it takes no `label`, `weight` or `positive`.")
        if given := [key for key, value in options.items() if value is not None]:
            raise ValueError(f"{name} is built in, and `{given[0]}` applies only to a file.")
        return named_population(str(source))
    if isinstance(source, str) and not set(source) & set("./\\") and not Path(source).is_file():
        if not (name := set_name(source.strip().replace(" ", "-"))):
            raise unknown("population", source, [*NAMED, *NAMES])
        if weight is not None:
            raise ValueError(f"{name} is a data set, so its rows have no weight column.")
        return from_data(name, {"label": label, "positive": positive, **options})
    if listed := read_points(Path(source), label, weight, positive, options):
        return listed._asdict()
    return from_data(Path(source), {"label": label, "positive": positive, **options})


def from_data(data: Any, options: dict[str, Any]) -> Fields:
    dataset = row_by_row(as_dataset(data, **options))
    require_two_classes(dataset, "A population")
    rows, counts = np.unique(np.column_stack([dataset.X, dataset.y]), axis=0, return_counts=True)
    notes = [note for note in dataset.notes if note not in dataset.leaks]  # nothing is held out
    summary = f"Equally likely rows of {dataset.describe().splitlines()[0]}."
    return {
        "points": rows[:, :-1],
        "labels": rows[:, -1],
        "weights": counts,
        "name": dataset.name,
        "features": dataset.features,
        "groups": dataset.groups,
        "notes": (summary, *notes),
        "size": len(dataset.y),
        "boundary": dataset.boundary and tuple(np.append(*dataset.boundary).tolist()),
    }
