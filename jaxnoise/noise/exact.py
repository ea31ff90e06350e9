"""Noise applied to a finite distribution exactly, with no sampling.

A distribution is `points`, (k, n), with `mass`, (k, 2): the probability of each point with the
label -1 and with the label +1.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._checks import concrete
from jaxnoise.noise.attributes import Additive, AsyIn, Categorical, SyDe
from jaxnoise.noise.base import Noise
from jaxnoise.noise.composite import Combined, Custom

MAX_POINTS = 2**22
_SMALL_CUBE = 2**10

# The columns of each variable that changes on its own: one ±1 column, or several one-hot ones.
Variables = tuple[tuple[int, ...], ...]


class Distribution(NamedTuple):
    points: Array
    mass: Array
    spread: Array | None = None  # (n,): the deviation of normal noise around every point


class Moments(NamedTuple):
    """Of z = (x, 1)."""

    second: Array  # E[z·zᵀ]
    cross: Array  # E[y·z]


def attribute_part(noise: Noise | None) -> Any:
    part = noise.attributes if isinstance(noise, Combined) else noise
    return None if part is None or part.effect == "labels" else part


def check_exact(noise: Noise) -> None:
    """Refuse a noise whose law is not known."""
    known = AsyIn | Categorical | Additive | SyDe | None
    for part in noise.parts if isinstance(noise, Combined) else (noise,):
        if isinstance(part, Custom) or not isinstance(attribute_part(part), known):
            raise ValueError(
                f"The noise {part.name} can only be sampled, so it has no exact risk; use a sweep."
            )


def variables_of(points: Any, noise: Noise | None) -> Variables:
    """The variables that this noise can change one at a time."""
    part, (rows, features) = attribute_part(noise), np.shape(points)
    values = concrete(points)
    if isinstance(part, Categorical):
        groups = np.arange(features) if part.groups is None else np.array(part.groups)
        part._layout(features)
        found = [np.flatnonzero(groups == group) for group in np.unique(groups[groups >= 0])]
        for columns in found if values is not None else ():
            block = values[:, columns]  # type: ignore[index]
            if (np.abs(block) != 1).any() or (len(columns) > 1 and ((block > 0).sum(1) != 1).any()):
                raise ValueError(
                    f"Categorical noise needs ±1 or one-hot columns; {columns.tolist()} are not."
                )
        return tuple(tuple(columns.tolist()) for columns in found)
    if not isinstance(part, AsyIn):
        return ()
    rates = concrete(part.p)
    flips = np.ones(features, bool) if rates is None else np.broadcast_to(rates > 0, features)
    if values is not None:
        binary = (np.abs(values) == 1).all(0)
        whole_cube = binary.all() and 2**features <= max(_SMALL_CUBE, rows * 2 ** int(flips.sum()))
        flips = binary if whole_cube else binary & flips
    return tuple((int(column),) for column in np.flatnonzero(flips))


def check_size(points: Any, variables: Variables) -> None:
    """Refuse a noisy distribution that has too many points to list."""
    rows, features = np.shape(points)
    size = math.prod(max(2, len(columns)) for columns in variables)
    size *= 1 if sum(map(len, variables)) == features else rows
    if variables and size > MAX_POINTS:
        raise ValueError(
            f"Noise on {len(variables)} separate features gives about 2^{math.log2(size):.0f} "
            f"points, and the limit is 2^{math.log2(MAX_POINTS):.0f}. Use squared loss, which is "
            "exact at any size, or estimate the risk with a sweep."
        )


def label_mass(points: Array, labels: Array, weights: Array, noise: Noise | None) -> Array:
    """The mass after whatever the noise does to labels."""
    positive = (labels > 0).astype(weights.dtype)
    negative = 1 - positive
    if noise is not None:
        truth = noise.true_labels(points, labels)
        flip = noise.flip_probability(points, truth, weights).astype(weights.dtype)
        negative, positive = (jnp.where(truth == y, 1 - flip, flip) for y in (-1, 1))
    return weights[:, None] * jnp.stack([negative, positive], axis=1)


@functools.partial(jax.jit, static_argnames="variables")
def distribution(
    points: Array, labels: Array, weights: Array, noise: Noise | None, variables: Variables
) -> Distribution:
    """The law of a noisy row. Its points do not depend on the rates, so a batch shares them."""
    mass, part = label_mass(points, labels, weights, noise), attribute_part(noise)
    if isinstance(part, SyDe):
        p = jnp.asarray(part.p, mass.dtype)
        return Distribution(jnp.vstack([points, -points]), jnp.vstack([(1 - p) * mass, p * mass]))
    if isinstance(part, Additive):
        return Distribution(points, mass, _spread(points, part))
    if part is None:
        return Distribution(points, mass)
    rates = _rates(points, part, variables)
    mass = mass * _validity(points, rates)
    return (
        _one_at_a_time(points, mass, rates, variables) if variables else Distribution(points, mass)
    )


def _spread(points: Array, noise: Additive) -> Array:
    return (noise.sd * jnp.asarray(noise._exposed(points.shape[1]))).astype(points.dtype)


def _rates(points: Array, noise: Any, variables: Variables) -> Array:
    """The rate at which each column's variable changes."""
    features = points.shape[1]
    if isinstance(noise, AsyIn):
        return noise.feature_rates(features).astype(points.dtype)
    exposed = np.isin(np.arange(features), [j for columns in variables for j in columns])
    return jnp.where(exposed, noise.p, 0).astype(points.dtype)


