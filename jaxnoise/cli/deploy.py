"""`jaxnoise fit` and `jaxnoise predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxnoise
from jaxnoise.cli import importing
from jaxnoise.cli.messages import print_text
from jaxnoise.cli.options import by_section, flags_of, given, with_flags
from jaxnoise.spec.reading import CELL_OPTIONS
from jaxnoise.spec.studies import FitSpec, SaveOptions

_FITTING = by_section({**FitSpec.every_setting(), **SaveOptions.declared})


@with_flags(flags_of(_FITTING))
def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help=FitSpec.data.help)], **flags: Any
) -> None:
    """Tune one model on a table and its checked rows, and save it."""
    from jaxnoise.cli.reading import with_fit_data
    from jaxnoise.deploy.files import ARRAYS, RECORD

    options = given(flags, _FITTING)
    if "model" in options:
        options["model"] = importing.resolve(importing.split_models(options["model"]), "model")
    model = jaxnoise.fit_table(**with_fit_data(options | {"data": data}))
    print_text(f"\n{model.describe()}\n")
    if out := options.get("out"):
        typer.echo(f"Saved in {out}: {RECORD}, {ARRAYS}")
    else:
        typer.echo("Nothing was saved. Add --out DIR to keep the model for `jaxnoise predict`.")


@with_flags(flags_of(CELL_OPTIONS))
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `fit` saved.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A file. It needs no labels.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A CSV file for DATA's columns, then predicted and any p_CLASS."
        ),
    ],
    **flags: Any,
) -> None:
    """Label the rows of a new file with a saved model."""
    from jaxnoise.data.cells import count, listing, quote
    from jaxnoise.deploy.files import ARRAYS, RECORD
    from jaxnoise.deploy.model import PREDICTED

    own_files = {(model / name).expanduser().resolve() for name in (RECORD, ARRAYS)}
    if out.expanduser().resolve() in own_files:
        raise ValueError(f"{out} is part of the model. Choose another `out`.")
    loaded = jaxnoise.load_model(model)
    table = loaded.predict(data, out=out, **given(flags, CELL_OPTIONS))
    counts = (f"{quote(label)} ({n:,})" for label, n in table[PREDICTED].value_counts().items())
    summary = f"{data.name}: {count(len(table), 'row')}; predicted {listing(counts, 10, str)}"
    print_text("\n  ".join([summary, *table.attrs["notes"]]))
    typer.echo(f"Saved {out}")
