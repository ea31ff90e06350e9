"""`corrupt`: noise drawn on a user's rows."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import are_labels, as_floats, check_rows
from jaxnoise.noise.base import Corrupted, nan_unless
from jaxnoise.noise.composite import NoiseLike, get
from jaxnoise.noise.rows import Columns, Training


def corrupt(
    key: Array, X: ArrayLike, y: ArrayLike, noise: NoiseLike, *, classes: int | None = None
) -> Corrupted:
    """Draw noise on rows X, (rows, features), and their labels: ±1, or 0..classes-1. Pure.

    `noise` is anything that `jn.noise.get` accepts. With one key, what flips at a rate also flips
    at every higher rate, to the same label. Traced input that would otherwise be refused gives
    NaN, with nothing marked as flipped.

    Returns:
        The noisy `X` and `y`, the mask `flipped`, and the `realized_rate` as a sweep reports it.
        Under a combined noise the mask marks the rows that changed in either way.
    """
    noise = get(noise)
    check_rows(X, y, classes=classes)
    noise = noise.for_classes(classes)
    features, labels = as_floats(X), as_floats(y)
    rows = Training(features, labels, jnp.ones(len(features), features.dtype))
    noise = noise.as_written(rows, Columns.of(X, getattr(X, "columns", range(features.shape[1]))))
    valid = noise.is_valid(rows) & jnp.all(are_labels(labels, classes))
    noisy = noise.sample(key, features, labels)
    X, y, rate = (nan_unless(valid, a) for a in (noisy.X, noisy.y, noisy.realized_rate))
    return Corrupted(X, y, noisy.flipped & valid, rate)
