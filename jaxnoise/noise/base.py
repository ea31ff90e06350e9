"""What a noise is: a way to sample corrupted rows, and for an exact one, their distribution."""

import dataclasses
import enum
import importlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement, check, check_single, concrete, within
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import Options, format_spec
from jaxnoise.core.pytree import numeric_fields, replace
from jaxnoise.core.rates import NoiseRates, mean_transition
from jaxnoise.core.rows import Rows
from jaxnoise.core.storing import Storable
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.distribution import Centres, Distribution, FeatureErrors, Variables

# What a noise changes. The first two leave the table shared between the fits of a batch.
Changes = Literal["labels", "signs", "table"]
# Whose draws are the i-th in a study: the data set's i-th row's, or the i-th training row's.
DrawsBy = Literal["row", "position"]


class Order(enum.IntEnum):
    """The order in which combined noises strike. A column flips while ±1, and is lost last."""

    LABELS = enum.auto()
    LEVELS = enum.auto()
    SIGNS = enum.auto()
    AMOUNTS = enum.auto()
    GAPS = enum.auto()
    ANYTHING = enum.auto()


class Corrupted(NamedTuple):
    """What `corrupt` returns."""

    X: Array
    y: Array
    flipped: Array  # (rows,), or (rows, features) for noise on single features
    realized_rate: Array  # on the scale of a sweep's `rates`


class Standardisation(NamedTuple):
    """How a study's columns were made: (the data's own units - centre)·gain."""

    centre: Array
    gain: Array
    boundary: Array  # the default one over those columns, as (coef, intercept) for each score


class Noise(Storable):
    """A corruption of rows, as a pure function of uniform draws. Every subclass is a pytree.

    A row changes when its draw is below its probability, so what changes at one rate changes at
    every higher rate. A noise is used in three steps: `bind` it to a table's columns on the host,
    have it `calibrated` on the training rows, and `apply` it.
    """

    name: str
    changes: Changes = "table"
    changes_labels = True
    order = Order.ANYTHING
    can_be_denoised = False  # its `feature_errors` are such as `CleanMoments` undoes
    set_by_rate: tuple[str, ...] = ()  # the options that a study's rate replaces
    draws_by: DrawsBy = "position"
    rowwise = False  # what happens to a row does not depend on which other rows are present
    ignores_features = False  # its draws and its effect hold for any number of columns
    needs_boundary = False
    relabels = False  # it has its own idea of the true labels
    known_rates = frozenset({"labels"})  # of which flips `rates` can tell: labels, features
    units = ""  # a sentence for exact results, where the rate is not a probability

    def __post_init__(self) -> None:
        check(self.requirements())

    def __add__(self, other: Any) -> "Noise":
        return _combined(self, other)

    def __radd__(self, other: Any) -> "Noise":
        return _combined(other, self)

    # As the user wrote it.

    @property
    def has_rate(self) -> bool:
        """Whether it can be applied as written, with no rate from a sweep."""
        return True

    @property
    def stated_rate(self) -> float | None:
        """Its own rate, where it has one that can be read without the rows."""
        return None

    @property
    def spec(self) -> str:
        """The text that `get` turns back into a named noise."""
        fields = (field for field in dataclasses.fields(self) if field.init)  # type: ignore[arg-type]
        options: Options = {
            field.name: tuple(value)
            if isinstance(value, tuple)
            else tuple(np.ravel(value).tolist())
            for field in fields
            if (value := getattr(self, field.name)) is not None
            and not isinstance(value, str)
            and np.any(value != field.default)
        }
        return format_spec(self.name, options)

    @property
    def parts(self) -> tuple["Noise", ...]:
        """The noises that it combines, or else itself."""
        return (self,)

    @property
    def options(self) -> dict[str, Any]:
        """What a grid may set, with the present values."""
        return numeric_fields(self)

    def with_options(self, **values: Any) -> "Noise":
        return dataclasses.replace(self, **values) if values else self  # type: ignore[type-var]

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        """What its options must satisfy; and any `rows`, for it to be applied as it is written."""
        yield from ()

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        """Refuse a study's rate that cannot be delivered on classes of these sizes."""
        if not 0 <= rate <= 1:
            raise ValueError(f"Rates must be between 0 and 1, but got {rate:g}.")

    # Fixed for a table.

    def bind(self, columns: Columns) -> "Noise":
        """This noise for these columns and classes. It refuses those that it cannot corrupt."""
        return self

    def standardised(self, scale: Standardisation) -> "Noise":
        """This noise, with what was written in the data's units converted to a study's columns."""
        return self

    def calibrated(self, rows: Rows, rate: Array | None) -> "Noise":
        """This noise fixed on these rows: scaled to `rate`, or with None as it is written."""
        raise NotImplementedError

    def after(self, training: Rows) -> "Noise":
        """This noise for the test rows of a model that is fitted to these noisy rows."""
        return self

    # What a calibrated noise does.

    def relabelled(self, rows: Rows) -> Rows:
        """The rows with the labels that it starts from, and that a classifier is scored against."""
        return rows

    def draw_shape(self, rows: int, features: int, classes: Labels) -> tuple[int, ...]:
        return (rows,)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        """The noisy rows. Their weights say how much each counts in the realized rate."""
        raise NotImplementedError

    def sample(self, key: Array, rows: Rows) -> Corrupted:
        # In a fixed dtype, so that enabling float64 does not change the draws.
        draws = jax.random.uniform(key, self.draw_shape(*rows.shape, rows.classes), jnp.float32)
        return self.apply(draws, rows)

    def row_signs(self, draws: Array, rows: Rows) -> Array:
        """What each row is multiplied by, for a noise that changes less than the table."""
        return jnp.ones(rows.count, rows.dtype)

    def expected_rate(self, rows: Rows) -> Array:
        """The share expected to change, on the scale of a sweep's `rates`."""
        raise NotImplementedError

    def label_probabilities(self, rows: Rows) -> Array | None:
        """P(observed class | row, its label), as (classes, rows); None if they are not known."""
        return None

    def feature_errors(self, features: int) -> FeatureErrors:
        """What it is known to do to each feature."""
        return FeatureErrors()

    def rates(
        self, rows: Rows, truth: Array | None = None, observed: Array | None = None
    ) -> NoiseRates:
        """Its rates on these rows, measured against their `truth` if their labels may be wrong.

        Where its chances are not known, the flips in the `observed` labels are counted.
        """
        chances = self.label_probabilities(self.relabelled(rows))
        if chances is None:
            chances = jnp.asarray(rows.classes.one_hot(cast(Array, observed)), rows.dtype)
        true = self.relabelled(rows if truth is None else rows.with_labels(truth)).y
        features = rows.X.shape[1]
        return NoiseRates(
            transition=mean_transition(chances, rows.classes.one_hot(true), rows.weights),
            features=self.feature_errors(features).sign_flips(features),
        )


