"""The noises on features: of signs, amounts, categories and gaps."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import (
    Requirement,
    as_floats,
    concrete,
)
from jaxnoise.core.keywords import switch
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import Rate
from jaxnoise.noise.base import (
    Corrupted,
    ExactNoise,
    Noise,
    Order,
    SingleRate,
    Standardisation,
)
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.distribution import FeatureErrors, Variables, one_hot
from jaxnoise.noise.features import ColumnNoise, ColumnRates, FeatureNoise

_SMALL_CUBE = 2**10


@pytree
class SyDe(SingleRate, FeatureNoise, ExactNoise):
    """Symmetric dependent noise: with probability `p`, all of a row's features change sign."""

    p: Rate = None

    name = "sy-de"
    ignores_features = True
    changes = "signs"
    order = Order.SIGNS
    draws_by = "row"

    def row_signs(self, draws: Array, rows: Rows) -> Array:
        return jnp.where(draws < self.own_rate, -1, 1).astype(rows.dtype)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        signs = self.row_signs(draws, rows)
        return Corrupted(
            X=signs[:, None] * rows.X,
            y=rows.y,
            flipped=signs < 0,
            realized_rate=rows.mean(signs < 0),
        )

    def feature_errors(self, features: int) -> FeatureErrors:
        return FeatureErrors(negation=self.own_rate)


@pytree
class AsyIn(ColumnNoise, ExactNoise):
    """Asymmetric independent noise: each ±1 feature j changes sign alone, with probability p_j.

    `p` is one rate, one for each feature, or a mapping from columns to their rates. `features`
    chooses columns by name or position; by default it strikes them all.
    """

    p: ColumnRates = None

    name = "asy-in"
    order = Order.LEVELS
    can_be_denoised = True
    suits = "binary"
    known_rates = frozenset({"features"})

    def can_strike(self, columns: Columns) -> np.ndarray:
        return np.array(columns.binary)

    def by_default(self, columns: Columns) -> np.ndarray:
        return np.ones(len(columns.names), bool)

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield from super().requirements(rows)
        if rows is not None:
            yield self._are_signs(rows)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        # A study holds its tables and draws column by column, so these transposes cancel.
        flipped, X = self.column_rates[:, None] > draws.T, rows.X.T
        noisy = jnp.where(flipped, -X, X).T
        return Corrupted(
            X=noisy, y=rows.y, flipped=flipped.T, realized_rate=self.realized(rows, flipped.T)
        )

    def feature_errors(self, features: int) -> FeatureErrors:
        rates = as_floats(self.column_rates)
        return FeatureErrors(off=rates, on=rates)

    def variables(self, points: Array) -> Variables:
        """A small cube is listed whole, so that a rate of 0 does not compile again."""
        (rows, features), values = points.shape, concrete(points)
        rates, shares = (
            concrete(self.column_rates if self.has_rate else None),
            concrete(self.shares),
        )
        flips = np.broadcast_to(True if shares is None else shares > 0, features)
        flips = flips if rates is None else rates > 0
        if values is not None:
            binary = (np.abs(values) == 1).all(0)
            small = 2**features <= max(_SMALL_CUBE, rows * 2 ** int(flips.sum()))
            flips = binary if binary.all() and small else binary & flips
        return tuple((int(column),) for column in np.flatnonzero(flips))


