"""What a sweep, forecast or comparison keeps in its folder: a record, its cells, and its table.

This is format 3. A finished folder depends neither on the chunk layout nor on library versions.

| file | content |
|---|---|
| run.toml | the record, a `Manifest`; written again if it no longer describes the table |
| results.csv | the table; written again if it is missing |
| results.npz | the table with exact values and types, as in `archive`; marks the run as finished |
| cells.npz | `StoredCells`: every cell that was fitted and not replaced |
| chunks/chunk-NNNNNN.npz | `StoredCells` of one chunk; removed once they are in cells.npz |

Each .npz has a copy of the record in its header's `run`. Only the release that wrote cells.npz and
the chunks reads them.

A study that grew has a fresh run's splits and draws, and whatever its table derives from several
cells is derived again. Only the arithmetic of a fit can differ:

- By rounding, since the study's size sets the width of a batch, the padding of tables and the
  losses that are compiled together. A network trains in float32, and can magnify that.
- Within the solver's tolerance, and in `steps`, where the solver starts or works otherwise: a
  convex fit starts from that of the next stronger α, a small `train_size` may be copied out of the
  table, and a comparison's repeats may share a batch and its preconditioner.
"""

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import pandas as pd
import tomli_w

import jaxnoise
from jaxnoise.data.writing import write_csv
from jaxnoise.migrations.folders import record_as_written_by
from jaxnoise.migrations.records import upgraded_record
from jaxnoise.runs import archive
from jaxnoise.runs.cells import HeldCells, StoredCells, conflicts
from jaxnoise.runs.folder import OutputFolder, WithReports
from jaxnoise.runs.ledger import Ledger
from jaxnoise.runs.manifest import (
    Manifest,
    code_differences,
    is_manifest,
    is_same_study,
    manifest_of,
    other_release,
    study_differences,
)
from jaxnoise.runs.plan import Part, Plan
from jaxnoise.runs.record import SOURCES, check_format, read_toml

RECORD, RESULTS, TABLE, SUMMARY = "run.toml", "results.csv", "results.npz", "summary.csv"
CELLS = "cells.npz"


