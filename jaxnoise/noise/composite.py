"""Noises made of other things: of text, of two noises, and of a user's own function."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from jax.typing import ArrayLike

from jaxnoise.core.checks import check_range
from jaxnoise.core.names import build, name_of
from jaxnoise.core.pytree import delegated, static
from jaxnoise.core.user_function import Traced, numeric_defaults, traced_partial, with_keywords
from jaxnoise.noise.base import Corrupted, Noise, mean_over
from jaxnoise.noise.named import NOISES
from jaxnoise.noise.own_rate import OfOwnFunction
from jaxnoise.noise.rows import Columns, Training

PLUS = re.compile(r"\+(?=\s*[A-Za-z])")  # between two names, and not in 1e+3

NoiseFunction = Callable[[Array, Array, Array, Array], tuple[Array, Array]]
NoiseLike = Noise | str | NoiseFunction


def get(noise: NoiseLike) -> Noise:
    """The noise that a name or a function stands for.

    Parameters follow a colon, and `+` joins a label noise to an attribute noise:
    `asy-in:p=0.12/0.23`, `boundary-laplace:lam=0.3`, `uniform:p=0.1+sy-de:p=0.2`.
    """
    if isinstance(noise, Noise):
        return noise
    if callable(noise):
        return from_function(noise)
    if not isinstance(noise, str):
        raise ValueError(f"A noise is a name, a jn.noise object or a function; got {noise!r}.")
    parts = [build("noise", part, NOISES) for part in PLUS.split(noise)]
    return functools.reduce(Combined, parts)


def as_list(given: object) -> list[Any]:
    """One noise or several, as they were given: `get` checks each."""
    return list(given) if isinstance(given, list | tuple) else [given]


def from_function(
    function: NoiseFunction, *, rate: float | None = None, name: str | None = None
) -> Noise:
    """A noise from a JAX function `function(key, X, y, rate)` that returns the noisy `(X, y)`.

    `rate` is what the function gets unless a study gives `rates`, and `name` what tables call it.
    It can only be sampled, so it has no exact risk, verdict or forecast; see `from_probability`.
    """
    check_range("rate", rate, 0, 1)
    return Custom(function, name or name_of(function), rate)


@dataclass(frozen=True)
class Combined(Noise):
    """Label noise and attribute noise together, drawn independently from the clean rows.

    A sweep's rate is the mean of the two rates. If both have their own, those give the proportions.
    """

    labels: Noise
    attributes: Noise

    classes, needs_boundary = delegated("labels", "classes", "needs_boundary")
    true_labels, wrong_labels = delegated("labels", "true_labels", "wrong_labels")
    (flip_probability,) = delegated("labels", "flip_probability")
    changes, draws_by, units = delegated("attributes", "changes", "draws_by", "units")
    feature_rates, variables = delegated("attributes", "feature_rates", "variables")
    distribution, centres = delegated("attributes", "distribution", "centres")

    def __post_init__(self) -> None:
        parts = sorted(map(get, self.parts), key=lambda part: part.changes != "labels")
        nested = any(isinstance(part, Combined) for part in parts)
        if nested or parts[0].changes != "labels" or parts[1].changes == "labels":
            raise ValueError("Combine one label noise with one attribute noise.")
        vars(self).update(labels=parts[0], attributes=parts[1])
        if not self.has_rate and any(part.written_rate is not None for part in parts):
            raise ValueError("Give a rate to both parts of a combined noise, or to neither.")

    @property
    def parts(self) -> tuple[Noise, Noise]:
        return self.labels, self.attributes

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.labels.name}+{self.attributes.name}"

    @property
    def spec(self) -> str:
        return f"{self.labels.spec}+{self.attributes.spec}"

    @property
    def rowwise(self) -> bool:  # type: ignore[override]
        return self.labels.rowwise and self.attributes.rowwise

    @property
    def has_rate(self) -> bool:  # type: ignore[override]
        return self.labels.has_rate and self.attributes.has_rate

    @property
    def has_law(self) -> bool:  # type: ignore[override]
        return self.labels.has_law and self.attributes.has_law

    @property
    def written_rate(self) -> float | None:
        a, b = (part.written_rate for part in self.parts)
        return None if a is None or b is None else (a + b) / 2

    @property
    def tells(self) -> frozenset[str]:
        return self.labels.tells | self.attributes.tells

    @property
    def options(self) -> dict[str, ArrayLike | None]:
        return self.labels.options | self.attributes.options

    def with_options(self, **values: object) -> Noise:
        def of(part: Noise) -> Noise:
            return part.with_options(**{key: values[key] for key in values.keys() & part.options})

        return Combined(*map(of, self.parts))

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        return Combined(*(part.for_classes(classes, labels) for part in self.parts))

    def traced(self, rows: int, features: int) -> Noise:
        return Combined(*(part.traced(rows, features) for part in self.parts))

    def bind(self, columns: Columns) -> Noise:
        return Combined(*(part.bind(columns) for part in self.parts))

    def checked(self, rows: Training, columns: Columns) -> Noise:
        return Combined(*(part.checked(rows, columns) for part in self.parts))

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        mean = self.written_rate
        for part in self.parts:
            part.check_rate(rate * (part.written_rate or 0) / mean if mean else rate, y)

    def is_valid(self, rows: Training) -> Array:
        return self.labels.is_valid(rows) & self.attributes.is_valid(rows)

    def _shares(self, rows: Training) -> list[Array]:
        """Each part's rate, as a multiple of their mean."""
        if not self.has_rate:
            return [jnp.ones((), rows.X.dtype)] * 2
        own = [part.calibrated(rows, None).expected_rate(rows) for part in self.parts]
        return [2 * rate / jnp.maximum(sum(own), 1e-30) for rate in own]

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        a, b = (None, None) if rate is None else (rate * share for share in self._shares(rows))
        return Combined(self.labels.calibrated(rows, a), self.attributes.calibrated(rows, b))

    def expected_rate(self, rows: Training) -> Array:
        return (self.labels.expected_rate(rows) + self.attributes.expected_rate(rows)) / 2

    def highest_rate(self, rows: Training) -> float:
        shares = zip(self.parts, map(float, self._shares(rows)), strict=True)
        limits = [part.highest_rate(rows) / share for part, share in shares if share > 0]
        return min(limits, default=math.nan)

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        """The labels take the first columns, so that a row's draws do not depend on the others."""
        return rows, sum(math.prod(part.draw_shape(rows, features)[1:]) for part in self.parts)

    def _label_draws(self, draws: Array, X: Array) -> Array:
        shape = self.labels.draw_shape(*X.shape)
        return draws[:, : math.prod(shape[1:])].reshape(shape)

    def _attribute_draws(self, draws: Array, X: Array) -> Array:
        shape = self.attributes.draw_shape(*X.shape)
        return draws[:, -math.prod(shape[1:]) :].ravel()[: math.prod(shape)].reshape(shape)

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        """`flipped` marks the rows whose label or features changed."""
        labels = self.labels.apply(self._label_draws(draws, X), X, y, weights)
        features = self.attributes.apply(self._attribute_draws(draws, X), X, y, weights)
        flipped = labels.flipped | features.flipped.reshape(len(X), -1).any(1)
        rate = (labels.realized_rate + features.realized_rate) / 2
        return Corrupted(features.X, labels.y, flipped, rate)

    def row_signs(self, draws: Array, X: Array) -> Array:
        return self.attributes.row_signs(self._attribute_draws(draws, X), X)