@pytree
class Additive(ColumnNoise, ExactNoise):
    """Adds normal noise of standard deviation `sd` to the `features` listed, by default all.

    A study takes the continuous ones by default, and measures `sd`, which is its rate, in their
    training deviations. A mapping from columns to deviations, or `own_units=True`, gives it in each
    column's own units instead.
    """

    sd: ColumnRates = None
    _: KW_ONLY
    own_units: bool = static(False)

    name = "additive"
    order = Order.AMOUNTS
    can_be_denoised = True
    suits = "continuous"
    rate_field = "sd"
    most = math.inf
    units = (
        "Additive noise's sd is in the features' own units here; a sweep measures it in each "
        "feature's standard deviations."
    )

    def __post_init__(self) -> None:
        vars(self)["own_units"] = switch("own_units", self.own_units) or isinstance(
            self.sd, Mapping
        )
        super().__post_init__()

    @property
    def stated_rate(self) -> float | None:
        return None if self.own_units else super().stated_rate

    def by_default(self, columns: Columns) -> np.ndarray:
        return ~np.array(columns.binary) if columns.in_study else self.can_strike(columns)

    def bind(self, columns: Columns) -> Self:
        if self.features is None and not self.by_default(columns).any():
            raise ValueError("Additive noise needs a continuous feature; all of these are binary.")
        return super().bind(columns)

    def standardised(self, scale: Standardisation) -> Noise:
        if not (self.own_units and self.has_rate):
            return self
        return replace(self, sd=self.column_rates * scale.gain, own_units=False)

    def highest_rate(self, rows: Rows) -> float:
        return math.inf

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        normal = jax.scipy.special.ndtri(jnp.maximum(draws, 2.0**-25))
        shift = (self.column_rates[None, :] * normal).astype(rows.dtype)
        deviations = jnp.sqrt(jnp.sum(rows.weights[:, None] * shift**2, 0) / rows.weights.sum())
        # The mean over columns, as for the expected rate, or if they are alike their pooled one.
        realized = (
            self._mean(deviations) if np.ndim(self.own_rate) else self._mean(deviations**2) ** 0.5
        )
        return Corrupted(
            X=rows.X + shift,
            y=rows.y,
            flipped=shift != 0,
            realized_rate=realized.astype(rows.dtype),
        )

    def feature_errors(self, features: int) -> FeatureErrors:
        return FeatureErrors(sd=as_floats(self.column_rates))


@pytree
class _VariableNoise(ColumnNoise):
    """A noise that strikes the one-hot columns of a categorical variable together."""

    p: ColumnRates = None
    _: KW_ONLY
    groups: tuple[int, ...] | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups is not None:
            vars(self)["groups"] = tuple(int(group) for group in np.ravel(self.groups))

    def _groups_of(self, columns: Columns) -> tuple[int, ...]:
        groups = self.groups or columns.groups or tuple(range(len(columns.names)))
        if len(groups) != len(columns.names):
            raise ValueError(
                f"{self.name} noise has {len(groups)} groups for {len(columns.names)} features."
            )
        return groups

    def variable_of(self, columns: Columns) -> np.ndarray:
        return _variables(self._groups_of(columns))

    def bind(self, columns: Columns) -> Self:
        return replace(super().bind(columns), groups=self._groups_of(columns))

    @property
    def together(self) -> np.ndarray:
        """(features, features): whether two columns code one variable."""
        variable = _variables(self.groups or ())
        return variable[:, None] == variable[None, :]

    def struck(self, draws: Array) -> Array:
        """(rows, features). A variable's first draw says whether it is struck."""
        return draws[:, self.together.argmax(1)] < self.column_rates[None, :]


def _variables(groups: Sequence[int]) -> np.ndarray:
    """A continuous column is a variable of its own."""
    own = max(groups) + 1 + np.arange(len(groups))
    return np.where(np.array(groups) < 0, own, groups)


