"""Maps over two settings: which model wins, or how one scores."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxnoise.plot import panels
from jaxnoise.plot.estimates import (
    Estimates,
    axis_sizes,
    check_axes,
    drawn_metric,
    result_notes,
    styles_of,
)
from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import BLACK, AxesGrid, Style, ink_on, literal
from jaxnoise.stats import captions, settings
from jaxnoise.stats.contrasts import leaders
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Kind, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SINGLE_SIZE, _PANEL_SIZE = (5.6, 4.8), (3.2, 2.9)  # a panel's inches
_MOST_LABELS = 8  # on an axis; a finer map has no room for numbers in its cells either
_PALE, _TIE = 0.3, "#E4E4E4"


@for_print
def phase(
    table: pd.DataFrame,
    *,
    x: str | None = None,
    y: str | None = None,
    metric: str = "accuracy",
    model: str | None = None,
    baseline: str | None = None,
    ax: "AxesGrid | None" = None,
) -> "Figure":
    """The model with the best mean at each pair of two settings' values, with that mean.

    A cell is pale unless its winner leads every other model at 5%, by the test of
    `jn.contrast`, with no correction for the number of cells. An exact tie is grey. Cells are of
    one size, however the values are spaced. Other settings make the panels, as in `sweep`.

    Args:
        x, y: the settings' columns, such as `noise_pos` and `noise_neg`; by default the two that
            make the most cells. A noise under which they do not both vary is left out.
        model: map this model's metric instead. A table of one model needs no name.
        baseline: map paired differences from this model instead: `model`'s, or each other's.
    """
    results = Results.of(table, Kind.SWEEP)
    metric, sizes = drawn_metric(results, metric), axis_sizes(results.cells)
    check_axes(sizes, x=x, y=y)
    if not (axes := _axes(sizes, x, y)):
        raise ValueError(
            "A phase map needs two settings that vary under one noise, such as rates and "
            "`train_size`, or two keys of `noise_grid`."
        )
    mapped = (sizes[list(axes)] > 1).all(axis=1)
    results = results.where(results.table["noise"].isin(sizes.index[mapped]))
    left_out = (captions.setting_in_words("noise", name) for name in sizes.index[~mapped])
    notes = [literal(f"left out: {noise}") for noise in left_out]

    models = list(settings.variant_names(results.cells, without=axes).unique())
    if model is None and baseline is None and len(models) > 1:
        return _winners(results, models, axes=axes, metric=metric, notes=notes, ax=ax)
    estimates = Estimates.of(results, metric, baseline, intervals=False)
    estimates = estimates.as_variants(keeping=axes).with_notes(*notes)
    if model is not None:
        models = [settings.find_variant(estimates.rows[["model"]], model, "model")]
    return _scores(estimates, models, axes=axes, ax=ax)


def has_phases(results: Results) -> bool:
    """Whether two of a sweep's settings vary under one noise."""
    is_sweep = results.kind is not Kind.COMPARISON
    return is_sweep and bool(_axes(axis_sizes(results.cells), None, None))


def _axes(sizes: pd.DataFrame, x: str | None, y: str | None) -> tuple[str, ...]:
    """The two settings that make the most cells, or none if no two vary together."""
    crossed = sizes.where(sizes > 1, 0)
    cells = {
        (a, b): (crossed[a] * crossed[b]).max()
        for a, b in itertools.permutations(sizes, 2)
        if x in (None, a) and y in (None, b)
    }
    best = max(cells, key=cells.__getitem__)
    return best if cells[best] else ()


def _winners(
    results: Results,
    models: list[str],
    *,
    axes: tuple[str, ...],
    metric: str,
    notes: list[str],
    ax: "AxesGrid | None",
) -> "Figure":
    from matplotlib.colors import to_rgba

    styles, names = styles_of(results, keeping=axes), captions.readable_names(models)
    cells = leaders(results, metric, keeping=axes)
    if cells.empty:
        raise ValueError(f"No model has a mean {metric} over {' and '.join(axes)}.")
    grid = panels.grid(cells, axes, ax, single_size=_SINGLE_SIZE, panel_size=_PANEL_SIZE)
    for panel in grid.panels:
        i, j, shape = _frame(panel, axes)
        image = np.zeros((*shape, 4))
        for row, column, cell in zip(i, j, panel.rows.itertuples(), strict=True):
            colour = _TIE if cell.tied else styles[cell.model]["color"]
            image[row, column] = to_rgba(colour, 1 if cell.clear or cell.tied else _PALE)
        panel.ax.pcolormesh(*(np.arange(n + 1) - 0.5 for n in shape[::-1]), image, **_mesh(shape))
        if max(shape) <= _MOST_LABELS:
            for row, column, cell in zip(i, j, panel.rows.itertuples(), strict=True):
                _number(panel.ax, column, row - 0.2, f"{cell.mean:.3f}", image[row, column], shape)
                if cell.tied:
                    _number(panel.ax, column, row + 0.15, "tie", image[row, column], shape)
                else:
                    panel.ax.plot(column, row + 0.15, **_badge(styles[cell.model]))
    winners = set(cells.loc[~cells["tied"], "model"])
    keys = {
        names[model]: _badge(style) | {"linestyle": "-", "linewidth": 11, "solid_capstyle": "butt"}
        for model, style in styles.items()
        if model in winners
    }
    if cells["tied"].any():
        keys["an exact tie"] = {"color": _TIE, "linewidth": 11, "solid_capstyle": "butt"}
    best = f"the best of {len(models)} models, and its mean {captions.over_repeats(results)}"
    caption = [
        f"{KNOWN_METRICS[metric].label}: {best}",
        "pale: not ahead of all the others by a paired test at 5%",
        *captions.interval_notes(results, [metric]),
    ]
    grid.legend(keys, caption + result_notes(results, metric) + notes)
    return grid.figure


