"""Run a sweep or a comparison, and add its summaries, tests and figures to its folder."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import typer

import jaxnoise
from jaxnoise import plot, stats
from jaxnoise.cli import terminal
from jaxnoise.cli.messages import as_flags
from jaxnoise.core import idle
from jaxnoise.data import write_csv
from jaxnoise.plot.phases import has_phases
from jaxnoise.runs.folder import WithReports
from jaxnoise.runs.store import saved_files
from jaxnoise.stats import settings
from jaxnoise.stats.costs import at_highest_rate, costs_of, has_columns
from jaxnoise.stats.results import Kind, Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PAIRED = 30  # models of which every pair is tested unasked


def run(study: Callable[..., pd.DataFrame], options: dict[str, Any]) -> None:
    """Run `jn.sweep` or `jn.compare`, with its reports added to its folder, and print them."""
    options = dict(options)
    out, baseline = options.get("out"), options.pop("baseline", None)
    if baseline is not None:
        _check_baseline(study, options, baseline)
    if out is not None:
        idle.defer(_import_matplotlib)
    write = functools.partial(_write_reports, baseline=baseline)
    results = Results.of(study(**options | {"out": out and WithReports(out, write)}))
    terminal.print_results(results)
    if baseline is not None:
        table, metric = results.after_last_epoch().to_frame(), results.main_metric
        terminal.print_contrasts(stats.contrast(table, baseline=baseline, metric=metric))
    if has_columns(results):
        with or_without("costs of columns"):
            terminal.print_costs(at_highest_rate(costs_of(results, results.main_metric)))
    print_saved(out)


def print_saved(out: Path | None) -> None:
    if out is None:
        typer.echo("Nothing was saved. Add --out DIR to keep the results, a summary and a figure.")
    else:
        typer.echo(f"Saved in {out}: {', '.join(saved_files(out))}")


def _check_baseline(
    study: Callable[..., pd.DataFrame], options: dict[str, Any], baseline: str
) -> None:
    """Refuse, before any fit, a baseline that the study's table will not have."""
    from jaxnoise.core.names import format_value
    from jaxnoise.engine.learners.named import model_specs
    from jaxnoise.spec.studies import CompareSpec, SweepSpec

    spec = (CompareSpec if study is jaxnoise.compare else SweepSpec)(**options)
    # A baseline names a model and its options, whatever its penalties and epochs.
    rows = pd.DataFrame(
        {"model": model.name}
        | {f"model_{k}": format_value(v) if isinstance(v, tuple) else v for k, v in values.items()}
        for model in model_specs(spec.models, spec.model_grid)
        for values in model.values
    )
    rows = rows[["model"]] if getattr(spec, "tune", True) else rows
    settings.find_variant(rows.reset_index(drop=True), baseline, "baseline")
    if settings.variant_names(rows).nunique() < 2:
        raise ValueError(f"--baseline needs another model to compare with {baseline}.")


def _import_matplotlib() -> None:
    for name in ("figure", "backends.backend_agg", "backends.backend_pdf"):
        importlib.import_module(f"matplotlib.{name}")


def _write_reports(table: pd.DataFrame, staged: Path, baseline: str | None) -> None:
    idle.catch_up()
    draw = functools.partial(save_for_print, staged)
    results = Results.of(table)
    is_comparison, metric = results.kind is Kind.COMPARISON, results.main_metric
    means = plot.compare if is_comparison else plot.sweep
    write_csv(stats.summarize(table), staged / "summary.csv")
    if results.kind is Kind.HISTORY:
        with or_without("history"):
            draw(plot.history(table), "history")
    results = results.after_last_epoch()
    table, models = results.to_frame(), len(results.variants)
    with or_without("figure"):
        draw(means(table), "figure")
    if is_comparison or baseline is not None:
        with or_without("wins.csv"):
            if not is_comparison:
                _check_pairs(models, "win_tie_loss")
            write_csv(stats.win_tie_loss(table, metric=metric), staged / "wins.csv")
    if baseline is not None:
        with or_without("contrasts"):
            contrasts = stats.contrast(table, baseline=baseline, metric=metric)
            write_csv(contrasts, staged / "contrasts.csv")
            draw(means(table, baseline=baseline), "contrasts")
    if models > 1 and table["data"].nunique() > 1:
        with or_without("ranking"):
            _check_pairs(models, "ranking")
            write_csv(stats.ranking(table, metric=metric), staged / "ranking.csv")
            overall = stats.ranking(table, metric=metric, overall=True)
            write_csv(overall, staged / "ranking-overall.csv")
            draw(plot.ranking(table), "ranking")
    if has_columns(results):
        with or_without("column-costs.csv"):
            write_csv(costs_of(results, metric), staged / "column-costs.csv")
    if has_phases(results):
        with or_without("phase map"):
            draw(plot.phase(table), "phase")
    with or_without("table.tex"):
        text = stats.latex_table(table, baseline=baseline, metric=metric)
        (staged / "table.tex").write_bytes(text.encode())


@contextlib.contextmanager
def or_without(what: str) -> Iterator[None]:
    """A report that this table does not allow must not cost the results."""
    try:
        yield
    except ValueError as error:
        typer.echo(as_flags(f"No {what}: {error}"))


def _check_pairs(models: int, function: str) -> None:
    if models > _MOST_PAIRED:
        raise ValueError(f"{models} models make many pairs to test. Call jn.{function} for them.")


def save_for_print(folder: Path, figure: "Figure", name: str) -> None:
    save_figure(figure, [folder / f"{name}.png", folder / f"{name}.pdf"], dpi=200)


def save_figure(figure: "Figure", paths: list[Path], dpi: int, width: float | None = None) -> None:
    """A PDF is laid out for a journal, and so is any other kind if it is given a `width`."""
    for path in paths:
        for_print = path.suffix == ".pdf" or width is not None
        (plot.for_journal(figure, width=width) if for_print else figure).savefig(path, dpi=dpi)
