"""Risk surfaces above their heat maps, in matplotlib."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import RED, AxesGrid, Style, figure_and_grid, literal
from jaxnoise.plot.surfaces import words
from jaxnoise.plot.surfaces.panels import (
    AMBER,
    MAP_SIDE,
    MESH_SIDE,
    Panel,
    distinct_minimisers,
    panels_of,
)
from jaxnoise.plot.surfaces.view import best_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

    from jaxnoise.exact.verdicts.verdict import Verdict

COLOURS = "viridis"
_COLUMNS = 5
_MOST_RELIEFS = 10  # more risks than this get heat maps alone
_BANDS, _BANDS_SIDE = 96, 201  # a slope's bands of colour, and the grid that they are traced on
_LABEL_ROOM = 0.07  # of a map's side, between a contour's label and the frame or a marker
_OUTLINES = {"clean": ("white", "-", 3.2), "noisy": (RED, "--", 1.8)}
_MARKS: dict[str, Style] = {
    "clean": {"marker": "o", "ms": 10, "mfc": "white", "mec": "black", "ls": ""},
    "noisy": {"marker": "*", "ms": 11, "mfc": RED, "mec": "white", "mew": 0.7, "ls": ""},
}
_PATH: Style = {"color": AMBER, "marker": "o", "ms": 3.5, "lw": 1.4}
_LABEL: Style = {
    "textcoords": "offset points",
    "va": "center",
    "fontsize": 7,
    "bbox": {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.85},
}


@for_print
def surface(
    first: ArrayLike,
    second: ArrayLike,
    clean: ArrayLike | None = None,
    noisy: ArrayLike | None = None,
    *,
    over: Sequence[str] = ("b1", "c"),
    verdict: "Verdict | Sequence[Verdict | None] | None" = None,
    ax: "AxesGrid | None" = None,
    rates: ArrayLike | None = None,
    shared_scale: bool = True,
    title: str | None = None,
    fixed: Mapping[str, float] | None = None,
) -> "Figure":
    """Clean and noisy risk side by side, as 3-D surfaces above heat maps.

    A risk made of steps is drawn as plateaus, with their values, and any other with contours. Every
    heat map marks where the clean and the noisy risk are least on the grid, and the surfaces are
    seen from a side that shows those places.

    Args:
        first, second: the grid, as given to `jn.risk_surface`.
        clean, noisy: its results. Either may be left out.
        over: the names of the two parameters.
        verdict: from `jn.robustness`, for the title. With `rates`, a list with one for each.
        ax: an Axes for each risk, which gets a surface if it is 3-D and a heat map otherwise.
        rates: those of the risks along `noisy`'s first axis. Each gets a panel, and the heat maps
            show the path of the minimiser. A rate of 0 that repeats `clean` is not drawn twice.
        shared_scale: False gives each risk its own scale of colour and height.
        title: in place of the one that the verdict gives.
        fixed: the values of the other parameters, such as `{"b2": 1}`, for the title. Without it, a
            verdict's title only names them.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    from jaxnoise.plot.surfaces.relief import relief
    from jaxnoise.plot.surfaces.values import write_deciding_values, write_values

    panels = panels_of(
        first, second, clean, noisy, rates, verdict, title, shared_scale, over=over, fixed=fixed
    )
    shown = [panel for panel in panels.all if not _repeats(panel, panels.clean)]
    figure, columns = _axes(ax, len(shown), shared_scale)
    label = literal(panels.label)
    in_relief = [p for p, column in zip(shown, columns, strict=True) if column[0].name == "3d"]
    view = best_view(in_relief) if in_relief else None
    legend: dict[str, Style] = {}
    for panel, column in zip(shown, columns, strict=True):
        colours = ScalarMappable(Normalize(*panel.scale), COLOURS)
        # Over rates, the clean map has the labelled path in place of any one noisy minimiser.
        marked = [p for p in panels.all if p.rate is None or p is panel]
        for axes in column:
            if view is not None and axes.name == "3d":
                relief(axes, panel, colours, view)
                axes.set(xlabel=literal(over[0]), ylabel=literal(over[1]))
                if panel.is_pointed:
                    axes.plot(*panel.minimiser, panel.lowest, zorder=3, **_MARKS[panel.side])
                write_deciding_values(axes, panel, colours, marked=marked, view=view)
            else:
                _heat_map(axes, panel, colours)
                _contours(axes, panel, colours, marked=[*marked, *panels.path])
                write_values(axes, panel, colours, marked=marked, path=panels.path)
                _path(axes, panels.path, labelled=panel is shown[0])
                legend |= dict(_mark(axes, one) for one in marked)
                across, up = (literal(words.parameter(name)) for name in over)
                place = axes.get_subplotspec()
                is_inner = ax is None and place is not None and not place.is_first_col()
                axes.set(xlabel=across, ylabel="" if is_inner else up)
                axes.tick_params(labelleft=not is_inner)
        column[0].set_title(literal(panel.title(over)), fontsize=10)
        if not shared_scale:
            figure.colorbar(colours, ax=column[-1], label=label, location="bottom", aspect=30)
    every = [axes for column in columns for axes in column]
    if shared_scale:
        figure.colorbar(
            colours, ax=every, label=label, location="bottom", shrink=0.7, aspect=40, pad=0.02
        )
    if legend:
        legend |= {"the minimiser's path over the rates": _PATH} if panels.path else {}
        _legend(figure if ax is None else next(a for a in every if a.name != "3d"), legend)
    if panels.title:
        figure.suptitle(literal(panels.title), fontsize=11, wrap=True)
    return figure


def _repeats(panel: Panel, clean: Panel | None) -> bool:
    return panel.rate == 0 and clean is not None and np.allclose(panel.values, clean.values)


