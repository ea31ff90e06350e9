"""Fitted classifiers."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import as_floats
from jaxnoise.core.design import dot
from jaxnoise.core.pytree import pytree
from jaxnoise.core.storing import Storable
from jaxnoise.linear.status import Status
from jaxnoise.models.loss import Loss


class Classifier(Storable):
    """All that follows from a fitted score and its loss. Only `_scores` is required."""

    params: dict[str, Array]
    objective: Array
    status: Array
    model: Loss

    def _scores(self, X: Array) -> Array:
        """The scores of one fit, with the rows on the last axis."""
        raise NotImplementedError

    def _for_each_fit(self, function: Callable[[Self, Array], Array], X: ArrayLike) -> Array:
        """`function` of a fit and its scores, under any batch axes that `vmap` gave."""
        rows = as_floats(X)

        def of_one(fit: Self) -> Array:
            return function(fit, fit._scores(rows))

        for _ in range(self.objective.ndim):
            of_one = jax.vmap(of_one)
        return of_one(self)

    @property
    def converged(self) -> Array:
        """Whether `status` is `Status.CONVERGED`."""
        return self.status == Status.CONVERGED

    def decision_function(self, X: ArrayLike) -> Array:
        """The score of each row of X, (rows, features); with `classes=K`, (rows, K)."""
        return self._for_each_fit(lambda _, scores: scores.T, X)

    def predict(self, X: ArrayLike) -> Array:
        """±1, and +1 for a score of 0; with `classes=K`, 0..K-1, and the first in a tie."""
        return self._for_each_fit(lambda fit, scores: fit.model.classes.predict(scores), X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """A column for each class, in the order of their labels."""

        def columns(fit: Classifier, scores: Array) -> Array:
            return jnp.exp(fit.model.class_log_probabilities(scores, fit.params)).T

        return self._for_each_fit(columns, X)

    def flip_probability(self, X: ArrayLike) -> Array:
        """The model's probability that a label observed at each row is not the true one."""
        return self._for_each_fit(
            lambda fit, scores: fit.model.flip_probability(scores, fit.params), X
        )


@pytree
class Fit(Classifier):
    """What `fit` returns. A pytree: after `vmap`, every field and method has the batch axes.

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
    model: Loss

    @property
    def lam(self) -> Array:
        """λ, which is 1 for a model that does not learn it."""
        return self.params.get("lam", jnp.ones_like(self.objective))

    def _scores(self, X: Array) -> Array:
        if X.ndim != 2 or X.shape[1] != self.coef.shape[-1]:
            raise ValueError(f"X must have shape (rows, {self.coef.shape[-1]}), not {X.shape}.")
        return dot(self.coef, X.T) + self.intercept[..., None]
