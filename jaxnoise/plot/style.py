"""What every figure shares: a model's look, users' text, and where the axes come from."""

import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from jaxnoise.core.tables import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, then some of Paul Tol's: both sets suit colour-blind readers.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, INDIGO, WINE = "#CC79A7", "#56B4E9", "#332288", "#882255"
OLIVE, GREY, BLACK = "#999933", "#777777", "#000000"

Style = dict[str, Any]  # keywords of a matplotlib call, most often `Axes.plot`
AxesGrid: TypeAlias = "Axes | Sequence[AxesGrid] | np.ndarray"  # an Axes for each panel

# Any two of these can be told apart in print. A tuple is a star: its points, 1, and its angle.
_COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, INDIGO, SKY, OLIVE, WINE, BLACK, GREY)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "d", (4, 1, 0), (6, 1, 0))
MOST_DISTINCT = len(_COLOURS)
_SPARE_LINES = ((0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 2)))

# Relatives share a colour. The marker is each model's own, so that print needs no colour.
_STYLES: dict[str, tuple[str, str | tuple[int, int, int], str]] = {
    "zero-one": (BLACK, (5, 1, 180), "-"),
    "squared": (PINK, "s", "-"),
    "corrected-squared": (PINK, "P", "--"),
    "logistic": (BLUE, "o", "-"),
    "asym-logistic": (BLUE, "X", "--"),
    "probit": (GREEN, "D", "-"),
    "asym-probit": (GREEN, "d", "--"),
    "gaussian": (ORANGE, "^", "-"),
    "asym-gaussian": (ORANGE, "v", "--"),
    "laplace": (RED, ">", "-"),
    "asym-laplace": (RED, "<", "--"),
    "hinge": (INDIGO, "p", "-."),
    "squared-hinge": (INDIGO, "h", ":"),
    "barrier-hinge": (INDIGO, "H", "--"),
    "unhinged": (GREY, (4, 1, 45), "-."),
    "sigmoid": (OLIVE, (4, 1, 0), "-."),
    "gce": (OLIVE, (6, 1, 0), ":"),
    "sce": (RED, (7, 1, 180), ":"),
    "nce-rce": (GREEN, (9, 1, 0), ":"),
    "agce": (OLIVE, (7, 0, 0), "--"),
    "ramp": (ORANGE, (5, 0, 180), "-."),
    "savage": (GREEN, (6, 1, 30), "-."),
    "unbiased-logistic": (SKY, (8, 1, 0), "-."),
    "weighted-logistic": (SKY, "8", ":"),
    "forward-logistic": (WINE, "*", "-."),
    "flip-logistic": (WINE, (7, 1, 0), ":"),
    "auto-logistic": (WINE, (5, 1, 36), "--"),
}


# How a sweep's figure draws the theory, along a setting and where there is none.
THEORY_LINES: dict[str, Style] = {
    "forecast": {"linewidth": 1.5},
    "limit": {"linewidth": 1.2, "linestyle": ":"},
}
THEORY_MARKS: dict[str, Style] = {
    "forecast": {"marker": "x", "markersize": 9, "linestyle": ""},
    "limit": {"marker": "o", "markersize": 11, "linestyle": "", "fillstyle": "none"},
}


def model_style(name: str) -> Style:
    """A model's `color`, `marker` and `linestyle` for `Axes.plot`, the same in every process.

    A figure gives it others only where a model listed before it has taken them.
    """
    style: tuple[object, ...] | None = _STYLES.get(name)
    if style is None:
        code = zlib.crc32(str(name).encode(errors="replace"))  # `hash` differs between processes
        spares = (_COLOURS[:-2], _MARKERS, _SPARE_LINES)  # black and grey look like axes and ties
        style = tuple(choices[code % len(choices)] for choices in spares)
    return dict(zip(("color", "marker", "linestyle"), style, strict=True))


def distinct_styles(models: Iterable[str]) -> dict[str, Style]:
    """Styles for one figure. Up to eleven models differ in both colour and marker.

    A model's style depends only on the models before it, so adding another changes none.
    """
    styles = {model: model_style(model) for model in models}
    _make_distinct(styles.values(), "color", _COLOURS)
    _make_distinct(styles.values(), "marker", _MARKERS)
    for style in styles.values():
        is_star = isinstance(style["marker"], tuple) or style["marker"] == "*"
        style |= {"markersize": 7.5 if is_star else 5.5, "markeredgewidth": 0.6}
    return styles


def _make_distinct(styles: Iterable[Style], key: str, choices: Sequence[object]) -> None:
    """Each in turn keeps its own choice if that is free, and otherwise takes the first that is."""
    free: list[object] = []
    for style in styles:
        free = free or list(choices)
        if style[key] not in free:
            style[key] = free[0]
        free.remove(style[key])


def literal(text: object) -> str:
    """Text that matplotlib draws as written: no mathtext, and not hidden from a legend."""
    shown = "\n".join(map(printable, str(text).split("\n"))).replace("$", r"\$")
    return " " + shown if shown.startswith("_") else shown


def figure_and_axes(
    ax: "AxesGrid | None", size: tuple[float, float] = (6.4, 4.2)
) -> tuple["Figure", "Axes"]:
    """`figure_and_grid` for one panel."""
    figure, axes = figure_and_grid(ax, size=size)
    return figure, axes[0]


def figure_and_grid(
    ax: "AxesGrid | None",
    *,
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] | None = None,
    sharey: bool | Literal["row"] = False,
) -> tuple["Figure", np.ndarray]:
    """The user's axes, flat, and their figure; or new ones that pyplot does not hold on to.

    `size` is in inches.
    """
    from matplotlib.figure import Figure

    if ax is None:
        ax = Figure(figsize=size, layout="constrained").subplots(rows, columns, sharey=sharey)
    axes, panels = np.asarray(ax).ravel(), rows * columns
    if len(axes) != panels:
        raise ValueError(f"This figure has {panels} panels, but ax holds {len(axes)} axes.")
    return axes[0].figure.figure, axes
