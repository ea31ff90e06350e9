"""The linear map from coefficients to scores, arranged so that many fits share one table."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxnoise.core import buffers
from jaxnoise.core.pytree import pytree

BLOCK_CELLS = 2**22

Pick = Callable[[Array, int], Array]  # takes some of an array's entries along an axis


def dot(a: Array, b: Array) -> Array:
    """A matrix product in full precision; a GPU's default is lower."""
    return jnp.matmul(a, b, precision="highest")


def from_triangle(entries: Array, size: int) -> Array:
    """The symmetric matrix with this lower triangle, given row by row."""
    position = np.zeros((size, size), np.int32)
    position[np.tril_indices(size)] = np.arange(len(entries))
    return entries[np.maximum(position, position.T)]


class Design:
    """Rows x_i, each ending in a 1 for the intercept, and the products that a fit needs of them."""

    gain: Array  # (size,): each column's scale; 0 switches a column, or the intercept, off

    def scores(self, coefficients: Array) -> Array:
        """x_i·coefficients for each row."""
        raise NotImplementedError

    def project(self, rows: Array) -> Array:
        """Σ rows_i·x_i."""
        raise NotImplementedError

    def projections(self, rows: Array) -> Array:
        """`project` for each vector in `rows`."""
        return jax.vmap(self.project)(rows)

    def gram(self, rows: Array, dtype: DTypeLike) -> Array:
        """Σ rows_i·x_i·x_iᵀ, summed in `dtype`."""
        raise NotImplementedError

    def grams(self, rows: Array, dtype: DTypeLike) -> Array:
        """A `gram` for each vector in `rows`, one at a time, since each copies the table."""
        return jax.lax.map(lambda weights: self.gram(weights, dtype), rows)

    def gram_diagonal(self, rows: Array) -> Array:
        raise NotImplementedError

    def columns(self) -> Array:
        """The rows written out, as (size, rows). Unless they are used, XLA writes nothing."""
        raise NotImplementedError

    def pick(self, rows: Pick) -> "Design":
        """The design of some of the rows."""
        raise NotImplementedError

    def rescaled(self, factor: Array) -> Self:
        """The design with each column multiplied by its factor."""
        return dataclasses.replace(self, gain=self.gain * factor)  # type: ignore[type-var]

    def scaled(self, centre: Array, gain: Array) -> Self:
        """The same table under another centre and gain."""
        return dataclasses.replace(self, centre=centre, gain=gain)  # type: ignore[type-var]

    def in_float32(self) -> "Design":
        """A quicker copy, if there is one, for products that only steer a step."""
        return self

    def features(self) -> Array:
        """(rows, features), as a noise or a scikit-learn classifier takes them."""
        return self.columns()[:-1].T

    @property
    def is_intercept(self) -> np.ndarray:
        return np.arange(len(self.gain)) == len(self.gain) - 1


@pytree
class Plain(Design):
    """A table as a user gives it, for whatever reads its rows and takes no products."""

    X: Array  # (rows, features)

    def features(self) -> Array:
        return self.X

    def pick(self, rows: Pick) -> "Plain":
        return Plain(rows(self.X, 0))


