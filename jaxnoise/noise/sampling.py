"""`corrupt`: noise drawn on a user's rows."""

from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import all_hold, nan_unless
from jaxnoise.core.labels import Labels
from jaxnoise.core.rows import Rows
from jaxnoise.noise.base import Corrupted, as_written
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import NoiseLike, get


def corrupt(
    key: Array, X: ArrayLike, y: ArrayLike, noise: NoiseLike, *, classes: int | None = None
) -> Corrupted:
    """Draw noise on rows X, (rows, features), and their labels: ±1, or 0..classes-1. Pure.

    `noise` is anything that `jn.noise.get` accepts. It names columns as a DataFrame does, and an
    array's as x1, x2 and so on. With one key, what flips at a rate also flips at every higher rate,
    to the same label. Traced input that would otherwise be refused gives NaN, with nothing marked
    as flipped.

    Returns:
        The noisy `X` and `y`, the mask `flipped`, and the `realized_rate` as a sweep reports it.
        Under a combined noise the mask marks the rows that changed in any way.
    """
    noise, rows = get(noise), Rows.checked(X, y, None, Labels.of(classes))
    columns = Columns.of(X, getattr(X, "columns", None), classes=rows.classes)
    bound = as_written(noise, rows, columns)
    valid = all_hold(bound.requirements(rows)) & rows.have_valid_labels()
    noisy = bound.calibrated(rows, None).sample(key, bound.relabelled(rows))
    X, y, rate = (nan_unless(valid, a) for a in (noisy.X, noisy.y, noisy.realized_rate))
    return Corrupted(X=X, y=y, flipped=noisy.flipped & valid, realized_rate=rate)
