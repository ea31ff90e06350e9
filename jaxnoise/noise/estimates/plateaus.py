"""Two flip rates, from where the share of +1 labels levels off at either end of a score.

That share is neg + (1 - pos - neg)·σ(slope·z + offset), for the standardised score z. A grid over
all four numbers gives their posterior, which says how little a short or shallow curve can show.
The estimate is the value nearest 0 in the posterior's middle fifth, so it stays at 0 until the
evidence moves it. A weak score gives equal rates, which leave the boundary where it was.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_RATES = np.insert(np.arange(20) / 40, 1, 0.01)
_SLOPES = np.array([0, 0.5, 1, 1.5, 2.2, 3.3, 5, 8, 14])
_SHARES = np.linspace(0.025, 0.975, 20)  # of true +1 labels; a rare class is as likely as any
_BINS, _WIDEST = 24, 3.0  # of z
_MOST_ROWS = 3000  # past these many, the curve's misfit matters more than chance
_NO_FLIPS, _EVEN_FLIPS = 0.2, 0.2  # the prior probability of pos = neg = 0, and of pos = neg > 0
_DOUBT = 0.4  # the posterior probability that may lie between an estimate and 0
_FLAT = 0.1  # with this chance that the score says nothing, the estimate is no flips
_WEAK = 0.2  # below this correlation of score and label, overlap explains them as well as flips do


def from_plateaus(scores: Array, counts: Array) -> Array:
    """The 2 x 2 transition matrix, from log odds, (rows,), and each row's counts, (2, rows)."""
    pos, neg = (rates.ravel() for rates in np.meshgrid(_RATES, _RATES, indexing="ij"))
    z = _standardised(scores, counts.sum(0))
    binned = _binned(z, counts) * jnp.minimum(1, _MOST_ROWS / counts.sum())
    logs = jnp.matmul(
        _log_chances(pos, neg), binned.ravel().astype(jnp.float32), precision="highest"
    )
    likelihood = jnp.exp(jnp.maximum(logs - logs.max(), -60))  # denormals are slow
    joint = likelihood * _prior(pos, neg).astype(np.float32)[:, None]
    posterior, flat = joint.sum(1), joint[:, : len(_SHARES)].sum() / joint.sum()

    def quantile(values: np.ndarray, share: float) -> Array:
        order = np.argsort(values)
        below = jnp.cumsum(posterior[order]) < share * posterior.sum()
        return jnp.asarray(values[order], counts.dtype)[below.sum()]

    # Only the difference moves the boundary, so it is shrunk apart from what the rates share.
    shared = quantile(np.minimum(pos, neg), _DOUBT)
    excess = jnp.clip(0, quantile(pos - neg, _DOUBT), quantile(pos - neg, 1 - _DOUBT))
    excess *= _correlation(z, counts) + jax.lax.rsqrt(counts.sum()) >= _WEAK
    rates = jnp.minimum(shared + jnp.maximum(jnp.array([-excess, excess]), 0), _RATES[-1])
    rates *= flat < _FLAT
    return jnp.where(np.eye(2, dtype=bool), 1 - rates[:, None], rates[:, None])


def _standardised(scores: Array, weights: Array) -> Array:
    share = weights / weights.sum()
    centred = scores - jnp.sum(share * scores)
    return centred / jnp.sqrt(jnp.sum(share * centred**2) + 1e-12)


def _correlation(z: Array, counts: Array) -> Array:
    return jnp.sum(z * counts[1]) / jnp.sqrt(counts.sum(1).prod())


def _binned(z: Array, counts: Array) -> Array:
    """(2, bins): the count of each label along z."""
    index = jnp.clip((z / _WIDEST + 1) * _BINS / 2, 0, _BINS - 1).astype(jnp.int32)
    return jnp.matmul(counts, jax.nn.one_hot(index, _BINS, dtype=counts.dtype), precision="highest")


def _log_chances(pos: np.ndarray, neg: np.ndarray) -> Array:
    """(rates, curves, 2·bins), of each label in each bin. All the lanes of a batch share it."""
    z = ((np.arange(_BINS) + 0.5) * 2 / _BINS - 1) * _WIDEST
    # The offset at which a normal z gives about that share.
    offset = np.outer(np.sqrt(1 + np.pi / 8 * _SLOPES**2), np.log(_SHARES / (1 - _SHARES)))
    logits = (np.outer(_SLOPES, z)[:, None, :] + offset[..., None]).reshape(1, -1, _BINS)
    # The barrier keeps the compiler from working the table out itself, which takes seconds.
    pos, neg, logits = jax.lax.optimization_barrier(
        tuple(x.astype(np.float32) for x in (pos[:, None, None], neg[:, None, None], logits))
    )
    plus = neg + (1 - pos - neg) * jax.nn.sigmoid(logits)
    return jnp.log(jnp.maximum(jnp.concatenate([1 - plus, plus], -1), 1e-4))


def _prior(pos: np.ndarray, neg: np.ndarray) -> np.ndarray:
    """Labels that are unrelated to the score fit heavy flips best; 1 - pos - neg offsets that."""
    each = np.gradient(_RATES) + 0.05 * (_RATES == 0)  # one class often has no flips
    free = np.outer(each, each).ravel() * (1 - pos - neg)
    even = np.diag(each * (_RATES > 0)).ravel() * (1 - pos - neg)
    rest = 1 - _NO_FLIPS - _EVEN_FLIPS
    return _NO_FLIPS * (pos + neg == 0) + _EVEN_FLIPS * even / even.sum() + rest * free / free.sum()
