"""What a finished sweep or comparison prints."""

import math

import pandas as pd
import typer

from jaxnoise.cli.messages import print_table
from jaxnoise.core.columns import METRICS
from jaxnoise.plot.words import additive_units
from jaxnoise.runs.scores import asked_metrics, empty_scores, one_class_tests
from jaxnoise.stats import settings, summarize, win_tie_loss
from jaxnoise.stats.contrasts import SHARED_ROWS
from jaxnoise.stats.scores import draws_fresh_rows

MAX_PRINTED_ROWS = 200
TEXT = ("data", "noise", "model")
_INTERVALS = (
    "± covers other splits of these same rows, not another sample, and shrinks with repeats."
)
_CORRECTED = "corrected is the 95% interval of accuracy for another sample (Nadeau and Bengio)."
_PAIRED = (
    "That test, Du and Cai's, shows that a lead on these rows does not depend on the folds.\n"
    "It does not show that a model is better: between equally good ones it usually names a winner."
)
_OPTIMISTIC = (
    "best-of-grid is optimistic: each repeat reports its best penalty on the folds that chose it.\n"
    "--protocol nested tunes on the training folds alone."
)


def print_sweep(table: pd.DataFrame) -> None:
    summary = summarize(table)
    typer.echo(f"Noise: {'; '.join(summary['noise'].unique())}")
    for units in additive_units(table).dropna().unique():
        typer.echo(f"Additive noise is a standard deviation, in {units}.")
    _print_summary(table, summary, _keys(summary))
    _print_tuning(summary)


def _print_tuning(summary: pd.DataFrame) -> None:
    if "tuned_by" in summary:
        for rule, models in summary.groupby("tuned_by", sort=False)["model"].unique().items():
            typer.echo(f"Tuned by {rule}: {', '.join(models)}.")
    if "tuned_by" in summary or ("protocol" in summary and summary["alpha"].notna().any()):
        typer.echo("Tuned penalties and options are the commonest choice.")


def print_comparison(table: pd.DataFrame) -> None:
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


def print_contrasts(contrasts: pd.DataFrame) -> None:
    shown, first = contrasts.head(MAX_PRINTED_ROWS), contrasts.iloc[0]
    columns = setting_cells(contrasts)
    columns["difference"] = list(map(_estimate, shown["difference"], shown["high"]))
    for name in ("p", "holm_p", "corrected_p", "corrected_holm_p"):
        if contrasts[name].notna().any():
            columns[name] = ["-" if math.isnan(p) else f"{p:.2g}" for p in shown[name]]
    typer.echo(f"\nPaired differences in {first['metric']} from {first['baseline']}:")
    print_rows(columns, len(contrasts), "contrasts.csv")
    typer.echo(f"\nHolm's correction is for all {contrasts['p'].count():,} tests.")
    if (contrasts["covers"] == SHARED_ROWS).any():
        typer.echo("The repeats share rows, so ± and p cover the splits and the noise only.")
        if "corrected_p" in columns:
            typer.echo("corrected_p is meant to cover another sample too (Nadeau and Bengio).")


def _keys(rows: pd.DataFrame) -> list[str]:
    """The settings that tell the rows apart, and those that the study has a grid of."""
    chosen = settings.aligned(rows)
    always = {"rate", "model", "misstate", *settings.noise_keys(rows), *settings.model_keys(rows)}
    names = [name for name in settings.setting_columns(rows) if name != "tuned_by"]
    return [name for name in names if name in always or chosen[name].nunique() > 1]


def setting_cells(summary: pd.DataFrame) -> dict[str, list[str]]:
    """The first columns of a printed table."""
    return {name: list(map(_setting, summary[name][:MAX_PRINTED_ROWS])) for name in _keys(summary)}


def print_rows(
    columns: dict[str, list[str]], rows: int, file: str, left: tuple[str, ...] = TEXT
) -> None:
    """The first of a table's `rows`, and where the rest are."""
    print_table(columns, left=left)
    if rows > MAX_PRINTED_ROWS:
        typer.echo(f"... and {rows - MAX_PRINTED_ROWS:,} more rows, which {file} holds.")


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
    print_rows(columns, len(summary), "summary.csv")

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


def _setting(value: object) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:g}"
    return str(value)


def _estimate(mean: float, high: float) -> str:
    if math.isnan(mean):
        return "-"
    return f"{mean:.4f}" if math.isnan(high) else f"{mean:.4f} ± {high - mean:.4f}"
