"""`jaxnoise audit`."""

import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxnoise.cli.messages import as_flags
from jaxnoise.cli.options import READING, Flags, flag, flags_of, given, with_flags
from jaxnoise.spec.kinds import items
from jaxnoise.spec.settings import Section
from jaxnoise.spec.studies import SweepSpec

AUDIT, RUN = "The audit", Section.RUN

_READING = {**READING, "group": SweepSpec.group}

_AUDIT: Flags = {
    "probabilities": flag(
        str,
        "COLUMNS",
        "Columns with your own model's out-of-fold probabilities: named after the classes, or in "
        "their sorted order. No feature is then read.",
        AUDIT,
    ),
    "accounts": flag(
        str,
        "LIST",
        "Accounts to fit beside none and class-conditional, such as boundary-laplace. "
        "Default: all.",
        AUDIT,
    ),
    "folds": flag(int, "N", "Stratified folds. Default: 5.", AUDIT),
    "repeats": flag(int, "N", "Rounds of cross-validation. Default: 3.", AUDIT),
}
_RUNNING: Flags = {
    "seed": flag(int, "N", "Fixes the folds. Default: 0.", RUN),
    "out": flag(Path, "DIR", "A folder for the full ranking, the report and a figure.", RUN),
    "overwrite": flag(bool, None, "Replace other results that --out holds.", RUN, "--overwrite"),
}


@with_flags(_AUDIT, flags_of(_READING), _RUNNING)
def audit(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file or a named set.")],
    **flags: Any,
) -> None:
    """Estimate how many labels are wrong, and rank the rows to check."""
    from jaxnoise.runs.folder import WithReports
    from jaxnoise.studies.audit import files
    from jaxnoise.studies.audit import report as audit_report
    from jaxnoise.studies.audit.ranking import audit

    options = given(flags, _READING)
    for name in options.keys() & {"accounts", "probabilities"}:
        options[name] = items(options[name])
    if out := options.get("out"):
        from jaxnoise.cli.report import save_figure
        from jaxnoise.plot.audit import audit as plot

        options["out"] = WithReports(
            out, lambda table, staged: save_figure(plot(table), [staged / files.FIGURE], dpi=200)
        )
    table = audit(data, **options)

    width = max(100, shutil.get_terminal_size().columns)
    typer.echo(as_flags(audit_report.screen(table, width)) + "\n")
    if out is None:
        typer.echo("Nothing was saved. Add --out DIR to keep the full ranking and a figure.")
    else:
        typer.echo(f"Saved in {out}: {', '.join(files.FILES)}")
