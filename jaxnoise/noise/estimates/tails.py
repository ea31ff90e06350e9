"""A transition matrix for three classes or more, from the labels in each class's two tails.

The rows least like a class carry its label only by even flips. The rows most like it show where
its own labels go, and a destination counts only if it stands out from the others.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp, xlog1py, xlogy

_TOP = 0.5  # the upper tail, as a share of the class's rows
_BOTTOM = 0.25  # the lower tail, as a share of the other rows
_RATES = np.linspace(0.025, 0.475, 10)  # at which a class may flip to a particular one
_ODDS = 0.5  # that a class has such a destination, before the other classes are seen
_PRIOR_CLASSES = 2  # how many classes that belief counts for


def from_tails(scores: Array, counts: Array) -> Array:
    """The K x K transition matrix, from log probabilities and each row's counts, both (K, rows)."""
    classes, sizes, weights = len(counts), counts.sum(1), counts.sum(0)
    upper = _leading(scores, weights, _TOP * sizes).astype(counts.dtype)
    top = jnp.matmul(upper, counts.T, precision="highest")  # (a class's tail, label)
    special, rates = _destinations(top)

    lower = _leading(-scores, weights, _BOTTOM * (sizes.sum() - sizes))
    lower &= ~special.T[:, scores.argmax(0)]  # rows that may have flipped there in particular
    even = _lower_limit(jnp.sum(lower * counts), jnp.sum(lower * weights[None, :]), deviations=0.5)
    even = jnp.minimum(even, 0.9 / classes)

    # A class that is far outnumbered in its tail has no rows that are certain to be of it. If the
    # other class also flips to it, then that tail may be the other's, and any lead is too much.
    share = top / top.sum(1, keepdims=True)
    special &= share <= jnp.diagonal(share)[:, None] * jnp.where(share.T > 0.1, 1, 2)
    excess = jnp.where(special, jnp.maximum(rates - even, 0), 0)
    # Keeping most of each class from those destinations keeps the matrix invertible.
    most = _RATES[-1] * (1 - classes * even)
    excess *= most / jnp.maximum(excess.sum(1, keepdims=True), most)

    by_chance = jnp.sum(sizes**2) / sizes.sum() ** 2
    tells_classes_apart = _lower_limit(jnp.trace(top), top.sum(), deviations=3) > by_chance
    flips = (~np.eye(classes, dtype=bool) & tells_classes_apart) * (even + excess)
    return flips + jnp.diag(1 - flips.sum(1))


def _leading(scores: Array, weights: Array, sizes: Array) -> Array:
    """(K, rows): whether a row is among the `sizes[k]` that have the highest `scores[k]`."""

    def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = sum(bounds) / 2
        enough = jnp.sum((scores >= middle) * weights[None, :], 1, keepdims=True) >= sizes[:, None]
        return jnp.where(enough, middle, bounds[0]), jnp.where(enough, bounds[1], middle)

    # Bisection is several times as fast as XLA's sort.
    ends = scores.min(1, keepdims=True), scores.max(1, keepdims=True)
    return scores >= jax.lax.fori_loop(0, 24, halve, ends)[0]


def _destinations(top: Array) -> tuple[Array, Array]:
    """Which counts are more likely flips to that class than strays, and at what rate if so.

    The classes lend each other evidence: a rate that several show is likelier in the rest.
    """
    classes = len(top)
    rows, others = top.sum(1, keepdims=True), ~np.eye(classes, dtype=bool)

    def log_likelihood(rate: Array) -> Array:
        return xlogy(top, rate) + xlog1py(rows - top, -rate)

    grid = jnp.asarray(_RATES, top.dtype)
    logs = jax.vmap(log_likelihood)(grid)

    def refined(_: Array, chances: Array) -> Array:
        """(rates, K, K): the chance that each count is flips at each rate."""
        seen = chances.sum((1, 2), keepdims=True) + _PRIOR_CLASSES * _ODDS / len(_RATES)
        if_flips = logs + jnp.log(seen / (classes + _PRIOR_CLASSES) / (classes - 1))
        plain = others * (1 - chances.sum(0))
        stray = (jnp.sum(plain * top) + 0.1) / (jnp.sum(plain * rows) + 1)
        flipped = jax.nn.sigmoid(logsumexp(if_flips, 0) - log_likelihood(stray))
        # A count far below the strays' is unlike them too, but flips only add to it.
        flipped *= others & (top > stray * rows)
        return jax.nn.softmax(if_flips, 0) * flipped[None]

    chances = jax.lax.fori_loop(0, 8, refined, jnp.zeros_like(logs))
    chance = chances.sum(0)
    return chance > 0.5, jnp.sum(chances * grid[:, None, None], 0) / jnp.maximum(chance, 0.5)


def _lower_limit(count: Array, total: Array, deviations: float) -> Array:
    """The lower end of Wilson's interval for a share."""
    spread = count * (total - count) / jnp.maximum(total, 1e-9) + deviations**2 / 4
    centre, half = count + deviations**2 / 2, deviations * jnp.sqrt(jnp.maximum(spread, 0))
    return jnp.where(count > 0, (centre - half) / (total + deviations**2), 0)
