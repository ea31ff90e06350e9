"""What the scripts share: their command line, and how they average, and how they write results."""

import argparse
import contextvars
import importlib
import inspect
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sims import index

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
EXPECTED_WARNINGS = ".*(fits did not converge|predicts one class|Held-out scores may be too high)"
FIGURES = ROOT / "figures"
QUICK = ROOT / "runs" / "quick"
BLACK, BLUE, GREY, RED = "#000000", "#0072B2", "#777777", "#D55E00"  # safe for colour-blind readers
_WITH_PDF = contextvars.ContextVar("with_pdf", default=False)


def parser(description: str | None) -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(description=description)
    command.add_argument("--quick", action="store_true", help="a small trial, in runs/quick")
    command.add_argument("--out", type=Path, metavar="DIR", help="where to write (figures)")
    command.add_argument(
        "--pdf",
        action="store_true",
        help="also write each figure as a PDF for a journal, from the folder's tables if it can",
    )
    return command


def folder(options: argparse.Namespace) -> Path:
    return options.out or (QUICK if options.quick else FIGURES)


def main(run: Callable[[Path, bool], None]) -> None:
    """Run the script that defines `run(out, quick)`, as its command line asks."""
    options = parser(run.__globals__.get("__doc__")).parse_args()
    out = folder(options)
    perform(Path(inspect.getfile(run)).stem, out, quick=options.quick, pdf=options.pdf)
    index.write(out)
    print(f"Wrote to {out}")


def perform(name: str, out: Path, *, quick: bool, pdf: bool) -> None:
    """Run one script. For PDFs, one with a `redraw(out)` draws from the tables that it wrote."""
    script = importlib.import_module(f"sims.{name}")
    if pdf and not (hasattr(script, "save_figure") or hasattr(script, "redraw")):
        return  # it has only tables
    has_run = any(file.suffix == ".png" for file in index.files_of(name, out))
    token = _WITH_PDF.set(pdf)
    try:
        if pdf and has_run and hasattr(script, "redraw"):
            script.redraw(out)
        else:
            script.run(out, quick)
    finally:
        _WITH_PDF.reset(token)


def scored(fits: "pd.DataFrame") -> "pd.DataFrame":
    """A study's table, without the scores that earlier releases stored for fits that failed."""
    from jaxnoise import Status

    failed = [status.label for status in Status if not status.has_score]
    return fits.assign(accuracy=fits["accuracy"].mask(fits["status"].isin(failed)))


# As in `jn.summarize`, a setting with a missing score has no mean: the repeats that a model
# survived are no fair sample. Pandas' own aggregations would skip it.


def mean(scores: "pd.Series") -> float:
    return scores.mean(skipna=False)


def sd(scores: "pd.Series") -> float:
    return scores.std(skipna=False)


def sem(scores: "pd.Series") -> float:
    return scores.sem(skipna=False)


def penalty(alpha: float) -> dict[str, Any]:
    """`LogisticRegression`'s keyword for α: `alpha` since scikit-learn 1.10, and `C` before it."""
    from sklearn.linear_model import LogisticRegression

    if "alpha" in inspect.signature(LogisticRegression).parameters:
        return {"alpha": alpha}
    return {"C": 1 / alpha if alpha else float("inf")}


def penalty_grid(alphas: Iterable[float], prefix: str = "") -> list[dict[str, Any]]:
    """The same for `GridSearchCV`, in this order."""
    return [{prefix + name: [value]} for a in alphas for name, value in penalty(a).items()]


def save_figure(
    figure: "Figure",
    path: Path,
    *,
    dpi: int = 110,
    all_colours: bool = False,
    width: float | None = None,
    height: float | None = None,
) -> None:
    """Write a PNG with 256 colours, which is about a third of the size, and under `--pdf` a PDF.

    `all_colours` is for surfaces, whose shades and markers 256 cannot both hold.
    `width` and `height` are the PDF's, as `jn.plot.for_journal` takes them.
    """
    from PIL import Image

    from jaxnoise.plot import for_journal

    path.parent.mkdir(parents=True, exist_ok=True)
    if _WITH_PDF.get():
        for_journal(figure, width=width, height=height).savefig(path.with_suffix(".pdf"))
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=dpi)
    image = Image.open(drawn).convert("RGB")
    if not all_colours:
        image = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    image.save(path, optimize=True)


def save_table(table: "pd.DataFrame", path: Path, *, decimals: int = 6) -> None:
    """Write a CSV, rounded so that a rerun does not change it by rounding error alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = table.round(decimals)
    floats = rounded.select_dtypes("float").columns
    rounded[floats] += 0.0  # turns -0.0 into 0.0
    rounded.to_csv(path, index=False, lineterminator="\n")
