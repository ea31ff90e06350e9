"""Regression calibration: each noisy feature's expected clean value, given its row. Pure.

Undoing a noise's shrinkage gives W = x + e, where the error e has mean 0 and a known covariance E.
If x has mean μ and covariance S, its best linear predictor is W - E·(S + E)⁻¹·(W - μ). A column
without error is so left as it is, and helps to predict the others.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import sequential_vmap

from jaxnoise.core.design import dot
from jaxnoise.noise.base import Noise
from jaxnoise.noise.distribution import FeatureErrors

LEAST_GAIN = 1e-6  # below which a column's clean value leaves no trace
_EXACT = 1e-5  # of the standardised error variance, below which a direction counts as clean

# One matrix at a time, since a batch can deadlock jaxlib's LAPACK calls on a CPU.
_eigh = sequential_vmap(lambda matrix: tuple(jnp.linalg.eigh(matrix)))
_solve = sequential_vmap(jnp.linalg.solve)


def check_undoable(model: str, noise: Noise, *, of_labels: bool = True) -> None:
    """A study may add noise `of_labels` too, which is left to the loss."""
    for part in noise.parts:
        is_passed_on = of_labels and part.changes == "labels"
        if not (is_passed_on or part.can_be_denoised):
            raise ValueError(
                f"{model} cannot undo the noise {part.name}. It undoes additive, asy-in and "
                "categorical noise, and their combinations."
            )


def check_gains(model: str, errors: FeatureErrors, names: tuple[str, ...]) -> None:
    """`errors` are concrete, and may have leading axes."""
    if errors.off is None or errors.on is None:
        return
    lost = np.abs(1 - np.asarray(errors.off) - np.asarray(errors.on)) < LEAST_GAIN
    if lost.any():
        where = np.unravel_index(lost.argmax(), lost.shape)
        raise ValueError(
            f"{model} cannot undo a rate of {np.asarray(errors.off)[where]:g} on the column "
            f"{names[where[-1]]!r}, whose noisy values then say nothing of the clean ones."
        )


class CleanMoments(NamedTuple):
    """The clean features' mean and covariance, as noisy rows suggest them."""

    mean: Array  # (features,)
    scale: Array  # (features,): the unit of each column in `covariance`
    covariance: Array

    @staticmethod
    def of(X: Array, weights: Array, errors: FeatureErrors, one_hot: Array) -> "CleanMoments":
        """The clean rows' moments, as estimated from noisy rows, (rows, features).

        `one_hot` is (features, features), and marks the pairs of columns that code one variable of
        three levels or more.
        """
        share, W = weights / weights.sum(), _unbiased(X, errors)
        mean = dot(share, W)
        centred = jnp.where(weights[:, None] > 0, W - mean[None, :], 0)
        observed = dot(centred.T * share[None, :], centred)
        error = _error_covariance(mean, errors, one_hot)
        variances = jnp.maximum(jnp.diagonal(observed), jnp.diagonal(error))
        scale = jnp.sqrt(jnp.where(variances > 0, variances, 1))
        units = jnp.outer(scale, scale)
        rows = weights.sum() ** 2 / jnp.sum(weights**2)
        # A clean column varies no more than its noisy one, and one that flips lies within ±1.
        most = jnp.where(False if errors.off is None else errors.off > 0, 1 / scale**2, 1)
        covariance = _clean_covariance(observed / units, error / units, rows, most)
        return CleanMoments(mean, scale, covariance)

    def denoised(self, X: Array, errors: FeatureErrors, one_hot: Array) -> Array:
        """Rows with these errors, which need not be those that the moments came from."""
        W = _unbiased(X, errors)
        error = _error_covariance(self.mean, errors, one_hot) / jnp.outer(self.scale, self.scale)
        removed = _solve(self.covariance + error, error)
        return (
            W - dot((W - self.mean[None, :]) / self.scale[None, :], removed) * self.scale[None, :]
        )

    def score_variance(self, coef: Array, errors: FeatureErrors, one_hot: Array) -> Array:
        """The variance of the clean score x·coef given a noisy row: coefᵀ·S·(S + E)⁻¹·E·coef."""
        error = _error_covariance(self.mean, errors, one_hot) / jnp.outer(self.scale, self.scale)
        coef = coef * self.scale
        return dot(dot(coef, self.covariance), dot(_solve(self.covariance + error, error), coef))


