"""The order in which a model visits a grid of penalties, and where each visit starts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxnoise.models.base import Model


class Stage(NamedTuple):
    """One minimisation. Slot 0 holds the starting point, and slot k + 1 the end of stage k."""

    alpha: Any
    beta: Any
    tol: Any
    frozen: Any  # the learned parameters stay where they start
    width: Any  # at which a kinked loss is rounded
    start: Any  # begin at slot[start] + reach·(slot[start] - slot[before])
    before: Any
    reach: Any


def default_tol(dtype: Any, smooth: bool) -> float:
    """The predicted fall of the objective, relative to its size, at which a fit stops."""
    if np.dtype(dtype) == np.float32:
        return 1e-6 if smooth else 1e-5
    return 1e-10 if smooth else 1e-6


def schedule(
    model: Model,
    alphas: Sequence[Any],
    betas: Sequence[Any],
    dtype: Any,
    *,
    tol: Any = None,
    continue_beta: bool = False,
    symmetric_first: bool = True,
    rounded: bool = True,
) -> tuple[list[Stage], list[int]]:
    """The stages for α x β, both given from strong to weak, and the stage that ends each point.

    A convex model starts from its fit at the last α. Others start afresh, since the start picks
    their local minimum. Learned parameters follow Algorithm 1: first frozen, then set free from
    that fit or, with `continue_beta`, from the fit at the last β.
    """
    stages: list[Stage] = []
    ends: list[int] = []
    learns = bool(model.initial_raw())
    widths = model.widths if rounded else ()

    def add(alpha: Any, start: int, before: int = 0, reach: float = 0.0, **fields: Any) -> int:
        frozen, width = fields.get("frozen", False), fields.get("width", 0.0)
        accuracy = default_tol(dtype, model.smooth or frozen) if tol is None else tol
        if width and tol is None:
            accuracy = width / 100
        beta = fields.get("beta", 0.0)
        stages.append(Stage(alpha, beta, accuracy, frozen, width, start, before, reach))
        return len(stages)

    bases = [0]
    for index, alpha in enumerate(alphas):
        slot = 0
        if symmetric_first or not learns:
            start, reach = (bases[-1] if model.convex else 0), 0.0
            if model.convex and index >= 2 and 0 < alpha < alphas[index - 1] < alphas[index - 2]:
                # The path is nearly straight in ln α, so keep going the way it came.
                previous, earlier = alphas[index - 1], alphas[index - 2]
                reach = K("REACH", 0.8) * min(
                    1.0, np.log(previous / alpha) / np.log(earlier / previous)
                )
            slot = add(alpha, start, bases[-2:][0], reach, frozen=learns, width=(*widths, 0.0)[0])
            bases.append(slot)
        for k, width in enumerate(widths[1:]):
            # And nearly straight in the width.
            reach = (widths[k] - width) / (widths[k - 1] - widths[k]) if k else 0.0
            slot = add(alpha, slot, slot - 1, reach, width=width)
        for beta in betas:
            end = add(alpha, slot, beta=beta) if learns else slot
            slot = end if continue_beta else slot
            ends.append(end - 1)
    return stages, ends


def stack(stages: Sequence[Stage], dtype: Any, xp: Any = jnp) -> Stage:
    """One array for each field, from JAX or (with `xp=np`) from NumPy."""
    types = (dtype, dtype, dtype, bool, dtype, np.int32, np.int32, dtype)
    return Stage(
        *(
            xp.array(field, kind)
            for field, kind in zip(zip(*stages, strict=True), types, strict=True)
        )
    )


from jaxnoise.solver.scoring import K
