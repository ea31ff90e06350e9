"""The three kinds of loss that have an exact risk: 0-1, any model's, and a quadratic one."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise import models
from jaxnoise.core.checks import all_hold, nan_unless
from jaxnoise.core.design import dot
from jaxnoise.core.labels import BINARY
from jaxnoise.core.names import canonical, unknown
from jaxnoise.core.pytree import cast, pytree
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.exact import quadrature
from jaxnoise.exact.population import is_valid
from jaxnoise.linear.rate_estimation import refuse_estimated_rates
from jaxnoise.models.correction import can_undo, with_rates
from jaxnoise.models.loss import Loss, ModelLike, Params
from jaxnoise.models.named import PREFIXES
from jaxnoise.models.user_loss import fingerprinted
from jaxnoise.noise.base import ExactNoise, Noise, exact
from jaxnoise.noise.distribution import Moments, Variables, check_size

ZERO_ONE = "zero-one"


def get_loss(loss: ModelLike, params: Params | None = None, tie: float = 0.5) -> "ExactLoss":
    """The loss that `zero-one`, or anything that `models.get` accepts, stands for."""
    name = None
    if isinstance(loss, str) and ":" not in loss:
        name = canonical(loss)
        if name not in (ZERO_ONE, *models.NAMES) and not name.startswith(tuple(PREFIXES)):
            raise unknown("loss", loss, (ZERO_ONE, *models.NAMES))
    if name == ZERO_ONE:
        return ZeroOne(tie).given(params)
    model = fingerprinted(models.get(loss).for_classes(BINARY))
    refuse_estimated_rates(model, "Exact risk")
    return (Quadratic if model.quadratic else Surrogate)(model).given(params)


class ExactLoss:
    """A loss of a score, whose risk is a sum over the noisy distribution's points."""

    name: str

    def at(self, score: Array, y: int, size: Array) -> Array:
        """The loss of each score. `size` is the sum of the sizes of its terms."""
        raise NotImplementedError

    def blurred(self, score: Array, y: int, deviation: Array) -> Array:
        """The mean loss of a normal score."""
        raise NotImplementedError

    def learned(self) -> dict[str, Array]:
        """The parameters that it learns beside the coefficients, at their starting values."""
        return {}

    def given(self, params: Params | None) -> Self:
        """This loss with some of its learned parameters set."""
        for name in (params or {}).keys() - self.learned().keys():
            raise unknown("parameter of this loss", name, self.learned())
        return self

    def with_rates_of(self, rows: Rows, noise: Noise) -> Self:
        """This loss, with whichever of the noise's rates it needs."""
        return self

    def variables(self, points: Array, *noises: Noise) -> Variables:
        """The variables that any of these noises changes. Refuses too many outcomes to list."""
        variables = _changed_by(noises, points)
        check_size(len(points), points.shape[1], variables)
        return variables

    def distribution(self, rows: Rows, noise: Noise, variables: Variables) -> PyTree:
        """What `risk` needs to know of the noisy rows."""
        return _calibrated(noise, rows).distribution(_unless_refused(rows, noise), variables)

    def by_label(self, score: Array, size: Array, variance: Array | None) -> list[Array]:
        """The expected loss at each score if the label is -1, and if it is +1."""
        if variance is None:
            return [self.at(score, y, size) for y in (-1, 1)]
        deviation = jnp.sqrt(jnp.where(variance > 0, variance, 1))  # a finite gradient at 0
        return [
            jnp.where(variance > 0, self.blurred(score, y, deviation), self.at(score, y, size))
            for y in (-1, 1)
        ]

    def risk(self, distribution: PyTree, coef: Array, intercept: Array) -> Array:
        points, weights, sd = distribution
        score = dot(points, coef) + intercept
        size = dot(jnp.abs(points), jnp.abs(coef)) + jnp.abs(intercept)
        variance = None if sd is None else jnp.sum((sd * coef) ** 2)
        return jnp.sum(weights * jnp.stack(self.by_label(score, size, variance), axis=1))


