"""A population as a sweep's data: it draws its training rows, and its points score exactly."""

from typing import Any

import numpy as np

from jaxnoise.data import Dataset, as_dataset
from jaxnoise.data.named.populations import is_name, population_name
from jaxnoise.data.weighted import Drawn, Weighted
from jaxnoise.exact.population import Population, Sample


def is_population(source: object, population: bool | None, weight: str | None) -> bool:
    named = population_name(source) is not None and is_name(source)
    return named or isinstance(source, Population) or bool(population) or weight is not None


def as_sweep_data(
    source: Any, *, population: bool | None = None, weight: str | None = None, **reading: Any
) -> Dataset:
    """`as_dataset`, but for a `Population`, its name, or a source that is to be read as one."""
    if not is_population(source, population, weight):
        return as_dataset(source, **reading)
    given = {name: value for name, value in reading.items() if value is not None}
    if given.get("group") is False:
        del given["group"]
    if isinstance(source, Population) or population_name(source):  # it has no cells to read
        given = {
            name: one for name, one in given.items() if name not in ("missing", "detect_codes")
        }
    for option in given.keys() & {"group", "clean_label"}:
        raise ValueError(f"A population's rows are drawn afresh, so it takes no `{option}`.")
    if isinstance(source, Population) and (given or weight is not None):
        raise ValueError(
            f"A Population is read already, so it takes no `{min(given or ['weight'])}`."
        )
    return _drawn_from(Population.load(source, weight=weight, **given))


def exact_test_set(data: Drawn, test: object, test_size: float | None) -> Dataset | None:
    """The population's own points, or None if `test_size` rows are to be drawn."""
    if test is not None:
        raise ValueError(f"The population {data.name} is its own test set, so it takes no `test`.")
    if test_size is not None and test_size < 1:
        raise ValueError("For a population, `test_size` is a count of rows to draw, not a share.")
    return data.support if test_size is None else None


def _drawn_from(population: Population) -> Drawn:
    rows = population.rows(np.float64)
    X, y, weights = (
        np.asarray(part)[population.weights > 0] for part in (rows.X, rows.y, rows.weights)
    )
    binary = (np.abs(X) == 1).all(0)
    groups = population.groups or tuple(np.where(binary, binary.cumsum() - 1, -1).tolist())
    boundary = population.boundary if isinstance(population, Sample) else None
    return Weighted(
        name=population.name,
        X=X,
        y=y,
        features=population.features,
        binary=binary,
        groups=groups,
        positive=1,
        negative=-1,
        rows=np.arange(len(y)),
        notes=population.notes,
        boundary=None if boundary is None else (np.array(boundary[:-1]), boundary[-1]),
        weights=weights,
    ).drawn()
