"""Where a risk is least on a grid, and how that place moves from one risk to the next."""

from collections.abc import Iterable

import numpy as np


def resolution(values: np.ndarray) -> float:
    """The difference below which two risks are the same but for rounding."""
    relative = 1e-6 if values.dtype == np.float32 else 1e-12
    return relative * max(1, abs(float(values[np.isfinite(values)].min())))


def least(values: np.ndarray) -> np.ndarray:
    finite = np.isfinite(values)
    return finite & (values <= values[finite].min() + resolution(values))


def minimiser_path(risks: Iterable[np.ndarray]) -> list[tuple[int, int]]:
    """The place of a minimiser of each risk. It moves only when it must, to a plateau's middle."""
    from scipy import ndimage

    path: list[tuple[int, int]] = []
    for minimisers in map(least, risks):
        if path and minimisers[path[-1]]:
            path.append(path[-1])
            continue
        box = ndimage.find_objects(minimisers.astype(np.int8))[0]
        depth = ndimage.distance_transform_edt(np.pad(minimisers[box], 1))[1:-1, 1:-1]
        deep = np.argwhere(depth >= 0.9 * depth.max())
        i, j = deep[np.linalg.norm(deep - deep.mean(0), axis=1).argmin()]
        path.append((int(box[0].start + i), int(box[1].start + j)))
    return path
