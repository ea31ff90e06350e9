"""A network's optimizer, as a function of a learning rate that is data."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import (
    LearningRate,
    NetworkOptimizer,
    Optimizer,
    OptimizerOfRate,
    PyTree,
    Scalar,
)
from jaxnoise.core.user_function import Traced
from jaxnoise.linear.optimizers import named_optimizer, probe_optimizer

LEARNING_RATE = 0.001


@pytree
class _Recipe:
    make: OptimizerOfRate = static()

    def __call__(self, learning_rate: Array) -> Optimizer:
        import optax

        return optax.with_extra_args_support(self.make(learning_rate))


def recipe_for(
    optimizer: "NetworkOptimizer | None", learning_rate: LearningRate | None
) -> tuple[Traced, Scalar]:
    """A function from the learning rate to the optimizer, and the rate to give it."""
    import optax

    given = optax.adam if optimizer is None else optimizer
    if isinstance(given, str):
        given = named_optimizer(given) if "learning_rate" in given else partial(_at_rate, given)
    if hasattr(given, "update"):
        if learning_rate is not None:
            raise ValueError(
                "This optimizer has its learning rate already. To set or vary learning_rate, give "
                "the network a function of it, as in mlp(optimizer=optax.sgd) or mlp:optimizer=sgd."
            )
        return _traced(lambda _: given), LEARNING_RATE
    if not callable(given):
        raise ValueError(f"optimizer must be one of optax's, such as optax.sgd, not {given!r}.")
    if callable(learning_rate):
        return _traced(lambda _: given(learning_rate)), LEARNING_RATE
    recipe = Traced.of_ours(_Recipe(given), _probe) if optimizer is None else _traced(given)
    return recipe, LEARNING_RATE if learning_rate is None else learning_rate


def _at_rate(name: str, learning_rate: LearningRate) -> Optimizer:
    return named_optimizer(name, learning_rate=learning_rate)


def _traced(make: OptimizerOfRate) -> Traced:
    return Traced.of(_Recipe(make), _probe)


def _probe(recipe: _Recipe) -> PyTree:
    return probe_optimizer(recipe(jnp.ones(())), jnp.ones((3, 3)))
