"""Noises made from a user's own function."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.interpreters.partial_eval import dce_jaxpr
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement, all_hold, nan_unless, within
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import name_of
from jaxnoise.core.pytree import map_nodes, pytree, replace, static
from jaxnoise.core.rates import ROW_SUM_TOLERANCE
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree, Rate
from jaxnoise.core.user_function import UserFunction
from jaxnoise.noise.base import Corrupted, DrawsBy, Noise, SingleRate
from jaxnoise.noise.calibrate import solve_scale
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.labels import LabelNoise

T = TypeVar("T")

NoiseFunction = Callable[[Array, Array, Array, Array], tuple[Array, Array]]
Chances = Callable[[Array, Array, Array], ArrayLike]


def from_function(
    function: NoiseFunction, *, rate: float | None = None, name: str | None = None
) -> Noise:
    """A noise from a JAX function `function(key, X, y, rate)` that returns the noisy `(X, y)`.

    `rate` is what the function gets unless a study gives `rates`, and `name` what tables call it.
    It can only be sampled, so it has no exact risk, verdict or forecast; see `from_probability`.
    """
    return FromFunction(UserFunction.of(function, arguments=4), name or name_of(function), rate)


def from_probability(
    function: Chances, *, rate: ArrayLike | None = None, name: str | None = None
) -> Noise:
    """A label noise from a JAX function `function(X, y, rate)`: each row's chance of a flip.

    Among K classes a flipped label goes to each other class equally often, unless the function
    returns (rows, K): each row's chance of every observed label.

    Its distribution is known, so it has an exact risk, verdicts, a limit and a forecast, and they
    can be differentiated in `rate` and in whatever the function closes over. A function that
    ignores `rate` needs none; a study then scales its chances to each rate.
    """
    if not callable(function):
        raise ValueError(f"from_probability takes a function of (X, y, rate), not {function!r}.")
    return FromProbability(UserFunction.of(function, arguments=3), name or name_of(function), rate)


@pytree
class UserNoise(SingleRate):
    """A user's function, whose name it goes by, and a `rate` to pass to it."""

    function: UserFunction
    name: str = static()
    rate: Rate = None

    rate_field = "rate"

    @property
    def spec(self) -> str:
        return self.name

    @property
    def options(self) -> dict[str, Any]:
        return self.function.defaults | self.function.options

    def with_options(self, **values: Any) -> Noise:
        return replace(self, function=self.function.with_options(**values))

    def probe(self, rows: Rows) -> PyTree:
        """Calls the function as it will be called."""
        raise NotImplementedError


def fingerprinted(tree: T, rows: int, features: int, classes: Labels) -> T:
    """Any pytree, with the users' noises in it as their code now stands on such a table."""

    def one(noise: UserNoise) -> UserNoise:
        blank, coding = replace(noise, function=None, rate=None), classes.unnamed()

        def probe(function: UserFunction) -> PyTree:
            X = jnp.ones((rows, features))
            return replace(blank, function=function, rate=X[0, 0]).probe(
                Rows.of(X, X[:, 0], classes=coding)
            )

        return replace(noise, function=noise.function.fingerprinted(probe))

    return map_nodes(UserNoise, one, tree)


@pytree
class FromFunction(UserNoise):
    """`function(key, X, y, rate)`. Its two draws are the seed of its key."""

    def draw_shape(self, rows: int, features: int, classes: Labels) -> tuple[int, ...]:
        return (2,)

    def sample(self, key: Array, rows: Rows) -> Corrupted:
        X, y = rows.X, rows.y
        result = self.function(key, X, y, self.rate)
        shapes = [jnp.shape(part) for part in result[:2]] if isinstance(result, tuple) else None
        if shapes != [X.shape, y.shape]:
            raise ValueError(
                f"The noise {self.name} must return (X, y) in the shapes it was given."
            )
        noisy, labels = result[:2]
        flipped = (labels != y) | jnp.any(noisy != X, axis=1)
        return Corrupted(
            X=noisy.astype(X.dtype),
            y=labels.astype(y.dtype),
            flipped=flipped,
            realized_rate=rows.mean(flipped),
        )

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        bits = jax.lax.bitcast_convert_type(draws, jnp.uint32)
        return self.sample(jax.random.wrap_key_data(bits, impl="threefry2x32"), rows)

    def probe(self, rows: Rows) -> PyTree:
        return self.sample(jax.random.key(0), rows)


