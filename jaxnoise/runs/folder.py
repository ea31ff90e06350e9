"""The output folder of every command: a lock, a ledger of checksums, and publishing.

One rule covers every file. We replace or delete only what we wrote and nobody has changed.
Anything else in the way is renamed, as `summary.csv` to `summary.kept.csv`, with a warning.

New files are written in full to a hidden folder, and renaming that folder commits them. Before
it, a failure leaves the old results untouched. After it, only moves remain, which whoever locks
the folder next completes if this process dies. So replacing results takes room for both.
"""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import filelock
import pandas as pd

from jaxnoise.core.keywords import switch
from jaxnoise.data.writing import checksum
from jaxnoise.migrations import folders as migrations
from jaxnoise.runs.ledger import Entry, Kind, Ledger, as_lines, from_lines, has_checksum

LOCK, STAGED, READY = ".lock", ".jaxnoise-staged", ".jaxnoise-ready"
# What a publication holds: its files, their lines for the ledger, and the names that it outdates.
_FILES, _ENTRIES, _OUTDATED = "new", "entries", "outdated"


@dataclass(frozen=True)
class WithReports:
    """An `out` that is also to get summaries or figures, in the same step as the results."""

    path: Path
    write_reports: Callable[[pd.DataFrame, Path], None]  # takes the table, and where to write

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True, kw_only=True)
class OutputFolder:
    """A folder that this process holds. `OutputFolder.locked` gives one."""

    path: Path
    ledger: Ledger
    overwrite: bool  # whether other results, and an earlier release's files, may be deleted
    inputs: frozenset[Path]  # the command's own data, which must stay where it is

    @classmethod
    @contextlib.contextmanager
    def locked(
        cls,
        out: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        inputs: Iterable[str | os.PathLike[str]] = (),
    ) -> Iterator[Self]:
        """The folder `out`, made if need be, writable, and held by this process alone."""
        if not isinstance(out, str | os.PathLike) or out == "":
            raise ValueError(f"out must be the path of a folder, not {out!r}.")
        overwrite = switch("`overwrite`", overwrite)
        path = Path(out).expanduser().absolute()
        with contextlib.ExitStack() as held:
            try:
                path.mkdir(parents=True, exist_ok=True)
                # The system's own lock, which ends with the process that holds it.
                held.enter_context(filelock.FileLock(path / LOCK, timeout=0))
                tempfile.TemporaryFile(dir=path).close()  # a trial, before any work is done
            except filelock.Timeout:
                raise ValueError(
                    f"Another run is writing to {path}. Wait for it, or choose another `out`."
                ) from None
            except OSError as error:
                raise _unwritable(path, error) from None
            folder = cls(
                path=path,
                ledger=Ledger.read(path) or migrations.reconstructed_ledger(path),
                overwrite=overwrite,
                inputs=frozenset(Path(file).expanduser().resolve() for file in inputs),
            )
            with folder._explaining_failure():
                folder._settle()
            before = dict(folder.ledger.entries)
            yield folder
            if folder.ledger.entries != before:
                with contextlib.suppress(OSError):  # it is complete already, only longer
                    folder.ledger.save()

    def is_replaceable(self, name: str) -> bool:
        """Whether we wrote this file and nobody has changed it.

        An earlier release's files also take `overwrite`, since this one may give other results.
        """
        if not self.ledger.is_unchanged(name):
            return False
        return self.overwrite or not self.ledger.entries[name].earlier_release

    def check_inputs_stay(self, names: Iterable[str]) -> None:
        """Refuse to write or remove these files if one of them is the command's own data."""
        for file in (self.path / name for name in names if self.inputs):
            if file.resolve() in self.inputs:
                raise ValueError(
                    f"The run could replace its own data, {file}. Choose another `out`."
                )

    def check_overwrite(self, obstacle: str, remedy: str = "replace it") -> None:
        """Refuse to replace other results, which `obstacle` describes, unless that was asked."""
        if not self.overwrite:
            raise ValueError(
                f"{self.path} holds {obstacle}. "
                f"Choose another `out`, or {remedy} with `overwrite=True`."
            )

    @contextlib.contextmanager
    def publishing(
        self,
        kind: Kind,
        *,
        settings: Mapping[str, object] | None = None,
        outdated: Iterable[str] = (),
    ) -> Iterator[Path]:
        """Yields where to write. Those files then arrive, and the `outdated` go; or neither.

        The ledger lists each new file with this `kind` and these `settings`, by which a later
        command can tell what it outdates.
        """
        staged = self.path / STAGED
        with self._explaining_failure():
            try:
                (staged / _FILES).mkdir(parents=True)
                yield staged / _FILES
                entries = {}
                for name, file in _files_in(staged / _FILES).items():
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
                    entries[name] = Entry(kind=kind, sha256=checksum(file), settings=settings or {})
                gone = [name for name in outdated if name not in entries]
                self.check_inputs_stay([*entries, *gone])
                if entries or gone:
                    (staged / _ENTRIES).write_bytes(as_lines(entries))
                    (staged / _OUTDATED).write_text(json.dumps(gone))
                    staged.rename(self.path / READY)
            finally:
                self._settle()

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Cannot write to {self.path}: {error.strerror or error}. "
                "What it held is kept: make room, and run the same command again."
            ) from error

    def _settle(self) -> None:
        """Drop a publication that is not committed, and complete one that is.

        Each file is judged just before it goes, since the user may have edited it after a process
        died. Every step can be taken twice.
        """
        shutil.rmtree(self.path / STAGED, ignore_errors=True)
        ready = self.path / READY
        # A link here would lead to files that are not ours to move.
        if not ready.is_dir() or any(part.is_symlink() for part in (ready, *ready.iterdir())):
            return
        if not self.ledger.is_saved:
            self.ledger.save()
            migrations.remove_old_ledgers(self.path)
        entries, outdated = _changes(ready)
        outdated = [name for name in outdated if name in self.ledger.entries]
        notes = []
        for name in filter(self.ledger.holds, outdated):
            if self.is_replaceable(name):
                (self.path / name).unlink()
            else:
                notes.append(self._set_aside(name))
        for name, file in _files_in(ready / _FILES).items():
            notes += self._make_way(name, file)
            file.replace(self.path / name)
        for subfolder in {Path(name).parent for name in outdated} - {Path()}:
            with contextlib.suppress(OSError):  # it holds something else
                (self.path / subfolder).rmdir()
        self.ledger.update(entries, gone=outdated)
        shutil.rmtree(ready)
        self._warn_of(notes)

    def _warn_of(self, set_aside: list[str]) -> None:
        if set_aside:
            warnings.warn(f"Set aside in {self.path}: {'; '.join(set_aside)}.", stacklevel=3)

    def _make_way(self, name: str, new: Path) -> list[str]:
        """Prepare for `new` to take this name. Returns a note of each thing that was set aside."""
        notes = []
        for parent in reversed(Path(name).parents[:-1]):
            subfolder = self.path / parent
            if subfolder.is_symlink() or subfolder.is_file():
                notes.append(self._set_aside(parent.as_posix()))
            subfolder.mkdir(exist_ok=True)
        is_in_the_way = self.ledger.holds(name) and not self.is_replaceable(name)
        if is_in_the_way and not has_checksum(self.path / name, checksum(new)):
            notes.append(self._set_aside(name))
        return notes

    def _set_aside(self, name: str) -> str:
        """Rename a file to the first free name of its kind, and say what was done and why."""
        file, entry = self.path / name, self.ledger.entries.get(name)
        if entry is None:
            reason = "is not known as jaxnoise's"
        elif entry.sha256 is not None and not self.ledger.is_unchanged(name):
            reason = "has changed since jaxnoise wrote it"
        elif entry.earlier_release:
            reason = f"dates from jaxnoise {entry.earlier_release}"
        else:
            reason = "may have been edited"
        marks = itertools.chain(["kept"], (f"kept-{number}" for number in itertools.count(2)))
        candidates = (file.with_name(f"{file.stem}.{mark}{file.suffix}") for mark in marks)
        kept = next(path for path in candidates if not os.path.lexists(path))
        file.rename(kept)
        return f"{name}, which {reason}, is now {kept.name}"


