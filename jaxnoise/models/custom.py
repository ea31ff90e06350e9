"""Models made from a user's own loss."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._names import name_of
from jaxnoise._pytree import pytree, static
from jaxnoise._tracing import Traced
from jaxnoise.models.base import Model, Params


@pytree
class Custom(Model):
    """`function(score, y, params)`. It is a pytree, so the numbers that it holds stay data."""

    function: Any
    name: str = static()
    start: tuple[tuple[str, float], ...] = static(())
    convex: bool = static(False)
    smooth: bool = static(True)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        function = self.function.tree if isinstance(self.function, Traced) else self.function
        losses = function.loss(score, y, params or dict(self.start))
        if jnp.shape(losses) != jnp.broadcast_shapes(jnp.shape(score), jnp.shape(y)):
            raise ValueError(
                f"The loss {self.name} must give a value for each row, not a sum or mean."
            )
        return losses

    def initial_raw(self) -> tuple[float, ...]:
        return tuple(value for _, value in self.start)

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {name: raw[..., i] for i, (name, _) in enumerate(self.start)}

    def unconstrain(self, params: Params) -> tuple[Any, ...]:
        return tuple(params.get(name, value) for name, value in self.start)

    def traced(self) -> Model:
        if isinstance(self.function, Traced):
            return self
        function = Traced.of(self.function, functools.partial(_probe, self.name, self.start))
        return dataclasses.replace(self, function=function)


def _probe(name: str, start: tuple[tuple[str, float], ...], function: Any) -> Any:
    """The loss and its derivatives, which a `custom_jvp` rule can change on their own."""
    model, rows = Custom(function, name, start), jnp.ones(6)
    try:
        return model.terms(rows, rows, jnp.ones(len(start)), rows[0])
    except (TypeError, ValueError, NotImplementedError):  # exact risk needs no derivative
        return model.loss(rows, rows)


@pytree
class _Function:
    call: Callable[..., Array] = static()
    arguments: int = static()

    def loss(self, score: Array, y: Array, params: Params) -> Array:
        given = (y * score,) if self.arguments == 1 else (score, y, params)
        return self.call(*given[: self.arguments])


def from_margin(
    loss: Callable[[Array], Array],
    *,
    name: str | None = None,
    convex: bool = False,
    smooth: bool = True,
) -> Model:
    """A model from an elementwise JAX function of the margin y·score.

    `convex=True` lets fits start from each other, and verdicts call a minimum global.
    `smooth=False` declares a kink, so that `jax.grad` of a fit is refused.
    """
    return Custom(_Function(loss, 1), name or name_of(loss), (), convex, smooth)


def from_loss(
    loss: Callable[[Array, Array, Params], Array],
    *,
    params: Params | None = None,
    name: str | None = None,
    convex: bool = False,
    smooth: bool = True,
) -> Model:
    """A model from an elementwise JAX function `loss(score, y, params)`.

    `params` maps the name of each learned number to its start. They range over all the reals.
    """
    takes_params = bool(params) or required_arguments(loss) == 3
    function = _Function(loss, 3 if takes_params else 2)
    return Custom(function, name or name_of(loss), starts(params), convex, smooth)


def from_object(model: Any) -> Model:
    """A model from an object with a `loss` method and, if it learns any, starting `params`."""
    is_pytree = not jax.tree_util.all_leaves([model])
    return Custom(
        model if is_pytree else _Function(model.loss, 3),
        getattr(model, "name", None) or type(model).__name__,
        starts(getattr(model, "params", None)),
        getattr(model, "convex", False),
        getattr(model, "smooth", True),
    )


def required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def starts(params: Params | None) -> tuple[tuple[str, float], ...]:
    return tuple((name, float(value)) for name, value in (params or {}).items())
