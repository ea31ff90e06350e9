"""An audit's figure: disagreement against distance from the boundary."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxnoise.core.shares import wilson
from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import BLACK, GREY, figure_and_axes, literal, model_style
from jaxnoise.plot.transitions import transition

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@for_print
def audit(table: "pd.DataFrame", *, ax: "Axes | None" = None) -> "Figure":
    """The share of labels that oppose their side of the boundary, in bins of distance from it.

    `table` is what `jn.audit` returned. Bars are 95% Wilson intervals. Lines show the share that
    the best noise model, `none` and `class-conditional` each expect in the same bins.

    An audit of more than two classes shows its estimated transition matrix instead.
    """
    attrs = getattr(table, "attrs", {})
    if "disagreement" not in attrs:
        raise ValueError("Pass the table that jn.audit returned; a copy from CSV lacks its attrs.")
    title = _title(attrs)
    if attrs["positive"] is None:
        figure = transition(attrs["transition"], labels=attrs["classes"], ax=ax)
        (ax or figure.axes[0]).set_title(title, fontsize="medium")
        return figure
    bins = attrs["disagreement"]
    distance, rows, observed = (
        np.array([one[key] for one in bins]) for key in ("distance", "rows", "observed")
    )
    figure, ax = figure_and_axes(ax)
    # Each side has its own curve, since the share can jump at the boundary.
    marks_best = not attrs.get("bent") and attrs.get("answer") != "no sign"
    gap = int((distance < 0).sum())
    for rank, record in enumerate(attrs["accounts"]):
        name = record["account"]
        if rank == 0 or name in ("none", "class-conditional"):
            expected = [one["expected"][name] for one in bins]
            ax.plot(
                *(np.insert(values, gap, np.nan) for values in (distance, expected)),
                label=f"expected by {name}" + " (best)" * (rank == 0 and marks_best),
                markersize=4,
                **model_style(record["model"]),
            )

    low, high = np.transpose([wilson(round(p * n), n) for p, n in zip(observed, rows, strict=True)])
    ax.vlines(distance, low, high, color=BLACK, linewidth=0.8)
    ax.plot(distance, observed, "o", color=BLACK, label="observed, with 95% interval")
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    negative, positive = (literal(attrs[key][:30]) for key in ("negative", "positive"))
    ax.set_xlabel(f"Out-of-fold distance from the boundary (SD)\n← {negative}      {positive} →")
    ax.set_ylabel("Share of labels that disagree")
    ax.set_title(title, fontsize="medium")
    ax.set_ylim(-0.02, 1.2 * ax.get_ylim()[1])  # room for the legend
    ax.legend(loc="upper center", ncols=2, fontsize="small", framealpha=1, edgecolor="none")
    return figure


def _title(attrs: Mapping[str, Any]) -> str:
    wrong = attrs.get("wrong", {})
    if attrs.get("checked") and wrong["high"] is not None:
        return "Wrong labels: about {estimate:,}, 95% interval {low:,} to {high:,}".format_map(
            wrong
        )
    if attrs.get("answer") == "noise":
        return f"Wrong labels: at least {wrong['low']:,}"
    if attrs.get("answer") == "no sign":
        return "No sign of noise at random"
    return "These data cannot tell noise from classes that overlap"
