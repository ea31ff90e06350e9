"""Each plateau's risk, written on it: two near colours cannot be told apart."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.text import Text
from mpl_toolkits.mplot3d import Axes3D
from scipy import ndimage

from jaxnoise.exact.grid_minima import middle_and_direction
from jaxnoise.plot.style import Style, ink_on
from jaxnoise.plot.surfaces.panels import MAP_SIDE, Panel
from jaxnoise.plot.surfaces.view import View, visible_middle

_MOST_VALUES, _MOST_DECIMALS = 40, 4
_OVERHANG = 0.55  # as a last resort, only this share of a number's width need be on its plateau


def write_values(
    ax: Axes,
    panel: Panel,
    colours: ScalarMappable,
    *,
    marked: Sequence[Panel],
    path: Sequence[Panel],
) -> None:
    """On the largest plateaus, and always on those where one of the `marked` risks is least.

    The numbers keep clear of the markers of the minimiser's `path`.
    """
    if panel.plateaus is None or panel.terraces is None:
        return
    first, second, _ = panel.thinned(panel.values, MAP_SIDE)
    regions = _regions(panel.terraces.levels.searchsorted(panel.plateaus, "right"))
    deciding = {int(regions[_least_cell(one)]) for one in marked}
    largest = np.argsort(-np.bincount(regions.ravel()))[: min(_MOST_VALUES, regions.max())]
    numbers = sorted(deciding | set(largest.tolist()))
    free = regions.copy()
    for one in [*path, *(one for one in marked if one.is_pointed)]:
        free[_least_cell(one)] = 0
    boxes = ndimage.find_objects(regions)
    risks = [panel.plateaus[regions == number][0] for number in numbers]
    for number, risk, text in zip(numbers, risks, _distinct_texts(risks), strict=True):
        box = boxes[number - 1]
        (i, j), (di, dj) = middle_and_direction(free[box] == number)
        step = di * np.ptp(first) / len(first), dj * np.ptp(second) / len(second)
        label = PlateauValue(
            (first[box[0].start + i], second[box[1].start + j]),
            text,
            along=step,
            plateau=(first[box[0]], second[box[1]], regions[box] == number),
            always=number in deciding,
        )
        label.set(**legible_on(colours, risk))
        ax.add_artist(label)


def write_deciding_values(
    ax: Axes3D, panel: Panel, colours: ScalarMappable, *, marked: Sequence[Panel], view: View
) -> None:
    """In three dimensions, only on the plateaus where one of the `marked` risks is least."""
    if panel.plateaus is None or panel.terraces is None:
        return
    regions = _regions(panel.terraces.levels.searchsorted(panel.plateaus, "right"))
    risks = {regions[cell]: panel.plateaus[cell] for cell in map(_least_cell, marked)}
    for (number, risk), text in zip(risks.items(), _distinct_texts([*risks.values()]), strict=True):
        if place := visible_middle(panel, regions == number, view):
            ink = legible_on(colours, risk)
            ax.text(*place, risk, text, ha="center", va="center", fontsize=8, zorder=5, **ink)


def _least_cell(panel: Panel) -> tuple[int, int]:
    """Where its minimiser is on the thinned grid."""
    (x, y), (first, second, _) = panel.minimiser, panel.thinned(panel.values, MAP_SIDE)
    return int(np.abs(first - x).argmin()), int(np.abs(second - y).argmin())


def legible_on(colours: ScalarMappable, risk: float) -> Style:
    """Its own background keeps a number legible where it crosses a line or a wall."""
    behind = colours.to_rgba(np.asarray(risk))
    return {"color": ink_on(behind), "bbox": {"boxstyle": "round,pad=0.03", "fc": behind, "lw": 0}}


def _regions(levels: np.ndarray) -> np.ndarray:
    """Numbers from 1 for the connected parts of each level."""
    regions = np.zeros(levels.shape, int)
    for level in np.unique(levels):
        parts = ndimage.label(levels == level)[0]
        regions += np.where(parts > 0, parts + regions.max(), 0)
    return regions


def _distinct_texts(risks: Sequence[float]) -> list[str]:
    """With two decimals, or more if that tells more of the risks from each other and from 0."""
    counts = {d: len(np.unique(np.round([0, *risks], d))) for d in range(2, _MOST_DECIMALS + 1)}
    decimals = max(counts, key=counts.__getitem__)
    return [f"{risk:.{decimals}f}" if abs(risk) > 1e-9 else "0" for risk in risks]


class PlateauValue(Text):
    """A number that lies level, turns along its plateau, or is left out, as there is room.

    It decides when it is drawn, since the figure may have been resized.
    """

    def __init__(
        self,
        place: tuple[float, float],
        text: str,
        *,
        along: tuple[float, float],
        plateau: tuple[np.ndarray, np.ndarray, np.ndarray],
        always: bool,
    ) -> None:
        super().__init__(*place, text, ha="center", va="center_baseline", fontsize=8, zorder=5.5)
        self.set(rotation_mode="anchor", in_layout=False, clip_on=False)
        self.along, self.plateau, self.always = along, plateau, always

    def draw(self, renderer: RendererBase) -> None:
        place = np.array(self.get_position())
        start, end = self.get_transform().transform([place, place + self.along])
        slope = (np.degrees(np.arctan2(*(end - start)[::-1])) + 90) % 180 - 90
        self.set_rotation(0)
        box = self.get_window_extent(renderer)
        size = np.array([box.width, 0.7 * box.height])  # digits have no descenders
        tries = [(0, 1), (slope, 1), (0, _OVERHANG), (slope, _OVERHANG)]
        angle = next((angle for angle, share in tries if self._fits(share * size, angle)), None)
        if angle is not None or self.always:
            self.set_rotation(angle or 0)
            super().draw(renderer)

    def _fits(self, size: np.ndarray, angle: float) -> bool:
        """Whether a box of so many pixels, centred here and turned, lies on the plateau."""
        from matplotlib.transforms import Affine2D

        first, second, inside = self.plateau
        outline = np.array([(x, y) for x in (-0.5, 0, 0.5) for y in (-0.5, 0.5)]) * size
        to_pixels = self.get_transform()
        placed = Affine2D().rotate_deg(angle).translate(*to_pixels.transform(self.get_position()))
        x, y = to_pixels.inverted().transform(placed.transform(outline)).T
        i, j = first.searchsorted(x), second.searchsorted(y)
        within = (i > 0) & (i < len(first)) & (j > 0) & (j < len(second))
        return bool(within.all() and inside[i, j].all())
