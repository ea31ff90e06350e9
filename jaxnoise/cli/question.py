"""What `surface` and `verdict` share: the question's flags, and the folder for its answer."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxnoise as jn
from jaxnoise.cli.importing import resolve
from jaxnoise.cli.options import READING, flag, flags_of, given
from jaxnoise.spec.settings import Section

DPI = 130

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
    bool, typer.Option("--fit-intercept/--no-intercept", help="Fit an intercept (default), or not.")
]

VERDICT_FLAGS = {
    "ties": flag(str, "RULE", "A score of 0 is half (default) an error, wrong or right.", None),
    "radius": flag(
        float, "B", "Keep the norm of the coefficients within B. 0-1 loss ignores it.", None
    ),
    "time_limit": flag(float, "SECONDS", "For each mixed-integer program. Default: 20.", None),
    "effort": flag(int, "N", "Search a loss that is not convex N times as widely.", None),
}
POPULATION_READING = {
    "weight": flag(str, "COLUMN", "The column that holds the weights.", Section.READ),
    **flags_of(READING),
}


def read(
    source: str, loss: str, fit_intercept: bool, flags: Mapping[str, object]
) -> tuple["jn.Population", dict[str, Any]]:
    """The population, and the options of `jn.robustness`."""
    from jaxnoise.exact.verdicts.excess import check_options

    reading = given(flags, READING)
    options = {name: reading.pop(name) for name in VERDICT_FLAGS if name in reading}
    check_options(options.get("radius"), options.get("time_limit"), options.get("effort", 1))
    losses = resolve([loss], "model")
    options["loss"] = next(iter(losses.values())) if isinstance(losses, dict) else loss
    return jn.Population.load(source, **reading), {**options, "fit_intercept": fit_intercept}


def check_folder(out: Path | None) -> None:
    if out is not None and out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, but {out} is a file.")


def write_json(record: object, path: Path) -> None:
    path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def publish(
    write: Callable[[Path], None], out: Path, source: str, **question: tuple[object, ...]
) -> str:
    """Put the files that `write` makes in `out`, remove those they outdate, and say what was done.

    `source` names the population, and `question` holds each thing that the files depend on.
    """
    from jaxnoise.migrations.folders import digest_as_written_by
    from jaxnoise.runs.folder import OutputFolder
    from jaxnoise.runs.identity import digest
    from jaxnoise.runs.ledger import Entry

    settings = {key: digest(value) for key, value in question.items()}

    def asks_the_same(entry: Entry, key: str) -> bool:
        asked = digest_as_written_by(entry, question[key])
        return entry.settings.get(key, asked) == asked

    with OutputFolder.locked(out, inputs=[source]) as folder:
        # A verdict has no grid, so it may stand beside any surface of the same problem.
        outdated = [
            name
            for name, entry in folder.ledger.present("exact").items()
            if not all(asks_the_same(entry, key) for key in question)
        ]
        with folder.publishing("exact", settings=settings, outdated=outdated) as staged:
            write(staged)
            new = sorted(file.name for file in staged.iterdir())
            removed = ", ".join(n for n in outdated if n not in new and folder.is_replaceable(n))
    wrote = f"Wrote {', '.join(new)} in {out}"
    return f"{wrote}\nRemoved an earlier result's {removed}" if removed else wrote
