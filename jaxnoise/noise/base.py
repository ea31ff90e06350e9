"""What a noise is."""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.names import Options, format_spec
from jaxnoise.core.pytree import delegated, numeric_fields, static
from jaxnoise.core.user_function import Traced
from jaxnoise.noise.classes import marked, mean_transition
from jaxnoise.noise.law import Centres, Distribution, Variables
from jaxnoise.noise.rows import Columns, Training, TrueRates

# What a noise changes. The first two leave the table shared between the fits of a batch.
Changes = Literal["labels", "signs", "table"]
# Whose draws are the i-th in a study: the data set's i-th row's, or the i-th training row's.
DrawsBy = Literal["row", "position"]
# The names of a noise's attributes in order, and the static ones with their values.
_Layout = tuple[tuple[str, ...], tuple[tuple[str, object], ...]]


class Corrupted(NamedTuple):
    """What `corrupt` returns."""

    X: Array
    y: Array
    flipped: Array  # (rows,), or (rows, features) for noise on single features
    realized_rate: Array  # on the scale of a sweep's `rates`


class Noise:
    """A corruption of rows, as a pure function of uniform draws. Every subclass is a pytree.

    A row changes when its draw is below its probability, so masks nest across rates. The defaults
    here assume nothing, and suit a noise that can only be sampled. `LabelNoise` and
    `AttributeNoise` are the two kinds whose law is known.
    """

    name: str
    classes: int | None = None  # K where the labels are 0..K-1, as `for_classes` makes them
    changes: Changes = "table"
    draws_by: DrawsBy = "position"
    rowwise = False  # what happens to a row does not depend on which other rows are present
    ignores_features = False  # its draws and its law hold for any number of columns
    needs_boundary = False
    has_rate = True  # it can be applied as written, with no rate from a sweep
    has_law = False
    units = ""  # a sentence for exact results, where the rate is not a probability

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node_class(cls)
        if "name" not in vars(cls):
            cls.name = cls.__name__
        if "apply" in vars(cls) and "has_law" not in vars(cls):
            cls.has_law = False  # an inherited law does not describe a new way to sample
        cls.ignores_features = vars(cls).get("ignores_features", False)

    # On the host, before anything compiles.

    @property
    def written_rate(self) -> float | None:
        """Its own rate, where it has one that can be read without the rows."""
        return None

    @property
    def spec(self) -> str:
        """The text that `get` turns back into a named noise."""
        options: Options = {
            key: tuple(np.ravel(value).tolist())
            for key, value in vars(self).items()
            if value is not None
            and key != "_code"
            and not isinstance(value, str)
            and np.any(value != getattr(type(self), key, None))
        }
        return format_spec(self.name, options)

    @property
    def parts(self) -> tuple["Noise", ...]:
        """The noises that it combines, or else itself."""
        return (self,)

    @property
    def options(self) -> dict[str, ArrayLike | None]:
        """What a grid may set, with the present values."""
        return numeric_fields(self)

    def with_options(self, **values: object) -> "Noise":
        return dataclasses.replace(self, **values) if values else self  # type: ignore[type-var]

    @property
    def tells(self) -> frozenset[str]:
        """What `true_rates` can say is flipped: `labels`, `features` or both."""
        return frozenset({"labels"})

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> "Noise":
        """This noise for labels 0..classes-1, or with None for ±1. `labels` are their names."""
        return self if classes is None else OverClasses(self, classes)

    def traced(self, rows: int, features: int) -> "Noise":
        """This noise for compiled code, with any code of the user's as it now stands."""
        if type(self).__module__.startswith("jaxnoise."):
            return self
        known = copy.copy(self)
        vars(known)["_code"] = Traced.of(self, functools.partial(_probe, rows, features))
        return known

    def bind(self, columns: Columns) -> "Noise":
        """This noise for a study's features; refuses those that it cannot corrupt."""
        return self

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        """Refuse a rate that cannot be delivered on rows with labels `y`."""
        if not 0 <= rate <= 1:
            raise ValueError(f"Rates must be between 0 and 1, but got {rate:g}.")

    def checked(self, rows: Training, columns: Columns) -> "Noise":
        """This noise for rows given outside a study; refuses concrete ones that it cannot serve."""
        return self

    def as_written(self, rows: Training, columns: Columns) -> "Noise":
        """`checked`, where no study will supply a rate."""
        if not self.has_rate:
            raise ValueError(f"The {self.name} noise needs its rate, as in sy-de:p=0.2.")
        return self.checked(rows, columns)

    # Rates.

    def calibrated(self, rows: Training, rate: Array | None) -> "Noise":
        """This noise fixed on these rows: scaled to `rate`, or with None as it is written."""
        if rate is not None:
            raise ValueError(f"The noise {self.name} cannot be scaled to a rate.")
        return self

    def expected_rate(self, rows: Training) -> Array:
        """The share expected to change, on the scale of a sweep's `rates`; NaN if unknown."""
        return jnp.asarray(jnp.nan, rows.X.dtype)

    def is_valid(self, rows: Training) -> Array:
        """False for the parameters and rows that would be refused if they were not traced."""
        return jnp.asarray(True)

    def true_rates(
        self, rows: Training, observed: Array | None = None, clean_y: Array | None = None
    ) -> TrueRates:
        """The rates of a calibrated noise, measured against `clean_y` if `rows.y` may be wrong.

        Where the law is unknown, the flips in the `observed` labels are counted.
        """
        X, weights = rows.X, rows.weights
        given = self.true_labels(X, rows.y)
        truth = given if clean_y is None else self.true_labels(X, clean_y)
        if self.classes is not None:
            if self.has_law:
                chances = self.label_chances(X, given)
            else:
                chances = marked(jnp.asarray(observed), self.classes).astype(X.dtype)
            rate, transition = mean_transition(chances, marked(truth, self.classes), weights)
            return TrueRates(rate, rate, self.feature_rates(X.shape[1]), transition)
        flips = self.flip_probability(X, given) if self.has_law else observed != given
        wrong = jnp.where(given == truth, flips, 1 - flips).astype(X.dtype)

        def among(label: int) -> Array:
            # An absent class takes the other's rate, so that uniform noise stays uniform.
            members = weights * (truth == label)
            return mean_over(jnp.where(jnp.any(members > 0), members, weights), wrong)

        return TrueRates(among(1), among(-1), self.feature_rates(X.shape[1]))

    # Sampling.

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return (rows,)

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        """The noisy rows. `weights` says how much each counts in the realized rate."""
        raise NotImplementedError

    def sample(self, key: Array, X: Array, y: Array) -> Corrupted:
        # In a fixed dtype, so that enabling float64 does not change the draws.
        draws = jax.random.uniform(key, self.draw_shape(*X.shape), jnp.float32)
        return self.apply(draws, X, y, jnp.ones(len(X), X.dtype))

    def row_signs(self, draws: Array, X: Array) -> Array:
        """What each row is multiplied by, for a noise that changes less than the table."""
        return jnp.ones(len(X), X.dtype)

    def true_labels(self, X: Array, y: Array) -> Array:
        """The labels that the noise starts from, and that a classifier is scored against."""
        return y

    # The law, where `has_law`: labels flip, and then the features change.

    def flip_probability(self, X: Array, y: Array) -> Array:
        """P(the label flips) for each row, given its true label."""
        raise NotImplementedError

    def wrong_labels(self, X: Array, y: Array, classes: int) -> Array:
        """(rows, classes), in proportion to where each label goes if it flips. Its own class has 0.

        The rate plays no part, so a flipped row keeps its wrong label at every higher rate.
        """
        return (~marked(y, classes)).astype(X.dtype)

    def label_chances(self, X: Array, y: Array) -> Array:
        """P(observed label | row, true label), (rows, classes). ±1 labels come as (-1, +1)."""
        flip = self.flip_probability(X, y).astype(X.dtype)[:, None]
        if self.classes is None:
            return jnp.where(marked(y, 2), 1 - flip, flip)
        wrong = self.wrong_labels(X, y, self.classes)
        total = wrong.sum(1, keepdims=True)
        shares = wrong / jnp.where(total > 0, total, 1)
        return jnp.where(marked(y, self.classes), 1 - flip, flip * shares)

    def with_flipped_labels(self, rows: Training) -> Distribution:
        """The rows, with their weight shared between the labels that a calibrated noise gives."""
        chances = self.label_chances(rows.X, self.true_labels(rows.X, rows.y))
        return Distribution(rows.X, rows.weights[:, None] * chances)

    def feature_rates(self, features: int) -> Array:
        """The rate at which each feature flips independently of the others."""
        return jnp.zeros(features)

    def variables(self, points: Array) -> Variables:
        """The variables that change one at a time. They fix the law's shape, so they are static."""
        return ()

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        """The law once the features change. Its points do not depend on the rates."""
        raise NotImplementedError

    def centres(self, clean: Distribution, variables: Variables) -> Centres:
        """As much of that law as squared loss needs."""
        return self.distribution(clean, variables).centres()

    def highest_rate(self, rows: Training) -> float:
        """The rate at which the likeliest change has probability ½; NaN if nothing changes."""
        return 0.5

    def tree_flatten(self) -> tuple[list[object], _Layout]:
        fields = getattr(self, "__dataclass_fields__", {})
        fixed = {key: vars(self)[key] for key in fields if fields[key].metadata.get("static")}
        numbers = [value for key, value in vars(self).items() if key not in fixed]
        return numbers, (tuple(vars(self)), tuple(fixed.items()))

    @classmethod
    def tree_unflatten(cls, layout: _Layout, numbers: Iterable[object]) -> Self:
        """JAX rebuilds pytrees around placeholders, so this skips `__init__` and its checks."""
        keys, fixed, leaves = layout[0], dict(layout[1]), iter(numbers)
        noise = object.__new__(cls)
        vars(noise).update({key: fixed[key] if key in fixed else next(leaves) for key in keys})
        return noise


