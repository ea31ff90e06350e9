"""The linear map from coefficients to scores, arranged so that many fits share one table."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

BLOCK = 512
Pick = Callable[[Array, int], Array]  # takes some of an array's entries along an axis


def dot(a: Array, b: Array) -> Array:
    """A matrix product in full precision; a GPU's default is lower."""
    return jnp.matmul(a, b, precision="highest")


def pair_products(columns: np.ndarray) -> np.ndarray:
    """x_i·x_j for i ≤ j in each row, which turns a batch of curvatures into one matrix product."""
    return np.concatenate([columns[i:] * columns[i] for i in range(len(columns))])


class Design(NamedTuple):
    """score = sign·((x - centre)·gain)·w + b, for coefficients (w, b).

    Under `vmap` the table stays unbatched: a fold's scaling is its `centre` and `gain`, and
    Sy-De noise is its `sign`. The table is kept column by column, and each product below has its
    operands in the order for which XLA transposes nothing.
    """

    columns: Array  # (width, rows); the last column is all ones
    centre: Array  # (width,); the last entry is 0
    gain: Array  # (width,); 0 switches a column, or the intercept, off
    sign: Array | None = None  # (rows,)
    # Shortcuts to `gram`, any of which may be absent.
    pairs: Array | None = None  # pair_products(columns)
    coarse_pairs: Array | None = None  # the same in float32
    moments: Array | None = None  # the answer for the plain table, where it never changes

    @property
    def is_intercept(self) -> np.ndarray:
        return np.arange(len(self.gain)) == len(self.gain) - 1

    def axes(self) -> "Design":
        """For `vmap` over a batch: the table has a batch axis only where each fit has its own."""
        return Design(0 if self.columns.ndim == 3 else None, 0, 0, 0, None, None, 0)  # type: ignore[arg-type]

    @property
    def block(self) -> int:
        """How many rows to take at a time, where they are taken in blocks."""
        return BLOCK

    def pick(self, rows: Pick) -> "Design":
        """The design of some of the rows."""
        listed = self.columns, self.sign, self.pairs, self.coarse_pairs
        columns, *rest = jax.tree.map(lambda array: rows(array, array.ndim - 1), listed)
        return Design(columns, self.centre, self.gain, *rest)

    def rough(self) -> "Design":
        """A quicker copy, if there is one, for products that only steer a step."""
        return self

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        offset = -jnp.sum(self.centre * scaled)
        last = offset + scaled[-1] if self.sign is None else offset
        scores = dot(jnp.where(self.is_intercept, last, scaled), self.columns)
        return scores if self.sign is None else self.sign * scores + scaled[-1]

    def project(self, rows: Array) -> Array:
        """The transpose of `scores`: Σ rows_i·x_i."""
        sums = dot(self.columns, rows if self.sign is None else rows * self.sign)
        sums -= self.centre * sums[-1]
        if self.sign is not None:
            sums = jnp.where(self.is_intercept, rows.sum(), sums)
        return sums * self.gain

    def _table_gram(self, rows: Array, coarse: bool) -> Array:
        dtype, pairs = (jnp.float32, self.coarse_pairs) if coarse else (rows.dtype, self.pairs)
        weights = rows.astype(dtype)
        if pairs is None:
            rooted = self.columns.astype(dtype) * jnp.sqrt(jnp.maximum(weights, 0))[None, :]
            return dot(rooted, rooted.T).astype(rows.dtype)
        position = np.zeros((len(self.gain),) * 2, np.int32)
        position[np.triu_indices(len(self.gain))] = np.arange(len(pairs))
        return dot(pairs, weights).astype(rows.dtype)[np.maximum(position, position.T)]

    def gram(self, rows: Array, coarse: Array | None = None) -> Array:
        """Σ rows_i·x_i·x_iᵀ for rows ≥ 0. If `coarse` holds, it is summed in float32."""
        if self.moments is not None:
            raw = self.moments
        elif coarse is None:
            raw = self._table_gram(rows, False)
        else:
            routes = (functools.partial(self._table_gram, coarse=flag) for flag in (True, False))
            raw = jax.lax.cond(coarse, *routes, rows)
        shift = jnp.outer(self.centre, raw[-1] - self.centre * raw[-1, -1] / 2)
        gram = (raw - shift - shift.T) * jnp.outer(self.gain, self.gain)
        if self.sign is None:
            return gram
        # Signs cancel between two features, but not between a feature and the intercept.
        edge = self.project(rows) * self.gain[-1]
        gram = jnp.where(self.is_intercept[None, :], edge[:, None], gram)
        return jnp.where(self.is_intercept[:, None], edge[None, :], gram)

    def gram_diagonal(self, rows: Array) -> Array:
        sums, squares = dot(self.columns, rows), dot(self.columns**2, rows)
        return (squares - self.centre * (2 * sums - self.centre * sums[-1])) * self.gain**2
