"""Checks on arguments of the pure core. Values are checked only where they are not traced."""

from typing import Any

import jax
import numpy as np

from jaxnoise.core.types import EitherArray, PyTree

ROW_SUM_TOLERANCE = 1e-4


def concrete(value: object) -> np.ndarray | None:
    """`value` as a NumPy array, or None if it is absent or traced."""
    leaves = jax.tree.leaves(value)
    if not leaves or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return None
    return np.asarray(value)


def check_range(name: str, value: object, low: float = 0, high: float = np.inf) -> None:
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


def check_positive(name: str, value: object) -> None:
    check_range(name, value)
    numbers = concrete(value)
    if numbers is not None and (numbers == 0).any():
        raise ValueError(f"{name} must be above 0.")


def check_transition(matrix: Any) -> None:
    """A square matrix whose row i gives the chances of each label for the true class i."""
    try:
        shape = np.shape(matrix) if hasattr(matrix, "shape") else np.shape(np.array(matrix, object))
    except ValueError:
        shape = ()
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 2:
        found = f"has shape {shape}" if len(shape) == 2 else "is not a table of equal rows"
        raise ValueError(
            f"A transition matrix must be square, with a row for each class, but this one {found}."
        )
    check_range("Each entry of a transition matrix", matrix, 0, 1)
    if (numbers := concrete(matrix)) is None:
        return
    rows, columns = (np.abs(numbers.sum(axis) - 1) > ROW_SUM_TOLERANCE for axis in (1, 0))
    if rows.any():
        hint = "" if columns.any() else " Its columns do: transpose it, as rows are true classes."
        raise ValueError(
            f"Each row of a transition matrix must sum to 1, but row {rows.argmax()}, counting "
            f"from 0, sums to {numbers[rows.argmax()].sum():g}.{hint}"
        )


def check_classes(classes: object) -> None:
    if classes is not None and not (isinstance(classes, int | np.integer) and classes >= 2):
        hint = " For a Dataset, give its class_count." if isinstance(classes, tuple) else ""
        raise ValueError(f"classes must be a count of 2 or more, not {classes!r}.{hint}")


def are_labels(y: EitherArray, classes: int | None) -> EitherArray:
    """Whether each is ±1, or with `classes` one of 0..classes-1."""
    if classes is None:
        return (y == 1) | (y == -1)
    return (y >= 0) & (y < classes) & (y == y.round())


def check_rows(X: Any, y: Any, weights: Any = None, classes: int | None = None) -> None:
    """X is (rows, features), y is ±1 or 0..classes-1, and weights are not negative."""
    check_classes(classes)
    if np.ndim(X) != 2 or not len(X):
        raise ValueError(f"X must have shape (rows, features) with rows > 0, not {np.shape(X)}.")
    for name, column in (("y", y), ("weights", weights)):
        if column is not None and np.shape(column) != (len(X),):
            raise ValueError(f"X has {len(X)} rows, but {name} has shape {np.shape(column)}.")
    labels = concrete(y)
    if labels is not None and classes is None and not are_labels(labels, None).all():
        found = np.unique(labels)
        hint = " For labels 0..K-1, give classes=K." if len(found) > 2 else ""
        shown = ", ".join(map(str, found[:5]))
        raise ValueError(f"y must hold only -1 and +1, but holds {shown}.{hint}")
    if labels is not None and classes is not None:
        numeric = labels.dtype.kind in "biuf"
        if len(wrong := labels[~are_labels(1.0 * labels, classes)] if numeric else labels):
            raise ValueError(
                f"With classes={classes}, y must hold 0 to {classes - 1}, but holds {wrong[0]}."
            )
    check_range("weights", weights)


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
