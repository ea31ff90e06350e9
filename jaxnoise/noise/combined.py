"""Several noises as one, and the text that names any noise."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import Requirement
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import PLUS, build, format_spec, parse_spec
from jaxnoise.core.pytree import pytree, replace
from jaxnoise.core.rows import Rows
from jaxnoise.noise.attributes import AsyIn
from jaxnoise.noise.base import Changes, Corrupted, DrawsBy, ExactNoise, Noise, Standardisation
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.distribution import FeatureErrors, Variables
from jaxnoise.noise.features import ColumnNoise
from jaxnoise.noise.labels import LabelNoise
from jaxnoise.noise.named import NOISES
from jaxnoise.noise.user_noise import NoiseFunction, from_function

NoiseLike = Noise | str | NoiseFunction


def get(noise: NoiseLike) -> Noise:
    """The noise that a name or a function stands for.

    Parameters follow a colon, and `+` joins any number of noises: `asy-in:p=0.12/0.23`,
    `additive:sd=0.5,features=age/income`, `uniform:p=0.1+sy-de:p=0.2`.
    """
    if isinstance(noise, Noise):
        return noise
    if callable(noise):
        return from_function(noise)
    if not isinstance(noise, str):
        raise ValueError(f"A noise is a name, a jn.noise object or a function; got {noise!r}.")
    return functools.reduce(Combined, [build("noise", part, NOISES) for part in PLUS.split(noise)])


def completed(noise: NoiseLike, values: Mapping[str, Any]) -> Noise:
    """`get`, for a name that may lack options which only these values supply."""

    def with_values(part: str) -> str:
        name, written = parse_spec(part)
        accepted = inspect.signature(NOISES[name]).parameters if name in NOISES else ()
        return format_spec(name, written | {k: v for k, v in values.items() if k in accepted})

    if isinstance(noise, str) and values:
        return get("+".join(map(with_values, PLUS.split(noise))))
    return get(noise)


def as_list(given: object) -> list[Any]:
    """One noise or several, as they were given: `get` checks each."""
    return list(given) if isinstance(given, list | tuple) else [given]


@pytree
class Combined(ExactNoise):
    """Any number of noises, each with draws of its own; `a + b` makes one too.

    The labels flip first, going by the clean features. A sweep's rate is the mean of the parts'
    rates. If they have their own, those give the proportions. It is exact if every part is.
    """

    members: tuple[Any, ...]

    def __init__(self, labels: NoiseLike, attributes: NoiseLike, *others: NoiseLike) -> None:
        parts = (part for noise in (labels, attributes, *others) for part in get(noise).parts)
        vars(self)["members"] = tuple(sorted(parts, key=lambda part: part.order))
        if not self.has_rate and any(part.stated_rate is not None for part in self.parts):
            raise ValueError("Give a rate to every part of a combined noise, or to none.")

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.members

    def _each(self, change: Callable[[Any], Noise]) -> "Combined":
        return replace(self, members=tuple(map(change, self.parts)))

    @property
    def name(self) -> str:  # type: ignore[override]
        return "+".join(part.name for part in self.parts)

    @property
    def spec(self) -> str:
        return "+".join(part.spec for part in self.parts)

    @property
    def changes(self) -> Changes:  # type: ignore[override]
        return max((part.changes for part in self.parts), key=["labels", "signs", "table"].index)

    @property
    def draws_by(self) -> DrawsBy:  # type: ignore[override]
        return "row" if all(part.draws_by == "row" for part in self.parts) else "position"

    @property
    def rowwise(self) -> bool:  # type: ignore[override]
        return all(part.rowwise for part in self.parts)

    @property
    def needs_boundary(self) -> bool:  # type: ignore[override]
        return any(part.needs_boundary for part in self.parts)

    @property
    def relabels(self) -> bool:  # type: ignore[override]
        return any(part.relabels for part in self.parts)

    @property
    def changes_labels(self) -> bool:  # type: ignore[override]
        return any(part.changes_labels for part in self.parts)

    @property
    def set_by_rate(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(option for part in self.parts for option in part.set_by_rate)

    @property
    def known_rates(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset[str]().union(*(part.known_rates for part in self.parts))

    @property
    def units(self) -> str:  # type: ignore[override]
        return " ".join(dict.fromkeys(part.units for part in self.parts if part.units))

    @property
    def has_rate(self) -> bool:
        return all(part.has_rate for part in self.parts)

    @property
    def stated_rate(self) -> float | None:
        rates = [part.stated_rate for part in self.parts]
        return None if None in rates else sum(rates) / len(rates)

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for part in self.parts for key, value in part.options.items()}

    def with_options(self, **values: Any) -> Noise:
        def of(part: Noise) -> Noise:
            return part.with_options(**{key: values[key] for key in values.keys() & part.options})

        return Combined(*map(of, self.parts))

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        for part in self.parts:
            yield from part.requirements(rows)

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        mean = self.stated_rate
        if mean is None and self.has_rate:  # the proportions depend on the rows
            return
        for part in self.parts:
            part.check_rate(rate * part.stated_rate / mean if mean else rate, class_shares)

    def bind(self, columns: Columns) -> Noise:
        """Of several noises on columns, each takes those that suit it unless it names its own."""
        several = sum(isinstance(part, ColumnNoise) for part in self.parts) > 1
        suited = self._each(
            lambda part: part.suited(columns) if isinstance(part, ColumnNoise) else part
        )
        return (suited if several else self)._each(lambda part: part.bind(columns))

    def standardised(self, scale: Standardisation) -> Noise:
        return self._each(lambda part: part.standardised(scale))

    def after(self, training: Rows) -> Noise:
        return self._each(lambda part: part.after(training))

    def _proportions(self, rows: Rows) -> list[Array]:
        """Each part's rate, as a multiple of their mean."""
        if not self.has_rate:
            return [jnp.ones((), rows.dtype)] * len(self.parts)
        own = [part.calibrated(rows, None).expected_rate(rows) for part in self.parts]
        return [len(own) * rate / jnp.maximum(sum(own), 1e-30) for rate in own]

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        rates = iter([] if rate is None else [rate * share for share in self._proportions(rows)])
        return self._each(lambda part: part.calibrated(rows, next(rates, None)))

    def expected_rate(self, rows: Rows) -> Array:
        return jnp.mean(jnp.array([part.expected_rate(rows) for part in self.parts]))

    def highest_rate(self, rows: Rows) -> float:
        shares = zip(self.parts, map(float, self._proportions(rows)), strict=True)
        limits = [part.highest_rate(rows) / share for part, share in shares if share > 0]
        return min(limits, default=math.nan)

    def relabelled(self, rows: Rows) -> Rows:
        return functools.reduce(lambda rows, part: part.relabelled(rows), self.parts, rows)

    def draw_shape(self, rows: int, features: int, classes: Labels) -> tuple[int, ...]:
        """Each part takes its own columns, so that a row's draws do not depend on other rows."""
        shapes = (part.draw_shape(rows, features, classes) for part in self.parts)
        return rows, sum(math.prod(shape[1:]) for shape in shapes)

    def _with_draws(self, draws: Array, rows: Rows) -> Iterator[tuple[Noise, Array]]:
        first = 0
        for part in self.parts:
            shape = part.draw_shape(*rows.shape, rows.classes)
            own = draws[:, first : (first := first + math.prod(shape[1:]))]
            yield part, own.ravel()[: math.prod(shape)].reshape(shape)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        """`flipped` marks the rows whose label or features changed."""
        noisy, struck, rates = rows, jnp.zeros(rows.count, bool), []
        for part, own in self._with_draws(draws, rows):
            if isinstance(part, LabelNoise):
                drawn = part.apply(own, noisy)
                noisy = noisy.with_labels(drawn.y)
            else:  # it sees the true labels, and a user's function may change some of them too
                drawn = part.apply(own, noisy.with_labels(rows.y))
                y = jnp.where(drawn.y != rows.y, drawn.y, noisy.y)
                noisy = noisy.with_features(drawn.X).with_labels(y)
                struck |= drawn.flipped.reshape(rows.count, -1).any(1)
            rates.append(drawn.realized_rate)
        return Corrupted(
            X=noisy.X,
            y=noisy.y,
            flipped=struck | (noisy.y != rows.y),
            realized_rate=jnp.mean(jnp.array(rates)),
        )

    def row_signs(self, draws: Array, rows: Rows) -> Array:
        signs = (part.row_signs(own, rows) for part, own in self._with_draws(draws, rows))
        return functools.reduce(jnp.multiply, signs)

    def label_probabilities(self, rows: Rows) -> Array:
        first, *later = [part for part in self.parts if part.changes_labels] or self.parts[:1]
        if not all(isinstance(part, ExactNoise) for part in later):
            return cast(Array, None)
        chances = first.label_probabilities(rows)
        for part in later:
            each = (rows.with_labels(jnp.full(rows.count, code)) for code in rows.classes.codes)
            onward = jnp.stack([part.label_probabilities(from_class) for from_class in each])
            chances = jnp.sum(chances[:, None, :] * onward, axis=0)
        return chances

    def feature_errors(self, features: int) -> FeatureErrors:
        errors = (part.feature_errors(features) for part in self.parts)
        return functools.reduce(FeatureErrors.then, errors)

    def variables(self, points: Array) -> Variables:
        """A column that is listed alone and in a one-hot variable must not flip alone."""
        found = {variable for part in self.parts for variable in part.variables(points)}
        one_hot = [j for variable in found if len(variable) > 1 for j in variable]
        for part in self.parts:
            if isinstance(part, AsyIn) and np.asarray(part.shares)[one_hot].any():
                raise ValueError(
                    "asy-in and categorical noise on the same one-hot columns have no exact "
                    "distribution here: give each its own features, or use a sweep."
                )
        return tuple(sorted(v for v in found if len(v) > 1 or v[0] not in one_hot))
