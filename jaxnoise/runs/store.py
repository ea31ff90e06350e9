"""What a sweep, forecast or comparison keeps in its folder: a record, chunks, then its table."""

import contextlib
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import pandas as pd
import tomli_w

import jaxnoise
from jaxnoise.data.writing import write_csv
from jaxnoise.migrations.records import upgraded_record
from jaxnoise.migrations.released import released_settings
from jaxnoise.runs import archive
from jaxnoise.runs.folder import OutputFolder, WithReports
from jaxnoise.runs.identity import digest
from jaxnoise.runs.ledger import Ledger
from jaxnoise.runs.manifest import (
    Manifest,
    chunk_differences,
    code_differences,
    is_manifest,
    manifest_of,
    other_release,
    repeats_held,
    study_differences,
)
from jaxnoise.runs.plan import Part, Plan
from jaxnoise.runs.record import SOURCES, check_format, plain_settings, read_toml

RECORD, RESULTS, TABLE, SUMMARY = "run.toml", "results.csv", "results.npz", "summary.csv"


class StoredRun:
    """A run in a folder that holds some of it, nothing, or something that may be replaced."""

    def __init__(
        self, folder: OutputFolder, plan: Plan, manifest: Manifest, reports: WithReports | None
    ) -> None:
        self.folder, self._plan, self.manifest, self._reports = folder, plan, manifest, reports
        self.table: pd.DataFrame | None = None  # the results, if the run finished earlier
        self.earlier: tuple[int, pd.DataFrame] | None = None  # fewer repeats, and their results
        self._is_recorded = False  # whether run.toml is this run's
        self._holds_results = folder.ledger.is_unchanged(RESULTS)  # this run's, or others
        folder.check_inputs_stay(
            {RECORD, RESULTS, TABLE, SUMMARY, *folder.ledger.present("run", "audit")}
        )
        if obstacle := self._inspect():
            folder.check_overwrite(obstacle)

    @classmethod
    @contextlib.contextmanager
    def locked(cls, out: str | os.PathLike[str], plan: Plan, *, overwrite: bool) -> Iterator[Self]:
        """The run of this plan, in the folder `out`."""
        manifest = manifest_of(plan)
        with OutputFolder.locked(out, overwrite=overwrite, inputs=_input_files(manifest)) as folder:
            yield cls(folder, plan, manifest, reports=out if isinstance(out, WithReports) else None)

    def _inspect(self) -> str | None:
        """Take up this run where the folder has it. Otherwise say what results are in the way."""
        path, ledger = self.folder.path, self.folder.ledger
        try:
            content = read_toml(path / RECORD)
        except ValueError:
            content = {}
        recorded = _as_manifest(content, path / RECORD)
        if ledger.present("audit"):
            return "an audit"
        # The table has its own copy of the record, since people edit run.toml to use as a spec.
        header, table = archive.load_table(path / TABLE) or ({}, None)
        if table is not None and (finished := _as_manifest(header.get("run"), path / TABLE)):
            self._holds_results = True
            return self._take_up_finished(finished, table, recorded)
        if recorded and (ledger.present("chunk") or self._holds_results):
            return self._take_up_unfinished(recorded)
        return None

    def _take_up_finished(
        self, finished: Manifest, table: pd.DataFrame, recorded: Manifest | None
    ) -> str | None:
        if held := repeats_held(finished, self.manifest):
            if changes := code_differences(finished, self.manifest):
                return _obstacle("a run with fewer repeats that cannot grow", finished, changes)
            self.earlier = held, table
            return None
        if changes := study_differences(finished, self._as_written_by(finished)):
            return _obstacle("a different run", finished, changes)
        if release := other_release(finished):
            if self.folder.overwrite:
                return None
            warnings.warn(
                f"{self.folder.path} was made by jaxnoise {release}, and these are its stored "
                f"results. Those of {jaxnoise.__version__} may differ: to compute them, choose "
                "another `out`, or use `overwrite=True`.",
                stacklevel=2,
            )
        self._is_recorded = recorded is not None and not study_differences(recorded, finished)
        self.manifest, self.table = finished, table
        return None

    def _take_up_unfinished(self, recorded: Manifest) -> str | None:
        if changes := study_differences(recorded, self._as_written_by(recorded)):
            return _obstacle("a different run", recorded, changes)
        if changes := chunk_differences(recorded, self.manifest):
            return _obstacle("an unfinished run that cannot be continued", recorded, changes)
        self.manifest, self._is_recorded = recorded, True
        return None

    def _as_written_by(self, other: Manifest) -> Manifest:
        """This run's record, with its objects known as the release of the other knew them."""
        if other["format"] == self.manifest["format"]:
            return self.manifest
        settings = plain_settings(self._plan.command, released_settings(self._plan.settings))
        return self.manifest | {"settings": settings, "traces": {}}

    def stored(self) -> dict[int, Part]:
        """The sound chunks that the folder has of this run."""
        stamp, parts = self._stamp, {}
        for name in self.folder.ledger.present("chunk"):
            header, part = archive.load(self.folder.path / name) or ({}, {})
            if header.get("run") == stamp and name == _chunk_name(header["chunk"]):
                parts[header["chunk"]] = part
        return parts

    def store(self, chunk: int, part: Part) -> None:
        """The record comes with the first chunk, unless finished results still need their own."""
        if not self._is_recorded and not self._holds_results:
            with self.folder.publishing("run") as staged:
                self._write_record(staged)
            self._is_recorded = True
        with self.folder.publishing("chunk") as staged:
            file = staged / _chunk_name(chunk)
            file.parent.mkdir()
            archive.save(file, {"run": self._stamp, "chunk": chunk}, part)

    def finish(self, table: pd.DataFrame) -> None:
        """Publish what is missing of the results, and any reports that were asked for."""
        is_new = self.table is None
        with self.folder.publishing("run", outdated=self._outdated()) as staged:
            if not self._is_recorded:
                self._write_record(staged)
            if is_new:
                archive.save_table(staged / TABLE, {"run": self.manifest}, table)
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
        return [name for name in earlier if name not in (RECORD, RESULTS, TABLE)]

    def _write_record(self, staged: Path) -> None:
        (staged / RECORD).write_bytes(tomli_w.dumps(self.manifest).encode())

    @property
    def _stamp(self) -> str:
        """Ties a chunk to the record that it was computed under."""
        grown = {"after": self.earlier[0]} if self.earlier else {}
        return digest(json.dumps(self.manifest | grown, sort_keys=True, default=str))


def saved_files(out: Path) -> list[str]:
    """The files of the run in this folder that are there for people to read, results first."""
    ledger = Ledger.read(out)
    names = [name for name in (ledger.present("run") if ledger else ()) if name != TABLE]
    return sorted(names, key=lambda name: (name != RESULTS, name != SUMMARY, name == RECORD, name))


def _as_manifest(content: object, file: Path) -> Manifest | None:
    if not isinstance(content, dict):
        return None
    check_format(content, file)
    record = upgraded_record(content)
    return record if is_manifest(record) else None


def _obstacle(what: str, run: Manifest, changes: list[str]) -> str:
    release = other_release(run)
    return f"{what}: {'; '.join(changes)}" + (f". jaxnoise {release} made it" if release else "")


def _chunk_name(chunk: int) -> str:
    return f"chunks/chunk-{chunk:06}.npz"


def _input_files(manifest: Manifest) -> list[Path]:
    """A record names a file by its absolute path, and other data by no path at all."""
    given = (manifest["settings"].get(key, []) for key in SOURCES)
    sources = [one for each in given for one in ([each] if isinstance(each, str) else each)]
    return [Path(source) for source in sources if Path(source).is_absolute()]
