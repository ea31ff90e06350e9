"""From a batch of splits and draws to the rows that the models see, compiled."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._compiling import compiled
from jaxnoise.models.base import KnownRates
from jaxnoise.models.design import Design
from jaxnoise.noise.base import Noise, Training
from jaxnoise.studies.batch import standardising
from jaxnoise.studies.layout import Table


class Rows(NamedTuple):
    """One side of each lane's split. `table` is shared, or has a lane axis."""

    table: Any  # (width, rows)
    index: Any  # the lane's rows of a shared table, or None for all of them
    y: Any
    clean_y: Any  # None unless the data has a column of true labels
    weights: Any = None
    draws: Any = None  # with the rows on the last axis; None for rows that stay clean

    @property
    def truth(self) -> Array:
        return self.y if self.clean_y is None else self.clean_y

    def axes(self) -> "Rows":
        return Rows(0 if self.table.ndim == 3 else None, 0, 0, 0, 0, 0)


class Side(NamedTuple):
    """Rows after the noise. The design's table is None where the shared one still serves."""

    design: Design
    y: Array | None  # None where the noise has left the labels alone

    def labels(self, rows: Rows) -> Array:
        return rows.y if self.y is None else self.y


class Prepared(NamedTuple):
    train: Side
    test: Side
    rates: KnownRates | None
    expected_rate: Array
    realized_rate: Array


def _scaled(rows: Rows, centre: Array, gain: Array) -> Array:
    """(rows, features), as a noise takes them. XLA cancels this transposition against the next."""
    table = rows.table if rows.index is None else rows.table[:, rows.index]
    return ((table - centre[:, None]) * gain[:, None])[:-1].T


def _own_table(X: Array) -> Design:
    columns = jnp.vstack([X.T, jnp.ones((1, len(X)), X.dtype)])
    return Design(columns, jnp.zeros_like(columns[:, 0]), jnp.ones_like(columns[:, 0]))


@compiled
def clean_side(table: Table, train: Rows) -> Side:
    """The clean training rows, to which the default boundary is fitted."""

    def one(train: Rows) -> Side:
        centre, gain = standardising(train.table, train.weights, table.continuous)
        return Side(Design(None, centre, gain), train.truth)  # type: ignore[arg-type]

    return jax.vmap(one, (train.axes(),))(train)


@functools.partial(compiled, static_argnums=0)
def corrupt_lanes(
    standardise: bool,
    noise: Noise,
    table: Table,
    train: Rows,
    test: Rows,
    rate: Array | None,
    boundary: Array,
    misstate: Array | None,
) -> Prepared:
    """Standardise on the clean training rows, calibrate the noise on them, then apply it.

    Models are told the true rates times `misstate`; with None, nobody asks and none are found.
    """
    dtype = train.y.dtype
    noise = jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), noise)

    def one(train: Rows, test: Rows, rate: Array | None, boundary: Array) -> Prepared:
        centre, gain = jnp.zeros_like(boundary), jnp.ones_like(boundary)
        if standardise:
            centre, gain = standardising(train.table, train.weights, table.continuous)
        X = _scaled(train, centre, gain)
        own_units = table.origin + centre[:-1] / table.unit, gain[:-1] * table.unit
        rows = Training(X, train.y, train.weights, *own_units, (boundary[:-1], boundary[-1]))
        placed = noise.calibrated(rows, rate)
        shared = Design(None, centre, gain)  # type: ignore[arg-type]

        def corrupted(side: Rows, X: Array, share: bool) -> Side:
            noisy = placed.apply(side.draws.T, X, side.y, jnp.ones_like(side.y))
            if not share or noise.changes == "table":
                return Side(_own_table(noisy.X.astype(dtype)), noisy.y)
            signs = placed.row_signs(side.draws.T, X) if noise.changes == "signs" else None
            return Side(shared._replace(sign=signs), noisy.y)

        test_X = _scaled(test, centre, gain)
        if test.draws is None:
            tested = Side(shared, placed.true_labels(test_X, test.truth))
        else:
            tested = corrupted(test, test_X, share=False)

        trained, told = corrupted(train, X, share=True), None
        if misstate is not None:
            rates = KnownRates(*placed.true_rates(rows, trained.labels(train), train.clean_y))
            told = jax.tree.map(lambda true: jnp.minimum(misstate * true, 1).astype(dtype), rates)
        trained, tested = (
            side._replace(y=None) if side.y is rows.y else side
            for side, rows in ((trained, train), (tested, test))
        )
        realized = placed.apply(train.draws.T, X, train.y, train.weights).realized_rate
        return Prepared(trained, tested, told, placed.expected_rate(rows), realized)

    return jax.vmap(one, (train.axes(), test.axes(), 0, 0))(train, test, rate, boundary)
