"""What the noises on features share: the choice of columns, and a rate for each."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import (
    Requirement,
    array_module,
    as_floats,
    check_range,
    concrete,
    is_traced,
)
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import ColumnName
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.noise.base import (
    Noise,
    OwnRate,
)
from jaxnoise.noise.columns import Columns

# One rate, one for each column in order, or a mapping from columns to theirs.
ColumnRates: TypeAlias = ArrayLike | Sequence[float] | Mapping[ColumnName, float] | None


class FeatureNoise(Noise):
    """A noise that leaves the labels alone."""

    rowwise = True
    changes_labels = False
    known_rates = frozenset[str]()

    def label_probabilities(self, rows: Rows) -> Array:
        return jnp.asarray(rows.classes.one_hot(rows.y), rows.dtype)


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
        """This noise on all that it can strike, if it has one rate and names no `features`."""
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
        """Each feature's rate, (features,), once the noise is bound."""
        xp = array_module((self.own_rate, self.shares))
        return xp.where(self.shares > 0, self.own_rate, 0.0)

    def _mean(self, values: Any) -> Any:
        """The mean of a value for each feature, over the columns that the noise touches."""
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
