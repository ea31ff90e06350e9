"""The linear map from coefficients to scores, arranged so that many fits share one table."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

NARROW = 8  # up to this width even one fit gains from keeping its pair products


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
    # Shortcuts to `gram`, any of which may be absent.
    pairs: Array | None = None  # pair_products(table)
    coarse_pairs: Array | None = None  # the same in float32
    moments: Array | None = None  # the answer for the plain table, where it never changes
    columns: tuple[Array, Array] | None = None  # see `by_columns`

    @property
    def is_intercept(self) -> np.ndarray:
        return np.arange(len(self.gain)) == len(self.gain) - 1

    def axes(self) -> "Design":
        """For `vmap` over a batch: the table has a batch axis only where each fit has its own."""
        return Design(0 if self.table.ndim == 3 else None, 0, 0, 0, None, None, 0)  # type: ignore[arg-type]

    def by_columns(self) -> "Design":
        """This design with its table also transposed, in its own precision and in float32.

        A fit with a table of its own multiplies it by vectors, which is faster along long rows.
        """
        columns, pairs = self.table.T, None
        if len(columns) <= NARROW:
            pairs = jnp.concatenate([columns[i:] * columns[i] for i in range(len(columns))])
        return self._replace(columns=(columns, columns.astype(jnp.float32)), pairs=pairs)

    def take(self, index: Array | slice) -> "Design":
        sign = None if self.sign is None else self.sign[index]
        return Design(self.table[index], self.centre, self.gain, sign)

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        offset = -jnp.sum(self.centre * scaled)
        last = offset + scaled[-1] if self.sign is None else offset
        # With the coefficients on the left, a batch's scores come out with no transposition.
        columns = self.table.T if self.columns is None else self.columns[0]
        scores = dot(jnp.where(self.is_intercept, last, scaled), columns)
        return scores if self.sign is None else self.sign * scores + scaled[-1]

    def project(self, rows: Array) -> Array:
        """The transpose of `scores`: Σ rows_i·x_i."""
        signed = rows if self.sign is None else rows * self.sign
        sums = dot(signed, self.table) if self.columns is None else dot(self.columns[0], signed)
        sums -= self.centre * sums[-1]
        if self.sign is not None:
            sums = jnp.where(self.is_intercept, rows.sum(), sums)
        return sums * self.gain

    def _table_gram(self, rows: Array, coarse: bool) -> Array:
        dtype, pairs = (jnp.float32, self.coarse_pairs) if coarse else (rows.dtype, self.pairs)
        weights = rows.astype(dtype)
        if pairs is None and self.columns is None:
            table = self.table.astype(dtype)
            return dot(table.T, weights[:, None] * table).astype(rows.dtype)
        if pairs is None:
            columns = self.columns[coarse]  # type: ignore[index]
            return dot(columns * weights[None, :], columns.T).astype(rows.dtype)
        sums = dot(weights, pairs) if self.columns is None else dot(pairs, weights)
        position = np.zeros((len(self.gain),) * 2, np.int32)
        position[np.triu_indices(len(self.gain))] = np.arange(len(sums))
        return sums.astype(rows.dtype)[np.maximum(position, position.T)]

    def gram(self, rows: Array, coarse: Array | None = None) -> Array:
        """Σ rows_i·x_i·x_iᵀ. If `coarse` holds, the sum is taken in float32, at twice the speed."""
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
        sums, squares = dot(rows, self.table), jnp.sum(rows[:, None] * self.table**2, axis=0)
        return (squares - self.centre * (2 * sums - self.centre * sums[-1])) * self.gain**2
