"""The rows that a learner sees, and how one lane's work is spread over a batch of lanes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._pytree import pytree
from jaxnoise._types import PyTree
from jaxnoise.linear.design import Design

T = TypeVar("T")
R = TypeVar("R")

LANES = "lanes"  # the name of the mapped axis


class Batch(NamedTuple):
    """One lane's rows. A split, a fold or a training size is just mass.

    A sampled row carries one label. One that is averaged over the noise carries each that it may
    get, and the same code fits both.
    """

    design: Design
    labels: Array  # (outcomes, rows), each ±1
    mass: Array  # (outcomes, rows)
    used: ArrayLike  # the rows after these many have no mass
    squeeze: ArrayLike = 1.0  # the least size that standardising left any column's ordinary values
    scatter: Array | None = None  # an `Objective`'s, where each row is a mean of noisy ones
    seed: PyTree = None  # two words, for whatever is random in a fit to these rows
    groups: PyTree = None  # each row's, where the data has groups, which a fit must not divide

    @property
    def y(self) -> Array:
        """The label of each sampled row."""
        return self.labels[0]

    @property
    def weights(self) -> Array:
        return self.mass.sum(0)


@pytree
class Shared:
    """Marks what is the same in every lane, such as a data set's table. It is never copied."""

    value: PyTree


def _is_shared(node: object) -> bool:
    return isinstance(node, Shared)


def stack(lanes: Sequence[T]) -> T:
    """Pytrees of one structure as one, with a leading axis on all that they do not share."""
    return jax.tree.map(
        lambda *parts: parts[0] if _is_shared(parts[0]) else np.stack(parts),
        *lanes,
        is_leaf=_is_shared,
    )


def lane_of(lanes: T, index: int) -> T:
    return jax.tree.map(
        lambda part: part.value if _is_shared(part) else np.asarray(part)[index],
        lanes,
        is_leaf=_is_shared,
    )


def over_lanes(function: Callable[[T], R], lanes: T) -> R:
    """`vmap`, over all that is not `Shared`."""
    axes = jax.tree.map(lambda part: None if _is_shared(part) else 0, lanes, is_leaf=_is_shared)
    plain = jax.tree.map(
        lambda part: part.value if _is_shared(part) else part, lanes, is_leaf=_is_shared
    )
    return jax.vmap(function, (axes,), axis_name=LANES)(plain)
