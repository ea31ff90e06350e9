"""Noises whose rate is one of their own fields."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import check_range, check_single, concrete
from jaxnoise.noise.base import Noise, within
from jaxnoise.noise.rows import Training


@dataclasses.dataclass(frozen=True)
class OwnRate(Noise):
    """The field that `rate_field` names is its rate, or None until a study sets it."""

    rate_field = "rate"

    @property
    def has_rate(self) -> bool:  # type: ignore[override]
        return getattr(self, self.rate_field) is not None

    @property
    def written_rate(self) -> float | None:
        return written(getattr(self, self.rate_field))

    def expected_rate(self, rows: Training) -> Array:
        return jnp.asarray(getattr(self, self.rate_field))

    def calibrated(self, rows: Training, rate: Array | None) -> Noise:
        return self if rate is None else dataclasses.replace(self, **{self.rate_field: rate})

    def is_valid(self, rows: Training) -> Array:
        return within(getattr(self, self.rate_field), 0, 1)


@dataclasses.dataclass(frozen=True)
class OneRate(OwnRate):
    """A noise with a single probability `p`, which is its rate."""

    p: Any = None
    rate_field = "p"

    def __post_init__(self) -> None:
        check_range(f"The {self.name} rate", self.p, 0, 1)
        check_single(p=self.p)

    def highest_rate(self, rows: Training) -> float:
        return 0.5


class OfOwnFunction(OwnRate):
    """A user's function, whose name it goes by, and a `rate` to pass to it."""

    @property
    def spec(self) -> str:
        return self.name


def written(value: ArrayLike | None) -> float | None:
    """The mean of a noise's own rates, or None if they are absent or traced."""
    numbers = concrete(value)
    return None if numbers is None else float(numbers.mean())
