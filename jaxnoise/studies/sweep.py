"""`sweep`: train every model under every noise, rate and repeat."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Unpack

import jax
import numpy as np
import pandas as pd

from jaxnoise import noise as noises
from jaxnoise._checks import check_range, check_single
from jaxnoise._names import distinct
from jaxnoise.batches import layout
from jaxnoise.batches.cross_validation import INNER_FOLDS
from jaxnoise.batches.draws import Sampler
from jaxnoise.batches.metrics import METRICS
from jaxnoise.data import Dataset, ReadOptions, as_dataset, as_test_set
from jaxnoise.data.limits import MAX_ROWS
from jaxnoise.learners.base import Candidate
from jaxnoise.learners.named import as_candidates
from jaxnoise.learners.sklearn import plain_rows
from jaxnoise.noise.base import Columns
from jaxnoise.runs.runner import execute
from jaxnoise.studies import options
from jaxnoise.studies.options import PAPER_GRID, number_list, whole
from jaxnoise.studies.sweep_cells import Cells
from jaxnoise.studies.sweep_chunks import Chunk, Series
from jaxnoise.studies.sweep_plan import Sweep

DEFAULT_RATES = (0.0, 0.1, 0.2, 0.3, 0.4)
TEST_SHARE = 0.2
SYNTHETIC_TEST_ROWS = 10_000


def sweep(
    data: Any,
    *,
    noise: Any = None,
    rates: float | Sequence[float] | None = None,
    models: Any = ("squared", "logistic"),
    repeats: int = 100,
    seed: int = 0,
    alpha: float | Sequence[float] | None = None,
    beta: float | Sequence[float] | None = None,
    train_size: int | Sequence[int] | None = None,
    test_size: float | None = None,
    stratify: bool = False,
    test: Any = None,
    corrupt_test: bool = False,
    fit_intercept: bool = True,
    penalize_intercept: bool = False,
    tune: bool = False,
    misstate: float = 1.0,
    coefficients: bool = False,
    metrics: str | Sequence[str] | None = None,
    optimizer: Any = None,
    max_steps: int | None = None,
    tol: float | None = None,
    precision: str = "float64",
    chunk_size: int | None = None,
    label: str | None = None,
    positive: Any = None,
    clean_label: str | None = None,
    group: Any = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool | None = None,
    **read_options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Cross noise x rate x model x repeat x training size x α x β. Returns a row a fit.

    Each repeat splits the rows, standardises the continuous columns on the training rows, and
    corrupts those. Splits and draws are paired across models and nested across rates and sizes.

    Args:
        data: a name, a path, a DataFrame with `label`, or a pair (X, y) with any two labels.
        noise: a name such as `boundary-laplace:lam=0.3`, a `jn.noise` object, a function
            `(key, X, y, rate) -> (X, y)`, a list of these, or a mapping from names to them.
            The default is `uniform`, or no added noise if `clean_label` is given.
        rates: the expected shares that flip. A noise's own rates give the proportions. Without
            `rates` a noise stands as written, and one that has no rate gets 0, 0.1, .., 0.4.
        models: a name, a loss of your own, a scikit-learn classifier, a list of these, or a
            mapping from names to them.
        alpha, beta: one value or a grid; 1 by default, or 2⁻⁵, 2⁻³, .., 2¹⁵ with `tune`.
        train_size: one count of rows or several; by default all that are not test rows.
        test_size: a share below 1, or a count; 0.2 by default, or 10,000 synthetic rows.
        stratify: keep the classes' proportions in every split.
        test: a test set of your own, in any form that `data` takes.
        corrupt_test: apply the noise to the test rows too.
        tune: choose α and β in each cell by five folds of its noisy training rows.
        misstate: models that need noise rates are told the true ones times this.
        coefficients: add `coef_NAME` and `intercept` columns, over the standardised features.
        metrics: any of `accuracy`, `balanced_accuracy`, `auc` and `log_loss`; by default all. The
            others' columns are empty.
        precision: `float64`, or `float32`, which is faster and agrees to about five digits.
        chunk_size: how many cells are fitted and stored together.
        positive: the label to count as +1.
        clean_label: a column of true labels to test on, while training on `label`.
        group: a column, or an array, that tells which rows belong together, such as a patient's
            id. A group stays on one side of every split and fold.
        out: a folder for results.csv and the record. An interrupted run continues from it.
        overwrite: replace a different run that `out` holds.
        client: a Dask client, or a scheduler's address, to run the chunks on.
        progress: show a progress bar; by default, for long work on a terminal.

    `fit_intercept`, `penalize_intercept`, `optimizer`, `max_steps` and `tol` are as in `fit`, and
    the other keywords as in `jn.datasets.load`.
    """
    repeats = whole("repeats", repeats, 1)
    alpha, beta = ((PAPER_GRID if tune else 1.0) if x is None else x for x in (alpha, beta))
    check_single(misstate=misstate)
    check_range("misstate", misstate)
    wanted = options.as_metrics(metrics, METRICS)
    reading = {"label": label, "positive": positive, "clean_label": clean_label, "group": group}
    reading |= read_options
    with jax.enable_x64(precision == "float64"):  # in which the user's functions are traced
        fitting = options.as_fitting(
            *(alpha, beta, max_steps, tol, precision, seed, optimizer),
            fit_intercept=fit_intercept,
            penalize_intercept=penalize_intercept,
            continue_beta=tune,
        )
        candidates = as_candidates(models, fitting)
        dataset = as_dataset(data, **reading)
        own_test, test_rows, sizes = _split_sizes(dataset, test, test_size, train_size)
        series = _series(dataset, noise, rates, max(sizes))
    if tune and min(sizes) < INNER_FOLDS:
        raise ValueError(f"Tuning needs at least {INNER_FOLDS} training rows, not {min(sizes)}.")
    fits = sum(1 if tune else len(candidate.grid) for candidate in candidates)
    options.check_size(sum(one.settings for one in series) * repeats * len(sizes) * fits)

    splitting = {"stratify": bool(stratify), "corrupt_test": bool(corrupt_test)}
    running: dict[str, Any] = {
        "misstate": float(misstate),
        "tune": bool(tune),
        "coefficients": bool(coefficients),
        "chunk_size": None if chunk_size is None else whole("chunk_size", chunk_size, 1),
    }
    settings = {
        "data": data,
        "noise": noise,
        "rates": None if rates is None else number_list("rates", rates),
        "models": models,
        "repeats": repeats,
        **options.recorded(fitting, optimizer),
        "train_size": None if train_size is None else sizes,
        "test_size": test_size,
        "test": test,
        **splitting,
        **running,
        "metrics": None if wanted == METRICS else wanted,
        **reading,
    }
    sampler = Sampler(
        dataset,
        own_test,
        test_rows,
        max(sizes),
        range(repeats),
        fitting.seed,
        precision,
        **splitting,
    )
    if train_size is not None:
        sampler.check_groups_leave(max(sizes))
    plan = Sweep(settings, sampler, series, sizes, candidates, wanted, **running)
    options.warn_of_leaks(plan.datasets)
    if untold := _untold(candidates, series, dataset.clean_y is not None):
        warnings.warn(untold, RuntimeWarning, stacklevel=2)
    return execute(plan, out=out, overwrite=overwrite, client=client, progress=progress)


