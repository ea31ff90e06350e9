"""Derivatives of a minimiser, by the implicit function theorem."""

import jax
from jax import Array

from jaxnoise.core.design import dot
from jaxnoise.core.types import PyTree
from jaxnoise.linear.factorisation import direct_solve
from jaxnoise.linear.problem import Problem


@jax.custom_jvp
def implicit_minimiser(theta: Array, problem: Problem, alpha: Array, beta: Array) -> Array:
    """Return `theta`, the objective's minimiser, with the derivative that keeps its gradient 0."""
    return theta


@implicit_minimiser.defjvp
def _implicit_minimiser_jvp(primals: PyTree, tangents: PyTree) -> tuple[Array, Array]:
    loss = primals[1].loss
    if not loss.smooth:
        raise ValueError(
            f"A fit of {loss.name} cannot be differentiated, because its loss has a kink. "
            "Use a smooth model, or wrap the fit's inputs in jax.lax.stop_gradient."
        )
    theta = implicit_minimiser(*primals)

    def gradient(theta: Array, problem: Problem, alpha: Array, beta: Array) -> Array:
        return jax.grad(problem.value)(theta, alpha, beta)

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
    value: Array, theta: Array, problem: Problem, alpha: Array, beta: Array
) -> Array:
    """Return `value`, which is `problem.value(theta, alpha, beta)` found in a cheaper way."""
    return value


@with_derivative_of_value.defjvp
def _value_jvp(primals: PyTree, tangents: PyTree) -> tuple[Array, Array]:
    def value(theta: Array, problem: Problem, alpha: Array, beta: Array) -> Array:
        return problem.value(theta, alpha, beta)

    return jax.jvp(value, primals[1:], tangents[1:])
