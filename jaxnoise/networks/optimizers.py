"""A network's optimizer, as a function of a learning rate that is data."""

from functools import partial

from jaxnoise.core.types import LearningRate, NetworkOptimizer, Optimizer, OptimizerOfRate
from jaxnoise.linear.optimizers import named_optimizer

LEARNING_RATE = 0.001


def adam(learning_rate: LearningRate) -> Optimizer:
    import optax

    return optax.adam(learning_rate)


def of_learning_rate(optimizer: NetworkOptimizer, rate: LearningRate | None) -> OptimizerOfRate:
    """A function from the learning rate to the optimizer. A schedule is built into it."""
    if isinstance(optimizer, str):
        is_whole = "learning_rate" in optimizer
        optimizer = named_optimizer(optimizer) if is_whole else partial(_at_rate, optimizer)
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