def _validity(points: Array, rates: Any) -> Array:
    """1, or NaN if a column that is not ±1 would flip: traced values cannot be refused."""
    invalid = jnp.any((jnp.abs(points) != 1).any(0) & (rates != 0))
    return jnp.where(invalid, jnp.nan, 1).astype(points.dtype)


def _one_at_a_time(points: Array, mass: Array, rates: Array, variables: Variables) -> Distribution:
    """Lay the mass on a lattice with an axis for each variable, and mix along each in turn.

    On the cube that costs O(n·2ⁿ). Columns that never change add an axis over the rows.
    """
    rows, features = points.shape
    sizes = [max(2, len(columns)) for columns in variables]
    # Column j is +1 where (index // stride) % size == level.
    stride, size, level = np.ones((3, features), np.int32)
    changes = np.zeros(features, bool)
    for axis, columns in enumerate(variables):
        for position, j in enumerate(columns):
            stride[j], size[j], changes[j] = math.prod(sizes[axis + 1 :]), sizes[axis], True
            level[j] = position if len(columns) > 1 else 1
    cells, copies = math.prod(sizes), 1 if changes.all() else rows
    index = jnp.where(points > 0, (stride * level * changes)[None, :], 0).sum(1)
    lattice = jnp.zeros((cells, copies, 2), mass.dtype)
    lattice = lattice.at[index, np.arange(rows) % copies].add(mass)
    for columns, levels in zip(variables, sizes, strict=True):
        p = rates[columns[0]]
        channel = jnp.where(np.eye(levels, dtype=bool), 1 - p, p / (levels - 1))
        # Mixes along the first axis and moves it to the end.
        lattice = jnp.einsum("ar,ab->rb", lattice.reshape(levels, -1), channel, precision="highest")

    on = (jnp.arange(cells, dtype=jnp.int32)[:, None] // stride[None]) % size[None] == level[None]
    corners = jnp.where(on, 1, -1).astype(points.dtype)
    listed = jnp.where(changes[None, None], corners[None], points[:copies, None])
    # A row that is not ±1 where it was taken to be has no place on the lattice.
    mass = lattice.reshape(copies, 2, cells).transpose(0, 2, 1) * _validity(points, changes * 1.0)
    return Distribution(listed.reshape(-1, features), mass.reshape(-1, 2))


@functools.partial(jax.jit, static_argnames="variables")
def moments(
    points: Array, labels: Array, weights: Array, noise: Noise | None, variables: Variables
) -> Moments:
    """All that squared loss needs of the noisy law, in O(k·n²) for any n."""
    mass, part = label_mass(points, labels, weights, noise), attribute_part(noise)
    features = points.shape[1]

    def of(rows: Array) -> Moments:
        z = jnp.hstack([rows, jnp.ones_like(rows[:, :1])])
        second = jnp.matmul(z.T, weights[:, None] * z, precision="highest")
        return Moments(second, jnp.matmul(mass[:, 1] - mass[:, 0], z, precision="highest"))

    if part is None:
        return of(points)
    if isinstance(part, SyDe):
        p = jnp.asarray(part.p, mass.dtype)
        return jax.tree.map(lambda a, b: (1 - p) * a + p * b, of(points), of(-points))
    if isinstance(part, Additive):
        second, cross = of(points)
        return Moments(second + jnp.diag(jnp.pad(_spread(points, part) ** 2, (0, 1))), cross)

    # Given the clean row, variables change independently, so their expected values multiply.
    group, others = np.full(features + 1, -1), np.ones(features, np.int32)
    for number, columns in enumerate(variables):
        group[list(columns)], others[list(columns)] = number, max(1, len(columns) - 1)
    rates = _rates(points, part, variables)
    leave, arrive = rates[None, :], (rates / others)[None, :]
    second, cross = of((1 - leave - arrive) * points + arrive - leave)
    # Within a variable, x_i² = 1, and (1 + x_i)·(1 + x_j) = 0 as only one level is on.
    mean = second[-1]
    within = jnp.where(np.eye(features + 1, dtype=bool), 1, -1 - mean[:, None] - mean[None, :])
    codes = jnp.where(jnp.pad(jnp.all(jnp.abs(points) == 1, axis=0), (0, 1)), group, -1)
    together = (codes[:, None] == codes[None, :]) & (codes[:, None] >= 0)
    return Moments(jnp.where(together, within, second), cross * _validity(points, rates))
