"""Label noise that ignores the features."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._checks import check_range, check_single
from jaxnoise._pytree import pytree
from jaxnoise.noise.base import Noise, Training, written


@pytree
class NoNoise(Noise):
    """Nothing changes, for labels that are noisy already."""

    name = "none"

    def own_rate(self) -> float | None:
        return 0.0

    def check_rate(self, rate: float, y: Any) -> None:
        if rate != 0:
            raise ValueError(f"The noise 'none' cannot reach rate {rate:g}.")

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self


@pytree
class OneRate(Noise):
    """A noise with a single probability `p`."""

    p: Any = None

    def __post_init__(self) -> None:
        check_range(f"The {self.name} rate", self.p, 0, 1)
        check_single(p=self.p)

    def own_rate(self) -> float | None:
        return written(self.p)

    def expected_rate(self, rows: Training) -> Array:
        return jnp.asarray(self.p)

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self if rate is None else dataclasses.replace(self, p=rate)


@pytree
class Uniform(OneRate):
    """Each label flips with probability `p`."""

    name = "uniform"

    def flip_probability(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        return jnp.full(len(X), self.p, X.dtype)


@pytree
class ClassConditional(Noise):
    """A label +1 flips with probability `pos`, and a label -1 with probability `neg`."""

    _: dataclasses.KW_ONLY
    pos: Any = None
    neg: Any = None
    name = "class-conditional"

    def __post_init__(self) -> None:
        if self.pos is None and self.neg is None:
            raise ValueError("Give class-conditional its rates: class-conditional:pos=0.3,neg=0.1.")
        vars(self).update({name: 0.0 for name in ("pos", "neg") if getattr(self, name) is None})
        check_single(pos=self.pos, neg=self.neg)
        check_range("pos", self.pos, 0, 1)
        check_range("neg", self.neg, 0, 1)

    def flip_probability(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        return jnp.where(y > 0, self.pos, self.neg).astype(X.dtype)

    def own_rate(self) -> float | None:
        return float("nan")

    def check_rate(self, rate: float, y: Any) -> None:
        super().check_rate(rate, y)
        pos, neg = np.asarray(self.pos), np.asarray(self.neg)
        limit = np.where(y > 0, pos, neg).mean() / max(float(pos), float(neg), 1e-30)
        if rate > limit:
            raise ValueError(
                f"Class-conditional noise in these proportions cannot reach rate {rate:g}: "
                f"at {limit:.3g} one class already flips entirely."
            )

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        if rate is None:
            return self
        factor = rate / jnp.maximum(self.expected_rate(rows), 1e-30)
        pos, neg = (jnp.minimum(factor * p, 1) for p in (self.pos, self.neg))
        return ClassConditional(pos=pos, neg=neg)
