"""The design of one fit on a table that is too large to transpose."""

import dataclasses

import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from jaxnoise.core.design import Design, Pick, dot
from jaxnoise.core.pytree import pytree


@pytree
class InPlace(Design):
    """x = (X - centre)·gain, read row by row as it was given. The column of ones is implied."""

    X: Array  # (rows, features)
    centre: Array  # (features,)
    gain: Array  # (features + 1,)

    def _centred(self) -> Array:
        """Taken off after a product instead, a large centre would leave only rounding error."""
        return self.X - self.centre[None, :]

    def _scaled(self) -> Array:
        return self._centred() * self.gain[None, :-1]

    def scores(self, coefficients: Array) -> Array:
        scaled = coefficients * self.gain
        products = dot(self._centred(), scaled[:-1].astype(self.X.dtype))
        return products.astype(scaled.dtype) + scaled[-1]

    def project(self, rows: Array) -> Array:
        sums = dot(rows.astype(self.X.dtype), self._centred()).astype(rows.dtype)
        return jnp.append(sums, rows.sum()) * self.gain

    def gram(self, rows: Array, dtype: DTypeLike) -> Array:
        table = jnp.hstack([self._scaled(), jnp.full((len(rows), 1), self.gain[-1])])
        return dot(table.T, rows[:, None] * table)

    def gram_diagonal(self, rows: Array) -> Array:
        return jnp.append(dot(rows, self._scaled() ** 2), rows.sum() * self.gain[-1])

    def pick(self, rows: Pick) -> "InPlace":
        return InPlace(rows(self.X, 0), self.centre, self.gain)

    def for_many_products(self, weights: Array) -> "Copied":
        centred = jnp.where(weights[:, None] == 0, 0, self._centred())
        coarse = (centred * self.gain[None, :-1]).astype(jnp.float32)
        return Copied(
            X=centred, centre=self.centre, gain=self.gain, coarse=coarse, squares=coarse**2
        )


@pytree
class Copied(InPlace):
    """A centred X, with the copies that pay where the table is multiplied again and again."""

    coarse: Array  # the scaled X in float32, which is read twice as fast
    squares: Array

    def _centred(self) -> Array:
        return self.X

    def gram_diagonal(self, rows: Array) -> Array:
        sums = dot(rows.astype(self.squares.dtype), self.squares).astype(rows.dtype)
        return jnp.append(sums, rows.sum() * self.gain[-1])

    def in_float32(self) -> "Copied":
        return dataclasses.replace(self, X=self.coarse, gain=jnp.sign(self.gain))
