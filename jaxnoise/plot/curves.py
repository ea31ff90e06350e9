"""Estimates as curves over one setting, with their intervals as bands."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxnoise.plot import panels, words
from jaxnoise.plot.estimates import Estimates
from jaxnoise.plot.style import GREY, THEORY_LINES, THEORY_MARKS, AxesGrid, Style
from jaxnoise.stats import settings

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
    estimates = estimates.contending(drawn)
    rows = estimates.rows
    styles, keys = _styles(estimates, lines)
    grid = panels.grid(rows, drawn, ax, share_y=True)
    for panel in grid.panels:
        ticks = np.unique((panel.rows if panel.rows[x].notna().any() else rows)[x].dropna())
        each = settings.grouped(panel.rows, ["model", *drawn[1:]])
        for place, ((model, *value), curve) in enumerate(each):
            style = styles[model, value[0] if value and pd.notna(value[0]) else None]
            if len(ticks) == 1:
                _beside(panel.ax, curve, ticks[0], (place + 0.5) / len(each) - 0.5, style)
            else:
                _curve(panel.ax, curve.sort_values(x), x, ticks, style, len(each))
        if estimates.baseline is not None:
            panel.ax.axhline(0, color="0.3", linewidth=0.8, zorder=1)
        _scale(panel.ax, x, ticks)
        panels.tidy(panel.ax, "both" if len(ticks) > 1 else "y")
        # Panels share the label at the bottom only if their rates are of one kind.
        if panel.lowest or rows["units"].nunique(dropna=False) > 1:
            panel.ax.set_xlabel(words.axis_label(x, panel.rows["units"].iloc[0]))
        if panel.leftmost:
            panel.ax.set_ylabel(estimates.label)
    looks = THEORY_LINES if rows[x].nunique() > 1 else THEORY_MARKS
    keys |= {stage: {"color": GREY} | looks[stage] for stage in estimates.theory}
    grid.legend(keys, estimates.caption)
    return grid.figure


def _styles(
    estimates: Estimates, lines: str | None
) -> tuple[dict[tuple[str, float | None], Style], dict[str, Style]]:
    """The style of each model at each value of `lines`, or at none; and the legend's keys."""
    from matplotlib import colormaps

    keys = {model: estimates.styles[model] for model in estimates.rows["model"].unique()}
    styles: dict[tuple[str, float | None], Style] = {(m, None): s for m, s in keys.items()}
    if estimates.theory:  # which takes the lines, and leaves a model its points
        styles = {key: style | {"linestyle": "-"} for key, style in styles.items()}
        keys = {model: style | {"linestyle": ""} for model, style in keys.items()}
    if lines is None:
        return styles, keys
    values = np.unique(estimates.rows[lines].dropna())
    # One model leaves colour free to show the value. Several need it themselves.
    if len(keys) == 1:
        shades = colormaps["viridis"](np.linspace(0, 0.85, len(values)))
        looks = [{"color": tuple(shade), "linestyle": "-"} for shade in shades]
    elif len(values) <= len(_DASHES):
        looks = [{"linestyle": dash} for dash in _DASHES[: len(values)]]
    else:
        raise ValueError(
            f"Several models can share a panel at up to {len(_DASHES)} values of {lines}, not "
            f"{len(values)}. Plot one model, or fewer values."
        )
    by_value = dict(zip(values, looks, strict=True))
    styles |= {(m, v): style | look for m, style in keys.items() for v, look in by_value.items()}
    grey = {"color": GREY}
    keys = {m: s | {"linestyle": ""} | (grey if len(keys) == 1 else {}) for m, s in keys.items()}
    return styles, keys | {words.in_words(lines, v): grey | look for v, look in by_value.items()}


def _curve(
    ax: "Axes", curve: pd.DataFrame, x: str, ticks: np.ndarray, style: Style, among: int
) -> None:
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
    ax.plot(at, mean, linewidth=1.5, **style)
    if len(curve) > 1:
        faint = 0.18 if among <= 5 else 0.1
        ax.fill_between(at, low, high, color=style["color"], alpha=faint, linewidth=0)
    else:
        ax.vlines(at, low, high, color=style["color"])


def _beside(ax: "Axes", point: pd.DataFrame, at: float, offset: float, style: Style) -> None:
    """A panel with one value sets its models side by side, or each would hide the last."""
    from matplotlib.transforms import ScaledTranslation

    mean, low, high = point[["mean", "low", "high"]].to_numpy(float)[0]
    shifted = ax.transData + ScaledTranslation(1.6 * offset, 0, ax.figure.dpi_scale_trans)
    ax.plot([at], [mean], transform=shifted, **style)
    ax.plot([at, at], [low, high], transform=shifted, color=style["color"], linewidth=1.5)
    ax.update_datalim([(at, y) for y in (mean, low, high)])
    for stage, value in point.filter(THEORY_MARKS).iloc[0].dropna().items():
        ax.plot([at], [value], transform=shifted, color=style["color"], **THEORY_MARKS[stage])
        ax.update_datalim([(at, value)])
    ax.autoscale()


def _scale(ax: "Axes", x: str, ticks: np.ndarray) -> None:
    from matplotlib.ticker import NullLocator

    positive = ticks[ticks > 0]
    is_linear = x in ("rate", "epoch", "misstate") or x.startswith("noise_")
    if not is_linear and len(positive) > 1 and positive[-1] / positive[0] >= 10:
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
