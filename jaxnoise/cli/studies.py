"""`jaxnoise sweep`, `jaxnoise forecast` and `jaxnoise compare`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxnoise
from jaxnoise.cli import importing
from jaxnoise.cli.options import Flags, by_section, flag, flags_of, given, with_flags
from jaxnoise.spec.settings import Section, Setting
from jaxnoise.spec.studies import SPECS, CompareSpec, RunOptions, SweepSpec

# The two flags that are the command line's own, and no keyword of a study.
_BASELINE: Flags = {
    "baseline": flag(
        str, "MODEL", "Test each other model's paired difference from this one.", Section.STUDY
    )
}
_SPEC: Flags = {"spec": flag(Path, "FILE", "Run a run.toml again. Flags override it.", Section.RUN)}

# A bare `jaxnoise sweep`. Uneven flips drag logistic regression down, the bounded sigmoid loss
# resists until most of one class is flipped, and a model that is given the rates holds up.
DEMONSTRATION: dict[str, object] = {
    "noise": ["class-conditional:pos=0.4,neg=0.1"],
    "rates": [0.0, 0.1, 0.2, 0.3],
    "models": ["logistic", "sigmoid", "forward-logistic"],
    "repeats": 30,
}

SweepData = Annotated[list[str] | None, typer.Argument(metavar="DATA...", help=SweepSpec.data.help)]
CompareData = Annotated[
    list[str] | None,
    typer.Argument(metavar="DATA...", help=CompareSpec.data.help, show_default=False),
]


def _settings(command: str) -> dict[str, Setting[Any]]:
    spec = SPECS[command]
    return by_section({**spec.every_setting(), **RunOptions.declared}, without=spec.without_flag)


@with_flags(flags_of(_settings("sweep")), _BASELINE, _SPEC)
def sweep(data: SweepData = None, **flags: Any) -> None:
    """Train every model under every noise, rate and repeat.

    With no data, noise, rates or models, it runs a short demonstration on wdbc.
    """
    options = _options("sweep", {"data": data or None, **flags})
    if flags["spec"] is None and not options.keys() & {"data", "noise", "rates", "models"}:
        options = DEMONSTRATION | options
    with _resumable(options.get("out")):
        from jaxnoise.cli import report
        from jaxnoise.cli.reading import with_sweep_data

        report.run(jaxnoise.sweep, with_sweep_data(options))


@with_flags(flags_of(_settings("forecast")), _SPEC)
def forecast(data: SweepData = None, **flags: Any) -> None:
    """Predict a sweep without drawing noise, and split its damage into bias and variance."""
    options = _options("forecast", {"data": data or None, **flags})
    with _resumable(options.get("out")):
        from jaxnoise.cli import forecast as report
        from jaxnoise.cli.reading import with_sweep_data

        report.run(with_sweep_data(options))


@with_flags(flags_of(_settings("compare")), _BASELINE, _SPEC)
def compare(data: CompareData = None, **flags: Any) -> None:
    """Tune and compare models by repeated cross-validation."""
    options = _options("compare", {"data": data or None, **flags})
    if "data" not in options:
        raise ValueError("Name at least one data set or file. `jaxnoise datasets` lists the sets.")
    with _resumable(options.get("out")):
        from jaxnoise.cli import report
        from jaxnoise.cli.reading import with_compare_data

        report.run(jaxnoise.compare, with_compare_data(options))


def _options(command: str, flags: dict[str, object]) -> dict[str, Any]:
    """The library's keywords: those of `--spec`, if there is one, under the flags."""
    options = given(flags, _settings(command))
    if "models" in options:
        options["models"] = importing.resolve(importing.split_models(options["models"]), "model")
    if "baseline" in options and options["baseline"] not in options.get("models", ()):
        options["baseline"] = importing.short_name(options["baseline"], "model")
    if "noise" in options:
        options["noise"] = importing.resolve(options["noise"], "noise")
    if spec := options.pop("spec", None):
        from jaxnoise.runs.spec import read_spec

        options |= read_spec(spec, command, options.keys())
    return options


@contextmanager
def _resumable(out: Path | None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(
            f"The finished parts are in {out}: run the same command again to continue."
            if out
            else "Nothing was saved. With --out DIR, a stopped run continues where it was."
        )
        raise
