"""Any figure, laid out again at the width of a journal's column or page.

A figure that is merely scaled down has type too small to read. Here the panels shrink and the type
hardly does, so titles are wrapped and the legend is set again.
"""

import io
import itertools
import math
import numbers
import pickle
import textwrap
import types
import warnings
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from jaxnoise.plot.printing import embed_fonts, without_glyph_warnings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend
    from matplotlib.text import Text

COLUMN, TWO_COLUMNS, PAGE_HEIGHT = 3.3, 6.9, 9.0  # inches
SMALLEST_TYPE, LARGEST_TYPE = 7, 9  # points
_SHRINK = 0.7  # of type, lines and markers
_WIDEST_FOR_COLUMN = 10  # inches, of the figure as it was drawn for a screen
_SMALLEST_PANEL = 0.8  # inches
_LEAST_IN_COLUMN = 2.1  # inches: what labels must leave of a column for its panels
_MARGIN = 0.06  # inches
_MOST_CELLS = 10_000  # an image with more is a picture, and stays one


def for_journal(
    figure: "Figure", *, width: float | None = None, height: float | None = None
) -> "Figure":
    """A copy of a figure at its printed size, with type of 7 to 9 points, to save as a vector PDF.

    Titles are wrapped, and a figure's one legend moves below its panels. Surfaces, heat maps and
    colour bars become vector shapes, but an image stays one if it is in RGB or has over 10,000
    cells. `savefig` embeds TrueType fonts; for `PdfPages`, set `rcParams["pdf.fonttype"] = 42`.
    A name in another alphabet takes its letters from any font that matplotlib knows.

    Args:
        figure: any of `jn.plot`'s, or a matplotlib figure of your own.
        width: in inches. By default a column's 3.3 if the figure fits one, and otherwise 6.9 for
            both columns. More than seven panels side by side get the width that they need.
        height: in inches. By default it follows from the width.
    """
    from matplotlib.figure import Figure

    if not isinstance(figure, Figure):
        raise ValueError(f"`figure` must be a matplotlib Figure, not {type(figure).__name__}.")
    check_inches(width=width, height=height)
    columns = _grid_shape(figure)[1]
    with without_glyph_warnings():
        if width is None and columns <= 2 and figure.get_figwidth() <= _WIDEST_FOR_COLUMN:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "constrained_layout not applied")  # only a trial
                narrow = _resized(figure, COLUMN, height)
            if not any(_is_crowded(ax, columns) for ax in _panels(narrow)):
                return narrow
        return _resized(figure, width or max(TWO_COLUMNS, 1 + _SMALLEST_PANEL * columns), height)


def check_inches(**sizes: float | None) -> None:
    for name, size in sizes.items():
        if size is not None and not (isinstance(size, numbers.Real) and 1.5 <= size <= 100):
            raise ValueError(f"`{name}` is in inches, from 1.5 to 100, not {size!r}.")


def _resized(original: "Figure", width: float, height: float | None) -> "Figure":
    figure = _copy(original)
    embed_fonts(figure)
    _make_vector(figure)
    _shrink(figure)
    scale = width / figure.get_figwidth()
    # Labels shrink less than the width does, and so take a greater share of the height.
    natural = figure.get_figheight() * max(scale, (scale + _SHRINK) / 2)
    tallest = max(PAGE_HEIGHT, 1 + _SMALLEST_PANEL * _grid_shape(figure)[0])
    natural += _set_legend_below(figure, width)
    for text in figure.texts:
        if text.get_rotation() == 90:
            _wrap(text, height or min(natural, tallest))
        else:
            natural += _wrap(text, width - 2 * _MARGIN)
    figure.set_size_inches(width, height or min(natural, tallest))
    figure.set_layout_engine("constrained", w_pad=_MARGIN / 2, h_pad=_MARGIN / 2)
    _lay_out(figure)
    # Only now is it known how much room each panel has.
    added = [_fit_labels(ax) for ax in figure.axes]
    for ax in figure.axes:
        _thin_contour_labels(ax)
    natural += max(added, default=0)
    figure.set_figheight(height or min(natural, tallest))
    return figure


