"""Estimates as curves over one setting, with their intervals as bands."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxnoise.plot import panels
from jaxnoise.plot.estimates import Estimates
from jaxnoise.plot.style import GREY, THEORY_LINES, THEORY_MARKS, AxesGrid, Style, literal
from jaxnoise.stats import captions, settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DASHES = (
    "-",
    (0, (5, 1.5)),
    (0, (1, 1)),
    (0, (5, 1, 1, 1)),
    (0, (2.5, 2.5)),
    (0, (5, 1, 1, 1, 1, 1)),
)
_MOST_MARKERS = 15


def curves(estimates: Estimates, x: str, lines: str | None, ax: "AxesGrid | None") -> "Figure":
    """A curve for each model and, if `lines` names a setting, for each of its values."""
    drawn = [x] if lines is None else [x, lines]
    estimates = estimates.as_variants(keeping=drawn)
    rows = estimates.rows
    styles, keys = _styles(estimates, lines)
    grid = panels.grid(rows, drawn, ax, share_y=True)
    for panel in grid.panels:
        ticks = np.unique((panel.rows if panel.rows[x].notna().any() else rows)[x].dropna())
        each = settings.grouped(panel.rows, ["model", *drawn[1:]])
        for place, ((model, *value), curve) in enumerate(each):
            style = styles[model, value[0] if value and pd.notna(value[0]) else None]
            if len(ticks) == 1:
                offset = (place + 0.5) / len(each) - 0.5
                _side_by_side(panel.ax, curve, at=ticks[0], offset=offset, style=style)
            else:
                _curve(panel.ax, curve, x=x, ticks=ticks, style=style, crowded=len(each) > 5)
        if estimates.baseline is not None:
            panel.ax.axhline(0, color="0.3", linewidth=0.8, zorder=1)
        _scale(panel.ax, x, ticks)
        panels.tidy(panel.ax, "both" if len(ticks) > 1 else "y")
        # A column of panels shares the label at the bottom only if its rates are of one kind.
        left = panel.ax.get_position().x0
        column = [one.rows["units"] for one in grid.panels if one.ax.get_position().x0 == left]
        if panel.lowest or pd.concat(column).nunique(dropna=False) > 1:
            label, units = literal(settings.setting_of(x).axis), panel.rows["units"].iloc[0]
            has_units = x == "rate" and pd.notna(units)
            panel.ax.set_xlabel(f"{label}\n(additive: in {units})" if has_units else label)
        if panel.leftmost:
            panel.ax.set_ylabel(estimates.label)
    if estimates.is_share:  # only now, since fixing one panel's limits fixes its neighbours'
        for panel in grid.panels:
            panel.ax.set_ylim(panels.within_0_and_1(panel.ax.get_ylim()))
    looks = THEORY_LINES if rows[x].nunique() > 1 else THEORY_MARKS
    keys |= {stage: {"color": GREY} | looks[stage] for stage in estimates.theory}
    grid.legend(keys, estimates.caption)
    return grid.figure


def _styles(
    estimates: Estimates, lines: str | None
) -> tuple[dict[tuple[str, float | None], Style], dict[str, Style]]:
    """The style of each model at each value of `lines`, or at none; and the legend's keys."""
    from matplotlib import colormaps

    names = estimates.names
    of_model = {model: estimates.styles[model] for model in names}
    # A forecast takes the dashes for itself, and so do the values of `lines`.
    solid = {"linestyle": "-"} if estimates.theory else {}
    marker_only = {"linestyle": ""} if estimates.theory or lines is not None else {}
    styles: dict[tuple[str, float | None], Style] = {
        (model, None): style | solid for model, style in of_model.items()
    }
    keys = {names[model]: style | marker_only for model, style in of_model.items()}
    if lines is None:
        return styles, keys

    values, grey = np.unique(estimates.rows[lines].dropna()), {"color": GREY}
    # One model leaves colour free to show the value. Several need it themselves.
    if len(names) == 1:
        shades = colormaps["viridis"](np.linspace(0, 0.85, len(values)))
        looks = [{"color": tuple(shade), "linestyle": "-"} for shade in shades]
        keys = {name: style | grey for name, style in keys.items()}
    elif len(values) <= len(_DASHES):
        looks = [{"linestyle": dash} for dash in _DASHES[: len(values)]]
    else:
        raise ValueError(
            f"Several models can share a panel at up to {len(_DASHES)} values of {lines}, not "
            f"{len(values)}. Plot one model, or fewer values."
        )
    for value, look in zip(values, looks, strict=True):
        styles |= {(model, value): style | look for model, style in of_model.items()}
        keys[captions.setting_in_words(lines, value)] = grey | look
    return styles, keys


