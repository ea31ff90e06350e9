"""The compiled work of a risk surface: each noise's distribution, and its risk on the grid."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import are_finite, nan_unless
from jaxnoise.core.compiling import compiled
from jaxnoise.core.design import dot
from jaxnoise.core.rows import Rows
from jaxnoise.exact import quadrature
from jaxnoise.exact.losses import ExactLoss, ZeroOne
from jaxnoise.noise.base import Noise
from jaxnoise.noise.distribution import Distribution, Moments, Variables

# Beside its result, a surface holds about this many losses at a time.
BLOCK = 2**18
FEW_POINTS = 16

# A position in (coef, intercept), or the name of a learned parameter.
Axis = int | str
Grids = tuple[Array, Array]


@functools.partial(compiled, static=["axes", "variables", "count"])
def prepare(
    axes: tuple[Axis, ...],
    variables: Variables,
    count: int,
    loss: ExactLoss,
    rows: Rows,
    noises: Noise,
    grids: Grids,
    coef: Array,
    intercept: Array,
) -> tuple[Distribution | Moments, Array, Grids]:
    """Each noise's moments or distribution, and (coef, intercept) with 0 where the grid goes."""
    dtype = rows.X.dtype
    theta = given = jnp.append(coef, intercept).astype(dtype)
    for axis in axes:
        theta = theta.at[axis].set(0) if isinstance(axis, int) else theta
    first, second = (grid.astype(dtype) for grid in grids)
    rows = rows.with_weights(nan_unless(are_finite(given, first, second), rows.weights))

    def distribution_of(noise: Noise) -> Distribution | Moments:
        return loss.with_rates_of(rows, noise).distribution(rows, noise, variables)

    distribution = jax.vmap(distribution_of, axis_size=count)(noises)
    if isinstance(distribution, Distribution):
        distribution = distribution._replace(
            points=jnp.pad(distribution.points[0], ((0, 0), (0, 1)), constant_values=1)
        )
    return distribution, theta, (first, second)


@functools.partial(compiled, static=["axes", "listed"])
def surface(
    axes: tuple[Axis, ...],
    listed: bool,
    loss: ExactLoss,
    rows: Rows,
    noises: Noise,
    distribution: Distribution | Moments,
    theta: Array,
    grids: Grids,
) -> Array:
    """The risk Σ weight·loss(point·θ, label) as two parameters go over the two grids.

    The result is (noises, first, second), or (first, second) unless the noises are `listed`. `axes`
    names them: entries of θ, or learned parameters. `distribution`, `theta` and `grids` are from
    `prepare`. The `rows` and `noises` serve only to give a correction its rates.
    """
    first, second = grids
    if isinstance(distribution, Moments):
        values = jax.vmap(lambda moments: _quadratic(moments, theta, axes, first, second))(
            distribution
        )
        return values if listed else values[0]
    points, weights, sd = distribution

    def losses(loss: ExactLoss, point: Array, column: Array, sd: Array | None) -> list[Array]:
        """The losses at one point, over the rows `column` of the grid."""
        score, size = dot(point, theta), dot(jnp.abs(point), jnp.abs(theta))
        sd = None if sd is None else jnp.append(sd, 0)
        variance = None if sd is None else jnp.sum((sd * theta) ** 2)
        for axis, values in zip(axes, (column[:, None], second[None, :]), strict=True):
            if isinstance(axis, str):
                loss = loss.given({axis: values})
                continue
            score, size = score + point[axis] * values, size + jnp.abs(point[axis] * values)
            if variance is not None and sd is not None:
                variance += (sd[axis] * values) ** 2
        return loss.by_label(jnp.broadcast_to(score, (len(column), len(second))), size, variance)

    def block(column: Array) -> Array:
        def one(noise: Noise, weights: Array, sd: Array | None) -> Array:
            # Under `vmap` the losses are computed once, unless they depend on the rates.
            corrected = loss.with_rates_of(rows, noise)

            def add(total: Array, atom: tuple[Array, Array]) -> tuple[Array, None]:
                negative, positive = losses(corrected, atom[0], column, sd)
                return total + atom[1][0] * negative + atom[1][1] * positive, None

            start = jnp.zeros((len(column), len(second)), theta.dtype)
            return jax.lax.scan(add, start, (points, weights), unroll=fused or 4)[0]

        return jax.vmap(one)(noises, weights, sd)

    fused = len(points) <= FEW_POINTS and sd is None and isinstance(loss, ZeroOne)
    if fused:
        values = block(first)
    else:
        cost = len(weights) * len(second) * (1 if sd is None else quadrature.SIZE)
        values = _by_blocks(block, first, max(1, BLOCK // cost))
    return values if listed else values[0]


def _quadratic(
    moments: Moments, theta: Array, axes: tuple[Axis, ...], first: Array, second: Array
) -> Array:
    (i, j), (matrix, cross) = axes, moments
    slope = 2 * (dot(matrix, theta) - cross)
    u, v = first[:, None], second[None, :]
    fixed = 1 + dot(theta, slope / 2 - cross)
    own = u * (slope[i] + matrix[i, i] * u) + v * (slope[j] + matrix[j, j] * v)
    return fixed + own + 2 * matrix[i, j] * u * v


def _by_blocks(block: Callable[[Array], Array], first: Array, height: int) -> Array:
    """Fill the result a few rows at a time. The last block overlaps, so one shape is compiled."""
    if height >= len(first):
        return block(first)
    shape = jax.eval_shape(block, first[:height])

    def fill(index: Array, values: Array) -> Array:
        start = jnp.minimum(index * height, len(first) - height)
        rows = block(jax.lax.dynamic_slice_in_dim(first, start, height))
        return jax.lax.dynamic_update_slice_in_dim(values, rows, start, axis=1)

    empty = jnp.zeros((shape.shape[0], len(first), shape.shape[2]), shape.dtype)
    return jax.lax.fori_loop(0, -(-len(first) // height), fill, empty)
