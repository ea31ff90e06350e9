"""Figures of a sweep's or a comparison's table: means or differences, with 95% intervals."""

from typing import TYPE_CHECKING

import pandas as pd

from jaxnoise.plot.curves import curves
from jaxnoise.plot.dots import dots
from jaxnoise.plot.estimates import Estimates, axis_sizes, check_axes, drawn_metric
from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import AxesGrid
from jaxnoise.stats.costs import asks_for_ranking
from jaxnoise.stats.results import Kind, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@for_print
def sweep(
    table: pd.DataFrame,
    *,
    metric: str = "accuracy",
    baseline: str | None = None,
    x: str | None = None,
    lines: str | None = None,
    forecast: pd.DataFrame | None = None,
    ax: "AxesGrid | None" = None,
) -> "Figure":
    """A line for each model, with its 95% interval as a band. If no setting varies, a dot.

    A sweep that noised one column at a time shows `jn.column_costs`, unless you choose an axis
    or a baseline.

    Args:
        metric: a study that was not asked for accuracy shows its first metric instead.
        baseline: draw each model's paired difference from this one, as in `jn.contrast`.
        x: the setting on the x axis; by default the one with the most values. A model's options
            that are not on it are part of its name.
        lines: a setting whose values share a panel, such as `rate` for learning curves.
        forecast: `jn.forecast`'s table for the same arguments. Its limit and forecast become the
            lines, and the sweep's means the points. Such a table can also be drawn alone.
        ax: an Axes for each panel. The panels have a row for each data set, and a column for each
            noise and each value of any other setting.
    """
    results = Results.of(table, Kind.SWEEP)
    if results.kind is Kind.FORECAST and forecast is not None:
        raise ValueError("Give the sweep's table first, and the forecast's as forecast=.")
    estimates = Estimates.of(results, drawn_metric(results, metric), baseline)
    if results.kind is Kind.FORECAST:
        estimates = estimates.with_forecast(results, results)
        estimates = estimates.with_notes("the points are forecast, not simulated")
    elif forecast is not None:
        estimates = estimates.with_forecast(results, Results.of(forecast, Kind.FORECAST))
        estimates = estimates.with_notes("the points are simulated")
    elif asks_for_ranking(results) and (x, lines, baseline) == (None, None, None):
        estimates = estimates.of_columns()
    sizes = axis_sizes(estimates.rows)
    check_axes(sizes, x=x, lines=lines)
    most = sizes.max().drop([lines], errors="ignore")
    if x is None and most.max() > 1:
        x = most.idxmax()
    if x != "rate":
        units = estimates.rows["units"].dropna().unique()
        estimates = estimates.with_notes(*(f"additive noise is in {one}" for one in units))
    return dots(estimates, ax) if x is None else curves(estimates, x, lines, ax)


@for_print
def compare(
    table: pd.DataFrame,
    *,
    metric: str = "accuracy",
    baseline: str | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """A dot for each model on each data set, with its corrected 95% interval.

    With a `baseline`, the dots are differences from it.
    """
    results = Results.of(table, Kind.COMPARISON)
    return dots(Estimates.of(results, drawn_metric(results, metric), baseline), ax)
