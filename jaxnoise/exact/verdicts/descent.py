"""Descents from many starts at once, on a risk that need not be convex. Pure."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.core.design import dot
from jaxnoise.core.pytree import select
from jaxnoise.models.loss import Loss

_MAX_STEPS = 500


class Landscape(NamedTuple):
    """A risk, as a function of a point (coef, intercept, *free learned parameters)."""

    model: Loss
    rows: Array  # (rows, features + 1); the last column is 1, or 0 with no intercept
    y: Array
    weights: Array
    radius: Array  # infinite if there is no ball
    bounded: Array  # (features + 1,): 1 for the entries that the ball bounds, else 0
    basis: Array  # θ = basis·z, where the risk is about as steep along each z

    def value(self, point: Array) -> Array:
        theta, free = jnp.split(point, [len(self.basis)])
        losses = self.model.loss(
            dot(self.rows, theta), self.y, self.model.parameters.constrain(free) or None
        )
        return jnp.sum(self.weights * jnp.where(self.weights > 0, losses, 0))

    def _length(self, theta: Array) -> Array:
        return jnp.sqrt(jnp.sum(self.bounded * theta**2) + 1e-300)

    def point_at(self, free: Array) -> Array:
        """Free coordinates cover the ball: a length r becomes radius·sin(r / radius).

        A minimum on its surface is then an ordinary one, and a descent needs no constraint.
        """
        z, free = jnp.split(free, [len(self.basis)])
        unbounded = dot(self.basis, z)
        shrunk = jnp.sinc(self._length(unbounded) / self.radius / jnp.pi)
        return jnp.append(dot(self.basis, z * jnp.where(self.bounded, shrunk, 1)), free)

    def free_at(self, point: Array) -> Array:
        """The inverse of `point_at`."""
        theta, free = jnp.split(point, [len(self.basis)])
        share = jnp.clip(self._length(theta) / self.radius, 1e-30, 1)
        z = jnp.linalg.solve(self.basis, theta)
        return jnp.append(z * jnp.where(self.bounded, jnp.arcsin(share) / share, 1), free)


class Ends(NamedTuple):
    """Where each descent stopped."""

    points: Array
    values: Array  # infinite where the loss was not finite
    settled: Array


@compiled
def descents(landscape: Landscape, candidates: Array) -> Ends:
    """Descend from the lowest point in each group of `candidates`, (groups, size, point)."""

    def lowest(group: Array) -> Array:
        values = jax.vmap(landscape.value)(group)
        return group[jnp.argmin(jnp.where(jnp.isnan(values), jnp.inf, values))]

    def descend(start: Array) -> Ends:
        end = _bfgs(lambda z: landscape.value(landscape.point_at(z)), landscape.free_at(start))
        value = jnp.where(jnp.isnan(end.value), jnp.inf, end.value)
        return Ends(landscape.point_at(end.point), value, end.steps < _MAX_STEPS)

    return jax.vmap(descend)(jax.lax.map(lowest, candidates))


class _State(NamedTuple):
    point: Array
    value: Array
    slope: Array
    inverse: Array  # of the Hessian, as estimated
    length: Array  # the share of the full step to try next
    steps: Array

    @property
    def move(self) -> Array:
        return -self.length * dot(self.inverse, self.slope)


def _bfgs(function: Callable[[Array], Array], start: Array) -> _State:
    """BFGS with backtracking. Each step is one evaluation, so a batch never waits on a search."""
    evaluate, identity = jax.value_and_grad(function), jnp.eye(len(start))

    def step(state: _State) -> _State:
        move = state.move
        value, slope = evaluate(state.point + move)
        change = slope - state.slope
        curvature = dot(move, change)
        turn = identity - jnp.outer(move, change) / curvature
        updated = dot(dot(turn, state.inverse), turn.T) + jnp.outer(move, move) / curvature
        # Where the risk is straight or concave there is nothing to learn but to go further.
        curved = curvature > -1e-6 * dot(move, state.slope)
        inverse = jnp.where(curved, updated, 2 * state.length * state.inverse)
        taken = _State(
            point=state.point + move,
            value=value,
            slope=slope,
            inverse=inverse,
            length=jnp.ones(()),
            steps=state.steps + 1,
        )
        shortened = state._replace(length=state.length / 3, steps=state.steps + 1)
        lower = (value <= state.value + 1e-4 * dot(move, state.slope)) & jnp.isfinite(slope).all()
        return select(lower, taken, shortened)

    def gaining(state: _State) -> Array:
        negligible = 1e-16 * jnp.maximum(jnp.abs(state.value), 1e-3)
        return (state.steps < _MAX_STEPS) & (-dot(state.move, state.slope) > negligible)

    value, slope = evaluate(start)
    inverse = identity / jnp.maximum(jnp.linalg.norm(slope), 1e-4)
    first = _State(
        point=start,
        value=value,
        slope=slope,
        inverse=inverse,
        length=jnp.ones(()),
        steps=jnp.zeros((), int),
    )
    return jax.lax.while_loop(gaining, step, first)
