"""The critical-difference diagram."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxnoise import stats
from jaxnoise.plot import panels
from jaxnoise.plot.estimates import drawn_metric, result_notes
from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import BLACK, AxesGrid, Style, literal, sized_styles
from jaxnoise.stats import captions, settings
from jaxnoise.stats.inference import LEVEL
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LINE, _LETTER = 0.22, 0.07  # inches


@for_print
def ranking(
    table: pd.DataFrame, *, metric: str = "accuracy", ax: "AxesGrid | None" = None
) -> "Figure":
    """Each model at its mean rank over the data sets.

    A study's `table` gives one overall ranking, as `jn.ranking(table, overall=True)` does. For a
    panel for each setting, pass `jn.ranking(table)`, or give an Axes for each as `ax`.

    A bar joins models of which no two differ at 5% by Wilcoxon's test with Holm's correction. If
    Friedman's test finds no difference, one bar joins them all.
    """
    if isinstance(table, pd.DataFrame) and "mean_rank" in table:
        ranks, caption = table, ["mean rank; 1 is best"]
    else:
        results = Results.of(table).after_last_epoch()
        metric = drawn_metric(results, metric)
        overall = np.size(np.asarray(ax)) == 1
        ranks = stats.ranking(results.to_frame(), metric=metric, overall=overall)
        pooled = " over all settings" if overall and _has_several_settings(results) else ""
        caption = [f"{KNOWN_METRICS[metric].label}: mean rank{pooled}; 1 is best"]
        caption += result_notes(results, metric)
    caption.insert(1, "a bar joins models that do not differ at 5% (Friedman; Wilcoxon-Holm)")
    # A lead on every one of n data sets has p = 2/2ⁿ, which Holm multiplies by the pairs.
    count = ranks["model"].nunique()
    needed = math.floor(math.log2(2 * math.comb(count, 2) / LEVEL)) + 1
    if ranks["datasets"].max() < needed:
        caption.insert(2, f"among {count} models, no pair can differ on under {needed} data sets")

    models = list(ranks["model"].unique())
    styles, names = sized_styles(models), captions.readable_names(models)
    margin = 0.6 + _LETTER * max(map(len, names.values()))
    width, height = 2 * margin + max(1.8, 0.3 * count), 1.1 + _LINE * count
    single_size = max(width, 5.2), height + 0.5
    grid = panels.grid(ranks, (), ax, single_size=single_size, panel_size=(width, height))
    for panel in grid.panels:
        best_first = panel.rows.sort_values("mean_rank")
        _diagram(panel.ax, best_first, styles=styles, names=names, margin=margin / width)
    grid.legend({}, caption)
    return grid.figure


def _has_several_settings(results: Results) -> bool:
    """Whether some model has more than one mean on a data set."""
    entries = settings.as_variants(results.cells[~results.group.duplicated()])
    return bool(entries.duplicated(["data", "model"]).any())


def cliques(ranks: pd.DataFrame) -> list[tuple[int, int]]:
    """The ends of each longest run of models, in order of rank, in which no two differ."""
    count = len(ranks)
    if ranks["friedman_p"].iloc[0] >= LEVEL:
        return [(0, count - 1)]
    differ = ranks[[f"holm_p_{model}" for model in ranks["model"]]].to_numpy(float) < LEVEL
    runs: list[tuple[int, int]] = []
    for first in range(count):
        last = max(k for k in range(first, count) if not differ[first : k + 1, first : k + 1].any())
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs


def _diagram(
    ax: "Axes",
    ranks: pd.DataFrame,
    *,
    styles: dict[str, Style],
    names: dict[str, str],
    margin: float,
) -> None:
    """`margin` is the share of the width, on each side, that the names take."""
    at, bars = ranks["mean_rank"].to_numpy(), cliques(ranks)
    count = max(len(ranks), math.ceil(at.max()))
    unit = (count - 1) / (1 - 2 * margin)  # the panel's width, in ranks
    top, left = 0.6 + 0.4 * len(bars), math.ceil(len(ranks) / 2)
    for place, (model, rank) in enumerate(zip(ranks["model"], at, strict=True)):
        style, side = styles[model], -1 if place < left else 1
        depth = top + 0.4 + (place if side < 0 else len(ranks) - 1 - place)
        end = (1 if side < 0 else count) + side * 0.02 * unit
        style = style | {"linestyle": "-", "linewidth": 1.1, "markevery": [0], "clip_on": False}
        ax.plot([rank, rank, end], [0, depth, depth], zorder=3, **style)
        name, align = f"{literal(names[model])}: {rank:.2f}", "right" if side < 0 else "left"
        ax.text(end + side * 0.01 * unit, depth, name, ha=align, va="center", fontsize=9)
    for level, (first, last) in enumerate(bars):
        ends = at[[first, last]] + 0.008 * unit * np.array([-1, 1])
        ax.plot(ends, [0.6 + 0.4 * level] * 2, color=BLACK, linewidth=3, zorder=4)

    ax.set(xlim=(1 - margin * unit, count + margin * unit), ylim=(top + left, 0), yticks=[])
    ax.set_xticks(range(1, count + 1))
    ax.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, labelsize=9)
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.spines["top"].set_bounds(1, count)
    sets, p = ranks["datasets"].iloc[0], ranks["friedman_p"].iloc[0]
    test = f"{sets} data sets" + (f", Friedman p = {p:.2g}" if np.isfinite(p) else "")
    ax.set_title("\n".join(filter(None, [ax.get_title(), test])), fontsize=10)
