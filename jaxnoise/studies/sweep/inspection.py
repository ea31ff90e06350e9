"""`sweep_cell`: the rows of one cell of a sweep."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Unpack

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxnoise.core.checks import whole
from jaxnoise.data import ReadOptions, check_keywords
from jaxnoise.data.loading import Source
from jaxnoise.engine import layout
from jaxnoise.engine.draws import Sampler
from jaxnoise.engine.learners.sklearn import on_host, plain_rows
from jaxnoise.studies.noises import Noises
from jaxnoise.studies.populations import as_sweep_data
from jaxnoise.studies.sweep.cells import Cells
from jaxnoise.studies.sweep.chunks import Chunk
from jaxnoise.studies.sweep.series import series_of, split_sizes


@dataclass(frozen=True, eq=False)
class Cell:
    """One cell's rows as its models see them: standardised, corrupted, with labels ±1 or 0..K-1."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    train_index: np.ndarray  # positions in the loaded data set's X
    test_index: np.ndarray
    realized_rate: float
    test_weights: np.ndarray | None = None  # each test row's share of a score


def sweep_cell(
    data: Source,
    *,
    noise: Noises | None = None,
    rate: float | None = None,
    repeat: int = 0,
    seed: int = 0,
    train_size: int | None = None,
    test_size: float | None = None,
    stratify: bool = False,
    test: Source | None = None,
    corrupt_test: bool = False,
    label: str | None = None,
    positive: Hashable = None,
    clean_label: str | None = None,
    group: ArrayLike | None = None,
    population: bool | None = None,
    weight: str | None = None,
    **read_options: Unpack[ReadOptions],
) -> Cell:
    """The split and corrupted rows that `sweep` uses for one noise, rate, repeat and size.

    `repeat` counts from 0, and the other options are those of `sweep`.

    Returns:
        `X_train`, `y_train`, `X_test` and `y_test` as the models see them: standardised and
        corrupted, with labels ±1 or 0..K-1. `train_index` and `test_index` are their positions in
        the data set's `X`, `test_weights` each test row's share of a score, and `realized_rate`
        the share that the noise changed.
    """
    check_keywords(read_options, sweep_cell)
    reading = {"label": label, "positive": positive, "clean_label": clean_label, "group": group}
    dataset = as_sweep_data(data, population=population, weight=weight, **reading, **read_options)
    own_test, test_rows, (size, *other_sizes) = split_sizes(dataset, test, test_size, train_size)
    seed, repeat = whole("seed", seed, 0), whole("repeat", repeat, 0)
    repeats, device = range(repeat, repeat + 1), jax.local_devices()[0]
    sampler = Sampler(
        dataset, own_test, test_rows, size, repeats, seed, "float64", stratify, corrupt_test
    )
    with jax.enable_x64(True):
        series, *other_series = series_of(sampler, [size], noise, rate, {})
    if other_sizes or other_series or series.settings > 1:
        raise ValueError(
            "A cell has one noise, rate and train_size: give one of each, such as rate=0.2."
        )
    with layout.running_on(device, "float64"):
        one_lane = Chunk(0, size, repeats, range(1), (), lanes=1)
        round_ = Cells(series, one_lane, repeats, device).round(range(1))
        noisy = on_host(round_.split, 0)
    train_index, test_index = sampler.split(repeat, size)
    X, y = plain_rows(noisy.train)
    if sampler.can_share_table(series.noise):  # whose rows are in the data set's order
        X, y = (rows[train_index.argsort().argsort()] for rows in (X, y))
    mass = np.asarray(noisy.test.weights)
    indices, weights = (train_index, test_index), mass[mass > 0] / mass.sum()
    realized_rate = float(round_.columns["realized_rate"][0])
    return Cell(X, y, *plain_rows(noisy.test), *indices, realized_rate, weights)
