"""The rows that a noise corrupts, a model is fitted to, and a fit is scored on."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import as_floats, check_range, concrete
from jaxnoise.core.design import Design, Pick, Plain
from jaxnoise.core.labels import BINARY, Labels
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.types import PyTree


class SoftLabels(NamedTuple):
    """Labels, with the chance of each class in their place."""

    given: ArrayLike  # (rows,)
    chances: ArrayLike  # (classes, rows)


@pytree
class Rows:
    """A table with labels and weights. A split, a fold or a training size is a set of weights.

    A sampled row carries one label. A row that is averaged over a noise, or has a soft label,
    carries each label that it may have, with a weight for each. The same code fits both.
    """

    design: Design
    labels: Array  # (labels a row, rows)
    label_weights: Array  # (labels a row, rows)
    classes: Labels = static(BINARY)
    used: ArrayLike | None = None  # if given, the rows after these many have no weight
    groups: PyTree = None  # (rows,), where rows belong to groups that a fit must not divide
    seed: PyTree = None  # two words, for whatever is random in a fit to these rows
    # Where each row is the mean of its noisy copies: Σ weight·covariance of those, over the
    # design's columns. Their mean squared loss is the row's own plus a quadratic form in this.
    scatter: Array | None = None
    # The smallest size that standardising left any column's ordinary values.
    smallest_scale: ArrayLike = 1.0

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array | None = None, classes: Labels = BINARY) -> Self:
        """The rows of X, (rows, features), each with a label and a weight."""
        weights = jnp.ones(len(X), X.dtype) if weights is None else weights
        return cls(
            design=Plain(X), labels=y[None, :], label_weights=weights[None, :], classes=classes
        )

    @classmethod
    def checked(
        cls, X: ArrayLike, y: ArrayLike | SoftLabels, weights: ArrayLike | None, classes: Labels
    ) -> Self:
        """The rows of a user's arrays, in X's precision. Values are checked unless traced."""
        if isinstance(y, SoftLabels):
            return cls.checked(X, y.given, weights, classes).softened(jnp.asarray(y.chances))
        if np.ndim(X) != 2 or not np.shape(X)[0]:
            raise ValueError(
                f"X must have shape (rows, features) with rows > 0, not {np.shape(X)}."
            )
        count = np.shape(X)[0]
        for name, column in (("y", y), ("weights", weights)):
            if column is not None and np.shape(column) != (count,):
                raise ValueError(f"X has {count} rows, but {name} has shape {np.shape(column)}.")
        if (labels := concrete(y)) is not None:
            _check_labels(labels, classes)
        check_range("weights", weights)
        X = as_floats(X)
        weights = None if weights is None else as_floats(weights).astype(X.dtype)
        return cls.of(X, as_floats(y).astype(X.dtype), weights, classes)

    @property
    def X(self) -> Array:
        """(rows, features)."""
        return self.design.features()

    @property
    def y(self) -> Array:
        """The label of each sampled row."""
        return self.labels[0]

    @property
    def weights(self) -> Array:
        """Each row's weight, (rows,)."""
        return self.label_weights.sum(0)

    @property
    def count(self) -> int:
        """The number of rows, with or without weight."""
        return self.label_weights.shape[-1]

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of X."""
        return self.count, self.X.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.label_weights.dtype

    def with_labels(self, y: Array) -> Self:
        return replace(self, labels=y[None, :].astype(self.dtype))

    def softened(self, chances: Array) -> Self:
        """These rows with each one's weight shared among the classes, by `chances`, (K, rows).

        A row's own label stays its first.
        """
        count = self.classes.count
        index = (self.classes.index(self.y)[None, :] + np.arange(count)[:, None]) % count
        weights = jnp.take_along_axis(chances, index, 0).astype(self.dtype) * self.weights[None, :]
        labels = jnp.asarray(self.classes.codes, self.dtype)[index]
        return replace(self, labels=labels, label_weights=weights)

    def with_weights(self, weights: Array) -> Self:
        return replace(self, label_weights=weights[None, :])

    def with_features(self, X: Array) -> Self:
        return replace(self, design=Plain(X))

    def pick(self, rows: Pick) -> Self:
        """Some of the rows, for sums over them."""
        labels, weights = rows(self.labels, 1), rows(self.label_weights, 1)
        return replace(self, design=self.design.pick(rows), labels=labels, label_weights=weights)

    def mean(self, values: Array) -> Array:
        """The weighted mean of a value for each row; 0 if there is no weight."""
        total = self.weights.sum()
        return jnp.sum(self.weights * values) / jnp.where(total > 0, total, 1)

    def have_valid_labels(self) -> Array:
        """What `checked` refuses, for traced rows. One without weight may hold anything."""
        return jnp.all(self.classes.are_codes(self.labels) | (self.label_weights == 0))

    def have_two_classes(self) -> Array:
        """Whether at least two different labels have any weight."""
        present = self.label_weights > 0
        lowest = self.labels.min(where=present, initial=self.classes.count)
        return lowest < self.labels.max(where=present, initial=-1)


def _check_labels(y: np.ndarray, classes: Labels) -> None:
    wrong = y[~classes.are_codes(1.0 * y)] if y.dtype.kind in "biuf" else y
    if not len(wrong):
        return
    found = np.unique(y)
    hint = " For labels 0..K-1, give classes=K." if classes == BINARY and len(found) > 2 else ""
    shown = ", ".join(map(str, (found if classes == BINARY else np.unique(wrong))[:5]))
    raise ValueError(f"y must hold only {classes.codes_in_words}, but holds {shown}.{hint}")
