"""Fonts fit to print: embedded as journals ask, and with the letters of users' names."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")
_BOXES = "Last Resort"  # matplotlib's font of a box for every letter


def for_print(plot: Callable[Arguments, "Figure"]) -> Callable[Arguments, "Figure"]:
    """Make a plot's figure ready to be saved, without a change to matplotlib's own settings."""

    @functools.wraps(plot)
    def ready(*args: Arguments.args, **options: Arguments.kwargs) -> "Figure":
        figure = plot(*args, **options)
        if missing := _find_letters(figure):
            warnings.warn(
                f"No font that matplotlib knows has {len(missing)} of this figure's letters, such "
                f"as {min(missing)!r}, so they show as boxes. Install one, or use other names.",
                stacklevel=2,
            )
        embed_fonts(figure)
        return figure

    return ready


def embed_fonts(figure: "Figure") -> None:
    """Have its `savefig` embed TrueType. That is set on the instance, which may be the user's."""
    vars(figure)["savefig"] = functools.partial(_save, figure)


@contextlib.contextmanager
def without_glyph_warnings() -> Iterator[None]:
    """Matplotlib warns of each missing letter at each drawing, and `for_print` has done so once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _save(figure: "Figure", fname: Any, **options: Any) -> None:
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages

    # Journals refuse the default, Type 3. `PdfPages` embeds its fonts when it closes, under the
    # settings of that moment, so a page that was drawn for another type would be garbled.
    fonts: Any = {} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}
    with matplotlib.rc_context(fonts), without_glyph_warnings():
        type(figure).savefig(figure, fname, **options)


def _find_letters(figure: "Figure") -> set[str]:
    """Give each text the installed fonts that it needs. Returns the letters that none has."""
    from matplotlib.font_manager import findfont, fontManager
    from matplotlib.text import Text

    missing: set[str] = set()
    for text in figure.findobj(Text):
        letters = {letter for letter in text.get_text() if not letter.isascii()}
        if not (letters and (letters := _lacking(findfont(text.get_fontproperties()), letters))):
            continue
        families = list(text.get_fontfamily())
        upright = (f for f in fontManager.ttflist if f.style == "normal" and f.weight in (400, 500))
        for font in sorted(upright, key=lambda f: (_BOXES in f.name, "Sans" not in f.name, f.name)):
            if _BOXES in font.name:
                missing |= letters
            if (left := _lacking(font.fname, letters)) != letters:
                families.append(font.name)
            if not (letters := left):
                break
        missing |= letters
        text.set_fontfamily(families)
    return missing


def _lacking(path: str, letters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):  # removed since matplotlib listed it, or unreadable
        return letters
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
