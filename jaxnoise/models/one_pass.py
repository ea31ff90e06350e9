"""All the sums of a step in one pass over the rows, for a narrow table that no other fit shares.

Matrix products with so few columns would cost more to feed than to compute.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.models.design import Design
from jaxnoise.models.objective import Bend, Objective

NARROW = 8  # the widest such table; the number of sums grows as its square


def expand(objective: Objective, theta: Array, width: Array | None) -> tuple[Array, Array, Bend]:
    """What `Objective.expand` gives, with the block as a matrix."""
    coefficients, raw = objective.split(theta)
    size, count = len(theta), len(coefficients)
    lower = np.tril_indices(size)

    def sums(part: Objective) -> Array:
        assert isinstance(part.design, Design)
        features = _features(part.design)
        score = sum(w * x for w, x in zip(coefficients, features, strict=True))
        terms = part.model.terms(jnp.asarray(score), part.y, raw, width)
        value, slope, weight = jax.tree.map(lambda rows: part.weights * rows, terms)
        # For each entry of θ: which of (score, *raw) it moves, and how fast.
        moves, rate = [0] * count + [*range(1, len(slope))], [*features, *[1] * len(raw)]
        rows = [value, *(slope[moves[i]] * rate[i] for i in range(size))]
        rows += [
            weight[moves[i]][moves[j]] * rate[i] * rate[j] for i, j in zip(*lower, strict=True)
        ]
        zeros = [np.zeros((), theta.dtype)] * len(rows)
        return jnp.stack(jax.lax.reduce(rows, zeros, _add_all, (0,)))

    totals = objective.summed(sums)
    position = np.zeros((size, size), np.int32)
    position[lower] = 1 + size + np.arange(len(lower[0]))
    matrix = totals[np.maximum(position, position.T)]
    return totals[0], totals[1 : 1 + size], Bend(matrix[:count, :count], matrix[count:])


def _features(design: Design) -> list[Array]:
    sign = 1 if design.sign is None else design.sign
    scaled = (design.columns - design.centre[:, None]) * design.gain[:, None]
    return [*(sign * column for column in scaled[:-1]), design.gain[-1]]


def _add_all(totals: list[Array], rows: list[Array]) -> list[Array]:
    return [total + row for total, row in zip(totals, rows, strict=True)]
