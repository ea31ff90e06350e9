"""Run a plan's chunks, here or on a cluster, and keep them in a folder if asked."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias, cast

import pandas as pd

from jaxnoise.data.dataset import split_notes
from jaxnoise.runs.fit_warning import warn_of_fits
from jaxnoise.runs.plan import Growing, Part, Plan
from jaxnoise.runs.progress import progress_bar
from jaxnoise.runs.record import plain_settings
from jaxnoise.runs.threads import Workers, completions, threads

if TYPE_CHECKING:
    from distributed import Client

Cluster: TypeAlias = "Client | str | None"  # a Dask client or its address; None for threads


def execute(
    plan: Plan,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    client: Cluster = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The plan's table. Its `attrs` hold `command`, `settings`, `layout`, `descriptions`, `splits`.

    The options are those of `sweep`.
    """
    if out is None:
        with _workers(plan, client) as workers:
            parts = _complete(plan, workers, {}, lambda chunk, part: None, progress)
        table = _described(plan.table(parts), plan, plan.layout)
    else:
        table = _in_folder(plan, out, overwrite, client, progress)
    warn_of_fits(table, stacklevel=3)
    return table


def _described(table: pd.DataFrame, plan: Plan, layout: Mapping[str, object]) -> pd.DataFrame:
    table.attrs.update(
        command=plan.command,
        settings=plain_settings(plan.command, plan.settings, digests=False),
        layout=layout,
        descriptions=[data.describe() for data in plan.datasets],
        splits=_split_notes(plan),
    )
    return table


def _split_notes(plan: Plan) -> dict[str, list[str]]:
    """By the names in the column `data`. A test set's notes go with its training set."""
    notes: dict[str, list[str]] = {}
    has_test_set = plan.settings.get("test") is not None
    for data in plan.datasets:
        name = plan.datasets[0].name if has_test_set else data.name
        notes.setdefault(name, []).extend(split_notes(data))
    return notes


def _in_folder(
    plan: Plan, out: str | os.PathLike[str], overwrite: bool, client: Cluster, progress: bool | None
) -> pd.DataFrame:
    from jaxnoise.runs.store import StoredRun

    with StoredRun.locked(out, plan, overwrite=overwrite) as run:
        table = run.table
        if table is None:
            growing = cast(Growing, plan)
            rest = growing.after(run.earlier[0]) if run.earlier else plan
            with _workers(rest, client) as workers:
                parts = _complete(rest, workers, run.stored(), run.store, progress)
            table = rest.table(parts)
            table = growing.joined(run.earlier[1], table) if run.earlier else table
        run.finish(_described(table, plan, run.manifest["layout"]))
    return table


def _workers(plan: Plan, client: Cluster) -> AbstractContextManager[Workers]:
    if client is None:
        return threads(plan)
    try:
        from jaxnoise.runs.dask import workers
    except ImportError as error:
        raise ValueError("A cluster needs Dask: pip install 'jaxnoise[cluster]'.") from error
    return workers(plan, client)


def _complete(
    plan: Plan,
    workers: Workers,
    parts: dict[int, Part],
    keep: Callable[[int, Part], None],
    progress: bool | None,
) -> list[Part]:
    """Every chunk's part in order. Those not in `parts` are run, and each is passed to `keep`."""
    missing = [chunk for chunk in range(plan.chunks) if chunk not in parts]
    with progress_bar(plan.command, plan.chunks, len(parts), progress) as show:
        for finished in completions(workers, missing):
            if finished is not None:
                chunk, parts[chunk] = finished
                keep(*finished)
            show(len(parts))
    return [parts[chunk] for chunk in range(plan.chunks)]
