"""Label noise that depends on the distance from a linear boundary."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import (
    Requirement,
    array_module,
    as_floats,
    check,
    check_single,
    concrete,
    positive,
    within,
)
from jaxnoise.core.flip_curves import FAMILIES, flip_curve, stretch
from jaxnoise.core.keywords import switch
from jaxnoise.core.labels import BINARY
from jaxnoise.core.names import two_classes_only, unknown
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.noise.base import Noise, Standardisation, mean_if_known
from jaxnoise.noise.calibrate import RATE_TOLERANCE, solve_scale, unreachable
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.labels import Calibrated, LabelNoise

BOUNDARY_FAMILIES = (*FAMILIES, "far")


@pytree
class Boundary(LabelNoise):
    """A label flips with probability q(u): z = scale·(x·coef + intercept), u = λz where z ≥ 0.

    `family` names q: gaussian, laplace, logistic or probit as in Du and Cai, or `far`, which is
    ½·(1 - exp(-u²)) and so spares the rows near the boundary. Giving `rate` solves for the scale
    at which that share of the rows is expected to flip. `relabel=True` first sets each label to
    its side of the boundary. A study supplies the boundary if `coef` is None.

    With K classes, `coef` is (K, features) and `intercept` (K,). A label then flips to the best
    other class, and u is scale times the gap between those two classes' scores.
    """

    family: str = static()
    _: KW_ONLY
    coef: Any = None
    intercept: Any = 0.0
    scale: float | Array | None = None
    lam: float | Array = 1.0
    rate: float | Array | None = None
    relabel: bool = static(False)

    set_by_rate = ("scale", "rate")

    def __post_init__(self) -> None:
        if self.family not in BOUNDARY_FAMILIES:
            raise unknown("boundary family", self.family, BOUNDARY_FAMILIES)
        if self.scale is not None and self.rate is not None:
            raise ValueError("Give boundary noise a scale or a rate, not both.")
        check_single(scale=self.scale, lam=self.lam, rate=self.rate)
        if np.size(self.intercept) > 1 and self.coef is not None:
            vars(self)["intercept"] = _array(self.intercept)
        else:
            check_single(intercept=self.intercept)
        super().__post_init__()
        if self.coef is not None:
            vars(self)["coef"] = _array(self.coef)
        vars(self)["relabel"] = switch("relabel", self.relabel)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"boundary-{self.family}"

    @property
    def needs_boundary(self) -> bool:  # type: ignore[override]
        return self.coef is None

    @property
    def relabels(self) -> bool:  # type: ignore[override]
        return self.relabel

    @property
    def stated_rate(self) -> float | None:
        return mean_if_known(self.rate)

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield positive("scale", self.scale)
        yield positive("lam", self.lam)
        yield within("coef", self.coef, -np.inf)
        yield within("intercept", self.intercept, -np.inf)
        if self.rate is not None:
            yield self._reachable(self.rate)
        if rows is None:
            return
        needs_coef = f"Outside a sweep, {self.name} needs its boundary: give coef."
        yield Requirement(self.coef is not None, needs_coef)
        yield Requirement(rows.classes == BINARY or self.lam == 1, "lam is for two classes.")
        if self.rate is not None:
            reached = self.calibrated(rows, None).expected_rate(rows)
            yield Requirement(
                jnp.abs(reached - self.rate) <= RATE_TOLERANCE,
                lambda: str(unreachable(self.name, float(self.rate), float(reached))),  # type: ignore[arg-type]
            )

    def _reachable(self, rate: ArrayLike) -> Requirement:
        rate = array_module(rate).asarray(rate)
        return Requirement(
            (rate >= 0) & (rate < 0.5),
            lambda: (
                f"{self.name} cannot reach rate {rate:g}: no label flips with probability above "
                "1/2, so its rates must be at least 0 and below 0.5."
            ),
        )

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        check([self._reachable(rate)])

    def bind(self, columns: Columns) -> Noise:
        classes, features = columns.classes, len(columns.names)
        if classes != BINARY and (lam := concrete(self.lam)) is not None and lam != 1:
            raise two_classes_only(f"The option lam of {self.name}", classes.count, "Leave it out")
        if self.coef is None:
            return self
        shape = (*classes.score_shape, features)
        fits = self.coef.shape in (shape, (np.prod(shape),))  # text gives it row by row
        if not fits or np.size(self.intercept) not in (1, classes.score_count):
            raise ValueError(
                f"For {classes.count} classes and {features} features, the boundary needs "
                f"coefficients of shape {shape} and an intercept for each row of them, not the "
                f"shapes {self.coef.shape} and {np.shape(self.intercept)}."
            )
        return replace(self, coef=self.coef.reshape(shape))

    def standardised(self, scale: Standardisation) -> Noise:
        if self.coef is None:
            return replace(self, coef=scale.boundary[..., :-1], intercept=scale.boundary[..., -1])
        centre, gain = (jnp.broadcast_to(v, self.coef.shape) for v in (scale.centre, scale.gain))
        intercept = self.intercept + jnp.sum(self.coef * centre, axis=-1)
        return replace(self, coef=jnp.where(gain > 0, self.coef / gain, 0), intercept=intercept)

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        wanted = self.rate if rate is None else rate
        if wanted is None:
            return self
        target = jnp.asarray(wanted, rows.dtype)
        scale = _scale_for(self.family, self._distance(self.relabelled(rows)), rows.weights, target)
        # No finite scale gives rate 0.
        return Calibrated(replace(self, scale=scale, rate=None), target > 0)

    def _scores(self, rows: Rows) -> Array:
        """(rows,), or (classes, rows)."""
        coef = as_floats(self.coef)
        if coef.ndim == 1:
            return (jnp.sum(rows.X * coef[None, :], axis=1) + self.intercept).astype(rows.dtype)
        scores = jnp.matmul(coef, rows.X.T, precision="highest")
        return (scores + jnp.reshape(self.intercept, (-1, 1))).astype(rows.dtype)

    def _distance(self, rows: Rows) -> Array:
        lead, _ = rows.classes.margins(stretch(self._scores(rows), self.lam), rows.y)
        return jnp.abs(lead).astype(rows.dtype)

    def relabelled(self, rows: Rows) -> Rows:
        return rows.with_labels(rows.classes.predict(self._scores(rows))) if self.relabel else rows

    def flip_probability(self, rows: Rows) -> Array:
        return _curve(self.family, self._distance(rows) * (1 if self.scale is None else self.scale))

    def wrong_labels(self, rows: Rows) -> Array:
        others = jnp.where(rows.classes.one_hot(rows.y), -jnp.inf, self._scores(rows))
        return rows.classes.one_hot(others.argmax(0)).astype(rows.dtype)

    def expected_rate(self, rows: Rows) -> Array:
        return super().expected_rate(rows) if self.rate is None else jnp.asarray(self.rate)

    def highest_rate(self, rows: Rows) -> float:
        """Rows on the boundary of `far` noise never flip; all others approach ½."""
        return float(rows.mean((self._distance(rows) > 0) | (self.family != "far")) / 2)


def _array(values: ArrayLike | Sequence[float]) -> Array | np.ndarray:
    numbers = concrete(values)
    return jnp.asarray(values) if numbers is None else np.atleast_1d(1.0 * numbers)


def _curve(family: str, distance: Array) -> Array:
    return -jnp.expm1(-(distance**2)) / 2 if family == "far" else flip_curve(family, distance)


@functools.partial(jax.jit, static_argnums=0)
def _scale_for(family: str, distance: Array, weights: Array, target: Array) -> Array:
    share = weights / weights.sum()
    unit = 1 / jnp.maximum(jnp.sum(share * distance), 1e-30)

    def rate_at(scale: Array) -> Array:
        return jnp.sum(share * _curve(family, distance * unit * scale))

    scale = unit * solve_scale(rate_at, target, rising=family == "far")
    return jnp.minimum(scale, jnp.finfo(scale.dtype).max)
