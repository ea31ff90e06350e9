"""A fitted linear classifier."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import as_floats
from jaxnoise.core.pytree import pytree
from jaxnoise.linear.design import dot
from jaxnoise.linear.status import Status
from jaxnoise.models.base import Model


@pytree
class Fit:
    """What `fit` returns. A pytree: after `vmap`, every field and method has the batch axes.

    With `classes=K`, scores and probabilities are (rows, K), and predictions 0..K-1.

    Attributes:
        coef, intercept: (features,) and a number; with K classes, (K, features) and (K,).
        params: what the model learned beside them, such as `lam`, `pos` or `transition`.
        objective, steps: the objective's value at the end, and the steps taken.
        status: how the fit ended, as a `jn.Status` code.
        model: the model, as `jn.models.get` gives it.
    """

    coef: Array
    intercept: Array
    params: dict[str, Array]
    objective: Array
    steps: Array
    status: Array
    model: Model

    @property
    def lam(self) -> Array:
        """λ, which is 1 for a model that does not learn it."""
        return self.params.get("lam", jnp.ones_like(self.objective))

    @property
    def converged(self) -> Array:
        """Whether `status` is `Status.CONVERGED`."""
        return self.status == Status.CONVERGED

    def decision_function(self, X: ArrayLike) -> Array:
        """The score x·coef + intercept of each row of X, (rows, features)."""
        return self._scores(X)

    def _scores(self, X: ArrayLike) -> Array:
        """With the rows on the last axis, as a model takes them."""
        X = as_floats(X)
        if X.ndim != 2 or X.shape[1] != self.coef.shape[-1]:
            raise ValueError(f"X must have shape (rows, {self.coef.shape[-1]}), not {X.shape}.")
        return dot(self.coef, X.T) + self.intercept[..., None]

    def predict(self, X: ArrayLike) -> Array:
        """±1; a score of exactly 0 gives +1."""
        scores = self.decision_function(X)
        return jnp.where(scores >= 0, 1, -1).astype(scores.dtype)

    def predict_proba(self, X: ArrayLike) -> Array:
        """P(y = -1 | x) and P(y = +1 | x), as two columns."""

        def columns(fit: Fit) -> Array:
            scores = fit.decision_function(X)
            signs = jnp.ones_like(scores)
            logs = [fit.model.log_probability(scores, y, fit.params) for y in (-signs, signs)]
            return jnp.exp(jnp.stack(logs, axis=-1))

        return self._over_batch(columns)

    def flip_probability(self, X: ArrayLike) -> Array:
        """The model's probability that a label observed at each row is not the true one."""
        return self._over_batch(lambda fit: fit.model.flip_probability(fit._scores(X), fit.params))

    def _over_batch(self, function: Callable[["Fit"], Array]) -> Array:
        for _ in range(self.objective.ndim):
            function = jax.vmap(function)
        return function(self)


@pytree
class ManyClassFit(Fit):
    """A fit with `classes=K`: `coef` is (K, features), and `intercept` (K,)."""

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's score: (rows, K)."""
        return jnp.swapaxes(self._scores(X), -1, -2)

    def predict(self, X: ArrayLike) -> Array:
        """0..K-1; a tie goes to the first."""
        return self._scores(X).argmax(-2)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The softmax of the scores: (rows, K)."""
        if not self.model.gives_probabilities:
            raise ValueError(f"The {self.model.name} model gives no probabilities.")
        return jax.nn.softmax(self.decision_function(X))
