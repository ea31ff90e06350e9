"""Noise on the features."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import as_floats, check_range, check_single, concrete
from jaxnoise.core.pytree import static
from jaxnoise.noise import law
from jaxnoise.noise.base import Corrupted, Noise, mean_over, within
from jaxnoise.noise.law import Centres, Distribution, Variables
from jaxnoise.noise.own_rate import OneRate, OwnRate
from jaxnoise.noise.rows import Columns, Training

_SMALL_CUBE = 2**10


class AttributeNoise(Noise):
    """A noise that leaves the labels alone and, by default, takes a draw for each cell."""

    rowwise = True
    tells = frozenset[str]()

    def flip_probability(self, X: Array, y: Array) -> Array:
        return jnp.zeros(len(X), X.dtype)

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return rows, features


@dataclass(frozen=True)
class SyDe(OneRate, AttributeNoise):
    """Symmetric dependent noise: with probability `p`, all of a row's features change sign."""

    name = "sy-de"
    ignores_features = True
    changes = "signs"
    draws_by = "row"
    has_law = True
    tells = frozenset[str]()

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return (rows,)

    def row_signs(self, draws: Array, X: Array) -> Array:
        return jnp.where(draws < self.p, -1, 1).astype(X.dtype)

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        signs = self.row_signs(draws, X)
        return Corrupted(signs[:, None] * X, y, signs < 0, mean_over(weights, signs < 0))

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        points, mass, _ = clean
        p = jnp.asarray(self.p, mass.dtype)
        return Distribution(jnp.vstack([points, -points]), jnp.vstack([(1 - p) * mass, p * mass]))


@dataclass(frozen=True)
class AsyIn(OneRate, AttributeNoise):
    """Asymmetric independent noise: each ±1 feature j changes sign alone, with probability p_j.

    `p` is one rate for all features, or one for each.
    """

    name = "asy-in"
    tells = frozenset({"features"})
    has_law = True

    def __post_init__(self) -> None:
        check_range("The asy-in rate", self.p, 0, 1)
        if isinstance(self.p, list | tuple):
            numbers = concrete(self.p)
            vars(self)["p"] = jnp.asarray(self.p) if numbers is None else numbers.astype(float)

    def _check_count(self, features: int) -> None:
        if np.ndim(self.p) > 1:
            raise ValueError(f"Asy-In has rates of shape {self.p.shape}; pass a list of noises.")
        if np.size(self.p) not in (1, features):
            raise ValueError(f"Asy-In has {np.size(self.p)} rates for {features} features.")

    def _refuse_other_columns(self, columns: Columns, exposed: np.ndarray | bool) -> None:
        refused = np.array(columns.names)[exposed & ~np.array(columns.binary)].tolist()
        if refused:
            listed = ", ".join(map(repr, refused[:8])) + (", ..." if len(refused) > 8 else "")
            raise ValueError(
                f"Asy-In flips binary (±1) features, but these columns are not binary: {listed}. "
                "Give them a rate of 0, or use sy-de or additive noise."
            )

    def bind(self, columns: Columns) -> Noise:
        self._check_count(len(columns.names))
        self._refuse_other_columns(columns, np.size(self.p) == 1 or np.asarray(self.p) > 0)
        return self

    def checked(self, rows: Training, columns: Columns) -> Noise:
        self._check_count(len(columns.names))
        return self if concrete(self.p) is None else self.bind(columns)

    def is_valid(self, rows: Training) -> Array:
        spared = self.feature_rates(rows.X.shape[1]) == 0
        return within(self.p, 0, 1) & jnp.all(spared | jnp.all(jnp.abs(rows.X) == 1, axis=0))

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        super().check_rate(rate, y)
        p = np.asarray(self.p)
        if p.size > 1 and rate > p.mean() / max(p.max(), 1e-30) + 1e-12:
            raise ValueError(
                f"Asy-In in these proportions cannot reach rate {rate:g}: "
                "one feature would have to flip more than always."
            )

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        if rate is not None and np.size(self.p) > 1:
            rate = self.p * rate / jnp.maximum(self.p.mean(), 1e-30)
        return super().calibrated(rows, rate)

    def expected_rate(self, rows: Training) -> Array:
        return self.feature_rates(rows.X.shape[1]).mean()

    def highest_rate(self, rows: Training) -> float:
        return 0.5 if np.size(self.p) == 1 else float(jnp.mean(self.p) / jnp.max(self.p) / 2)

    def feature_rates(self, features: int) -> Array:
        self._check_count(features)
        return jnp.broadcast_to(as_floats(self.p), (features,))

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        features = X.shape[1]
        flipped = draws < self.feature_rates(features)[None, :]
        counts = jnp.matmul(jnp.ones(features, jnp.float32), flipped.T.astype(jnp.float32))
        rate = mean_over(weights, counts) / features
        return Corrupted(jnp.where(flipped, -X, X), y, flipped, rate)

    def variables(self, points: Array) -> Variables:
        """A small cube is listed whole, so that a rate of 0 does not compile again."""
        (rows, features), rates, values = points.shape, concrete(self.p), concrete(points)
        flips = np.ones(features, bool) if rates is None else np.broadcast_to(rates > 0, features)
        if values is not None:
            binary = (np.abs(values) == 1).all(0)
            small = 2**features <= max(_SMALL_CUBE, rows * 2 ** int(flips.sum()))
            flips = binary if binary.all() and small else binary & flips
        return tuple((int(column),) for column in np.flatnonzero(flips))

    def _rates(self, points: Array) -> Array:
        return self.feature_rates(points.shape[1]).astype(points.dtype)

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        return law.lattice(clean, self._rates(clean.points), variables)

    def centres(self, clean: Distribution, variables: Variables) -> Centres:
        return law.lattice_centres(clean, self._rates(clean.points), variables)


