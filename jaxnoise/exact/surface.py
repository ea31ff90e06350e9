"""Exact risk over a grid of two parameters."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._checks import as_floats, check_range
from jaxnoise._compiling import compiled
from jaxnoise._names import unknown
from jaxnoise.exact import quadrature, run_lengths
from jaxnoise.exact.losses import ZERO_ONE, Loss, ZeroOne, get_loss
from jaxnoise.exact.population import TIES, Population
from jaxnoise.exact.risk import checked_classifier, get_noise
from jaxnoise.linear.design import dot
from jaxnoise.models.base import Params
from jaxnoise.noise.base import Noise, Training, nan_unless, within
from jaxnoise.noise.law import Distribution, Moments, Variables

# Beside its result, a surface holds about this many losses at a time.
BLOCK = 2**18
FEW_POINTS = 16

# A position in (coef, intercept), or the name of a learned parameter.
Axis = int | str
Grids = tuple[Array, Array]


def risk_surface(
    population: Population | str,
    first: ArrayLike,
    second: ArrayLike,
    *,
    over: Sequence[str] = ("b1", "c"),
    coef: Any = None,
    intercept: ArrayLike = 0.0,
    loss: Any = ZERO_ONE,
    params: Params | None = None,
    noise: Any = None,
    ties: str | None = None,
) -> Array:
    """`jn.risk` at every pair of values of two parameters: (len(first), len(second)). Pure.

    Args:
        population: a `Population`, or what `Population.load` reads.
        first, second: the values that the two parameters take.
        over: their names: `b1`, `b2`, ... or a feature's name for a coefficient, `c` for the
            intercept, or a learned parameter such as `lam`.
        coef, intercept: where the others stay. The coefficients are 1 by default, as in the paper.
        noise: one noise, or a list of noises that differ only in their rates. A list adds a
            leading axis, and shares the work that does not depend on the rates.
        loss, params, ties: as in `jn.risk`.
    """
    population = Population.load(population)
    loss = get_loss(loss, params, TIES[population.tie_rule(ties)])
    axes = axes_of(population, loss, over)
    coef = np.ones(len(population.features), np.float32) if coef is None else coef
    coef, intercept = checked_classifier(population, coef, intercept)
    for name, values in zip(over, (first, second), strict=True):
        check_range(f"The grid of {name}", values, -np.inf)
        if np.ndim(values) != 1 or not np.size(values):
            raise ValueError(
                f"The grid of {name} must list values; its shape is {np.shape(values)}."
            )
    listed = isinstance(noise, list | tuple)
    batch = [get_noise(population, one) for one in (noise if listed else [noise])]
    forms = {(jax.tree.structure(one), *map(np.shape, jax.tree.leaves(one))) for one in batch}
    if len(forms) != 1:
        raise ValueError("A list of noises must hold one kind, with the same number of rates each.")
    variables = loss.variables(population.points, *batch)
    grids = as_floats(first), as_floats(second)
    rows = population.rows(jnp.result_type(population.points, coef, *grids))
    noises = jax.tree.map(_stack, *batch)
    law, theta, grids = _prepare(
        axes, variables, len(batch), loss, rows, noises, grids, coef, intercept
    )
    if isinstance(loss, ZeroOne) and run_lengths.suits(law, theta, grids):
        places = int(axes[0]), int(axes[1])
        mass = law.mass if listed else law.mass[0]
        written = run_lengths.surface(loss, places, law.points, mass, theta, grids)
        if written is not None:
            return written
    return _surface(axes, listed, loss, rows, noises, law, theta, grids)


def _stack(*leaves: Any) -> Any:
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    return jnp.array(leaves) if traced else np.array(leaves, float)


def axes_of(population: Population, loss: Loss, over: Sequence[str]) -> tuple[Axis, ...]:
    count = len(population.features)
    known: dict[str, Axis] = {f"b{j + 1}": j for j in range(count)}
    known |= {"c": count, "intercept": count} | {name: name for name in loss.learned()}
    features = {name: j for j, name in enumerate(population.features)}
    known = features | known
    if isinstance(over, str) or len(over) != 2:
        raise ValueError(f"over must name two parameters, such as b1 and c, not {over!r}.")
    for name in over:
        if name not in known:
            raise unknown("parameter", name, known)
        if name == "c" and name in features:
            raise ValueError(
                f"{population.name} has a feature named c, so say which you mean in over (--over): "
                f"b{features[name] + 1} for that feature, or intercept."
            )
    if known[over[0]] == known[over[1]]:
        raise ValueError(f"over must name two different parameters, not {over[0]} twice.")
    return known[over[0]], known[over[1]]


@functools.partial(compiled, static=["axes", "variables", "count"])
def _prepare(
    axes: tuple[Axis, ...],
    variables: Variables,
    count: int,
    loss: Loss,
    rows: Training,
    noises: Noise,
    grids: Grids,
    coef: Array,
    intercept: Array,
) -> tuple[Any, Array, Grids]:
    """Each noise's moments or distribution, and (coef, intercept) with 0 where the grid goes."""
    dtype = rows.X.dtype
    theta = given = jnp.append(coef, intercept).astype(dtype)
    for axis in axes:
        theta = theta.at[axis].set(0) if isinstance(axis, int) else theta
    first, second = (grid.astype(dtype) for grid in grids)
    finite = within(given) & within(first) & within(second)
    rows = rows._replace(weights=nan_unless(finite, rows.weights))

    def law_of(noise: Noise) -> Distribution | Moments:
        return loss.informed(rows, noise).law(rows, noise, variables)

    law = jax.vmap(law_of, axis_size=count)(noises)
    if isinstance(law, Distribution):
        law = law._replace(points=jnp.pad(law.points[0], ((0, 0), (0, 1)), constant_values=1))
    return law, theta, (first, second)


