"""The order in which a model visits a grid of penalties, and where each visit starts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.models.base import Model

ROUGH_TOL = 1e-4  # for a stage that only finds a start for the next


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
    fallback: Any  # begin at this slot instead if its value is lower; 0 for none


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

    def add(alpha: Any, start: int, **fields: Any) -> int:
        stage = Stage(alpha, 0.0, tol, False, 0.0, start, 0, 0.0, 0)._replace(**fields)
        if stage.tol is None:
            stage = stage._replace(tol=default_tol(dtype, model.smooth or stage.frozen))
        stages.append(stage)
        return len(stages)

    bases = [0]
    for index, alpha in enumerate(alphas):
        slot = 0
        if symmetric_first or not learns:
            start, reach = (bases[-1], _reach(alphas[: index + 1])) if model.convex else (0, 0.0)
            width = widths[0] if widths and not learns else 0.0
            slot = add(alpha, start, before=bases[-2:][0], reach=reach, frozen=learns, width=width)
            bases.append(slot)
        if not learns:
            for k, width in enumerate(widths[1:]):
                # The solution is nearly linear in the width, so keep going the way it came.
                reach = (widths[k] - width) / (widths[k - 1] - widths[k]) if k else 0.0
                slot = add(alpha, slot, before=slot - 1, reach=reach, width=width)
            ends += [slot - 1] * len(betas)
            continue
        symmetric = slot
        for beta in betas:
            if continue_beta or not (symmetric_first and widths):
                end = add(alpha, slot, beta=beta)
                slot = end if continue_beta else slot
            else:
                end = symmetric
                for width in widths:
                    end = add(alpha, end, beta=beta, width=width, tol=ROUGH_TOL)
                end = add(alpha, end, beta=beta, fallback=symmetric)
            ends.append(end - 1)
    return stages, ends


def _reach(alphas: Sequence[Any]) -> float:
    """How far to extend the last move along the path, which is nearly straight in ln α."""
    if len(alphas) < 3 or alphas[-1] == 0:
        return 0.0
    earlier, previous, alpha = np.log(alphas[-3:])
    return 0.8 * min(1.0, (previous - alpha) / (earlier - previous))


def stack(stages: Sequence[Stage], dtype: Any, xp: Any = jnp) -> Array:
    """A row a stage, as a JAX array or (with `xp=np`) a NumPy one."""
    return xp.array([list(stage) for stage in stages], dtype)


def unstack(row: Array) -> Stage:
    stage = Stage(*row)
    slots = {
        name: getattr(stage, name).astype(jnp.int32) for name in ("start", "before", "fallback")
    }
    return stage._replace(frozen=stage.frozen > 0, **slots)
