"""Maps over two settings: which model wins, or how one scores."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxnoise.plot import panels, words
from jaxnoise.plot.estimates import Estimates, axis_sizes, check_axes, drawn_metric
from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import BLACK, AxesGrid, Style, distinct_styles, literal
from jaxnoise.stats import scores, settings
from jaxnoise.stats.inference import DECIMALS, LEVEL, t_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ALONE, _EACH = (5.6, 4.8), (3.2, 2.9)  # a panel's inches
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

    A cell is pale unless its winner leads every other model by a paired t-test at 5%. Other
    settings make the panels, as in `sweep`.

    Args:
        x, y: the settings' columns, such as `noise_pos` and `noise_neg`; by default the two that
            make the most cells. A noise under which they do not both vary is left out.
        model: map this model's metric instead. A table of one model needs no name.
        baseline: map paired differences from this model instead: `model`'s, or each other's.
    """
    metric = drawn_metric(table, metric, "sweep", "noise", "rate", "train_size")
    sizes = axis_sizes(settings.entries(table))
    check_axes(sizes, x=x, y=y)
    if not (axes := _axes(sizes, x, y)):
        raise ValueError(
            "A phase map needs two settings that vary under one noise, such as rates and "
            "train_size, or two keys of noise_grid."
        )
    mapped = (sizes[list(axes)] > 1).all(axis=1)
    table = table[table["noise"].isin(sizes.index[mapped])]
    notes = [literal(f"left out: {words.in_words('noise', n)}") for n in sizes.index[~mapped]]

    rows = settings.entries(table)
    rows["model"] = settings.contenders(rows, apart=axes)
    rows = rows.drop(columns=[key for key in settings.model_keys(rows) if key not in axes])
    if model is None and baseline is None and rows["model"].nunique() > 1:
        return _winners(rows, axes, metric, notes, ax)
    estimates = Estimates.of(table, metric, baseline, intervals=False)
    estimates = estimates.contending(axes).remarking(*notes)
    shown = estimates.rows
    if model is not None:
        shown = shown[shown["model"] == settings.contender(shown[["model"]], model, "model")]
    return _scores(estimates, shown, axes, scores.direction(metric), ax)


def has_phases(table: pd.DataFrame) -> bool:
    """Whether two of a sweep's settings vary under one noise."""
    return "noise" in table and bool(_axes(axis_sizes(settings.entries(table)), None, None))


def _axes(sizes: pd.DataFrame, x: str | None, y: str | None) -> tuple[str, ...]:
    crossed = sizes.where(sizes > 1, 0)
    cells = {
        (a, b): (crossed[a] * crossed[b]).max()
        for a, b in itertools.permutations(sizes, 2)
        if x in (None, a) and y in (None, b)
    }
    best = max(cells, key=cells.__getitem__)
    return best if cells[best] else ()


def _winners(
    rows: pd.DataFrame, axes: tuple[str, ...], metric: str, notes: list[str], ax: "AxesGrid | None"
) -> "Figure":
    from matplotlib.colors import to_rgba

    if repeated := settings.repeated_cells(rows):
        raise ValueError(repeated)
    styles = distinct_styles(rows["model"].unique())
    cells = _leaders(rows, metric)
    grid = panels.grid(cells, axes, ax, alone=_ALONE, each=_EACH)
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
        model: _badge(style) | {"linestyle": "-", "linewidth": 11, "solid_capstyle": "butt"}
        for model, style in styles.items()
        if model in winners
    }
    if cells["tied"].any():
        keys["an exact tie"] = {"color": _TIE, "linewidth": 11, "solid_capstyle": "butt"}
    caption = [
        f"{scores.NAMES[metric]}: the best of {len(styles)} models, and its mean",
        *words.over_repeats(rows, "pale: not ahead of all the others by a paired test at 5%"),
    ]
    grid.legend(keys, caption + words.warnings_of(rows, metric) + notes)
    return grid.figure


def _leaders(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each setting's best `model`, its `mean`, and whether it is `tied` or has a `clear` lead."""
    loose = settings.dials(rows) + settings.model_keys(rows)
    keys = settings.conditions(rows) + loose
    rows = rows.loc[np.isfinite(rows[metric]), [*keys, "model", "repeat", metric]]
    rows = settings.spread(rows, loose)
    rows["cell"] = settings.grouped(rows, keys).ngroup()
    merit = rows.pivot(index=["cell", "repeat"], columns="model", values=metric)
    merit = merit * scores.direction(metric)
    means = merit.groupby(level="cell").mean().round(DECIMALS)
    best = means.idxmax(axis=1)
    own = merit.columns.get_indexer(best[merit.index.get_level_values("cell")])
    leads = merit.rsub(merit.to_numpy()[np.arange(len(merit)), own], axis=0)
    beaten = [
        (t_test(leads[rival])["p"] < LEVEL) | (best == rival) | means[rival].isna()
        for rival in merit
    ]
    return (
        rows.drop_duplicates("cell")
        .set_index("cell")[keys]
        .assign(
            model=best,
            mean=means.max(axis=1) * scores.direction(metric),
            tied=means.eq(means.max(axis=1), axis=0).sum(axis=1) > 1,
            clear=np.all(beaten, axis=0),
        )
    )


def _scores(
    estimates: Estimates,
    rows: pd.DataFrame,
    axes: tuple[str, ...],
    direction: int,
    ax: "AxesGrid | None",
) -> "Figure":
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import CenteredNorm, Normalize

    # A model that lacks an axis is the same all along it.
    loose = [name for name in axes if name not in settings.conditions(rows)]
    everyone = settings.spread(estimates.rows, loose).dropna(subset=list(axes))
    rows = everyone[everyone["model"].isin(rows["model"]) & np.isfinite(everyone["mean"])]
    if rows.empty:
        raise ValueError(f"The model has no score over {' and '.join(axes)}.")
    reverse = "_r" * (direction < 0)
    if estimates.baseline is None:
        norm = Normalize(rows["mean"].min(), rows["mean"].max())
        colours, number = ScalarMappable(norm, f"viridis{reverse}"), "{:.3f}"
    else:
        norm = CenteredNorm(halfrange=rows["mean"].abs().max() or 0.01)
        colours, number = ScalarMappable(norm, f"RdBu{reverse}"), "{:+.3f}"
    grid = panels.grid(rows, axes, ax, by_model=True, alone=_ALONE, each=_EACH)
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
    panel.ax.set_xlabel(words.axis_label(axes[0]) if panel.lowest else "")
    panel.ax.set_ylabel(words.axis_label(axes[1]) if panel.leftmost else "")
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
    *colour, opacity = behind
    is_dark = opacity * (1 - np.dot(colour, [0.3, 0.59, 0.11])) > 0.5
    size, ink = (8 if shape[1] <= 5 else 6), ("white" if is_dark else BLACK)
    ax.text(x, y, text, ha="center", va="center", fontsize=size, color=ink)
