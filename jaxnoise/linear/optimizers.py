"""An optax optimizer as the way to move θ."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.names import build
from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.core.types import Optimizer, OptimizerLike, PyTree, Scalar
from jaxnoise.core.user_function import UserFunction
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.steps import Progress, Turn, damped_step, penalised, penalty_and_prior_hessian
from jaxnoise.linear.systems import System

if TYPE_CHECKING:
    from optax import GradientTransformationExtraArgs

STEPS_PER_CHECK = 10
PATIENCE = 100
NEAR = 1e-3


class Descent(NamedTuple):
    progress: Progress
    trial: Array
    inner: PyTree  # the optimizer's own state
    idle: Array  # steps since the best value last fell


@pytree
class OptaxStepper:
    """Takes the optimizer's steps unchanged, keeps the best point, and judges it by the curvature.

    At a kink the gradient never vanishes, so there a point that is near a minimum and has not
    been bettered in `PATIENCE` steps has nothing left to gain.
    """

    optimizer: UserFunction  # of no arguments, which gives the optimizer
    system: System = static()

    def start(
        self, problem: Problem, theta: Array, stage: Stage, last: Descent | None = None
    ) -> Descent:
        inner = self.optimizer().init(theta)
        return Descent(Progress.none_yet(theta), theta, inner, jnp.int32(0))

    def advance(self, problem: Problem, stage: Stage, state: Descent, turn: Turn) -> Descent:
        def value_of(theta: Array) -> Array:
            return problem.value(theta, stage.alpha, stage.beta)

        def step(count: Array, state: Descent) -> Descent:
            last, theta = state.progress, state.trial
            value, gradient = jax.value_and_grad(value_of)(theta)
            gradient = jnp.where(stage.frozen & problem.is_learned(), 0, gradient)
            updates, inner = update(self.optimizer(), gradient, state.inner, theta, value, value_of)
            progress = select(value <= last.value, last._replace(best=theta, value=value), last)
            idle = jnp.where(value < last.value, 0, state.idle + 1)
            stepped = Descent(progress._replace(steps=last.steps + 1), theta + updates, inner, idle)
            return select(count < turn.steps_left, stepped, state)

        state = jax.lax.fori_loop(0, STEPS_PER_CHECK, step, state)
        best, value, last_gain, _, steps = state.progress
        loss, gradient, curvature = self.system.measure(problem, best, stage)
        _, gradient = penalised(problem, best, stage, loss, gradient)
        added, far = (
            penalty_and_prior_hessian(problem, best, gradient, stage),
            last_gain / jnp.abs(value),
        )
        solve = self.system.solver(problem, curvature, added, far)
        newton, _ = damped_step(solve, gradient, jnp.full_like(value, jnp.inf), turn.live, problem)
        decrease = -jnp.sum(gradient * newton) / 2
        settled = ~stage.smooth & (state.idle >= PATIENCE) & (decrease < NEAR * jnp.abs(value))
        decrease, newton = select(settled, (0 * decrease, 0 * newton), (decrease, newton))
        return state._replace(progress=Progress(best, value, decrease, newton, steps))

    def final(self, state: Descent, stage: Stage) -> Progress:
        return state.progress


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
    """From an optax transformation, or its name and options: `adam:learning_rate=0.05`."""
    import optax

    if isinstance(optimizer, str):
        optimizer = named_optimizer(optimizer)
    if not all(callable(getattr(optimizer, part, None)) for part in ("init", "update")):
        raise ValueError(
            f"optimizer must be an optax optimizer, such as optax.adam(0.05), not {optimizer!r}."
        )
    return optax.with_extra_args_support(optimizer)


def fingerprinted_optimizer(optimizer: OptimizerLike, size: int) -> UserFunction:
    """For a θ of this size."""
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
