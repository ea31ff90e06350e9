"""Derivatives of a minimiser, by the implicit function theorem."""

import jax
from jax import Array

from jaxnoise.core.types import PyTree
from jaxnoise.linear.design import dot
from jaxnoise.linear.factorisation import direct_solve
from jaxnoise.linear.objective import Objective


@jax.custom_jvp
def implicit_minimiser(theta: Array, objective: Objective, alpha: Array, beta: Array) -> Array:
    """Return `theta`, the objective's minimiser, with the derivative that keeps its gradient 0."""
    return theta


@implicit_minimiser.defjvp
def _implicit_minimiser_jvp(primals: PyTree, tangents: PyTree) -> tuple[Array, Array]:
    model = primals[1].model
    if not model.smooth:
        raise ValueError(
            f"A fit of {model.name} cannot be differentiated, because its loss has a kink. "
            "Use a smooth model, or wrap the fit's inputs in jax.lax.stop_gradient."
        )
    theta = implicit_minimiser(*primals)

    def gradient(theta: Array, objective: Objective, alpha: Array, beta: Array) -> Array:
        return jax.grad(objective.value)(theta, alpha, beta)

    hessian = jax.jacfwd(gradient)(theta, *primals[1:])
    _, push = jax.jvp(lambda *given: gradient(theta, *given), primals[1:], tangents[1:])
    fixed = jax.lax.stop_gradient(hessian)
    return theta, -jax.lax.custom_linear_solve(
        lambda vector: dot(hessian, vector),
        push,
        lambda _, vector: direct_solve(fixed, vector),
        symmetric=True,
    )


@jax.custom_jvp
def with_derivative_of_value(
    value: Array, theta: Array, objective: Objective, alpha: Array, beta: Array
) -> Array:
    """Return `value`, which is `objective.value(theta, alpha, beta)` found in a cheaper way."""
    return value


@with_derivative_of_value.defjvp
def _value_jvp(primals: PyTree, tangents: PyTree) -> tuple[Array, Array]:
    def value(theta: Array, objective: Objective, alpha: Array, beta: Array) -> Array:
        return objective.value(theta, alpha, beta)

    return jax.jvp(value, primals[1:], tangents[1:])
