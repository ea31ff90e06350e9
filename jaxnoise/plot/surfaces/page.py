"""Risk surfaces that turn under the mouse, with a slider over the rates, in plotly."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jaxnoise.core.extras import require
from jaxnoise.plot.style import RED
from jaxnoise.plot.surfaces import words
from jaxnoise.plot.surfaces.panels import (
    AMBER,
    MESH_SIDE,
    Panel,
    Panels,
    distinct_minimisers,
    panels_of,
)
from jaxnoise.plot.surfaces.view import BOX_HEIGHT, best_view

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from jaxnoise.exact.verdicts.verdict import Verdict
    from jaxnoise.plot.surfaces.terraces import Terraces

Spec = dict[str, Any]  # a trace or a part of the layout, as plotly takes it

_UNLIT = {"ambient": 1, "diffuse": 0, "specular": 0, "fresnel": 0}
_LIFT = 0.004  # of the scale: a line that lay in the surface would flicker through it
_DISTANCE = 2.4  # of the eye, in sides of the floor
# Turning either surface turns the other.
_LINK = """
const plot = document.getElementById("{plot_id}");
plot.on("plotly_relayout", change => {
  const turned = ["scene.camera", "scene2.camera"].filter(key => key in change);
  if (turned.length === 1 && plot.layout.scene2) {
    const camera = () => structuredClone(change[turned[0]]);
    Plotly.relayout(plot, {"scene.camera": camera(), "scene2.camera": camera()});
  }
});
"""
_PAGE = """<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><title>{title}</title></head>
<body style="margin: 0; height: 100vh; min-height: 560px">{plot}</body>
</html>
"""


def interactive_surface(
    first: ArrayLike,
    second: ArrayLike,
    clean: ArrayLike | None = None,
    noisy: ArrayLike | None = None,
    *,
    over: Sequence[str] = ("b1", "c"),
    verdict: "Verdict | Sequence[Verdict | None] | None" = None,
    rates: ArrayLike | None = None,
    shared_scale: bool = True,
    title: str | None = None,
    fixed: Mapping[str, float] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> "Figure":
    """`jn.plot.surface` as a plotly Figure that turns, with a slider over the `rates`.

    `out` is a file to write it to, as one HTML page that needs no network. There the clean and the
    noisy surface turn together. A file of yours with that name, or a page that you have edited, is
    renamed and kept. It needs `pip install 'jaxnoise[html]'`.
    """
    require_plotly()
    from plotly.graph_objects import Figure

    panels = panels_of(
        first, second, clean, noisy, rates, verdict, title, shared_scale, over=over, fixed=fixed
    )
    views = [view for view in (panels.all[:1] if panels.clean else [], panels.noisy) if view]
    traces, owners = [], []
    for place, view in enumerate(views):
        for panel in view:
            drawn = [*_relief(panel, over), _minimiser(panel, over), *_path(panel, panels.path)]
            drawn[0]["coloraxis"] = _name("coloraxis", place)
            traces += [trace | {"scene": _name("scene", place)} for trace in drawn]
            owners += [panel] * len(drawn)

    def state(last: Panel) -> tuple[list[bool], Spec]:
        """Which traces show, and the layout's parts that follow them."""
        shown = [view[0] for view in views[:-1]] + [last]
        return [owner in shown for owner in owners], _captions(shown, over)

    visible, captions = state(views[-1][0])
    data = [trace | {"visible": on} for trace, on in zip(traces, visible, strict=True)]
    figure = Figure(data, _layout(panels, len(views), over, shared_scale))
    figure.plotly_relayout(captions)
    if panels.path:
        steps = [
            {"label": f"{panel.rate:g}", "method": "update", "args": [{"visible": on}, captions]}
            for panel, (on, captions) in zip(panels.path, map(state, panels.path), strict=True)
        ]
        slider = {"currentvalue": {"prefix": "rate "}, "x": 0.1, "len": 0.8, "pad": {"b": 10}}
        figure.update_layout(sliders=[slider | {"steps": steps}])
    if out is not None:
        _write(figure, panels.title.partition("\n")[0] or "Risk surface", out)
    return figure


