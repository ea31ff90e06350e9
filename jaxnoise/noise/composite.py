"""Noises made of other things: two noises together, and a user's own function."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._checks import check_range
from jaxnoise._names import name_of
from jaxnoise._pytree import pytree, static
from jaxnoise.noise.base import Changed, Columns, Corrupted, Effect, Noise, Training, written


@pytree
class Combined(Noise):
    """Label noise and attribute noise together, drawn independently from the clean rows.

    A sweep's rate is the mean of the two rates. If both have their own, those give the proportions.
    """

    labels: Noise
    attributes: Noise

    def __post_init__(self) -> None:
        from jaxnoise.noise.named import get

        parts = sorted(map(get, self.parts), key=lambda part: part.effect != "labels")
        nested = any(isinstance(part, Combined) for part in parts)
        if nested or parts[0].effect != "labels" or parts[1].effect == "labels":
            raise ValueError("Combine one label noise with one attribute noise.")
        given = [part.own_rate() for part in parts]
        if None in given and any(rate is not None and math.isfinite(rate) for rate in given):
            raise ValueError("Give a rate to both parts of a combined noise, or to neither.")
        vars(self).update(labels=parts[0], attributes=parts[1])

    @property
    def parts(self) -> tuple[Noise, Noise]:
        return self.labels, self.attributes

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.labels.name}+{self.attributes.name}"

    @property
    def effect(self) -> Effect:  # type: ignore[override]
        return self.attributes.effect

    @property
    def needs_boundary(self) -> bool:  # type: ignore[override]
        return self.labels.needs_boundary

    @property
    def rowwise(self) -> bool:  # type: ignore[override]
        return self.labels.rowwise and self.attributes.rowwise

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        """The labels take the first column, so that a row's draws do not depend on the others."""
        return rows, 1 + math.prod(self.attributes.draw_shape(rows, features)[1:])

    def _shares(self, draws: Array, X: Array) -> tuple[tuple[Noise, Array], ...]:
        shape = self.attributes.draw_shape(*X.shape)
        rest = draws[:, 1:].ravel()[: math.prod(shape)].reshape(shape)
        return (self.labels, draws[:, 0]), (self.attributes, rest)

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        """`flipped` marks the rows whose label or features changed."""
        labels, features = (part.apply(share, X, y) for part, share in self._shares(draws, X))
        changed = features.flipped.reshape(len(X), -1).any(1)
        return Changed(features.X, labels.y, labels.flipped | changed)

    def row_signs(self, draws: Array, X: Array) -> Array:
        _, (part, share) = self._shares(draws, X)
        return part.row_signs(share, X)

    def true_labels(self, X: Array, y: Array) -> Array:
        return self.labels.true_labels(X, y)

    def flip_probability(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        return self.labels.flip_probability(X, y, weights)

    def feature_rates(self, features: int) -> Array:
        return self.attributes.feature_rates(features)

    def realized_rate(self, draws: Array, X: Array, y: Array, weights: Array) -> Array:
        a, b = (part.realized_rate(share, X, y, weights) for part, share in self._shares(draws, X))
        return (a + b) / 2

    def expected_rate(self, rows: Training) -> Array:
        return (self.labels.expected_rate(rows) + self.attributes.expected_rate(rows)) / 2

    def own_rate(self) -> float | None:
        a, b = (part.own_rate() for part in self.parts)
        return None if a is None or b is None else (a + b) / 2

    def bind(self, columns: Columns) -> Noise:
        return Combined(self.labels.bind(columns), self.attributes.bind(columns))

    def check_rate(self, rate: float, y: Any) -> None:
        mean = self.own_rate()
        for part in self.parts:
            part.check_rate(rate * (part.own_rate() or 0) / mean if mean and mean > 0 else rate, y)

    def check_sample(self, X: Any, y: Any) -> None:
        for part in self.parts:
            part.check_sample(X, y)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        rates = [rate, rate]
        if rate is not None and self.own_rate() is not None:
            own = [part.calibrated(rows, None).expected_rate(rows) for part in self.parts]
            rates = [2 * rate * share / jnp.maximum(sum(own), 1e-30) for share in own]
        return Combined(*(p.calibrated(rows, r) for p, r in zip(self.parts, rates, strict=True)))


@pytree
class Custom(Noise):
    """A user's `function(key, X, y, rate)`. Its two draws are the seed of its key."""

    function: Callable[..., Any] = static()
    name: str = static()
    rate: Any = None
    effect = "table"
    rowwise = False

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return (2,)

    def _call(self, key: Array, X: Array, y: Array, rate: Any) -> tuple[Array, Array]:
        result = self.function(key, X, y, rate)
        shapes = [jnp.shape(part) for part in result[:2]] if isinstance(result, tuple) else None
        if shapes != [X.shape, y.shape]:
            raise ValueError(
                f"The noise {self.name} must return (X, y) in the shapes it was given."
            )
        return result[0], result[1]

    def sample(self, key: Array, X: Array, y: Array) -> Corrupted:
        noisy, labels = self._call(key, X, y, self.rate)
        flipped = (labels != y) | jnp.any(noisy != X, axis=1)
        rate = flipped.mean(dtype=X.dtype)
        return Corrupted(noisy.astype(X.dtype), labels.astype(y.dtype), flipped, rate)

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        bits = jax.lax.bitcast_convert_type(draws, jnp.uint32)
        key = jax.random.wrap_key_data(bits, impl="threefry2x32")
        return Changed(*self.sample(key, X, y)[:3])

    def expected_rate(self, rows: Training) -> Array:
        return jnp.asarray(self.rate)

    def own_rate(self) -> float | None:
        return written(self.rate)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self if rate is None else dataclasses.replace(self, rate=rate)


def from_function(
    function: Callable[..., Any], *, rate: float | None = None, name: str | None = None
) -> Noise:
    """A noise from a JAX function `function(key, X, y, rate)` that returns the noisy `(X, y)`."""
    check_range("rate", rate, 0, 1)
    return Custom(function, name or name_of(function), rate)
