"""When noise cannot move a minimiser, whatever the classifiers on offer.

If ℓ(s, +1) + ℓ(s, -1) is a constant, the risk is a constant plus Σ net(x)·ℓ(score(x), +1), where
net is a point's positive weight less its negative. Uniform noise multiplies each by 1 - 2p.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.exact.losses import ExactLoss
from jaxnoise.exact.verdicts.minimisers import WeightedPoints

_TOLERANCE = 1e-12
_OVERFLOW = 100.0  # past this score a sound loss may be written so that it gives NaN


class Shape(NamedTuple):
    symmetric: Array  # ℓ(s, +1) + ℓ(s, -1) is the same at every score
    of_margin: Array  # ℓ(s, +1) = ℓ(-s, -1)


@compiled
def shape_of(clean: ExactLoss, corrected: ExactLoss) -> Shape:
    """Found by evaluating the loss. It must also stay the same once `corrected` for the noise."""
    sizes = np.append(np.geomspace(1e-6, 1e6, 1000), np.linspace(0, 20, 2000)[1:])
    scores = jnp.asarray(np.append(sizes, -sizes))
    positive, negative = (clean.at(scores, y, jnp.abs(scores)) for y in (1, -1))

    def equal(a: Array, b: Array) -> Array:
        close = jnp.abs(a - b) <= _TOLERANCE * (jnp.abs(positive) + jnp.abs(negative))
        return jnp.all(close | (jnp.isnan(a - b) & (jnp.abs(scores) > _OVERFLOW)))

    symmetric = equal(positive + negative, positive[0] + negative[0]) & (not clean.learned())
    for y, before in ((1, positive), (-1, negative)):
        symmetric &= equal(corrected.at(scores, y, jnp.abs(scores)), before)
    return Shape(symmetric, equal(positive, clean.at(-scores, -1, jnp.abs(scores))))


def net_factor(clean: WeightedPoints, noisy: WeightedPoints, mirrored: bool) -> float:
    """The one number by which the noise multiplies every net weight, or NaN if there is none.

    `mirrored` says that (x, y) and (-x, -y) cost the same, which makes Sy-De noise uniform.
    """
    points = np.vstack([clean.points, noisy.points])
    net = np.vstack([clean.weights, noisy.weights]) @ [-1, 1]
    is_clean = np.arange(len(points)) < len(clean.points)
    columns = net[:, None] * np.column_stack([is_clean, ~is_clean])
    if mirrored:
        points, columns = np.vstack([points, -points]), np.vstack([columns, -columns])
    before, after = WeightedPoints.merged(points, columns).weights.T
    if not before.any():
        return np.nan
    factor = before @ after / (before @ before)
    return factor if np.allclose(after, factor * before, rtol=_TOLERANCE, atol=1e-15) else np.nan