@functools.partial(compiled, static=["axes", "listed"])
def _surface(
    axes: tuple[Axis, ...],
    listed: bool,
    loss: Loss,
    rows: Training,
    noises: Noise,
    law: Distribution | Moments,
    theta: Array,
    grids: Grids,
) -> Array:
    first, second = grids
    if isinstance(law, Moments):
        values = jax.vmap(lambda moments: _quadratic(moments, theta, axes, first, second))(law)
        return values if listed else values[0]
    points, mass, spread = law

    def losses(loss: Loss, point: Array, column: Array, spread: Array | None) -> list[Array]:
        """The losses at one point, over the rows `column` of the grid."""
        score, size = dot(point, theta), dot(jnp.abs(point), jnp.abs(theta))
        spread = None if spread is None else jnp.append(spread, 0)
        variance = None if spread is None else jnp.sum((spread * theta) ** 2)
        for axis, values in zip(axes, (column[:, None], second[None, :]), strict=True):
            if isinstance(axis, str):
                loss = loss.given({axis: values})
                continue
            score, size = score + point[axis] * values, size + jnp.abs(point[axis] * values)
            if variance is not None and spread is not None:
                variance += (spread[axis] * values) ** 2
        return loss.by_label(jnp.broadcast_to(score, (len(column), len(second))), size, variance)

    def block(column: Array) -> Array:
        def one(noise: Noise, mass: Array, spread: Array | None) -> Array:
            # Under `vmap` the losses are computed once, unless they depend on the rates.
            told = loss.informed(rows, noise)

            def add(total: Array, atom: tuple[Array, Array]) -> tuple[Array, None]:
                negative, positive = losses(told, atom[0], column, spread)
                return total + atom[1][0] * negative + atom[1][1] * positive, None

            start = jnp.zeros((len(column), len(second)), theta.dtype)
            return jax.lax.scan(add, start, (points, mass), unroll=fused or 4)[0]

        return jax.vmap(one)(noises, mass, spread)

    fused = len(points) <= FEW_POINTS and spread is None and isinstance(loss, ZeroOne)
    if fused:
        values = block(first)
    else:
        cost = len(mass) * len(second) * (1 if spread is None else quadrature.SIZE)
        values = _by_blocks(block, first, max(1, BLOCK // cost))
    return values if listed else values[0]


def _quadratic(
    moments: Moments, theta: Array, axes: tuple[Any, ...], first: Array, second: Array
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
