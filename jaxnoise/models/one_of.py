"""A choice among losses that is data, so that a study's losses share one compiled program."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import pytree
from jaxnoise.core.user_function import functions_in
from jaxnoise.models.correction import Estimated, source_of
from jaxnoise.models.loss import Loss, Parameters

T = TypeVar("T")


@pytree
class OneOf(Loss):
    """`members[index]`, for a traced index. The members learn the same parameters.

    Its loss is reached through `select`, so that the caller's own work on each row is fused with
    it. All the lanes of a batch have one index, and so only that loss runs.
    """

    members: tuple[Loss, ...]
    index: ArrayLike

    @property
    def classes(self) -> Labels:  # type: ignore[override]
        return self.members[0].classes

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return self.members[0].parameters

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return all(member.convex for member in self.members)

    def select(self, function: Callable[[Loss], T]) -> T:
        branches: list[Callable[[], T]] = [partial(function, loss) for loss in self.members]
        if len(branches) == 1:
            # A branch that is never taken keeps the choice. Without one, XLA would work the loss
            # out again inside each operation that uses it, which takes a third longer.
            only = jax.jit(branches[0])
            branches = [only, partial(jax.tree.map, jnp.zeros_like, only.eval_shape())]
        return jax.lax.switch(self.index, branches)

    def ignores_shifts(self) -> Array:
        return jnp.array([member.ignores_shifts() for member in self.members])[self.index]


def among(loss: Loss, others: Sequence[Loss]) -> Loss:
    """`loss` as a choice among those of `others` that can share its program."""
    if (shape := _shape_of(loss)) is None:
        return loss
    # Losses that differ only in their options' values are one member.
    forms = {_form_of(one): one for one in (*others, loss) if _shape_of(one) == shape}
    order = sorted(forms)
    members = jax.tree.map(lambda x: np.array(x, bool if _is_flag(x) else float), forms)
    return OneOf(tuple(members[form] for form in order), np.int32(order.index(_form_of(loss))))


def _is_flag(value: ArrayLike) -> bool:
    return np.asarray(value).dtype == bool


def _form_of(loss: Loss) -> str:
    return f"{loss.name} {jax.tree.structure(loss)}"


def _shape_of(loss: Loss) -> object:
    """Equal for losses that can share a program; None for one that needs its own.

    Least squares of one score has its own solver, and a user's code has its own fingerprint.
    """
    alone = loss.quadratic and not loss.classes.score_shape
    if alone or functions_in(loss) or isinstance(source_of(loss), Estimated):
        return None
    return loss.classes, loss.parameters.start
