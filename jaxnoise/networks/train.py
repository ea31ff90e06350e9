"""One network's training, as a pure function."""

import dataclasses
import functools

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import all_hold, check_range, check_single, positive, within
from jaxnoise.core.compiling import compiled
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import cast, pytree, replace
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import NetworkOptimizer
from jaxnoise.linear.fitted import Classifier
from jaxnoise.linear.rate_estimation import with_estimated_rates
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.architectures import Layers, Network, Weights, as_architecture, mlp
from jaxnoise.models.correction import require_rates
from jaxnoise.models.loss import Loss, ModelLike
from jaxnoise.models.user_loss import fingerprinted
from jaxnoise.networks.trainer import Ending, Trainer, scores_of


@pytree
class Trained(Classifier):
    """What `train` returns. A pytree: after `vmap`, every field and method has the batch axes.

    It has the methods of a `Fit`. One that `converged` ran its course, and need not have reached a
    minimum.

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
    model: Loss
    _layers: Layers

    def _scores(self, X: Array) -> Array:
        X = X.astype(self.objective.dtype)
        return scores_of(self._layers, self.weights, X, self.model.classes)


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
    rows = Rows.checked(X, y, None, Labels.of(classes))
    check_single(alpha=alpha, beta=beta)
    check_range("alpha", alpha)
    check_range("beta", beta)
    network = as_architecture(model) or mlp(loss=model, hidden=())
    if not isinstance(network, Network):
        raise ValueError(f"{network.name} is not trained by minibatches: use it in a study.")
    if network.optimizer is None:
        network = dataclasses.replace(network, optimizer=optimizer)
    loss = network.loss.for_classes(rows.classes)
    require_rates(loss, "")
    trainer = Trainer.of(network, fingerprinted(loss), rows.X.shape[1])
    ending = _train(key, replace(trainer, alpha=alpha, beta=beta), rows, network.epochs)
    return Trained(**ending._asdict(), model=cast(loss, rows.dtype), _layers=network.layers)


@functools.partial(compiled, static=["epochs"])
def _train(key: Array, trainer: Trainer, rows: Rows, epochs: int) -> Ending:
    trainer = replace(trainer, loss=with_estimated_rates(trainer.loss, rows)).in_precision(
        rows.dtype
    )
    data, state = trainer.begin(key, rows)
    ending = trainer.ending(data, trainer.trained(data, state, epochs))
    requirements = [
        within("the penalties", jnp.stack([trainer.alpha, trainer.beta])),
        positive("learning_rate", trainer.learning_rate),
        *trainer.loss.requirements(),
    ]
    valid = all_hold(requirements) & rows.have_valid_labels()
    return ending._replace(status=last_that_holds(ending.status, [(~valid, Status.INVALID_INPUT)]))
