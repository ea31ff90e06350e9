"""Checks on the options that sweeps and comparisons share."""

import numbers
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxnoise._checks import check_range
from jaxnoise._names import unknown
from jaxnoise.data import Dataset
from jaxnoise.learners.base import Fitting
from jaxnoise.linear.optimizers import traced_optimizer
from jaxnoise.linear.solvers import MAX_STEPS, OPTIMIZER_MAX_STEPS

PAPER_GRID = tuple(2.0**k for k in range(15, -6, -2))
MAX_GRID_POINTS = 10_000
MAX_RESULT_ROWS = 20_000_000
PRECISIONS = ("float32", "float64")


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Real) or not float(value).is_integer() or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but got {value!r}.")
    return int(value)  # type: ignore[call-overload]


def number_list(name: str, values: Any) -> tuple[float, ...]:
    """One number or several, in the order given and without repeats."""
    if (
        hasattr(values, "__len__")
        and np.ndim(values[:1] if isinstance(values, range) else values)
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


def check_size(rows: int) -> None:
    if rows > MAX_RESULT_ROWS:
        raise ValueError(
            f"This study has {rows:,} cells; the limit is {MAX_RESULT_ROWS:,}. "
            "Use fewer repeats, or split it into several runs."
        )


def as_fitting(
    alpha: Any,
    beta: Any,
    max_steps: Any,
    tol: Any,
    precision: str,
    seed: Any,
    optimizer: Any,
    **flags: bool,
) -> Fitting:
    alphas, betas = number_list("alpha", alpha), number_list("beta", beta)
    for name, value in (("alpha", alphas), ("beta", betas), ("tol", tol)):
        check_range(name, value)
    if len(alphas) * len(betas) > MAX_GRID_POINTS:
        points = len(alphas) * len(betas)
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


def warn_of_leaks(datasets: Sequence[Dataset]) -> None:
    for data in (data for data in datasets if data.leaks):
        message = f"Held-out scores may be too high on {data.name}. {' '.join(data.leaks)}"
        warnings.warn(message, stacklevel=3)


def recorded(fitting: Fitting, optimizer: Any) -> dict[str, Any]:
    """The keyword arguments that give these settings again."""
    settings = vars(fitting) | {"optimizer": optimizer}
    return {name: value for name, value in settings.items() if name != "continue_beta"}


def as_metrics(given: str | Sequence[str] | None, known: Sequence[str]) -> tuple[str, ...]:
    """Their columns' names, in the table's order."""
    listed = known if given is None else [given] if isinstance(given, str) else given
    names = [str(name).strip().lower().replace("-", "_") for name in listed]
    for name in set(names) - set(known):
        raise unknown("metric", name, known)
    if not names:
        raise ValueError("Give at least one metric.")
    return tuple(name for name in known if name in names)