@dataclass(frozen=True)
class Custom(OfOwnFunction):
    """A user's `function(key, X, y, rate)`. Its two draws are the seed of its key."""

    function: NoiseFunction = static()  # noqa: RUF009
    name: str = static()
    rate: Any = None

    @property
    def options(self) -> dict[str, ArrayLike | None]:
        return numeric_defaults(self.function, 4)

    def with_options(self, **values: object) -> Noise:
        return _HeldCustom(with_keywords(self.function, 4, values), self.name, self.rate)

    def traced(self, rows: int, features: int) -> Noise:
        return self.with_options().traced(rows, features)

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return (2,)

    def sample(self, key: Array, X: Array, y: Array) -> Corrupted:
        result = self.function(key, X, y, self.rate)
        shapes = [jnp.shape(part) for part in result[:2]] if isinstance(result, tuple) else None
        if shapes != [X.shape, y.shape]:
            raise ValueError(
                f"The noise {self.name} must return (X, y) in the shapes it was given."
            )
        noisy, labels = result[:2]
        flipped = (labels != y) | jnp.any(noisy != X, axis=1)
        rate = flipped.mean(dtype=X.dtype)
        return Corrupted(noisy.astype(X.dtype), labels.astype(y.dtype), flipped, rate)

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        bits = jax.lax.bitcast_convert_type(draws, jnp.uint32)
        noisy = self.sample(jax.random.wrap_key_data(bits, impl="threefry2x32"), X, y)
        return noisy._replace(realized_rate=mean_over(weights, noisy.flipped))


@dataclass(frozen=True)
class _HeldCustom(Custom):
    """Its function is a pytree, so that the values of its options are data."""

    function: Partial | Traced = dataclasses.field()

    def traced(self, rows: int, features: int) -> Noise:
        if isinstance(self.function, Traced):
            return self
        probe = functools.partial(_probe, self.name, rows, features)
        return dataclasses.replace(self, function=traced_partial(self.function, probe))


def _probe(name: str, rows: int, features: int, function: NoiseFunction) -> Corrupted:
    noise, X = Custom(function, name, jnp.ones(())), jnp.ones((rows, features))
    return noise.sample(jax.random.key(0), X, X[:, 0])
