"""A finite distribution over features and labels."""

import dataclasses
import os
from collections.abc import Hashable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.checks import (
    all_hold,
    as_floats,
    check_range,
    concrete,
    is_traced,
    nan_unless,
    within,
)
from jaxnoise.core.names import unknown
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.rows import Rows
from jaxnoise.core.storing import Storable

# The share of an error that a score of 0 counts for.
TIES = {"half": 0.5, "wrong": 1.0, "right": 0.0}


@pytree
class Population(Storable):
    """Weighted points with ±1 labels. List a point twice to give it both labels.

    It is a pytree, so it passes through `jit`, `vmap` and `grad`. Traced values that would
    otherwise be refused make the weights NaN.

    Attributes:
        points: (k, n). A flat list is k points with one feature.
        labels: (k,), each -1 or +1.
        weights: (k,), scaled to sum to 1; equal by default.
        name: What titles and reports call it.
        features: The name of each column; x1, x2, ... by default.
        ties: What a score of 0 counts as unless a call says otherwise: `half` an error, `wrong`
            or `right`.
        groups: For categorical noise, the variable that each column codes; -1 if continuous.
        notes: What was assumed in building it.
    """

    # Any nested lists or arrays are taken, and kept as NumPy's arrays or JAX's tracers.
    points: Any
    labels: Any
    weights: Any = None
    _: dataclasses.KW_ONLY
    name: str = static(default="population")
    features: tuple[str, ...] = static(default=())
    ties: str = static(default="half")
    groups: tuple[int, ...] | None = static(default=None)
    notes: tuple[str, ...] = static(default=())

    def __post_init__(self) -> None:
        points, labels = _numbers("points", self.points), _numbers("labels", self.labels)
        points = points[:, None] if points.ndim == 1 else points
        if points.ndim != 2 or not points.size:
            raise ValueError(f"points must have shape (points, features), not {points.shape}.")
        count, width = points.shape
        weights = np.ones(count, points.dtype) if self.weights is None else self.weights
        weights = _numbers("weights", weights)
        for name, column in (("labels", labels), ("weights", weights)):
            if column.shape != (count,):
                raise ValueError(f"There are {count} points, but {name} has shape {column.shape}.")
        check_range("points", points, -np.inf)
        check_range("weights", weights)
        if isinstance(labels, np.ndarray) and (np.abs(labels) != 1).any():
            raise ValueError(
                f"labels must be -1 or +1, but one is {labels[np.abs(labels) != 1][0]:g}. "
                "Population.from_data takes any two labels."
            )
        if isinstance(weights, np.ndarray) and not weights.any():
            raise ValueError("At least one weight must be above 0.")
        features = tuple(map(str, self.features)) or tuple(f"x{j + 1}" for j in range(width))
        if len(features) != width:
            raise ValueError(f"There are {len(features)} names for {width} features.")
        self.tie_rule(None)
        if not all(isinstance(part, np.ndarray) for part in (points, labels, weights)):
            weights = nan_unless(is_valid(points, labels, weights), jnp.asarray(weights))
        weights = weights / weights.sum()
        vars(self).update(points=points, labels=labels, weights=weights, features=features)

    @staticmethod
    def load(
        source: "str | os.PathLike[str] | Population",
        *,
        label: str | None = None,
        weight: str | None = None,
        positive: Hashable = None,
        **read_options: Any,
    ) -> "Population":
        """A population by name, a named data set's rows, or a file.

        The names are `example-1` to `example-3`, `case-1` to `case-4`, `and` and `long-servedio`,
        whose margin is 1/24 unless it is given, as in `long-servedio:g=1/2`.
        A file has a row for each point: its coordinates, its `label` and its `weight`. One with
        no weights is a data set, and is read by `from_data`.

        By default the label is the only column named `y`, `label`, `labels`, `class`, `target` or
        `outcome`. The weight is a column named `count`; or one named `weight`, `weights`, `mass`,
        `probability`, `prob`, `p` or `w` that sums to 1, holds fractions such as 1/3, or stands
        beside ±1 columns alone. Any other `weight`, `weights` or `mass` might be a feature, and
        must be named in `weight` or `keep`. A file of ±1 alone is taken as written too.
        """
        if isinstance(source, Population):
            return source
        # Only a name or a path needs pandas and the disk.
        from jaxnoise.data import check_keywords
        from jaxnoise.exact import sources

        check_keywords(read_options, Population.load)
        fields = sources.load(source, label, weight, positive, read_options)
        return (Sample if "size" in fields else Population)(**fields)

    @staticmethod
    def from_data(data: Any, **options: Any) -> "Population":
        """The rows of anything that `jn.datasets.load` reads, each equally likely."""
        from jaxnoise.exact import sources

        return Sample(**sources.from_data(data, options))

    def tie_rule(self, ties: str | None) -> str:
        """`ties`, or this population's own rule."""
        rule = self.ties if ties is None else ties
        if rule not in TIES:
            raise unknown("tie rule", rule, TIES)
        return rule

    def rows(self, dtype: DTypeLike) -> Rows:
        """Points, labels and weights in one precision."""
        return Rows.of(*(a.astype(dtype) for a in (self.points, self.labels, self.weights)))


@pytree
class Sample(Population):
    """A data set's rows, with what it takes to find their default boundary."""

    _: dataclasses.KW_ONLY
    size: int = static()  # the count of rows, before equal ones were merged
    boundary: tuple[float, ...] | None = static(None)  # synthetic data's own (*coef, intercept)


def is_valid(points: ArrayLike, labels: ArrayLike, weights: ArrayLike) -> Array:
    """False for the values that `Population` would refuse if they were not traced."""
    in_range = all_hold([within("points", points, -np.inf), within("weights", weights)])
    return in_range & jnp.all(jnp.abs(labels) == 1) & jnp.any(weights)


def _numbers(name: str, value: object) -> Array | np.ndarray:
    """Floats: in NumPy unless traced, so that float64 survives where JAX's default is float32."""
    if is_traced(value):
        return as_floats(jnp.asarray(value))
    try:
        numbers = concrete(value)
        numbers = np.zeros(0) if numbers is None else numbers
        return numbers.astype(np.float32 if numbers.dtype == np.float32 else np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers.") from None
