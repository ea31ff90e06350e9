"""Checks on arguments of the pure core. Values are checked only where they are not traced."""

from typing import Any

import jax
import numpy as np


def concrete(value: Any) -> np.ndarray | None:
    """`value` as a NumPy array, or None if it is absent or traced."""
    leaves = jax.tree.leaves(value)
    if not leaves or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return None
    return np.asarray(value)


def check_range(name: str, value: Any, low: float = 0, high: float = np.inf) -> None:
    """Refuse anything but finite numbers in [low, high]."""
    numbers = concrete(value)
    if numbers is None:
        return
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numeric, not {value!r}.")
    bad = ~(np.isfinite(numbers) & (numbers >= low) & (numbers <= high))
    if bad.any():
        wanted = f"between {low:g} and {high:g}" if high < np.inf else "finite"
        if high == np.inf and low > -np.inf:
            wanted += " and not negative" if low == 0 else f" and at least {low:g}"
        raise ValueError(f"{name} must be {wanted}, but got {numbers[bad].flat[0]:g}.")


def check_single(**values: Any) -> None:
    for name, value in values.items():
        if isinstance(value, list | tuple) or np.size(value) != 1:
            raise ValueError(f"{name} must be one number, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    check_range(name, value)
    numbers = concrete(value)
    if numbers is not None and (numbers == 0).any():
        raise ValueError(f"{name} must be above 0.")


def check_rows(X: Any, y: Any, weights: Any = None) -> None:
    """X is (rows, features), y is ±1, and weights are not negative."""
    if np.ndim(X) != 2 or not len(X):
        raise ValueError(f"X must have shape (rows, features) with rows > 0, not {np.shape(X)}.")
    for name, column in (("y", y), ("weights", weights)):
        if column is not None and np.shape(column) != (len(X),):
            raise ValueError(f"X has {len(X)} rows, but {name} has shape {np.shape(column)}.")
    labels = concrete(y)
    if labels is not None and not ((labels == 1) | (labels == -1)).all():
        found = ", ".join(map(str, np.unique(labels)[:5]))
        raise ValueError(f"y must hold only -1 and +1, but holds {found}.")
    check_range("weights", weights)


def as_floats(value: Any) -> jax.Array:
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
