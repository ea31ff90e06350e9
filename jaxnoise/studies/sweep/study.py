"""`sweep`: train every model under every noise, rate and repeat."""

import dataclasses
import warnings
from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any, Unpack

import jax
from numpy.typing import ArrayLike

from jaxnoise.core.checks import check_range, whole
from jaxnoise.core.columns import METRICS, OF_TRAINING
from jaxnoise.data import ReadOptions, check_keywords
from jaxnoise.data.loading import Source
from jaxnoise.engine import layout
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.draws import Sampler
from jaxnoise.engine.learners.base import Candidate
from jaxnoise.engine.learners.named import as_rosters
from jaxnoise.linear.solvers import MAX_STEPS
from jaxnoise.studies import options, tuning
from jaxnoise.studies.noises import Noises
from jaxnoise.studies.options import PAPER_GRID, GridLike, number_list
from jaxnoise.studies.populations import as_sweep_data
from jaxnoise.studies.sweep.job import Job, study
from jaxnoise.studies.sweep.plan import Sweep
from jaxnoise.studies.sweep.series import (
    DEFAULT_RATES,
    Series,
    recorded_noise,
    series_of,
    sharing_code,
    split_sizes,
)


# `read_spec` evaluates these annotations, so they cannot name optax's or Dask's types.
def sweep_job(
    data: Source | Sequence[Source],
    *,
    noise: Noises | None = None,
    rates: float | Sequence[float] | None = None,
    models: Any = ("squared", "logistic"),
    model_grid: GridLike | None = None,
    noise_grid: GridLike | None = None,
    repeats: int = 100,
    seed: int = 0,
    alpha: float | Sequence[float] | None = None,
    beta: float | Sequence[float] | None = None,
    train_size: int | Sequence[int] | None = None,
    test_size: float | None = None,
    stratify: bool = False,
    test: Source | None = None,
    corrupt_test: bool = False,
    fit_intercept: bool = True,
    penalize_intercept: bool = False,
    tune: bool = False,
    tune_by: str | None = None,
    misstate: float | Sequence[float] = 1.0,
    coefficients: bool = False,
    history: bool = False,
    metrics: str | Sequence[str] | None = None,
    optimizer: Any = None,
    max_steps: int | None = None,
    tol: float | None = None,
    precision: str = "float64",
    chunk_size: int | None = None,
    label: str | None = None,
    positive: Hashable = None,
    clean_label: str | None = None,
    group: ArrayLike | None = None,
    population: bool | None = None,
    weight: str | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool | None = None,
    **read_options: Unpack[ReadOptions],
) -> Job:
    """Train every model under every noise, rate and repeat. Returns a table with a row a fit.

    Each repeat splits the rows, standardises the continuous columns on the training rows, and
    corrupts those. Splits and draws are paired across models and nested across rates and sizes.

    Args:
        data: a name, a path, a DataFrame with `label`, a pair (X, y), or a list of these. From a
            `Population`, or its name, the training rows are drawn afresh and the scores are exact.
        noise: a name such as `boundary-laplace:lam=0.3`, a `jn.noise` object, a function
            `(key, X, y, rate) -> (X, y)`, a list of these, or a mapping from names to them.
            The default is `uniform`, or no added noise if `clean_label` is given.
        rates: the expected shares that flip. A noise's own rates give the proportions. Without
            `rates` a noise stands as written, and one that has no rate gets 0, 0.1, .., 0.4.
        models: a name, a loss of your own, a scikit-learn classifier, a list of these, or a
            mapping from names to them.
        model_grid, noise_grid: values for options, such as `{"q": [0.3, 0.7]}`. Each model or
            noise crosses the keys that it has, which become the columns `model_q` and so on.
        repeats, seed: how many splits, each with its own draw of the noise, and what fixes them.
        alpha, beta: the penalties of `fit`, each one value or a grid; 1 by default, or 2⁻⁵, 2⁻³,
            .., 2¹⁵ with `tune`.
        train_size: one count of rows or several; by default all that are not test rows, or 1,000
            of a population.
        test_size: a share below 1, or a count; 0.2 by default, or 10,000 synthetic rows.
        stratify: keep the classes' proportions in every split.
        test: a test set of your own, in any form that `data` takes.
        corrupt_test: apply the noise to the test rows too.
        tune: choose α, β and `model_grid`'s options in each cell, by five folds of its noisy
            training rows.
        tune_by: `accuracy`, `balanced-accuracy`, `auc`, `log-loss`, `corrected-accuracy`, or the
            oracle `clean-accuracy`. The default is `corrected-accuracy` for a model that is told
            the labels' flip rates, and `accuracy` for the others.
        misstate: models that need noise rates are told the true ones times this, or each of these.
        coefficients: add `coef_NAME` and `intercept` columns, over the standardised features.
        history: give a row for each `epoch` of a network, or of a linear model under an
            `optimizer`, with its `train_accuracy` and the share of flipped rows `memorized`.
        metrics: any of `accuracy`, `balanced_accuracy`, `auc` and `log_loss`; by default all. The
            others' columns are empty.
        precision: `float64`, or `float32`, which is faster and agrees to about five digits.
        chunk_size: how many cells are fitted and stored together.
        positive: the label to count as +1. Of many classes, it is then set against the rest.
        clean_label: a column of true labels to test on, while training on `label`.
        group: a column, or an array, that tells which rows belong together, such as a patient's
            id. A group stays on one side of every split and fold.
        population: read a file or a named set as `Population.load` does.
        weight: the column of such a file that holds the weights. It implies `population`.
        out: a folder for results.csv and the record. An interrupted run continues from it, and
            a finished one grows to more `repeats`.
        overwrite: replace a different run that `out` holds.
        client: a Dask client, or a scheduler's address, to run the chunks on.
        progress: show a progress bar; by default, for long work on a terminal.

    `fit_intercept`, `penalize_intercept`, `optimizer`, `max_steps` and `tol` are as in `fit`, and
    the other keywords as in `jn.datasets.load`.
    """
    check_keywords(read_options, sweep_job)
    repeats = whole("repeats", repeats, 1)
    alpha, beta = ((PAPER_GRID if tune else 1.0) if x is None else x for x in (alpha, beta))
    factors = number_list("misstate", misstate)
    check_range("misstate", factors)
    if tune_by is not None and not tune:
        raise ValueError("tune_by says how to tune: ask for that too, with --tune (tune=True).")
    model_grid = options.as_grid("model_grid", model_grid)
    noise_grid = options.as_grid("noise_grid", noise_grid)
    wanted, sources = options.as_metrics(metrics, METRICS), options.as_sources(data)
    if history:
        wanted, max_steps = _of_history(wanted, metrics, tune), max_steps or MAX_STEPS
    if test is not None and len(sources) > 1:
        raise ValueError("A test set goes with one data set, not with several.")
    reading = {"label": label, "positive": positive, "clean_label": clean_label, "group": group}
    reading |= {"population": population or None, "weight": weight, **read_options}
    stratify, corrupt_test, coefficients = bool(stratify), bool(corrupt_test), bool(coefficients)
    series: list[Series] = []
    with jax.enable_x64(precision == "float64"):  # in which the user's functions are traced
        fitting = options.as_fitting(
            *(alpha, beta, max_steps, tol, precision, seed, optimizer),
            fit_intercept=fit_intercept,
            penalize_intercept=penalize_intercept,
            tuning=tune,
            history=history,
        )
        rosters_for = as_rosters(models, fitting, model_grid)
        datasets = options.as_datasets(sources, reading, as_sweep_data)
        rosters = rosters_for({data.class_count: len(data.features) for data in datasets})
        candidates = rosters[datasets[0].class_count]
        for dataset in datasets:
            own_test, test_rows, sizes = split_sizes(dataset, test, test_size, train_size)
            if tune and min(sizes) < INNER_FOLDS:
                raise ValueError(
                    f"Tuning needs at least {INNER_FOLDS} training rows, not {min(sizes)}."
                )
            rows = dataset, own_test, test_rows, max(sizes)
            sampler = Sampler(
                *rows, range(repeats), fitting.seed, precision, stratify, corrupt_test
            )
            fits = tuning.fits_a_cell(candidates, tune) * repeats
            fits *= len(DEFAULT_RATES if rates is None else number_list("rates", rates))
            compact = layout.compact_rows(sizes, sampler.shape, fits)
            sampler = dataclasses.replace(sampler, compact_rows=compact)
            series += series_of(sampler, sizes, noise, rates, noise_grid, factors)
    if history and not any("epoch" in candidate.axes for candidate in candidates):
        raise ValueError("No model here has epochs for a history: add mlp, or give an optimizer.")
    cells = sum(one.settings * len(one.sizes) for one in series) * repeats
    points = sum(len(candidate.grid) for candidate in candidates)
    options.check_size(cells * (len(candidates) if tune else points))
    if train_size is not None:
        for one in series:
            one.sampler.check_groups_leave(max(sizes))
    if all(candidate.ignores_padding for candidate in candidates):
        series = sharing_code(series, cells * tuning.fits_a_cell(candidates, tune) // len(sources))

    chunk_size = None if chunk_size is None else whole("chunk_size", chunk_size, 1)
    settings = {
        "data": sources if len(sources) > 1 else sources[0],
        "noise": recorded_noise(noise, series),
        "rates": None if rates is None else number_list("rates", rates),
        "models": models,
        "model_grid": model_grid or None,
        "noise_grid": noise_grid or None,
        "repeats": repeats,
        **options.recorded(fitting, optimizer),
        "train_size": None if train_size is None else sizes,
        "test_size": test_size,
        "test": test,
        "stratify": stratify,
        "corrupt_test": corrupt_test,
        "misstate": factors if len(factors) > 1 else factors[0],
        "tune": bool(tune),
        "tune_by": tune_by,
        "history": bool(history),
        "coefficients": coefficients,
        "chunk_size": chunk_size,
        "metrics": None if wanted == METRICS and not history else wanted,
        **reading,
    }
    criteria = tuning.criteria(tune_by, candidates) if tune else None
    scored = wanted + OF_TRAINING if history else wanted
    plan = Sweep(settings, series, rosters, scored, criteria, coefficients, chunk_size)
    options.warn_of_leaks(plan.datasets, stacklevel=4)
    if untold := _untold(candidates, series):
        warnings.warn(untold, RuntimeWarning, stacklevel=3)
    return Job(plan, out, overwrite, client, progress)


@study(sweep_job)
def sweep(plan: Sweep) -> Sweep:
    return plan


def _of_history(
    wanted: tuple[str, ...], asked: str | Sequence[str] | None, tune: bool
) -> tuple[str, ...]:
    """An AUC keeps every epoch's scores, and so must be asked for."""
    if tune:
        raise ValueError("A history is not tuned: tune first, and ask for the chosen point's.")
    return tuple(name for name in wanted if name != "auc" or asked is not None)


def _untold(candidates: Sequence[Candidate], series: Sequence[Series]) -> str:
    """Which of the models that correct for noise will be told of none, and why."""
    tells = set()
    for one in series:
        if one.sampler.data.clean_y is not None:  # the labels have flips of their own
            tells.add(one.noise.tells | {"labels"})
        elif any(one.rates) if one.rates else one.noise.written_rate != 0:
            tells.add(one.noise.tells)
    reasons = ((c.name, c.awaited_rates(told)) for c in candidates for told in tells)
    notes = [
        f"{name} is told no rates and corrects nothing: {why}." for name, why in reasons if why
    ]
    return " ".join(dict.fromkeys(notes))