@pytree
class FromProbability(UserNoise, LabelNoise):
    """`function(X, y, rate)`. One that ignores `rate` is scaled like any label noise."""

    rowwise: bool = static(False)

    @property
    def draws_by(self) -> DrawsBy:  # type: ignore[override]
        """A function that compares rows must be shown the training rows, and no others."""
        return "row" if self.rowwise else "position"

    def probe(self, rows: Rows) -> PyTree:
        return self._chances(rows, self.rate)

    def _chances(self, rows: Rows, rate: ArrayLike | None) -> Array:
        """What the function gives: (rows,), or (rows, classes)."""
        X, y = jnp.asarray(rows.X), jnp.asarray(rows.y)
        rate = jnp.asarray(0.0 if rate is None else rate, X.dtype)
        chances = jnp.asarray(self.function(X, y, rate), X.dtype)
        if chances.shape not in ((), (len(X),), (len(X), rows.classes.count)):
            raise ValueError(
                f"{self.name} must give one flip probability for each of {len(X)} rows, or the "
                f"chances of all {rows.classes.count} labels, not shape {chances.shape}."
            )
        return chances if chances.ndim else jnp.broadcast_to(chances, (len(X),))

    def flip_probability(self, rows: Rows) -> Array:
        chances = self._chances(rows, self.rate)
        if chances.ndim == 1:
            return chances
        return nan_unless(_sum_to_one(chances), jnp.minimum(self.wrong_labels(rows).sum(0), 1))

    def wrong_labels(self, rows: Rows) -> Array:
        chances = self._chances(rows, self.rate)
        if chances.ndim == 1:
            return super().wrong_labels(rows)
        return jnp.where(rows.classes.one_hot(rows.y), 0, chances.T)

    def _reads_rate(self, rows: Rows) -> bool:
        plain = Rows.of(rows.X, rows.y, classes=rows.classes)
        program = jax.make_jaxpr(self._chances)(plain, np.zeros((), rows.dtype)).jaxpr
        # Merely passing it on, as to a jitted function, is not reading it.
        return dce_jaxpr(program, [True])[1][-1]

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield from super().requirements()
        if rows is None:
            return
        reads_rate, chances = self._reads_rate(rows), self._chances(rows, self.rate)
        yield Requirement(
            self.has_rate or not reads_rate,
            f"The {self.name} noise needs its rate: from_probability(f, rate=0.2).",
        )
        if chances.ndim == 2:
            sound = _sum_to_one(chances)
            yield Requirement(
                sound.all(),
                lambda: (
                    f"{self.name} must give one flip probability for each row, or chances of "
                    f"every label that sum to 1, but row {sound.argmin()} has "
                    f"{np.round(chances[sound.argmin()], 4)}."
                ),
            )
        yield within(f"The flip probabilities of {self.name}", self.flips(rows), 0, 1)
        yield Requirement(
            reads_rate or not self.has_rate,
            f"The function {self.name} ignores its rate, so its chances stand as they are: "
            "leave rate out, or use it in the function.",
        )

    def bind(self, columns: Columns) -> Noise:
        return replace(self, rowwise=self._is_rowwise(columns)) if columns.in_study else self

    def _is_rowwise(self, columns: Columns) -> bool:
        """Whether trial rows get the same chances in any company."""
        rng = np.random.default_rng(0)
        X = rng.normal(size=(96, len(columns.names)))
        X = np.where(np.array(columns.binary), np.sign(X), X)
        y = 1.0 * rng.choice(columns.classes.codes, len(X))

        def chances(some: np.ndarray) -> Array:
            rows = Rows.of(jnp.asarray(X[some]), jnp.asarray(y[some]), classes=columns.classes)
            return self._chances(rows, 0.1)

        try:
            together = np.asarray(chances(np.arange(len(X))))
            parts = np.array_split(np.argsort(X.sum(1)), 3)
            return all(np.allclose(chances(part), together[part], 1e-5, 0) for part in parts)
        except (TypeError, ValueError, IndexError):  # it may hold a number for each training row
            return False

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        kind = UserNoise if rate is None or self._reads_rate(rows) else LabelNoise
        return kind.calibrated(self, rows, rate)

    def expected_rate(self, rows: Rows) -> Array:
        """The function's own `rate`, whatever share of the labels it makes of that."""
        rate = (UserNoise if self._reads_rate(rows) else LabelNoise).expected_rate(self, rows)
        flips = jnp.where(rows.weights > 0, self.flips(rows), 0)
        return nan_unless(all_hold([within("", flips, 0, 1)]), rate.astype(rows.dtype))

    def highest_rate(self, rows: Rows) -> float:
        if not self._reads_rate(rows):
            return super().highest_rate(rows)

        def likeliest(rate: Array) -> Array:
            return jnp.where(rows.weights > 0, replace(self, rate=rate).flips(rows), 0).max()

        return min(1.0, float(solve_scale(likeliest, jnp.asarray(0.5, rows.dtype), rising=True)))


def _sum_to_one(chances: Array) -> Array:
    return (chances >= 0).all(1) & (abs(chances.sum(1) - 1) <= ROW_SUM_TOLERANCE)