def _axes(
    ax: "AxesGrid | None", count: int, shared_scale: bool
) -> tuple["Figure", list[list["Axes"]]]:
    """The figure, and the Axes of each risk from the top down."""
    from matplotlib.figure import Figure

    if ax is not None:
        figure, found = figure_and_grid(ax, columns=count)
        return figure, [[axes] for axes in found]
    kinds = ["3d", None] if count <= _MOST_RELIEFS else [None]
    bands = math.ceil(count / _COLUMNS)
    across, side = math.ceil(count / bands), 4.4 if count <= 2 else 3.7
    height = bands * (len(kinds) * 0.85 * side + 0.6 * (not shared_scale)) + 1.3
    figure = Figure(figsize=(side * across, height), layout="constrained")
    cells = figure.add_gridspec(bands * len(kinds), across)
    rows = [
        [
            figure.add_subplot(cells[at // across * len(kinds) + row, at % across], projection=kind)
            for at in range(count)
        ]
        for row, kind in enumerate(kinds)
    ]
    return figure, [list(column) for column in zip(*rows, strict=True)]


def _heat_map(ax: "Axes", panel: Panel, colours: "ScalarMappable") -> None:
    """Of shapes and not pixels, so that it prints sharply. Their edges close the seams."""
    from matplotlib.collections import PolyCollection

    fill: Style = {"cmap": colours.cmap, "norm": colours.norm}
    seams: Style = {"edgecolor": "face", "linewidth": 0.7, "snap": False}
    if (terraces := panel.terraces) is not None:
        tops = [terraces.tops(level) for level in range(len(terraces.levels))]
        risks = np.repeat(terraces.levels, [len(pieces) for pieces in tops])
        ax.add_collection(PolyCollection(list(np.concatenate(tops)), array=risks, **fill, **seams))
        walls = np.pad(terraces.ends, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        ax.plot(*walls.reshape(-1, 2).T, color="0.15", linewidth=0.5, zorder=1.5)
    elif max(panel.values.shape) <= MESH_SIDE:
        ax.pcolormesh(panel.first, panel.second, panel.values.T, **fill, **seams)
    else:
        u, v, z = panel.thinned(panel.values, _BANDS_SIDE)
        ax.contourf(u, v, z.T, np.linspace(*panel.scale, _BANDS + 1), **fill).set(**seams)
    ax.set(xlim=panel.first[[0, -1]], ylim=panel.second[[0, -1]])
    ax.locator_params(nbins=5)


def _contours(
    ax: "Axes", panel: Panel, colours: "ScalarMappable", *, marked: Sequence[Panel]
) -> None:
    """Each is labelled where it is farthest from the frame, the markers and the other labels."""
    from jaxnoise.plot.surfaces.values import legible_on

    if not len(panel.contours):
        return
    u, v, z = panel.thinned(panel.values, MAP_SIDE)
    lines = ax.contour(u, v, z.T, panel.contours, colors="white", linewidths=0.6, linestyles="-")
    to_shares = ax.transLimits.transform
    taken, places = [to_shares(one.minimiser) for one in marked], []
    for points in (np.asarray(path.vertices) for path in lines.get_paths() if len(path)):
        shares = to_shares(points)
        distances = [np.linalg.norm(shares - other, axis=1) for other in taken]
        room = np.min([*shares.T, *(1 - shares.T), *distances], axis=0)
        if room.max() >= _LABEL_ROOM:
            taken.append(shares[room.argmax()])
            places.append(points[room.argmax()])
    for label in (
        ax.clabel(lines, manual=places, inline=False, fontsize=7, fmt="%g") if places else ()
    ):
        label.set(**legible_on(colours, float(label.get_text())))


def _mark(ax: "Axes", panel: Panel) -> tuple[str, Style]:
    """Mark a risk's minimisers, and return their entry in the legend."""
    if panel.is_pointed:
        ax.plot(*panel.minimiser, zorder=4, clip_on=False, **_MARKS[panel.side])
        return f"{panel.side} minimiser", _MARKS[panel.side]
    colour, line, width = _OUTLINES[panel.side]
    u, v, inside = panel.thinned(panel.minimisers, MAP_SIDE)
    # A rim of zeros closes the outlines at the edge of the grid.
    u, v = np.pad(u, 1, mode="edge"), np.pad(v, 1, mode="edge")
    rimmed = np.pad(inside.T, 1).astype(float)
    ax.contour(u, v, rimmed, [0.5], colors=colour, linestyles=line, linewidths=width)
    return f"{panel.side} minimisers", {"color": colour, "linestyle": line, "linewidth": width}


def _path(ax: "Axes", path: Sequence[Panel], labelled: bool) -> None:
    if not path:
        return
    ax.plot(*np.transpose([panel.minimiser for panel in path]), zorder=5, **_PATH)
    size = np.array([np.ptp(path[0].first), np.ptp(path[0].second)])
    taken: list[np.ndarray] = []  # labels that would overlap are left out
    for panel, rates in distinct_minimisers(path) if labelled else ():
        place = panel.minimiser / size
        if all((np.abs(place - other) > (0.25, 0.06)).any() for other in taken):
            ax.annotate(f"rate {rates}", panel.minimiser, (9, 0), zorder=6, **_LABEL)
            taken.append(place)


def _legend(owner: "Figure | Axes", entries: dict[str, Style]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], label=label, **style) for label, style in entries.items()]
    place: Style = {"loc": "outside lower center", "ncols": len(handles)}
    if not isinstance(owner, Figure):
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14), "ncols": 2}
    owner.legend(handles=handles, fontsize=8, facecolor="#BBBBBB", **place)
