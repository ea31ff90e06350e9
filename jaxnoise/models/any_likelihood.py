"""`flip-logistic` and the eight boundary likelihoods as one loss, so that they share a program."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.flip_curves import FAMILIES, stretch
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.corrected_losses import Forward
from jaxnoise.models.correction import LearnedFlips
from jaxnoise.models.likelihoods import Asymmetric, Stretch, Symmetric
from jaxnoise.models.loss import Loss, Parameters, Params, Terms
from jaxnoise.models.one_of import OneOf


@pytree
class _AnyFamily(Asymmetric):
    """Its family is data. It has a second parameter, as `flip-logistic` does, but ignores it."""

    index: ArrayLike = 0

    def of_margin(self, margin: Array) -> tuple[Array, Array, Array]:
        return jax.lax.switch(self.index, [Symmetric(f).of_margin for f in FAMILIES], margin)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return self.of_margin(y * stretch(score, self.lam(params)))[0]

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
class AnyLikelihood(OneOf):
    """A likelihood that learns nothing is this one with its unconstrained parameters held at 0.

    Of two classes that makes λ = 1. Of K it makes the transition matrix the identity.
    """

    @classmethod
    def of(cls, loss: Loss) -> "AnyLikelihood":
        family = list(FAMILIES).index(getattr(loss, "family", "logistic"))
        members = Forward(LearnedFlips()), _AnyFamily(family="any", index=np.int32(family))
        return cls(members=members, index=np.int32(isinstance(loss, Symmetric)))

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return _RatesOrStretch(self.index)

    def multiclass(self, classes: Labels) -> Loss:
        return self.members[0].for_classes(classes)
