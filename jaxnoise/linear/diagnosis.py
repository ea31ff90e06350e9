"""The ways in which a fit can settle where there is no real minimum."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.types import Scalar
from jaxnoise.linear.path import Solution
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.schedule import Flag, Stage
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.correction import can_undo
from jaxnoise.models.loss import Loss


def input_status(problem: Problem) -> Array:
    """The status of any fit, if the rows or the model's rates leave nothing to fit."""
    reasons = [
        (~problem.rows.have_two_classes(), Status.SINGLE_CLASS),
        (~can_undo(problem.loss), Status.UNCORRECTABLE),
    ]
    return last_that_holds(jnp.int32(Status.CONVERGED), reasons)


def overall_status(status: Array, of_input: Array) -> Array:
    """What is wrong with the input comes first, unless numbers that are not finite explain it."""
    bad_data = (status == Status.NON_FINITE) & (of_input == Status.SINGLE_CLASS)
    return jnp.where((of_input == Status.CONVERGED) | bad_data, status, of_input)


def diagnose(problem: Problem, solution: Solution, stage: Stage) -> Array:
    """The status of one solution. Only a fit that lacks a penalty can have been misled."""
    if problem.rows.scatter is not None:  # least squares, on rows that are only means
        return solution.status
    unpenalised = (stage.alpha == 0) | ((stage.beta == 0) & problem.loss.parameters.has_prior)
    return jax.lax.cond(
        problem.anywhere(unpenalised),
        lambda: _without_penalty(problem, solution, stage.alpha, stage.beta, stage.smooth),
        lambda: solution.status,
    )


def _any(problem: Problem, *flags: Array) -> list[Array]:
    """Whether each flag holds in any row that counts. One pass over their bits serves them all."""
    bits = sum(flag.astype(jnp.int32) << k for k, flag in enumerate(flags))
    found = jnp.bitwise_or.reduce(jnp.where(problem.rows.label_weights > 0, bits, 0), axis=None)
    return [found & (1 << k) > 0 for k in range(len(flags))]


def _without_penalty(
    problem: Problem, solution: Solution, alpha: Scalar, beta: Scalar, smooth: Flag
) -> Array:
    coefficients, free = problem.split(solution.theta)
    scores, (margins, _) = problem.scores(coefficients), problem.margins(coefficients)
    wrong, false_positive = _any(problem, ~(margins > 0), (margins < 0) & (problem.rows.labels < 0))

    def falls_further(loss: Loss) -> Array:
        if loss.decreasing:
            return jnp.asarray(True)
        now, doubled = (
            problem.weighted(partial(loss.loss, factor * scores, params=params)).sum()
            for factor in (1, 2)
        )
        return doubled <= now

    params = problem.loss.parameters.constrain(free)
    separated = ~wrong & problem.loss.select(falls_further)
    # Scores that still move when the objective no longer does are on their way to infinity.
    least, most = problem.margins(problem.split(solution.step)[0])
    least, most = (jnp.where(problem.rows.label_weights > 0, drift, 0) for drift in (least, most))
    least, most = least.min(), most.max()
    drifting = smooth & (solution.status == Status.CONVERGED) & (jnp.maximum(most, -least) > 0.02)
    harmless = least > -0.05 * most
    reasons = [
        ((beta == 0) & problem.loss.parameters.has_prior & ~false_positive, Status.RUNAWAY_LAM),
        ((alpha == 0) & drifting, Status.UNBOUNDED),
        ((alpha == 0) & (separated | (drifting & harmless)), Status.SEPARABLE),
    ]
    final = (solution.status == Status.UNBOUNDED) | (solution.status == Status.NON_FINITE)
    return jnp.where(final, solution.status, last_that_holds(solution.status, reasons))
