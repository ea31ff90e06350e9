"""The one loop that drives every optimizer through a schedule of stages."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxnoise._pytree import select
from jaxnoise.models.objective import Curvature, Objective
from jaxnoise.solver import newton
from jaxnoise.solver.monitor import monitored
from jaxnoise.solver.schedule import Stage
from jaxnoise.solver.scoring import fisher_scoring
from jaxnoise.solver.status import Status

# How Newton systems are solved: by Cholesky, or by conjugate gradients with that preconditioner.
Method = Literal["direct", "shared", "diagonal"]


class Solution(NamedTuple):
    theta: Array
    step: Array  # the last step proposed, which shows whether the fit was still moving
    value: Array
    steps: Array
    status: Array


def starting_point(objective: Objective, method: Method, axis: str | None = None) -> Array:
    """Zero for a convex model; else least squares, since zero may be a stationary point."""
    design, weights = objective.design, objective.weights
    coefficients = jnp.zeros_like(design.gain)
    if not objective.model.convex or objective.model.attenuation() is not None:
        ridge = 1e-3 * design.gram_diagonal(weights)
        curvature = Curvature(weights, ridge, 0 * ridge, jnp.zeros((0, len(ridge)), ridge.dtype))
        system = _system(objective, curvature, method, axis)
        target = design.project(weights * objective.y)
        coefficients = system(target) if callable(system) else newton.cholesky_solve(system, target)
    return jnp.hstack([coefficients, jnp.array(objective.model.initial_raw(), coefficients.dtype)])


def _system(objective: Objective, curvature: Curvature, method: Method, axis: str | None) -> Any:
    design = objective.design
    if method == "direct":
        return newton.dense(design, curvature)
    if method == "shared" and axis:
        precondition = newton.shared_preconditioner(design, curvature, axis)
    else:
        precondition = newton.diagonal_preconditioner(design, curvature)
    return newton.conjugate_gradients(design, curvature, precondition)


def minimize(
    objective: Objective,
    start: Array,
    stages: Stage,
    count: Any,
    max_steps: Any,
    *,
    method: Method = "direct",
    optimizer: optax.GradientTransformation | None = None,
    axis: str | None = None,
) -> Solution:
    """Run the first `count` of the stacked `stages`, and return where each one ended.

    Under `vmap` a fit moves to its next stage without waiting for the others. Naming the mapped
    `axis` saves masking the whole state at every step, and allows the shared preconditioner.
    """
    model, capacity = objective.model, len(stages.alpha)
    direct = method == "direct"
    solver = fisher_scoring(direct) if optimizer is None else monitored(optimizer, model.smooth)
    mass = objective.weights.sum()

    def anywhere(flag: Array) -> Array:
        return jax.lax.pmax(flag.astype(jnp.int32), axis) > 0 if axis else flag

    def stage_at(index: Array) -> Stage:
        return jax.tree.map(lambda field: field[jnp.minimum(index, count - 1)], stages)

    def advance(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        index, steps, theta, state, slots, _ = carry
        alpha, beta, tol, frozen, width, *_ = stage_at(index)
        value, gradient, curvature = objective.expand(theta, alpha, beta, width, frozen)
        extras = {"value": value, "curvature": _system(objective, curvature, method, axis)}
        if optimizer is not None:
            value, gradient = _exact(objective, theta, alpha, beta, frozen)
            extras |= {"value": value, "value_fn": lambda t: objective.value(t, alpha, beta)}
        updates, state = solver.update(gradient, state, theta, **extras)
        theta = theta + updates
        best, value, gain, step = state.progress

        # The floor lets a fit stop whose objective tends to 0.
        converged = jnp.abs(gain) <= tol * jnp.maximum(jnp.abs(value), 1e-4 * mass)
        status = jnp.select(
            [
                (alpha == 0) & (value < -1e3 * mass),
                ~jnp.isfinite(value),
                jnp.isnan(gain) & (model.attenuation() is not None),
                (beta == 0) & model.runaway(objective.split(best)[1]),
                converged,
            ],
            [
                Status.UNBOUNDED,
                Status.NON_FINITE,
                Status.UNBOUNDED,
                Status.RUNAWAY_LAM,
                Status.CONVERGED,
            ],
            Status.STEP_LIMIT,
        ).astype(jnp.int32)
        done = (status != Status.STEP_LIMIT) | (steps + 1 >= max_steps)
        if method == "shared":
            # One preconditioner suits the batch only while it is all at one penalty.
            done = ~anywhere(~done)
        if optimizer is None:
            # So near a smooth minimum the next step is safe to take unchecked.
            unchecked = converged & (frozen | model.smooth) & (jnp.abs(step).max() < 0.1)
            best, value = select(unchecked, (theta, value - gain), (best, value))

        ended = Solution(best, step, value, steps + 1, status)
        slot = jnp.where(done & (index < count), index + 1, capacity + 1)
        slots = jax.tree.map(lambda all, one: all.at[slot].set(one, mode="drop"), slots, ended)
        index = jnp.minimum(index + done, count)
        following = stage_at(index)
        origin = slots.theta[following.start]
        origin += following.reach * (origin - slots.theta[following.before])
        steps, theta, state = select(
            done, (0 * steps, origin, solver.init(origin)), (steps + 1, theta, state)
        )
        return index, steps, theta, state, slots, anywhere(index < count)

    zero = jnp.int32(0)
    blank = Solution(start, 0 * start, 0 * mass, zero, zero)
    slots = jax.tree.map(lambda one: jnp.broadcast_to(one, (capacity + 1, *one.shape)), blank)
    carry = (zero, zero, start, solver.init(start), slots, jnp.asarray(True))
    slots = jax.lax.while_loop(lambda carry: carry[-1], advance, carry)[4]
    return jax.tree.map(lambda all: all[1:], slots)


def _exact(
    objective: Objective, theta: Array, alpha: Array, beta: Array, frozen: Array
) -> tuple[Array, Array]:
    """The objective with no corner rounded, and a subgradient."""
    value, gradient = jax.value_and_grad(objective.value)(theta, alpha, beta)
    return value, jnp.where(frozen & (jnp.arange(len(theta)) >= len(objective.ridge)), 0, gradient)


def diagnose(objective: Objective, solution: Solution, alpha: Array, beta: Array) -> Array:
    """The status of one solution, with the ways in which a fit can settle at no real minimum."""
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
    return jnp.select(
        [
            solution.status == Status.NON_FINITE,
            ~(jnp.any(counted & (y > 0)) & jnp.any(counted & (y < 0))),
            solution.status == Status.UNBOUNDED,
            (alpha == 0) & (separated | (drifting & harmless)),
            (alpha == 0) & drifting,
            (beta == 0) & one_sided,
        ],
        [
            Status.NON_FINITE,
            Status.SINGLE_CLASS,
            Status.UNBOUNDED,
            Status.SEPARABLE,
            Status.UNBOUNDED,
            Status.RUNAWAY_LAM,
        ],
        solution.status,
    ).astype(jnp.int32)
