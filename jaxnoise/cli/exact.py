"""`jaxnoise surface` and `jaxnoise verdict`: exact answers on a finite population."""

import dataclasses
import json
import math
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxnoise as jn
from jaxnoise._names import unknown
from jaxnoise.cli.importing import resolve
from jaxnoise.cli.options import READ, READING, flag, given, items, with_flags

FORMATS = ("png", "pdf", "svg")
MAX_GRID_SIZE = 4001
# A finer grid than this is too much for a CSV, and its numbers go to surface.npz alone.
_CSV_GRID_SIZE = 501
# On a population this small, the breaking rate costs seconds at most.
_SMALL = 64
_DPI = 130

PopulationArgument = Annotated[
    str,
    typer.Argument(
        metavar="POPULATION",
        help="example-1 to example-3, case-1 to case-4, and, long-servedio, a named data set, or "
        "a file with a row for each point: its features, y and weight.",
    ),
]
NoiseOption = Annotated[
    str, typer.Option(metavar="NOISE", help="A noise with its rates: asy-in:p=0.12/0.23.")
]
LossOption = Annotated[
    str, typer.Option(metavar="NAME", help="zero-one, a model's name, or your own module:name.")
]
InterceptOption = Annotated[
    bool, typer.Option("--fit-intercept/--no-intercept", help="Fit an intercept, or not.")
]

_JUDGING = {
    "ties": flag(str, "RULE", "A score of 0 is half (default) an error, wrong or right.", None),
    "radius": flag(float, "B", "Minimise a surrogate inside the ball of this radius.", None),
    "time_limit": flag(float, "SECONDS", "For each mixed-integer program. Default: 20.", None),
    "effort": flag(int, "N", "Search a loss that is not convex N times as widely.", None),
}
_READING = {"weight": flag(str, "COLUMN", "The column that holds the weights.", READ), **READING}


