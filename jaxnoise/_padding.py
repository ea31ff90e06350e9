"""`fit` on NumPy rows, padded so that tables of similar size share compiled code."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from jaxnoise.linear.fit import fit
from jaxnoise.linear.result import Fit
from jaxnoise.models.base import Model, Params

ROW_STEP, FEATURE_STEP = 256, 16


def round_up(size: int, least: int) -> int:
    """Up to a multiple of `least`, or by at most a sixteenth once fitting outweighs compiling."""
    step = max(least, 2 ** (size.bit_length() - 5))
    return -(-size // step) * step


class PaddedRows:
    """A table to fit many times. Spare rows have no weight, and spare columns are 0.

    `widen=False` adds no columns, for a model that holds a number for each feature.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, *, widen: bool = True) -> None:
        self.rows, self.features = X.shape
        # Repeating the rows keeps each column's centre and spread, which condition the solver.
        index = np.arange(round_up(self.rows, ROW_STEP)) % self.rows
        spare = round_up(self.features, FEATURE_STEP) - self.features if widen else 0
        self.y = np.asarray(y, float)[index]
        with jax.enable_x64(True):
            self.X = jax.device_put(np.pad(np.asarray(X, float)[index], ((0, 0), (0, spare))))

    def fit(self, model: Model, weights: np.ndarray, **options: Any) -> Fit:
        """A float64 fit whose fields are NumPy arrays."""
        weights = np.pad(np.asarray(weights, float), (0, len(self.y) - self.rows))
        with jax.enable_x64(True):
            fitted = jax.device_get(fit(model, self.X, self.y, weights=weights, **options))
        return dataclasses.replace(fitted, coef=fitted.coef[: self.features])


def pointwise(model: Model, method: str, params: Params, *columns: np.ndarray) -> np.ndarray:
    """`model.method(*columns, params)` in float64, for a method that treats each row alone."""
    rows = len(columns[0])
    padded = [np.resize(np.asarray(column, float), round_up(rows, ROW_STEP)) for column in columns]
    with jax.enable_x64(True):
        return np.array(_pointwise(method, model, params, padded))[:rows]


@functools.partial(jax.jit, static_argnums=0)
def _pointwise(method: str, model: Model, params: Params, columns: list[Any]) -> Any:
    return getattr(model, method)(*columns, params)
