"""What the two noises that are made from a user's function have in common."""

from typing import Any

from jaxnoise.noise.base import Noise, written


class OfOwnFunction(Noise):
    """It goes by the function's name, and may have a `rate` to pass to it."""

    rate: Any

    @property
    def spec(self) -> str:
        return self.name

    @property
    def has_rate(self) -> bool:  # type: ignore[override]
        return self.rate is not None

    @property
    def written_rate(self) -> float | None:
        return written(self.rate)
