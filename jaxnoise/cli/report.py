"""What a finished sweep or comparison prints, and what it adds to its folder."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from jaxnoise.cli.messages import print_table
from jaxnoise.data import write_csv
from jaxnoise.plot import studies as plot
from jaxnoise.runs.folder import WithReports
from jaxnoise.studies.statistics import summarize, win_tie_loss

MAX_PRINTED_ROWS = 200
_FILES = ("results.csv", "summary.csv", "wins.csv", "figure.png", "figure.pdf", "run.toml")
_TEXT = ("data", "noise", "model")
_TESTS = {
    "nested": "corrected resampled t-test over the folds",
    "best-of-grid": "paired t-test over the repeats",
}
_OPTIMISTIC = (
    "best-of-grid is optimistic: each repeat reports its best penalty on the folds that chose it.\n"
    "--protocol nested tunes on the training folds alone."
)


def run(study: Callable[..., pd.DataFrame], options: dict[str, Any]) -> None:
    """Run `jn.sweep` or `jn.compare`, with its reports added to its folder, and print them."""
    out = options.get("out")
    table = study(**options | {"out": out and WithReports(out, _write_reports)})
    (_print_comparison if "protocol" in table else _print_sweep)(table)
    if out is None:
        typer.echo("Nothing was saved. Add --out DIR to keep the results, a summary and a figure.")
    else:
        typer.echo(f"Saved in {out}: {', '.join(name for name in _FILES if (out / name).exists())}")


def _write_reports(table: pd.DataFrame, staged: Path) -> None:
    write_csv(summarize(table), staged / "summary.csv")
    if is_comparison := "protocol" in table:
        write_csv(win_tie_loss(table), staged / "wins.csv")
    try:
        figure = (plot.compare if is_comparison else plot.sweep)(table)
    except ValueError as error:
        typer.echo(f"No figure: {error}")
    else:
        save_figure(figure, [staged / "figure.png", staged / "figure.pdf"], dpi=200)


def _print_sweep(table: pd.DataFrame) -> None:
    summary = summarize(table)
    penalties = [name for name in ("alpha", "beta") if summary[name].nunique() > 1]
    sizes = ["train_size"] * (summary["train_size"].nunique() > 1)
    noises = summary["noise"].unique()
    typer.echo(f"Noise: {'; '.join(noises)}")
    keys = ["noise"] * (len(noises) > 1) + ["rate", *sizes, "model", *penalties]
    _print_summary(summary, keys)


def _print_comparison(table: pd.DataFrame) -> None:
    summary, protocol = summarize(table), table["protocol"].iloc[0]
    penalties = [name for name in ("alpha", "beta") if summary[name].notna().any()]
    _print_summary(summary, ["data", "model", *penalties])
    if penalties:
        typer.echo("The penalties are the commonest choice.")
    wins = win_tie_loss(table)
    if len(wins):
        typer.echo(f"\nWins/ties/losses of each row's model, by the {_TESTS[protocol]}, at 5%:")
        _print_wins(wins)
        if protocol == "best-of-grid" and summary["repeats"].max() == 1:
            typer.echo("One repeat allows no test, so every pair ties. Raise --repeats.")
    if protocol == "best-of-grid":
        typer.echo(f"\n{_OPTIMISTIC}")


def _print_wins(wins: pd.DataFrame) -> None:
    records = {(a, b): f"{won}/{tied}/{lost}" for a, b, won, tied, lost in wins.to_numpy()}
    models = list(wins["model"].unique())
    columns = {b: [records.get((a, b), "-") for a in models] for b in models}
    print_table({"": models, **columns}, left=[""])


def _print_summary(summary: pd.DataFrame, keys: list[str]) -> None:
    shown = summary.head(MAX_PRINTED_ROWS)
    columns = {name: [_setting(value) for value in shown[name]] for name in keys}
    for metric in ("accuracy", "balanced_accuracy", "log_loss"):
        if summary[metric].notna().any():
            columns[metric] = list(map(_estimate, shown[metric], shown[f"{metric}_high"]))
    if summary["failed"].any():
        columns["failed"] = list(map("{:,}/{:,}".format, shown["failed"], shown["fits"]))
    typer.echo()
    print_table(columns, left=_TEXT)
    if len(summary) > len(shown):
        typer.echo(f"... and {len(summary) - len(shown):,} more rows, which summary.csv holds.")

    repeats, fits, failed = summary["repeats"].max(), summary["fits"].sum(), summary["failed"].sum()
    spread = f"Mean ± 95% interval over {repeats:,} repeats" if repeats > 1 else "One repeat"
    outcome = f"Failed to converge: {failed:,} of {fits:,} fits" if failed else "All fits converged"
    if unscored := (summary["repeats"] - summary["accuracy_n"]).sum():
        outcome += f"; results with no score, which the means lack: {unscored:,}"
    elif failed:
        outcome += ", which the means include"
    typer.echo(f"\n{spread}. {outcome}.")


def _setting(value: Any) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:g}"
    return str(value)


def _estimate(mean: float, high: float) -> str:
    if math.isnan(mean):
        return "-"
    return f"{mean:.4f}" if math.isnan(high) else f"{mean:.4f} ± {high - mean:.4f}"


def save_figure(figure: Any, paths: list[Path], dpi: int) -> None:
    import matplotlib

    # Journals refuse the Type 3 fonts that a PDF gets by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for path in paths:
            figure.savefig(path, dpi=dpi)
            figure.set_layout_engine("none")  # solved once is enough
