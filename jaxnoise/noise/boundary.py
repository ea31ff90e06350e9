"""Label noise that depends on the distance from a linear boundary."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import as_floats, check_positive, check_range, check_single, concrete
from jaxnoise.core.flip_curves import FAMILIES, flip_curve, stretch
from jaxnoise.core.keywords import switch
from jaxnoise.core.names import unknown
from jaxnoise.core.pytree import static
from jaxnoise.noise.base import Noise, mean_over, within
from jaxnoise.noise.calibrate import RATE_TOLERANCE, solve_scale, unreachable
from jaxnoise.noise.classes import marked
from jaxnoise.noise.labels import LabelNoise, Scaled, two_classes_only
from jaxnoise.noise.own_rate import written
from jaxnoise.noise.rows import Columns, Training

BOUNDARY_FAMILIES = (*FAMILIES, "far")


@dataclass(frozen=True)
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
        check_positive("scale", self.scale)
        check_positive("lam", self.lam)
        check_range("coef", self.coef, -np.inf)
        check_range("intercept", self.intercept, -np.inf)
        if self.rate is not None and concrete(self.rate) is not None:
            self.check_rate(float(self.rate), np.empty(0))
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
    def written_rate(self) -> float | None:
        return written(self.rate)

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        if classes is None:
            return self
        if (lam := concrete(self.lam)) is not None and lam != 1:
            raise two_classes_only(f"The option lam of {self.name}", classes, "Leave it out")
        fields = dict(vars(self))
        if self.coef is not None:  # text gives it row by row
            flat = self.coef.ndim == 1 and not self.coef.size % classes
            fields["coef"] = coef = self.coef.reshape(classes, -1) if flat else self.coef
            if coef.shape[:-1] != (classes,) or np.size(self.intercept) not in (1, classes):
                raise ValueError(
                    f"A boundary of {classes} classes has a row of coef and an intercept for each, "
                    f"not the shapes {self.coef.shape} and {np.shape(self.intercept)}."
                )
        return LabelNoise.for_classes(_AmongClasses(**fields), classes)

    def _check_count(self, features: int) -> None:
        check_single(intercept=self.intercept)
        if self.coef is not None and np.shape(self.coef) != (features,):
            raise ValueError(
                f"The boundary has {np.size(self.coef)} coefficients for {features} features."
            )

    def _scores(self, X: Array) -> Array:
        if self.coef is None:
            raise ValueError(f"Outside a sweep, {self.name} needs its boundary: give coef.")
        self._check_count(X.shape[1])
        return self._linear(X, as_floats(self.coef)).astype(X.dtype)

    def _linear(self, X: Array, coef: Array) -> Array:
        return jnp.sum(X * coef[None, :], axis=1) + self.intercept

    def _distance(self, X: Array, y: Array) -> Array:
        return jnp.abs(stretch(self._scores(X), self.lam)).astype(X.dtype)

    def true_labels(self, X: Array, y: Array) -> Array:
        return jnp.where(self._scores(X) >= 0, 1, -1).astype(y.dtype) if self.relabel else y

    def flip_probability(self, X: Array, y: Array) -> Array:
        if self.rate is not None:
            rows = Training(X, y, jnp.ones(len(X), X.dtype))
            return self.calibrated(rows, None).flip_probability(X, y)
        return _curve(self.family, self._distance(X, y) * (1 if self.scale is None else self.scale))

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
                raise unreachable(self.name, float(self.rate), float(reached))
        return self

    def is_valid(self, rows: Training) -> Array:
        scale = 1 if self.scale is None else self.scale
        finite = within(self.coef) & within(self.intercept) & within(jnp.array([self.lam, scale]))
        valid = finite & (self.lam > 0) & (scale > 0)
        if self.rate is None:
            return valid
        miss = self.calibrated(rows, None).expected_rate(rows) - self.rate
        return valid & (self.rate >= 0) & (self.rate < 0.5) & (jnp.abs(miss) <= RATE_TOLERANCE)

    def highest_rate(self, rows: Training) -> float:
        """Rows on the boundary of `far` noise never flip; all others approach ½."""
        exposed = (self._distance(rows.X, rows.y) > 0) | (self.family != "far")
        return float(mean_over(rows.weights, exposed) / 2)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        placed = self
        if self.coef is not None:  # it is written in the data's own units
            self._check_count(rows.X.shape[1])
            centre, gain = (jnp.broadcast_to(v, self.coef.shape) for v in (rows.centre, rows.gain))
            coef = jnp.where(gain > 0, self.coef / gain, 0)
            intercept = self.intercept + jnp.sum(self.coef * centre, axis=-1)
            placed = dataclasses.replace(self, coef=coef, intercept=intercept)
        elif rows.boundary is not None:
            placed = dataclasses.replace(self, coef=rows.boundary[0], intercept=rows.boundary[1])
        wanted = self.rate if rate is None else rate
        if wanted is None:
            return placed
        target = jnp.asarray(wanted, rows.X.dtype)
        distance = placed._distance(rows.X, placed.true_labels(rows.X, rows.y))
        scale = _scale_for(self.family, distance, rows.weights, target)
        # No finite scale gives rate 0.
        return Scaled(dataclasses.replace(placed, scale=scale, rate=None), target > 0)


@dataclass(frozen=True)
class _AmongClasses(Boundary):
    """Boundary noise with a score for each class."""

    def _check_count(self, features: int) -> None:
        if self.coef is not None and self.coef.shape[1] != features:
            raise ValueError(
                f"Each class has {self.coef.shape[1]} coefficients for {features} features."
            )

    def _linear(self, X: Array, coef: Array) -> Array:
        return jnp.matmul(X, coef.T, precision="highest") + jnp.reshape(self.intercept, (1, -1))

    def _rivals(self, X: Array, y: Array) -> Array:
        """Each other class's score, less that of the row's own."""
        scores = self._scores(X)
        own = marked(y, scores.shape[1])
        return jnp.where(own, -jnp.inf, scores - jnp.where(own, scores, 0).sum(1, keepdims=True))

    def _distance(self, X: Array, y: Array) -> Array:
        return jnp.abs(self._rivals(X, y).max(1))

    def true_labels(self, X: Array, y: Array) -> Array:
        return self._scores(X).argmax(1).astype(y.dtype) if self.relabel else y

    def wrong_labels(self, X: Array, y: Array, classes: int) -> Array:
        return marked(self._rivals(X, y).argmax(1), classes).astype(X.dtype)

    def is_valid(self, rows: Training) -> Array:
        return super().is_valid(rows) & (self.lam == 1)


def _array(values: ArrayLike | Sequence[float]) -> Array | np.ndarray:
    numbers = concrete(values)
    return jnp.asarray(values) if numbers is None else np.atleast_1d(1.0 * numbers)


def _curve(family: str, distance: Array) -> Array:
    return -jnp.expm1(-(distance**2)) / 2 if family == "far" else flip_curve(family, distance)


@functools.partial(jax.jit, static_argnums=0)
def _scale_for(family: str, distance: Array, weights: Array, target: Array) -> Array:
    unit = 1 / jnp.maximum(mean_over(weights, distance), 1e-30)

    def rate_at(scale: Array) -> Array:
        return mean_over(weights, _curve(family, distance * unit * scale))

    scale = unit * solve_scale(rate_at, target, rising=family == "far")
    return jnp.minimum(scale, jnp.finfo(scale.dtype).max)
