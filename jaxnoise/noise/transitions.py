"""Label noises that say which wrong label a row gets, as well as how often."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import (
    ROW_SUM_TOLERANCE,
    check_range,
    check_single,
    check_transition,
    concrete,
)
from jaxnoise.core.pytree import static
from jaxnoise.noise.base import Noise, within
from jaxnoise.noise.classes import class_index, marked
from jaxnoise.noise.labels import LabelNoise, Uniform, check_proportions
from jaxnoise.noise.rows import Columns, Training

_MAX_SEED = 2**24  # a study holds it in float32


@dataclass(frozen=True)
class PairFlip(Uniform):
    """With probability `p`, a label becomes the next class. The last becomes the first."""

    name = "pair-flip"
    ignores_features = True

    def wrong_labels(self, X: Array, y: Array, classes: int) -> Array:
        return marked((y + 1) % classes, classes).astype(X.dtype)


@dataclass(frozen=True)
class Instance(Uniform):
    """Xia et al.'s noise: a flipped label follows softmax(x·W_y) over the other classes.

    Each W_y is standard normal, and fixed by `seed`. They draw a row's chance of a flip around `p`
    whatever its features, which is the same law as a flip with the mean chance.
    """

    _: KW_ONLY
    seed: ArrayLike = 0
    name = "instance"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_single(seed=self.seed)
        check_range("The seed of instance noise", self.seed, 0, _MAX_SEED)

    def wrong_labels(self, X: Array, y: Array, classes: int) -> Array:
        key = jax.random.key(jnp.asarray(self.seed).astype(jnp.int32), impl="threefry2x32")

        # A feature at a time, as all of W_y for every row would take rows x features x classes.
        def add(scores: Array, feature: tuple[Array, Array]) -> tuple[Array, None]:
            key, column = feature
            weights = jax.random.normal(key, (classes, classes), jnp.float32)
            return scores + column[:, None] * weights[class_index(y)], None

        features = jax.random.split(key, X.shape[1]), X.T
        scores, _ = jax.lax.scan(add, jnp.zeros((len(X), classes), X.dtype), features)
        return jax.nn.softmax(jnp.where(marked(y, classes), -jnp.inf, scores), axis=1)


@dataclass(frozen=True)
class Transition(LabelNoise):
    """A label of class i is observed as class j with probability `matrix[i, j]`.

    The classes are in the order of `Dataset.classes`, which for ±1 labels is (-1, +1). If `labels`
    or a DataFrame's columns name them, a study matches them to its data in any order. A study's
    rate scales all that is off the diagonal by one factor.
    """

    matrix: Any = None
    _: KW_ONLY
    labels: Sequence[object] | None = static(None)
    name = "transition"
    ignores_features = True

    def __post_init__(self) -> None:
        matrix, labels = self.matrix, self.labels
        if matrix is None:
            raise ValueError(
                "Give transition its matrix: a CSV file with the classes as its header, or "
                "transition:matrix=0.9/0.1/0.3/0.7, row by row."
            )
        if hasattr(matrix, "columns"):
            labels = matrix.columns if labels is None else labels
            matrix = _in_column_order(matrix)
        elif isinstance(matrix, tuple) and all(isinstance(entry, float) for entry in matrix):
            size = math.isqrt(len(matrix))  # as text gives it
            matrix = np.reshape(matrix, (size if size**2 == len(matrix) else 1, -1))
        check_transition(matrix)
        numbers = concrete(matrix)
        matrix = jnp.asarray(matrix) if numbers is None else numbers.astype(float)
        vars(self).update(matrix=matrix, labels=None if labels is None else tuple(labels))
        if labels is not None and not len(labels) == len(set(labels)) == len(matrix):
            raise ValueError(
                f"A transition matrix of {len(matrix)} rows needs as many different labels, "
                f"not {_listed(labels)}."
            )

    @property
    def spec(self) -> str:
        return super().spec if self.labels is None else self.name

    @property
    def options(self) -> dict[str, ArrayLike | None]:
        return {}

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        matrix = self.matrix
        if self.labels is not None:
            codes = (-1, 1) if classes is None else range(classes)
            if order := _positions(labels or codes, self.labels):
                matrix = matrix[np.ix_(order, order)]
            elif labels:
                raise ValueError(
                    f"The transition matrix is for the classes {_listed(self.labels)}, "
                    f"but the data has {_listed(labels)}."
                )
        if len(matrix) != (classes or 2):
            raise ValueError(
                f"The transition matrix is for {len(matrix)} classes, "
                f"but the labels have {classes or 2}."
            )
        return LabelNoise.for_classes(_Matched(matrix), classes)

    def bind(self, columns: Columns) -> Noise:
        return self.for_classes(None)

    def checked(self, rows: Training, columns: Columns) -> Noise:
        return self.bind(columns)

    def _flips_to(self) -> Array:
        return jnp.where(np.eye(len(self.matrix), dtype=bool), 0, self.matrix)

    def flip_probability(self, X: Array, y: Array) -> Array:
        return jnp.minimum(self._flips_to().sum(1), 1)[class_index(y)].astype(X.dtype)

    def wrong_labels(self, X: Array, y: Array, classes: int) -> Array:
        return self._flips_to()[class_index(y)].astype(X.dtype)

    def is_valid(self, rows: Training) -> Array:
        sums = jnp.sum(self.matrix, axis=1)
        return within(self.matrix, 0, 1) & within(sums - 1, -ROW_SUM_TOLERANCE, ROW_SUM_TOLERANCE)

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        super().check_rate(rate, y)
        flips = 1 - np.diag(self.matrix)
        check_proportions("This transition matrix", rate, flips, np.maximum(y, 0).astype(int))


@dataclass(frozen=True)
class _Matched(Transition):
    """A matrix that is known to suit the labels, which may then be more than two."""

    name = Transition.name
    ignores_features = True

    def bind(self, columns: Columns) -> Noise:
        return self


def _in_column_order(frame: Any) -> np.ndarray:
    """A DataFrame's rows go by its index, unless that only counts them."""
    named = list(frame.index) != list(range(len(frame)))
    order = _positions(list(frame.columns), list(frame.index)) if named else None
    if order is None and named and frame.shape[0] == frame.shape[1]:
        raise ValueError(
            f"The transition matrix has the rows {_listed(frame.index)}, "
            f"but the columns {_listed(frame.columns)}."
        )
    return frame.to_numpy()[slice(None) if order is None else order]


def _positions(wanted: Sequence[object], labels: Sequence[object]) -> list[int] | None:
    """Where each of `wanted` is among the same `labels`, however they are typed, or else None."""
    for spell in (str, _loosely):
        place = {spell(label): position for position, label in enumerate(labels)}
        order = [place.get(spell(label), -1) for label in wanted]
        if sorted(order) == list(range(len(labels))):
            return order
    return None


def _loosely(label: object) -> str:
    try:
        return str(float(str(label)))
    except ValueError:
        return " ".join(str(label).casefold().split())


def _listed(labels: Sequence[object]) -> str:
    return ", ".join(repr(str(label)) for label in labels[:30]) + ", ..." * (len(labels) > 30)
