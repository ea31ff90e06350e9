"""`jaxnoise surface`: a finite population's exact risk over two parameters."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import jaxnoise as jn
from jaxnoise.cli.messages import print_text
from jaxnoise.cli.options import with_flags
from jaxnoise.cli.question import (
    DPI,
    POPULATION_READING,
    VERDICT_FLAGS,
    InterceptOption,
    LossOption,
    NoiseOption,
    PopulationArgument,
    check_folder,
    publish,
    read,
    write_json,
)
from jaxnoise.core.names import unknown
from jaxnoise.spec.kinds import items

if TYPE_CHECKING:
    from jaxnoise.exact.drawing import Drawing
    from jaxnoise.exact.verdicts.verdict import Verdict

FORMATS = ("png", "pdf", "svg", "html")
MAX_GRID_SIZE, MAX_RATES = 4001, 51
_MAX_VALUES = 2**26  # of the noisy risk, at all the rates together
# More values than this are too much for a CSV, and go to surface.npz alone.
_CSV_VALUES = 501**2


@with_flags(VERDICT_FLAGS, POPULATION_READING)
def surface(
    population: PopulationArgument,
    noise: NoiseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the files.")] = Path(),
    loss: LossOption = "zero-one",
    fit_intercept: InterceptOption = True,
    over: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Coefficients b1, b2, .. or the intercept c. Default: b1,c, or else b1,b2.",
        ),
    ] = None,
    coef: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Where the other coefficients stay. Default: all 1."),
    ] = None,
    limits: Annotated[
        str, typer.Option(metavar="LOW,HIGH", help="The grid's range, or one for each parameter.")
    ] = "-5,5",
    grid_size: Annotated[
        int, typer.Option(metavar="N", help="Values of each parameter, up to 4,001.")
    ] = 401,
    formats: Annotated[
        str,
        typer.Option("--format", metavar="LIST", help="Any of png, pdf, svg and html."),
    ] = "png",
    width: Annotated[
        float | None,
        typer.Option(
            metavar="INCHES",
            help="Lay out for print at this width. Default: 3.3 or 6.9, for a PDF alone.",
        ),
    ] = None,
    rates: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Draw up to 51 rates of the noise, and the minimiser's path."
        ),
    ] = None,
    shared_scale: Annotated[
        bool, typer.Option(help="One scale for all the panels (default), or each its own.")
    ] = True,
    verdict: Annotated[
        bool, typer.Option(help="Decide robustness too (default), or only draw.")
    ] = True,
    **flags: Any,
) -> None:
    """Draw the clean and the noisy risk over two parameters, with the verdict."""
    kinds = [kind.lower().lstrip(".") for kind in items(formats)] or [formats]
    for kind in set(kinds) - set(FORMATS):
        raise unknown("--format", kind, FORMATS)
    if not 2 <= grid_size <= MAX_GRID_SIZE:
        raise ValueError(f"--grid-size must be between 2 and {MAX_GRID_SIZE}, not {grid_size}.")
    ends = _numbers("--limits", limits)
    if len(ends) not in (2, 4) or not (ends[0] < ends[1] and ends[-2] < ends[-1]):
        raise ValueError(f"--limits takes LOW,HIGH or LOW,HIGH,LOW,HIGH, not {limits!r}.")
    each_rate = None if rates is None else sorted(set(_numbers("--rates", rates)))
    most = min(MAX_RATES, _MAX_VALUES // grid_size**2)
    if each_rate is not None and not 1 <= len(each_rate) <= most:
        raise ValueError(f"At --grid-size {grid_size}, --rates takes from 1 to {most} rates.")
    check_folder(out)

    import numpy as np

    from jaxnoise.cli.report import save_figure
    from jaxnoise.exact.drawing import Drawing
    from jaxnoise.plot.journal import check_inches
    from jaxnoise.plot.surfaces import words
    from jaxnoise.plot.surfaces.page import require_plotly

    check_inches(width=width)
    if "html" in kinds:
        require_plotly()
    loaded, options = read(population, loss, fit_intercept, flags)
    corruption = jn.noise.get(noise)
    names = items(over or ("b1,c" if fit_intercept else "b1,b2"))
    if not fit_intercept and {"c", "intercept"} & set(names):
        raise ValueError("--no-intercept leaves no c to vary. Use --over b1,b2.")
    grid = np.linspace(ends[0], ends[1], grid_size), np.linspace(ends[-2], ends[-1], grid_size)
    fixed = _numbers("--coef", coef) if coef else None
    drawing = Drawing.of(loaded, corruption, each_rate, grid, names, fixed, options)
    verdicts, lines = _verdicts(drawing) if verdict else ([None] * len(drawing.noises), [])
    lines += [corruption.units] if corruption.units else []

    risks = *grid, drawing.clean, drawing.noisy if each_rate else drawing.noisy[0]
    look: dict[str, Any] = {"over": names, "rates": each_rate, "shared_scale": shared_scale}
    look["fixed"] = drawing.fixed()
    look["verdict"] = verdicts if each_rate else verdicts[0]
    if each_rate or verdicts[0] is None:
        asked = words.question(loaded.name, corruption.spec)
        asked += ", scaled to each panel's rate" if each_rate and corruption.has_rate else ""
        look["title"] = (
            f"{asked}\n{words.loss_phrase(loss, fit_intercept)}\n{corruption.units}".strip()
        )

    def write(folder: Path) -> None:
        if stills := [folder / f"surface.{k}" for k in dict.fromkeys(kinds) if k != "html"]:
            save_figure(jn.plot.surface(*risks, **look), stills, DPI, width)
        if "html" in kinds:
            jn.plot.interactive_surface(*risks, **look, out=folder / "surface.html")
        _write_grid(drawing, folder)
        if each_rate:
            lines.insert(0, _write_path(drawing, verdicts, folder))
        elif verdicts[0] is not None:
            write_json(verdicts[0].to_dict(), folder / "verdict.json")
            lines[:] = [str(verdicts[0])]

    shared = {"over": names, "coef": fixed, **{k: options.get(k) for k in ("loss", "ties")}}
    problem = (loaded, corruption, options, *([each_rate] if each_rate else []))
    done = publish(write, out, population, problem=problem, grid=(grid, shared))
    print_text("\n".join([*lines, done]))


def _verdicts(drawing: "Drawing") -> tuple[list["Verdict | None"], list[str]]:
    """A verdict at each rate, and why any is missing or undecided."""
    verdicts: list[Verdict | None] = []
    reasons = []
    for index in range(len(drawing.noises)):
        try:
            verdicts.append(found := drawing.verdict(index))
        except ValueError as error:  # a surface can be exact where a verdict cannot
            verdicts.append(None)
            reasons.append(f"No verdict: {error}")
        else:
            reasons += found.notes if found.robust is None else ()
    return verdicts, list(dict.fromkeys(reasons))


def _numbers(option: str, text: str) -> list[float]:
    try:
        numbers = [float(item) for item in items(text)]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"{option} takes numbers with commas between, not {text!r}.")
    return numbers


def _write_grid(drawing: "Drawing", folder: Path) -> None:
    import numpy as np
    import pandas as pd

    from jaxnoise.data import write_csv

    (first, second), rates, noisy = drawing.grid, drawing.rates, drawing.noisy
    arrays: dict[str, Any] = {"noisy": noisy, "rates": rates} if rates else {"noisy": noisy[0]}
    np.savez_compressed(
        folder / "surface.npz", first=first, second=second, clean=drawing.clean, **arrays
    )
    if noisy.size <= _CSV_VALUES:
        columns = [first[:, None], second, drawing.clean, noisy]
        columns += [np.reshape(rates, (-1, 1, 1))] if rates else []
        values = np.stack(np.broadcast_arrays(*columns), -1).reshape(noisy.size, -1)
        names = [*drawing.over, "clean", "noisy", "rate"][: len(columns)]
        write_csv(pd.DataFrame(values.round(12) + 0.0, columns=names), folder / "surface.csv")


def _write_path(drawing: "Drawing", verdicts: Sequence["Verdict | None"], folder: Path) -> str:
    """Write each rate's minimiser and verdict, and return them as a table to print."""
    import pandas as pd

    from jaxnoise.data import write_csv

    rates = drawing.rates or []
    columns = ["rate", *drawing.over, "clean", "noisy"]
    table = pd.DataFrame(drawing.path().round(12) + 0.0, columns=columns)
    write_csv(table, folder / "minimizers.csv")
    if any(verdicts):
        records = [v.to_dict() | {"rate": r} for r, v in zip(rates, verdicts, strict=True) if v]
        write_json(records, folder / "verdicts.json")
        table.insert(len(columns), "verdict", [v.summary if v else "" for v in verdicts], True)
    shown = table.to_string(index=False, float_format="{:.6g}".format)
    return f"A minimiser on the grid at each rate, with its clean and noisy risk:\n{shown}"
