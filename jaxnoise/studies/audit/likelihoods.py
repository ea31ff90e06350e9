"""Nine likelihoods of a noisy label as one loss, so that an audit compiles once."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise import models
from jaxnoise.core.flip_curves import FAMILIES
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.correction import LearnedFlips
from jaxnoise.models.likelihoods import Asymmetric, Stretch, Symmetric
from jaxnoise.models.loss import Loss, Parameters, Terms
from jaxnoise.models.one_of import OneOf


@pytree
class _AnyFamily(Asymmetric):
    """Its family is data. It has a second parameter, as `flip-logistic` does, but ignores it."""

    index: ArrayLike = 0

    def of_margin(self, margin: Array) -> tuple[Array, Array, Array]:
        return jax.lax.switch(self.index, [Symmetric(f).of_margin for f in FAMILIES], margin)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        value, slope, curvature = super().terms(score, y, free, smoothing)
        zero = jnp.zeros_like(value)
        return Terms(value, (*slope, zero), (*curvature, (zero, zero, zero)))


@pytree
class _RatesOrStretch(Parameters):
    is_stretch: ArrayLike

    start = LearnedFlips.start
    has_prior = True

    def constrain(self, free: Array) -> dict[str, Array]:
        return LearnedFlips().constrain(free) | Stretch().constrain(free)

    def prior(self, free: Array) -> Array:
        return jnp.where(self.is_stretch, Stretch().prior(free) + free[1] ** 2, 0)


@pytree
class AnyAccount(OneOf):
    """`flip-logistic`, or a boundary likelihood, which is symmetric while λ is frozen at 1."""

    @classmethod
    def of(cls, loss: Loss) -> "AnyAccount":
        family = list(FAMILIES).index(getattr(loss, "family", "logistic"))
        members = models.get("flip-logistic"), _AnyFamily("any", np.int32(family))
        return cls(members, np.int32(isinstance(loss, Symmetric)))

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return _RatesOrStretch(self.index)
