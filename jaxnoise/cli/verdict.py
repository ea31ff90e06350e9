"""`jaxnoise verdict`: whether a loss is robust to a noise on a finite population."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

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

# On a population this small, the breaking rate costs seconds at most.
_SMALL = 64


@with_flags(VERDICT_FLAGS, POPULATION_READING)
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
    check_folder(out)
    loaded, options = read(population, loss, fit_intercept, flags)
    corruption = jn.noise.get(noise)
    found = jn.robustness(loaded, corruption, **options)
    record, lines = found.to_dict(), [str(found)]

    small = len(loaded.points) <= _SMALL and len(loaded.features) <= 5
    if breaking_rate or (breaking_rate is None and small):
        try:
            rate = jn.breaking_rate(loaded, corruption, **options)
        except ValueError:
            # Unless it was asked for, a noise that has no scale of rates is no error.
            if breaking_rate:
                raise
        else:
            record["breaking_rate"] = rate if math.isfinite(rate) else None
            record["robust_below_half"] = None if math.isnan(rate) else math.isinf(rate)
            lines.append(_rate_line(rate))

    def write(folder: Path) -> None:
        write_json(record, folder / "verdict.json")
        if isinstance(corruption, jn.noise.AsyIn) and _is_on_square(loaded):
            _write_excess_map(loaded, options, folder)

    if out is not None:
        lines.append(publish(write, out, population, problem=(loaded, corruption, options)))
    print_text(json.dumps(record, indent=2) if as_json else "\n".join(lines))


def _rate_line(rate: float) -> str:
    if math.isnan(rate):
        return "Breaking rate: undecided."
    if math.isinf(rate):
        return "Breaking rate: none; it is robust until a flip is as likely as not."
    return f"Breaking rate: {rate:.6g} (the mean rate, with the noise's proportions kept)."


def _is_on_square(population: "jn.Population") -> bool:
    return len(population.features) == 2 and bool((abs(population.points) == 1).all())


def _write_excess_map(population: "jn.Population", options: dict[str, Any], folder: Path) -> None:
    from jaxnoise.data import write_csv

    table = jn.excess_map(population, **options)
    write_csv(table, folder / "excess-map.csv")
    jn.plot.excess_map(table).savefig(folder / "excess-map.png", dpi=DPI)
