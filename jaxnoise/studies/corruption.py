"""From a batch of splits and draws to the rows that the models see, compiled."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._compiling import compiled
from jaxnoise.models.base import KnownRates
from jaxnoise.models.design import Design
from jaxnoise.noise.base import Noise, Training, mean_over
from jaxnoise.studies.batch import standardising
from jaxnoise.studies.layout import Table


class Rows(NamedTuple):
    """One side of each lane's split. `table` is shared, except for synthetic data."""

    table: Any
    index: Any  # the lane's rows of the table, or None for all of them
    y: Any
    clean_y: Any  # None unless the data has a column of true labels
    weights: Any = None
    draws: Any = None  # None for rows that stay clean

    @property
    def truth(self) -> Array:
        return self.y if self.clean_y is None else self.clean_y

    def axes(self) -> "Rows":
        return Rows(0 if self.table.ndim == 3 else None, 0, 0, 0, 0, 0)


class Side(NamedTuple):
    """Rows after the noise. The design's table is None where the shared one still serves."""

    design: Design
    y: Array


class Prepared(NamedTuple):
    train: Side
    test: Side
    rates: KnownRates
    expected_rate: Array
    realized_rate: Array


def _scaled(rows: Rows, centre: Array, gain: Array) -> Array:
    table = rows.table if rows.index is None else rows.table[rows.index]
    return ((table - centre) * gain)[:, :-1]


def _own_table(X: Array) -> Design:
    table = jnp.hstack([X, jnp.ones_like(X[:, :1])])
    return Design(table, jnp.zeros_like(table[0]), jnp.ones_like(table[0]))


def _scaling(table: Table, train: Rows) -> tuple[Array, Array]:
    values = train.table if train.index is None else train.table[train.index]
    return standardising(values, train.weights, table.continuous)


@compiled
def clean_side(table: Table, train: Rows) -> Side:
    """The clean training rows, to which the default boundary is fitted."""

    def one(train: Rows) -> Side:
        centre, gain = _scaling(table, train)
        if train.index is None:
            return Side(Design(None, centre, gain), train.truth)  # type: ignore[arg-type]
        return Side(_own_table(_scaled(train, centre, gain)), train.truth)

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
    misstate: Array,
) -> Prepared:
    """Standardise on the clean training rows, calibrate the noise on them, then apply it."""
    dtype = train.y.dtype
    noise = jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), noise)

    def one(train: Rows, test: Rows, rate: Array | None, boundary: Array) -> Prepared:
        centre, gain = jnp.zeros_like(boundary), jnp.ones_like(boundary)
        if standardise:
            centre, gain = _scaling(table, train)
        X = _scaled(train, centre, gain)
        own_units = table.origin + centre[:-1] / table.unit, gain[:-1] * table.unit
        rows = Training(X, train.y, train.weights, *own_units, (boundary[:-1], boundary[-1]))
        placed = noise.calibrated(rows, rate)
        shared = Design(None, centre, gain)  # type: ignore[arg-type]

        def corrupted(side: Rows, X: Array, share: bool) -> Side:
            noisy = placed.apply(side.draws, X, side.y)
            if not share or noise.effect == "table":
                return Side(_own_table(noisy.X.astype(dtype)), noisy.y)
            signs = placed.row_signs(side.draws, X) if noise.effect == "signs" else None
            return Side(shared._replace(sign=signs), noisy.y)

        test_X = _scaled(test, centre, gain)
        if test.draws is None:
            tested = Side(shared, placed.true_labels(test_X, test.truth))
        else:
            tested = corrupted(test, test_X, share=False)

        given, truth = placed.true_labels(X, train.y), placed.true_labels(X, train.truth)
        trained = corrupted(train, X, share=train.index is None)
        flips = placed.flip_probability(X, given, train.weights)
        if not noise.rowwise:  # a user's function has no known rates, so count its flips
            flips = (trained.y != given).astype(dtype)
        wrong = jnp.where(given == truth, flips, 1 - flips)
        rates = KnownRates(
            mean_over(train.weights * (truth > 0), wrong),
            mean_over(train.weights * (truth < 0), wrong),
            placed.feature_rates(X.shape[1]),
        )
        return Prepared(
            trained,
            tested,
            jax.tree.map(lambda true: jnp.minimum(misstate * true, 1).astype(dtype), rates),
            placed.expected_rate(rows),
            placed.realized_rate(train.draws, X, train.y, train.weights),
        )

    return jax.vmap(one, (train.axes(), test.axes(), 0, 0))(train, test, rate, boundary)