@with_flags(_JUDGING, _READING)
def verdict(
    population: PopulationArgument,
    noise: NoiseOption,
    loss: LossOption = "zero-one",
    fit_intercept: InterceptOption = True,
    breaking_rate: Annotated[
        bool | None,
        typer.Option(
            "--breaking-rate/--no-breaking-rate",
            help="Find the smallest rate that breaks robustness. Default: on a small population.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write verdict.json and, for Asy-In on two features, an excess map."
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Decide exactly whether a loss is robust to a noise on a population."""
    _check_folder(out)
    loaded, options = _read(population, loss, fit_intercept, flags)
    law = jn.noise.get(noise)
    found = jn.robustness(loaded, law, **options)
    record, lines = found.to_dict(), [str(found)]

    small = len(loaded.points) <= _SMALL and len(loaded.features) <= 5
    if breaking_rate or (breaking_rate is None and small):
        try:
            rate = jn.breaking_rate(loaded, law, **options)
        except ValueError:
            # Unless it was asked for, a noise that has no scale of rates is no error.
            if breaking_rate:
                raise
        else:
            record["breaking_rate"] = rate if math.isfinite(rate) else None
            record["robust_below_half"] = None if math.isnan(rate) else math.isinf(rate)
            lines.append(_rate_line(rate))
    if out is not None:
        with tempfile.TemporaryDirectory() as temporary:
            staged = Path(temporary)
            _write_json(record, staged)
            if isinstance(law, jn.noise.AsyIn) and _is_on_square(loaded):
                _write_excess_map(jn.excess_map(loaded, **options), staged)
            lines.append(_publish(staged, out, problem=(loaded, law, options)))
    typer.echo(json.dumps(record, indent=2) if as_json else _printable("\n".join(lines)))


@with_flags(_JUDGING, _READING)
def surface(
    population: PopulationArgument,
    noise: NoiseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the files.")] = Path(),
    loss: LossOption = "zero-one",
    fit_intercept: InterceptOption = True,
    over: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The two parameters. Default: b1,c, or else b1,b2."),
    ] = None,
    coef: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Where the other coefficients stay. Default: all 1."),
    ] = None,
    limits: Annotated[
        str, typer.Option(metavar="LOW,HIGH", help="The grid's range, or one for each parameter.")
    ] = "-5,5",
    grid_size: Annotated[int, typer.Option(metavar="N", help="Values of each parameter.")] = 401,
    formats: Annotated[
        str, typer.Option("--format", metavar="LIST", help="Any of png, pdf and svg.")
    ] = "png",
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
    _check_folder(out)

    import jax
    import numpy as np

    from jaxnoise.cli.report import save_figure

    loaded, options = _read(population, loss, fit_intercept, flags)
    law = jn.noise.get(noise)
    names = items(over or ("b1,c" if fit_intercept else "b1,b2"))
    if not fit_intercept and {"c", "intercept"} & set(names):
        raise ValueError("--no-intercept leaves no c to vary. Use --over b1,b2.")
    grid = np.linspace(ends[0], ends[1], grid_size), np.linspace(ends[-2], ends[-1], grid_size)
    shared: dict[str, Any] = {"over": names, "coef": _numbers("--coef", coef) if coef else None}
    shared |= {"loss": options["loss"], "ties": options.get("ties")}
    with jax.enable_x64(True):
        noisy = np.asarray(jn.risk_surface(loaded, *grid, noise=law, **shared))
        clean = np.asarray(jn.risk_surface(_truth(loaded, law), *grid, **shared))

    try:
        found: Any = jn.robustness(loaded, law, **options)
    except ValueError as error:
        # A surface can be exact where a verdict cannot.
        found, report = None, f"No verdict: {error}\n{law.units}".strip()
    else:
        risks = {"clean": clean, "noisy": noisy}
        if found.undercut(risks):
            found = _beside_grid(found, risks, _searched(loaded, options, grid, shared))
        report = str(found)
    figure = jn.plot.surface(*grid, clean, noisy, over=names, verdict=found)
    if found is None and law.units:
        figure.suptitle(law.units, fontsize=11)
    with tempfile.TemporaryDirectory() as temporary:
        staged = Path(temporary)
        if found is not None:
            _write_json(found.to_dict(), staged)
        save_figure(figure, [staged / f"surface.{kind}" for kind in dict.fromkeys(kinds)], _DPI)
        _write_grid(names, grid, clean, noisy, staged)
        wrote = _publish(staged, out, problem=(loaded, law, options), grid=(grid, shared))
    typer.echo(_printable(f"{report}\n{wrote}"))


def _read(source: str, loss: str, fit_intercept: bool, flags: Any) -> tuple[Any, dict[str, Any]]:
    """The population, and the options of `jn.robustness`."""
    from jaxnoise.exact.verdicts.judge import check_options

    reading = given(flags)
    options = {name: reading.pop(name) for name in _JUDGING if name in reading}
    check_options(options.get("radius"), options.get("time_limit"), options.get("effort", 1))
    losses = resolve([loss], "model")
    options["loss"] = next(iter(losses.values())) if isinstance(losses, dict) else loss
    return jn.Population.load(source, **reading), {**options, "fit_intercept": fit_intercept}


def _searched(population: Any, options: dict[str, Any], grid: Any, shared: dict[str, Any]) -> Any:
    """Which points of the grid are among the classifiers that the verdict ranges over."""
    import numpy as np

    from jaxnoise.exact.losses import Surrogate, get_loss
    from jaxnoise.exact.surface import axes_of

    loss = get_loss(options["loss"])
    if not isinstance(loss, Surrogate):
        return False  # a grid beats a 0-1 optimum only with scores at or next to 0
    entries = dict(enumerate([*(shared["coef"] or [1.0] * len(population.features)), 0.0]))
    inside = np.ones((len(grid[0]), len(grid[1])), bool)
    for axis, values in zip(axes_of(population, loss, shared["over"]), np.ix_(*grid), strict=True):
        if isinstance(axis, str):
            inside &= values > 0  # λ and flip rates
        else:
            entries[axis] = values
    bounded = list(entries.values())[: None if not loss.model.bounded_below else -1]
    return inside & (sum(entry**2 for entry in bounded) <= options.get("radius", math.inf) ** 2)


def _beside_grid(verdict: Any, risks: dict[str, Any], searched: Any) -> Any:
    """The verdict once a grid has undercut it: withdrawn, unless that is outside its range."""
    import numpy as np

    beaten = verdict.undercut({side: np.where(searched, v, np.nan) for side, v in risks.items()})
    if beaten:
        note = f"{beaten} Raise --effort to widen its search."
        return dataclasses.replace(verdict, robust=None, proven=False, notes=(*verdict.notes, note))
    where = "outside the verdict's range of classifiers"
    if verdict.loss == "zero-one":
        where = "where a point is on or next to the boundary, which the verdict leaves out"
    note = f"{verdict.undercut(risks)} That is {where}."
    return dataclasses.replace(verdict, notes=(*verdict.notes, note))


def _truth(population: Any, noise: Any) -> Any:
    """The population with the labels that the noise takes for true."""
    labels = noise.true_labels(population.points, population.labels)
    return dataclasses.replace(population, labels=labels)


def _numbers(option: str, text: str) -> list[float]:
    try:
        numbers = [float(item) for item in items(text)]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"{option} takes numbers with commas between, not {text!r}.")
    return numbers


def _check_folder(out: Path | None) -> None:
    if out is not None and out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, but {out} is a file.")


def _rate_line(rate: float) -> str:
    if math.isnan(rate):
        return "Breaking rate: undecided."
    if math.isinf(rate):
        return "Breaking rate: none; it is robust until a flip is as likely as not."
    return f"Breaking rate: {rate:.6g} (the mean rate, with the noise's proportions kept)."


def _is_on_square(population: Any) -> bool:
    return len(population.features) == 2 and bool((abs(population.points) == 1).all())


def _write_json(record: dict[str, Any], folder: Path) -> None:
    (folder / "verdict.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _write_excess_map(table: Any, folder: Path) -> None:
    from jaxnoise.data import write_csv

    write_csv(table, folder / "excess-map.csv")
    jn.plot.excess_map(table).savefig(folder / "excess-map.png", dpi=_DPI)


def _write_grid(names: list[str], grid: Any, clean: Any, noisy: Any, folder: Path) -> None:
    import numpy as np
    import pandas as pd

    from jaxnoise.data import write_csv

    first, second = grid
    np.savez_compressed(
        folder / "surface.npz", first=first, second=second, clean=clean, noisy=noisy
    )
    if len(first) <= _CSV_GRID_SIZE:
        columns = [*np.meshgrid(first, second, indexing="ij"), clean, noisy]
        values = np.column_stack([column.ravel() for column in columns]).round(12) + 0.0
        table = pd.DataFrame(values, columns=[*names, "clean", "noisy"])
        write_csv(table, folder / "surface.csv")


def _publish(staged: Path, out: Path, **question: Any) -> str:
    from jaxnoise.runs.identity import digest
    from jaxnoise.runs.ledger import publish

    return publish(staged, out, {key: digest(value) for key, value in question.items()})


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)
