"""From where to look at a figure's surfaces, so that nothing higher stands before their minima."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxnoise.exact.grid_minima import least
from jaxnoise.plot.surfaces.panels import MAP_SIDE, Panel

BOX_HEIGHT = 0.75  # of the 3-D axes, whose floor is the unit square
# Lower views show heights better. One along an axis would hide that axis, and one along a diagonal
# would see the walls of ±1 features edge on.
_ELEVATIONS = (32, 40, 48, 56, 64, 72, 80)
_AZIMUTHS = [corner + turn for corner in (-45, -135, 45, 135) for turn in (-13, 13, -7, 7, -25, 25)]
_ENOUGH = 0.7  # the share of each minimum that should show
_SAMPLES, _STEPS = 60, 150  # points of a surface, and steps along the line of sight from each
_NEAR = 0.04  # of the floor's side: this much round a single minimiser should show with it
_GRAZING = 0.004  # a line of sight may run this far below the surface, for the grid's coarseness


class View(NamedTuple):
    """In degrees, as matplotlib's `view_init` takes them."""

    elevation: float
    azimuth: float

    @property
    def towards_eye(self) -> np.ndarray:
        up, around = np.radians(self)
        return np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


def best_view(panels: Sequence[Panel]) -> View:
    """One view for all the panels, so that they can be compared.

    It is the lowest that shows most of every panel's minimum, from the side that shows most of the
    minima and of the surfaces. If none does, it is the best of the steepest.
    """
    terrains = [_Terrain(panel) for panel in panels]
    for elevation in _ELEVATIONS:
        views = [View(elevation, azimuth) for azimuth in _AZIMUTHS]
        shown = {view: min(one.shown(one.minimum, view) for one in terrains) for view in views}
        if good := [view for view in views if shown[view] >= _ENOUGH]:
            break

    def merit(view: View) -> float:
        overall = np.mean([one.shown(one.everywhere, view) for one in terrains])
        return round(shown[view] + float(overall), 1)  # a near tie goes to the usual side

    return max(good, key=merit) if good else max(views, key=shown.__getitem__)


def visible_middle(panel: Panel, region: np.ndarray, view: View) -> tuple[float, float] | None:
    """A place in the middle of what shows of a region of the thinned grid. None if it is hidden."""
    terrain = _Terrain(panel)
    points = terrain.sample(region)
    seen = points[terrain.is_visible(points, view), :2]
    if not len(seen):
        return None
    x, y = seen[np.linalg.norm(seen - seen.mean(0), axis=1).argmin()]
    return panel.first[0] + x * np.ptp(panel.first), panel.second[0] + y * np.ptp(panel.second)


class _Terrain:
    """A risk as heights in the box of its 3-D axes."""

    def __init__(self, panel: Panel) -> None:
        first, second, values = panel.thinned(panel.values, MAP_SIDE)
        values = values if panel.plateaus is None else panel.plateaus
        if not np.isfinite(values).any():  # thinning left out every finite value
            values = np.full(values.shape, panel.lowest)
        low, high = panel.scale
        self.x, self.y = ((grid - grid[0]) / (np.ptp(grid) or 1) for grid in (first, second))
        self.heights = np.where(np.isfinite(values), BOX_HEIGHT * (values - low) / (high - low), 0)
        lowest = least(values)
        if panel.is_pointed and panel.plateaus is None:
            i, j = np.argwhere(lowest)[0]
            lowest = np.hypot(self.x[:, None] - self.x[i], self.y - self.y[j]) <= _NEAR
        self.minimum, self.everywhere = self.sample(lowest), self.sample(np.isfinite(values))

    def sample(self, region: np.ndarray) -> np.ndarray:
        """Points of the surface over a region of the grid: (count, 3)."""
        cells = np.argwhere(region)
        i, j = np.random.default_rng(0).choice(cells, min(_SAMPLES, len(cells)), replace=False).T
        return np.column_stack([self.x[i], self.y[j], self.heights[i, j]])

    def shown(self, points: np.ndarray, view: View) -> float:
        return float(self.is_visible(points, view).mean())

    def is_visible(self, points: np.ndarray, view: View) -> np.ndarray:
        """Whether the line from each point to the eye never passes under the surface."""
        direction = view.towards_eye
        reach = min(BOX_HEIGHT / direction[2], np.sqrt(2) / np.hypot(*direction[:2]))
        x, y, z = (points[:, None] + np.linspace(0, reach, _STEPS)[:, None] * direction).T
        inside = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
        ground = self.heights[_nearest(self.x, x), _nearest(self.y, y)]
        return ~(inside & (ground > z + _GRAZING)).any(axis=0)


def _nearest(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.searchsorted((grid[1:] + grid[:-1]) / 2, places)
