"""The ways in which a fit can settle where there is no real minimum."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.linear.evaluation import anywhere
from jaxnoise.linear.loop import Solution
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.objective import Objective


def diagnose(
    objective: Objective, solution: Solution, alpha: Array, beta: Array, axis: str | None = None
) -> Array:
    """The status of one solution."""
    status = solution.status
    if not objective.model.least_squares:  # which always has a finite minimiser
        status = jax.lax.cond(
            (alpha == 0) | ((beta == 0) & objective.model.uses_beta),
            lambda: _without_penalty(objective, solution, alpha, beta, axis),
            lambda: solution.status,
        )
    positive, negative = _any(objective, objective.y > 0, objective.y < 0)
    reasons = [
        (~(positive & negative), Status.SINGLE_CLASS),
        (solution.status == Status.NON_FINITE, Status.NON_FINITE),
    ]
    return last_that_holds(status, reasons)


def _any(objective: Objective, *flags: Array) -> list[Array]:
    """Whether each flag holds in any row that counts. One pass over their bits serves them all."""
    bits = sum(flag.astype(jnp.int32) << k for k, flag in enumerate(flags))
    found = jnp.bitwise_or.reduce(jnp.where(objective.weights > 0, bits, 0))
    return [found & (1 << k) > 0 for k in range(len(flags))]


def _without_penalty(
    objective: Objective, solution: Solution, alpha: Array, beta: Array, axis: str | None
) -> Array:
    model, design, y = objective.model, objective.design, objective.y
    coefficients, raw = objective.split(solution.theta)
    scores = design.scores(coefficients)
    drift = y * design.scores(objective.split(solution.step)[0])
    drift = jnp.where(objective.weights > 0, drift, 0)
    wrong, false_positive = _any(objective, ~(y * scores > 0), (scores > 0) & (y < 0))

    def falls_further() -> Array:
        both = jnp.stack([scores, 2 * scores])
        losses = jax.vmap(lambda scores: model.loss(scores, y, model.constrain(raw)))(both)
        return jnp.sum(objective.weights * (losses[1] - losses[0])) <= 0

    settled = solution.status == Status.CONVERGED
    separated = ~wrong & jax.lax.cond(anywhere(~wrong, axis), falls_further, lambda: False)
    # Scores that still move when the objective no longer does are on their way to infinity.
    drifting = harmless = jnp.asarray(False)
    if model.smooth:
        drifting = settled & (jnp.maximum(drift.max(), -drift.min()) > 0.02)
        harmless = drift.min() > -0.05 * drift.max()
    one_sided = model.uses_beta & ~false_positive
    reasons = [
        ((beta == 0) & one_sided, Status.RUNAWAY_LAM),
        ((alpha == 0) & drifting, Status.UNBOUNDED),
        ((alpha == 0) & (separated | (drifting & harmless)), Status.SEPARABLE),
        (solution.status == Status.UNBOUNDED, Status.UNBOUNDED),
    ]
    return last_that_holds(solution.status, reasons)