@pytree
class Scaled(Design):
    """x = (table - centre)·gain.

    Under `vmap` the table can stay unbatched, since a fold's scaling is just its centre and gain.
    Each product has its operands in the order for which XLA transposes nothing.
    """

    table: Array  # (size, rows)
    centre: Array  # (size,); the last entry is 0
    gain: Array

    @classmethod
    def of(cls, X: Array) -> "Scaled":
        """The design of X, (rows, features), as it stands."""
        table = jnp.vstack([X.T, jnp.ones((1, len(X)), X.dtype)])
        return Scaled(table, jnp.zeros(len(table), X.dtype), jnp.ones(len(table), X.dtype))

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        return dot(scaled - self.is_intercept * jnp.sum(self.centre * scaled), self.table)

    def project(self, rows: Array) -> Array:
        return self._from_sums(dot(self.table, rows))

    def projections(self, rows: Array) -> Array:
        return jax.vmap(self._from_sums)(dot(rows, self.table.T))

    def _from_sums(self, sums: Array) -> Array:
        return (sums - self.centre * sums[-1]) * self.gain

    def _table_gram(self, rows: Array) -> Array:
        return _gram(self.table.astype(rows.dtype), rows)

    def gram(self, rows: Array, dtype: DTypeLike) -> Array:
        raw = self._table_gram(rows.astype(dtype)).astype(rows.dtype)
        shift = jnp.outer(self.centre, raw[-1] - self.centre * raw[-1, -1] / 2)
        return (raw - shift - shift.T) * jnp.outer(self.gain, self.gain)

    def gram_diagonal(self, rows: Array) -> Array:
        sums, squares = _products(self.table, rows), summed_squares(self.table, rows)
        return (squares - self.centre * (2 * sums - self.centre * sums[-1])) * self.gain**2

    def columns(self) -> Array:
        return (self.table - self.centre[:, None]) * self.gain[:, None]

    def pick(self, rows: Pick) -> "Scaled":
        return Scaled(rows(self.table, 1), self.centre, self.gain)


def _products(table: Array, rows: Array) -> Array:
    """Without the barrier XLA may swap the operands, and repack the table at every call."""
    return jax.lax.optimization_barrier(dot(table, rows))


