"""A file that lists a population: points as written, each with a label and perhaps a weight."""

from collections.abc import Hashable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxnoise.core.names import two_classes_only
from jaxnoise.data.files.reading import read_file, typed_frame
from jaxnoise.data.files.screening import LABEL_NAMES, guess_label
from jaxnoise.data.files.table import Table
from jaxnoise.data.labels import Classes
from jaxnoise.spec.reading import ReadOptions, checked

_LABEL_NAMES = ("y", "labels", *LABEL_NAMES)
_WEIGHT_NAMES = ("weight", "weights", "probability", "prob", "mass", "count", "p", "w")


class Points(NamedTuple):
    """The arguments of a `Population`."""

    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    name: str
    features: tuple[str, ...]
    notes: tuple[str, ...]


def read_points(
    path: Path,
    label: str | None,
    weight: str | None,
    positive: Hashable,
    options: Mapping[str, object],
) -> Points | None:
    """The file's points, or None if it is a data set: it has no weights, and is not all ±1."""
    source = read_file(path, checked(options), label)
    frame = typed_frame(source)
    table, notes = Table(path.name, frame), source.notes
    if source.label is not None:  # which the file declares
        table.label = next(iter(table.matches(source.names[source.label])), None)
    if weight is not None:
        weight = table.names[table.find(weight, "`weight`")]
    elif source.weights is not None:
        notes.append("Took the rows' weights from the file.")
    elif weight := _likely_weights(table, source.options):
        notes.append(f"Took {weight!r} as the weights (see `weight=`).")
    elif not frame.isin((-1, 1)).all(axis=None):
        return None
    taken = [] if weight is None else table.matches(weight)
    j = guess_label(table, taken, _LABEL_NAMES) if label is None else table.find(label, "`label`")
    chosen = table.names[j]
    if chosen == weight:
        raise ValueError(f"Name the label column of {path.name} with `label=`.")
    if label is None and chosen.casefold() not in _LABEL_NAMES:
        notes.append(f"Took {chosen!r} as the label (see `label=`).")
    features = tuple(name for name in table.names if name not in (chosen, weight))
    if not features or frame.empty:
        raise ValueError(f"{path.name} needs at least one row and one feature column.")
    if frame.isna().any(axis=None):
        row, column = np.argwhere(frame.isna().to_numpy())[0]
        raise ValueError(f"{path.name}, data row {row + 1}: {frame.columns[column]!r} is empty.")

    labels = frame[chosen].to_numpy()
    if positive is not None or not frame[chosen].isin((-1, 1)).all():
        where = f"{path.name}, column {chosen!r},"
        classes = Classes.of(labels, positive, where)
        if classes.many:
            found = f"the {len(classes.labels)} of {path.name}"
            raise two_classes_only("A population", found, "Use other data")
        labels = classes.coded(labels, where)
        notes.append(f"The positive class is {classes.names[0]!r}.")
    weights = source.weights if weight is None else _numbers(frame[weight], path)
    if weight is not None and weights is not None and abs(weights.sum() - 1) > 1e-9:
        notes.append(f"Column {weight!r} sums to {weights.sum():g}, and was scaled to sum to 1.")
    points = np.column_stack([_numbers(frame[name], path) for name in features])
    return Points(
        points=points,
        labels=labels,
        weights=weights,
        name=path.stem,
        features=features,
        notes=tuple(notes),
    )


def _likely_weights(table: Table, options: ReadOptions) -> str | None:
    """The column that has a weight's name and looks like one. A body's weight is a feature."""
    kept = {str(name).casefold() for name in options.get("keep", ())}
    names = {name.casefold(): name for name in table.names if name.casefold() not in kept}
    signs = table.frame.isin((-1, 1)).all()
    for usual in _WEIGHT_NAMES:
        if (name := names.get(usual)) is None:
            continue
        column = table.frame[name]
        if column.dtype.kind != "f":
            if column.astype(str).str.contains("/").any():
                return name
        elif signs[name] and (len(usual) == 1 or column.min() < 0):
            continue
        elif usual == "count" or abs(column.sum() - 1) < 0.02 or signs.drop(name).all():
            return name
        elif usual in ("weight", "weights", "mass"):
            raise ValueError(
                f"In {table.name}, {name!r} could hold the points' weights or a feature. "
                "Name it with `weight=`, or with `keep=` if it is a feature."
            )
    return None


def _numbers(column: pd.Series, path: Path) -> np.ndarray:
    """A column of numbers, which may be written as fractions."""
    if column.dtype.kind == "f":
        return column.to_numpy()
    numbers = []
    for row, cell in enumerate(column, start=1):
        try:
            above, slash, below = str(cell).partition("/")
            numbers.append(float(Fraction(int(above), int(below)) if slash else above))
        except (ValueError, ZeroDivisionError, OverflowError):
            raise ValueError(
                f"{path.name}, data row {row}, column {column.name!r}: {cell!r} is not a number. "
                "Correct it, or leave the column out with `drop=`."
            ) from None
    return np.array(numbers)
