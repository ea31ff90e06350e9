"""Label noise that depends on the distance from a linear boundary."""

import dataclasses
import functools
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._checks import as_floats, check_positive, check_range, check_single, concrete
from jaxnoise._families import FAMILIES, flip_curve, stretch
from jaxnoise._names import unknown
from jaxnoise._pytree import static
from jaxnoise.noise.base import Columns, Noise, Training, mean_over, within, written
from jaxnoise.noise.calibrate import RATE_TOLERANCE, solve_scale, unreachable
from jaxnoise.noise.labels import LabelNoise, Scaled

BOUNDARY_FAMILIES = (*FAMILIES, "far")


@dataclass(frozen=True)
class Boundary(LabelNoise):
    """A label flips with probability q(u): z = scale·(x·coef + intercept), u = λz where z ≥ 0.

    `family` names q: gaussian, laplace, logistic or probit as in Du and Cai, or `far`, which is
    ½·(1 - exp(-u²)) and so spares the rows near the boundary. Giving `rate` solves for the scale
    at which that share of the rows is expected to flip. `relabel=True` first sets each label to
    its side of the boundary. A study supplies the boundary if `coef` is None.
    """

    family: str = static()
    _: KW_ONLY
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
            self.check_rate(float(self.rate), np.empty(0))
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

    @property
    def written_rate(self) -> float | None:
        return written(self.rate)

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

    def _distance(self, X: Array) -> Array:
        return jnp.abs(stretch(self._scores(X), self.lam)).astype(X.dtype)

    def true_labels(self, X: Array, y: Array) -> Array:
        return jnp.where(self._scores(X) >= 0, 1, -1).astype(y.dtype) if self.relabel else y

    def flip_probability(self, X: Array, y: Array) -> Array:
        if self.rate is not None:
            rows = Training(X, y, jnp.ones(len(X), X.dtype))
            return self.calibrated(rows, None).flip_probability(X, y)
        return _curve(self.family, self._distance(X) * (1 if self.scale is None else self.scale))

    def bind(self, columns: Columns) -> Noise:
        self._check_count(len(columns.names))
        return self

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        if not 0 <= rate < 0.5:
            raise ValueError(
                f"{self.name} cannot reach rate {rate:g}: no label flips with probability above "
                "1/2, so its rates must be at least 0 and below 0.5."
            )

    def checked(self, rows: Training, columns: Columns) -> Noise:
        if self.rate is not None:
            reached = concrete(self.calibrated(rows, None).expected_rate(rows))
            if reached is not None and abs(reached - self.rate) > RATE_TOLERANCE:
                raise unreachable(self.name, self.rate, float(reached))
        return self

    def is_valid(self, rows: Training) -> Array:
        scale = 1 if self.scale is None else self.scale
        finite = within(self.coef) & within(jnp.array([self.intercept, self.lam, scale]))
        valid = finite & (self.lam > 0) & (scale > 0)
        if self.rate is None:
            return valid
        miss = self.calibrated(rows, None).expected_rate(rows) - self.rate
        return valid & (self.rate >= 0) & (self.rate < 0.5) & (jnp.abs(miss) <= RATE_TOLERANCE)

    def highest_rate(self, rows: Training) -> float:
        """Rows on the boundary of `far` noise never flip; all others approach ½."""
        exposed = (self._distance(rows.X) > 0) | (self.family != "far")
        return float(mean_over(rows.weights, exposed) / 2)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        placed = self
        if self.coef is not None:  # it is written in the data's own units
            self._check_count(rows.X.shape[1])
            coef = jnp.where(jnp.asarray(rows.gain) > 0, self.coef / rows.gain, 0)
            intercept = self.intercept + jnp.sum(self.coef * rows.centre)
            placed = dataclasses.replace(self, coef=coef, intercept=intercept)
        elif rows.boundary is not None:
            placed = dataclasses.replace(self, coef=rows.boundary[0], intercept=rows.boundary[1])
        rate = self.rate if rate is None else rate
        if rate is None:
            return placed
        target = jnp.asarray(rate, rows.X.dtype)
        scale = _scale_for(self.family, placed._distance(rows.X), rows.weights, target)
        # No finite scale gives rate 0.
        return Scaled(dataclasses.replace(placed, scale=scale, rate=None), target > 0)


def _curve(family: str, distance: Array) -> Array:
    return -jnp.expm1(-(distance**2)) / 2 if family == "far" else flip_curve(family, distance)


@functools.partial(jax.jit, static_argnums=0)
def _scale_for(family: str, distance: Array, weights: Array, target: Array) -> Array:
    unit = 1 / jnp.maximum(mean_over(weights, distance), 1e-30)

    def rate_at(scale: Array) -> Array:
        return mean_over(weights, _curve(family, distance * unit * scale))

    scale = unit * solve_scale(rate_at, target, rising=family == "far")
    return jnp.minimum(scale, jnp.finfo(scale.dtype).max)
