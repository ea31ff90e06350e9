"""Noise on the features."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import (
    Requirement,
    array_module,
    as_floats,
    check_range,
    concrete,
    is_traced,
)
from jaxnoise.core.keywords import switch
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.noise.base import (
    Corrupted,
    ExactNoise,
    Noise,
    Order,
    OwnRate,
    SingleRate,
    Standardisation,
)
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.distribution import FeatureErrors, Variables, one_hot

_SMALL_CUBE = 2**10


class FeatureNoise(Noise):
    """A noise that leaves the labels alone."""

    rowwise = True
    changes_labels = False
    known_rates = frozenset[str]()

    def label_chances(self, rows: Rows) -> Array:
        return jnp.asarray(rows.classes.one_hot(rows.y), rows.dtype)


@pytree
class SyDe(SingleRate, FeatureNoise, ExactNoise):
    """Symmetric dependent noise: with probability `p`, all of a row's features change sign."""

    p: Any = None

    name = "sy-de"
    ignores_features = True
    changes = "signs"
    order = Order.SIGNS
    draws_by = "row"

    def row_signs(self, draws: Array, rows: Rows) -> Array:
        return jnp.where(draws < self.p, -1, 1).astype(rows.dtype)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        signs = self.row_signs(draws, rows)
        return Corrupted(signs[:, None] * rows.X, rows.y, signs < 0, rows.mean(signs < 0))

    def feature_errors(self, features: int) -> FeatureErrors:
        return FeatureErrors(negation=self.p)


