"""Training curves: what a model gains on clean rows, and what it memorises of the noise."""

from typing import TYPE_CHECKING

import pandas as pd

from jaxnoise.core.columns import OF_TRAINING
from jaxnoise.plot import panels
from jaxnoise.plot.curves import curves
from jaxnoise.plot.estimates import Estimates, drawn_metric
from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import AxesGrid, figure_and_grid
from jaxnoise.stats.results import Kind, Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 12


@for_print
def history(
    table: pd.DataFrame, *, metric: str = "accuracy", ax: "AxesGrid | None" = None
) -> "Figure":
    """A sweep with `history=True`, over its epochs, with a column for each setting.

    The rows show the test `metric`, the accuracy on the noisy training labels and, if any labels
    were flipped, the share of those that is memorized. `ax` is such a grid of Axes.
    """
    results = Results.of(table, Kind.HISTORY)
    shown = [drawn_metric(results, metric), *OF_TRAINING]
    each = [Estimates.of(results, name) for name in shown if results.column(name).notna().any()]
    drawn = each[0].as_variants()
    columns = len(panels.split(drawn.rows, ["epoch"])[0])
    if columns > _MOST_COLUMNS:
        raise ValueError(
            f"This history has {columns} settings; the limit is {_MOST_COLUMNS}. Plot some of them."
        )
    size = max(6, 0.8 + 3.1 * columns), 0.9 + 2.1 * len(each)
    figure, axes = figure_and_grid(ax, rows=len(each), columns=columns, size=size, sharey="row")
    axes = axes.reshape(len(each), columns)
    for row, estimates in zip(axes, each, strict=True):
        curves(estimates, "epoch", None, row)
        row[0].get_legend().remove()
    for panel in axes[1:].flat:
        panel.set_title("")
        panel.set_xlim(axes[0, 0].get_xlim())  # where nothing is flipped, a panel is empty
    for panel in axes[:-1].flat:
        panel.set_xlabel("")
    keys = {name: drawn.styles[model] for model, name in drawn.names.items()}
    panels.legend(figure if ax is None else axes[0, 0], keys, drawn.caption)
    return figure
