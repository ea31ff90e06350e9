"""The linear map from coefficients to scores, arranged so that many fits share one table."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


def dot(a: Array, b: Array) -> Array:
    """A matrix product in full precision; a GPU's default is lower."""
    return jnp.matmul(a, b, precision="highest")


def pair_products(table: np.ndarray) -> np.ndarray:
    """x_i·x_j for i ≤ j in each row, which turns a batch of curvatures into one matrix product."""
    width = table.shape[-1]
    return np.concatenate([table[:, i:] * table[:, i, None] for i in range(width)], axis=1)


class Design(NamedTuple):
    """score = sign·((x - centre)·gain)·w + b, for coefficients (w, b).

    Under `vmap` the table stays unbatched: a fold's scaling is its `centre` and `gain`, and
    Sy-De noise is its `sign`.
    """

    table: Array  # (rows, width); the last column is all ones
    centre: Array  # (width,); the last entry is 0
    gain: Array  # (width,); 0 switches a column, or the intercept, off
    sign: Array | None = None  # (rows,)
    pairs: Array | None = None  # pair_products(table)

    @property
    def is_intercept(self) -> np.ndarray:
        return np.arange(len(self.gain)) == len(self.gain) - 1

    def take(self, index: Array) -> "Design":
        sign = None if self.sign is None else self.sign[index]
        return Design(self.table[index], self.centre, self.gain, sign)

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        offset = -jnp.sum(self.centre * scaled)
        last = offset + scaled[-1] if self.sign is None else offset
        # With the coefficients on the left, a batch's scores come out with no transposition.
        scores = dot(jnp.where(self.is_intercept, last, scaled), self.table.T)
        return scores if self.sign is None else self.sign * scores + scaled[-1]

    def project(self, rows: Array) -> Array:
        """The transpose of `scores`: Σ rows_i·x_i."""
        sums = dot(rows if self.sign is None else rows * self.sign, self.table)
        sums -= self.centre * sums[-1]
        if self.sign is not None:
            sums = jnp.where(self.is_intercept, rows.sum(), sums)
        return sums * self.gain

    def gram(self, rows: Array) -> Array:
        """Σ rows_i·x_i·x_iᵀ."""
        if self.pairs is None:
            raw = dot(self.table.T, rows[:, None] * self.table)
        else:
            position = np.zeros((len(self.gain),) * 2, np.int32)
            position[np.triu_indices(len(self.gain))] = np.arange(self.pairs.shape[-1])
            raw = dot(rows, self.pairs)[np.maximum(position, position.T)]
        shift = jnp.outer(self.centre, raw[-1] - self.centre * raw[-1, -1] / 2)
        gram = (raw - shift - shift.T) * jnp.outer(self.gain, self.gain)
        if self.sign is None:
            return gram
        # Signs cancel between two features, but not between a feature and the intercept.
        edge = self.project(rows) * self.gain[-1]
        gram = jnp.where(self.is_intercept[None, :], edge[:, None], gram)
        return jnp.where(self.is_intercept[:, None], edge[None, :], gram)

    def gram_diagonal(self, rows: Array) -> Array:
        sums, squares = dot(rows, self.table), dot(rows, self.table**2)
        return (squares - self.centre * (2 * sums - self.centre * sums[-1])) * self.gain**2