@dataclasses.dataclass(frozen=True)
class OverClasses(Noise):
    """A noise for labels 0..classes-1. All that does not depend on their number is `noise`'s."""

    noise: Noise
    classes: int = static()

    name, spec, units, tells = delegated("noise", "name", "spec", "units", "tells")
    changes, draws_by, rowwise = delegated("noise", "changes", "draws_by", "rowwise")
    needs_boundary, has_law = delegated("noise", "needs_boundary", "has_law")
    has_rate, written_rate = delegated("noise", "has_rate", "written_rate")
    options, ignores_features = delegated("noise", "options", "ignores_features")
    check_rate, is_valid = delegated("noise", "check_rate", "is_valid")
    expected_rate, highest_rate = delegated("noise", "expected_rate", "highest_rate")
    draw_shape, apply, sample = delegated("noise", "draw_shape", "apply", "sample")
    row_signs, true_labels = delegated("noise", "row_signs", "true_labels")
    flip_probability, wrong_labels = delegated("noise", "flip_probability", "wrong_labels")
    feature_rates, variables = delegated("noise", "feature_rates", "variables")
    distribution, centres = delegated("noise", "distribution", "centres")

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        return self.noise.for_classes(classes, labels)

    def _around(self, noise: Noise) -> Noise:
        return type(self)(noise, self.classes)

    def with_options(self, **values: object) -> Noise:
        return self.noise.with_options(**values).for_classes(self.classes)

    def traced(self, rows: int, features: int) -> Noise:
        return self._around(self.noise.traced(rows, features))

    def bind(self, columns: Columns) -> Noise:
        return self._around(self.noise.bind(columns))

    def checked(self, rows: Training, columns: Columns) -> Noise:
        return self._around(self.noise.checked(rows, columns))

    def as_written(self, rows: Training, columns: Columns) -> Noise:
        return self._around(self.noise.as_written(rows, columns))

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self._around(self.noise.calibrated(rows, rate))


def _probe(count: int, features: int, noise: Noise) -> tuple[Corrupted, Array, TrueRates]:
    """Each way in which a user's own subclass can be called."""
    X = jnp.ones((count, features))
    rows = Training(X, X[:, 0], X[:, 0], boundary=(X[0], X[0, 0]))
    placed = noise.calibrated(rows, None if noise.has_rate else X[0, 0])
    noisy = placed.apply(jnp.ones(placed.draw_shape(count, features)), *rows[:3])
    return noisy, placed.expected_rate(rows), placed.true_rates(rows, noisy.y)


def mean_over(weights: Array, values: Array) -> Array:
    total = weights.sum()
    return jnp.sum(weights * values) / jnp.where(total > 0, total, 1)


def within(value: ArrayLike, low: float = -np.inf, high: float = np.inf) -> Array:
    """`check_range` for traced values: whether all are finite and in [low, high]."""
    value = jnp.asarray(value)
    return jnp.all(jnp.isfinite(value) & (value >= low) & (value <= high))


def nan_unless(valid: ArrayLike, value: Array) -> Array:
    """A product, so that the gradient of an invalid value is NaN too, and not 0."""
    return value * jnp.where(valid, 1, jnp.nan).astype(value.dtype)
