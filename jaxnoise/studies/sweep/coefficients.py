"""The columns that `coefficients=True` adds to a sweep's table."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from jaxnoise.data import Dataset
from jaxnoise.engine.coding import labels_of
from jaxnoise.runs.plan import Part


def _suffixes(data: Dataset) -> list[str]:
    """What follows a column's name, for each score's (coef, intercept)."""
    return labels_of(data).score_names


def _pairs(data: Dataset) -> list[str]:
    return [f"transition{true}{seen}" for true in _suffixes(data) for seen in _suffixes(data)]


def fitted_columns(
    data: Dataset, coefficients: np.ndarray | None, transition: np.ndarray | None
) -> Part:
    """The columns of each cell's coefficients, class after class, and of its learned matrix."""
    columns: Part = {}
    if coefficients is not None:
        each = np.split(coefficients.T, len(_suffixes(data)))
        for suffix, theta in zip(_suffixes(data), each, strict=True):
            columns |= {
                f"coef_{x}{suffix}": row for x, row in zip(data.features, theta, strict=False)
            }
            columns[f"intercept{suffix}"] = theta[-1]
    if transition is not None:
        columns |= dict(zip(_pairs(data), transition.T, strict=True))
    return columns


def fitted_names(datasets: Sequence[Dataset], found: Collection[str]) -> Iterator[str]:
    scores = [(data, suffix) for data in datasets for suffix in _suffixes(data)]
    yield from (f"coef_{name}{suffix}" for data, suffix in scores for name in data.features)
    yield from (f"intercept{suffix}" for _, suffix in scores)
    yield from (name for data in datasets for name in _pairs(data) if name in found)