@contextlib.contextmanager
def publishing_file(
    out: str | os.PathLike[str], *, inputs: Iterable[str | os.PathLike[str]] = ()
) -> Iterator[Path]:
    """Yields where to write one file, which then arrives at `out`.

    Its folder is the user's, and gains no lock and no ledger. So any different file in the way
    counts as the user's too.
    """
    path = Path(out).expanduser().absolute()
    if path.is_dir():
        raise ValueError(f"out must be the path of a file, but {path} is a folder.")
    folder = OutputFolder(
        path=path.parent,
        ledger=Ledger(path.parent, {}),
        overwrite=False,
        inputs=frozenset(Path(file).expanduser().resolve() for file in inputs),
    )
    folder.check_inputs_stay([path.name])
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=f"{STAGED}-", dir=folder.path)
    except OSError as error:
        raise _unwritable(folder.path, error) from None
    with staging as staged, folder._explaining_failure():
        yield (new := Path(staged, path.name))
        notes = folder._make_way(path.name, new)
        new.replace(path)
    folder._warn_of(notes)


def _unwritable(folder: Path, error: OSError) -> ValueError:
    cause = "it is a file" if folder.is_file() else error.strerror
    return ValueError(f"Cannot write to the folder {folder}: {cause}. Choose another `out`.")


def _files_in(folder: Path) -> dict[str, Path]:
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files}


def _changes(ready: Path) -> tuple[dict[str, Entry], list[str]]:
    """A committed publication's entries, and the names that it outdates.

    Where these lists are missing or damaged, its files still arrive, and count as the user's.
    """
    try:
        outdated = [str(name) for name in json.loads((ready / _OUTDATED).read_bytes())]
        return from_lines((ready / _ENTRIES).read_bytes().splitlines()), outdated
    except (FileNotFoundError, ValueError, TypeError):
        return {}, []
