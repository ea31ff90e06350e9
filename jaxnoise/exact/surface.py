"""Exact risk over a grid of two parameters."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._checks import as_floats, check_range
from jaxnoise._names import unknown
from jaxnoise.exact import risk as risks
from jaxnoise.exact import runs
from jaxnoise.exact.population import TIES, Population
from jaxnoise.models.base import Model, Params
from jaxnoise.models.design import dot
from jaxnoise.models.margins import Squared
from jaxnoise.noise import law as exact

# Beside its result, a surface holds about this many losses at a time.
BLOCK = 2**18
FEW_POINTS = 16

# A position in (coef, intercept), or the name of a learned parameter.
Axis = int | str


def risk_surface(
    population: Population | str,
    first: ArrayLike,
    second: ArrayLike,
    *,
    over: Sequence[str] = ("b1", "c"),
    coef: Any = None,
    intercept: ArrayLike = 0.0,
    loss: Any = risks.ZERO_ONE,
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
    model = risks.get_loss(loss, params)
    axes = _axes(population, model, over)
    tie = TIES[population.tie_rule(ties)]
    coef = np.ones(len(population.features), np.float32) if coef is None else coef
    coef, intercept = risks.checked_classifier(population, coef, intercept)
    for name, values in zip(over, (first, second), strict=True):
        check_range(f"The grid of {name}", values, -np.inf)
        if np.ndim(values) != 1 or not np.size(values):
            raise ValueError(
                f"The grid of {name} must list values; its shape is {np.shape(values)}."
            )
    listed = isinstance(noise, list | tuple)
    batch = [risks.get_noise(population, one) for one in (noise if listed else [noise])]
    forms = {(jax.tree.structure(one), *map(np.shape, jax.tree.leaves(one))) for one in batch}
    if len(forms) != 1:
        raise ValueError("A list of noises must hold one kind, with the same number of rates each.")
    variables = risks.plan(population, model, *batch)
    grids = as_floats(first), as_floats(second)
    rows = population.arrays(jnp.result_type(population.points, coef, *grids))
    noises = jax.tree.map(_stack, *batch)
    law, theta, grids = _prepare(
        axes, variables, len(batch), rows, grids, coef, intercept, model, noises
    )
    if model is None and _suits_runs(law, theta, grids):
        places = tuple(map(int, axes))
        mass = law.mass if listed else law.mass[0]
        written = runs.zero_one_surface(places, law.points, mass, theta, grids, tie)
        if written is not None:
            return written
    return _surface(axes, listed, law, theta, grids, rows, model, params, noises, tie)


def _suits_runs(law: exact.Distribution, theta: Array, grids: tuple[Array, Array]) -> bool:
    return (
        not any(isinstance(leaf, jax.core.Tracer) for leaf in (law.mass, theta, *grids))
        and law.spread is None
        and len(law.points) <= runs.MAX_POINTS
        and len(law.mass) * len(grids[0]) * len(grids[1]) >= runs.MIN_VALUES
        and all(device.platform == "cpu" for device in law.mass.devices())
    )


def _stack(*leaves: Any) -> Any:
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    return jnp.array(leaves) if traced else np.array(leaves, float)


def _axes(population: Population, model: Model | None, over: Sequence[str]) -> tuple[Axis, ...]:
    count = len(population.features)
    known: dict[str, Axis] = {f"b{j + 1}": j for j in range(count)}
    known |= {"c": count, "intercept": count} | {name: name for name in risks.learned(model)}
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


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _prepare(
    axes: tuple[Axis, ...],
    variables: exact.Variables,
    count: int,
    rows: tuple[Array, Array, Array],
    grids: tuple[Array, Array],
    coef: Array,
    intercept: Array,
    model: Model | None,
    noises: Any,
) -> tuple[Any, Array, tuple[Array, Array]]:
    """Each noise's moments or distribution, and (coef, intercept) with 0 where the grid goes."""
    dtype = rows[0].dtype
    theta = jnp.append(coef, intercept).astype(dtype)
    for axis in axes:
        theta = theta.at[axis].set(0) if isinstance(axis, int) else theta

    def law_of(noise: Any) -> Any:
        if isinstance(model, Squared):
            return risks.objective_moments(model, rows, noise, variables)
        return risks.distribution(rows, noise, variables)

    law = jax.vmap(law_of, axis_size=count)(noises)
    if isinstance(law, exact.Distribution):
        law = law._replace(points=jnp.pad(law.points[0], ((0, 0), (0, 1)), constant_values=1))
    return law, theta, (grids[0].astype(dtype), grids[1].astype(dtype))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _surface(
    axes: tuple[Axis, ...],
    listed: bool,
    law: Any,
    theta: Array,
    grids: tuple[Array, Array],
    rows: tuple[Array, Array, Array],
    model: Model | None,
    params: Params | None,
    noises: Any,
    tie: Any,
) -> Array:
    first, second = grids
    if isinstance(law, exact.Moments):
        values = jax.vmap(lambda moments: _quadratic(moments, theta, axes, first, second))(law)
        return values if listed else values[0]
    points, mass, spread = law

    def losses(point: Array, column: Array, model: Model | None, spread: Any) -> Any:
        """The losses at one point, over the rows `column` of the grid."""
        score, size = dot(point, theta), dot(jnp.abs(point), jnp.abs(theta))
        spread = None if spread is None else jnp.append(spread, 0)
        variance = None if spread is None else jnp.sum((spread * theta) ** 2)
        learned = {**risks.learned(model), **(params or {})}
        for axis, values in zip(axes, (column[:, None], second[None, :]), strict=True):
            if isinstance(axis, str):
                learned[axis] = values if spread is None else values[..., None]
                continue
            score, size = score + point[axis] * values, size + jnp.abs(point[axis] * values)
            variance = None if spread is None else variance + (spread[axis] * values) ** 2
        score = jnp.broadcast_to(score, (len(column), len(second)))
        return risks.label_losses(model, learned or None, score, size, risks.root(variance), tie)

    def block(column: Array) -> Array:
        def one(noise: Any, mass: Array, spread: Any) -> Array:
            # Under `vmap` the losses are computed once, unless they depend on the rates.
            told = model and risks.informed(model, rows, noise)

            def add(total: Array, atom: tuple[Array, Array]) -> tuple[Array, None]:
                negative, positive = losses(atom[0], column, told, spread)
                return total + atom[1][0] * negative + atom[1][1] * positive, None

            start = jnp.zeros((len(column), len(second)), theta.dtype)
            return jax.lax.scan(add, start, (points, mass), unroll=fused or 4)[0]

        return jax.vmap(one)(noises, mass, spread)

    fused = len(points) <= FEW_POINTS and spread is None and model is None
    if fused:
        values = block(first)
    else:
        cost = len(mass) * len(second) * (1 if spread is None else risks.QUADRATURE_SIZE)
        values = _by_blocks(block, first, max(1, BLOCK // cost))
    return values if listed else values[0]


def _quadratic(
    moments: exact.Moments, theta: Array, axes: tuple[Any, ...], first: Array, second: Array
) -> Array:
    (i, j), (matrix, cross) = axes, moments
    slope = 2 * (dot(matrix, theta) - cross)
    u, v = first[:, None], second[None, :]
    fixed = 1 + dot(theta, slope / 2 - cross)
    own = u * (slope[i] + matrix[i, i] * u) + v * (slope[j] + matrix[j, j] * v)
    return fixed + own + 2 * matrix[i, j] * u * v


def _by_blocks(block: Any, first: Array, height: int) -> Array:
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
