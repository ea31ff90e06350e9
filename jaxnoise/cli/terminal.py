"""What a finished sweep or comparison prints."""

import math

import pandas as pd
import typer

from jaxnoise.cli.messages import print_table, print_text
from jaxnoise.core.columns import METRICS
from jaxnoise.stats import captions, settings, summarize, win_tie_loss
from jaxnoise.stats.results import Kind, Results

MAX_PRINTED_ROWS = 200
TEXT = ("data", "noise", "model")


def print_results(results: Results) -> None:
    """The summary of a sweep or a comparison, and what its reader must know."""
    if results.kind is Kind.HISTORY:
        typer.echo("After the last epoch:")
    results = results.after_last_epoch()
    summary = summarize(results.to_frame())
    if results.kind is Kind.COMPARISON:
        _print_summary(results, summary, ["data", "model", *results.tuned_columns])
        _print_wins(results)
    else:
        typer.echo(f"Noise: {'; '.join(summary['noise'].unique())}")
        for units in captions.additive_units(results).dropna().unique():
            typer.echo(f"Additive noise is a standard deviation, in {units}.")
        _print_summary(results, summary, _keys(summary))


def print_contrasts(contrasts: pd.DataFrame) -> None:
    shown, first = contrasts.head(MAX_PRINTED_ROWS), contrasts.iloc[0]
    columns = setting_cells(contrasts)
    columns["difference"] = list(map(_estimate, shown["difference"], shown["high"]))
    for name in ("p", "holm_p"):
        if contrasts[name].notna().any():
            columns[name] = ["-" if math.isnan(p) else f"{p:.2g}" for p in shown[name]]
    typer.echo(f"\nPaired differences in {first['metric']} from {first['baseline']}:")
    print_rows(columns, len(contrasts), "contrasts.csv")
    typer.echo(f"\nHolm's correction is for all {contrasts['p'].count():,} tests.")


def print_costs(costs: pd.DataFrame) -> None:
    shown, first = costs.head(MAX_PRINTED_ROWS), costs.iloc[0]
    columns = setting_cells(costs) | {"cost": list(map(_estimate, shown["cost"], shown["high"]))}
    typer.echo(
        f"\nWhat noise on each column costs in {first['metric']}, against {first['against']}:"
    )
    print_rows(columns, len(costs), "column-costs.csv")


def setting_cells(summary: pd.DataFrame, keys: list[str] | None = None) -> dict[str, list[str]]:
    """The first columns of a printed table."""
    shown = summary.head(MAX_PRINTED_ROWS)
    return {
        name: ["-" if pd.isna(value) else settings.value_text(value) for value in shown[name]]
        for name in keys or _keys(summary)
    }


def print_rows(
    columns: dict[str, list[str]], rows: int, file: str, left: tuple[str, ...] = TEXT
) -> None:
    """The first of a table's `rows`, and where the rest are."""
    print_table(columns, left=left)
    if rows > MAX_PRINTED_ROWS:
        typer.echo(f"... and {rows - MAX_PRINTED_ROWS:,} more rows, which {file} holds.")


def _keys(rows: pd.DataFrame) -> list[str]:
    """The settings that tell the rows apart, and those that the study has a grid of."""
    asked_for = settings.without_derived(rows)
    options = settings.noise_options(rows) + settings.model_options(rows)
    always = {"rate", "model", "misstate", "checked", *options}
    names = [name for name in settings.columns(rows) if name != "tuned_by"]
    return [name for name in names if name in always or asked_for[name].nunique() > 1]


def _print_summary(results: Results, summary: pd.DataFrame, keys: list[str]) -> None:
    shown, columns = summary.head(MAX_PRINTED_ROWS), setting_cells(summary, keys)
    metrics = results.metrics or [results.main_metric]
    # Four metrics would not fit in a line.
    for metric in (name for name in metrics if name != "auc" or len(metrics) < len(METRICS)):
        if results.table[metric].notna().any():
            columns[metric] = list(map(_estimate, shown[metric], shown[f"{metric}_high"]))
    if summary["failed"].any():
        columns["failed"] = list(map("{:,}/{:,}".format, shown["failed"], shown["fits"]))
    typer.echo()
    print_rows(columns, len(summary), "summary.csv")

    interval = " ± 95% interval" if captions.has_intervals(results, metrics) else ""
    estimate = f"mean{interval} {captions.over_repeats(results)}"
    notes = [", ".join([estimate, *captions.interval_notes(results, metrics)])]
    notes += [] if summary["failed"].any() else ["all fits converged"]
    notes += captions.result_notes(results, metrics)
    tuned = results.table["model"].groupby(results.column("tuned_by"), sort=False).unique()
    notes += [f"tuned by {rule}: {', '.join(models)}" for rule, models in tuned.items()]
    if results.tuned_columns:
        notes.append("tuned penalties and options are the commonest choice")
    print_text("\n".join(["", *map(captions.sentence, notes)]))


def _print_wins(results: Results) -> None:
    metric, models = results.main_metric, results.variants
    try:
        wins = win_tie_loss(results.to_frame(), metric=metric).set_index(["model", "against"])
    except ValueError:  # no model has the metric, or an older table lacks it for each fold
        return
    if len(wins):
        records = wins[["wins", "ties", "losses"]].astype(str).agg("/".join, axis=1)
        columns = {b: [records.get((a, b), "-") for a in models] for b in models}
        typer.echo(f"\nEach row's wins/ties/losses in {metric} at 5%, by the corrected test:")
        print_table({"": models, **columns}, left=[""])


def _estimate(mean: float, high: float) -> str:
    if math.isnan(mean):
        return "-"
    return f"{mean:.4f}" if math.isnan(high) else f"{mean:.4f} ± {high - mean:.4f}"
