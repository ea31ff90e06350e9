"""A study's figure as a grid of panels, with one legend and caption."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxnoise.plot import words
from jaxnoise.plot.style import AxesGrid, Style, figure_and_grid, literal
from jaxnoise.stats import settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 64
CAPTION_LINE, _WIDE = 0.15, 4  # inches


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


@dataclass(frozen=True)
class Grid:
    figure: "Figure"
    panels: list[Panel]
    is_ours: bool  # or the user gave the axes

    def legend(self, keys: Mapping[str, Style], caption: Sequence[str]) -> None:
        legend(self.figure if self.is_ours else self.panels[0].ax, keys, caption)


def split(
    rows: pd.DataFrame, drawn: Sequence[str], by_model: bool = False
) -> tuple[list[Part], str]:
    """A part for each combination of the settings that are not `drawn`, and what all share.

    A model that lacks one of the settings, such as β, appears under all of its values.
    """
    dials = [name for name in settings.dials(rows) if name not in drawn]
    keys = [name for name in settings.conditions(rows) if name not in drawn] + dials
    keys += ["model"] if by_model else []
    rows = settings.spread(rows, dials)
    chosen = settings.aligned(rows)
    # The count of training rows is worth a title only where it was varied.
    keys = [key for key in keys if key != "train_size" or chosen[key].nunique() > 1]
    part = settings.grouped(chosen, keys).ngroup()
    column = settings.grouped(chosen, [key for key in keys if key != "data"]).ngroup()
    groups = rows.groupby(part)
    named = groups[keys].first().where(groups[keys].nunique() == 1)
    varying = settings.varying(named, keys)
    parts = [
        Part(own, words.title(named.loc[index, varying]), column[own.index[0]])
        for index, own in groups
    ]
    return parts, words.title(named.iloc[0].drop(varying))


def grid(
    rows: pd.DataFrame,
    drawn: Sequence[str],
    ax: "AxesGrid | None",
    *,
    alone: tuple[float, float] = (6.0, 4.25),
    each: tuple[float, float] = (3.2, 2.6),
    share_y: bool = False,
    by_model: bool = False,
) -> Grid:
    """Titled panels: a row for each data set, and a column for each noise or other setting.

    If only one of the two varies, the panels wrap. `alone` and `each` are a panel's inches.
    """
    parts, heading = split(rows, drawn, by_model)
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
            width = min(width, 2) if each[0] > _WIDE else width
            line, column = np.divmod(np.arange(count), width)
        height = line.max() + 1
        size = alone if count == 1 else (0.6 + each[0] * width, 1.05 + each[1] * height)
        shared: bool | Literal["row"] = share_y and ("row" if crossed else one_data)
        figure, found = figure_and_grid(None, rows=height, columns=width, size=size, sharey=shared)
        axes = found[line * width + column]
        for spare in np.delete(found, line * width + column):
            spare.remove()
        if count > 1:
            figure.suptitle(heading, fontsize=11)

    panels, has_heading = [], ax is None and count > 1
    for panel, part, i, j in zip(axes, parts, line, column, strict=True):
        panel.set_title(words.join("" if has_heading else heading, part.title), fontsize=10)
        panels.append(
            Panel(panel, part.rows, j == column[line == i].min(), i == line[column == j].max())
        )
    return Grid(figure, panels, ax is None)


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


def tidy(ax: "Axes", lines: Literal["both", "x", "y"]) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=lines, color="0.88", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.tick_params(labelsize=9)