def _copy(figure: "Figure") -> "Figure":
    """By pickling, since what `deepcopy` makes still removes its artists from the original."""
    functions: list[object] = []  # shared with the copy, since a lambda cannot be pickled

    class Writer(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if not isinstance(part, types.FunctionType):
                return None
            functions.append(part)
            return len(functions) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return functions[place]

    Writer(stream := io.BytesIO()).dump(figure)
    return Reader(io.BytesIO(stream.getvalue())).load()


def _lay_out(figure: "Figure") -> None:
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def _panels(figure: "Figure") -> list["Axes"]:
    return [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]


def _grid_shape(figure: "Figure") -> tuple[int, int]:
    """The rows and columns of panels."""
    places = filter(None, (ax.get_subplotspec() for ax in _panels(figure)))
    rows, columns = np.max([(1, 1), *(place.get_geometry()[:2] for place in places)], axis=0)
    return int(rows), int(columns)


def _make_vector(figure: "Figure") -> None:
    from matplotlib.collections import QuadMesh

    for ax in figure.axes:
        for image in list(ax.images):
            cells = image.get_array()
            if cells is None or cells.ndim != 2 or cells.size > _MOST_CELLS:
                continue
            left, right, bottom, top = image.get_extent()
            ends = (top, bottom) if image.origin == "upper" else (bottom, top)
            x, y = np.linspace(left, right, cells.shape[1] + 1), np.linspace(*ends, len(cells) + 1)
            xlim, ylim = ax.get_xlim(), ax.get_ylim()
            look = {"cmap": image.cmap, "norm": image.norm, "alpha": image.get_alpha()}
            ax.pcolormesh(x, y, cells, zorder=image.zorder, **cast(Any, look))
            ax.set(xlim=xlim, ylim=ylim)
            image.remove()
    for artist in figure.findobj(lambda artist: artist.get_rasterized()):
        artist.set_rasterized(False)
    for mesh in figure.findobj(QuadMesh):
        if not len(mesh.get_edgecolor()):  # or a viewer shows the paper between the cells
            mesh.set(edgecolor="face", linewidth=0.7)


def _type_size(points: float | str) -> float:
    return float(np.clip(_SHRINK * float(points), SMALLEST_TYPE, LARGEST_TYPE))


def _shrink(figure: "Figure") -> None:
    """Type, lines and markers, which are measured in points and so do not follow the figure."""
    from matplotlib.collections import Collection, PathCollection
    from matplotlib.lines import Line2D
    from matplotlib.spines import Spine
    from matplotlib.text import Text
    from matplotlib.ticker import LogFormatterMathtext

    for artist in dict.fromkeys(figure.findobj()):
        if isinstance(artist, Text):
            artist.set_fontsize(_type_size(artist.get_fontsize()))
        elif isinstance(artist, Line2D):
            artist.set_linewidth(_SHRINK * artist.get_linewidth())
            artist.set_markersize(_SHRINK * artist.get_markersize())
            artist.set_markeredgewidth(_SHRINK * artist.get_markeredgewidth())
        elif isinstance(artist, Collection | Spine):
            artist.set_linewidth(_SHRINK * cast(Any, np.asarray(artist.get_linewidth())))
        if isinstance(artist, PathCollection):
            artist.set_sizes(_SHRINK**2 * artist.get_sizes())
    for ax in figure.axes:
        ax.tick_params(which="both", labelsize=SMALLEST_TYPE)
        if ax.name == "3d":
            continue
        ax.tick_params(pad=2)
        for axis in (ax.xaxis, ax.yaxis):
            axis.labelpad = 2
            axis.set_tick_params(length=min(2.5, axis.get_tick_params().get("length", 2.5)))
            # The exponent of a power of ten would be in smaller type.
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter("{x:g}")
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter("")


def _set_legend_below(figure: "Figure", width: float) -> float:
    """Set a figure's one legend in as many columns as fit. Returns the inches of height it adds.

    Several legends each belong to their own panel, and stay there.
    """
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    if len(legends) != 1 or not legends[0].texts:
        return 0
    (old,) = legends
    was_below = old in figure.legends and _inches(old)[0] > _inches(old)[1]
    before = _inches(old)[1] if was_below else 0
    old.remove()
    # A legend's own handle for an error bar is only its line.
    bars = {bar.get_label(): bar for ax in figure.axes for bar in ax.containers}
    labels = [text.get_text() for text in old.texts]
    handles = [bars.get(label, key) for label, key in zip(labels, old.legend_handles, strict=True)]
    room = width - 2 * _MARGIN
    for text in old.texts:
        _wrap(text, room - 0.4)
    _wrap(old.get_title(), room - 0.1)
    side = "upper" if figure.get_supxlabel() and not figure.get_suptitle() else "lower"
    for rows in range(1, len(labels) + 1):
        new = figure.legend(
            cast(Any, handles),
            [text.get_text() for text in old.texts],
            loc=cast(Any, f"outside {side} center"),
            ncols=math.ceil(len(labels) / rows),
            title=old.get_title().get_text(),
            fontsize=SMALLEST_TYPE,
            title_fontsize=SMALLEST_TYPE,
            handlelength=old.handlelength,
            handletextpad=0.5,
            columnspacing=1.2,
            labelspacing=0.3,
            borderaxespad=0.2,
            frameon=old.get_frame_on(),
            facecolor=old.get_frame().get_facecolor(),
            edgecolor="none",
        )
        new.get_title().set_multialignment("center")
        for text, was in zip(
            [new.get_title(), *new.texts], [old.get_title(), *old.texts], strict=True
        ):
            text.set_fontfamily(was.get_fontfamily())
        if _inches(new)[0] <= room or rows == len(labels):
            break
        new.remove()
    return max(0, _inches(new)[1] - 0.8 * before)


def _fit_labels(ax: "Axes") -> float:
    """Wrap a panel's labels, and slant ticks' that collide. Returns the inches of height added."""
    across, up = _inches(ax)
    figure = ax.figure
    centre = (ax.bbox.x0 + ax.bbox.x1) / 2
    to_edge = min(centre, figure.bbox.width - centre) / figure.dpi - _MARGIN / 2
    has_neighbours = _grid_shape(figure.figure)[1] > 1
    room = min(2 * to_edge, across + 0.1) if has_neighbours else 2 * to_edge
    added = _wrap(ax.title, room)
    if ax.name == "3d":
        return added
    _wrap(ax.yaxis.label, max(up + 0.2, 1))
    ticks = _tick_labels(ax)
    if _collide(ticks, gap=1.5):
        ax.tick_params(axis="x", labelrotation=90)
        added += max(_inches(tick)[1] for tick in ticks) / 2
    return added + _wrap(ax.xaxis.label, room)


def _thin_contour_labels(ax: "Axes") -> None:
    """Drop those that run into another, or off the panel."""
    kept: list[Text] = []
    for label in [text for one in ax.collections for text in getattr(one, "labelTexts", ())]:
        box = label.get_window_extent()
        if ax.bbox.count_contains(box.corners()) == 4 and not _collide([*kept, label]):
            kept.append(label)
        else:
            label.remove()


def _tick_labels(ax: "Axes") -> list["Text"]:
    """Those along the x axis. Slanted ones are left out, since their boxes always overlap."""
    low, high = sorted(ax.get_xlim())
    shown = (text for text in ax.get_xticklabels() if low <= text.get_position()[0] <= high)
    return [text for text in shown if text.get_text() and not text.get_rotation() % 90]


def _collide(texts: list["Text"], gap: float = 0) -> bool:
    boxes = [text.get_window_extent().padded(gap / 2) for text in texts]
    return any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def _is_crowded(ax: "Axes", columns: int) -> bool:
    """Whether a panel, one of so many side by side, needs more than a journal's column."""
    from matplotlib.text import Text

    written = [text for text in ax.texts if type(text) is Text]  # a plateau's places itself
    is_narrow = ax.name != "3d" and columns * _inches(ax)[0] < _LEAST_IN_COLUMN
    return is_narrow or _collide(written, gap=-2)


def _wrap(text: "Text", room: float) -> float:
    """Break its lines between words, to fit so many inches. Returns the inches of height added."""
    from matplotlib.cbook import is_math_text
    from matplotlib.textpath import text_to_path

    font, given, lines = text.get_fontproperties(), text.get_text().split("\n"), []
    for line in filter(None, given):
        inches = text_to_path.get_text_width_height_descent(line, font, False)[0] / 72
        if inches <= room or is_math_text(line):
            lines.append(line)
            continue
        # Letters differ in width, so this leaves a little to spare. Lines of even length read best.
        most = max(1, int(0.95 * len(line) * room / inches))
        joined = line.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
        wrapped = [
            textwrap.wrap(joined, letters, break_long_words=False, break_on_hyphens=False)
            for letters in range(most // 2 + 1, most + 1)
        ]
        lines.extend(min(wrapped, key=lambda option: len(option)))
    text.set(text="\n".join(lines), wrap=False)
    return max(0, len(lines) - len(given)) * 1.2 * float(text.get_fontsize()) / 72


def _inches(artist: "Axes | Legend | Text") -> tuple[float, float]:
    box, dpi = artist.get_window_extent(), cast("Figure", artist.figure).dpi
    return box.width / dpi, box.height / dpi
