"""A choice among losses that is data, so that they all share one compiled program."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.base import Model, Params, R, Rates

T = TypeVar("T")


@pytree
class OneOf(Model):
    """`members[index]`, for a traced index. The members learn the same parameters.

    Its loss is reached through `select`, so that the caller's own work on each row is fused with
    it. All the lanes of a batch have one index, and so only that loss runs.
    """

    members: tuple[Model, ...]
    index: ArrayLike

    @property
    def classes(self) -> int | None:  # type: ignore[override]
        return self.members[0].classes

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return all(member.convex for member in self.members)

    def select(self, function: Callable[[Model], T]) -> T:
        return jax.lax.switch(self.index, [partial(function, loss) for loss in self.members])

    def initial_raw(self) -> tuple[float, ...]:
        return self.members[0].initial_raw()

    def constrain(self, raw: Array) -> dict[str, Array]:
        return self.members[0].constrain(raw)

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        return self.members[0].unconstrain(params)

    def prior(self, raw: Array) -> Array:
        return self.members[0].prior(raw)

    @property
    def has_prior(self) -> bool:
        return self.members[0].has_prior

    def informed(self, rates: Rates) -> Model:
        return dataclasses.replace(self, members=tuple(m.informed(rates) for m in self.members))

    def believed(self, told: R) -> R:
        return self.select(lambda model: model.believed(told))

    def can_undo(self) -> Array:
        return jnp.array([member.can_undo() for member in self.members])[self.index]

    def ignores_shifts(self) -> Array:
        return jnp.array([member.ignores_shifts() for member in self.members])[self.index]
