"""Data drawn from a known distribution, with a known boundary."""

import numpy as np

from jaxnoise.data.codebook import Codebook, Column
from jaxnoise.data.dataset import Dataset, assemble
from jaxnoise.data.labels import Classes


def draw_square(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """x uniform on [-1, 1]², y = sign(x1 + x2). The first k rows do not depend on n."""
    X = rng.uniform(-1.0, 1.0, size=(n, 2))
    return X, 2.0 * (X[:, 0] + X[:, 1] >= 0) - 1


def square() -> Dataset:
    """A fixed sample of 1,000 rows that can also draw fresh ones."""
    X, y = draw_square(np.random.default_rng(0), 1000)
    codebook = Codebook((Column("x1"), Column("x2")), Classes((-1, 1), (1,)), "y")
    return assemble("square", X, y, codebook, draw=draw_square, boundary=(np.ones(2), 0.0))