@dataclass(frozen=True)
class Additive(OwnRate, AttributeNoise):
    """Adds normal noise of standard deviation `sd` to the `features` listed, by default all.

    A study takes the continuous ones, in units of their training deviation; its rate is `sd`.
    """

    sd: Any = None
    _: KW_ONLY
    features: tuple[int, ...] | None = static(None)
    name = "additive"
    rate_field = "sd"
    has_law = True
    units = (
        "Additive noise's sd is in the features' own units here; a sweep measures it in each "
        "feature's standard deviations."
    )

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

    def bind(self, columns: Columns) -> Noise:
        continuous = tuple(j for j, binary in enumerate(columns.binary) if not binary)
        if not (self.features or continuous):
            raise ValueError("Additive noise needs a continuous feature; all of these are binary.")
        return replace(self, features=self.features or continuous)

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        check_range("A rate of additive noise", rate)

    def is_valid(self, rows: Training) -> Array:
        return within(self.sd, 0)

    def highest_rate(self, rows: Training) -> float:
        return math.inf

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        exposed = self._exposed(X.shape[1])
        normal = jax.scipy.special.ndtri(jnp.maximum(draws, 2.0**-25))
        shift = (self.sd * normal * exposed[None, :]).astype(X.dtype)
        deviation = jnp.sqrt(mean_over(weights, jnp.sum(shift**2, axis=1)) / int(exposed.sum()))
        return Corrupted(X + shift, y, shift != 0, deviation)

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        spread = jnp.where(self._exposed(clean.points.shape[1]), self.sd, 0)
        return clean._replace(spread=spread.astype(clean.points.dtype))


@dataclass(frozen=True)
class Categorical(OneRate, AttributeNoise):
    """With probability `p`, each categorical variable takes one of its other levels at random.

    `groups` gives each column's variable: the ±1 one-hot columns of one variable share a number,
    a binary column has its own, and -1 leaves a column alone. A study fills it in.
    """

    _: KW_ONLY
    groups: tuple[int, ...] | None = static(None)
    name = "categorical"
    has_law = True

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

    def bind(self, columns: Columns) -> "Categorical":
        groups = self.groups or columns.groups
        if max(groups) < 0:
            raise ValueError("Categorical noise needs a categorical feature; these are continuous.")
        return replace(self, groups=groups)

    def checked(self, rows: Training, columns: Columns) -> Noise:
        noise = self.bind(columns) if columns.groups else self
        _, exposed = noise._layout(len(columns.names))
        if not np.array(columns.binary)[exposed].all():
            raise ValueError("Categorical noise needs ±1 columns; give the others the group -1.")
        return noise

    def is_valid(self, rows: Training) -> Array:
        _, exposed = self._layout(rows.X.shape[1])
        return within(self.p, 0, 1) & jnp.all(jnp.abs(rows.X[:, exposed]) == 1)

    @property
    def tells(self) -> frozenset[str]:  # type: ignore[override]
        binary = self.groups is None or any(
            self.groups.count(g) == 1 for g in self.groups if g >= 0
        )
        return frozenset({"features"} if binary else ())

    def feature_rates(self, features: int) -> Array:
        """A binary variable flips as under Asy-In; one-hot columns do not flip independently."""
        together, exposed = self._layout(features)
        return jnp.where(exposed & (together.sum(1) == 1), self.p, 0)

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        """A variable's first draw says whether it changes, and its last to which level."""
        together, exposed = self._layout(X.shape[1])
        levels, level = together.sum(1)[None, :], np.tril(together, -1).sum(1)[None, :]
        first, last = together.argmax(1), len(exposed) - 1 - together[:, ::-1].argmax(1)
        flipped = (draws[:, first] < self.p) & exposed[None, :]
        current = jnp.matmul((X > 0) * level.astype(X.dtype), together.astype(X.dtype))
        other = (current + 1 + jnp.floor(draws[:, last] * (levels - 1))) % levels
        replaced = jnp.where(levels == 1, -X, jnp.where(other == level, 1, -1))
        changed = flipped[:, np.unique(first[exposed])].mean(1, dtype=weights.dtype)
        return Corrupted(jnp.where(flipped, replaced, X), y, flipped, mean_over(weights, changed))

    def variables(self, points: Array) -> Variables:
        together, exposed = self._layout(points.shape[1])
        found = sorted({tuple(np.flatnonzero(row).tolist()) for row in together[exposed]})
        values = concrete(points)
        for columns in found:
            if values is not None and not law.one_hot(values, (columns,)):
                raise ValueError(
                    f"Categorical noise needs ±1 or one-hot columns; {list(columns)} are not."
                )
        return tuple(found)

    def _rates(self, points: Array) -> Array:
        return jnp.where(self._layout(points.shape[1])[1], self.p, 0).astype(points.dtype)

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        return law.lattice(clean, self._rates(clean.points), variables)

    def centres(self, clean: Distribution, variables: Variables) -> Centres:
        return law.lattice_centres(clean, self._rates(clean.points), variables)
