"""How far a fit strays from its limit: the covariance H⁻¹·M·H⁻¹ of a minimiser. Pure.

H is the objective's Hessian at the limit. M is the covariance of its gradient there, which is a sum
over the clean rows, since each meets the noise alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.design import dot
from jaxnoise.core.types import Scalar
from jaxnoise.linear.factorisation import DAMPING, direct_solve
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.systems import bordered
from jaxnoise.models.loss import Loss, Terms


class GradientCovariance(NamedTuple):
    """M, of shape (len(θ), len(θ))."""

    noise: Array  # when the noise is drawn again on the same rows
    total: Array  # when the rows are drawn again too

    @classmethod
    def of(cls, noise: Array, means: Array, weights: Array) -> "GradientCovariance":
        """`means`, (len(θ), rows), is each clean row's gradient averaged over the noise."""
        centred = means - dot(means, weights)[:, None] / weights.sum()
        return cls(noise, noise + _outer(centred, centred, weights))


def _outer(a: Array, b: Array, weights: Array) -> Array:
    return dot(a * weights[None, :], b.T)


def exact_terms(problem: Problem, theta: Array, smoothing: Scalar) -> Terms:
    """The terms for each label and row, (labels, rows), with the true curvature in the score.

    A model's own curvature in the score may be a stand-in, so that one is found by autodiff.
    """
    coefficients, free = problem.split(theta)
    labels = problem.rows.labels.ravel()
    scores = jnp.tile(problem.design.scores(coefficients), len(problem.rows.labels))

    def of(loss: Loss) -> Terms:
        def slope(scores: Array) -> tuple[Array, Terms]:
            terms = loss.terms(scores, labels, free, smoothing)
            return terms.slope[0], terms

        _, second, terms = jax.jvp(slope, (scores,), (jnp.ones_like(scores),), has_aux=True)
        (own,), *in_free = terms.curvature
        return terms._replace(curvature=((jnp.where(jnp.isfinite(second), second, own),), *in_free))

    def counted(rows: Array) -> Array:
        return jnp.where(
            problem.rows.label_weights > 0, rows.reshape(problem.rows.label_weights.shape), 0
        )

    return jax.tree.map(counted, problem.loss.select(of))


def hessian(problem: Problem, terms: Terms, theta: Array, alpha: Scalar, beta: Scalar) -> Array:
    """H = Xᵀ·diag(Σ weight·loss″)·X + the penalty's, with the learned parameters' border.

    It is (len(θ), len(θ)), from the `exact_terms` at θ.
    """
    rows = jax.tree.map(lambda each: jnp.sum(problem.rows.label_weights * each, axis=0), terms)
    block = problem.design.gram(rows.curvature[0][0], theta.dtype)
    penalty = problem.penalty_hessian(alpha).matrix()
    if problem.loss.parameters.has_prior:
        prior = jax.hessian(problem.loss.parameters.prior)(problem.split(theta)[1])
        penalty += jnp.pad(beta * prior, (len(block), 0))
    return bordered(block, problem.border(rows)) + penalty


def covariance_of_listed(
    problem: Problem, terms: Terms, weights: Array, shared_out: Callable[[Array], Array]
) -> GradientCovariance:
    """M = Σ weight·Cov(gradient), where every outcome of the noise is listed as a row.

    `weights` are the clean rows', and `shared_out` shares them among their outcomes.
    """
    in_score, *in_free = terms.slope
    columns = problem.design.columns()[:, None, :]
    gradients = jnp.concatenate([columns * in_score[None], *(slope[None] for slope in in_free)])
    # The sharing is linear, so its transpose averages over each clean row's own outcomes.
    (means,) = jax.vmap(jax.vjp(shared_out, weights)[1])(gradients)
    gradients = gradients.reshape(problem.size, -1)
    squares = _outer(gradients, gradients, problem.rows.label_weights.ravel())
    noise = squares - _outer(means, means, weights)
    # Rounding must not leave a variance where each row has only one outcome.
    certain = jnp.trace(noise) < DAMPING[noise.dtype.name] * jnp.trace(squares)
    return GradientCovariance.of(jnp.where(certain, 0, noise), means, weights)


def covariance_of_least_squares(
    problem: Problem, theta: Array, two_valued: np.ndarray
) -> GradientCovariance:
    """M for squared loss, where a row is the mean z of noisy ones z + ε of independent columns.

    The gradient is 2·(z·θ + ε·θ - y)·(z + ε), so its covariance needs four cumulants of each ε.
    That is normal, unless the column is `two_valued`.
    """
    assert problem.rows.scatter is not None
    z, weights, gain = problem.design.columns(), problem.weights, problem.design.gain[:, None]
    normal = jnp.diagonal(problem.rows.scatter)[:, None] * gain**2 / weights.sum()
    variance = jnp.where(two_valued[:, None], gain**2 - z**2, normal)
    third = jnp.where(two_valued[:, None], -2 * z * variance, 0)
    fourth = jnp.where(two_valued[:, None], (6 * z**2 - 2 * gain**2) * variance, 0)

    label = problem.weighted(lambda y: y) / jnp.where(weights > 0, weights, 1)
    residual, w = dot(theta, z) - label, theta[:, None]
    residual_variance = 1 - label**2 + dot(theta**2, variance)
    covariance = w * variance  # its covariance with ε
    cross = _outer(z, residual[None, :] * covariance + w**2 * third, weights)
    own = (
        (residual**2 + residual_variance)[None, :] * variance
        + 2 * residual[None, :] * w * third
        + w**2 * fourth
    )
    noise = (
        _outer(z, z, weights * residual_variance)
        + _outer(covariance, covariance, weights)
        + cross
        + cross.T
    )
    noise += jnp.diag(dot(own, weights))
    return GradientCovariance.of(4 * noise, 2 * (residual[None, :] * z + covariance), weights)


class Deviations(NamedTuple):
    """The standard deviation of each of some rows' scores: from the noise, and in all."""

    noise: Array
    total: Array
    singular: Array  # the Hessian has a flat direction, or is not that of a minimum


def deviations(curvature: Array, covariance: GradientCovariance, columns: Array) -> Deviations:
    """√(xᵀ·H⁻¹·M·H⁻¹·x), for each x of `columns`, (len(θ), rows): the gradient of a row's score."""
    inverse = direct_solve(curvature, jnp.eye(len(curvature), dtype=curvature.dtype))
    moved = dot(inverse, columns)
    noise, total = (jnp.sum(moved * dot(matrix, moved), axis=0) for matrix in covariance)
    # A flat direction is held only by the solve's damping.
    inflation = jnp.max(jnp.diagonal(inverse) * jnp.diagonal(curvature))
    singular = ~(inflation * DAMPING[inverse.dtype.name] < 0.01)
    # No curvature at all escapes that product, and is harmless only where no score depends on it.
    singular |= jnp.any((jnp.diagonal(curvature) == 0) & jnp.any(columns != 0, axis=1))
    return Deviations(jnp.sqrt(jnp.maximum(noise, 0)), jnp.sqrt(jnp.maximum(total, 0)), singular)


def chance_right(scores: Array, deviation: Array, y: Array) -> Array:
    """Φ(y·score / deviation). A score that is certainly 0 predicts +1."""
    certain = ((scores >= 0) == (y > 0)).astype(scores.dtype)
    return jnp.where(deviation == 0, certain, jax.scipy.special.ndtr(y * scores / deviation))
