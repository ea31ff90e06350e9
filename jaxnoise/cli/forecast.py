"""What a finished forecast prints, and what it adds to its folder."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
import typer

import jaxnoise
from jaxnoise.cli import report, terminal
from jaxnoise.data import write_csv
from jaxnoise.engine.learners.forecast import Flag
from jaxnoise.runs.folder import WithReports
from jaxnoise.studies.forecast.study import summary_of

_COLUMNS = ("clean_accuracy", "limit_accuracy", "forecast_accuracy", "bias", "variance")
_KEY = (
    "bias is clean - limit, which more rows do not repair; variance is limit - forecast.\n"
    "worth is how many noisy rows are worth one clean row; with none, no number is."
)


def run(options: dict[str, Any]) -> None:
    out = options.get("out")
    options = options | {"out": out and WithReports(out, _write)}
    _print(summary_of(jaxnoise.forecast(**options)))
    report.print_saved(out)


def _write(table: pd.DataFrame, staged: Path) -> None:
    write_csv(summary_of(table), staged / "summary.csv")
    with report.or_without("figure"):
        report.save_for_print(staged, jaxnoise.plot.sweep(table), "figure")


def _print(summary: pd.DataFrame) -> None:
    shown = summary.head(terminal.MAX_PRINTED_ROWS)
    columns = terminal.setting_cells(summary)
    columns |= {name.partition("_")[0]: list(map(_number, shown[name])) for name in _COLUMNS}
    columns["worth"] = list(map(_worth, shown["rows_per_clean_row"]))
    if summary["flagged"].any():
        columns["flag"] = list(map(_flag, shown["flag"], shown["flagged"], shown["repeats"]))
    typer.echo(f"Noise: {'; '.join(summary['noise'].unique())}\n")
    terminal.print_rows(columns, len(summary), "summary.csv", left=(*terminal.TEXT, "flag"))
    typer.echo(f"\nMean accuracy over {summary['repeats'].max():,} splits.\n{_KEY}")
    for flag in Flag:
        if flag is not Flag.OK and (summary["flag"] == flag.label).any():
            typer.echo(f"{flag.label}: {flag.value}.")


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:z.4f}"


def _worth(rows: float) -> str:
    if not math.isfinite(rows):
        return "-" if math.isnan(rows) else "none"
    return f"{rows:.1f}" if rows < 10 else f"{rows:,.0f}"


def _flag(flag: str, flagged: int, repeats: int) -> str:
    return "" if not flagged else flag if flagged == repeats else f"{flag} ({flagged}/{repeats})"
