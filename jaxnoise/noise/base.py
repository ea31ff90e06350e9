"""What a noise is, and `corrupt`."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._checks import as_floats, check_rows, concrete

# What a noise changes. The first two leave the table shared between the fits of a batch.
Effect = Literal["labels", "signs", "table"]

RATE_TOLERANCE = 1e-4


class Changed(NamedTuple):
    X: Array
    y: Array
    flipped: Array  # (rows,), or (rows, features) for noise on single features


class Corrupted(NamedTuple):
    """What `corrupt` returns."""

    X: Array
    y: Array
    flipped: Array
    realized_rate: Array  # on the scale of a sweep's `rates`


class Columns(NamedTuple):
    """What a study knows about its features."""

    names: tuple[str, ...]
    binary: tuple[bool, ...]
    groups: tuple[int, ...]  # the categorical variable that each column codes; -1 if continuous


class Training(NamedTuple):
    """One cell's clean training rows, on which a noise is calibrated."""

    X: Array  # standardised: (the data's own units - centre)·gain
    y: Array
    weights: Array  # 0 outside the training rows
    centre: Array
    gain: Array
    boundary: tuple[Array, Array]  # the default one, over X


class Noise:
    """A corruption of rows, as a pure function of uniform draws.

    A row changes when its draw is below its probability, so masks nest across rates.
    """

    name: str
    effect: Effect = "labels"
    needs_boundary = False
    rowwise = True  # what happens to a row does not depend on which other rows are present

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return (rows,)

    def sample(self, key: Array, X: Array, y: Array) -> Corrupted:
        # In a fixed dtype, so that enabling float64 does not change the draws.
        draws = jax.random.uniform(key, self.draw_shape(*X.shape), jnp.float32)
        rate = self.realized_rate(draws, X, y, jnp.ones(len(X), X.dtype))
        return Corrupted(*self.apply(draws, X, y), rate)

    def apply(self, draws: Array, X: Array, y: Array) -> Changed:
        """The default flips labels with `flip_probability`."""
        truth = self.true_labels(X, y)
        flipped = draws < self.flip_probability(X, truth)
        return Changed(X, jnp.where(flipped, -truth, truth), flipped)

    def row_signs(self, draws: Array, X: Array) -> Array:
        """What each row is multiplied by, where the effect is on signs."""
        raise NotImplementedError

    def true_labels(self, X: Array, y: Array) -> Array:
        return y

    def flip_probability(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        """P(the label flips) for each row. A target rate is met on the rows' `weights`."""
        return jnp.zeros(len(X), X.dtype)

    def feature_rates(self, features: int) -> Array:
        """The rate at which each feature flips independently of the others."""
        return jnp.zeros(features)

    def realized_rate(self, draws: Array, X: Array, y: Array, weights: Array) -> Array:
        flipped = self.apply(draws, X, y).flipped
        if flipped.ndim == 1:
            return mean_over(weights, flipped)
        counts = jnp.matmul(jnp.ones(flipped.shape[1], jnp.float32), flipped.T.astype(jnp.float32))
        return mean_over(weights, counts) / flipped.shape[1]

    def expected_rate(self, rows: Training) -> Array:
        """The share expected to flip, on the scale of a sweep's `rates`."""
        truth = self.true_labels(rows.X, rows.y)
        return mean_over(rows.weights, self.flip_probability(rows.X, truth, rows.weights))

    def own_rate(self) -> float | None:
        """The rate as written, NaN if that depends on the rows, or None if it needs a grid."""
        raise NotImplementedError

    def bind(self, columns: Columns) -> "Noise":
        """This noise for these features; refuses those that it cannot corrupt."""
        return self

    def check_rate(self, rate: float, y: Any) -> None:
        """Refuse a rate that cannot be delivered on rows with labels `y`."""
        if not 0 <= rate <= 1:
            raise ValueError(f"Rates must be between 0 and 1, but got {rate:g}.")

    def calibrated(self, rows: Training, rate: Array | None) -> "Noise":
        """This noise over standardised rows, scaled to `rate` if one is given."""
        raise NotImplementedError

    def check_sample(self, X: Any, y: Any) -> None:
        """Refuse concrete rows that `corrupt` cannot serve."""
        if self.own_rate() is None:
            raise ValueError(f"The {self.name} noise needs its rate.")


def mean_over(weights: Array, values: Array) -> Array:
    total = weights.sum()
    return jnp.sum(weights * values) / jnp.where(total > 0, total, 1)


def unreachable(name: str, asked: float, reached: float, rows: str = "these rows") -> ValueError:
    return ValueError(
        f"{name} cannot reach rate {asked:g} on {rows}; the nearest is {reached:.3g}."
    )


def written(value: Any) -> float | None:
    """The mean of a noise's own rates: None if it has none, NaN while they are traced."""
    if value is None:
        return None
    numbers = concrete(value)
    return float("nan") if numbers is None else float(numbers.mean())


def corrupt(key: Array, X: ArrayLike, y: ArrayLike, noise: "Noise | str") -> Corrupted:
    """Draw noise on rows X, (rows, features), and their ±1 labels. Pure.

    Returns the noisy `X` and `y`, the mask `flipped` and the `realized_rate`. With one key, what
    flips at a rate also flips at every higher rate.
    """
    from jaxnoise.noise.named import get

    noise = get(noise)
    check_rows(X, y)
    features, labels = as_floats(X), as_floats(y)
    noise.check_sample(X, y)
    return noise.sample(key, features, labels)
