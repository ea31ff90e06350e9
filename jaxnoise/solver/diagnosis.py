"""The ways in which a fit can settle where there is no real minimum."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.models.objective import Objective
from jaxnoise.solver.loop import Solution
from jaxnoise.solver.status import Status, last_that_holds


def diagnose(objective: Objective, solution: Solution, alpha: Array, beta: Array) -> Array:
    """The status of one solution."""
    status = jax.lax.cond(
        (alpha == 0) | ((beta == 0) & objective.model.uses_beta),
        lambda: _without_penalty(objective, solution, alpha, beta),
        lambda: solution.status,
    )
    signed = objective.weights * objective.y
    reasons = [
        ((signed.max() <= 0) | (signed.min() >= 0), Status.SINGLE_CLASS),
        (solution.status == Status.NON_FINITE, Status.NON_FINITE),
    ]
    return last_that_holds(status, reasons)


def _without_penalty(objective: Objective, solution: Solution, alpha: Array, beta: Array) -> Array:
    model, design, y = objective.model, objective.design, objective.y
    counted = objective.weights > 0
    coefficients, raw = objective.split(solution.theta)
    scores = design.scores(coefficients)
    drift = jnp.where(counted, y * design.scores(objective.split(solution.step)[0]), 0)

    def total(scores: Array) -> Array:
        return jnp.sum(objective.weights * model.loss(scores, y, model.constrain(raw)))

    settled = solution.status == Status.CONVERGED
    separated = jnp.all((y * scores > 0) | ~counted) & (total(2 * scores) <= total(scores))
    # Scores that still move when the objective no longer does are on their way to infinity.
    drifting = settled & model.smooth & (jnp.abs(drift).max() > 0.02)
    harmless = drift.min() > -0.05 * drift.max()
    one_sided = model.uses_beta & ~jnp.any(counted & (scores > 0) & (y < 0))
    reasons = [
        ((beta == 0) & one_sided, Status.RUNAWAY_LAM),
        ((alpha == 0) & drifting, Status.UNBOUNDED),
        ((alpha == 0) & (separated | (drifting & harmless)), Status.SEPARABLE),
        (solution.status == Status.UNBOUNDED, Status.UNBOUNDED),
    ]
    return last_that_holds(solution.status, reasons)
