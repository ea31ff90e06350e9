"""The ways in which a fit can settle where there is no real minimum."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.linear.objective import Objective
from jaxnoise.linear.path import Solution
from jaxnoise.linear.schedule import Stage
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.base import Model


def trouble(objective: Objective) -> Array:
    """The status of any fit, if the rows or the model's rates leave nothing to fit."""
    reasons = [
        (~objective.has_two_labels(), Status.SINGLE_CLASS),
        (~jnp.asarray(objective.model.can_undo()), Status.UNCORRECTABLE),
    ]
    return last_that_holds(jnp.int32(Status.CONVERGED), reasons)


def overruled(status: Array, trouble: Array) -> Array:
    bad_data = (status == Status.NON_FINITE) & (trouble == Status.SINGLE_CLASS)
    return jnp.where((trouble == Status.CONVERGED) | bad_data, status, trouble)


def diagnose(objective: Objective, solution: Solution, stage: Stage) -> Array:
    """The status of one solution. Only a fit that lacks a penalty can have been misled."""
    if objective.scatter is not None:  # least squares, on rows that are only means
        return solution.status
    unpenalised = (stage.alpha == 0) | ((stage.beta == 0) & objective.model.has_prior)
    return jax.lax.cond(
        objective.anywhere(unpenalised),
        lambda: _without_penalty(objective, solution, stage.alpha, stage.beta, stage.smooth),
        lambda: solution.status,
    )


def _any(objective: Objective, *flags: Array) -> list[Array]:
    """Whether each flag holds in any row that counts. One pass over their bits serves them all."""
    bits = sum(flag.astype(jnp.int32) << k for k, flag in enumerate(flags))
    found = jnp.bitwise_or.reduce(jnp.where(objective.mass > 0, bits, 0), axis=None)
    return [found & (1 << k) > 0 for k in range(len(flags))]


def _without_penalty(
    objective: Objective, solution: Solution, alpha: Array, beta: Array, smooth: Array
) -> Array:
    coefficients, raw = objective.split(solution.theta)
    scores, (margins, _) = objective.scores(coefficients), objective.margins(coefficients)
    wrong, false_positive = _any(objective, ~(margins > 0), (margins < 0) & (objective.labels < 0))

    def falls_further(model: Model) -> Array:
        if model.decreasing:
            return jnp.asarray(True)
        now, doubled = (
            objective.weighted(partial(model.loss, factor * scores, params=params)).sum()
            for factor in (1, 2)
        )
        return doubled <= now

    params = objective.model.constrain(raw)
    separated = ~wrong & objective.model.select(falls_further)
    # Scores that still move when the objective no longer does are on their way to infinity.
    least, most = objective.margins(objective.split(solution.step)[0])
    least, most = (jnp.where(objective.mass > 0, drift, 0) for drift in (least, most))
    least, most = least.min(), most.max()
    drifting = smooth & (solution.status == Status.CONVERGED) & (jnp.maximum(most, -least) > 0.02)
    harmless = least > -0.05 * most
    reasons = [
        ((beta == 0) & objective.model.has_prior & ~false_positive, Status.RUNAWAY_LAM),
        ((alpha == 0) & drifting, Status.UNBOUNDED),
        ((alpha == 0) & (separated | (drifting & harmless)), Status.SEPARABLE),
    ]
    final = (solution.status == Status.UNBOUNDED) | (solution.status == Status.NON_FINITE)
    return jnp.where(final, solution.status, last_that_holds(solution.status, reasons))
