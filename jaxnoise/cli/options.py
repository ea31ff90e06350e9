"""Flags that several commands share. Each is None unless given, so the library's default holds."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])
Flags = Mapping[str, object]  # from a Python name to its annotation

READ, FIT, RUN = "Reading a file", "Fitting", "Running"


def flag(kind: type, metavar: str | None, text: str, panel: str | None, *names: str) -> object:
    """The annotation of an optional flag."""
    option = typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )
    return Annotated[kind | None, option]


READING: Flags = {
    "label": flag(str, "COLUMN", "The column that holds the labels.", READ),
    "positive": flag(str, "VALUE", "The label that counts as +1, against the rest.", READ),
    "missing": flag(str, "RULE", "For missing cells: drop (default) or impute.", READ),
    "drop": flag(str, "COLUMNS", "Columns to leave out.", READ),
    "keep": flag(str, "COLUMNS", "Columns to use although they look like ids.", READ),
    "categorical": flag(str, "COLUMNS", "Numeric columns to one-hot encode.", READ),
    "header": flag(bool, None, "Whether the first row names the columns.", READ),
    "skip": flag(int, "N", "Lines to pass over at the top.", READ),
    "separator": flag(str, "CHAR", "One character, or tab or space.", READ),
    "decimal": flag(str, "CHAR", "The decimal mark: a point or a comma.", READ),
    "encoding": flag(str, "NAME", "The text encoding, such as cp1251.", READ),
    "sheet": flag(str, "NAME", "The sheet of a workbook.", READ),
    "missing_values": flag(str, "CELLS", "What means missing, in place of NA, ? and so on.", READ),
    "classes": flag(int, "N", "How many classes there are. It confirms rare ones.", READ),
}

FITTING: Flags = {
    "fit_intercept": flag(
        bool, None, "Fit an intercept (default), or not.", FIT, "--fit-intercept/--no-intercept"
    ),
    "penalize_intercept": flag(bool, None, "Penalise the intercept too.", FIT),
    "optimizer": flag(
        str, "NAME", "An optax optimizer, such as adam:learning_rate=0.05. Default: Newton's.", FIT
    ),
    "max_steps": flag(int, "N", "The limit on a fit's steps.", FIT),
    "tol": flag(float, "X", "The solver's tolerance.", FIT),
    "precision": flag(str, "NAME", "float32 or float64.", FIT),
}

RUNNING: Flags = {
    "seed": flag(int, "N", "Fixes every split and draw. Default: 0.", RUN),
    "out": flag(Path, "DIR", "A folder for the results. A stopped run continues there.", RUN),
    "overwrite": flag(bool, None, "Replace a different run that --out holds.", RUN, "--overwrite"),
    "spec": flag(Path, "FILE", "Run a run.toml again. Flags override it.", RUN),
    "client": flag(str, "ADDRESS", "Send the chunks to this Dask scheduler.", RUN, "--scheduler"),
    "chunk_size": flag(int, "N", "Cells that are fitted and stored together.", RUN),
    "progress": flag(bool, None, "Show a progress bar. Default: on a terminal.", RUN),
}


def with_flags(*groups: Flags) -> Callable[[Command], Command]:
    """Show typer these flags in place of the command's `**options`, which then receives them.

    @with_flags(READING)
    def audit(data: str, **options: Any) -> None:
        dataset = as_dataset(data, **given(options))
    """

    def decorate(command: Command) -> Command:
        keyword = inspect.Parameter.KEYWORD_ONLY
        own = inspect.signature(command).parameters.values()
        flags = {name: annotation for group in groups for name, annotation in group.items()}
        parameters = [
            *(parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD),
            *(inspect.Parameter(n, keyword, default=None, annotation=a) for n, a in flags.items()),
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, as the library's keywords: lists are split at their commas."""
    values = {name: value for name, value in options.items() if value is not None}
    for name in values.keys() & {"drop", "keep", "categorical", "metrics", "missing_values"}:
        values[name] = items(values[name])
    for name in values.keys() & {"rates", "alpha", "beta", "train_size", "misstate"}:
        values[name] = [_number(name, item) for item in items(values[name])]
    for name in values.keys() & {"model_grid", "noise_grid"}:
        values[name] = _grid(name, items(",".join(values[name])))
    return values


def _grid(name: str, axes: list[str]) -> dict[str, list[float]]:
    grid = {}
    for axis in axes:
        key, _, listed = (part.strip() for part in axis.partition("="))
        try:
            if key in grid:
                raise ValueError
            grid[key] = [float(value) for value in listed.split("/")]
        except ValueError:
            raise ValueError(
                f"Cannot read {axis!r}: --{name.replace('_', '-')} takes each option once, with "
                "slashes between its values, as in q=0.3/0.7."
            ) from None
    return grid


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _number(name: str, text: str) -> float:
    try:
        return int(text) if name == "train_size" and text.isdecimal() else float(text)
    except ValueError:
        option = "--" + name.replace("_", "-")
        raise ValueError(f"{option} takes numbers with commas between, not {text!r}.") from None
