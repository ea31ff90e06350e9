"""The `jaxnoise` command: options in, a library call, files and a table out.

Nothing here imports JAX or pandas until a command runs, so that `--help` answers at once.
"""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from jaxnoise import __version__
from jaxnoise.cli import audit, datasets, deploy, studies, surface, verdict
from jaxnoise.cli.messages import PlainErrors, SectionedHelp

app = typer.Typer(
    name="jaxnoise",
    cls=PlainErrors,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    studies.sweep,
    studies.forecast,
    studies.compare,
    surface.surface,
    verdict.verdict,
    audit.audit,
    deploy.fit,
    deploy.predict,
    datasets.datasets,
):
    first_line = (command.__doc__ or "").partition("\n")[0]  # or the list cuts it short
    app.command(cls=SectionedHelp, short_help=first_line)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxnoise {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Study classification under label and attribute noise."""


def main() -> None:
    # A pipe in a narrow encoding cannot hold α, or a user's labels.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries load objects by the hundred thousand, and none is garbage. Searching them
    # at exit would take a second.
    atexit.register(gc.freeze)
    app(prog_name="jaxnoise")
