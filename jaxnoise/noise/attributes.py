"""Noise on the features."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._checks import as_floats, check_range, check_single, concrete
from jaxnoise._pytree import pytree, static
from jaxnoise.noise.base import Changed, Columns, Noise, Training, mean_over, written
from jaxnoise.noise.labels import OneRate


@pytree
class SyDe(OneRate):
    """Symmetric dependent noise: with probability `p`, all of a row's features change sign."""

    name = "sy-de"
    effect = "signs"

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        signs = self.row_signs(draws, X)
        return Changed(signs[:, None] * X, y, signs < 0)

    def row_signs(self, draws: Array, X: Array) -> Array:
        return jnp.where(draws < self.p, -1, 1).astype(X.dtype)


class _PerCell(Noise):
    effect = "table"

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return rows, features


@pytree
class AsyIn(_PerCell):
    """Asymmetric independent noise: each ±1 feature j changes sign alone, with probability p_j.

    `p` is one rate for all features, or one for each.
    """

    p: Any = None
    name = "asy-in"

    def __post_init__(self) -> None:
        check_range("The asy-in rate", self.p, 0, 1)
        if isinstance(self.p, list | tuple):
            numbers = concrete(self.p)
            vars(self)["p"] = jnp.asarray(self.p) if numbers is None else numbers.astype(float)

    def _check_count(self, features: int) -> None:
        if np.size(self.p) not in (1, features):
            raise ValueError(f"Asy-In has {np.size(self.p)} rates for {features} features.")

    def feature_rates(self, features: int) -> Array:
        self._check_count(features)
        return jnp.broadcast_to(as_floats(self.p), (features,))

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        flipped = draws < self.feature_rates(X.shape[1])[None, :]
        return Changed(jnp.where(flipped, -X, X), y, flipped)

    def own_rate(self) -> float | None:
        return written(self.p)

    def expected_rate(self, rows: Training) -> Array:
        return self.feature_rates(rows.X.shape[1]).mean()

    def bind(self, columns: Columns) -> Noise:
        self._check_count(len(columns.names))
        exposed = np.broadcast_to(np.size(self.p) == 1 or self.p > 0, len(columns.names))
        refused = np.array(columns.names)[exposed & ~np.array(columns.binary)].tolist()
        if refused:
            listed = ", ".join(map(repr, refused[:8])) + (", ..." if len(refused) > 8 else "")
            raise ValueError(
                f"Asy-In flips binary (±1) features, but these columns are not binary: {listed}. "
                "Give them a rate of 0, or use sy-de or additive noise."
            )
        return self

    def check_sample(self, X: Any, y: Any) -> None:
        super().check_sample(X, y)
        values = concrete(X)
        if values is not None and concrete(self.p) is not None:
            names = tuple(map(str, getattr(X, "columns", range(values.shape[1]))))
            self.bind(Columns(names, tuple((np.abs(values) == 1).all(0)), ()))

    def check_rate(self, rate: float, y: Any) -> None:
        super().check_rate(rate, y)
        if np.size(self.p) > 1 and rate > self.p.mean() / max(self.p.max(), 1e-30) + 1e-12:
            raise ValueError(
                f"Asy-In in these proportions cannot reach rate {rate:g}: "
                "one feature would have to flip more than always."
            )

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        if rate is None:
            return self
        if np.size(self.p) == 1:
            return AsyIn(rate)
        return AsyIn(self.p * rate / jnp.maximum(self.p.mean(), 1e-30))


