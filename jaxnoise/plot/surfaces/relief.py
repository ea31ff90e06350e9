"""One risk in three dimensions, in matplotlib."""

from collections.abc import Iterable

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType
from mpl_toolkits.mplot3d import Axes3D, proj3d
from numpy.typing import ArrayLike

from jaxnoise.plot.surfaces.panels import Panel
from jaxnoise.plot.surfaces.terraces import Terraces
from jaxnoise.plot.surfaces.view import BOX_HEIGHT, View

_FACES_SIDE = 67  # each face is a path in a PDF
_EDGE = (0.15, 0.15, 0.2, 1.0)


def relief(ax: Axes3D, panel: Panel, colours: ScalarMappable, view: View) -> None:
    low, high = panel.scale
    ax.computed_zorder = False  # or the surface would hide its own contours and markers
    if panel.terraces is not None:
        ax.add_collection(Stepped(panel.terraces, low, colours), autolim=False)
    else:
        u, v, z = panel.thinned(panel.values, _FACES_SIDE)
        mesh = *np.meshgrid(u, v, indexing="ij"), np.where(np.isfinite(z), z, np.nan)
        style = {"cmap": colours.cmap, "norm": colours.norm, "linewidth": 0.6, "shade": False}
        faces = colours.to_rgba(mesh[2])  # they colour the edges too, which closes the seams
        ax.plot_surface(*mesh, rstride=1, cstride=1, facecolors=faces, zorder=2, **style)
        if len(panel.contours):
            ax.contour(*mesh, panel.contours, offset=low, colors="grey", linewidths=0.5, zorder=1)
    ax.set(xlim=panel.first[[0, -1]], ylim=panel.second[[0, -1]], zlim=(low, high))
    # Without perspective, as `best_view` assumes.
    ax.set_proj_type("ortho")
    ax.set_box_aspect((1, 1, BOX_HEIGHT), zoom=0.97)
    ax.view_init(elev=view.elevation, azim=view.azimuth)
    ax.tick_params(labelsize=8, pad=-3)
    ax.tick_params("z", pad=-1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.labelpad = -6
        axis.set_major_locator(MaxNLocator(3, prune="both"))  # two axes' ends meet in a corner
    is_steep = view.elevation > 50
    ax.zaxis.set_major_locator(MaxNLocator(2) if is_steep else MaxNLocator(3, prune="lower"))


class Stepped(PolyCollection):
    """Plateaus and walls, painted a storey at a time.

    Matplotlib orders faces by their mean depth, which fails for large ones. But seen from above,
    nothing hides what lies higher than itself, so storeys from the floor up are in true order.
    """

    def __init__(self, terraces: Terraces, floor: float, colours: ScalarMappable) -> None:
        super().__init__(
            [], cmap=colours.cmap, norm=colours.norm, linewidths=0.6, joinstyle="round"
        )
        self.terraces, self.floor = terraces, floor
        self.tops = [terraces.tops(level) for level in range(len(terraces.levels))]
        self.shades = terraces.shades()

    def do_3d_projection(self) -> float:
        """Called by a 3-D Axes before each drawing."""
        ax: Axes3D = self.axes
        levels, ends, upper, lower = self.terraces

        def seen(points: np.ndarray, heights: ArrayLike) -> np.ndarray:
            """Across, up and depth."""
            place = np.broadcast_arrays(points[..., 0], points[..., 1], heights)
            projected = proj3d.proj_transform(*map(np.ravel, place), ax.M)
            return np.stack(projected, -1).reshape(*points.shape[:-1], 3)

        layers: list[Iterable[tuple[np.ndarray, ColorType]]] = []
        for level, (base, top) in enumerate(zip([self.floor, *levels], levels, strict=False)):
            standing = (lower < level) & (level <= upper)
            walls = seen(ends[standing][:, [0, 1, 1, 0]], [base, base, top, top])
            facing = np.flatnonzero(walls[:, 1, 0] > walls[:, 0, 0])
            facing = facing[np.argsort(-walls[facing, :, 2].mean(1))]
            rims = seen(ends[(upper == level) | (lower == level)], top)
            tops = [(face, tuple(self.to_rgba(top))) for face in seen(self.tops[level], top)]
            layers.append(zip(walls[facing], self.shades[standing][facing], strict=True))
            layers.append([*tops, *((rim, _EDGE) for rim in rims)])
        from_below = np.sin(np.radians(ax.elev)) < 0
        faces = [face for layer in layers[:: -1 if from_below else 1] for face in layer]
        self.set_verts([corners[:, :2] for corners, _ in faces])
        self.set_color([colour for _, colour in faces])  # edges too, which closes the seams
        return 0.0
