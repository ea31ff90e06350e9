"""`compare`: models side by side under repeated cross-validation."""

from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any, Unpack

import jax
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.checks import whole
from jaxnoise.core.names import unknown
from jaxnoise.data import ReadOptions, check_keywords
from jaxnoise.data.loading import Source
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.learners.named import as_rosters
from jaxnoise.runs.runner import execute
from jaxnoise.studies import options, tuning
from jaxnoise.studies.compare.plan import FOLD_METRICS, Comparison
from jaxnoise.studies.options import PAPER_GRID, GridLike

PROTOCOLS = ("nested", "best-of-grid")
MODELS = ("logistic", "hinge", "asym-logistic", "asym-laplace")
MANY_CLASS_MODELS = ("squared", "logistic")


# `read_spec` evaluates these annotations, so they cannot name optax's or Dask's types.
def compare(
    data: Source | Sequence[Source],
    *,
    models: Any = MODELS,
    model_grid: GridLike | None = None,
    tune_by: str | None = None,
    protocol: str = "nested",
    folds: int = 10,
    repeats: int = 10,
    seed: int = 0,
    alpha: float | Sequence[float] = PAPER_GRID,
    beta: float | Sequence[float] = PAPER_GRID,
    fit_intercept: bool = True,
    penalize_intercept: bool = False,
    metrics: str | Sequence[str] | None = None,
    optimizer: Any = None,
    max_steps: int | None = None,
    tol: float | None = None,
    precision: str | None = None,
    chunk_size: int | None = None,
    label: str | None = None,
    positive: Hashable = None,
    clean_label: str | None = None,
    group: ArrayLike | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool | None = None,
    **read_options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Tune by repeated stratified cross-validation. Returns a row a model and repeat.

    Args:
        data: a name, a path, a DataFrame with `label`, a pair (X, y), or a list of these.
        models, model_grid, tune_by: as in `sweep`. A model is told only the rates in its name.
            With more than two classes, the default models are `squared` and `logistic`.
        protocol: `nested` scales and tunes on the training folds alone, over five
            inner folds, with ties to the strongest penalty. `best-of-grid` is Du and Cai's: each
            repeat reports its best point, on the folds that chose it, and so is optimistic.
        folds, repeats: of the cross-validation.
        alpha, beta: the grids. Each β starts from the fit at the next stronger one, and the first
            from the symmetric fit, so that no fit ends above the symmetric objective.
        metrics: any of `accuracy`, `balanced_accuracy` and `log_loss`; by default all.
        precision: by default float32 where the weakest α is at least 10⁻⁶ a row and the loss has
            no sharp corner, and float64 otherwise.
        chunk_size: about how many folds are fitted and stored together.

    The other options are those of `sweep`.
    """
    check_keywords(read_options, compare)
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    folds, repeats = whole("folds", folds, 2), whole("repeats", repeats, 1)
    model_grid = options.as_grid("model_grid", model_grid)
    wanted = options.as_metrics(metrics, FOLD_METRICS)
    with jax.enable_x64(precision != "float32"):  # in which the user's functions are traced
        fitting = options.as_fitting(
            *(alpha, beta, max_steps, tol, precision or "float64", seed, optimizer),
            fit_intercept=fit_intercept,
            penalize_intercept=penalize_intercept,
            tuning=True,
        )
        rosters_for = as_rosters(models, fitting, model_grid)
    sources = options.as_sources(data)

    reading = {"label": label, "positive": positive, "clean_label": clean_label, "group": group}
    reading |= read_options
    datasets = options.as_datasets(sources, reading)
    if models is MODELS and any(dataset.class_count for dataset in datasets):
        models = MANY_CLASS_MODELS
        rosters_for = as_rosters(models, fitting, model_grid)
    with jax.enable_x64(precision != "float32"):
        rosters = rosters_for({data.class_count: len(data.features) for data in datasets})
    candidates = rosters[datasets[0].class_count]
    options.check_size(len(sources) * len(candidates) * repeats * folds)
    nested = protocol == "nested"
    for dataset in datasets:
        options.check_folds(dataset, folds, INNER_FOLDS if nested else 0)

    settings = {
        "data": sources,
        "models": models,
        "model_grid": model_grid or None,
        "tune_by": tune_by,
        "protocol": protocol,
        "folds": folds,
        "repeats": repeats,
        **options.recorded(fitting, optimizer),
        "metrics": None if wanted == FOLD_METRICS else wanted,
        "precision": precision,
        "chunk_size": chunk_size,
        **reading,
    }
    size = None if chunk_size is None else whole("chunk_size", chunk_size, 1)
    criteria = tuning.criteria(tune_by, candidates)
    if any(one and one.oracle for one in criteria) and any(d.clean_y is None for d in datasets):
        raise ValueError("A comparison adds no noise, so clean-accuracy needs a clean_label.")
    plan = Comparison(
        settings,
        datasets,
        rosters,
        criteria,
        wanted,
        nested,
        folds,
        range(repeats),
        precision,
        size,
    )
    options.warn_of_leaks(datasets)
    return execute(plan, out=out, overwrite=overwrite, client=client, progress=progress)
