"""`auto-logistic`: the forward loss, at the flip rates that its own training rows suggest."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.base import Model, Options, Params, Rates
from jaxnoise.models.corrections import ForwardLogistic
from jaxnoise.models.many_classes import Forward


class _Auto(Model):
    """It has no options and awaits nothing. Whoever fits it first informs it of the estimate."""

    name = "auto-logistic"
    estimates_rates = True
    awaits = None

    @property
    def options(self) -> Options:
        return {}


@pytree
class AutoLogistic(_Auto, ForwardLogistic):
    """Its fit reports the estimate as `params["pos"]` and `params["neg"]`."""

    pos: Scalar = 0.0
    neg: Scalar = 0.0

    def informed(self, rates: Rates) -> Model:
        return dataclasses.replace(self, pos=rates.pos, neg=rates.neg)

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {"pos": jnp.asarray(self.pos), "neg": jnp.asarray(self.neg)}

    def rates(self, params: Params | None = None) -> tuple[Scalar, Scalar]:
        return (params["pos"], params["neg"]) if params else (self.pos, self.neg)


@pytree
class AutoTransition(_Auto, Forward):
    """For K classes. Its fit reports the estimate as `params["transition"]`."""

    def informed(self, rates: Rates) -> Model:
        return self._told(jnp.asarray(rates.transition), True)

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {"transition": super().matrix(None)}

    def matrix(self, params: Params | None) -> Array:
        return jnp.asarray(params["transition"]) if params else super().matrix(None)
