"""The columns that `coefficients=True` adds to a sweep's table."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from jaxnoise.data import Dataset
from jaxnoise.engine.coding import labels_of
from jaxnoise.runs.plan import Part


def _lines(data: Dataset) -> list[str]:
    """What follows a column's name, for each line of (coef, intercept)."""
    return labels_of(data).score_names


def _pairs(data: Dataset) -> list[str]:
    return [f"transition{true}{seen}" for true in _lines(data) for seen in _lines(data)]


def fitted_columns(
    data: Dataset, coefficients: np.ndarray | None, transition: np.ndarray | None
) -> Part:
    """From each cell's lines, end to end and with any padding, and its learned matrix."""
    columns: Part = {}
    if coefficients is not None:
        each = np.split(coefficients.T, len(_lines(data)))
        for suffix, line in zip(_lines(data), each, strict=True):
            columns |= {
                f"coef_{x}{suffix}": row for x, row in zip(data.features, line, strict=False)
            }
            columns[f"intercept{suffix}"] = line[-1]
    if transition is not None:
        columns |= dict(zip(_pairs(data), transition.T, strict=True))
    return columns


def fitted_names(datasets: Sequence[Dataset], found: Collection[str]) -> Iterator[str]:
    lines = [(data, suffix) for data in datasets for suffix in _lines(data)]
    yield from (f"coef_{name}{suffix}" for data, suffix in lines for name in data.features)
    yield from (f"intercept{suffix}" for _, suffix in lines)
    yield from (name for data in datasets for name in _pairs(data) if name in found)