def require_plotly() -> None:
    require("plotly", "html", "A page")


def _write(figure: "Figure", title: str, out: str | os.PathLike[str]) -> None:
    from jaxnoise.runs.folder import publishing_file

    config = {"displaylogo": False, "showSendToCloud": False}
    plot = figure.to_html(config, full_html=False, div_id="surface", post_script=_LINK)
    page = _PAGE.format(title=html.escape(title), plot=plot)
    with publishing_file(out) as path:
        path.write_text(page, encoding="utf-8", errors="replace")


def _name(kind: str, place: int) -> str:
    return f"{kind}{place + 1 if place else ''}"


def _text(text: str) -> str:
    """Text that plotly shows as written: no tags, mathematics or templates."""
    escaped = html.escape(text, quote=False).replace("$", "&#36;").replace("%", "&#37;")
    return escaped.replace("\n", "<br>")


def _hover(over: Sequence[str]) -> str:
    place = f"{_text(over[0])} %{{x:.4g}}<br>{_text(over[1])} %{{y:.4g}}"
    return f"{place}<br>risk %{{z:.6g}}<extra></extra>"


def _layout(panels: Panels, count: int, over: Sequence[str], shared_scale: bool) -> Spec:
    heading = _text(panels.title)
    names = {"x": words.parameter(over[0]), "y": words.parameter(over[1]), "z": panels.label}
    eye = _DISTANCE * best_view(panels.all).towards_eye
    layout: Spec = {
        "template": "plotly_white",
        "title": {"text": heading, "x": 0.5, "y": 1, "yanchor": "top", "pad": {"t": 24}},
        "font": {"size": 12},
        "margin": {"l": 10, "r": 10, "b": 20, "t": 56 + 24 * heading.count("<br>")},
        "showlegend": False,
    }
    for place in range(count):
        right = (place + 1) / count - 0.06
        layout[_name("scene", place)] = {
            "domain": {"x": [place / count, right], "y": [0, 0.94]},
            "dragmode": "turntable",
            "aspectratio": {"x": 1, "y": 1, "z": BOX_HEIGHT},
            "camera": {"eye": dict(zip("xyz", eye.tolist(), strict=True))},
            **{f"{axis}axis": {"title": {"text": _text(name)}} for axis, name in names.items()},
        }
        layout[_name("coloraxis", place)] = {
            "colorscale": "Viridis",
            "showscale": not shared_scale or place == count - 1,
            "colorbar": {"x": right, "len": 0.6, "thickness": 14},
        }
    return layout


def _captions(shown: Sequence[Panel], over: Sequence[str]) -> Spec:
    """Titles and scales, by their paths in the layout, so that changing them spares the camera."""
    place = {"y": 1, "xref": "paper", "yref": "paper", "xanchor": "center", "yanchor": "top"}
    captions: Spec = {"annotations": []}
    for at, panel in enumerate(shown):
        low, high = panel.scale
        title = {"text": _text(panel.title(over)), "x": (at + 0.5) / len(shown) - 0.03}
        captions["annotations"].append(place | title | {"showarrow": False})
        room = 6 * _LIFT * (high - low)
        captions[f"{_name('scene', at)}.zaxis.range"] = [low - room, high + room]
        colours = _name("coloraxis", at)
        captions |= {f"{colours}.cmin": low, f"{colours}.cmax": high}
    return captions


def _relief(panel: Panel, over: Sequence[str]) -> list[Spec]:
    """The traces of one risk. The first takes the colour scale."""
    if panel.terraces is not None:
        return _stepped(panel, panel.terraces, over)
    from contourpy import contour_generator

    u, v, z = panel.thinned(panel.values, MESH_SIDE)
    z = np.where(np.isfinite(z), z, np.nan).T
    surface = {"type": "surface", "x": u, "y": v, "z": z, "hovertemplate": _hover(over)}
    surface["contours"] = {axis: {"highlight": False} for axis in "xyz"}
    # Plotly's own contours are evenly spaced, which leaves a bowl's bottom bare.
    tracer = contour_generator(u, v, z, line_type="Separate")
    rings = [_raised(np.asarray(ring), h) for h in panel.contours for ring in tracer.lines(h)]
    return [surface, _lines(rings, panel, "white")]


