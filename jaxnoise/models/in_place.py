"""The design of one fit on a table that is too large to transpose."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxnoise.models.design import Design, Pick, dot

CACHED_ENTRIES = 25_000


class InPlace(NamedTuple):
    """A `Design` that reads X row by row, as it was given. Its column of ones is implied."""

    X: Array  # (rows, features)
    centre: Array | None  # None once X is centred
    gain: Array  # (features + 1,)
    coarse: Array | None = None  # the centred and scaled X in float32, which is read twice as fast
    squares: Array | None = None  # the squares of that

    @property
    def block(self) -> int:
        """A block stays in the cache between its two products, so a step reads memory once."""
        return max(1, CACHED_ENTRIES // len(self.gain))

    def pick(self, rows: Pick) -> "InPlace":
        return InPlace(rows(self.X, 0), self.centre, self.gain)

    def for_many_products(self) -> "InPlace":
        """With the copies that pay where the whole table is multiplied again and again."""
        coarse = self._scaled().astype(jnp.float32)
        return InPlace(self._centred(), None, self.gain, coarse, coarse**2)

    def rough(self) -> "InPlace":
        if self.coarse is None:
            return self
        return InPlace(self.coarse, None, jnp.sign(self.gain), None, self.squares)

    def _centred(self) -> Array:
        """Taken off after a product instead, a large centre would leave only rounding error."""
        return self.X if self.centre is None else self.X - self.centre[None, :]

    def _scaled(self) -> Array:
        return self._centred() * self.gain[None, :-1]

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        products = dot(self._centred(), scaled[:-1].astype(self.X.dtype))
        return products.astype(scaled.dtype) + scaled[-1]

    def project(self, rows: Array) -> Array:
        sums = dot(rows.astype(self.X.dtype), self._centred()).astype(rows.dtype)
        return jnp.append(sums, rows.sum()) * self.gain

    def gram(self, rows: Array, coarse: Array | None = None) -> Array:
        table = jnp.hstack([self._scaled(), jnp.full((len(rows), 1), self.gain[-1])])
        return dot(table.T, rows[:, None] * table)

    def gram_diagonal(self, rows: Array) -> Array:
        squares = self._scaled() ** 2 if self.squares is None else self.squares
        sums = dot(rows.astype(squares.dtype), squares).astype(rows.dtype)
        return jnp.append(sums, rows.sum() * self.gain[-1])


AnyDesign = Design | InPlace
