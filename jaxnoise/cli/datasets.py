"""`jaxnoise datasets`."""

import shutil
import textwrap
from typing import Annotated

import typer

from jaxnoise.core.names import unknown

_INDENT = 11


def datasets(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME...", help="List only these.", show_default=False),
    ] = None,
) -> None:
    """List the named data sets, with their size, source, credit and caveats."""
    from jaxnoise.data.named import set_name
    from jaxnoise.datasets import catalog

    table = catalog().set_index("name")
    chosen = [set_name(name) or name for name in names or table.index]
    for name in chosen:
        if name not in table.index:
            raise unknown("data set", name, table.index)
    width = min(shutil.get_terminal_size().columns, 100) - _INDENT
    for name, entry in table.loc[chosen].iterrows():
        classes = "{classes} classes" if entry["classes"] > 2 else "{positives:,} positive"
        size = ("{rows:,} rows, {features:,} features, " + classes).format_map(entry)
        typer.echo(f"{typer.style(name, bold=True)}: {size}")
        for field in ("source", "credit", "caveats"):
            lines = textwrap.wrap(
                entry[field], max(width, 20), break_long_words=False, break_on_hyphens=False
            )
            for number, line in enumerate(lines):
                typer.echo(("" if number else f"  {field}").ljust(_INDENT) + line)
