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
from jaxnoise.plot.words import additive_units
from jaxnoise.runs.folder import WithReports
from jaxnoise.runs.scores import METRICS, asked_metrics, empty_scores, one_class_tests
from jaxnoise.studies.statistics import settings, summarize, win_tie_loss
from jaxnoise.studies.statistics.scores import draws_fresh_rows

MAX_PRINTED_ROWS = 200
_FILES = ("results.csv", "summary.csv", "wins.csv", "figure.png", "figure.pdf", "run.toml")
_TEXT = ("data", "noise", "model")
_INTERVALS = (
    "± covers other splits of these same rows, not another sample, and shrinks with repeats."
)
_CORRECTED = "corrected is the 95% interval of accuracy for another sample (Nadeau and Bengio)."
_PAIRED = (
    "That test, the paper's, shows that a lead on these rows does not depend on the folds.\n"
    "It does not show that a model is better: between equally good ones it usually names a winner."
)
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
    typer.echo(f"Noise: {'; '.join(summary['noise'].unique())}")
    for units in additive_units(table).dropna().unique():
        typer.echo(f"Additive noise is a standard deviation, in {units}.")
    chosen = settings.aligned(summary)
    names = [name for name in settings.setting_columns(summary) if name != "tuned_by"]
    varied = {"rate", "model", *(name for name in names if chosen[name].nunique() > 1)}
    gridded = {*settings.noise_keys(summary), *settings.model_keys(summary), "misstate"}
    _print_summary(table, summary, [name for name in names if name in varied | gridded])
    _print_tuning(summary)


def _print_tuning(summary: pd.DataFrame) -> None:
    if "tuned_by" in summary:
        for rule, models in summary.groupby("tuned_by", sort=False)["model"].unique().items():
            typer.echo(f"Tuned by {rule}: {', '.join(models)}.")
    if "tuned_by" in summary or ("protocol" in summary and summary["alpha"].notna().any()):
        typer.echo("Tuned penalties and options are the commonest choice.")


def _print_comparison(table: pd.DataFrame) -> None:
    summary, nested = summarize(table), table["protocol"].iloc[0] == "nested"
    penalties = [name for name in settings.tunable(summary) if summary[name].notna().any()]
    repeated, has_accuracy = summary["repeats"].max() > 1, "accuracy" in asked_metrics(table)
    _print_summary(table, summary, ["data", "model", *penalties])
    if has_accuracy:
        typer.echo(_CORRECTED)
    _print_tuning(summary)
    if has_accuracy and len(wins := win_tie_loss(table)):
        if not nested:
            _print_wins(wins, "", "paired t-test over the repeats")
            no_test = "One repeat allows no test, so every pair ties. Raise --repeats."
            typer.echo(_PAIRED if repeated else no_test)
        _print_wins(wins, "corrected_", "corrected resampled t-test over the folds")
    if not nested:
        typer.echo(f"\n{_OPTIMISTIC}")


def _print_wins(wins: pd.DataFrame, prefix: str, test: str) -> None:
    counts = wins[[prefix + name for name in ("wins", "ties", "losses")]].astype(str)
    records = counts.agg("/".join, axis=1).set_axis(pd.MultiIndex.from_frame(wins.iloc[:, :2]))
    models = list(wins["model"].unique())
    columns = {b: [records.get((a, b), "-") for a in models] for b in models}
    typer.echo(f"\nWins/ties/losses of each row's model, by the {test}, at 5%:")
    print_table({"": models, **columns}, left=[""])


def _print_summary(table: pd.DataFrame, summary: pd.DataFrame, keys: list[str]) -> None:
    shown, asked = summary.head(MAX_PRINTED_ROWS), asked_metrics(table)
    columns = {name: [_setting(value) for value in shown[name]] for name in keys}
    # Four metrics would not fit in a line.
    for metric in (name for name in asked if name != "auc" or len(asked) < len(METRICS)):
        if summary[metric].notna().any():
            columns[metric] = list(map(_estimate, shown[metric], shown[f"{metric}_high"]))
        if metric == "accuracy" and "accuracy_corrected_high" in summary:
            margins = shown["accuracy_corrected_high"] - shown["accuracy"]
            columns["corrected"] = ["-" if math.isnan(x) else f"± {x:.4f}" for x in margins]
    if summary["failed"].any():
        columns["failed"] = list(map("{:,}/{:,}".format, shown["failed"], shown["fits"]))
    typer.echo()
    print_table(columns, left=_TEXT)
    if len(summary) > len(shown):
        typer.echo(f"... and {len(summary) - len(shown):,} more rows, which summary.csv holds.")

    repeats, fits, failed = summary["repeats"].max(), summary["fits"].sum(), summary["failed"].sum()
    spread = f"Mean ± 95% interval over {repeats:,} repeats" if repeats > 1 else "One repeat"
    outcome = f"Failed to converge: {failed:,} of {fits:,} fits" if failed else "All fits converged"
    if unscored := (table[asked].isna().all(axis=1) & ~one_class_tests(table)).sum():
        outcome += f"; results with no score, which the means lack: {unscored:,}"
    elif failed:
        outcome += ", which the means include"
    typer.echo(f"\n{spread}. {outcome}.")
    if empty := empty_scores(table):
        typer.echo(f"{empty}; the means lack them.")
    if repeats > 1 and not draws_fresh_rows(table).all():
        typer.echo(_INTERVALS)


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
