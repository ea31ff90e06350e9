"""One network's training, as a pure function."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import are_labels, as_floats, check_range, check_rows, check_single
from jaxnoise.core.compiling import compiled
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import NetworkOptimizer
from jaxnoise.linear.pilot import self_informed
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.base import Model, ModelLike
from jaxnoise.models.classes import for_classes
from jaxnoise.models.curved import Layers, Network, Weights, as_curved, mlp
from jaxnoise.networks.trainer import Ending, Rows, Trainer, scores_of


@pytree
class Trained:
    """What `train` returns. A pytree: after `vmap`, every field and method has the batch axes.

    Attributes:
        weights: the network's, as a pytree.
        params: what the loss learned beside them.
        objective, steps, status: as in a `Fit`.
        model: the loss.
    """

    weights: Weights
    params: dict[str, Array]
    objective: Array
    steps: Array
    status: Array
    model: Model
    _layers: Layers

    @property
    def converged(self) -> Array:
        """Whether it ran its course; it need not have reached a minimum."""
        return self.status == Status.CONVERGED

    def decision_function(self, X: ArrayLike) -> Array:
        """The score of each row of X, (rows, features); with `classes=K`, (rows, K)."""
        return self._over_batch(lambda one: one._scores(X).T)

    def predict(self, X: ArrayLike) -> Array:
        """±1, or with `classes=K` one of 0..K-1."""
        scores = self.decision_function(X)
        if self.model.classes:
            return scores.argmax(-1)
        return jnp.where(scores >= 0, 1, -1).astype(scores.dtype)

    def predict_proba(self, X: ArrayLike) -> Array:
        """A column for each class, in the order of their labels."""

        def columns(one: Trained) -> Array:
            scores, classes = one._scores(X), one.model.classes
            labels = jnp.arange(classes) if classes else jnp.array([-1, 1])
            rows = labels[:, None] * jnp.ones((1, scores.shape[-1]), scores.dtype)
            logs = jax.vmap(lambda y: one.model.log_probability(scores, y, one.params))(rows)
            return jnp.exp(logs.T)

        return self._over_batch(columns)

    def _scores(self, X: ArrayLike) -> Array:
        X = as_floats(X).astype(self.objective.dtype)
        return scores_of(self._layers, self.weights, X, self.model.classes)

    def _over_batch(self, function: Callable[["Trained"], Array]) -> Array:
        for _ in range(self.objective.ndim):
            function = jax.vmap(function)
        return function(self)


def train(
    key: Array,
    model: ModelLike,
    X: ArrayLike,
    y: ArrayLike,
    *,
    classes: int | None = None,
    optimizer: "NetworkOptimizer | None" = None,
    alpha: ArrayLike = 1.0,
    beta: ArrayLike = 1.0,
) -> Trained:
    """Descend Σ loss + (α/2)·‖weights‖² by minibatches. Pure, under `jit`, `vmap` and `grad`.

    Each step follows the batch's mean loss plus the penalty over the count of rows. Precision
    follows X. A run that diverges says so in `status`, and does not affect the rest of its batch.

    Args:
        key: gives the starting weights and the order of the batches.
        model: `mlp:loss=gce,hidden=64`, a `jn.models.mlp` or `jn.models.network`, or a loss alone
            for a linear score.
        X: (rows, features).
        y: (rows,), each -1 or +1; with `classes=K`, each of 0..K-1.
        optimizer: for a model that has none of its own; by default Adam at 0.001.
        alpha, beta: as in `fit`. Biases are not penalised.
    """
    check_rows(X, y, classes=classes)
    check_single(alpha=alpha, beta=beta)
    check_range("alpha", alpha)
    check_range("beta", beta)
    network = as_curved(model) or mlp(loss=model, hidden=())
    if not isinstance(network, Network):
        raise ValueError(f"{network.name} is not trained by minibatches: use it in a study.")
    if network.optimizer is None:
        network = dataclasses.replace(network, optimizer=optimizer)
    X, loss = as_floats(X), for_classes(network.loss, classes)
    trainer = Trainer.of(network, loss.traced(), X.shape[1], alpha=alpha, beta=beta)
    rows = Rows(X, as_floats(y).astype(X.dtype), jnp.ones(len(X), X.dtype))
    ending = _train(key, trainer, rows, network.epochs)
    return Trained(*ending, loss.astype(X.dtype), network.layers)


def _run(key: Array, trainer: Trainer, rows: Rows, epochs: int) -> Ending:
    loss = self_informed(trainer.loss, rows.X, rows.y[None, :], rows.mass[None, :])
    trainer = dataclasses.replace(trainer, loss=loss).astype(rows.X.dtype)
    course, state = trainer.begin(key, rows)
    state = jax.lax.fori_loop(0, epochs, lambda _, state: trainer.epoch(course, state), state)
    ending = trainer.ending(course, state)
    valid = jnp.all(are_labels(rows.y, trainer.loss.classes)) & trainer.loss.in_range()
    valid &= (jnp.minimum(trainer.alpha, trainer.beta) >= 0) & jnp.greater(trainer.learning_rate, 0)
    return ending._replace(status=last_that_holds(ending.status, [(~valid, Status.INVALID_INPUT)]))


_train = compiled(_run, static=["epochs"])
