"""Label noises that say which wrong label a row gets, as well as how often."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement, check_single, within
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rates import NamedMatrix, transition_requirements
from jaxnoise.core.rows import Rows
from jaxnoise.noise.base import Noise
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.labels import LabelNoise, Uniform, check_proportions

_MAX_SEED = 2**24  # a study may hold it in float32


@pytree
class PairFlip(Uniform):
    """With probability `p`, a label becomes the next class. The last becomes the first."""

    name = "pair-flip"

    def wrong_labels(self, rows: Rows) -> Array:
        return jnp.roll(rows.classes.one_hot(rows.y), 1, axis=0).astype(rows.dtype)


@pytree
class Instance(Uniform):
    """Xia et al.'s noise: a flipped label follows softmax(x·W_y) over the other classes.

    Each W_y is standard normal. It depends on `seed`, and in a study on the repeat too. They draw a
    row's chance of a flip around `p` whatever its features, which is the same as a flip with
    the mean chance.
    """

    _: KW_ONLY
    seed: ArrayLike = 0
    repeat: Array | None = dataclasses.field(default=None, init=False, repr=False)

    name = "instance"
    ignores_features = False

    def __post_init__(self) -> None:
        check_single(seed=self.seed)
        super().__post_init__()

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield from super().requirements(rows)
        yield within("The seed of instance noise", self.seed, 0, _MAX_SEED)

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        noise = super().calibrated(rows, rate)
        return noise if rows.seed is None else replace(noise, repeat=rows.seed[0])

    def wrong_labels(self, rows: Rows) -> Array:
        classes, index = rows.classes.count, rows.classes.index(rows.y)
        key = jax.random.key(jnp.asarray(self.seed).astype(jnp.int32), impl="threefry2x32")
        key = key if self.repeat is None else jax.random.fold_in(key, self.repeat)

        # A feature at a time, as all of W_y for every row would take rows x features x classes.
        def add(scores: Array, feature: tuple[Array, Array]) -> tuple[Array, None]:
            key, column = feature
            weights = jax.random.normal(key, (classes, classes), jnp.float32)
            return scores + column[:, None] * weights[index], None

        features = jax.random.split(key, rows.X.shape[1]), rows.X.T
        scores, _ = jax.lax.scan(add, jnp.zeros((rows.count, classes), rows.dtype), features)
        return jax.nn.softmax(jnp.where(rows.classes.one_hot(rows.y), -jnp.inf, scores.T), axis=0)


@pytree
class Transition(LabelNoise):
    """A label of class i is observed as class j with probability `matrix[i, j]`.

    The classes are in the order of `Dataset.classes`, which for ±1 labels is (-1, +1). If `labels`
    or a DataFrame's columns name them, a study matches them to its data in any order. A study's
    rate scales all that is off the diagonal by one factor.

    Each row must sum to 1 within 0.0001. A study also takes the path of a CSV file as its noise.
    Its record keeps the numbers, and so runs again without the file.
    """

    matrix: Any = None
    _: KW_ONLY
    labels: Sequence[Hashable] | None = static(None)

    name = "transition"
    ignores_features = True

    def __post_init__(self) -> None:
        if self.matrix is None:
            raise ValueError(
                "Give transition its matrix: a CSV file with the classes as its header, or "
                "transition:matrix=0.9/0.1/0.3/0.7, row by row."
            )
        matrix, labels = NamedMatrix.of(self.matrix, self.labels)
        vars(self).update(matrix=matrix, labels=labels)
        super().__post_init__()

    @property
    def spec(self) -> str:
        return super().spec if self.labels is None else self.name

    @property
    def options(self) -> dict[str, Any]:
        return {}

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        return transition_requirements(self.matrix)

    def bind(self, columns: Columns) -> Noise:
        given = NamedMatrix(self.matrix, self.labels and tuple(self.labels))  # type: ignore[arg-type]
        return replace(self, matrix=given.in_order_of(columns.classes), labels=None)

    def _flips_to(self, rows: Rows) -> Array:
        flips = jnp.where(np.eye(len(self.matrix), dtype=bool), 0, self.matrix)
        return flips[rows.classes.index(rows.y)].T.astype(rows.dtype)

    def flip_probability(self, rows: Rows) -> Array:
        return jnp.minimum(self._flips_to(rows).sum(0), 1)

    def wrong_labels(self, rows: Rows) -> Array:
        return self._flips_to(rows)

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        super().check_rate(rate, class_shares)
        check_proportions("This transition matrix", rate, 1 - np.diag(self.matrix), class_shares)
