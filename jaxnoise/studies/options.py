"""Checks on the options that sweeps and comparisons share."""

import numbers
from typing import Any

import numpy as np

from jaxnoise._checks import check_range
from jaxnoise._names import unknown
from jaxnoise.linear.fit import MAX_STEPS
from jaxnoise.studies.learners import Fitting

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
    alpha: Any, beta: Any, max_steps: Any, tol: Any, precision: str, seed: Any, **flags: bool
) -> Fitting:
    alphas, betas = number_list("alpha", alpha), number_list("beta", beta)
    for name, value in (("alpha", alphas), ("beta", betas), ("tol", tol)):
        check_range(name, value)
    if len(alphas) * len(betas) > MAX_GRID_POINTS:
        points = len(alphas) * len(betas)
        raise ValueError(f"alpha x beta has {points:,} points; the limit is {MAX_GRID_POINTS:,}.")
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    return Fitting(
        alpha=tuple(sorted(alphas, reverse=True)),
        beta=tuple(sorted(betas, reverse=True)),
        max_steps=MAX_STEPS if max_steps is None else whole("max_steps", max_steps, 1),
        tol=None if tol is None else float(tol),
        precision=precision,
        seed=whole("seed", seed, 0),
        **{name: bool(flag) for name, flag in flags.items()},
    )