def _curve(
    ax: "Axes", curve: pd.DataFrame, *, x: str, ticks: np.ndarray, style: Style, crowded: bool
) -> None:
    curve = curve.sort_values(x)
    if curve[x].isna().all():
        # The model has no such setting, so its score is a level, with one marker to name it.
        curve = curve.iloc[[0, 0]].assign(**{x: ticks[[0, -1]]})
        style = style | {"markevery": [1]}
    elif len(curve) > _MOST_MARKERS:
        style = style | {"markevery": len(curve) // 8}
    at, mean, low, high = (curve[name].to_numpy(float) for name in (x, "mean", "low", "high"))
    for stage in curve.columns.intersection(THEORY_LINES):
        look: Style = style | {"marker": ""} | THEORY_LINES[stage]
        ax.plot(at, curve[stage].to_numpy(float), **look)
    if "limit" in curve:
        style = style | {"linestyle": ""}
    ax.plot(at, mean, linewidth=1.5, clip_on=False, **style)
    if len(curve) > 1:
        opacity = 0.05 if crowded else 0.15
        ax.fill_between(at, low, high, color=style["color"], alpha=opacity, linewidth=0)
    # A point with no neighbour has no band.
    has_mean = np.pad(np.isfinite(mean), 1)
    if (alone := has_mean[1:-1] & ~has_mean[:-2] & ~has_mean[2:]).any():
        ax.vlines(at[alone], low[alone], high[alone], color=style["color"])


def _side_by_side(
    ax: "Axes", point: pd.DataFrame, *, at: float, offset: float, style: Style
) -> None:
    """A panel with one value sets its models side by side, or each would hide the last."""
    from matplotlib.transforms import AffineDeltaTransform, ScaledTranslation

    mean, low, high = point[["mean", "low", "high"]].to_numpy(float)[0]
    panel_widths = AffineDeltaTransform(ax.transAxes)  # type: ignore[arg-type]
    shifted = ax.transData + ScaledTranslation(0.6 * offset, 0, panel_widths)
    ax.plot([at], [mean], transform=shifted, clip_on=False, **style)
    ax.plot([at, at], [low, high], transform=shifted, color=style["color"], linewidth=1.5)
    ax.update_datalim([(at, y) for y in (mean, low, high)])
    for stage, value in point.filter(THEORY_MARKS).iloc[0].dropna().items():
        ax.plot([at], [value], transform=shifted, color=style["color"], **THEORY_MARKS[stage])
        ax.update_datalim([(at, value)])
    ax.autoscale()


def _scale(ax: "Axes", x: str, ticks: np.ndarray) -> None:
    from matplotlib.ticker import NullLocator

    positive = ticks[ticks > 0]
    spans_a_decade = len(positive) > 1 and positive[-1] / positive[0] >= 10
    if settings.setting_of(x).scale == "log" and spans_a_decade:
        if ticks[0] > 0:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])))
        ax.xaxis.set_minor_locator(NullLocator())
        if x == "train_size":
            ax.xaxis.set_major_formatter("{x:,.0f}")
    # The values themselves are the best ticks, if they are few and far enough apart.
    places = ax.xaxis.get_transform().transform(ticks)
    if (np.diff(places) >= 0.14 * np.ptp(places)).all():
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
