"""Label noise: what follows from a flip probability, and the noises that ignore the features."""

from collections.abc import Iterator
from dataclasses import KW_ONLY

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement, check_single, within
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import two_classes_only
from jaxnoise.core.pytree import delegated, pytree, replace
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import Rate
from jaxnoise.noise.base import Corrupted, ExactNoise, Noise, Order, SingleRate
from jaxnoise.noise.calibrate import solve_scale
from jaxnoise.noise.columns import Columns


class LabelNoise(ExactNoise):
    """A noise that only flips labels. Only `name` and `flip_probability` are required.

    To reach a study's rate, every probability is multiplied by one factor and capped at 1.
    """

    changes = "labels"
    order = Order.LABELS
    draws_by = "row"
    rowwise = True

    def flip_probability(self, rows: Rows) -> Array:
        """P(the label flips) for each row, given its label."""
        raise NotImplementedError

    def wrong_labels(self, rows: Rows) -> Array:
        """(classes, rows), in proportion to where each label goes if it flips. Its own class has 0.

        The rate plays no part, so a flipped row keeps its wrong label at every higher rate.
        """
        return jnp.asarray(~rows.classes.one_hot(rows.y), rows.dtype)

    def label_probabilities(self, rows: Rows) -> Array:
        flip, own = self.flip_probability(rows).astype(rows.dtype), rows.classes.one_hot(rows.y)
        shares = rows.classes.flip_shares(rows.y, lambda: self.wrong_labels(rows))
        return jnp.where(own, 1 - flip[None, :], flip[None, :] * shares)

    def draw_shape(self, rows: int, features: int, classes: Labels) -> tuple[int, ...]:
        return (rows, *classes.flip_draws)

    def apply(self, draws: Array, rows: Rows) -> Corrupted:
        chances = self.flip_probability(rows)
        y, flipped = rows.classes.flip(rows.y, chances, lambda: self.wrong_labels(rows), draws)
        return Corrupted(X=rows.X, y=y, flipped=flipped, realized_rate=rows.mean(flipped))

    def flips(self, rows: Rows) -> Array:
        """The flip probabilities of the true labels."""
        return self.flip_probability(self.relabelled(rows)).astype(rows.dtype)

    def expected_rate(self, rows: Rows) -> Array:
        return rows.mean(self.flips(rows))

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        if rate is None:
            return self
        target = jnp.asarray(rate, rows.dtype)
        return Calibrated(self, _factor_for(self.flips(rows), rows.weights, target))

    def highest_rate(self, rows: Rows) -> float:
        likeliest = jnp.where(rows.weights > 0, self.flips(rows), 0).max()
        return float(self.expected_rate(rows) / likeliest / 2)


def check_proportions(what: str, rate: float, flips: np.ndarray, class_shares: np.ndarray) -> None:
    """Refuse a rate that classes with these chances of a flip cannot reach in proportion."""
    limit = flips @ class_shares / max(flips.max(), 1e-30)
    if rate > limit + 1e-12:
        raise ValueError(
            f"{what} cannot reach rate {rate:g}: at {limit:.3g} one class already flips entirely."
        )


@jax.jit
def _factor_for(flips: Array, weights: Array, target: Array) -> Array:
    def rate_at(factor: Array) -> Array:
        return jnp.sum(weights * jnp.minimum(factor * flips, 1)) / weights.sum()

    return jnp.where(target > 0, solve_scale(rate_at, target, rising=True), 0)


@pytree
class Calibrated(LabelNoise):
    """A calibrated label noise. Fixed on the training rows, it then holds for test rows too."""

    noise: LabelNoise
    factor: Array

    name, spec, relabels = delegated("noise", "name", "spec", "relabels")
    relabelled, wrong_labels = delegated("noise", "relabelled", "wrong_labels")

    def flip_probability(self, rows: Rows) -> Array:
        return jnp.minimum(self.factor * self.noise.flip_probability(rows), 1)


@pytree
class NoNoise(LabelNoise):
    """Nothing changes, for labels that are noisy already."""

    name = "none"
    ignores_features = True
    stated_rate = 0.0

    def flip_probability(self, rows: Rows) -> Array:
        return jnp.zeros(rows.count, rows.dtype)

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        if rate != 0:
            raise ValueError(f"The noise 'none' cannot reach rate {rate:g}.")

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        return self


@pytree
class Uniform(SingleRate, LabelNoise):
    """Each label flips with probability `p`, and goes to each other class equally often."""

    p: Rate = None

    name = "uniform"
    ignores_features = True

    def flip_probability(self, rows: Rows) -> Array:
        return jnp.full(rows.count, self.own_rate, rows.dtype)

    def highest_rate(self, rows: Rows) -> float:
        return 0.5


@pytree
class ClassConditional(LabelNoise):
    """A label +1 flips with probability `pos`, and a label -1 with probability `neg`."""

    _: KW_ONLY
    pos: Rate = None
    neg: Rate = None

    name = "class-conditional"
    ignores_features = True

    def __post_init__(self) -> None:
        if self.pos is None and self.neg is None:
            raise ValueError("Give class-conditional its rates: class-conditional:pos=0.3,neg=0.1.")
        vars(self).update({name: 0.0 for name in ("pos", "neg") if getattr(self, name) is None})
        check_single(pos=self.pos, neg=self.neg)
        super().__post_init__()

    @property
    def _rates(self) -> tuple[ArrayLike, ArrayLike]:
        assert self.pos is not None and self.neg is not None
        return self.pos, self.neg

    def requirements(self, rows: Rows | None = None) -> Iterator[Requirement]:
        yield within("pos", self.pos, 0, 1)
        yield within("neg", self.neg, 0, 1)

    def bind(self, columns: Columns) -> Noise:
        if columns.classes.count > 2:
            raise two_classes_only(self.name, columns.classes.count, "Give a transition matrix")
        return self

    def flip_probability(self, rows: Rows) -> Array:
        return jnp.where(rows.y > 0, *self._rates).astype(rows.dtype)

    def check_rate(self, rate: float, class_shares: np.ndarray) -> None:
        super().check_rate(rate, class_shares)
        flips = np.array([self.neg, self.pos], float)
        check_proportions("Class-conditional noise in these proportions", rate, flips, class_shares)

    def calibrated(self, rows: Rows, rate: Array | None) -> Noise:
        """The two rates keep their proportions, so neither makes up for the other's cap."""
        if rate is None:
            return self
        factor = rate / jnp.maximum(self.expected_rate(rows), 1e-30)
        pos, neg = (jnp.minimum(factor * p, 1) for p in self._rates)
        return replace(self, pos=pos, neg=neg)
