"""Risk surfaces and maps of excess risk."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxnoise.plot.style import GREY, RED, figure_and_axes, literal

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# A finer grid is thinned to this many values a side: more would not show.
_MAP_SIDE, _RELIEF_SIDE = 1001, 101
_OUTLINES: dict[str, tuple[str, Any, float]] = {
    "clean": ("white", "-", 3.2),
    "noisy": (RED, "--", 1.8),
}


def surface(
    first: Any,
    second: Any,
    clean: Any = None,
    noisy: Any = None,
    *,
    over: Sequence[str] = ("b1", "c"),
    verdict: Any = None,
    ax: Any = None,
) -> "Figure":
    """Clean and noisy risk side by side, as 3-D surfaces above heat maps, on one colour scale.

    Every heat map outlines where each of the two risks is least on the grid.

    Args:
        first, second: the grid, as given to `jn.risk_surface`.
        clean, noisy: its results. Either may be left out.
        over: the names of the two parameters.
        verdict: from `jn.robustness`, for the title.
        ax: an Axes for each risk, which gets a surface if it is 3-D and a heat map otherwise.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure

    first, second = np.asarray(first, float), np.asarray(second, float)
    given = {"clean": clean, "noisy": noisy}
    risks = {name: np.asarray(values) for name, values in given.items() if values is not None}
    shape = (first.size, second.size)
    if not risks or min(shape) < 2 or any(values.shape != shape for values in risks.values()):
        raise ValueError(f"Give clean or noisy risks of the grid's shape, {shape}, at least 2 x 2.")
    finite = [values[np.isfinite(values)] for values in risks.values()]
    if not all(values.size for values in finite):
        raise ValueError("The risk is not finite anywhere on the grid.")
    low, high = min(v.min() for v in finite), max(v.max() for v in finite)
    colours = ScalarMappable(Normalize(low, max(high, low + 1e-6)), "viridis")

    count = len(risks)
    if ax is None:
        figure = Figure(figsize=(4.4 * count + 1.2, 8.6), layout="constrained")
        kinds = ["3d"] * count + [None] * count
        axes = [figure.add_subplot(2, count, i + 1, projection=k) for i, k in enumerate(kinds)]
    else:
        figure, found = figure_and_axes(ax, columns=count)
        axes = list(np.ravel(found))
    least = {name: _least(values) for name, values in risks.items()}
    for panel, name in zip(axes, list(risks) * 2, strict=False):
        if panel.name == "3d":
            _relief(panel, first, second, risks[name], colours)
        else:
            _heat_map(panel, first, second, risks[name], least, colours)
        lowest = np.nanmin(risks[name])
        panel.set_title(f"{name.capitalize()} risk: least on the grid {lowest:.6g}", fontsize=10)
        panel.set(xlabel=literal(over[0]), ylabel=literal(over[1]))
    maps = [panel for panel in axes if panel.name != "3d"]
    if maps:
        _legend(maps[0], list(risks))
    label = "risk" if verdict is None else literal(f"{verdict.loss} risk")
    figure.colorbar(colours, ax=axes, label=label, shrink=0.6, pad=0.05)
    if verdict is not None:
        figure.suptitle(literal(_title(verdict, risks)), fontsize=11, wrap=True)
    return figure


def _title(verdict: Any, risks: dict[str, np.ndarray]) -> str:
    origin = "" if verdict.fit_intercept else " through the origin"
    title = f"{verdict.population}, {verdict.noise}\n{verdict.loss} loss{origin}: {verdict.summary}"
    optima = {"clean": verdict.clean_optimum, "noisy": verdict.noisy_optimum}
    missed = [
        f"{name} optimum, {optima[name]:.6g}"
        for name, values in risks.items()
        if np.nanmin(values) > optima[name] + 1e-3 * max(abs(optima[name]), 1e-3)
    ]
    lines = [title, f"The grid misses the {', and the '.join(missed)}." if missed else ""]
    if lower := verdict.undercut(risks):
        lines += [lower, f"The verdict has radius {verdict.radius:g}." if verdict.radius else ""]
    return "\n".join(filter(None, [*lines, verdict.units]))


