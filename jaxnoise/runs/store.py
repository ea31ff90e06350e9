"""The run folder: a record, the chunks finished so far, and in the end the table.

Every file appears whole or not at all, and in an order from which any crash can be continued.
"""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import pandas as pd
import tomli_w

from jaxnoise.data.writing import PARTIAL, replacing, write_csv
from jaxnoise.runs import archive
from jaxnoise.runs.identity import digest
from jaxnoise.runs.manifest import Manifest, chunk_differences, is_manifest, study_differences
from jaxnoise.runs.plan import Part
from jaxnoise.runs.record import SOURCES, check_format, read_toml

RECORD, RESULTS, TABLE, CHUNKS, LOCK = "run.toml", "results.csv", "results.npz", "chunks", ".lock"
REPORTS = (
    *("summary.csv", "wins.csv", "figure.png", "figure.pdf"),
    *("audit.json", "accounts.csv", "report.txt"),
)

_CHUNK = re.compile(r"chunk-\d+\.npz")
REMEDY = "Choose another --out, or replace it with --overwrite (overwrite=True)."


@contextlib.contextmanager
def locked(out: str | os.PathLike[str]) -> Iterator[Path]:
    """The folder `out`, made if need be, writable, and held by this process alone."""
    if not isinstance(out, str | os.PathLike) or out == "":
        raise ValueError(f"out must be the path of a folder, not {out!r}.")
    path = Path(out).expanduser().absolute()
    # The system's own lock, which ends with the process that holds it.
    lock = filelock.FileLock(path / LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(
            f"Another run is writing to {path}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ValueError(
            f"Cannot write to the folder {path}: {cause}. Choose another --out."
        ) from None
    try:
        yield path
    finally:
        lock.release()


@contextlib.contextmanager
def open_folder(
    out: str | os.PathLike[str], manifest: Manifest, overwrite: bool
) -> Iterator["RunFolder"]:
    """Lock `out` and check what it holds. Nothing in it is replaced before `begin`."""
    with locked(out) as path:
        yield RunFolder(path, manifest, overwrite)


class RunFolder:
    """A locked folder that holds this run, nothing, or something that may be replaced."""

    def __init__(self, path: Path, manifest: Manifest, overwrite: bool) -> None:
        self.path = path
        self.manifest = manifest
        self.table: pd.DataFrame | None = None  # the results, if the run finished earlier
        self._continuing = False
        self._check_replaceable()
        self._obstacle = self._inspect()
        if self._obstacle and not overwrite:
            raise ValueError(f"{path} holds {self._obstacle}. {REMEDY}")

    def _check_replaceable(self) -> None:
        """Refuse what even `overwrite` must not touch."""
        path = self.path
        given = (self.manifest["settings"].get(key, []) for key in SOURCES)
        sources = [one for each in given for one in ([each] if isinstance(each, str) else each)]
        # A record names a file by its absolute path, and other data by no path at all.
        files = {Path(source).resolve() for source in sources if Path(source).is_absolute()}
        for name in (RESULTS, *REPORTS):
            if (path / name).resolve() in files:
                raise ValueError(
                    f"The run could replace its own data, {path / name}. Choose another --out."
                )
        for name in (RECORD, RESULTS, TABLE):
            if (path / name).is_dir():
                raise ValueError(
                    f"Cannot write {path / name}: it is a folder. Choose another --out."
                )
        if (path / CHUNKS).is_file():
            raise ValueError(
                f"Cannot make the folder {path / CHUNKS}: it is a file. Choose another --out."
            )

    def _inspect(self) -> str | None:
        """Take up this run where the folder has it. Otherwise say what is in the way."""
        try:
            old = read_toml(self.path / RECORD)
        except ValueError:
            old = {}
        check_format(old, self.path / RECORD)
        if not is_manifest(old):
            names = (RECORD, RESULTS, TABLE, *REPORTS)
            present = [name for name in names if (self.path / name).exists()]
            return f"a {present[0]} that is not part of a jaxnoise run" if present else None

        # The table has its own copy of the record, since people edit run.toml to use as a spec.
        header, table = archive.load_table(self.path / TABLE) or ({"run": old}, None)
        for run in (header["run"], old):
            if changes := study_differences(run, self.manifest):
                return f"a different run: {'; '.join(changes)}"
        if table is None and not self._chunk_files():
            return None
        if table is None and (changes := chunk_differences(old, self.manifest)):
            return f"an unfinished run that cannot be continued: {'; '.join(changes)}"
        self.manifest, self.table, self._continuing = old, table, True
        return None

    @property
    def _stamp(self) -> str:
        """Ties a chunk to the record that it was computed under."""
        return digest(json.dumps(self.manifest, sort_keys=True, default=str))

    def _chunk_path(self, chunk: int) -> Path:
        return self.path / CHUNKS / f"chunk-{chunk:06}.npz"

    def _chunk_files(self) -> list[Path]:
        return _matching(self.path / CHUNKS, _CHUNK)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Cannot write to {self.path}: {error.strerror or error}. "
                "Finished chunks are kept: make room, and run the same command to continue."
            ) from error

    def begin(self, chunks: int) -> dict[int, Part]:
        """Make the folder this run's, and return the sound chunks that it already has."""
        with self._writing():
            self._remove_partials()
            if not self._continuing:
                # The old record goes last, so that old results never stand under the new one.
                for name in (*REPORTS, RESULTS, TABLE) if self._obstacle else ():
                    (self.path / name).unlink(missing_ok=True)
                self._remove_chunks()
                with replacing(self.path / RECORD) as file:
                    tomli_w.dump(self.manifest, file)
                return {}
        stamp = self._stamp
        stored = ((chunk, archive.load(self._chunk_path(chunk))) for chunk in range(chunks))
        return {
            i: found[1] for i, found in stored if found and found[0] == {"run": stamp, "chunk": i}
        }

    def store(self, chunk: int, part: Part) -> None:
        with self._writing():
            (self.path / CHUNKS).mkdir(exist_ok=True)
            archive.save(self._chunk_path(chunk), {"run": self._stamp, "chunk": chunk}, part)

    def abandon(self) -> None:
        """After a failure with nothing stored, leave no record to block a corrected command."""
        with contextlib.suppress(OSError):
            if not self._chunk_files() and not (self.path / RESULTS).exists():
                self._remove_chunks()
                (self.path / RECORD).unlink()

    def finish(self, table: pd.DataFrame) -> None:
        """Write what is missing of the results. The chunks go only once the table is safe."""
        with self._writing():
            if self.table is None:
                (self.path / RESULTS).unlink(missing_ok=True)
                archive.save_table(self.path / TABLE, {"run": self.manifest}, table)
            self._remove_partials()
            self._remove_chunks()
            if not (self.path / RESULTS).exists():
                write_csv(table, self.path / RESULTS)

    def _remove_partials(self) -> None:
        for file in _matching(self.path, PARTIAL) + _matching(self.path / CHUNKS, PARTIAL):
            file.unlink()

    def _remove_chunks(self) -> None:
        for file in self._chunk_files():
            file.unlink()
        with contextlib.suppress(OSError):  # absent, or it holds someone else's files
            (self.path / CHUNKS).rmdir()


def _matching(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    if not folder.is_dir():
        return []
    return [file for file in folder.iterdir() if pattern.fullmatch(file.name)]
