"""The plateaus and walls of a risk that is constant in pieces, recovered from its grid.

A mesh through the grid's values turns each wall into a row of teeth. Here the borders between
plateaus are traced and straightened instead, so that a wall is one flat face.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse, spatial

MAX_LEVELS = 200  # with more, the steps are too small to tell from a slope
# In cells of the grid: how far a traced border strays from its line, and a crossing from its place.
_WOBBLE, _CROSSING = 1.5, 4.0

Corner = tuple[int, int]


class Terraces(NamedTuple):
    levels: np.ndarray  # the plateaus' heights, rising
    ends: np.ndarray  # (walls, 2, 2): each runs with its higher side on the left
    upper: np.ndarray  # (walls,): the level on that side
    lower: np.ndarray  # the level on the other, or -1 at the edge of the grid

    def tops(self, level: int) -> np.ndarray:
        """The plateaus at one level, holes and all, cut into trapezoids: (count, 4, 2)."""
        ends = self.ends[(self.upper == level) | (self.lower == level)]
        (x0, y0), (x1, y1) = ends[:, 0].T, ends[:, 1].T
        pieces = []
        for left, right in itertools.pairwise(np.unique(ends[..., 0])):
            across = (np.minimum(x0, x1) <= left) & (np.maximum(x0, x1) >= right)
            shares = (np.array([[left], [right]]) - x0[across]) / (x1 - x0)[across]
            heights = (y0[across] + shares * (y1 - y0)[across]).T
            for (a, b), (d, c) in heights[heights.sum(1).argsort()].reshape(-1, 2, 2):
                pieces.append([(left, a), (right, b), (right, c), (left, d)])
        return np.reshape(pieces, (-1, 4, 2))

    def shades(self) -> np.ndarray:
        """Each wall's grey, by the way that it faces: (walls, 3). Colour is kept for heights."""
        along = (self.ends[:, 1] - self.ends[:, 0]) / np.ptp(self.ends, axis=(0, 1))
        light = 0.72 + 0.16 * np.cos(np.arctan2(along[:, 1], along[:, 0]) + np.pi / 3)
        return light[:, None] * [1, 1, 1.04]


def plateaus(values: np.ndarray, resolution: float) -> np.ndarray | None:
    """The risk without its ties, which lie on lines and have no area. None if it has slopes."""
    if not np.isfinite(values).all():
        return None
    flat = np.ones(values.shape, bool)
    for axis in (0, 1):  # on a plateau, a value has an equal neighbour in each direction
        same = np.abs(np.diff(values, axis=axis, append=np.inf)) <= resolution
        flat &= same | np.roll(same, 1, axis)
    distance, nearest = ndimage.distance_transform_edt(~flat, return_indices=True)
    if flat.mean() < 0.5 or np.mean(distance > 2.5) > 0.002:
        return None
    return values[tuple(nearest)]


def terraces(
    first: np.ndarray, second: np.ndarray, flat: np.ndarray, resolution: float
) -> Terraces | None:
    """From the result of `plateaus` on a rising grid. None if it has too many levels."""
    distinct = np.unique(flat)
    levels = distinct[np.diff(distinct, prepend=-np.inf) > resolution]
    if len(levels) > MAX_LEVELS:
        return None
    walls = [
        (pair, sides)
        for sides, border in _borders(levels.searchsorted(flat, "right") - 1)
        for pair in itertools.pairwise(_straightened(border, min(_WOBBLE, min(flat.shape) / 20)))
    ]
    ends, sides = (np.array(part) for part in zip(*walls, strict=True))
    ends = _joined(ends, flat.shape)
    kept = (ends[:, 0] != ends[:, 1]).any(1)
    placed = [
        np.interp(ends[kept, :, axis], np.arange(len(grid) + 1), _cell_edges(grid))
        for axis, grid in enumerate((first, second))
    ]
    return Terraces(levels, np.stack(placed, -1), *sides[kept].T)


def _borders(level: np.ndarray) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """Each border's (upper, lower) levels and the cells' corners along it, between crossings."""
    rimmed = np.pad(level, 1, constant_values=-1)
    # The four cells that meet at each corner, anticlockwise, and the steps that run between them.
    around = rimmed[1:, :-1], rimmed[1:, 1:], rimmed[:-1, 1:], rimmed[:-1, :-1]
    steps: dict[Corner, list[tuple[Corner, tuple[int, int]]]] = defaultdict(list)
    for turn, (di, dj) in enumerate([(1, 0), (0, 1), (-1, 0), (0, -1)]):
        right, left = around[turn], around[(turn + 1) % 4]
        for i, j in np.argwhere(left > right).tolist():
            steps[i, j].append(((i + di, j + dj), (left[i, j], right[i, j])))
    arrivals = Counter(end for leaving in steps.values() for end, _ in leaving)
    stops = {at for at in steps if len(steps[at]) + arrivals[at] > 2}
    stops |= set(itertools.product((0, level.shape[0]), (0, level.shape[1])))
    # Whatever is left once the stops are done is a closed loop.
    for start in [*sorted(stops), *steps]:
        while steps[start]:
            at, sides = steps[start].pop()
            border = [start, at]
            while at not in stops and at != start:
                border.append(at := steps[at].pop()[0])
            yield sides, np.array(border, float)


def _straightened(border: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """Douglas and Peucker's simplification."""
    offsets, chord = border - border[0], border[-1] - border[0]
    along = np.clip(offsets @ chord / max(chord @ chord, 1), 0, 1)
    stray = np.linalg.norm(offsets - along[:, None] * chord, axis=1)
    far = stray.argmax()
    if stray[far] <= tolerance:
        return [border[0], border[-1]]
    return _straightened(border[: far + 1], tolerance)[:-1] + _straightened(border[far:], tolerance)


def _joined(ends: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A grid splits one crossing into several close together. This makes them one again."""
    corners, index = np.unique(ends.reshape(-1, 2), axis=0, return_inverse=True)
    tree = spatial.KDTree(corners)
    close = tree.sparse_distance_matrix(tree, min(_CROSSING, min(shape) / 50))
    count, crossing = sparse.csgraph.connected_components(close)
    centres = np.empty((count, 2))
    for axis, place in enumerate(corners.T):
        centres[:, axis] = ndimage.mean(place, crossing, range(count))
        on_edge = np.isin(place, (0, shape[axis]))
        centres[crossing[on_edge], axis] = place[on_edge]
    return centres[crossing[index]].reshape(ends.shape)


def _cell_edges(grid: np.ndarray) -> np.ndarray:
    return np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])