class StoredRun:
    """A study in a folder that holds its table, some of its cells, or other results.

    Each chunk is stored as it finishes. With the table, all the chunks become one file of cells,
    which also keeps those that this study did not ask for.
    """

    table: pd.DataFrame | None = None  # the results, if this very study finished earlier
    held: HeldCells  # otherwise, the cells that need no fitting

    def __init__(
        self, folder: OutputFolder, plan: Plan, manifest: Manifest, reports: WithReports | None
    ) -> None:
        self.folder, self._plan, self.manifest, self._reports = folder, plan, manifest, reports
        folder.check_inputs_stay(
            {RECORD, RESULTS, TABLE, CELLS, SUMMARY, *folder.ledger.present("run", "audit")}
        )
        names = (f"chunks/chunk-{number:06}.npz" for number in itertools.count())
        self._free_names = (name for name in names if not folder.ledger.holds(name))

        recorded = _record_in(folder.path)
        # The table has its own copy of the record, since people edit run.toml to use as a spec.
        header, table = archive.load_table(folder.path / TABLE) or ({}, None)
        finished = _as_manifest(header.get("run"), folder.path / TABLE)
        self._holds_results = bool(finished) or folder.ledger.is_unchanged(RESULTS)
        if folder.ledger.present("audit"):
            folder.check_overwrite("an audit")
        if finished and self._opens(finished):
            self.manifest, self.table = finished, table
        else:
            self._take_up_cells(finished or recorded)
        self._is_recorded = recorded == self.manifest  # whether run.toml is this study's

    @classmethod
    @contextlib.contextmanager
    def locked(cls, out: str | os.PathLike[str], plan: Plan, *, overwrite: bool) -> Iterator[Self]:
        """The run of this plan, in the folder `out`."""
        manifest = manifest_of(plan)
        with OutputFolder.locked(out, overwrite=overwrite, inputs=_input_files(manifest)) as folder:
            yield cls(folder, plan, manifest, reports=out if isinstance(out, WithReports) else None)

    def _opens(self, finished: Manifest) -> bool:
        """Whether the folder's table is the answer, whatever versions made it."""
        ours = record_as_written_by(finished, self.manifest, self._plan.settings)
        if not is_same_study(finished, ours):
            return False
        if release := other_release(finished):
            if self.folder.overwrite:
                return False
            warnings.warn(
                f"{self.folder.path} was made by jaxnoise {release}, and these are its stored "
                f"results. Those of {jaxnoise.__version__} may differ: to compute them, choose "
                "another `out`, or use `overwrite=True`.",
                stacklevel=2,
            )
        return True

    def _take_up_cells(self, earlier: Manifest | None) -> None:
        """Keep what can stand beside this study. To lose anything else takes `overwrite`."""
        path, ledger = self.folder.path, self.folder.ledger
        whole = StoredCells.load(path / CELLS)
        names = filter(ledger.is_unchanged, sorted(ledger.present("chunk")))
        chunks = [StoredCells.load(path / name) for name in names]
        files = list(filter(None, [whole, *chunks]))
        if earlier and whole is None and (self._holds_results or not all(chunks)):
            self._check_without_cells(earlier)

        catalogue = self._plan.catalogue()
        if whole and not other_release(whole.run) and code_differences(whole.run, self.manifest):
            # Cells from other versions of the libraries serve a study that adds none to them.
            as_then = self.manifest | {"versions": whole.run["versions"]}
            if not HeldCells.of(files, as_then, catalogue).missing.any():
                self.manifest = as_then
        self.held = HeldCells.of(files, self.manifest, catalogue)
        if found := conflicts(files, self.manifest, catalogue):
            remedy = "fit again only what changed" if self.held.asked else "replace it"
            self.folder.check_overwrite(_obstacle("a different run", files[0].run, found), remedy)

    def _check_without_cells(self, earlier: Manifest) -> None:
        """Results or chunks with no cells to build on give way only to `overwrite`."""
        ours = record_as_written_by(earlier, self.manifest, self._plan.settings)
        if found := study_differences(earlier, ours):
            cause = "" if other_release(earlier) else f" without a sound {CELLS}"
            what = f"a different run, which cannot grow{cause}"
        else:
            found = code_differences(earlier, self.manifest) or [f"it has no sound {CELLS}"]
            what = "a run that cannot be continued"
        self.folder.check_overwrite(_obstacle(what, earlier, found))

    def store(self, part: Part) -> None:
        """The record comes with the first chunk, unless finished results still need their own."""
        if not self._is_recorded and not self._holds_results:
            with self.folder.publishing("run") as staged:
                self._write_record(staged)
            self._is_recorded = True
        with self.folder.publishing("chunk") as staged:
            file = staged / next(self._free_names)
            file.parent.mkdir()
            self.held.stored(self.manifest, [part]).save(file)

    def finish(self, table: pd.DataFrame, fitted: Sequence[Part]) -> None:
        """Publish what is missing of the results, and any reports that were asked for."""
        is_new = self.table is None
        with self.folder.publishing("run", outdated=self._outdated()) as staged:
            if not self._is_recorded:
                self._write_record(staged)
            if is_new:
                archive.save_table(staged / TABLE, {"run": self.manifest}, table)
                parts = [*self.held.asked, *fitted, *self.held.others]
                self.held.stored(self.manifest, parts).save(staged / CELLS)
            if is_new or not (self.folder.path / RESULTS).exists():
                write_csv(table, staged / RESULTS)
            if self._reports:
                self._reports.write_reports(table, staged)

    def _outdated(self) -> list[str]:
        """New results outdate the chunks and all earlier results; new reports, only the reports."""
        ledger = self.folder.ledger
        if self.table is None:
            earlier = ledger.present("run", "chunk", "audit")
        else:
            earlier = ledger.present("run") if self._reports else {}
        return [name for name in earlier if name not in (RECORD, RESULTS, TABLE, CELLS)]

    def _write_record(self, staged: Path) -> None:
        (staged / RECORD).write_bytes(tomli_w.dumps(self.manifest).encode())


def saved_files(out: Path) -> list[str]:
    """The files of the run in this folder that are there for people to read, results first."""
    ledger = Ledger.read(out)
    names = [
        name for name in (ledger.present("run") if ledger else ()) if name not in (TABLE, CELLS)
    ]
    return sorted(names, key=lambda name: (name != RESULTS, name != SUMMARY, name == RECORD, name))


def _record_in(folder: Path) -> Manifest | None:
    try:
        content = read_toml(folder / RECORD)
    except ValueError:
        return None
    return _as_manifest(content, folder / RECORD)


def _as_manifest(content: object, file: Path) -> Manifest | None:
    if not isinstance(content, dict):
        return None
    check_format(content, file)
    record = upgraded_record(content)
    return record if is_manifest(record) else None


def _obstacle(what: str, run: Manifest, changes: list[str]) -> str:
    release = other_release(run)
    return f"{what}: {'; '.join(changes)}" + (f". jaxnoise {release} made it" if release else "")


def _input_files(manifest: Manifest) -> list[Path]:
    """A record names a file by its absolute path, and other data by no path at all."""
    given = (manifest["settings"].get(key, []) for key in SOURCES)
    sources = [one for each in given for one in ([each] if isinstance(each, str) else each)]
    return [Path(source) for source in sources if Path(source).is_absolute()]
