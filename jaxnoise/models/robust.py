"""Robust losses of the labels' probabilities, which have one formula for any number of classes."""

from collections.abc import Iterator

import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import Requirement, positive, within
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.likelihoods import margin_loss
from jaxnoise.models.loss import Loss, Params
from jaxnoise.models.multiclass import SameFormula

_MINUS_LOG_ZERO = 9.21  # reverse cross-entropy takes log 0 to be log 1e-4


class OfProbabilities(Loss):
    """A loss of the classes' probabilities. With two, the label's is σ(margin)."""

    decreasing = True

    def formula(self, own: Array, summed: Array) -> Array:
        """The loss, from log p_y and Σ_k log p_k."""
        raise NotImplementedError

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        own, other = (-margin_loss("logistic", 0, side * y * score) for side in (1, -1))
        return self.formula(own, own + other)

    def multiclass(self, classes: Labels) -> Loss:
        return SameFormula(self, classes=classes)


@pytree
class _WithReverse(OfProbabilities):
    """a times some loss, plus b times the reverse cross-entropy, RCE = 9.21·(1 - p_y)."""

    a: Scalar = 1.0
    b: Scalar = 1.0

    def requirements(self) -> Iterator[Requirement]:
        yield within("a", self.a)
        yield within("b", self.b)
        yield positive("a + b", self.a + self.b)

    def _with_reverse(self, loss: Array, own: Array) -> Array:
        return self.a * loss - self.b * _MINUS_LOG_ZERO * jnp.expm1(own)


@pytree
class SymmetricCrossEntropy(_WithReverse):
    """a·(-log p_y) + b·RCE (Wang et al. 2019)."""

    a: Scalar = 0.1
    name = "sce"

    def formula(self, own: Array, summed: Array) -> Array:
        return self._with_reverse(-own, own)


@pytree
class NormalizedCrossEntropy(_WithReverse):
    """a·log p_y / Σ_k log p_k + b·RCE (Ma et al. 2020). Its sum over the labels is constant."""

    name = "nce-rce"

    def formula(self, own: Array, summed: Array) -> Array:
        return self._with_reverse(own / summed, own)


@pytree
class AsymmetricGce(OfProbabilities):
    """((a + 1)^q - (a + p_y)^q) / q (Zhou et al. 2021)."""

    a: Scalar = 0.6
    q: Scalar = 0.6
    name = "agce"

    def requirements(self) -> Iterator[Requirement]:
        yield positive("a", self.a)
        yield positive("q", self.q)

    def formula(self, own: Array, summed: Array) -> Array:
        shortfall = jnp.log1p(jnp.expm1(own) / (self.a + 1))  # a small loss keeps its digits
        return -jnp.power(self.a + 1, self.q) * jnp.expm1(self.q * shortfall) / self.q