@pytree
class Categorical(_VariableNoise, ExactNoise):
    """With probability `p`, each categorical variable takes one of its other levels at random.

    `p` is one rate or a mapping from columns to theirs, and `features` chooses columns. `groups`
    gives each column's variable: the ±1 one-hot columns of one variable share a number, a binary
    column has its own, and -1 leaves a column alone. A study fills it in.
    """

    name = "categorical"
    order = Order.LEVELS
    can_be_denoised = True
    suits = "categorical"

    def can_strike(self, columns: Columns) -> np.ndarray:
        return (np.array(self._groups_of(columns)) >= 0) & columns.binary

    def by_default(self, columns: Columns) -> np.ndarray:
        return np.array(self._groups_of(columns)) >= 0

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield from super().requirements(rows)
        if rows is not None:
            yield self._are_signs(rows)

    @property
    def known_rates(self) -> frozenset[str]:  # type: ignore[override]
        """A binary variable flips as under Asy-In; one-hot columns do not flip independently."""
        binary = (self.together.sum(1) == 1) & (self.shares > 0)
        return frozenset({"features"} if binary.any() else ())

    def feature_errors(self, features: int) -> FeatureErrors:
        rates = as_floats(self.column_rates)
        return FeatureErrors(off=rates, on=rates / np.maximum(self.together.sum(1) - 1, 1))

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        """A variable's last draw says to which level it goes."""
        X, together, flipped = rows.X, self.together, self.struck(draws)
        levels, level = together.sum(1)[None, :], np.tril(together, -1).sum(1)[None, :]
        last = len(together) - 1 - together[:, ::-1].argmax(1)
        current = jnp.matmul((X > 0) * level.astype(X.dtype), together.astype(X.dtype))
        other = (current + 1 + jnp.floor(draws[:, last] * (levels - 1))) % levels
        replaced = jnp.where(levels == 1, -X, jnp.where(other == level, 1, -1))
        return Corrupted(
            X=jnp.where(flipped, replaced, X),
            y=rows.y,
            flipped=flipped,
            realized_rate=self.realized(rows, flipped),
        )

    def variables(self, points: Array) -> Variables:
        shares, values = concrete(self.shares), concrete(points)
        exposed = np.array(self.groups) >= 0 if shares is None else shares > 0
        found = sorted({tuple(np.flatnonzero(row).tolist()) for row in self.together[exposed]})
        for columns in found:
            if values is not None and not one_hot(values, (columns,)):
                raise ValueError(
                    f"Categorical noise needs ±1 or one-hot columns; {list(columns)} are not."
                )
        return tuple(found)


@pytree
class Missing(_VariableNoise):
    """Blanks each cell with probability `p`, and fills it from the training rows that remain.

    A continuous column gets their mean, and a categorical or ±1 one their commonest level. `p` is
    one rate or a mapping from columns to theirs, and `features` chooses columns.
    """

    _: KW_ONLY
    binary: tuple[bool, ...] = dataclasses.field(
        default=(), init=False, repr=False, metadata={"static": True}
    )
    fill: Array | None = dataclasses.field(default=None, init=False, repr=False)

    name = "missing"
    order = Order.GAPS

    def bind(self, columns: Columns) -> Self:
        return replace(super().bind(columns), binary=columns.binary)

    def after(self, training: Rows) -> Noise:
        """Filling leaves a column's mean, and its commonest level, as they were."""
        weights = jnp.broadcast_to(training.weights[:, None], training.X.shape)
        return replace(self, fill=self._typical(training.X, weights))

    def _typical(self, X: Array, weights: Array) -> Array:
        total = weights.sum(0)
        means = jnp.sum(jnp.where(weights > 0, weights * X, 0), 0) / jnp.where(total > 0, total, 1)
        together = self.together
        commonest = jnp.where(together, means[None, :], -jnp.inf).argmax(1) == np.arange(len(means))
        level = jnp.where(together.sum(1) == 1, means >= 0, commonest)
        signs = np.array(self.binary) & (jnp.abs(X[0]) == 1)
        return jnp.where(signs, jnp.where(level, 1, -1), means).astype(X.dtype)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        blank, fill = self.struck(draws), self.fill
        if fill is None:
            fill = self._typical(rows.X, rows.weights[:, None] * ~blank)
        X = jnp.where(blank, fill[None, :], rows.X)
        return Corrupted(X=X, y=rows.y, flipped=blank, realized_rate=self.realized(rows, blank))
