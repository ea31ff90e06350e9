"""Label noise from a user's own chance of a flip."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.interpreters.partial_eval import dce_jaxpr
from jax.tree_util import Partial
from jax.typing import ArrayLike

from jaxnoise.core.checks import ROW_SUM_TOLERANCE, check_range, check_single, concrete
from jaxnoise.core.names import name_of
from jaxnoise.core.pytree import static
from jaxnoise.core.user_function import Traced, numeric_defaults, traced_partial, with_keywords
from jaxnoise.noise.base import DrawsBy, Noise, nan_unless, within
from jaxnoise.noise.calibrate import solve_scale
from jaxnoise.noise.classes import marked
from jaxnoise.noise.labels import LabelNoise
from jaxnoise.noise.own_rate import OfOwnFunction
from jaxnoise.noise.rows import Columns, Training

Chances = Callable[[Array, Array, Array], ArrayLike]


def from_probability(
    function: Chances, *, rate: ArrayLike | None = None, name: str | None = None
) -> Noise:
    """A label noise from a JAX function `function(X, y, rate)`: each row's chance of a flip.

    Among K classes a flipped label goes to each other class equally often, unless the function
    returns (rows, K): each row's chance of every observed label.

    Its law is known, so it has an exact risk, verdicts, a limit and a forecast, and they can be
    differentiated in `rate` and in whatever the function closes over. A function that ignores
    `rate` needs none; a study then scales its chances to each rate.
    """
    if not callable(function):
        raise ValueError(f"from_probability takes a function of (X, y, rate), not {function!r}.")
    check_single(rate=rate)
    check_range("rate", rate, 0, 1)
    held = function if isinstance(function, Partial) else Partial(function)
    return FromProbability(held, name or name_of(function), rate)


@dataclass(frozen=True)
class FromProbability(LabelNoise, OfOwnFunction):
    """A user's `function(X, y, rate)`. One that ignores `rate` is scaled like any label noise."""

    function: Partial | Traced
    name: str = static()
    rate: ArrayLike | None = None
    rowwise: bool = static(False)
    columns: int = static(2)  # one for each class, if the function gives every label's chance

    @property
    def draws_by(self) -> DrawsBy:  # type: ignore[override]
        """A function that compares rows must be shown the training rows, and no others."""
        return "row" if self.rowwise else "position"

    @property
    def options(self) -> dict[str, ArrayLike | None]:
        return numeric_defaults(self.function, 3)

    def with_options(self, **values: object) -> Noise:
        if not values:
            return self
        return dataclasses.replace(self, function=with_keywords(self.function, 3, values))

    def flip_probability(self, X: Array, y: Array) -> Array:
        chances = self._given(X, y)
        if chances.ndim == 1:
            return chances
        flips = jnp.minimum(self.wrong_labels(X, y, chances.shape[1]).sum(1), 1)
        return nan_unless(_are_laws(chances), flips)

    def wrong_labels(self, X: Array, y: Array, classes: int) -> Array:
        chances = self._given(X, y)
        if chances.ndim == 1:
            return super().wrong_labels(X, y, classes)
        return jnp.where(marked(y, classes), 0, chances)

    def _given(self, X: Array, y: Array) -> Array:
        chances = _chances(self.name, self.function, X, y, 0.0 if self.rate is None else self.rate)
        if chances.shape[1:] not in ((), (self.columns,)):
            raise ValueError(
                f"{self.name} must give one flip probability for each of {len(X)} rows, or the "
                f"chances of all {self.columns} labels, not shape {chances.shape}."
            )
        return chances

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        return LabelNoise.for_classes(dataclasses.replace(self, columns=classes or 2), classes)

    def checked(self, rows: Training, columns: Columns) -> Noise:
        chances = concrete(self._given(rows.X, rows.y))
        if chances is not None and chances.ndim == 2 and not (sound := _are_laws(chances)).all():
            raise ValueError(
                f"{self.name} must give one flip probability for each row, or chances of every "
                f"label that sum to 1, but row {sound.argmin()} has "
                f"{chances[sound.argmin()].round(4)}."
            )
        return super().checked(rows, columns)

    def traced(self, rows: int, features: int) -> Noise:
        if isinstance(self.function, Traced):
            return self
        probe = functools.partial(_probe, self.name, rows, features)
        return dataclasses.replace(self, function=traced_partial(self.function, probe))

    def bind(self, columns: Columns) -> Noise:
        """It is `rowwise` if trial rows get the same chances in any company."""
        rng = np.random.default_rng(0)
        X = rng.normal(size=(96, len(columns.names)))
        X, y = np.where(np.array(columns.binary), np.sign(X), X), np.sign(rng.normal(size=len(X)))

        def chances(rows: np.ndarray) -> Array:
            return _chances(
                self.name, self.function, jnp.asarray(X[rows]), jnp.asarray(y[rows]), 0.1
            )

        try:
            together = np.asarray(chances(np.arange(len(X))))
            parts = np.array_split(np.argsort(X.sum(1)), 3)
            alone = all(np.allclose(chances(part), together[part], 1e-5, 0) for part in parts)
        except (TypeError, ValueError, IndexError):  # it may hold a number for each training row
            alone = False
        return dataclasses.replace(self, rowwise=alone)

    def as_written(self, rows: Training, columns: Columns) -> Noise:
        if self.rate is None and self._reads_rate(rows):
            raise ValueError(
                f"The {self.name} noise needs its rate: from_probability(f, rate=0.2)."
            )
        checked = self.checked(rows, columns)
        if self.rate is not None and not self._reads_rate(rows):
            raise ValueError(
                f"The function {self.name} ignores its rate, so its chances stand as they are: "
                "leave rate out, or use it in the function."
            )
        return checked

    def _reads_rate(self, rows: Training) -> bool:
        chances = functools.partial(_chances, self.name, self.function)
        program = jax.make_jaxpr(chances)(rows.X, rows.y, np.zeros((), rows.X.dtype)).jaxpr
        # Merely passing it on, as to a jitted function, is not reading it.
        return dce_jaxpr(program, [True])[1][-1]

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        if rate is None or not self._reads_rate(rows):
            return super().calibrated(rows, rate)
        return dataclasses.replace(self, rate=rate)

    def expected_rate(self, rows: Training) -> Array:
        """The function's own `rate`, whatever share of the labels it makes of that."""
        rate = jnp.asarray(self.rate) if self._reads_rate(rows) else super().expected_rate(rows)
        return nan_unless(
            within(jnp.where(rows.weights > 0, self._flips(rows), 0), 0, 1),
            rate.astype(rows.X.dtype),
        )

    def highest_rate(self, rows: Training) -> float:
        if not self._reads_rate(rows):
            return super().highest_rate(rows)

        def likeliest(rate: Array) -> Array:
            flips = dataclasses.replace(self, rate=rate)._flips(rows)
            return jnp.where(rows.weights > 0, flips, 0).max()

        return min(1.0, float(solve_scale(likeliest, jnp.asarray(0.5, rows.X.dtype), rising=True)))


def _chances(name: str, function: Chances, X: Array, y: Array, rate: ArrayLike) -> Array:
    X = jnp.asarray(X)
    chances = jnp.asarray(function(X, jnp.asarray(y), jnp.asarray(rate, X.dtype)), X.dtype)
    if chances.ndim == 2 and len(chances) == len(X):
        return chances
    if chances.shape not in ((), (len(X),)):
        raise ValueError(
            f"{name} must give one flip probability for each of {len(X)} rows, "
            f"not shape {chances.shape}."
        )
    return jnp.broadcast_to(chances, (len(X),))


def _are_laws(chances: Array | np.ndarray) -> Array | np.ndarray:
    return (chances >= 0).all(1) & (abs(chances.sum(1) - 1) <= ROW_SUM_TOLERANCE)


def _probe(name: str, rows: int, features: int, function: Chances) -> Array:
    X = jnp.ones((rows, features))
    return _chances(name, function, X, X[:, 0], X[0, 0])
