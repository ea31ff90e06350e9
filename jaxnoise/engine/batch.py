"""The rows that a learner sees."""

from typing import NamedTuple

from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.types import PyTree
from jaxnoise.linear.design import Design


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
