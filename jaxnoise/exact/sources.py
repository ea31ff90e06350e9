"""Where populations come from: the papers, files and data sets."""

import os
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from jaxnoise._names import unknown
from jaxnoise.exact.population import Population

_SQUARE = [(1, 1), (1, -1), (-1, -1), (-1, 1)]
_CASE_WEIGHTS = (0.25, 0.33, 0.39, 0.03)
_GAMMA = 1 / 24

NAMED: dict[str, dict[str, Any]] = {
    "example-1": {"points": [-1, 1], "labels": (1, -1), "weights": (1, 3)},
    "example-2": {
        "points": [(-1, 1), (-1, -1), (1, -1)],
        "labels": (1, -1, 1),
        "weights": (1, 2, 1),
        "ties": "wrong",
        "notes": (
            "By default example-2 counts a score of 0 as wrong, the rule that gives the paper's "
            "numbers.",
        ),
    },
    "example-3": {"points": _SQUARE[:3], "labels": (1, -1, -1)},
    "case-1": {"points": _SQUARE, "labels": (1, -1, 1, -1), "weights": _CASE_WEIGHTS},
    "case-2": {"points": _SQUARE, "labels": (1, -1, -1, 1), "weights": _CASE_WEIGHTS},
    "case-3": {"points": _SQUARE, "labels": (1, -1, -1, -1), "weights": _CASE_WEIGHTS},
    "case-4": {"points": _SQUARE, "labels": (-1, -1, -1, -1), "weights": _CASE_WEIGHTS},
    "and": {"points": _SQUARE, "labels": (1, -1, -1, -1)},
    "long-servedio": {
        "points": [(1, 0), (_GAMMA, 5 * _GAMMA), (_GAMMA, -_GAMMA)],
        "labels": (1, 1, 1),
        "weights": (1, 1, 2),
        "notes": ("long-servedio lists y·x with the label +1, so it is meant for no intercept.",),
    },
}

_LABEL_NAMES = ("y", "label", "labels", "class", "target", "outcome")
_WEIGHT_NAMES = ("weight", "weights", "probability", "prob", "mass", "count", "p", "w")


def load(
    source: Any, label: str | None, weight: str | None, positive: Any, options: dict[str, Any]
) -> Population:
    if isinstance(source, Population):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError(
            f"A population is a jn.Population, a name or a path, not {type(source).__name__}."
        )
    name = (
        source.strip().lower().replace("_", "-").replace(" ", "-")
        if isinstance(source, str)
        else ""
    )
    if name in NAMED:
        if (label, weight, positive) != (None, None, None):
            raise ValueError(f"{name} is built in, so it takes no label, weight or positive.")
        if given := [key for key, value in options.items() if value is not None]:
            raise ValueError(f"{name} is built in, and --{given[0]} applies only to a file.")
        return Population(**NAMED[name], name=name)
    if isinstance(source, str) and not set(source) & set("./\\") and not Path(source).is_file():
        from jaxnoise.data.named import NAMES

        if name not in NAMES:
            raise unknown("population", source, [*NAMED, *NAMES])
        if weight is not None:
            raise ValueError(f"{name} is a data set, so its rows have no weight column.")
        return from_data(name, {"label": label, "positive": positive, **options})
    return _from_file(Path(source), label, weight, positive, options)


def from_data(data: Any, options: dict[str, Any]) -> Population:
    from jaxnoise.data import as_dataset

    dataset = as_dataset(data, **options)
    rows, counts = np.unique(np.column_stack([dataset.X, dataset.y]), axis=0, return_counts=True)
    return Population(
        rows[:, :-1],
        rows[:, -1],
        counts,
        name=dataset.name,
        features=dataset.features,
        groups=dataset.groups,
        notes=(f"Equally likely rows of {dataset.describe().splitlines()[0]}.", *dataset.notes),
    )


