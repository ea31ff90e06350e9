"""`sweep_cell`: the rows of one cell of a sweep."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnoise.core.storing import Storable
from jaxnoise.data.dataset import require_all_checked
from jaxnoise.data.loading import Source
from jaxnoise.engine import layout
from jaxnoise.engine.corruption import lane_in_numpy
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import CellSpec
from jaxnoise.studies.populations import as_sweep_data
from jaxnoise.studies.sweep.cells import Cells
from jaxnoise.studies.sweep.chunks import Chunk
from jaxnoise.studies.sweep.series import sampler_of, series_of


@dataclass(frozen=True, eq=False)
class Cell(Storable):
    """One cell's rows as its models see them: standardised, corrupted, with labels ±1 or 0..K-1."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    train_index: np.ndarray  # positions in the loaded data set's X
    test_index: np.ndarray
    realized_rate: float
    test_weights: np.ndarray | None = None  # each test row's share of a score
    checked: np.ndarray | None = None  # whether each training row's label is its revealed true one


@keywords_of(CellSpec)
def sweep_cell(data: Source, **settings: Any) -> Cell:
    """The split and corrupted rows that `sweep` uses for one noise, rate, repeat and size.

    `repeat` counts from 0, and the other options are those of `sweep`.

    Returns:
        `X_train`, `y_train`, `X_test` and `y_test` as the models see them: standardised and
        corrupted, with labels ±1 or 0..K-1. `train_index` and `test_index` are their positions in
        the data set's `X`, `test_weights` each test row's share of a score, and `realized_rate`
        the share that the noise changed. With `checked`, that attribute marks the training rows
        whose label was replaced by the true one.
    """
    check_keywords(settings, sweep_cell)
    cell = CellSpec(data=data, **settings)
    spec, repeat = cell.sweep, cell.repeat
    dataset = as_sweep_data(data, population=spec.population, weight=spec.weight, **spec.reading)
    require_all_checked(dataset)
    repeats, device = range(repeat, repeat + 1), jax.local_devices()[0]
    sampler, (size, *other_sizes) = sampler_of(dataset, spec, repeats)
    with jax.enable_x64(True):
        series, *other_series = series_of(sampler, [size], spec)
    if other_sizes or other_series or series.rate_count > 1:
        raise ValueError(
            "A cell has one noise, rate and train_size: give one of each, such as rate=0.2."
        )
    with layout.running_on(device, "float64"):
        one_lane = Chunk(series=0, size=size, repeats=repeats, rates=range(1), models=(), lanes=1)
        round_ = Cells(series=series, chunk=one_lane, repeats=repeats, device=device).round(
            range(1)
        )
        noisy = lane_in_numpy(round_.split, 0)
    train_index, test_index = sampler.split(repeat, size)
    X, y, test = np.asarray(noisy.train.X), np.asarray(noisy.train.y), noisy.tests[0].rows
    order = np.arange(len(y))
    if sampler.can_share_table(series.noise):  # whose rows are in the data set's order
        order = train_index.argsort().argsort()
    return Cell(
        X_train=X[order],
        y_train=y[order],
        X_test=np.asarray(test.X),
        y_test=np.asarray(test.y),
        train_index=train_index,
        test_index=test_index,
        realized_rate=float(round_.columns["realized_rate"][0]),
        test_weights=np.asarray(test.weights / test.weights.sum()),
        checked=None if noisy.checks is None else noisy.checks.rows[order],
    )