def _untold(candidates: Sequence[Candidate], series: Sequence[Series], mislabelled: bool) -> str:
    """Which of the models that correct for noise will be told of none, and why."""
    noisy = [
        one for one in series if mislabelled or any(one.rates or [one.noise.written_rate != 0])
    ]
    tells = [one.noise.tells | ({"labels"} if mislabelled else set()) for one in noisy]
    reasons = ((c.name, c.awaited_rates(told)) for c in candidates for told in tells)
    notes = [
        f"{name} is told no rates and corrects nothing: {why}." for name, why in reasons if why
    ]
    return " ".join(dict.fromkeys(notes))


@dataclass(frozen=True, eq=False)
class Cell:
    """One cell's rows, as its models see them: standardised, corrupted, with labels ±1."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    train_index: np.ndarray  # positions in the loaded data set's X
    test_index: np.ndarray
    realized_rate: float


def sweep_cell(
    data: Any,
    *,
    noise: Any = None,
    rate: float | None = None,
    repeat: int = 0,
    seed: int = 0,
    train_size: int | None = None,
    test_size: float | None = None,
    stratify: bool = False,
    test: Any = None,
    corrupt_test: bool = False,
    label: str | None = None,
    positive: Any = None,
    clean_label: str | None = None,
    group: Any = None,
    **read_options: Unpack[ReadOptions],
) -> Cell:
    """The split and corrupted rows that `sweep` uses for one noise, rate, repeat and size."""
    reading = {"label": label, "positive": positive, "clean_label": clean_label, "group": group}
    dataset = as_dataset(data, **reading, **read_options)
    own_test, test_rows, (size, *other_sizes) = _split_sizes(dataset, test, test_size, train_size)
    with jax.enable_x64(True):
        series, *other_series = _series(dataset, noise, rate, size)
    if other_sizes or other_series or series.settings > 1:
        raise ValueError(
            "A cell has one noise, rate and train_size: give one of each, such as rate=0.2."
        )
    seed, repeat = whole("seed", seed, 0), whole("repeat", repeat, 0)
    repeats, device = range(repeat, repeat + 1), jax.local_devices()[0]
    sampler = Sampler(
        dataset, own_test, test_rows, size, repeats, seed, "float64", stratify, corrupt_test
    )
    with layout.running_on(device, "float64"):
        one_lane = Chunk(0, size, repeats, range(1), (), lanes=1)
        noisy = Cells(sampler, series, one_lane, repeats, device).first_cell()
    train_index, test_index = sampler.split(repeat, size)
    X, y = plain_rows(noisy.train)
    if sampler.shares_table(series.noise):  # whose rows are in the data set's order
        X, y = (rows[train_index.argsort().argsort()] for rows in (X, y))
    return Cell(X, y, *plain_rows(noisy.test), train_index, test_index, float(noisy.realized_rate))


def _series(data: Dataset, given: Any, rates: Any, size: int) -> list[Series]:
    if given is None:
        given = "uniform" if data.clean_y is None or rates is not None else "none"
    if isinstance(given, Mapping):
        named = [(str(name), noise) for name, noise in given.items()]
    else:
        named = [("", noise) for noise in (given if isinstance(given, list | tuple) else [given])]
    if not named:
        raise ValueError("Give at least one noise.")
    columns = Columns(data.features, tuple(data.binary.tolist()), data.groups)
    series: list[Series] = []
    for name, spec in named:
        noise = noises.get(spec)
        name = distinct(name or noise.spec, [one.name for one in series])
        grid = None if rates is None else number_list("rates", rates)
        if grid is None and not noise.has_rate:
            grid = DEFAULT_RATES
        noise = noise.bind(columns)
        for rate in grid or ():
            noise.check_rate(rate, data.y)
        series.append(Series(name, noise.traced(size, len(data.features)), grid))
    return series


def _split_sizes(
    data: Dataset, test: Any, test_size: Any, train_size: Any
) -> tuple[Dataset | None, int, list[int]]:
    """The user's test set if there is one, the number of test rows, and the training sizes."""
    check_single(test_size=test_size)
    synthetic, rows = data.draw is not None, len(data.y)
    own_test = None if test is None else as_test_set(test, data)
    if own_test is not None:
        if test_size is not None:
            raise ValueError("Give a test set or a test_size, not both.")
        test_rows = len(own_test.y)
    elif test_size is None:
        test_rows = SYNTHETIC_TEST_ROWS if synthetic else math.ceil(TEST_SHARE * rows)
    elif 0 < number_list("test_size", test_size)[0] < 1:
        test_rows = math.ceil(round(test_size * rows, 9))
    else:
        test_rows = whole("test_size, unless it is a share between 0 and 1,", test_size, 1)

    available = rows if synthetic or own_test is not None else rows - test_rows
    if available < 2:
        raise ValueError(
            f"{test_rows} test rows leave too few of {data.name}'s {rows} to train on."
        )
    asked = (available,) if train_size is None else number_list("train_size", train_size)
    sizes = [whole("train_size", size, 2) for size in asked]
    if synthetic and max(*sizes, test_rows) > MAX_ROWS:
        raise ValueError(f"{max(*sizes, test_rows):,} rows are past the limit of {MAX_ROWS:,}.")
    if not synthetic and max(sizes) > available:
        raise ValueError(
            f"train_size is {max(sizes)}, but {data.name} has {available} rows to train on."
        )
    return own_test, test_rows, sizes