def _from_file(
    path: Path, label: str | None, weight: str | None, positive: Any, options: dict[str, Any]
) -> Population:
    from jaxnoise.data import read_table
    from jaxnoise.data.labels import Classes

    frame = read_table(path, **options)
    notes = list(frame.attrs["notes"])
    if weight is not None:
        weight = _column(frame, weight, "--weight")
    elif weight := _likely_weights(frame, path, options.get("keep") or ()):
        notes.append(f"Took {weight!r} as the weights (see --weight).")
    on_cube = frame.isin((-1, 1)).all(axis=None)
    if weight is None and not on_cube:
        return from_data(path, {"label": label, "positive": positive, **options})
    usual = [name for name in frame.columns if name.casefold() in _LABEL_NAMES]
    if label is not None:
        label = _column(frame, label, "--label")
    elif len(usual) == 1:
        label = usual[0]
    if label is None or label == weight:
        raise ValueError(f"Name the label column of {path.name} with --label.")
    features = [name for name in frame.columns if name not in (label, weight)]
    if not features or frame.empty:
        raise ValueError(f"{path.name} needs at least one row and one feature column.")
    if frame.isna().any(axis=None):
        row, column = np.argwhere(frame.isna().to_numpy())[0]
        raise ValueError(f"{path.name}, data row {row + 1}: {frame.columns[column]!r} is empty.")

    labels = frame[label].to_numpy()
    if positive is not None or not frame[label].isin((-1, 1)).all():
        where = f"{path.name}, column {label!r},"
        classes = Classes.of(labels, positive, where)
        labels = classes.signs(labels, where)
        notes.append(f"The positive class is {classes.names[0]!r}.")
    weights = None if weight is None else _numbers(frame, weight, path)
    if weights is not None and abs(weights.sum() - 1) > 1e-9:
        notes.append(f"Column {weight!r} sums to {weights.sum():g}, and was scaled to sum to 1.")
    points = np.column_stack([_numbers(frame, name, path) for name in features])
    return Population(
        points, labels, weights, name=path.stem, features=tuple(features), notes=tuple(notes)
    )


def _column(frame: Any, given: str, flag: str) -> str:
    names = {"first": frame.columns[0], "last": frame.columns[-1]}
    names |= {name.casefold(): name for name in frame.columns}
    if given not in frame.columns and given.strip().casefold() not in names:
        raise unknown(f"{flag} column", given, frame.columns)
    return given if given in frame.columns else names[given.strip().casefold()]


def _likely_weights(frame: Any, path: Path, kept: Any) -> str | None:
    """The column that has a weight's name and looks like one. A body's weight is a feature."""
    kept = {str(name).casefold() for name in ([kept] if isinstance(kept, str) else kept)}
    names = {name.casefold(): name for name in frame.columns if name.casefold() not in kept}
    signs = frame.isin((-1, 1)).all()
    for usual, name in ((usual, names[usual]) for usual in _WEIGHT_NAMES if usual in names):
        column = frame[name]
        if column.dtype.kind != "f":
            if column.astype(str).str.contains("/").any():
                return name
        elif signs[name] and (len(usual) == 1 or column.min() < 0):
            continue
        elif usual == "count" or abs(column.sum() - 1) < 0.02 or signs.drop(name).all():
            return name
        elif usual in ("weight", "weights", "mass"):
            raise ValueError(
                f"In {path.name}, {name!r} could hold the points' weights or a feature. "
                "Name it with --weight, or with --keep if it is a feature."
            )
    return None


def _numbers(frame: Any, name: str, path: Path) -> np.ndarray:
    """A column of numbers, which may be written as fractions."""
    if frame[name].dtype.kind == "f":
        return frame[name].to_numpy()
    numbers = []
    for row, cell in enumerate(frame[name], start=1):
        try:
            above, slash, below = str(cell).partition("/")
            numbers.append(float(Fraction(int(above), int(below)) if slash else above))
        except (ValueError, ZeroDivisionError, OverflowError):
            raise ValueError(
                f"{path.name}, data row {row}, column {name!r}: {cell!r} is not a number. "
                "Correct it, or leave the column out with --drop."
            ) from None
    return np.array(numbers)
