"""Read a study's data before it starts, and say what was read."""

from dataclasses import dataclass
from typing import Any

import typer

from jaxnoise.cli.messages import as_flags
from jaxnoise.data import Dataset, as_dataset, as_test_set
from jaxnoise.data.loading import as_partly_checked
from jaxnoise.data.named import set_name
from jaxnoise.spec.studies import CompareSpec, FitSpec, StudySpec, SweepSpec
from jaxnoise.studies.planning import as_sources
from jaxnoise.studies.populations import as_sweep_data, is_population


@dataclass(frozen=True, eq=False, repr=False)
class _ReadFile(Dataset):
    """A file's rows and its path: a study need not read it again, and its record can name it."""

    path: str = ""

    def __fspath__(self) -> str:
        return self.path


def with_compare_data(options: dict[str, Any]) -> dict[str, Any]:
    """A comparison's keywords, with its data read."""
    spec = CompareSpec(**options)
    return options | {"data": [_read(source, spec) for source in as_sources(spec.data)]}


def with_fit_data(options: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `fit_table`, with its data read."""
    spec = FitSpec(**options)
    return options | {
        "data": _announced(as_partly_checked(spec.data, **spec.reading), spec.data, "")
    }


def with_sweep_data(options: dict[str, Any]) -> dict[str, Any]:
    """A sweep's keywords, with its data and its test set read. A population keeps its name."""
    spec = SweepSpec(**{"data": "wdbc"} | options)
    sources = as_sources(spec.data)
    data: list[str | Dataset] = []
    for source in sources:
        if is_population(source, spec.population, spec.weight):
            drawn = as_sweep_data(
                source, population=spec.population, weight=spec.weight, **spec.reading
            )
            typer.echo(as_flags(drawn.describe()))
            data.append(source)
        else:
            data.append(_read(source, spec))
    if spec.test is None or is_population(sources[0], spec.population, spec.weight):
        return options | {"data": data}
    train = as_dataset(data[0], **spec.reading)
    test = as_test_set(spec.test, train, spec.reading.get("detect_codes"))
    return options | {"data": data, "test": _announced(test, spec.test, "Test set ")}


def _read(source: str, spec: StudySpec) -> str | Dataset:
    return _announced(as_dataset(source, **spec.reading), source, "")


def _announced(dataset: Dataset, source: str, prefix: str) -> str | Dataset:
    typer.echo(prefix + as_flags(dataset.describe()))
    # A named set is kept in memory once read, so its name will do.
    return source if set_name(source) else _ReadFile(**vars(dataset), path=source)
