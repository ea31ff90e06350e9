"""`jaxnoise sweep`, `jaxnoise forecast` and `jaxnoise compare`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxnoise
from jaxnoise.cli import importing
from jaxnoise.cli.options import FITTING, READ, READING, RUNNING, Flags, flag, given, with_flags

STUDY, SPLIT = "The study", "Training and test rows"
_MODELS = "Models, such as logistic,gce:q=0.5 or your own mymodule:my_loss:t=2."
_BASELINE = flag(str, "MODEL", "Test each other model's paired difference from this one.", STUDY)
_MODEL_GRID = flag(
    list[str], "KEY=A/B", "Values for the models' options, such as q=0.3/0.7. Repeatable.", STUDY
)
_TUNE_BY = flag(
    str,
    "NAME",
    "accuracy, balanced-accuracy, auc, log-loss, corrected-accuracy or the oracle clean-accuracy. "
    "Default: corrected-accuracy for a model that is told the rates, else accuracy.",
    STUDY,
)
_MEANS = "accuracy, balanced_accuracy, log_loss"

# A bare `jaxnoise sweep`. Uneven flips drag logistic regression down, the bounded sigmoid loss
# resists until most of one class is flipped, and a model that is told the rates holds up.
DEMONSTRATION: dict[str, object] = {
    "noise": ["class-conditional:pos=0.4,neg=0.1"],
    "rates": [0.0, 0.1, 0.2, 0.3],
    "models": ["logistic", "sigmoid", "forward-logistic"],
    "repeats": 30,
}

_TABLE: Flags = {
    **READING,
    "clean_label": flag(str, "COLUMN", "True labels to test on, while training on --label.", READ),
    "group": flag(
        str, "COLUMN", "Keep rows that share this column on one side of every split.", READ
    ),
}
_SWEEP: Flags = {
    "noise": flag(
        list[str],
        "NOISE",
        "Such as sy-de, boundary-laplace:lam=0.3, mymodule:my_noise or a transition matrix's CSV "
        "file. Repeat the flag for more. Default: uniform, or none with --clean-label.",
        STUDY,
    ),
    "rates": flag(
        str,
        "LIST",
        "Expected shares that flip. Default: the noise as written, or 0,0.1,..,0.4.",
        STUDY,
    ),
    "models": flag(str, "LIST", f"{_MODELS} Default: squared,logistic.", STUDY),
    "baseline": _BASELINE,
    "model_grid": _MODEL_GRID,
    "noise_grid": flag(
        list[str], "KEY=A/B", "Values for the noises' options, such as pos=0/0.2.", STUDY
    ),
    "repeats": flag(int, "N", "Splits, each with its own noise. Default: 100.", STUDY),
    "alpha": flag(
        str, "LIST", "Penalties α on the coefficients. Default: 1, or a grid to tune.", STUDY
    ),
    "beta": flag(str, "LIST", "Penalties β on the asym- models' λ. Default: the same.", STUDY),
    "tune": flag(bool, None, "Choose α, β and the model grid on the noisy training rows.", STUDY),
    "tune_by": _TUNE_BY,
    "misstate": flag(
        str, "LIST", "Tell models the true noise rates times these. Default: 1.", STUDY
    ),
    "metrics": flag(str, "LIST", f"Of {_MEANS} and auc. Default: all.", STUDY),
    "coefficients": flag(bool, None, "Add the coefficients to results.csv.", STUDY),
    "history": flag(bool, None, "Score a network, or an optimizer's fit, at each epoch.", STUDY),
    "train_size": flag(str, "LIST", "Counts of training rows. Default: all.", SPLIT),
    "test_size": flag(float, "X", "A share below 1, or a count. Default: 0.2.", SPLIT),
    "test": flag(str, "DATA", "A test set of your own.", SPLIT),
    "stratify": flag(bool, None, "Keep the classes' proportions in every split.", SPLIT),
    "corrupt_test": flag(bool, None, "Apply the noise to the test rows too.", SPLIT),
    "population": flag(bool, None, "Draw training rows from DATA, and score exactly on it.", SPLIT),
    "weight": flag(str, "COLUMN", "The weights of such a population's points.", SPLIT),
}
_FORECAST: Flags = {
    **{
        name: one
        for name, one in _SWEEP.items()
        if name not in ("tune", "tune_by", "baseline", "history")
    },
    "repeats": flag(int, "N", "Splits. Default: 100.", STUDY),
    "metrics": flag(str, "LIST", "Ignored: it gives accuracy and balanced_accuracy.", STUDY),
}
_COMPARE: Flags = {
    "models": flag(
        str,
        "LIST",
        f"{_MODELS} Default: logistic,hinge,asym-logistic,asym-laplace; with more than two "
        "classes, squared,logistic.",
        STUDY,
    ),
    "baseline": _BASELINE,
    "model_grid": _MODEL_GRID,
    "tune_by": _TUNE_BY,
    "protocol": flag(
        str,
        "NAME",
        "nested (default) tunes on the training folds alone; best-of-grid is optimistic.",
        STUDY,
    ),
    "folds": flag(int, "N", "Stratified folds. Default: 10.", STUDY),
    "repeats": flag(int, "N", "Rounds of cross-validation. Default: 10.", STUDY),
    "alpha": flag(str, "LIST", "The grid of α. Default: 2^-5, 2^-3, .., 2^15.", STUDY),
    "beta": flag(str, "LIST", "The grid of β. Default: the same.", STUDY),
    "metrics": flag(str, "LIST", f"Of {_MEANS}. Default: all.", STUDY),
}


@with_flags(_SWEEP, FITTING, _TABLE, RUNNING)
def sweep(
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA...", help="Named sets, populations or files. Default: wdbc."),
    ] = None,
    **flags: Any,
) -> None:
    """Train every model under every noise, rate and repeat.

    With no data, noise, rates or models, it runs a short demonstration on wdbc.
    """
    options = _options("sweep", {"data": data or None, **flags})
    if flags["spec"] is None and not options.keys() & {"data", "noise", "rates", "models"}:
        options = DEMONSTRATION | options
    with _resumable(options.get("out")):
        from jaxnoise.cli import report

        _read_sweep(options)
        report.run(jaxnoise.sweep, options)


@with_flags(_FORECAST, FITTING, _TABLE, RUNNING)
def forecast(
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA...", help="Named sets, populations or files. Default: wdbc."),
    ] = None,
    **flags: Any,
) -> None:
    """Predict a sweep without drawing noise, and split its damage into bias and variance."""
    options = _options("forecast", {"data": data or None, **flags})
    with _resumable(options.get("out")):
        from jaxnoise.cli import forecast as report

        _read_sweep(options)
        report.run(options)


@with_flags(_COMPARE, FITTING, _TABLE, RUNNING)
def compare(
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="DATA...", help="Named sets or files.", show_default=False),
    ] = None,
    **flags: Any,
) -> None:
    """Tune and compare models by repeated cross-validation."""
    options = _options("compare", {"data": data or None, **flags})
    if "data" not in options:
        raise ValueError("Name at least one data set or file. `jaxnoise datasets` lists the sets.")
    with _resumable(options.get("out")):
        from jaxnoise.cli import report
        from jaxnoise.cli.reading import read

        sources = [options["data"]] if isinstance(options["data"], str) else options["data"]
        options["data"] = [read(source, _reading(options)) for source in sources]
        report.run(jaxnoise.compare, options)


def _options(command: str, flags: dict[str, object]) -> dict[str, Any]:
    """The library's keywords: those of `--spec`, if there is one, under the flags."""
    options = given(flags)
    if "out" in options:
        options["out"] = options["out"].expanduser()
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


def _read_sweep(options: dict[str, Any]) -> None:
    """Read a sweep's data and test set in place, and say what they are."""
    from jaxnoise.cli.reading import read_for_sweep, read_test
    from jaxnoise.studies.populations import is_population

    data, reading = options.get("data", "wdbc"), _reading(options)
    sources = [data] if isinstance(data, str) else data
    how = {name: options.get(name) for name in ("population", "weight")}
    options["data"] = [read_for_sweep(source, reading, how) for source in sources]
    if "test" in options and not is_population(sources[0], **how):
        options["test"] = read_test(options["test"], options["data"][0], reading)


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _TABLE if name in options}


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
