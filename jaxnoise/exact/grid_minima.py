"""Where a risk is least on a grid, and how that place moves from one risk to the next."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxnoise.exact.verdicts.verdict import Verdict

_GRID_TOLERANCE = 1e-4  # relative; a kinked loss on the ball is minimised about this well


def resolution(values: np.ndarray) -> float:
    """The difference below which two risks are the same but for rounding."""
    relative = 1e-6 if values.dtype == np.float32 else 1e-12
    return relative * max(1, abs(float(values[np.isfinite(values)].min())))


def least(values: np.ndarray) -> np.ndarray:
    finite = np.isfinite(values)
    return finite & (values <= values[finite].min() + resolution(values))


def middle_and_direction(inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cell that is far from a region's edges, and the way in which the region is longest."""
    from scipy import ndimage

    depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    deep = np.argwhere(depth >= 0.9 * depth.max())
    offsets = deep - deep.mean(0)
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    return deep[np.linalg.norm(offsets, axis=1).argmin()], axes[:, 1]


def minimiser_path(risks: Iterable[np.ndarray]) -> list[tuple[int, int]]:
    """The place of a minimiser of each risk. It moves only when it must, to a plateau's middle."""
    from scipy import ndimage

    path: list[tuple[int, int]] = []
    for minimisers in map(least, risks):
        if path and minimisers[path[-1]]:
            path.append(path[-1])
            continue
        box = ndimage.find_objects(minimisers.astype(np.int8))[0]
        (i, j), _ = middle_and_direction(minimisers[box])
        path.append((int(box[0].start + i), int(box[1].start + j)))
    return path


def undercut(verdict: "Verdict", risks: Mapping[str, np.ndarray]) -> str:
    """A sentence if a grid's `clean` or `noisy` risks go below the verdict's optima, else none."""
    optima = {"clean": verdict.clean_optimum, "noisy": verdict.noisy_optimum}
    lowest = {side: np.where(np.isnan(v), np.inf, v).min() for side, v in risks.items()}
    lower = [
        f"{side} {value:.6g} against {optima[side]:.6g}"
        for side, value in lowest.items()
        if value < optima[side] - max(_GRID_TOLERANCE * abs(optima[side]), 1e-6)
    ]
    return f"The grid finds a lower risk than the verdict: {', '.join(lower)}." if lower else ""
