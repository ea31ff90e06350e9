"""`jaxnoise audit`."""

import shutil
from typing import Annotated, Any

import typer

from jaxnoise.cli.messages import as_flags
from jaxnoise.cli.options import by_section, flags_of, given, with_flags
from jaxnoise.spec.studies import AuditSpec

_SETTINGS = by_section(AuditSpec.every_setting())


@with_flags(flags_of(_SETTINGS))
def audit(
    data: Annotated[str, typer.Argument(metavar="DATA", help=AuditSpec.data.help)], **flags: Any
) -> None:
    """Count the wrong labels, and rank the rows to check."""
    from jaxnoise.data.sheet import ANSWER, SHEET, sheet_path, write_sheet
    from jaxnoise.runs.folder import WithReports, publishing_file
    from jaxnoise.studies.audit import files, report
    from jaxnoise.studies.audit.study import Audit

    options = given(flags, _SETTINGS)
    if out := options.get("out"):
        from jaxnoise.cli.report import save_figure
        from jaxnoise.plot.audit import audit as plot

        options["out"] = WithReports(
            out, lambda table, staged: save_figure(plot(table), [staged / files.FIGURE], dpi=200)
        )
    study = Audit.of(AuditSpec(data=data, **options))
    if out is None and study.to_check is not None:
        inputs = filter(None, [data, sheet_path(study.spec.clean_label)])
        with publishing_file(SHEET, inputs=inputs) as path:
            write_sheet(study.data, study.to_check, path)
    table = study.run()

    width = max(100, shutil.get_terminal_size().columns)
    typer.echo(as_flags(report.screen(table, width)) + "\n")
    if out is not None:
        typer.echo(f"Saved in {out}: {', '.join(files.FILES)}")
    elif study.to_check is None:
        typer.echo("Nothing was saved. Add --out DIR to keep the full ranking and a figure.")
    if study.to_check is not None:
        sheet = SHEET if out is None else out / SHEET
        typer.echo(
            f"Wrote {sheet}. Put each row's true class under {ANSWER}, also where its label is "
            f"right.\nThen run the audit again with --clean-label {sheet} in place of --sample."
        )