def _unbiased(X: Array, errors: FeatureErrors) -> Array:
    """A ±1 column's mean under flips is (1 - off - on)·x + on - off."""
    if errors.off is None or errors.on is None:
        return X
    return (X - (errors.on - errors.off)[None, :]) / (1 - errors.off - errors.on)[None, :]


def _error_covariance(mean: Array, errors: FeatureErrors, one_hot: Array) -> Array:
    """The covariance of W - x, averaged over clean rows with this mean."""
    variances = jnp.zeros_like(mean) if errors.sd is None else errors.sd**2
    if errors.off is None or errors.on is None:
        return jnp.diag(variances)
    gain, offset, clean = 1 - errors.off - errors.on, errors.on - errors.off, jnp.clip(mean, -1, 1)
    noisy = gain * clean + offset
    variances = (variances + 1 - noisy**2) / gain**2 - (1 - clean**2)
    # Two one-hot columns are never both on, so they covary by -(1 + mean)·(1 + mean). Flips of
    # single columns keep only the share `kept` of each, which the offset reveals.
    levels = one_hot.sum(1) + 1
    kept = gain - offset * levels / jnp.maximum(levels - 2, 1)
    before, after = 1 + clean, (kept + noisy) / gain
    return jnp.diag(variances) + jnp.where(
        one_hot, jnp.outer(before, before) - jnp.outer(after, after), 0
    )


def _clean_covariance(observed: Array, error: Array, rows: Array, most: Array) -> Array:
    """`observed` less `error`, but positive definite, and steadied where the rows are few.

    The directions without error predict the others by ridge regression. What they leave is scaled
    so that its error is white, and its eigenvalues are pulled towards their mean by the share
    2√g/(1 + 2√g), with g = directions/rows, since sampling spreads them by about 2√g. No direction
    is taken to have less signal than that: it would be shrunk almost away, and the large
    coefficient that a fit then gives it would misjudge clean rows. That floor stays within the
    `most` variance that each column can have.
    """
    sizes, axes = _eigh(error)
    noisy = sizes > _EXACT
    observed, noisy_pairs = dot(axes.T, dot(observed, axes)), noisy[:, None] & noisy[None, :]
    exact_count = jnp.sum(~noisy, dtype=observed.dtype)
    ridge = jnp.diag(jnp.where(noisy, 1, exact_count / rows + _EXACT))
    among_exact = jnp.where(~noisy[:, None] & ~noisy[None, :], observed, 0) + ridge
    across = jnp.where(~noisy[:, None] & noisy[None, :], observed, 0)
    explained = dot(across.T, _solve(among_exact, across))

    deviations = jnp.sqrt(jnp.where(noisy, sizes, 1))
    units, count = jnp.outer(deviations, deviations), jnp.maximum(len(sizes) - exact_count, 1)
    values, vectors = _eigh(jnp.where(noisy_pairs, (observed - explained) / units, 0))
    spread = 2 * jnp.sqrt(count / rows)
    values += (values.sum() / count - values) * spread / (1 + spread)
    directions = dot(axes, vectors / deviations[:, None])
    signal = jnp.maximum(values - 1, jnp.minimum(spread, dot(most, directions**2)))
    left = dot(vectors * signal[None, :], vectors.T) * units
    clean = jnp.where(noisy_pairs, explained + left, among_exact + across + across.T)
    return dot(axes, dot(clean, axes.T))
