"""The mean of a loss over a normal score."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_DEVIATIONS = 9.0
_BREAKPOINTS = (-16.0, -4.0, -1.0, 0.0, 1.0, 4.0, 16.0)
_NODES = 16
_EVEN_PANELS = 6  # each breakpoint cuts one of them in two
SIZE = _NODES * (len(_BREAKPOINTS) + _EVEN_PANELS)


def normal_mean(function: Callable[[Array], Array], centre: Array, sd: Array) -> Array:
    """E[f(centre + sd·Z)] by Gauss-Legendre panels.

    Panels end at the scores where losses bend. Gauss-Hermite would lose ten digits to a kink.
    """
    centre, sd = (a[..., None] for a in jnp.broadcast_arrays(centre, sd))

    def row(values: Sequence[float] | np.ndarray) -> Array:
        return jnp.broadcast_to(
            jnp.asarray(values, centre.dtype), (*centre.shape[:-1], len(values))
        )

    breakpoints = jnp.clip((row(_BREAKPOINTS) - centre) / sd, -_DEVIATIONS, _DEVIATIONS)
    even = row(np.linspace(-_DEVIATIONS, _DEVIATIONS, _EVEN_PANELS + 1))
    edges = jnp.sort(jax.lax.stop_gradient(jnp.concatenate([breakpoints, even], axis=-1)), axis=-1)
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    start, width = (jnp.repeat(a, _NODES, axis=-1) for a in (edges[..., :-1], jnp.diff(edges)))
    panels = SIZE // _NODES
    z = start + width * row(np.tile(nodes + 1, panels) / 2)
    density = width * row(np.tile(weights, panels) / 2) * jnp.exp(-(z**2) / 2)
    return jnp.sum(density * function(centre + sd * z), axis=-1) / math.sqrt(2 * math.pi)
