"""The map of excess risk over two rates."""

from typing import TYPE_CHECKING

from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import GREY, Style, figure_and_axes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = ("p1", "p2", "robust", "excess_min", "excess_max")


@for_print
def excess_map(table: "pd.DataFrame", *, ax: "Axes | None" = None) -> "Figure":
    """The excess of greatest size over (p1, p2), from `jn.excess_map`. Undecided cells are grey."""
    from matplotlib import colormaps

    if table.empty or not set(_COLUMNS) <= set(table.columns):
        raise ValueError(f"The table needs rows, and the columns {', '.join(_COLUMNS)}.")
    low, high = table["excess_min"], table["excess_max"]
    excess = high.where(high.abs() >= low.abs(), low).where(table["robust"].notna())
    grid = excess.groupby([table["p2"], table["p1"]]).first().unstack()
    figure, ax = figure_and_axes(ax, size=(5.4, 4.4))
    limit = float(excess.abs().fillna(0).max()) or 0.1
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    style: Style = {"cmap": colours, "vmin": -limit, "vmax": limit, "rasterized": True}
    mesh = ax.pcolormesh(grid.columns, grid.index, grid.to_numpy(), shading="nearest", **style)
    figure.colorbar(mesh, ax=ax, label="excess clean 0-1 risk (0 is robust)")
    ax.set(xlabel="p1", ylabel="p2")
    return figure
