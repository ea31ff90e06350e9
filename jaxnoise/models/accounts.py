"""Nine likelihoods of a noisy label as one model, so that an audit compiles once."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.flip_curves import FAMILIES
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.base import Model, Terms
from jaxnoise.models.corrections import FlipLogistic
from jaxnoise.models.likelihoods import Asymmetric, Symmetric
from jaxnoise.models.one_of import OneOf


@pytree
class _AnyFamily(Asymmetric):
    """Its family is data. It has a second parameter, as `flip-logistic` does, but ignores it."""

    index: ArrayLike = 0

    def of_margin(self, margin: Array) -> tuple[Array, Array, Array]:
        return jax.lax.switch(self.index, [Symmetric(f).of_margin for f in FAMILIES], margin)

    def terms(self, score: Array, y: Array, raw: Array, smoothing: Scalar) -> Terms:
        value, slope, curvature = super().terms(score, y, raw, smoothing)
        zero = jnp.zeros_like(value)
        return Terms(value, (*slope, zero), (*curvature, (zero, zero, zero)))


@pytree
class AnyAccount(OneOf):
    """`flip-logistic`, or a boundary likelihood, which is symmetric while λ is frozen at 1."""

    @classmethod
    def of(cls, model: Model) -> "AnyAccount":
        family = list(FAMILIES).index(getattr(model, "family", "logistic"))
        members = FlipLogistic(), _AnyFamily("any", np.int32(family))
        return cls(members, np.int32(isinstance(model, Symmetric)))

    def constrain(self, raw: Array) -> dict[str, Array]:
        return self.members[0].constrain(raw) | self.members[1].constrain(raw)

    def prior(self, raw: Array) -> Array:
        return jnp.where(self.index, self.members[1].prior(raw) + raw[1] ** 2, 0)

    @property
    def has_prior(self) -> bool:
        return True
