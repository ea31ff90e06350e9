"""A linear model as a network, so that an optimizer's steps on it can be followed."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree, static
from jaxnoise.models.curved import Weights
from jaxnoise.networks.trainer import Rows, Trainer


@pytree
class Line:
    fit_intercept: bool = static()
    anchored: bool = static()  # the intercept is penalised

    def init(self, key: Array, X: Array, outputs: int) -> Weights:
        """Beside 0, which may be a stationary point. Only an array of two axes is penalised."""
        coef = 1e-7 * jax.random.normal(key, (X.shape[1], outputs), jnp.float32)
        return coef, jnp.zeros((1, outputs) if self.anchored else outputs)

    def apply(self, weights: Weights, X: Array) -> Array:
        coef, intercept = weights
        return X @ coef + self.fit_intercept * intercept.reshape(1, -1)


@pytree
class WholeSteps(Trainer):
    """Steps on the objective itself, as `jn.fit`'s optimizer takes them, and not on its mean."""

    def shares(self, batch: Rows, count: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
        return 1.0, 1.0
