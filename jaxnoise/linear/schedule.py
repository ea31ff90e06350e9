"""The order in which a model visits a grid of penalties, and where each visit starts."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.checks import array_module
from jaxnoise.core.types import Scalar
from jaxnoise.models.loss import Loss

T = TypeVar("T")
Flag: TypeAlias = bool | Array
Slot: TypeAlias = int | Array

# For a fit that only finds a start for the next, or only serves to choose a point of a grid.
ROUGH_TOL = 1e-4
ROUGH_SMOOTHINGS = 2  # how many of a kink's widths such a choice needs
FIRST_RADIUS = 3.0


class Stage(NamedTuple):
    """One minimisation. Slot 0 holds the starting point, and slot k + 1 the end of stage k."""

    alpha: Scalar
    beta: Scalar
    tol: ArrayLike
    radius: Scalar  # of the first trust region; infinite where the curvature is never negative
    sharp: Flag  # a rounded corner makes the curvature too uneven for float32
    smooth: Flag  # the objective has no kink
    frozen: Flag = False  # the learned parameters stay where they start
    smoothing: Scalar = 0.0  # the width over which a kink is rounded
    start: Slot = 0  # begin at slot[start] + extrapolation·(slot[start] - slot[before])
    before: Slot = 0
    extrapolation: Scalar = 0.0
    fallback: Slot = 0  # begin at this slot instead if its value is lower; 0 for none

    @classmethod
    def unpack(cls, row: Array) -> "Stage":
        """Stages are kept as rows of one array, since each array in a loop costs compile time."""
        stage = cls(*row)
        flags = {name: getattr(stage, name) > 0 for name in ("sharp", "smooth", "frozen")}
        slots = {n: getattr(stage, n).astype(jnp.int32) for n in ("start", "before", "fallback")}
        return stage._replace(**flags, **slots)


class Schedule(NamedTuple):
    """All of it is data, so that another grid or another loss runs the same compiled code."""

    stages: Array  # a row a stage; those past `length` are padding
    length: ArrayLike
    ends: Array  # for each point of the grid, the stage that ends there
    from_zero: ArrayLike  # or from least squares, since zero may be a stationary point
    max_steps: ArrayLike

    @classmethod
    def of(
        cls,
        stages: list[Stage],
        ends: list[int],
        dtype: DTypeLike,
        *,
        from_zero: ArrayLike,
        max_steps: ArrayLike,
        padded_stages: int = 1,
        padded_points: int = 1,
    ) -> "Schedule":
        """The schedule of what `stages_for` gave, padded to at least these sizes."""
        xp = array_module(stages)
        rows = padded_list(stages, padded_stages) if padded_stages > 1 else stages
        return cls(
            stages=xp.array([list(stage) for stage in rows], dtype),
            length=np.int32(len(stages)),
            ends=xp.array(padded_list(ends, padded_points), np.int32),
            from_zero=from_zero,
            max_steps=max_steps,
        )


def default_tol(dtype: DTypeLike, smooth: bool) -> float:
    """The predicted fall of the objective, relative to its size, at which a fit stops."""
    if np.dtype(dtype) == np.float32:
        return 1e-6 if smooth else 1e-5
    return 1e-10 if smooth else 1e-6


def stages_for(
    loss: Loss,
    grid: Sequence[tuple[Scalar, Sequence[Scalar]]],
    dtype: DTypeLike,
    *,
    tol: ArrayLike | None = None,
    continue_beta: bool = False,
    symmetric_first: bool = True,
    rounded: bool = True,
    rough: bool = False,
) -> tuple[list[Stage], list[int]]:
    """The stages for each α and its βs, from strong to weak, and the stage that ends each point.

    A convex model starts from its fit at the last α. Others start afresh, since the start picks
    their local minimum: tuned along a warm path, `sigmoid` and `ramp` lose 3 to 4 points of
    accuracy. Learned parameters follow Du and Cai's Algorithm 1: first frozen, then set free from
    that fit or, with `continue_beta`, from the fit at the last β. `rough` fits stop early.
    """
    stages: list[Stage] = []
    ends: list[int] = []
    learns, smoothings = bool(loss.parameters.start), loss.smoothings if rounded else ()
    smoothings = smoothings[:ROUGH_SMOOTHINGS] if rough else smoothings
    sharp = has_sharp_corner(loss) and not rough
    radius = math.inf if loss.convex or (learns and loss.smoothings) else FIRST_RADIUS

    def add(
        alpha: Scalar, start: int, beta: Scalar = 0.0, frozen: bool = False, **rest: Any
    ) -> int:
        """The slot in which the new stage ends."""
        smooth = loss.smooth or frozen
        strict = default_tol(dtype, smooth) if tol is None else tol
        stage = Stage(
            alpha=alpha,
            beta=beta,
            tol=ROUGH_TOL if rough else strict,
            radius=radius,
            sharp=sharp,
            smooth=smooth,
            frozen=frozen,
        )
        stages.append(stage._replace(start=start, **rest))
        return len(stages)

    def sharpened(alpha: Scalar, slot: int) -> int:
        """The solution is nearly linear in the smoothing, so each stage goes on the way it came."""
        for k, (wider, smoothing) in enumerate(itertools.pairwise(smoothings)):
            onward = (wider - smoothing) / (smoothings[k - 1] - wider) if k else 0.0
            slot = add(alpha, slot, before=slot - 1, extrapolation=onward, smoothing=smoothing)
        return slot

    def set_free(alpha: Scalar, beta: Scalar, symmetric: int) -> int:
        if not (symmetric_first and smoothings):
            return add(alpha, symmetric, beta)
        slot = symmetric
        for smoothing in smoothings:
            slot = add(alpha, slot, beta, smoothing=smoothing, tol=ROUGH_TOL)
        return add(alpha, slot, beta, fallback=symmetric)

    earlier, previous = 0, 0  # the slots in which the last two α began their path
    for index, (alpha, betas) in enumerate(grid):
        first = 0
        if symmetric_first or not learns:
            onward = (
                _extrapolation([alpha for alpha, _ in grid[: index + 1]]) if loss.convex else 0.0
            )
            first = add(
                alpha,
                previous if loss.convex else 0,
                frozen=learns,
                before=earlier,
                extrapolation=onward,
                smoothing=smoothings[0] if smoothings and not learns else 0.0,
            )
            earlier, previous = previous, first
        slot = first
        for beta in betas:
            if not learns:
                slot = sharpened(alpha, first)
            else:
                slot = add(alpha, slot, beta) if continue_beta else set_free(alpha, beta, first)
            ends.append(slot - 1)
    return stages, ends


def padded_list(items: list[T], fewest: int) -> list[T]:
    """Padded with its last item, so that lists of many lengths share compiled code."""
    size = fewest
    while size < len(items):
        size *= 2
    return items + items[-1:] * (size - len(items))


def has_sharp_corner(loss: Loss) -> bool:
    """Whether the fit ends on a barely rounded corner, as hinge loss's does."""
    return bool(loss.smoothings) and not loss.parameters.start


def _extrapolation(alphas: Sequence[Scalar]) -> float:
    """How far to extend the last move along the path, which is nearly straight in ln α."""
    if len(alphas) < 3 or alphas[-1] == 0:
        return 0.0
    earlier, previous, alpha = np.log(np.array(alphas[-3:]))
    return 0.8 * min(1.0, (previous - alpha) / (earlier - previous))
