"""Estimates as dots, where no setting makes an axis."""

from typing import TYPE_CHECKING

from jaxnoise.plot import panels
from jaxnoise.plot.estimates import Estimates
from jaxnoise.plot.style import GREY, THEORY_MARKS, AxesGrid, Style, figure_and_axes, literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def dots(estimates: Estimates, ax: "AxesGrid | None") -> "Figure":
    """A band for each setting, with a dot for each model. With one band, the axis names them."""
    estimates = estimates.as_variants()
    parts, heading = panels.split(estimates.rows, drawn=())
    names = estimates.names
    styles: dict[str, Style] = {m: estimates.styles[m] | {"linestyle": ""} for m in names}
    models, several = list(names), len(parts) > 1
    band = 0.12 + 0.1 * len(models) if several else 0.32 * len(models)
    below = 0.4 if several else panels.CAPTION_LINE * len(estimates.caption)
    figure, panel = figure_and_axes(ax, size=(6.8, 1.45 + below + band * len(parts)))
    for index, part in enumerate(parts):
        for _, row in part.rows.iterrows():
            style, place = styles[row["model"]], float(models.index(row["model"]))
            place = index + (place + 1) / (len(models) + 1) - 0.5 if several else place
            panel.plot([row["low"], row["high"]], [place, place], color=style["color"], linewidth=2)
            panel.plot(row["mean"], place, clip_on=False, **style)
            for stage in estimates.theory:
                panel.plot(row[stage], place, color=style["color"], **THEORY_MARKS[stage])
        if index % 2:
            panel.axhspan(index - 0.5, index + 0.5, color="0.95", linewidth=0, zorder=0)
    if estimates.baseline is not None:
        panel.axvline(0, color="0.3", linewidth=0.8, zorder=1)
    if estimates.is_share:
        panel.set_xlim(panels.within_0_and_1(panel.get_xlim()))
    labels = [part.title for part in parts] if several else list(map(literal, names.values()))
    panel.set_yticks(range(len(labels)), labels)
    panel.tick_params(axis="y", length=0)
    panel.set_ylim(len(labels) - 0.5, -0.5)
    panel.set_title(heading, fontsize=11)
    panels.tidy(panel, "x")

    label = estimates.label.replace("\n", " ")
    keys = {names[model]: style for model, style in styles.items()} if several else {}
    keys |= {stage: {"color": GREY} | THEORY_MARKS[stage] for stage in estimates.theory}
    if keys:
        panel.set_xlabel(label)
        panels.legend(figure if ax is None else panel, keys, estimates.caption)
    else:
        panel.set_xlabel("\n".join([label, *estimates.caption]), fontsize=9)
    return figure
