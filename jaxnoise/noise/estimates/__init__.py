"""The transition matrix behind observed labels, from any model's out-of-fold scores. Pure."""

import jax.numpy as jnp
from jax import Array

from jaxnoise.noise.estimates.plateaus import from_plateaus
from jaxnoise.noise.estimates.tails import from_tails

__all__ = ["from_scores"]


def from_scores(scores: Array, label_weights: Array) -> Array:
    """P(observed j | true i), (K, K), no further from the identity than the evidence supports.

    `label_weights` is (K, rows): each row's weight, under its observed class.

    For two classes `scores` is (rows,), the log odds of the second. For more it is (K, rows), the
    log probabilities. Weights count as Kish's effective number of rows, whatever their scale.
    """
    weights = label_weights.sum(0)
    counts = label_weights * weights.sum() / jnp.sum(weights**2)
    scores = jnp.where(
        jnp.isfinite(scores) & jnp.broadcast_to(weights > 0, scores.shape), scores, 0
    )
    return (from_plateaus if len(label_weights) == 2 else from_tails)(scores, counts)