def _stepped(panel: Panel, terraces: "Terraces", over: Sequence[str]) -> list[Spec]:
    levels, ends, upper, lower = terraces
    tops = np.concatenate([_raised(terraces.tops(at), level) for at, level in enumerate(levels)])
    heights = np.append(levels, panel.scale[0])  # level -1 is the floor
    walls = _raised(ends[:, [0, 1, 1, 0]], heights[np.transpose([lower, lower, upper, upper])])
    greys = [f"rgb({r},{g},{b})" for r, g, b in (255 * terraces.shades()).astype(int)]
    return [
        _mesh(tops) | {"intensity": tops[..., 2].ravel(), "hovertemplate": _hover(over)},
        _mesh(walls) | {"facecolor": greys * 2, "hoverinfo": "skip"},
        _lines([*walls[:, :2], *walls[:, 2:]], panel, "#262633"),
    ]


def _raised(points: np.ndarray, heights: ArrayLike) -> np.ndarray:
    return np.stack(np.broadcast_arrays(points[..., 0], points[..., 1], heights), -1)


def _mesh(faces: np.ndarray) -> Spec:
    """From four corners for each face."""
    corners = np.arange(4 * len(faces)).reshape(-1, 4)
    triangles = np.concatenate([corners[:, :3], corners[:, [0, 2, 3]]])
    columns = zip("xyzijk", [*faces.reshape(-1, 3).T, *triangles.T], strict=True)
    return {"type": "mesh3d", "lighting": _UNLIT, **dict(columns)}


def _points(points: ArrayLike, panel: Panel, lift: int) -> Spec:
    x, y, z = np.reshape(points, (-1, 3)).T
    return {"type": "scatter3d", "x": x, "y": y, "z": z + lift * _LIFT * np.ptp(panel.scale)}


def _lines(
    lines: Sequence[np.ndarray], panel: Panel, colour: str, width: int = 2, lift: int = 1
) -> Spec:
    broken = [point for line in lines for point in (*line, np.full(3, np.nan))]
    style = {"mode": "lines", "line": {"color": colour, "width": width}, "hoverinfo": "skip"}
    return _points(np.array(broken), panel, lift) | style


def _minimiser(panel: Panel, over: Sequence[str]) -> Spec:
    colour = "white" if panel.side == "clean" else RED
    marker = {"size": 7, "color": colour, "line": {"color": "black", "width": 1}}
    style = {"mode": "markers", "marker": marker, "hoverinfo": "text"}
    hover = {"hovertext": _text(panel.title(over))}
    return _points(np.array([*panel.minimiser, panel.lowest]), panel, lift=5) | style | hover


def _path(panel: Panel, path: Sequence[Panel]) -> list[Spec]:
    """Each rate's minimiser, at the height of its risk in this panel, and a line through them."""
    if not path:
        return []
    stops = distinct_minimisers(path)
    corners = np.array([one.best for one, _ in stops])
    # The line is laid over the surface, since a straight one would run through it.
    along = np.linspace(0, len(stops) - 1, MESH_SIDE * (len(stops) - 1) + 1)
    places = np.array([np.interp(along, range(len(stops)), index) for index in corners.T])
    grids = zip(places, (panel.first, panel.second), strict=True)
    u, v = (np.interp(at, range(len(grid)), grid) for at, grid in grids)
    line = np.column_stack([u, v, panel.values[tuple(places.round().astype(int))]])
    notes = [f"least at rate {rates}<br>risk here {panel.values[p.best]:.6g}" for p, rates in stops]
    marks = {"mode": "markers", "marker": {"size": 4, "color": AMBER}, "hovertext": notes}
    return [
        _lines([line], panel, AMBER, width=5, lift=3),
        _points(line[::MESH_SIDE], panel, lift=3) | marks | {"hoverinfo": "text"},
    ]
