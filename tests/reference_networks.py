"""A small network, and its training as a plain optax loop."""

import jax
import jax.numpy as jnp
import numpy as np
import optax


def init(key, features, outputs):
    """The same start for any key."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(features, 5)) / 2, np.zeros(5), rng.normal(size=(5, outputs)) / 2


def apply(weights, X):
    return jnp.tanh(X @ weights[0] + weights[1][None, :]) @ weights[2]


def plain_loop(loss, X, y, outputs, optimizer, batches, alpha):
    weights = init(None, X.shape[1], outputs)
    state = optimizer.init(weights)

    @jax.jit
    def step(weights, state, rows, labels):
        def value(weights):
            squares = jnp.sum(weights[0] ** 2) + jnp.sum(weights[2] ** 2)
            return loss(apply(weights, rows), labels).mean() + alpha * squares / 2 / len(X)

        updates, state = optimizer.update(jax.grad(value)(weights), state, weights)
        return optax.apply_updates(weights, updates), state

    for at in batches:
        weights, state = step(weights, state, X[at], y[at])
    return weights


def logistic(scores, y):
    return jax.nn.softplus(-y * scores[:, 0])
