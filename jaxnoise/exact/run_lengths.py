"""A large 0-1 surface on the CPU, written as runs of equal values.

Along a row of the grid each point's score changes sign at most once, so a row has few distinct
values whatever the rates. What remains is to write them, which NumPy does several times faster than
XLA computes each value.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.exact.losses import ZeroOne, tie_tolerance
from jaxnoise.noise.distribution import Distribution

MAX_POINTS = 16  # two bits each in a 32-bit code
MIN_VALUES = 2**22
# JAX adopts a buffer that is aligned to 64 bytes, and copies any other. glibc starts a large one 16
# bytes past that, so a spare first run of this size saves the copy, which is a third of the time.
_TO_ALIGNMENT = 48


def suits(distribution: Distribution, theta: Array, grids: tuple[Array, Array]) -> bool:
    return (
        not any(isinstance(leaf, jax.core.Tracer) for leaf in (distribution.weights, theta, *grids))
        and distribution.sd is None
        and len(distribution.points) <= MAX_POINTS
        and len(distribution.weights) * len(grids[0]) * len(grids[1]) >= MIN_VALUES
        and all(device.platform == "cpu" for device in distribution.weights.devices())
    )


@functools.partial(jax.jit, static_argnums=0)
def _codes(
    axes: tuple[int, ...], points: Array, theta: Array, first: Array, second: Array
) -> Array:
    """Two bits for each point: 0 for a negative score, 1 for a tie and 2 for a positive one."""
    kind = jnp.uint8 if len(points) <= 4 else jnp.uint32
    codes = jnp.zeros((len(first), len(second)), kind)
    for index, point in enumerate(points):
        u, v = point[axes[0]] * first[:, None], point[axes[1]] * second[None, :]
        score = jnp.sum(point * theta) + u + v
        size = jnp.sum(jnp.abs(point * theta)) + jnp.abs(u) + jnp.abs(v)
        margin = tie_tolerance(score.dtype) * size
        state = (score >= -margin).astype(kind) + (score > margin).astype(kind)
        codes += state * 4**index
    return codes


def surface(
    loss: ZeroOne,
    axes: tuple[int, ...],
    points: Array,
    weights: Array,
    theta: Array,
    grids: tuple[Array, Array],
) -> Array | None:
    """The surface for each `weights`, (..., k, 2), or None if its rows are too broken to gain.

    `points` ends in a column of ones, and `theta` is 0 at both `axes`.
    """
    codes = np.asarray(_codes(axes, points, theta, *grids))
    flat = codes.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    if len(starts) > flat.size // 16:
        return None
    distinct, region = np.unique(flat[starts], return_inverse=True)
    states = (distinct[:, None] >> 2 * np.arange(len(points))) & 3
    losses = np.array([(0, 1), (loss.tie, loss.tie), (1, 0)], weights.dtype)[states]
    values = np.einsum("...ky,dky->...d", np.asarray(weights), losses)[..., region]
    lengths = np.tile(np.diff(starts, append=flat.size), values.size // len(starts))
    spare = _TO_ALIGNMENT // values.itemsize
    written = np.repeat(np.insert(values, 0, 0), np.append(spare, lengths))[spare:]
    return jax.device_put(written.reshape(*weights.shape[:-2], *codes.shape))
