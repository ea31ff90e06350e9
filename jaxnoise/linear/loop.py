"""The one loop that drives every optimizer through a schedule of stages."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxnoise._pytree import select
from jaxnoise.linear import newton
from jaxnoise.linear.evaluation import anywhere, evaluator, nothing_kept
from jaxnoise.linear.methods import Method
from jaxnoise.linear.monitor import monitored
from jaxnoise.linear.schedule import Stage, unstack
from jaxnoise.linear.scoring import Progress, fisher_scoring
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.objective import Curvature, Objective


class Solution(NamedTuple):
    theta: Any
    step: Any  # the last step proposed, which shows whether the fit was still moving
    value: Any
    steps: Any
    status: Any

    @classmethod
    def unpack(cls, packed: Any) -> "Solution":
        """The loop keeps a solution as one row, since every array it carries costs compile time."""
        size = (packed.shape[-1] - 3) // 2
        counts = (packed[..., at].astype("int32") for at in (-2, -1))
        return cls(packed[..., :size], packed[..., size:-3], packed[..., -3], *counts)


def starting_point(objective: Objective, method: Method, axis: str | None = None) -> Array:
    """Zero for a convex model; else least squares, since zero may be a stationary point."""
    design, weights = objective.design, objective.weights
    coefficients = jnp.zeros_like(design.gain)
    if not objective.model.convex or objective.model.attenuation() is not None:
        if method in ("shared", "diagonal"):
            block, diagonal = weights, design.gram_diagonal(weights)
        else:
            block = objective.summed(lambda part: part.design.gram(part.weights))
            diagonal = jnp.diagonal(block)
        border = jnp.zeros((0, len(diagonal)), diagonal.dtype)
        curvature = Curvature(block, 1e-3 * diagonal, 0 * diagonal, border)
        target = objective.summed(lambda part: part.design.project(part.weights * part.y))
        coefficients = newton.solve(newton.system(design, curvature, method, axis), target)
    return jnp.hstack([coefficients, jnp.array(objective.model.initial_raw(), coefficients.dtype)])


def minimize(
    objective: Objective,
    start: Array,
    stages: Array,
    count: Any,
    max_steps: Any,
    *,
    method: Method = "direct",
    optimizer: optax.GradientTransformation | None = None,
    axis: str | None = None,
    continued: bool = False,
) -> Array:
    """Run the first `count` of the stacked `stages`; a row of the result is a packed `Solution`.

    Under `vmap` a fit moves to its next stage without waiting for the others. Naming the mapped
    `axis` saves masking the whole state at every step, and allows the shared preconditioner.
    `continued` is for stages that go on along β: none has a width, and they share curvatures.
    """
    model, size = objective.model, len(start)
    solver = fisher_scoring(
        secant=method == "sampled"
        or (method in ("direct", "one-pass") and not model.exact_curvature)
    )
    if optimizer is not None:
        solver = monitored(optimizer, model.smooth)
    mass = objective.weights.sum()
    evaluate = evaluator(objective, method, axis)

    def advance(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        index, row, steps, theta, state, kept, slots, _ = carry
        stage = unstack(row)._replace(width=None) if continued else unstack(row)
        alpha, beta, _, frozen, *_, fallback = stage
        here, gradient, system, kept = evaluate(theta, stage, state.progress, kept)
        extras: dict[str, Any] = {"value": here, "curvature": system}
        if optimizer is not None:
            here, gradient = _exact(objective, theta, alpha, beta, frozen)
            extras |= {"value": here, "value_fn": lambda t: objective.value(t, alpha, beta)}
        updates, state = solver.update(gradient, state, theta, **extras)
        theta = theta + updates
        best, value, gain, step = state.progress

        status = _status(objective, stage, state.progress, mass)
        done = (status != Status.STEP_LIMIT) | (steps + 1 >= max_steps)
        if method == "shared":
            # One preconditioner suits the batch only while it is all at one penalty.
            done = ~anywhere(~done, axis)
        if optimizer is None:
            # So near a smooth minimum the next step is safe to take unchecked.
            safe = (frozen | model.smooth) & (jnp.abs(step).max() < 0.1)
            best, value = select(safe & (status == 0), (theta, value - gain), (best, value))
        ended = jnp.hstack([best, step, value, steps + 1, status], dtype=theta.dtype)
        # A slot is written at every step and is right after the last; finished fits use a spare.
        slots = slots.at[index + 1].set(ended)
        retreat = jnp.asarray(False)
        if model.initial_raw() and model.widths:
            rival = Solution.unpack(slots[fallback])
            retreat = (fallback > 0) & (steps == 0) & ~(here <= rival.value)
            done &= ~retreat
        index = jnp.minimum(index + done, count)
        row = stages[jnp.minimum(index, count - 1)]
        following = unstack(row)
        origin = slots[jnp.where(retreat, fallback, following.start), :size]
        origin += following.reach * (origin - slots[following.before, :size])
        theta, state = select(done | retreat, (origin, solver.init(origin)), (theta, state))
        steps = jnp.where(done, 0, steps + 1)
        return index, row, steps, theta, state, kept, slots, anywhere(index < count, axis)

    slots = jnp.broadcast_to(jnp.pad(start, (0, size + 3)), (len(stages) + 2, 2 * size + 3))
    zero, kept = jnp.int32(0), None
    if continued and method == "direct":
        kept = nothing_kept(len(objective.ridge), start)
    carry = (zero, stages[0], zero, start, solver.init(start), kept, slots, jnp.asarray(True))
    return jax.lax.while_loop(lambda carry: carry[-1], advance, carry)[-2][1:-1]


def _status(objective: Objective, stage: Stage, progress: Progress, mass: Array) -> Array:
    """Why the stage may end now; STEP_LIMIT while it should go on."""
    model, (best, value, gain, _) = objective.model, progress
    reasons = [
        # The floor lets a fit stop whose objective tends to 0.
        (jnp.abs(gain) <= stage.tol * jnp.maximum(jnp.abs(value), 1e-4 * mass), Status.CONVERGED),
        ((stage.beta == 0) & model.runaway(objective.split(best)[1]), Status.RUNAWAY_LAM),
        (jnp.isnan(gain) & (model.attenuation() is not None), Status.UNBOUNDED),
        (~jnp.isfinite(value), Status.NON_FINITE),
        ((stage.alpha == 0) & (value < -1e3 * mass), Status.UNBOUNDED),
    ]
    return last_that_holds(jnp.int32(Status.STEP_LIMIT), reasons)


def _exact(
    objective: Objective, theta: Array, alpha: Array, beta: Array, frozen: Array
) -> tuple[Array, Array]:
    """The objective with no corner rounded, and a subgradient."""
    value, gradient = jax.value_and_grad(objective.value)(theta, alpha, beta)
    return value, jnp.where(frozen & (jnp.arange(len(theta)) >= len(objective.ridge)), 0, gradient)
