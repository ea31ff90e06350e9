"""optax optimizers, from the forms in which users give them."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.names import build
from jaxnoise.core.types import (
    LearningRate,
    NetworkOptimizer,
    Optimizer,
    OptimizerLike,
    OptimizerOfRate,
    PyTree,
    Scalar,
)
from jaxnoise.core.user_function import UserFunction

if TYPE_CHECKING:
    from optax import GradientTransformationExtraArgs


def update(
    optimizer: "GradientTransformationExtraArgs",
    gradient: PyTree,
    state: PyTree,
    point: PyTree,
    value: Array,
    value_fn: Callable[[PyTree], Array],
) -> tuple[PyTree, PyTree]:
    """One update, with the extra arguments that optax's line searches take."""
    try:
        return optimizer.update(
            gradient, state, point, value=value, grad=gradient, value_fn=value_fn
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            "This optimizer cannot take a step. It must work on plain parameters, from their "
            "gradient, value and value_fn alone, which optax.lookahead, for one, does not. "
            f"It said: {error}"
        ) from error


def as_optimizer(optimizer: OptimizerLike) -> "GradientTransformationExtraArgs":
    """An optax transformation, from itself or from text such as `adam:learning_rate=0.05`."""
    import optax

    if isinstance(optimizer, str):
        optimizer = named_optimizer(optimizer)
    if not all(callable(getattr(optimizer, part, None)) for part in ("init", "update")):
        raise ValueError(
            f"optimizer must be an optax optimizer, such as optax.adam(0.05), not {optimizer!r}."
        )
    return optax.with_extra_args_support(optimizer)


def fingerprinted_optimizer(optimizer: OptimizerLike, size: int) -> UserFunction:
    """The optimizer, known by what it computes for a θ of this size."""
    transformation = as_optimizer(optimizer)
    function = UserFunction.of(lambda: transformation, arguments=0)
    return function.fingerprinted(lambda make: trial_step(make(), jnp.ones(size)))


def named_optimizer(spec: str, **options: object) -> Optimizer:
    return build("optimizer", spec, _named(), **options)


def trial_step(optimizer: "GradientTransformationExtraArgs", point: PyTree) -> PyTree:
    """All that an optimizer computes on weights like these."""

    def value_of(point: PyTree) -> Array:
        return sum(map(jnp.sum, jax.tree.leaves(point)), jnp.zeros((), jnp.float32))

    state = optimizer.init(point)
    return state, update(optimizer, point, state, point, value_of(point), value_of)


def _named() -> dict[str, Callable[..., Optimizer]]:
    """optax's ready-made optimizers, which all live in one module."""
    import optax

    def checked(name: str, make: Callable[..., Optimizer]) -> Callable[..., Optimizer]:
        parameters = inspect.signature(make).parameters

        @functools.wraps(make)
        def call(**options: Scalar) -> Optimizer:
            for key, parameter in parameters.items():
                if key in options and type(parameter.default) is int:
                    options[key] = int(options[key])
                if key not in options and parameter.default is parameter.empty:
                    raise ValueError(f"Give {name} its {key}, as in {name}:{key}=0.05.")
            return make(**options)

        return call

    return {
        name.replace("_", "-"): checked(name, make)
        for name, make in vars(optax).items()
        if inspect.isfunction(function := getattr(make, "func", make))  # nadam is a partial
        and function.__module__ == optax.adam.__module__
    }


def adam(learning_rate: LearningRate) -> Optimizer:
    import optax

    return optax.adam(learning_rate)


def of_learning_rate(optimizer: NetworkOptimizer, rate: LearningRate | None) -> OptimizerOfRate:
    """A network's optimizer as a function of its learning rate, which is then data.

    A schedule is built into it.
    """
    if isinstance(optimizer, str):
        is_whole = "learning_rate" in optimizer
        optimizer = (
            named_optimizer(optimizer) if is_whole else functools.partial(_at_rate, optimizer)
        )
    if hasattr(optimizer, "update"):
        if rate is not None:
            raise ValueError(
                "This optimizer has its learning rate already. To set or vary learning_rate, give "
                "the network a function of it, as in mlp(optimizer=optax.sgd) or mlp:optimizer=sgd."
            )
        return lambda _: optimizer
    if not callable(optimizer):
        raise ValueError(f"optimizer must be one of optax's, such as optax.sgd, not {optimizer!r}.")
    return (lambda _: optimizer(rate)) if callable(rate) else optimizer


def _at_rate(name: str, learning_rate: LearningRate) -> Optimizer:
    return named_optimizer(name, learning_rate=learning_rate)
