"""Run a plan's chunks, here or on a cluster, and keep them in a folder if asked."""

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias, cast

import pandas as pd

from jaxnoise.linear.status import Status
from jaxnoise.runs.plan import Growing, Part, Plan
from jaxnoise.runs.progress import progress_bar
from jaxnoise.runs.record import plain_settings
from jaxnoise.runs.scores import empty_scores, one_class_tests
from jaxnoise.runs.threads import Workers, completions, threads

if TYPE_CHECKING:
    from distributed import Client

Cluster: TypeAlias = "Client | str | None"  # a Dask client or its address; None for threads


class FitWarning(RuntimeWarning):
    """Some fits did not converge, lack a score, or predict one class. They stay in the table."""


def execute(
    plan: Plan,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    client: Cluster = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The plan's table. Its `attrs` hold `command`, `settings`, `layout` and `descriptions`.

    The options are those of `sweep`.
    """
    if out is None:
        with _workers(plan, client) as workers:
            parts = _complete(plan, workers, {}, lambda chunk, part: None, progress)
        table = _described(plan.table(parts), plan, plan.layout)
    else:
        table = _in_folder(plan, out, overwrite, client, progress)
    if troubles := list(filter(None, (_failures(table), _empty_scores(table), _one_class(table)))):
        warnings.warn(" ".join(troubles), FitWarning, stacklevel=3)
    return table


def _described(table: pd.DataFrame, plan: Plan, layout: Mapping[str, object]) -> pd.DataFrame:
    table.attrs.update(
        command=plan.command,
        settings=plain_settings(plan.command, plan.settings, digests=False),
        layout=layout,
        descriptions=[data.describe() for data in plan.datasets],
    )
    return table


def _in_folder(
    plan: Plan, out: str | os.PathLike[str], overwrite: bool, client: Cluster, progress: bool | None
) -> pd.DataFrame:
    from jaxnoise.runs.manifest import manifest_of
    from jaxnoise.runs.store import StoredRun

    with StoredRun.locked(out, manifest_of(plan), overwrite=overwrite) as run:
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


def _failures(table: pd.DataFrame) -> str | None:
    """How many fits failed, and what to try. A table has a `status` a fit, or `failed` counts."""
    if "status" in table:
        labels = table["status"].array
        if (labels == Status.CONVERGED.label).all():
            return None
        counts = {status: int((labels == status.label).sum()) for status in Status}
        fits = len(table)
        failed = fits - counts.pop(Status.CONVERGED)
        detail = " ".join(f"{n:,} {s.label}: {s.message}." for s, n in counts.items() if n)
        if counts[Status.UNCORRECTABLE]:
            rates = table.loc[labels == Status.UNCORRECTABLE.label, "rate"].unique()
            detail += f" Cannot be undone: rate {', '.join(f'{rate:g}' for rate in rates)}."
    elif "failed" in table and table["failed"].any():
        fits, failed = table["fits"].sum(), table["failed"].sum()
        by_model = table.groupby("model", sort=False)["failed"].sum()
        detail = (
            f"By model: {', '.join(f'{name} {n:,}' for name, n in by_model.items() if n)}. "
            "Raise max_steps, or the smallest alpha and beta."
        )
    else:
        return None
    return f"{failed:,} of {fits:,} fits did not converge. {detail}"


def _one_class(table: pd.DataFrame) -> str | None:
    if "one_class" not in table or not table["one_class"].any():
        return None
    models = ", ".join(table.loc[table["one_class"], "model"].unique())
    return (
        f"In {table['one_class'].sum():,} of {len(table):,} results, tuning chose a fit that "
        f"predicts one class ({models}). If a class is rare, try --tune-by balanced-accuracy or "
        "auc (tune_by)."
    )


def _empty_scores(table: pd.DataFrame) -> str | None:
    if not (empty := empty_scores(table)):
        return None
    settings = table.attrs["settings"]
    if table.attrs["command"] == "compare":
        return f"{empty}. Folds stratify as far as groups and clean labels let them: use fewer."
    if "test" in settings:
        return f"{empty}. Give a test set with both classes, or leave it out and use stratify."
    if "held_out" in table and table["held_out"][one_class_tests(table)].isna().all():
        return f"{empty}. The distribution has one class, or test_size is too small for two."
    if settings.get("stratify"):
        return f"{empty}. Even stratify needs a test_size with room for the rarer class."
    return f"{empty}. Try --stratify (stratify=True), or a larger test_size."
