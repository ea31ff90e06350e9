"""Label noise: what follows from a flip probability, and the noises that ignore the features."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import check_range, check_single
from jaxnoise.core.pytree import delegated
from jaxnoise.noise.base import Corrupted, Noise, OverClasses, mean_over, within
from jaxnoise.noise.calibrate import solve_scale
from jaxnoise.noise.law import Distribution, Variables
from jaxnoise.noise.own_rate import OneRate
from jaxnoise.noise.rows import Columns, Training


class LabelNoise(Noise):
    """A noise that is defined by `flip_probability(X, y)` alone.

    Among more than two classes, `wrong_labels` may say where a flipped label goes.
    To reach a target rate, every probability is multiplied by one factor and capped at 1.
    """

    changes = "labels"
    draws_by = "row"
    rowwise = True
    has_law = True

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        if classes is None or not self.has_law:
            return super().for_classes(classes)
        return FlipsOverClasses(self, classes)

    def _flips(self, rows: Training) -> Array:
        return self.flip_probability(rows.X, self.true_labels(rows.X, rows.y)).astype(rows.X.dtype)

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        truth = self.true_labels(X, y)
        flipped = draws < self.flip_probability(X, truth)
        return Corrupted(X, jnp.where(flipped, -truth, truth), flipped, mean_over(weights, flipped))

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        return clean

    def expected_rate(self, rows: Training) -> Array:
        return mean_over(rows.weights, self._flips(rows))

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        if rate is None:
            return self
        target = jnp.asarray(rate, rows.X.dtype)
        return Scaled(self, _factor_for(self._flips(rows), rows.weights, target))

    def highest_rate(self, rows: Training) -> float:
        likeliest = jnp.where(rows.weights > 0, self._flips(rows), 0).max()
        return float(self.expected_rate(rows) / likeliest / 2)

    def is_valid(self, rows: Training) -> Array:
        return within(self._flips(rows), 0, 1)

    def checked(self, rows: Training, columns: Columns) -> Noise:
        flips = self._flips(rows)
        if flips.shape != rows.y.shape:
            raise ValueError(f"{self.name} must give one flip probability for each row.")
        check_range(f"The flip probabilities of {self.name}", flips, 0, 1)
        return self


@dataclass(frozen=True)
class FlipsOverClasses(OverClasses):
    """A row's first draw says whether its label flips, and its second to which class."""

    # `Noise.__init_subclass__` would reset these.
    name, has_law, ignores_features = delegated("noise", "name", "has_law", "ignores_features")
    sample = Noise.sample  # with this class's draws, not those of `noise`

    def draw_shape(self, rows: int, features: int) -> tuple[int, ...]:
        return rows, 2

    def apply(self, draws: Array, X: Array, y: Array, weights: Array) -> Corrupted:
        truth = self.true_labels(X, y)
        flipped = draws[:, 0] < self.flip_probability(X, truth)
        shares = self.wrong_labels(X, truth, self.classes)
        # Rounding in the running sum must never pick a class that has no share.
        reach = jnp.where(shares > 0, shares.cumsum(1), 0)
        wrong = (reach > draws[:, 1:] * reach.max(1, keepdims=True)).argmax(1).astype(y.dtype)
        return Corrupted(X, jnp.where(flipped, wrong, truth), flipped, mean_over(weights, flipped))


def two_classes_only(what: str, classes: int | None, remedy: str) -> ValueError:
    return ValueError(
        f"{what} is for two classes, not {classes}. {remedy}, or use `positive=` to set one class "
        "against the rest."
    )


def check_proportions(what: str, rate: float, flips: np.ndarray, index: np.ndarray) -> None:
    """Refuse a rate that classes with these chances of a flip cannot reach in proportion."""
    limit = flips[index].mean() / max(flips.max(), 1e-30)
    if rate > limit:
        raise ValueError(
            f"{what} cannot reach rate {rate:g}: at {limit:.3g} one class already flips entirely."
        )


@jax.jit
def _factor_for(flips: Array, weights: Array, target: Array) -> Array:
    def rate_at(factor: Array) -> Array:
        return mean_over(weights, jnp.minimum(factor * flips, 1))

    return jnp.where(target > 0, solve_scale(rate_at, target, rising=True), 0)


@dataclass(frozen=True)
class Scaled(LabelNoise):
    """A calibrated label noise. Fixed on the training rows, it then holds for test rows too."""

    noise: Noise
    factor: Array

    true_labels, wrong_labels = delegated("noise", "true_labels", "wrong_labels")

    def traced(self, rows: int, features: int) -> Noise:
        return Scaled(self.noise.traced(rows, features), self.factor)

    def flip_probability(self, X: Array, y: Array) -> Array:
        return jnp.minimum(self.factor * self.noise.flip_probability(X, y), 1)


@dataclass(frozen=True)
class NoNoise(LabelNoise):
    """Nothing changes, for labels that are noisy already."""

    name = "none"
    ignores_features = True
    written_rate = 0.0

    def flip_probability(self, X: Array, y: Array) -> Array:
        return jnp.zeros(len(X), X.dtype)

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        if rate != 0:
            raise ValueError(f"The noise 'none' cannot reach rate {rate:g}.")

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self


@dataclass(frozen=True)
class Uniform(OneRate, LabelNoise):
    """Each label flips with probability `p`, and goes to each other class equally often."""

    name = "uniform"
    ignores_features = True

    def flip_probability(self, X: Array, y: Array) -> Array:
        return jnp.full(len(X), self.p, X.dtype)


@dataclass(frozen=True)
class ClassConditional(LabelNoise):
    """A label +1 flips with probability `pos`, and a label -1 with probability `neg`."""

    _: KW_ONLY
    pos: Any = None
    neg: Any = None
    name = "class-conditional"
    ignores_features = True

    def __post_init__(self) -> None:
        if self.pos is None and self.neg is None:
            raise ValueError("Give class-conditional its rates: class-conditional:pos=0.3,neg=0.1.")
        vars(self).update({name: 0.0 for name in ("pos", "neg") if getattr(self, name) is None})
        check_single(pos=self.pos, neg=self.neg)
        check_range("pos", self.pos, 0, 1)
        check_range("neg", self.neg, 0, 1)

    def for_classes(self, classes: int | None, labels: Sequence[object] = ()) -> Noise:
        if classes not in (None, 2):
            raise two_classes_only(self.name, classes, "Give a transition matrix")
        return super().for_classes(classes)

    def flip_probability(self, X: Array, y: Array) -> Array:
        return jnp.where(y > 0, self.pos, self.neg).astype(X.dtype)

    def is_valid(self, rows: Training) -> Array:
        return within(self.pos, 0, 1) & within(self.neg, 0, 1)

    def check_rate(self, rate: float, y: np.ndarray) -> None:
        super().check_rate(rate, y)
        flips, index = np.array([self.neg, self.pos], float), (np.asarray(y) > 0).astype(int)
        check_proportions("Class-conditional noise in these proportions", rate, flips, index)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        """The two rates keep their proportions, so neither makes up for the other's cap."""
        if rate is None:
            return self
        factor = rate / jnp.maximum(self.expected_rate(rows), 1e-30)
        pos, neg = (jnp.minimum(factor * p, 1) for p in (self.pos, self.neg))
        return replace(self, pos=pos, neg=neg)