def _least(values: np.ndarray) -> np.ndarray:
    lowest = np.nanmin(values)
    resolution = 1e-6 if values.dtype == np.float32 else 1e-12
    return values <= lowest + resolution * max(1, abs(lowest))


def _thinned(first: Any, second: Any, values: Any, side: int) -> tuple[Any, Any, Any]:
    """At most `side` values of each parameter, sorted, with `values` as (second, first)."""
    i, j = (
        np.argsort(grid)[np.linspace(0, len(grid) - 1, min(len(grid), side)).round().astype(int)]
        for grid in (first, second)
    )
    return first[i], second[j], values[np.ix_(i, j)].T


def _relief(ax: Any, first: Any, second: Any, values: np.ndarray, colours: Any) -> None:
    u, v, z = _thinned(first, second, values, _RELIEF_SIDE)
    style = {"cmap": colours.cmap, "norm": colours.norm, "linewidth": 0, "antialiased": False}
    ax.plot_surface(*np.meshgrid(u, v), z, rstride=1, cstride=1, rasterized=True, **style)
    ax.set_zlim(colours.norm.vmin, colours.norm.vmax)
    ax.view_init(elev=38, azim=-58)
    ax.tick_params(labelsize=8)
    ax.locator_params(nbins=5)


def _heat_map(
    ax: Any, first: Any, second: Any, values: np.ndarray, least: dict[str, Any], colours: Any
) -> None:
    shown = _thinned(first, second, values, _MAP_SIDE)
    ax.pcolormesh(*shown, cmap=colours.cmap, norm=colours.norm, shading="nearest", rasterized=True)
    for name, mask in least.items():
        colour, line, width = _OUTLINES[name]
        u, v, inside = _thinned(first, second, mask, _MAP_SIDE)
        if inside.sum() <= 4:
            i, j = np.argwhere(mask)[0]
            ax.plot(first[i], second[j], "o", mfc="none", mec=colour, ms=3.5 * width, mew=2)
            continue
        # A rim of zeros closes the outlines at the edge of the grid.
        u, v = np.pad(u, 1, mode="edge"), np.pad(v, 1, mode="edge")
        rimmed = np.pad(inside, 1).astype(float)
        ax.contour(u, v, rimmed, [0.5], colors=colour, linestyles=line, linewidths=width)


def _legend(ax: Any, names: list[str]) -> None:
    from matplotlib.lines import Line2D

    styles = (_OUTLINES[name] for name in names)
    handles = [Line2D([], [], color=c, linestyle=line, linewidth=w) for c, line, w in styles]
    labels = [f"{name} minimisers" for name in names]
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14), "ncols": 2}
    ax.legend(handles, labels, fontsize=8, facecolor="#BBBBBB", **place)


def excess_map(table: "pd.DataFrame", *, ax: Any = None) -> "Figure":
    """The excess of greatest size over (p1, p2), from `jn.excess_map`. Undecided cells are grey."""
    from matplotlib import colormaps

    _require(table, ("p1", "p2", "robust", "excess_min", "excess_max"))
    low, high = table["excess_min"], table["excess_max"]
    excess = high.where(high.abs() >= low.abs(), low).where(table["robust"].notna())
    grid = excess.groupby([table["p2"], table["p1"]]).first().unstack()
    figure, ax = figure_and_axes(ax, size=(5.4, 4.4))
    limit = float(excess.abs().fillna(0).max()) or 0.1
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    style = {"cmap": colours, "vmin": -limit, "vmax": limit, "rasterized": True}
    mesh = ax.pcolormesh(grid.columns, grid.index, grid.to_numpy(), shading="nearest", **style)
    figure.colorbar(mesh, ax=ax, label="excess clean 0-1 risk (0 is robust)")
    ax.set(xlabel="p1", ylabel="p2")
    return figure


def _require(table: "pd.DataFrame", columns: tuple[str, ...]) -> None:
    missing = [name for name in columns if name not in table.columns]
    if missing or table.empty:
        raise ValueError(f"The table needs rows, and the columns {', '.join(columns)}.")
