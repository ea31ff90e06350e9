"""What a noise is told of the clean rows, and what it tells a model of their flips."""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import concrete
from jaxnoise.noise.classes import with_flips_times


class Training(NamedTuple):
    """Clean weighted rows, on which a noise is calibrated."""

    X: Array  # (the data's own units - centre)·gain
    y: Array
    weights: Array  # 0 outside the training rows
    centre: ArrayLike = 0.0
    gain: ArrayLike = 1.0
    boundary: tuple[Array, Array] | None = None  # a study's default (coef, intercept), over X


class Columns(NamedTuple):
    """What is known about the features."""

    names: tuple[str, ...]
    binary: tuple[bool, ...]
    groups: tuple[int, ...]  # the categorical variable that each column codes; -1 if continuous

    @classmethod
    def of(cls, X: ArrayLike, names: Iterable[object], groups: tuple[int, ...] = ()) -> "Columns":
        """The columns of X. Traced ones pass for binary: `Noise.is_valid` judges those."""
        values, labels = concrete(X), tuple(map(str, names))
        binary = [True] * len(labels) if values is None else (np.abs(values) == 1).all(0).tolist()
        return cls(labels, tuple(binary), groups)


class TrueRates(NamedTuple):
    """What a model that corrects for the noise is told."""

    pos: Array  # P(the observed label is wrong | the true one is +1)
    neg: Array  # the same for -1
    features: Array  # the rate at which each feature flips independently of the others
    # With labels 0..K-1, P(observed j | true i). `pos` and `neg` are then both the overall rate.
    transition: Array | None = None

    def misstated(self, factor: ArrayLike) -> "TrueRates":
        """Every rate times `factor`, as far as it stays a probability."""
        pos, neg, features = (jnp.minimum(factor * rate, 1) for rate in self[:3])
        matrix = None if self.transition is None else with_flips_times(self.transition, factor)
        return TrueRates(pos, neg, features, matrix)
