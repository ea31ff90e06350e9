"""Read a study's data before it starts, and say what was read."""

from dataclasses import dataclass
from typing import Any

import typer

from jaxnoise.data import Dataset, as_dataset, as_test_set
from jaxnoise.data.named import set_name
from jaxnoise.studies.populations import as_sweep_data, is_population


@dataclass(frozen=True, eq=False, repr=False)
class _ReadFile(Dataset):
    """A file's rows and its path: a study need not read it again, and its record can name it."""

    path: str = ""

    def __fspath__(self) -> str:
        return self.path


def read(source: str, options: dict[str, Any]) -> str | Dataset:
    """What to pass to a study as `data`."""
    return _announced(as_dataset(source, **options), source, "")


def read_for_sweep(source: str, options: dict[str, Any], how: dict[str, Any]) -> str | Dataset:
    """`read`, unless `source` is a population, or `how` says to read it as one."""
    if not is_population(source, **how):
        return read(source, options)
    typer.echo(as_sweep_data(source, **how, **options).describe())
    return source


def read_test(source: str, data: str | Dataset, options: dict[str, Any]) -> str | Dataset:
    """What to pass to a sweep as `test`, beside the `data` that `read` gave."""
    return _announced(as_test_set(source, as_dataset(data, **options)), source, "Test set ")


def _announced(dataset: Dataset, source: str, prefix: str) -> str | Dataset:
    typer.echo(prefix + dataset.describe())
    # A named set is kept in memory once read, so its name will do.
    return source if set_name(source) else _ReadFile(**vars(dataset), path=source)
