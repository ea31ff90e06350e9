"""A transition matrix as a heat map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxnoise.plot.printing import for_print
from jaxnoise.plot.style import Style, figure_and_axes, ink_on, literal

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from jaxnoise.noise.transitions import Transition

_MOST_NUMBERED, _MOST_NAMED = 12, 40  # classes
_LONGEST_NAME = 24


@for_print
def transition(
    matrix: "ArrayLike | pd.DataFrame | Transition",
    *,
    labels: Sequence[object] | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """The chance of each observed label, a column, given the true class, a row.

    `matrix` is an array, a DataFrame with the classes as its columns, or a `jn.noise.Transition`.
    `labels` names the classes. The colours span the flips alone, not the much larger diagonal.
    """
    import matplotlib

    from jaxnoise.noise.transitions import Transition

    if isinstance(matrix, Transition):
        matrix, labels = matrix.matrix, matrix.labels if labels is None else labels
    named = Transition(matrix, labels=labels)
    chances, size = np.asarray(named.matrix), len(named.matrix)
    flips = np.ma.masked_array(chances, np.eye(size, dtype=bool))
    highest = max(float(flips.max()), 0.01)

    side = min(3.2 + 0.3 * size, 8.5)
    figure, ax = figure_and_axes(ax, size=(side + 1.2, side))
    colours = matplotlib.colormaps["Blues"].with_extremes(bad="0.85")
    image = ax.imshow(
        flips, cmap=colours, vmin=0, vmax=highest, interpolation="none", aspect="auto"
    )
    figure.colorbar(image, ax=ax, shrink=0.7, label="Chance of this flip")
    behind = image.to_rgba(flips)
    for (row, column), chance in np.ndenumerate(chances) if size <= _MOST_NUMBERED else ():
        if chance >= 0.005 or row == column:
            colour = ink_on(behind[row, column])
            text = f"{chance:.2f}".removeprefix("0")
            ax.text(column, row, text, ha="center", va="center", color=colour, size="small")

    shown = range(0, size, -(-size // _MOST_NAMED))
    names = [literal(str((named.labels or range(size))[k])[:_LONGEST_NAME]) for k in shown]
    slant: Style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(shown, names, size="small", **slant if max(map(len, names)) > 1 else {})
    ax.set_yticks(shown, names, size="small")
    ax.set(xlabel="Observed label", ylabel="True class")
    return figure