class ExactNoise(Noise):
    """A noise whose distribution is known: the labels flip, and then the features change."""

    def label_probabilities(self, rows: Rows) -> Array:
        raise NotImplementedError

    def variables(self, points: Array) -> Variables:
        """The variables that change one at a time. They fix the distribution's shape."""
        return ()

    def highest_rate(self, rows: Rows) -> float:
        """The rate at which the likeliest change has probability ½; NaN if nothing changes."""
        return 0.5

    def distribution(self, rows: Rows, variables: Variables) -> Distribution:
        """The distribution of the noisy rows. Its points do not depend on the rates."""
        return self.feature_errors(rows.X.shape[1]).distribution(self._flipped(rows), variables)

    def centres(self, rows: Rows, variables: Variables) -> Centres:
        """The noisy rows' means and scatter, which are all that squared loss needs."""
        return self.feature_errors(rows.X.shape[1]).centres(self._flipped(rows), variables)

    def _flipped(self, rows: Rows) -> Distribution:
        chances = self.label_probabilities(self.relabelled(rows))
        return Distribution(rows.X, rows.weights[:, None] * chances.T)


def exact(noise: Noise, lacks: str) -> ExactNoise:
    """The noise, or an error that says what it `lacks` because it can only be sampled."""
    if not all(isinstance(part, ExactNoise) for part in noise.parts):
        raise ValueError(
            f"The noise {noise.name} can only be sampled, so it has no {lacks}; use a sweep, or "
            "write it with jn.noise.from_probability."
        )
    return cast(ExactNoise, noise)


def as_written(noise: Noise, rows: Rows, columns: Columns) -> Any:
    """The noise bound to rows outside a study, where nothing will supply a rate."""
    bound = noise.bind(columns)
    check(bound.requirements(rows))
    return bound


class OwnRate(Noise):
    """The field that `rate_field` names is its rate, or None until a study sets it."""

    rate_field = "p"
    most = 1.0  # that the rate may be

    @property
    def own_rate(self) -> Any:
        return getattr(self, self.rate_field)

    @property
    def set_by_rate(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.rate_field,)

    @property
    def has_rate(self) -> bool:
        return self.own_rate is not None

    @property
    def stated_rate(self) -> float | None:
        return mean_if_known(self.own_rate)

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield within(f"The {self.name} rate", self.own_rate, 0, self.most)
        if rows is not None:
            example = f"{self.name}:{self.rate_field}=0.2"
            yield Requirement(
                self.has_rate, f"The {self.name} noise needs its rate, as in {example}."
            )

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        return self if rate is None else replace(self, **{self.rate_field: rate})

    def expected_rate(self, rows: Rows) -> Array:
        return jnp.asarray(self.own_rate)


class SingleRate(OwnRate):
    def __post_init__(self) -> None:
        super().__post_init__()
        check_single(**{self.rate_field: self.own_rate})


def mean_if_known(value: ArrayLike | None) -> float | None:
    numbers = concrete(value)
    return None if numbers is None else float(numbers.mean())


def _combined(*parts: Any) -> Noise:
    return importlib.import_module("jaxnoise.noise").Combined(*parts)
