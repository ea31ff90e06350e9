"""What a sweep or a comparison keeps in its folder: a record, its chunks, and then its table."""

import contextlib
import json
import re
from pathlib import Path

import pandas as pd
import tomli_w

from jaxnoise.data.writing import PARTIAL, write_csv
from jaxnoise.runs import archive, reports
from jaxnoise.runs.folder import Folder
from jaxnoise.runs.identity import digest
from jaxnoise.runs.manifest import (
    Manifest,
    chunk_differences,
    code_differences,
    is_manifest,
    repeats_held,
    study_differences,
)
from jaxnoise.runs.plan import Part
from jaxnoise.runs.record import SOURCES, check_format, read_toml

RECORD, RESULTS, TABLE, CHUNKS = "run.toml", "results.csv", "results.npz", "chunks"
REPORTS = (
    *("summary.csv", "wins.csv", "figure.png", "figure.pdf"),
    *("audit.json", "accounts.csv", "report.txt"),
)
FINISHED = (RESULTS, TABLE, *REPORTS)

_CHUNK = re.compile(r"chunk-(\d+)\.npz")


class StoredRun:
    """A run in a folder that holds some of it, nothing, or something that may be replaced."""

    def __init__(self, folder: Folder, manifest: Manifest, overwrite: bool) -> None:
        self.folder, self.path = folder, folder.path
        self.manifest = manifest
        self.table: pd.DataFrame | None = None  # the results, if the run finished earlier
        self.earlier: tuple[int, pd.DataFrame] | None = None  # fewer repeats, and their results
        self._recorded = False  # whether run.toml is this run's
        folder.check_replaceable((RECORD, *FINISHED), _input_files(manifest))
        if (self.path / CHUNKS).is_file():
            raise ValueError(
                f"Cannot make the folder {self.path / CHUNKS}: it is a file. Choose another --out."
            )
        self._obstacle = self._inspect()
        if self._obstacle and not overwrite:
            raise folder.occupied(self._obstacle)

    def _inspect(self) -> str | None:
        """Take up this run where the folder has it. Otherwise say what is in the way."""
        try:
            old = read_toml(self.path / RECORD)
        except ValueError:
            old = {}
        check_format(old, self.path / RECORD)
        if not is_manifest(old):
            present = self.folder.present((RECORD, *FINISHED))
            return f"a {present[0]} that is not part of a jaxnoise run" if present else None

        # The table has its own copy of the record, since people edit run.toml to use as a spec.
        header, table = archive.load_table(self.path / TABLE) or ({"run": old}, None)
        if table is not None and (held := repeats_held(header["run"], self.manifest)):
            if changes := code_differences(header["run"], self.manifest):
                return f"a run with fewer repeats that cannot grow: {'; '.join(changes)}"
            self.earlier = held, table
            return None
        for run in (header["run"], old):
            if changes := study_differences(run, self.manifest):
                return f"a different run: {'; '.join(changes)}"
        if table is None and not self._chunk_files():
            return None
        if table is None and (changes := chunk_differences(old, self.manifest)):
            return f"an unfinished run that cannot be continued: {'; '.join(changes)}"
        self.manifest, self.table, self._recorded = old, table, True
        return None

    def stored(self) -> dict[int, Part]:
        """The sound chunks that the folder has of this run."""
        stamp, parts = self._stamp, {}
        for file, chunk in self._chunk_files().items():
            header, part = archive.load(file) or ({}, {})
            if header == {"run": stamp, "chunk": chunk}:
                parts[chunk] = part
        return parts

    def store(self, chunk: int, part: Part) -> None:
        """The record comes with the first chunk, unless finished results still need their own."""
        if not self._recorded and not self.folder.present(FINISHED):
            with self.folder.publishing() as staged:
                self._write_record(staged)
            self._recorded = True
        file = self.path / CHUNKS / f"chunk-{chunk:06}.npz"
        with self.folder.writing():
            file.parent.mkdir(exist_ok=True)
            archive.save(file, {"run": self._stamp, "chunk": chunk}, part)

    def finish(self, table: pd.DataFrame) -> None:
        """Publish what is missing of the results. The chunks go only once the table is safe."""
        is_new = self.table is None
        outdated = FINISHED if self._obstacle or self.earlier else ()
        # Release 0.1 wrote no wins.csv for a sweep, so one that is there may be the user's.
        owned = FINISHED if self._obstacle or self.manifest["command"] == "compare" else ()
        with reports.publishing(self.folder, outdated, new_results=is_new, owned=owned) as staged:
            if not self._recorded:
                self._write_record(staged)
            if is_new:
                archive.save_table(staged / TABLE, {"run": self.manifest}, table)
            if is_new or not self.folder.present([RESULTS]):
                write_csv(table, staged / RESULTS)
            self.folder.write_reports(table, staged)
        # Beside an old table, other chunks are those of a run that is to replace it.
        if is_new or self.stored():
            partials = [file for file in self.path.glob(f"{CHUNKS}/*") if PARTIAL.match(file.name)]
            for file in (*self._chunk_files(), *partials):
                file.unlink()
            with contextlib.suppress(OSError):  # absent, or it holds someone else's files
                (self.path / CHUNKS).rmdir()

    def _write_record(self, staged: Path) -> None:
        (staged / RECORD).write_bytes(tomli_w.dumps(self.manifest).encode())

    @property
    def _stamp(self) -> str:
        """Ties a chunk to the record that it was computed under."""
        grown = {"after": self.earlier[0]} if self.earlier else {}
        return digest(json.dumps(self.manifest | grown, sort_keys=True, default=str))

    def _chunk_files(self) -> dict[Path, int]:
        named = ((file, _CHUNK.fullmatch(file.name)) for file in self.path.glob(f"{CHUNKS}/*"))
        return {file: int(match[1]) for file, match in named if match}


def _input_files(manifest: Manifest) -> list[Path]:
    """A record names a file by its absolute path, and other data by no path at all."""
    given = (manifest["settings"].get(key, []) for key in SOURCES)
    sources = [one for each in given for one in ([each] if isinstance(each, str) else each)]
    return [Path(source) for source in sources if Path(source).is_absolute()]
