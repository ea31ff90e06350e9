"""What every figure shares: a model's look, users' text, and where the axes come from."""

import zlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, then some of Paul Tol's: both sets suit colour-blind readers.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, INDIGO, WINE = "#CC79A7", "#56B4E9", "#332288", "#882255"
OLIVE, GREY, BLACK = "#999933", "#777777", "#000000"

# Relatives share a colour. The marker is each model's own, so that print needs no colour.
_STYLES: dict[str, tuple[str, str, str]] = {
    "zero-one": (BLACK, "*", "-"),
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
    "unhinged": (GREY, "x", "-."),
    "sigmoid": (OLIVE, "+", "-."),
    "gce": (OLIVE, "1", ":"),
    "unbiased-logistic": (SKY, "2", "-."),
    "forward-logistic": (WINE, "3", "-."),
    "flip-logistic": (WINE, "4", ":"),
}
_SPARE_COLOURS = ("#117733", "#AA4499", "#44AA99", "#661100", "#6699CC", "#CC6677", "#444444")
_SPARE_MARKERS = ("o", "s", "D", "^", "v", "P", "X", "p")
_SPARE_LINES = ((0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 2)))


def model_style(name: str) -> dict[str, Any]:
    """`color`, `marker` and `linestyle` for `Axes.plot`, the same in every figure and process."""
    style: tuple[Any, ...] | None = _STYLES.get(name)
    if style is None:
        code = zlib.crc32(str(name).encode(errors="replace"))  # `hash` differs between processes
        spares = (_SPARE_COLOURS, _SPARE_MARKERS, _SPARE_LINES)
        style = tuple(choices[code % len(choices)] for choices in spares)
    return dict(zip(("color", "marker", "linestyle"), style, strict=True))


def literal(text: object) -> str:
    """Text that matplotlib draws as written: no mathtext, and not hidden from a legend."""
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in str(text))
    shown = shown.replace("$", r"\$")
    return " " + shown if shown.startswith("_") else shown


def figure_and_axes(
    ax: Any = None,
    *,
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] = (6.4, 4.2),
    **subplots: Any,
) -> tuple["Figure", Any]:
    """The user's axes and their figure, or new ones that pyplot does not hold on to.

    One panel gives an Axes, and several give a flat array of them. `size` is in inches, and
    `subplots` goes to `Figure.subplots`.
    """
    import numpy as np
    from matplotlib.figure import Figure

    panels = rows * columns
    if ax is None:
        ax = Figure(figsize=size, layout="constrained").subplots(rows, columns, **subplots)
    axes = np.ravel(ax)
    if len(axes) != panels:
        raise ValueError(f"This figure has {panels} panels, but ax holds {len(axes)} axes.")
    return axes[0].figure.figure, axes[0] if panels == 1 else axes
