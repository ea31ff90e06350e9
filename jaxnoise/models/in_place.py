"""The design of one fit on a table that is too large to rearrange."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxnoise.models.design import Design, Pick, dot

CACHED_ENTRIES = 25_000


class InPlace(NamedTuple):
    """A `Design` that reads X as it was given. Its column of ones is implied."""

    X: Array  # (rows, features)
    centre: Array  # (features,)
    gain: Array  # (features + 1,)
    coarse: Array | None = None  # the centred and scaled X in float32, which is read twice as fast
    squares: Array | None = None  # the squares of that

    @property
    def block(self) -> int:
        """A block stays in the cache between its two products, so a step reads memory once."""
        return max(1, CACHED_ENTRIES // len(self.gain))

    def pick(self, rows: Pick) -> "InPlace":
        return InPlace(rows(self.X, 0), self.centre, self.gain)

    def with_coarse(self) -> "InPlace":
        coarse = self._scaled().astype(jnp.float32)
        return self._replace(coarse=coarse, squares=coarse**2)

    def rough(self) -> "InPlace":
        if self.coarse is None:
            return self
        return InPlace(self.coarse, 0 * self.centre, jnp.sign(self.gain), None, self.squares)

    def _scaled(self) -> Array:
        return (self.X - self.centre[None, :]) * self.gain[None, :-1]

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        offset = scaled[-1] - jnp.sum(self.centre * scaled[:-1])
        return dot(self.X, scaled[:-1].astype(self.X.dtype)).astype(offset.dtype) + offset

    def project(self, rows: Array) -> Array:
        sums, total = dot(rows.astype(self.X.dtype), self.X).astype(rows.dtype), rows.sum()
        return jnp.append(sums - self.centre * total, total) * self.gain

    def gram(self, rows: Array, coarse: Array | None = None) -> Array:
        table = jnp.hstack([self._scaled(), jnp.full((len(rows), 1), self.gain[-1])])
        return dot(table.T, rows[:, None] * table)

    def gram_diagonal(self, rows: Array) -> Array:
        squares = self._scaled() ** 2 if self.squares is None else self.squares
        sums = dot(rows.astype(squares.dtype), squares).astype(rows.dtype)
        return jnp.append(sums, rows.sum() * self.gain[-1])


AnyDesign = Design | InPlace