def summed_squares(table: Array, rows: Array) -> Array:
    """Σ rows_i·x_i² for each column. A large table's squares are never written out all at once."""
    width = max(1, BLOCK_CELLS // table.shape[1])
    if width >= len(table):
        return _products(table**2, rows)

    def with_block(number: Array, sums: Array) -> Array:
        first = jnp.minimum(number * width, len(table) - width)  # the last two blocks overlap
        found = _products(block_of(first, width)(table, 0) ** 2, rows)
        return jax.lax.dynamic_update_slice_in_dim(sums, found, first, 0)

    blank = jnp.zeros(len(table), jnp.result_type(table, rows))
    return jax.lax.fori_loop(0, math.ceil(len(table) / width), with_block, blank)


def _gram(table: Array, rows: Array) -> Array:
    return dot(table * rows[None, :], table.T)


@pytree
class OwnTable(Scaled):
    """A table that no other fit shares, with a copy for `gram`s that are summed in float32."""

    coarse: Array | None  # None where the table itself is in float32

    @classmethod
    def of(cls, X: Array) -> "OwnTable":
        # XLA vectorises the work that makes X through this gather, but not through a `vstack`.
        columns = np.arange(X.shape[1] + 1)
        table = jnp.where((columns == columns[-1])[:, None], 1, X.T[columns.clip(max=columns[-2])])
        zeros = jnp.zeros(len(table), X.dtype)
        coarse = None if X.dtype == jnp.float32 else table.astype(jnp.float32)
        return OwnTable(table=table, centre=zeros, gain=zeros + 1, coarse=coarse)

    def _table_gram(self, rows: Array) -> Array:
        if self.coarse is not None and rows.dtype == jnp.float32:
            return _gram(self.coarse, rows)
        return _gram(self.table, rows)


@pytree
class Paired(Scaled):
    """A design that keeps each row's x_i·x_j, j ≤ i, so that a batch of `gram`s is one product."""

    pairs: dict[str, Array]  # for each dtype in which they may be summed

    def _table_gram(self, rows: Array) -> Array:
        return from_triangle(_products(self.pairs[rows.dtype.name], rows), len(self.gain))

    def grams(self, rows: Array, dtype: DTypeLike) -> Array:
        return jax.vmap(lambda weights: self.gram(weights, dtype))(rows)

    def pick(self, rows: Pick) -> "Paired":
        pairs = {dtype: rows(pairs, 1) for dtype, pairs in self.pairs.items()}
        return Paired(table=rows(self.table, 1), centre=self.centre, gain=self.gain, pairs=pairs)


def pair_products(table: np.ndarray) -> dict[str, Any]:
    """The products that `Paired` keeps, in the table's precision and in float32."""
    size, rows = table.shape
    pairs = buffers.aligned((size * (size + 1) // 2, rows), table.dtype)
    for i, with_column in enumerate(np.split(pairs, np.cumsum(np.arange(1, size)))):
        np.multiply(table[: i + 1], table[i], out=with_column)
    if table.dtype == np.float32:
        return {"float32": pairs}
    coarse = buffers.aligned(pairs.shape, np.float32)
    largest = np.finfo(np.float32).max  # an infinity would spoil even the fits that omit its row
    pairs.clip(-largest, largest, out=coarse, casting="same_kind")
    return {"float32": coarse, pairs.dtype.name: pairs}


@pytree
class _Wrapper(Design):
    inner: Design

    @property
    def gain(self) -> Array:  # type: ignore[override]
        return self.inner.gain

    def rescaled(self, factor: Array) -> Self:
        return dataclasses.replace(self, inner=self.inner.rescaled(factor))

    def scaled(self, centre: Array, gain: Array) -> Self:
        return dataclasses.replace(self, inner=self.inner.scaled(centre, gain))


@pytree
class Signed(_Wrapper):
    """Each row's features times its sign, which is how Sy-De noise leaves the table shared."""

    sign: Array  # (rows,), in small integers
    # Unlike the gain it is the same in all lanes, and so can choose a branch.
    has_intercept: Array | None = None

    def rescaled(self, factor: Array) -> Self:
        with_one = factor[-1] != 0 if self.has_intercept is None else self.has_intercept
        return dataclasses.replace(super().rescaled(factor), has_intercept=with_one)

    def scores(self, coefficients: Array) -> Array:
        unsigned = self.inner.scores(coefficients * ~self.is_intercept)
        return self.sign * unsigned + coefficients[-1] * self.gain[-1]

    def project(self, rows: Array) -> Array:
        signed = self.inner.project(rows * self.sign)
        return jnp.where(self.is_intercept, rows.sum() * self.gain[-1], signed)

    def gram(self, rows: Array, dtype: DTypeLike) -> Array:
        # Signs cancel between two features, but not between a feature and the intercept.
        with_one = True if self.has_intercept is None else self.has_intercept
        edge = jax.lax.cond(with_one, lambda: self.project(rows), lambda: 0 * self.gain)
        edge, last = edge * self.gain[-1], self.is_intercept
        gram = jnp.where(last[None, :], edge[:, None], self.inner.gram(rows, dtype))
        return jnp.where(last[:, None], edge[None, :], gram)

    def gram_diagonal(self, rows: Array) -> Array:
        return self.inner.gram_diagonal(rows)

    def columns(self) -> Array:
        return self.inner.columns() * jnp.where(self.is_intercept[:, None], 1, self.sign[None, :])

    def pick(self, rows: Pick) -> "Signed":
        return Signed(self.inner.pick(rows), rows(self.sign, 0), self.has_intercept)


@pytree
class Subset(_Wrapper):
    """Some rows of a shared table, to be scored. Scoring all is quicker than copying these."""

    index: Array | np.ndarray

    def scores(self, coefficients: Array) -> Array:
        return take(self.inner.scores(coefficients), self.index)

    def columns(self) -> Array:
        return take(self.inner.columns(), self.index)


def take(array: Array, index: Array | np.ndarray) -> Array:
    """Along the last axis, which holds the rows."""
    return array.at[..., index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def block_of(first: Array, length: int) -> Pick:
    return lambda array, axis: jax.lax.dynamic_slice_in_dim(
        array, first, length, axis, allow_negative_indices=False
    )
