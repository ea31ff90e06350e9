"""What the loop learns at each point: the value, the gradient and a Newton system."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._pytree import select
from jaxnoise.linear import newton
from jaxnoise.linear.methods import SAMPLE_PER_COLUMN, Method
from jaxnoise.linear.newton import Solve
from jaxnoise.linear.schedule import Stage
from jaxnoise.models import one_pass
from jaxnoise.models.in_place import AnyDesign
from jaxnoise.models.objective import Bend, Objective

# The least α a row that stands well clear of float32's rounding of the curvature.
FLOAT32_ALPHA = 1e-6
# Along a path in β the steps are short, and the curvature costs several gradients. So once a batch
# has settled it finds the curvature only now and then, at the same steps in every fit.
SETTLING_STEPS, RENEWAL_PERIOD = 8, 6


class Kept(NamedTuple):
    bend: Bend
    clock: Array  # steps since the start


class Point(NamedTuple):
    value: Array
    gradient: Array
    system: Array | Solve
    kept: Kept | None


def anywhere(flag: Array, axis: str | None) -> Array:
    """Whether `flag` holds in any fit of the batch."""
    return jax.lax.pmax(flag.astype(jnp.int32), axis) > 0 if axis else flag


def nothing_kept(width: int, start: Array) -> Kept:
    block = jnp.zeros((width, width), start.dtype)
    return Kept(Bend(block, jnp.zeros((len(start) - width, len(start)), start.dtype)), jnp.int32(0))


def evaluator(objective: Objective, method: Method, axis: str | None) -> Callable[..., Point]:
    """A function of θ, its stage, the best `Progress` of that stage, and what was kept."""
    mass = objective.weights.sum()
    sampled = _sampler(objective) if method == "sampled" else None
    # Curvature only steers the steps, so a penalised batch can afford to find it in float32.
    mixed = axis and mass.dtype == jnp.float64 and len(objective.ridge) > 16
    mixed = mixed and not objective.model.needs_direct_solve

    def evaluate(theta: Array, stage: Stage, best: Any, kept: Kept | None) -> Point:
        alpha, beta, _, frozen, width, *_ = stage
        coarse = ~anywhere(alpha < FLOAT32_ALPHA * mass, axis) if mixed else None

        def gram(design: AnyDesign, rows: Array) -> Array:
            if method == "direct":
                return design.gram(rows, coarse)
            return rows.sum() if method == "sampled" else rows

        def sums(part: Objective) -> tuple[Any, ...]:
            loss, gradient, bend = part.expand(theta, width, gram)
            return loss, gradient, bend if kept is None else None

        if method == "one-pass":
            loss, gradient, bend = one_pass.expand(objective, theta, width)
        else:
            loss, gradient, bend = objective.summed(sums)
        value, gradient = objective.penalised(theta, loss, gradient, alpha, beta, frozen)
        if sampled is not None:
            bend = bend._replace(block=sampled(theta, width, bend.block))
        if kept is not None:
            old, due = kept.bend, (kept.clock < SETTLING_STEPS) | (kept.clock % RENEWAL_PERIOD == 0)
            found = jax.lax.cond(due, lambda: objective.expand(theta, width, gram)[2], lambda: old)
            # A step that is about to be taken back may have landed anywhere.
            bend = select(value <= best.value, found, old)
            kept = Kept(bend, kept.clock + 1)
        curvature = objective.curvature(theta, gradient, bend, alpha, beta, frozen)
        far = best.gain / jnp.abs(value)
        system = newton.system(objective.design, curvature, method, axis, far)
        return Point(value, gradient, system, kept)

    return evaluate


def _sampler(objective: Objective) -> Callable[[Array, Any, Array], Array]:
    """The curvature of every k-th row, as a function of θ, the width and all the rows' total.

    A rare feature that the sample misses gets the mean weight.
    """
    stride = len(objective.y) // (SAMPLE_PER_COLUMN * len(objective.ridge))
    sample = objective.pick(lambda a, axis: jax.lax.slice_in_dim(a, 0, None, stride, axis))
    sample = sample._replace(weights=stride * sample.weights)

    def squares(part: Objective) -> Array:
        return part.design.gram_diagonal(part.weights)

    missed = jnp.maximum(objective.summed(squares) - squares(sample), 0) / objective.weights.sum()

    def block(theta: Array, width: Any, total: Array) -> Array:
        bend = sample.expand(theta, width, lambda design, rows: design.gram(rows))[2]
        return bend.block + jnp.diag(missed * total)

    return block
