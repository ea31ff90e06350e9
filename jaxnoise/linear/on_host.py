"""A fit and a model's methods for NumPy rows, in float64, padded to share compiled code."""

import dataclasses
import functools
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.linear.fit import fit
from jaxnoise.linear.fitted import Fit
from jaxnoise.linear.solve import ignores_padding
from jaxnoise.models.loss import Loss, Params
from jaxnoise.models.user_loss import fingerprinted

Y = TypeVar("Y")

ROW_STEP, FEATURE_STEP = 256, 16


def round_up(size: int, least: int) -> int:
    """Up to a multiple of `least`, or by at most a sixteenth once fitting outweighs compiling."""
    step = max(least, 2 ** (size.bit_length() - 5))
    return -(-size // step) * step


def padded_rows(
    X: np.ndarray, y: Y, weights: np.ndarray, widen: bool = True
) -> tuple[np.ndarray, Y, np.ndarray]:
    """Spare rows have no weight, and spare columns are 0."""
    rows, features = X.shape
    spare_rows = (0, round_up(rows, ROW_STEP) - rows)
    X = np.pad(X, (spare_rows, (0, (round_up(features, FEATURE_STEP) - features) * widen)))
    y = jax.tree.map(
        lambda part: np.pad(part, [(0, 0)] * (part.ndim - 1) + [spare_rows], constant_values=1), y
    )
    return X, y, np.pad(weights, spare_rows)


def padded_fit(model: Loss, X: np.ndarray, y: Any, weights: np.ndarray, **options: Any) -> Fit:
    """`fit`, giving NumPy arrays. `y` is an array, or `SoftLabels`."""
    features = X.shape[1]
    widen = ignores_padding(model, options.get("optimizer"))
    X, y, weights = padded_rows(X, y, weights, widen)
    with jax.enable_x64(True):
        fitted = jax.device_get(fit(model, X, y, weights=weights, **options))
    return dataclasses.replace(fitted, coef=fitted.coef[..., :features])


def pointwise(model: Loss, method: str, params: Params, *columns: np.ndarray) -> np.ndarray:
    """`model.method(*columns, params)`, for a method that treats each row alone.

    The rows are on the last axis.
    """
    rows = np.shape(columns[0])[-1]
    repeated = np.arange(round_up(rows, ROW_STEP)) % rows
    padded = [np.asarray(column, float)[..., repeated] for column in columns]
    with jax.enable_x64(True):
        return np.array(_call(method, fingerprinted(model), params, padded))[..., :rows]


@functools.partial(compiled, static=["method"])
def _call(method: str, model: Loss, params: Params, columns: list[Array]) -> Array:
    return getattr(model, method)(*columns, params)
