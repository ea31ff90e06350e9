"""Which way of solving for a step suits which work."""

from typing import Literal

from jaxnoise.models.base import Model
from jaxnoise.models.one_pass import NARROW

# Directly, with the curvature of all the rows (by matrix products, or in one pass) or of a sample;
# or by conjugate gradients, preconditioned by a batch's shared curvature or by the diagonal.
Method = Literal["direct", "one-pass", "sampled", "shared", "diagonal"]

DIRECT_WORK = 5e8  # rows·width², past which forming the curvature costs more than it saves
SAMPLE_PER_COLUMN = 500


def for_fit(rows: int, width: int, widest_direct: int = 400) -> Method:
    if width <= widest_direct and rows * width**2 <= DIRECT_WORK:
        return "direct"
    return "sampled" if rows >= 4 * SAMPLE_PER_COLUMN * width else "diagonal"


def for_sweep(rows: int, width: int, own_tables: bool = False) -> Method:
    """Products with the table are cheaper in a batch than alone, so iterating pays sooner.

    Never the shared preconditioner, under which a fit's path depends on its batch.
    """
    if own_tables and width <= NARROW:
        return "one-pass"
    return for_fit(rows, width, widest_direct=160)


def for_folds(model: Model, width: int) -> Method:
    """Folds are so alike that they can share one factorisation."""
    if model.needs_direct_solve:
        return "direct"
    if width > 1000:
        return "diagonal"
    plain = model.smooth and not model.initial_raw()  # kinks are passed more surely with one each
    return "shared" if width > (24 if plain else 100) else "direct"
