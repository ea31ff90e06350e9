"""A study's figure as a grid of panels, with one legend and caption."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxnoise.plot.style import AxesGrid, Style, figure_and_grid, literal
from jaxnoise.stats import captions, settings
from jaxnoise.stats.settings import CONDITION, HYPERPARAMETER

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 64
CAPTION_LINE = 0.15  # inches
_WIDE_PANEL = 4  # inches; at most two such panels stand side by side
_TITLE_WIDTH = 42  # letters


class Part(NamedTuple):
    """The rows of one combination of settings."""

    rows: pd.DataFrame
    title: str
    column: int  # parts that differ only in their data share one


class Panel(NamedTuple):
    ax: "Axes"
    rows: pd.DataFrame
    leftmost: bool
    lowest: bool


@dataclass(frozen=True, kw_only=True)
class Grid:
    figure: "Figure"
    panels: list[Panel]
    owns_figure: bool  # or else the user gave the axes

    def legend(self, keys: Mapping[str, Style], caption: Sequence[str]) -> None:
        legend(self.figure if self.owns_figure else self.panels[0].ax, keys, caption)


def split(
    rows: pd.DataFrame, drawn: Sequence[str], *, by_model: bool = False
) -> tuple[list[Part], str]:
    """A part for each combination of the settings that are not `drawn`, and what all share.

    A model that lacks one of the settings, such as β, appears under all of its values.
    """
    optional = [name for name in settings.columns(rows, HYPERPARAMETER) if name not in drawn]
    keys = [name for name in settings.columns(rows, CONDITION) if name not in drawn] + optional
    keys += ["model"] if by_model else []
    rows = settings.broadcast(rows, optional)
    asked_for = settings.without_derived(rows)
    # The count of training rows is worth a title only where it was varied.
    keys = [key for key in keys if key != "train_size" or asked_for[key].nunique() > 1]
    part = settings.grouped(asked_for, keys).ngroup()
    column = settings.grouped(asked_for, [key for key in keys if key != "data"]).ngroup()
    groups = rows.groupby(part)
    named = groups[keys].first().where(groups[keys].nunique() == 1)
    varying = settings.varying(named, keys)
    parts = [
        Part(rows=own, title=_title(named.loc[index, varying]), column=column[own.index[0]])
        for index, own in groups
    ]
    return parts, _title(named.iloc[0].drop(varying))


def _title(setting: pd.Series) -> str:
    phrases = (captions.setting_in_words(name, value) for name, value in setting.dropna().items())
    return _joined(*map(literal, phrases))


def _joined(*phrases: str) -> str:
    """The phrases with commas between, on as few lines of a title as they allow."""
    lines: list[str] = []
    for phrase in filter(None, phrases):
        # A long name's options go on a line of their own.
        is_long = len(phrase) > _TITLE_WIDTH
        start, *options = phrase.replace(" (", "\n(", 1).split("\n", 1) if is_long else [phrase]
        if lines and len(lines[-1]) + 2 + len(start) <= _TITLE_WIDTH:
            lines[-1] += f", {start}"
        else:
            lines.append(start)
        lines += options
    return "\n".join(lines)


def grid(
    rows: pd.DataFrame,
    drawn: Sequence[str],
    ax: "AxesGrid | None",
    *,
    single_size: tuple[float, float] = (6.0, 4.25),
    panel_size: tuple[float, float] = (3.2, 2.6),
    share_y: bool = False,
    by_model: bool = False,
) -> Grid:
    """Titled panels: a row for each data set, and a column for each noise or other setting.

    If only one of the two varies, the panels wrap. `panel_size` is each one's inches, and
    `single_size` those of a figure with only one.
    """
    parts, heading = split(rows, drawn, by_model=by_model)
    count = len(parts)
    if count > MAX_PANELS:
        raise ValueError(
            f"This table needs {count} panels; the limit is {MAX_PANELS}. Plot some of its rows."
        )
    line = pd.factorize(pd.Series([part.rows.iloc[0].get("data") for part in parts], dtype=str))[0]
    column = np.array([part.column for part in parts])
    line, one_data = line.clip(0), line.max() <= 0
    if ax is not None:
        given = np.asarray(ax)
        width = given.shape[1] if given.ndim == 2 else count
        order = np.lexsort([column, line]).argsort()
        line, column = np.divmod(order, width)
        figure, found = figure_and_grid(ax, columns=count)
        axes = found[order]
    else:
        if crossed := not one_data and column.max() > 0:
            width = column.max() + 1
        else:
            width = count if count <= 3 else math.ceil(math.sqrt(count))
            width = min(width, 2) if panel_size[0] > _WIDE_PANEL else width
            line, column = np.divmod(np.arange(count), width)
        height = line.max() + 1
        size = 0.6 + panel_size[0] * width, 1.05 + panel_size[1] * height
        size = single_size if count == 1 else size
        shared: bool | Literal["row"] = share_y and ("row" if crossed else one_data)
        figure, found = figure_and_grid(None, rows=height, columns=width, size=size, sharey=shared)
        axes = found[line * width + column]
        for spare in np.delete(found, line * width + column):
            spare.remove()
        if count > 1:
            figure.suptitle(heading, fontsize=11)

    panels, has_heading = [], ax is None and count > 1
    for panel, part, i, j in zip(axes, parts, line, column, strict=True):
        panel.set_title(_joined("" if has_heading else heading, part.title), fontsize=10)
        leftmost, lowest = j == column[line == i].min(), i == line[column == j].max()
        panels.append(Panel(ax=panel, rows=part.rows, leftmost=leftmost, lowest=lowest))
    return Grid(figure=figure, panels=panels, owns_figure=ax is None)


def legend(owner: "Figure | Axes", keys: Mapping[str, Style], caption: Sequence[str]) -> None:
    """Below a figure of our own, which grows to hold it, or inside the user's axes."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    labels = [literal(name) for name in keys]
    handles = [Line2D([], [], **style) for style in keys.values()]
    options: Style = {"fontsize": 9, "title_fontsize": 8, "handlelength": 2.6}
    if isinstance(owner, Figure):
        widest = max(map(len, labels), default=0)
        lines = math.ceil(len(keys) / max(1, int(owner.get_figwidth() / (0.7 + 0.065 * widest))))
        owner.set_figheight(owner.get_figheight() + 0.2 * (lines - 1) + CAPTION_LINE * len(caption))
        if not keys:
            owner.supxlabel("\n".join(caption), fontsize=8)
            return
        options |= {"loc": "outside lower center", "ncols": math.ceil(len(keys) / lines)}
    elif not keys:
        owner.set_xlabel("\n".join([owner.get_xlabel(), *caption]).strip(), fontsize=8)
        return
    box = owner.legend(handles, labels, title="\n".join(caption), frameon=False, **options)
    box.get_title().set_multialignment("center")


def within_0_and_1(limits: tuple[float, float]) -> tuple[float, float]:
    """An axis of shares, which neither a margin nor an interval may stretch any further."""
    return max(limits[0], 0), min(limits[1], 1)


def tidy(ax: "Axes", lines: Literal["both", "x", "y"]) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=lines, color="0.88", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.tick_params(labelsize=9)
