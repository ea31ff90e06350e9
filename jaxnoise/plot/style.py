"""What every figure shares: a model's look, users' text, and where the axes come from."""

import hashlib
import itertools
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

# A model that is not built in has a half-filled marker, which none of the built-in ones has.
_SPARE_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "d", "p")
_HALVES = ("left", "right", "top", "bottom")
_SPARE_LINES = ((0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 2)), (0, (8, 1.5, 3, 1.5)))
_SOLID, _HOLLOW = "full", "none"

# The colours of the models that are most often compared, from which a user's own keep away.
_COMMON_COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, INDIGO, SKY, OLIVE, WINE)

# Each has its own colour, and a marker that can be told from the others' in print without colour.
# A tuple is a star: its points, 1, and its angle.
_STYLES: dict[str, tuple[str, str | tuple[int, int, int], str, str]] = {
    "zero-one": (BLACK, "*", _HOLLOW, "-"),
    "squared": (PINK, "s", _SOLID, "-"),
    "corrected-squared": ("#7B3294", "P", _SOLID, "--"),
    "logistic": (BLUE, "o", _SOLID, "-"),
    "asym-logistic": ("#2F8FFF", "X", _SOLID, "--"),
    "probit": (GREEN, "D", _SOLID, "-"),
    "asym-probit": ("#00543C", "d", _SOLID, "--"),
    "gaussian": (ORANGE, "^", _SOLID, "-"),
    "asym-gaussian": ("#A67C00", "v", _SOLID, "--"),
    "laplace": (RED, ">", _SOLID, "-"),
    "asym-laplace": ("#A8001C", "<", _SOLID, "--"),
    "hinge": (INDIGO, "p", _SOLID, "-."),
    "squared-hinge": ("#9A8CF0", "p", _HOLLOW, ":"),
    "barrier-hinge": ("#4D4DFF", "d", _HOLLOW, "--"),
    "unhinged": (GREY, (4, 1, 45), _HOLLOW, "-."),
    "sigmoid": (OLIVE, (4, 1, 0), _SOLID, "-."),
    "gce": ("#E6243C", "^", _HOLLOW, ":"),
    "sce": ("#FF9466", "v", _HOLLOW, ":"),
    "nce-rce": ("#2C9A2C", "s", _HOLLOW, ":"),
    "agce": ("#5C3A21", "D", _HOLLOW, "--"),
    "ramp": ("#D4C400", "<", _HOLLOW, "-."),
    "savage": ("#7FD34E", ">", _HOLLOW, "-."),
    "unbiased-logistic": (SKY, "o", _HOLLOW, "-."),
    "weighted-logistic": ("#00C2B8", "P", _HOLLOW, ":"),
    "forward-logistic": (WINE, "*", _SOLID, "-."),
    "flip-logistic": ("#F046C8", "X", _HOLLOW, ":"),
    "auto-logistic": ("#9B30F0", (6, 1, 0), _SOLID, "--"),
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
    """A model's `color`, `marker`, `fillstyle` and `linestyle`, for `Axes.plot`.

    They depend on the name alone, and so are the same in every figure and every process.
    """
    style: tuple[object, ...] | None = _STYLES.get(name)
    if style is None:
        spares = zip((_SPARE_MARKERS, _HALVES, _SPARE_LINES), _digest(str(name)), strict=False)
        style = _colour_of(str(name)), *(each[byte % len(each)] for each, byte in spares)
    return dict(zip(("color", "marker", "fillstyle", "linestyle"), style, strict=True))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()  # `hash` differs between runs


def _colour_of(name: str) -> str:
    """Of the colours that the name hashes to, the first that is vivid and unlike the common."""
    common = np.array([_oklab(colour) for colour in _COMMON_COLOURS])

    def suits(colour: str) -> bool:
        lightness, *hue = place = _oklab(colour)
        is_new = np.linalg.norm(common - place, axis=1).min() > 0.09
        # Without an upper limit on chroma, most would be magenta.
        return bool(0.35 < lightness < 0.78 and 0.07 < np.hypot(*hue) < 0.18 and is_new)

    return next(filter(suits, (f"#{_digest(f'{n} {name}')[:3].hex()}" for n in itertools.count())))


def _oklab(colour: str) -> np.ndarray:
    """`#rrggbb` in Ottosson's Oklab, where distance is the difference that the eye sees."""
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    to_lab = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    light = (np.array(list(bytes.fromhex(colour[1:]))) / 255) ** 2.2
    return to_lab @ np.cbrt(to_cones @ light)


def sized_styles(models: Iterable[str]) -> dict[str, Style]:
    """Each model's style, with markers that look equally large."""
    styles = {model: model_style(model) for model in models}
    for style in styles.values():
        is_star = isinstance(style["marker"], tuple) or style["marker"] == "*"
        style |= {"markersize": 7.5 if is_star else 5.5, "markeredgewidth": 0.9}
    return styles


def ink_on(background: Iterable[float]) -> str:
    """Black or white, whichever can be read on this RGBA colour over white paper."""
    *colour, opacity = background
    return "white" if opacity * (1 - np.dot(colour, [0.3, 0.59, 0.11])) > 0.5 else BLACK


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