@pytree
class Additive(_PerCell):
    """Adds normal noise of standard deviation `sd` to the `features` listed, by default all.

    A study takes the continuous ones, in units of their training deviation; its rate is `sd`.
    """

    sd: Any = None
    _: dataclasses.KW_ONLY
    features: tuple[int, ...] | None = static(None)
    name = "additive"

    def __post_init__(self) -> None:
        check_single(sd=self.sd)
        check_range("sd", self.sd)
        if self.features is not None:
            vars(self)["features"] = tuple(int(column) for column in np.ravel(self.features))

    def _exposed(self, features: int) -> np.ndarray:
        listed = range(features) if self.features is None else self.features
        if not set(listed) <= set(range(features)):
            raise ValueError(f"Additive noise lists features {listed} of only {features}.")
        return np.isin(np.arange(features), listed)

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        normal = jax.scipy.special.ndtri(jnp.maximum(draws, 2.0**-25))
        shift = (self.sd * normal * self._exposed(X.shape[1])[None, :]).astype(X.dtype)
        return Changed(X + shift, y, shift != 0)

    def realized_rate(self, draws: Array, X: Array, y: Array, weights: Array) -> Array:
        squares = jnp.sum((self.apply(draws, X, y).X - X) ** 2, axis=1)
        return jnp.sqrt(mean_over(weights, squares) / self._exposed(X.shape[1]).sum())

    def own_rate(self) -> float | None:
        return written(self.sd)

    def expected_rate(self, rows: Training) -> Array:
        return jnp.asarray(self.sd)

    def bind(self, columns: Columns) -> Noise:
        continuous = tuple(j for j, binary in enumerate(columns.binary) if not binary)
        if not (self.features or continuous):
            raise ValueError("Additive noise needs a continuous feature; all of these are binary.")
        return Additive(self.sd, features=self.features or continuous)

    def check_rate(self, rate: float, y: Any) -> None:
        check_range("A rate of additive noise", rate)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self if rate is None else Additive(rate, features=self.features)


@pytree
class Categorical(_PerCell, OneRate):
    """With probability `p`, each categorical variable takes one of its other levels at random.

    `groups` gives each column's variable: the ±1 one-hot columns of one variable share a number,
    a binary column has its own, and -1 leaves a column alone. A study fills it in.
    """

    _: dataclasses.KW_ONLY
    groups: tuple[int, ...] | None = static(None)
    name = "categorical"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups is not None:
            vars(self)["groups"] = tuple(int(group) for group in np.ravel(self.groups))

    def _layout(self, features: int) -> tuple[np.ndarray, np.ndarray]:
        """Which pairs of columns code one variable, and which columns are exposed."""
        groups = np.arange(features) if self.groups is None else np.array(self.groups)
        if len(groups) != features:
            raise ValueError(f"Categorical noise has {len(groups)} groups for {features} features.")
        return groups[:, None] == groups[None, :], groups >= 0

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        together, exposed = self._layout(X.shape[1])
        levels, level = together.sum(1)[None, :], np.tril(together, -1).sum(1)[None, :]
        first, last = together.argmax(1), len(exposed) - 1 - together[:, ::-1].argmax(1)
        flipped = (draws[:, first] < self.p) & exposed[None, :]
        current = jnp.matmul((X > 0) * level.astype(X.dtype), together.astype(X.dtype))
        other = (current + 1 + jnp.floor(draws[:, last] * (levels - 1))) % levels
        replaced = jnp.where(levels == 1, -X, jnp.where(other == level, 1, -1))
        return Changed(jnp.where(flipped, replaced, X), y, flipped)

    def feature_rates(self, features: int) -> Array:
        """A binary variable flips as under Asy-In; one-hot columns do not flip independently."""
        together, exposed = self._layout(features)
        return jnp.where(exposed & (together.sum(1) == 1), self.p, 0)

    def check_sample(self, X: Any, y: Any) -> None:
        super().check_sample(X, y)
        values = concrete(X)
        if values is not None and (np.abs(values[:, self._layout(values.shape[1])[1]]) != 1).any():
            raise ValueError("Categorical noise needs ±1 columns; give the others the group -1.")

    def realized_rate(self, draws: Array, X: Array, y: Array, weights: Array) -> Array:
        together, exposed = self._layout(X.shape[1])
        firsts = np.unique(together.argmax(1)[exposed])
        return mean_over(weights, (draws[:, firsts] < self.p).mean(1, dtype=weights.dtype))

    def bind(self, columns: Columns) -> Noise:
        groups = self.groups or columns.groups
        if max(groups) < 0:
            raise ValueError("Categorical noise needs a categorical feature; these are continuous.")
        return Categorical(self.p, groups=groups)