@pytree
class ColumnNoise(OwnRate, FeatureNoise):
    """A noise that strikes each of some columns alone, with a draw for each cell.

    Its own rate is one number, one for each of `features` or of all the features, or a mapping from
    columns to theirs. A study's rate is the mean over the columns that it touches.
    """

    _: KW_ONLY
    features: Any = static(None)  # columns, by name or position
    # Set by `bind`: each feature's share in a mean over the chosen columns, or 0 if it is spared.
    # These are data, so that other columns compile nothing.
    shares: Any = dataclasses.field(default=None, init=False, repr=False)

    suits = "any"  # the kind of column that it can strike, for messages

    def __post_init__(self) -> None:
        rate, features = self.own_rate, self.features
        if isinstance(rate, Mapping):
            if features is not None or not rate:
                raise ValueError(
                    f"Give {self.name} a mapping of its columns or features, not both."
                )
            rate, features = list(rate.values()), list(rate)
        if features is not None:
            listed: list[Any] = [features] if isinstance(features, str | Real) else list(features)
            features = tuple(f if isinstance(f, str) else int(f) for f in listed)
            if not features:
                raise ValueError(f"Give {self.name} at least one column in features.")
        vars(self).update({self.rate_field: rate, "features": features})
        super().__post_init__()
        if isinstance(rate, list | tuple):
            numbers = concrete(rate)
            rate = jnp.asarray(rate) if numbers is None else numbers.astype(float)
            vars(self)[self.rate_field] = rate
        if np.ndim(rate) > 1:
            raise ValueError(
                f"{self.name} has rates of shape {np.shape(rate)}; pass a list of noises."
            )

    @property
    def options(self) -> dict[str, Any]:
        return {self.rate_field: self.own_rate, "features": self.features}

    def can_strike(self, columns: Columns) -> np.ndarray:
        """Whether it suits each feature."""
        return np.ones(len(columns.names), bool)

    def by_default(self, columns: Columns) -> np.ndarray:
        """The features that it strikes where none are named."""
        return self.can_strike(columns)

    def variable_of(self, columns: Columns) -> np.ndarray:
        """A number for each feature, equal for those that are struck together."""
        return np.arange(len(columns.names))

    def suited(self, columns: Columns) -> "ColumnNoise":
        """With all that it can strike as its `features`, if it has one rate and names none."""
        suited = np.flatnonzero(self.can_strike(columns) & self.by_default(columns)).tolist()
        named = self.features is not None or np.size(self.own_rate) > 1 or self.shares is not None
        return self if named or not suited else replace(self, features=tuple(suited))

    def only(self, column: str, columns: Columns) -> Noise | None:
        """Bound to this one of the columns that it strikes, at its rate; None if it spares it."""
        whole, features = (
            self.suited(columns).bind(columns),
            columns.positions(column),
        )
        shares = whole.shares * np.isin(np.arange(len(whole.shares)), features)
        return replace(whole, shares=shares) if shares.any() else None

    def bind(self, columns: Columns) -> Self:
        if self.shares is not None:
            return self
        variable, rate = self.variable_of(columns), self.own_rate
        if self.features is None:
            if np.size(rate) not in (1, len(variable)):
                raise ValueError(
                    f"{self.name} has {np.size(rate)} rates for {len(variable)} features."
                )
            chosen = self.by_default(columns)
        else:
            listed_as = self._listed_as(columns, variable)
            chosen = listed_as >= 0
            if np.size(rate) > 1:
                rate = rate[listed_as] * chosen
        if np.size(rate) > 1 and (numbers := concrete(rate)) is not None:
            chosen = chosen & (numbers > 0) if numbers.any() else chosen & self.can_strike(columns)
        if not (chosen & self.can_strike(columns)).any() and self.features is None:
            raise ValueError(
                f"{self.name} noise needs {self.suits} columns, and these are not {self.suits}: "
                f"{columns.listed(~self.can_strike(columns))}."
            )
        # The zeros of traced rates cannot be seen, so `requirements` judges those.
        if (unsuited := chosen & ~self.can_strike(columns)).any() and not is_traced(rate):
            raise ValueError(
                f"{self.name} noise needs {self.suits} columns, but these are not {self.suits}: "
                f"{columns.listed(unsuited)}. Name the others in features, or use another noise."
            )
        sizes = np.bincount(variable)[variable]
        rate = rate.reshape(()) if np.shape(rate) == (1,) else rate
        return replace(self, features=None, shares=chosen / sizes, **{self.rate_field: rate})

    def _listed_as(self, columns: Columns, variable: np.ndarray) -> np.ndarray:
        """For each feature, the position in `features` of the column that it codes, or -1."""
        if np.size(self.own_rate) not in (1, len(self.features)):
            raise ValueError(
                f"{self.name} has {np.size(self.own_rate)} rates for {len(self.features)} features."
            )
        listed_as = np.full(len(variable), -1)
        for position, column in enumerate(self.features):
            listed_as[np.isin(variable, variable[columns.positions(column)])] = position
        return listed_as

    @property
    def column_rates(self) -> Any:
        """Of each feature, once it is bound."""
        xp = array_module((self.own_rate, self.shares))
        return xp.where(self.shares > 0, self.own_rate, 0.0)

    def _mean(self, values: Any) -> Any:
        """Of a value for each feature, over the columns that it touches."""
        xp = array_module((values, self.own_rate, self.shares))
        touched = self.shares * (self.own_rate > 0 if np.ndim(self.own_rate) else 1)
        return xp.sum(touched * values) / xp.maximum(touched.sum(), 1e-30)

    @property
    def stated_rate(self) -> float | None:
        numbers = concrete(self.own_rate)
        if numbers is None or not numbers.ndim:
            return super().stated_rate
        if self.shares is None:
            return float(numbers[numbers > 0].mean()) if numbers.any() else 0.0
        return float(self._mean(numbers))

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        check_range(f"A rate of {self.name} noise", rate, 0, self.most)
        own = self.own_rate
        if np.ndim(own) and rate * own.max() > self.most * self._mean(own) + 1e-12:
            raise ValueError(
                f"{self.name} noise in these proportions cannot reach rate {rate:g}: "
                "one feature would have to change more than always."
            )

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        if rate is not None and np.ndim(self.own_rate):
            rate = self.own_rate * rate / jnp.maximum(self._mean(self.own_rate), 1e-30)
        return super().calibrated(rows, rate)

    def expected_rate(self, rows: Rows) -> Array:
        # A mixture can scale a chance beyond 1. A study then sees that its rate was not reached.
        own = array_module(self.own_rate).minimum(self.own_rate, self.most)
        return as_floats(self._mean(own) if np.ndim(own) else own)

    def highest_rate(self, rows: Rows) -> float:
        own = self.own_rate
        return float(self._mean(own) / own.max() / 2) if np.ndim(own) else 0.5

    def draw_shape(self, rows: int, features: int, classes: Labels) -> tuple[int, ...]:
        return rows, features

    def realized(self, rows: Rows, struck: Array) -> Array:
        """The share of cells `struck`, in the rows with weight and the columns that it touches."""
        counted = rows.weights > 0
        counts = (struck.T & counted[None, :]).sum(1, dtype=jnp.int32).astype(rows.dtype)
        return self._mean(counts / counted.sum(dtype=rows.dtype)).astype(rows.dtype)

    def _are_signs(self, rows: Rows) -> Requirement:
        xp = array_module((rows.X, self.own_rate, self.shares))
        signs = (xp.abs(xp.asarray(rows.X)) == 1).all(0)
        return Requirement(
            ((self.column_rates == 0) | signs).all(), f"{self.name} noise needs ±1 columns."
        )


@pytree
class AsyIn(ColumnNoise, ExactNoise):
    """Asymmetric independent noise: each ±1 feature j changes sign alone, with probability p_j.

    `p` is one rate, one for each feature, or a mapping from columns to their rates. `features`
    chooses columns by name or position; by default it strikes them all.
    """

    p: Any = None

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
        return Corrupted(noisy, rows.y, flipped.T, self.realized(rows, flipped.T))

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

    sd: Any = None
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
        realized = self._mean(deviations) if np.ndim(self.sd) else self._mean(deviations**2) ** 0.5
        return Corrupted(rows.X + shift, rows.y, shift != 0, realized.astype(rows.dtype))

    def feature_errors(self, features: int) -> FeatureErrors:
        return FeatureErrors(sd=as_floats(self.column_rates))


@pytree
class _VariableNoise(ColumnNoise):
    """It strikes the one-hot columns of a categorical variable together."""

    p: Any = None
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
            jnp.where(flipped, replaced, X), rows.y, flipped, self.realized(rows, flipped)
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
        return Corrupted(X, rows.y, blank, self.realized(rows, blank))