@pytree
class ZeroOne(ExactLoss):
    tie: ArrayLike  # the share of an error that a score of 0 counts for
    name = ZERO_ONE

    def at(self, score: Array, y: int, size: Array) -> Array:
        tied = jnp.abs(score) <= tie_tolerance(score.dtype) * size
        return jnp.where(tied, self.tie, y * score < 0).astype(score.dtype)

    def blurred(self, score: Array, y: int, deviation: Array) -> Array:
        return jax.scipy.special.ndtr(-y * score / deviation)


@pytree
class Surrogate(ExactLoss):
    model: Loss
    params: Params | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.model.name

    @property
    def convex(self) -> bool:
        """Whether it is convex in all that is minimised over, so that any minimum is global."""
        return self.model.convex and not self.model.parameters.start

    def at(self, score: Array, y: int, size: Array) -> Array:
        return self.model.loss(score, jnp.full_like(score, y), self.params).astype(score.dtype)

    def blurred(self, score: Array, y: int, deviation: Array) -> Array:
        # The quadrature adds a last axis, which parameters that vary over a grid need too.
        params = jax.tree.map(lambda p: p[..., None] if np.ndim(p) else p, self.params)
        loss = dataclasses.replace(self, params=params)
        return quadrature.normal_mean(lambda scores: loss.at(scores, y, scores), score, deviation)

    def learned(self) -> dict[str, Array]:
        free = self.model.parameters.start
        return self.model.parameters.constrain(jnp.array(free)) if free else {}

    def given(self, params: Params | None) -> Self:
        if not params:
            return self
        super().given(params)
        return dataclasses.replace(self, params={**self.learned(), **(self.params or {}), **params})

    def with_rates_of(self, rows: Rows, noise: Noise) -> Self:
        corrected = cast(with_rates(self.model, _calibrated(noise, rows).rates(rows)), rows.dtype)
        valid = all_hold(self.model.requirements()) & can_undo(self.model)
        corrected = jax.tree.map(
            lambda x: x if x.dtype == bool else nan_unless(valid, x), corrected
        )
        return dataclasses.replace(self, model=corrected)


@pytree
class Quadratic(Surrogate):
    """Squared loss, corrected or not. It needs only moments, so it is exact at any size."""

    def variables(self, points: Array, *noises: Noise) -> Variables:
        return _changed_by(noises, points)

    def distribution(self, rows: Rows, noise: Noise, variables: Variables) -> Moments:
        """Moments in which the risk is 1 - 2·θ·cross + θ·second·θ, for θ = (coef, intercept)."""
        second, cross = (
            _calibrated(noise, rows).centres(_unless_refused(rows, noise), variables).moments()
        )
        if not self.model.corrects_moments:
            return Moments(second, cross)
        gain = jnp.append(1 / self.model.attenuation(len(cross) - 1), 1).astype(cross.dtype)
        return Moments(second * jnp.outer(gain, gain) - jnp.diag(gain**2 - 1), cross * gain)

    def risk(self, distribution: Moments, coef: Array, intercept: Array) -> Array:
        theta = jnp.append(coef, intercept)
        return 1 + dot(theta, dot(distribution.second, theta) - 2 * distribution.cross)


def tie_tolerance(dtype: DTypeLike) -> float:
    """A score this small, relative to the sum of its terms' sizes, is 0 but for rounding."""
    return 2e-6 if np.dtype(dtype) == np.float32 else 1e-9


def _changed_by(noises: tuple[Noise, ...], points: Array) -> Variables:
    return tuple(
        sorted(
            {
                variable
                for noise in noises
                for variable in exact(noise, "exact risk").variables(points)
            }
        )
    )


def _calibrated(noise: Noise, rows: Rows) -> ExactNoise:
    return exact(noise.calibrated(rows, None), "exact risk")


def _unless_refused(rows: Rows, noise: Noise) -> Rows:
    """The weights are NaN if the rows or the noise would be refused."""
    valid = is_valid(rows.X, rows.y, rows.weights) & all_hold(noise.requirements(rows))
    return rows.with_weights(nan_unless(valid, rows.weights))
