"""Checks on arguments. A value that is traced cannot be refused, and gives a flag instead."""

import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.types import PyTree


class Requirement(NamedTuple):
    """A condition on arguments, stated once for `check` and for `all_hold`."""

    holds: ArrayLike
    message: str | Callable[[], str]  # a function is called only if the condition is known to fail


def check(requirements: Iterable[Requirement]) -> None:
    """Refuse what is known to fail. Conditions on traced values pass."""
    for holds, message in requirements:
        if not is_traced(holds) and not holds:
            raise ValueError(message() if callable(message) else message)


def all_hold(requirements: Iterable[Requirement]) -> Array:
    """The same conditions as a flag, for compiled code."""
    flags = (requirement.holds for requirement in requirements)
    return functools.reduce(jnp.logical_and, flags, jnp.asarray(True))


def are_finite(*values: ArrayLike) -> Array:
    return all_hold(within("", value, -np.inf) for value in values)


def nan_unless(valid: ArrayLike, value: Array) -> Array:
    """A product, so that the gradient of an invalid value is NaN too, and not 0."""
    return value * jnp.where(valid, 1, jnp.nan).astype(value.dtype)


def is_traced(value: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def array_module(value: object) -> ModuleType:
    """NumPy where it can serve, since under `jit` JAX would trace even work on constants."""
    return jnp if is_traced(value) else np


def concrete(value: object) -> np.ndarray | None:
    """`value` as a NumPy array, or None if it is absent or traced."""
    return None if not jax.tree.leaves(value) or is_traced(value) else np.asarray(value)


def within(name: str, value: object, low: float = 0, high: float = np.inf) -> Requirement:
    """The requirement that all of `value` is finite and in [low, high]. None passes."""
    if value is None:
        return Requirement(True, "")
    xp = array_module(value)
    numbers = xp.asarray(value)
    if numbers.dtype.kind not in "biuf":
        return Requirement(False, f"{name} must be numeric, not {value!r}.")
    good = xp.isfinite(numbers) & (numbers >= low) & (numbers <= high)
    wanted = f"between {low:g} and {high:g}" if high < np.inf else "finite"
    if high == np.inf and low > -np.inf:
        wanted += " and not negative" if low == 0 else f" and at least {low:g}"
    return Requirement(
        good.all(), lambda: f"{name} must be {wanted}, but got {numbers[~good].flat[0]:g}."
    )


def positive(name: str, value: object, high: float = np.inf) -> Requirement:
    """The requirement that all of `value` is above 0 and at most `high`. None passes."""
    in_range = within(name, value, 0, high)
    if value is None or not (is_traced(in_range.holds) or in_range.holds):
        return in_range
    above = (array_module(value).asarray(value) > 0).all()
    return Requirement(in_range.holds & above, f"{name} must be above 0.")


def check_range(name: str, value: object, low: float = 0, high: float = np.inf) -> None:
    if not is_traced(value):
        check([within(name, value, low, high)])


def check_single(**values: Any) -> None:
    for name, value in values.items():
        if isinstance(value, list | tuple) or np.size(value) != 1:
            raise ValueError(f"{name} must be one number, not {value!r}.")


def as_floats(value: PyTree) -> jax.Array:
    """A JAX array in the input's own precision; integers take JAX's default float."""
    numbers = None if isinstance(value, jax.Array) else concrete(value)
    if numbers is not None and numbers.dtype.kind not in "biuf":
        try:
            numbers = numbers.astype(float)  # a DataFrame of floats and booleans holds objects
        except (TypeError, ValueError) as error:
            raise ValueError(f"Expected numbers: {error}.") from None
    array = jax.numpy.asarray(value if numbers is None else numbers)
    if jax.numpy.issubdtype(array.dtype, np.floating):
        return array.astype(jax.numpy.promote_types(array.dtype, np.float32))
    return array.astype(float)
