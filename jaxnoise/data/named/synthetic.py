"""Data drawn from a known distribution, with a known boundary."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset, assemble
from jaxnoise.data.labels import Classes

_CENTRES = ((1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0))
_SPREAD = 0.5


class Synthetic(NamedTuple):
    sample: Callable[[], Dataset]
    law: str


def draw_square(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """x uniform on [-1, 1]², y = sign(x1 + x2). The first k rows do not depend on n."""
    X = rng.uniform(-1.0, 1.0, size=(n, 2))
    return X, 2.0 * (X[:, 0] + X[:, 1] >= 0) - 1


def square() -> Dataset:
    """A fixed sample of 1,000 rows that can also draw fresh ones."""
    X, y = draw_square(np.random.default_rng(0), 1000)
    codebook = Codebook((Column("x1"), Column("x2")), Classes((-1, 1), (1,)), "y")
    return assemble("square", X, y, codebook, draw=draw_square, boundary=(np.ones(2), 0.0))


def draw_mixture(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Four Gaussians, labelled by the nearest centre. The first k rows do not depend on n."""
    centres = np.array(_CENTRES)
    normal = rng.standard_normal((n, 2 + len(centres)))
    X = centres[normal[:, 2:].argmax(axis=1)] + _SPREAD * normal[:, :2]
    return X, (X @ centres.T).argmax(axis=1)  # the centres are equally far from the origin


def mixture() -> Dataset:
    """A fixed sample of 1,000 rows that can also draw fresh ones."""
    X, y = draw_mixture(np.random.default_rng(0), 1000)
    codebook = Codebook((Column("x1"), Column("x2")), Classes((0, 1, 2, 3), ()), "y")
    boundary = np.array(_CENTRES), np.zeros(len(_CENTRES))
    return assemble("mixture", X, y, codebook, draw=draw_mixture, boundary=boundary)


SYNTHETIC = {
    "square": Synthetic(square, "x is uniform on [-1, 1]², y = sign(x1 + x2)."),
    "mixture": Synthetic(
        mixture,
        "x is normal, with deviation 0.5, about (±1, 0) or (0, ±1); y is the nearest of them.",
    ),
}
