"""A data set's table as its fits share it, and each fit's standardisation of it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxnoise.core import buffers
from jaxnoise.core.blocks import blocks
from jaxnoise.core.design import Paired, Scaled, dot, pair_products, summed_squares
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.engine.lanes import Shared, lanewise
from jaxnoise.linear.conditioning import SAMPLE, bulk

PAIRS_BYTES = 256e6
BLOCK_ROWS = 256  # taken at a time, so that working on a large table takes no copy of it


@pytree
class Scaler:
    """Standardises the continuous columns on each fit's own training rows.

    The table holds (X - origin)·unit, whose bulk is near 1 in size. That only guards the precision.
    """

    origin: np.ndarray
    unit: np.ndarray
    continuous: np.ndarray
    any_continuous: bool = static()

    @classmethod
    def of(cls, X: np.ndarray, continuous: np.ndarray, features: int = 0) -> "Scaler":
        """Padded to this many features, if X has fewer."""
        centre, spread = bulk(X[np.linspace(0, len(X) - 1, SAMPLE).astype(int)], np)
        origin = np.where(continuous, centre, 0)
        if len(sparse := np.flatnonzero(continuous & (spread == 0))):
            sizes = (
                np.abs(X[rows, sparse] - origin[sparse]).sum(0)
                for rows in blocks(len(X), BLOCK_ROWS)
            )
            spread[sparse] = sum(sizes) / len(X)
        unit = 1 / np.where(continuous & (spread > 0), spread, 1)
        spare = (0, max(0, features - X.shape[1]))
        origin, unit = np.pad(origin, spare), np.pad(unit, spare, constant_values=1)
        return cls(
            origin=origin,
            unit=unit,
            continuous=np.pad(continuous, spare),
            any_continuous=bool(continuous.any()),
        )

    def design(self, X: np.ndarray, dtype: DTypeLike, rows: int = 0) -> Scaled:
        """X in the table's units. Zeros pad it to more rows and features."""
        count, features = X.shape
        table = buffers.aligned((len(self.unit) + 1, max(rows, count)), dtype)
        table[features:] = table[:, count:] = 0
        for block in blocks(len(X), BLOCK_ROWS):
            table[:features, block] = ((X[block] - self.origin[:features]) * self.unit[:features]).T
        table[-1, :count] = 1
        return unscaled(table)

    def standardised(self, train: Rows) -> Rows:
        """A batch of lanes, each standardised on its own training rows. No table is copied."""
        centre, gain, smallest = _scaling(Shared(self), train.design, train.label_weights)
        return replace(train, design=train.design.scaled(centre, gain), smallest_scale=smallest)

    def fitted(self, design: Scaled, weights: Array) -> tuple[Array, Array]:
        """The centre and gain that standardise the table on the rows with these weights."""
        if not self.any_continuous:
            return design.centre, design.gain
        share = weights / jnp.maximum(weights.sum(), 1)
        mean, square = dot(design.table, share), summed_squares(design.table, share)
        variance = square - mean**2
        constant = variance <= 100 * jnp.finfo(mean.dtype).eps * square
        gain = jnp.where(constant, 0, jax.lax.rsqrt(variance))
        gain = jnp.where(jnp.isfinite(square), gain, jnp.nan)  # or a column would silently drop out
        scaled = jnp.append(self.continuous, False)
        return jnp.where(scaled, mean, 0), jnp.where(scaled, gain, 1)

    def in_own_units(self, centre: Array, gain: Array) -> tuple[Array, Array]:
        """The same standardisation, of the data's own columns."""
        own = self.origin + centre[:-1] / self.unit, gain[:-1] * self.unit
        return own[0].astype(gain.dtype), own[1].astype(gain.dtype)


@lanewise
def _scaling(scaler: Scaler, design: Scaled, weights: Array) -> tuple[Array, Array, Array]:
    centre, gain = scaler.fitted(design, weights.sum(0))
    return centre, gain, jnp.where(gain > 0, gain, 1).min()


def shared(design: Scaled) -> Scaled:
    """The design with its arrays marked, so that each lane can get its own centre and gain."""
    marked: dict[str, Any] = {name: Shared(array) for name, array in vars(design).items()}
    return dataclasses.replace(design, **marked)


def standardised(X: np.ndarray, continuous: np.ndarray) -> np.ndarray:
    """X, standardised on all its rows."""
    table = np.asarray(Scaler.of(X, continuous).design(X, float).table)[:-1].T
    spread = table.std(0)
    return np.where(continuous, (table - table.mean(0)) / np.where(spread > 0, spread, 1), table)


def two_valued(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which columns hold two values; and the centre and spread that make those ±1, else 0 and 1."""
    low, high = X.min(0), X.max(0)
    binary = ((low == X) | (high == X)).all(0) & (low < high)
    return binary, np.where(binary, (low + high) / 2, 0), np.where(binary, (high - low) / 2, 1)


def design_of(X: np.ndarray, dtype: DTypeLike, rows: int = 0) -> Scaled:
    """X as it stands, padded with zeros to this many rows."""
    return Scaler.of(X, np.zeros(X.shape[1], bool)).design(X, dtype, rows)


def unscaled(table: Any) -> Scaled:
    zeros: Any = np.zeros(len(table), table.dtype)
    return Scaled(table, zeros, zeros + 1)


def with_pairs(design: Scaled) -> Scaled:
    """The design with its shortcut to curvatures, if that is small enough to keep."""
    if design.table.nbytes * len(design.table) / 2 > PAIRS_BYTES:
        return design
    return Paired(**vars(design), pairs=pair_products(np.asarray(design.table)))
