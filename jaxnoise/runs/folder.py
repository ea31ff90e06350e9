"""The output folder of every command: lock it, see what it holds, and publish in one step.

New files are written in full to a hidden folder, and renaming that is the step. Before it, a
failure leaves the old results untouched. After it, only moves remain, which take no room on the
disk, and which whoever claims the folder next completes if this process dies.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock
import pandas as pd

LOCK, STAGED, READY = ".lock", ".jaxnoise-staged", ".jaxnoise-ready"

Reporter = Callable[[pd.DataFrame, Path], None]  # writes files about a table into a folder


@dataclass(frozen=True)
class WithReports:
    """An `out` that is also to get summaries or figures, in the same step as the results."""

    path: Path
    write_reports: Reporter

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Folder:
    """A folder that this process holds."""

    path: Path
    write_reports: Reporter

    def present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if (self.path / name).exists()]

    def check_replaceable(self, names: Iterable[str], inputs: Iterable[Path]) -> None:
        """Refuse what even `overwrite` must not touch."""
        own_data = {file.resolve() for file in inputs}
        for file in (self.path / name for name in names):
            if file.is_dir():
                raise ValueError(f"Cannot write {file}: it is a folder. Choose another --out.")
            if file.resolve() in own_data:
                raise ValueError(
                    f"The run could replace its own data, {file}. Choose another --out."
                )

    def occupied(self, obstacle: str) -> ValueError:
        return ValueError(
            f"{self.path} holds {obstacle}. "
            "Choose another --out, or replace it with --overwrite (overwrite=True)."
        )

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Cannot write to {self.path}: {error.strerror or error}. "
                "What it held is kept: make room, and run the same command again."
            ) from error

    @contextlib.contextmanager
    def publishing(self, outdated: Iterable[str] = ()) -> Iterator[Path]:
        """Yields where to write. Those files then arrive, and the `outdated` go; or neither."""
        staged = self.path / STAGED
        new, gone = staged / "new", staged / "gone"
        with self.writing():
            try:
                new.mkdir(parents=True)
                gone.mkdir()
                yield new
                for file in new.iterdir():
                    self.check_replaceable([file.name], inputs=[])
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
                for name in outdated:
                    if not (new / name).exists():
                        (gone / name).touch()
                staged.rename(self.path / READY)
            finally:
                _settle(self.path)


@contextlib.contextmanager
def claimed(out: str | os.PathLike[str]) -> Iterator[Folder]:
    """The folder `out`, made if need be, writable, and held by this process alone."""
    if not isinstance(out, str | os.PathLike) or out == "":
        raise ValueError(f"out must be the path of a folder, not {out!r}.")
    path = Path(out).expanduser().absolute()
    with contextlib.ExitStack() as held:
        try:
            path.mkdir(parents=True, exist_ok=True)
            # The system's own lock, which ends with the process that holds it.
            held.enter_context(filelock.FileLock(path / LOCK, timeout=0))
            _settle(path)
            tempfile.TemporaryFile(dir=path).close()  # a trial, before any work is done
        except filelock.Timeout:
            raise ValueError(
                f"Another run is writing to {path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            cause = "it is a file" if path.is_file() else error.strerror
            raise ValueError(
                f"Cannot write to the folder {path}: {cause}. Choose another --out."
            ) from None
        yield Folder(path, out.write_reports if isinstance(out, WithReports) else lambda *_: None)


def _settle(path: Path) -> None:
    """Drop a publication that is not whole, and complete one that is."""
    shutil.rmtree(path / STAGED, ignore_errors=True)
    ready = path / READY
    # A link here would lead to files that are not ours to move.
    if ready.is_dir() and not any(part.is_symlink() for part in (ready, *ready.iterdir())):
        for file in sorted(ready.glob("new/*")):
            file.replace(path / file.name)
        for marker in ready.glob("gone/*"):
            (path / marker.name).unlink(missing_ok=True)
        shutil.rmtree(ready)
