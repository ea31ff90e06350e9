"""Run a plan's chunks, here or on a cluster, and keep them in a folder if asked."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from jaxnoise.core.extras import require
from jaxnoise.data.dataset import split_notes
from jaxnoise.runs.fit_warning import warn_of_fits
from jaxnoise.runs.plan import Part, Plan
from jaxnoise.runs.progress import progress_bar
from jaxnoise.runs.record import plain_settings
from jaxnoise.runs.threads import Task, Workers, completions, threads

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
        tasks = [Task(chunk) for chunk in range(plan.chunks)]
        parts = _complete(plan, tasks, client, lambda part: None, progress)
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
        table, parts = run.table, []
        if table is None:
            tasks = list(_tasks(plan, run.held.missing))
            parts = _complete(plan, tasks, client, run.store, progress) if tasks else []
            table = plan.table([*run.held.asked, *parts])
        run.finish(_described(table, plan, run.manifest["layout"]), parts)
    return table


def _tasks(plan: Plan, missing: np.ndarray) -> Iterator[Task]:
    """The chunks are those of a fresh run, so a stopped run continues in the very same batches."""
    for chunk in range(plan.chunks):
        combinations, repeats = plan.cells_of(chunk)
        wanted = missing[combinations, repeats.start : repeats.stop]
        if wanted.any():
            yield Task(chunk, None if wanted.all() else wanted)


def _workers(plan: Plan, client: Cluster) -> AbstractContextManager[Workers]:
    if client is None:
        return threads(plan)
    require("distributed", "cluster", "A cluster")
    from jaxnoise.runs.dask import workers

    return workers(plan, client)


def _complete(
    plan: Plan,
    tasks: Sequence[Task],
    client: Cluster,
    keep: Callable[[Part], None],
    progress: bool | None,
) -> list[Part]:
    """The tasks' parts in order. Each is passed to `keep` as it finishes."""
    parts: dict[int, Part] = {}
    earlier = plan.chunks - len(tasks)
    with (
        _workers(plan, client) as workers,
        progress_bar(plan.command, plan.chunks, earlier, progress) as show,
    ):
        for finished in completions(workers, tasks):
            if finished is not None:
                chunk, parts[chunk] = finished
                keep(parts[chunk])
            show(earlier + len(parts))
    return [parts[task.chunk] for task in tasks]
