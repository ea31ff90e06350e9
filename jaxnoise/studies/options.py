"""Checks on the options that sweeps and comparisons share."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxnoise.core.checks import check_range, whole
from jaxnoise.core.grids import Grid
from jaxnoise.core.names import distinct, unknown
from jaxnoise.data import Dataset, as_dataset
from jaxnoise.data.dataset import class_index
from jaxnoise.data.loading import is_pair
from jaxnoise.engine.learners.base import Candidate, Fitting
from jaxnoise.linear.optimizers import traced_optimizer
from jaxnoise.linear.solvers import MAX_STEPS, OPTIMIZER_MAX_STEPS

if TYPE_CHECKING:
    from optax import GradientTransformation

PAPER_GRID = tuple(2.0**k for k in range(15, -6, -2))
MAX_GRID_POINTS = 10_000
MAX_RESULT_ROWS = 20_000_000
PRECISIONS = ("float32", "float64")

Numbers = float | Sequence[float] | np.ndarray
GridLike = Mapping[str, Numbers]


def number_list(name: str, values: Numbers) -> tuple[float, ...]:
    """One number or several, in the order given and without repeats."""
    # A long range is refused before NumPy lists it.
    if (
        isinstance(values, Sized)
        and (isinstance(values, range) or np.ndim(values))
        and len(values) > MAX_GRID_POINTS
    ):
        raise ValueError(f"{name} has {len(values):,} values; the limit is {MAX_GRID_POINTS:,}.")
    try:
        listed = np.asarray(values, float).ravel().tolist()
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number or a list of numbers, not {values!r}.") from None
    if not listed:
        raise ValueError(f"Give at least one value of {name}.")
    return tuple(dict.fromkeys(listed))


def as_grid(name: str, given: GridLike | None) -> Grid:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(
            f"{name} maps options to values, as in {{'q': [0.3, 0.7]}}; got {given!r}."
        )
    grid = {
        str(key): number_list(f"{name}'s {key}", values) for key, values in (given or {}).items()
    }
    for key, values in grid.items():
        check_range(f"{name}'s {key}", values, -math.inf)
    if (points := math.prod(map(len, grid.values()))) > MAX_GRID_POINTS:
        raise ValueError(f"{name} has {points:,} points; the limit is {MAX_GRID_POINTS:,}.")
    return grid


def as_sources(data: Any) -> list[Any]:
    """One data set or several, as a list. A pair (X, y) is one."""
    several = isinstance(data, tuple | list) and not is_pair(data)
    sources = list(data) if several else [data]
    if not sources:
        raise ValueError("Give at least one data set.")
    return sources


def as_datasets(
    sources: Sequence[Any], reading: Mapping[str, object], read: Callable[..., Dataset] = as_dataset
) -> list[Dataset]:
    """With a name of its own for each."""
    datasets: list[Dataset] = []
    for source in sources:
        data = read(source, **reading)
        name = distinct(data.name, [other.name for other in datasets])
        datasets.append(data if name == data.name else replace(data, name=name))
    return datasets


def code_of(candidates: Sequence[Candidate]) -> dict[str, list[object]]:
    """Their share of a plan's `code`."""
    models = [candidate.code for candidate in candidates]
    return {"models": models, "optimizer": [candidates[0].fitting.optimizer]}


def option_columns(candidates: Sequence[Candidate]) -> list[str]:
    return list(dict.fromkeys(axis for candidate in candidates for axis in candidate.axes[2:]))


def positive_column(datasets: Sequence[Dataset]) -> list[str | float]:
    """Each one's label for +1, or NaN if it has more than two classes."""
    return [np.nan if data.class_count else str(data.positive) for data in datasets]


def check_size(rows: int) -> None:
    if rows > MAX_RESULT_ROWS:
        raise ValueError(
            f"This study has {rows:,} cells; the limit is {MAX_RESULT_ROWS:,}. "
            "Use fewer repeats, or split it into several runs."
        )


def groups_of(data: Dataset) -> np.ndarray:
    """Each row's group, numbered from 0. Without groups, each row is its own."""
    return np.arange(len(data.y)) if data.group_ids is None else data.group_ids


def check_folds(data: Dataset, folds: int, inner_folds: int = 0) -> None:
    """Refuse a class that is too small to be in every fold, and in every inner fold of each."""
    units = "rows" if data.group_ids is None else "groups"
    groups, index = groups_of(data), class_index(data)
    for k, label in reversed(list(enumerate(data.classes))):
        count = len(np.unique(groups[index == k]))
        problem = f"In {data.name}, class {label!r} has only {count} {units}, too few for"
        if count < folds:
            raise ValueError(f"{problem} {folds} stratified folds. Lower folds, or add {units}.")
        if count - math.ceil(count / folds) < inner_folds:
            raise ValueError(f"{problem} {inner_folds} inner folds in each of {folds} folds.")


def as_fitting(
    alpha: Numbers,
    beta: Numbers,
    max_steps: int | None,
    tol: float | None,
    precision: str,
    seed: int,
    optimizer: "GradientTransformation | str | None",
    **flags: bool,
) -> Fitting:
    alphas, betas = number_list("alpha", alpha), number_list("beta", beta)
    for name, value in (("alpha", alphas), ("beta", betas), ("tol", tol)):
        check_range(name, value)
    if (points := len(alphas) * len(betas)) > MAX_GRID_POINTS:
        raise ValueError(f"alpha x beta has {points:,} points; the limit is {MAX_GRID_POINTS:,}.")
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if max_steps is None:
        max_steps = MAX_STEPS if optimizer is None else OPTIMIZER_MAX_STEPS
    return Fitting(
        optimizer=None if optimizer is None else traced_optimizer(optimizer),
        alpha=tuple(sorted(alphas, reverse=True)),
        beta=tuple(sorted(betas, reverse=True)),
        max_steps=whole("max_steps", max_steps, 1),
        tol=None if tol is None else float(tol),
        precision=precision,
        seed=whole("seed", seed, 0),
        **{name: bool(flag) for name, flag in flags.items()},
    )


def warn_of_leaks(datasets: Sequence[Dataset], stacklevel: int = 3) -> None:
    for data in datasets:
        if data.leaks:
            message = f"Held-out scores may be too high on {data.name}. {' '.join(data.leaks)}"
            warnings.warn(message, stacklevel=stacklevel)


def recorded(fitting: Fitting, optimizer: object) -> dict[str, object]:
    """The keyword arguments that give these settings again."""
    settings = vars(fitting) | {"optimizer": optimizer}
    return {name: value for name, value in settings.items() if name not in ("tuning", "history")}


def as_metrics(given: str | Sequence[str] | None, known: Sequence[str]) -> tuple[str, ...]:
    """Their columns' names, in the table's order."""
    listed = known if given is None else [given] if isinstance(given, str) else given
    names = [str(name).strip().lower().replace("-", "_") for name in listed]
    for name in set(names) - set(known):
        raise unknown("metric", name, known)
    if not names:
        raise ValueError("Give at least one metric.")
    return tuple(name for name in known if name in names)