def _scores(
    estimates: Estimates, models: list[str], *, axes: tuple[str, ...], ax: "AxesGrid | None"
) -> "Figure":
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import CenteredNorm, Normalize

    # A model that lacks an axis is the same all along it.
    conditions = settings.columns(estimates.rows, settings.CONDITION)
    rows = settings.broadcast(estimates.rows, [name for name in axes if name not in conditions])
    rows = rows[rows["model"].isin(models)].dropna(subset=[*axes, "mean"])
    if rows.empty:
        raise ValueError(f"The model has no score over {' and '.join(axes)}.")
    reverse = "_r" if KNOWN_METRICS[estimates.metric].direction < 0 else ""
    if estimates.baseline is None:
        low, high = rows["mean"].min(), rows["mean"].max()
        if low == high and estimates.is_share:
            low, high = panels.within_0_and_1((low - 0.01, high + 0.01))
        norm = Normalize(low, high)
        colours, number = ScalarMappable(norm, f"viridis{reverse}"), "{:.3f}"
    else:
        norm = CenteredNorm(halfrange=rows["mean"].abs().max() or 0.01)
        colours, number = ScalarMappable(norm, f"RdBu{reverse}"), "{:+.3f}"
    grid = panels.grid(
        rows, axes, ax, by_model=True, single_size=_SINGLE_SIZE, panel_size=_PANEL_SIZE
    )
    for panel in grid.panels:
        i, j, shape = _frame(panel, axes)
        values = np.full(shape, np.nan)
        values[i, j] = panel.rows["mean"]
        edges = (np.arange(n + 1) - 0.5 for n in shape[::-1])
        panel.ax.pcolormesh(*edges, values, cmap=colours.cmap, norm=norm, **_mesh(shape))
        for row, column in zip(i, j, strict=True) if max(shape) <= _MOST_LABELS else ():
            text, behind = number.format(values[row, column]), colours.to_rgba(values[row, column])
            _number(panel.ax, column, row, text, behind, shape)
    label = estimates.label.replace("\n", " ")
    grid.figure.colorbar(colours, ax=[panel.ax for panel in grid.panels], label=label, shrink=0.8)
    grid.legend({}, estimates.caption)
    return grid.figure


def _frame(
    panel: panels.Panel, axes: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """Label a cell for each value, however they are spaced. Returns the rows' places and shape."""
    (j, across), (i, up) = (
        pd.factorize(panel.rows[name], sort=True, use_na_sentinel=False) for name in axes
    )
    for axis, values in ((panel.ax.xaxis, across), (panel.ax.yaxis, up)):
        places = range(0, len(values), -(-len(values) // _MOST_LABELS))
        axis.set_ticks(places, [f"{values[place]:g}" for place in places])
    panel.ax.tick_params(labelsize=9, length=0)
    panel.ax.spines[:].set_visible(False)
    x_label, y_label = (literal(settings.setting_of(name).axis) for name in axes)
    panel.ax.set_xlabel(x_label if panel.lowest else "")
    panel.ax.set_ylabel(y_label if panel.leftmost else "")
    return i, j, (len(up), len(across))


def _mesh(shape: tuple[int, int]) -> Style:
    return {"edgecolors": "white", "linewidth": 0.5} if max(shape) <= 30 else {"rasterized": True}


def _badge(style: Style) -> Style:
    """A model's marker as it shows on the model's own colour."""
    white = {"markerfacecolor": "white", "markeredgecolor": BLACK}
    return style | white | {"linestyle": "", "markersize": 1.3 * style["markersize"]}


def _number(
    ax: "Axes", x: float, y: float, text: str, behind: Iterable[float], shape: tuple[int, int]
) -> None:
    size = 8 if shape[1] <= 5 else 6
    ax.text(x, y, text, ha="center", va="center", fontsize=size, color=ink_on(behind))
