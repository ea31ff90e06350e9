"""Label noise that depends on the distance from a linear boundary."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._checks import as_floats, check_positive, check_range, check_single, concrete
from jaxnoise._families import FAMILIES, flip_curve, stretch
from jaxnoise._names import unknown
from jaxnoise._pytree import pytree, static
from jaxnoise.noise.base import (
    RATE_TOLERANCE,
    Columns,
    Noise,
    Training,
    mean_over,
    unreachable,
    written,
)

BOUNDARY_FAMILIES = (*FAMILIES, "far")
_LOG_SCALE_LIMIT = 40.0


@pytree
class Boundary(Noise):
    """A label flips with probability q(u): z = scale·(x·coef + intercept), u = λz where z ≥ 0.

    `family` names q: gaussian, laplace, logistic or probit as in Du and Cai, or `far`, which is
    ½·(1 - exp(-u²)) and so spares the rows near the boundary. Giving `rate` solves for the scale
    at which that share of the rows is expected to flip. `relabel=True` first sets each label to
    its side of the boundary. A study supplies the boundary if `coef` is None.
    """

    family: str = static()
    _: dataclasses.KW_ONLY
    coef: Any = None
    intercept: Any = 0.0
    scale: Any = None
    lam: Any = 1.0
    rate: Any = None
    relabel: bool = static(False)

    def __post_init__(self) -> None:
        if self.family not in BOUNDARY_FAMILIES:
            raise unknown("boundary family", self.family, BOUNDARY_FAMILIES)
        if self.scale is not None and self.rate is not None:
            raise ValueError("Give boundary noise a scale or a rate, not both.")
        check_single(intercept=self.intercept, scale=self.scale, lam=self.lam, rate=self.rate)
        check_positive("scale", self.scale)
        check_positive("lam", self.lam)
        check_range("coef", self.coef, -np.inf)
        check_range("intercept", self.intercept, -np.inf)
        if self.rate is not None and concrete(self.rate) is not None:
            self.check_rate(float(self.rate), None)
        if self.coef is not None:
            numbers = concrete(self.coef)
            vars(self)["coef"] = (
                jnp.asarray(self.coef) if numbers is None else np.atleast_1d(1.0 * numbers)
            )
        vars(self)["relabel"] = bool(self.relabel)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"boundary-{self.family}"

    @property
    def needs_boundary(self) -> bool:  # type: ignore[override]
        return self.coef is None

    def _check_count(self, features: int) -> None:
        if self.coef is not None and np.shape(self.coef) != (features,):
            raise ValueError(
                f"The boundary has {np.size(self.coef)} coefficients for {features} features."
            )

    def _scores(self, X: Array) -> Array:
        if self.coef is None:
            raise ValueError(f"Outside a sweep, {self.name} needs its boundary: give coef.")
        self._check_count(X.shape[1])
        return (jnp.sum(X * as_floats(self.coef)[None, :], axis=1) + self.intercept).astype(X.dtype)

    def _curve(self, distance: Array) -> Array:
        if self.family == "far":
            return -jnp.expm1(-(distance**2)) / 2
        return flip_curve(self.family, distance)

    def true_labels(self, X: Array, y: Array) -> Array:
        return jnp.where(self._scores(X) >= 0, 1, -1).astype(y.dtype) if self.relabel else y

    def flip_probability(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        distance = jnp.abs(stretch(self._scores(X), self.lam)).astype(X.dtype)
        if self.rate is None:
            return self._curve(distance * (1 if self.scale is None else self.scale))
        weights = jnp.ones_like(distance) if weights is None else weights
        scale = self._solve_scale(distance, weights)
        return jnp.where(self.rate > 0, self._curve(distance * scale), 0)

    def _solve_scale(self, distance: Array, weights: Array) -> Array:
        """Newton's method on the logarithms of scale and rate, kept inside a shrinking bracket."""
        unit = 1 / jnp.maximum(mean_over(weights, distance), 1e-30)
        target = jnp.log(jnp.where(self.rate > 0, self.rate, 0.25)).astype(distance.dtype)
        rising = 1 if self.family == "far" else -1

        def excess(log_scale: Array) -> Array:
            rate = mean_over(weights, self._curve(distance * unit * jnp.exp(log_scale)))
            return rising * (jnp.log(rate) - target)

        def root(excess: Any, start: Array) -> Array:
            def refine(state: Any) -> Any:
                count, point, low, high, _ = state
                miss, slope = jax.jvp(excess, (point,), (jnp.ones_like(point),))
                low, high = jnp.where(miss < 0, point, low), jnp.where(miss < 0, high, point)
                newton = point - jnp.clip(miss / slope, -3, 3)
                inside = (newton >= low) & (newton <= high)
                return count + 1, jnp.where(inside, newton, (low + high) / 2), low, high, miss

            close = jnp.sqrt(jnp.finfo(start.dtype).eps)  # the step after it squares the miss
            state = (0, start, start - _LOG_SCALE_LIMIT, start + _LOG_SCALE_LIMIT, start + 1)
            return jax.lax.while_loop(
                lambda s: (s[0] < 60) & (jnp.abs(s[4]) > close), refine, state
            )[1]

        start = jnp.zeros((), distance.dtype)
        log_scale = jax.lax.custom_root(excess, start, root, lambda line, b: b / line(start + 1))
        return unit * jnp.exp(log_scale)

    def own_rate(self) -> float | None:
        return float("nan") if self.rate is None else written(self.rate)

    def bind(self, columns: Columns) -> Noise:
        self._check_count(len(columns.names))
        return self

    def check_rate(self, rate: float, y: Any) -> None:
        if not 0 <= rate < 0.5:
            raise ValueError(
                f"{self.name} cannot reach rate {rate:g}: no label flips with probability above "
                "1/2, so its rates must be at least 0 and below 0.5."
            )

    def check_sample(self, X: Any, y: Any) -> None:
        if self.rate is None:
            return
        reached = concrete(self.flip_probability(as_floats(X), y).mean())
        if reached is not None and abs(reached - self.rate) > RATE_TOLERANCE:
            raise unreachable(self.name, self.rate, float(reached))

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        coef, intercept = rows.boundary
        if self.coef is not None:
            coef = jnp.where(rows.gain > 0, self.coef / rows.gain, 0)
            intercept = self.intercept + jnp.sum(self.coef * rows.centre)
        placed = dataclasses.replace(self, coef=coef, intercept=intercept)
        rate = self.rate if rate is None else rate
        if rate is None:
            return placed
        distance = jnp.abs(stretch(placed._scores(rows.X), self.lam))
        scale = dataclasses.replace(placed, scale=None, rate=rate)._solve_scale(
            distance, rows.weights
        )
        return _Solved(
            self.family,
            coef=coef,
            intercept=intercept,
            scale=scale,
            lam=self.lam,
            relabel=self.relabel,
            active=rate > 0,
        )


@pytree
class _Solved(Boundary):
    """The scale is fixed on the training rows, and then holds for test rows too."""

    active: Any = True  # no finite scale gives rate 0

    def flip_probability(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        return jnp.where(self.active, super().flip_probability(X, y), 0)
