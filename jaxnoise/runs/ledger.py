"""The list of the files that jaxnoise wrote in a folder, with the checksum of each.

On disk it is a line of JSON that gives the format, and then a line for each file. A later line
supersedes an earlier one, so a run of many chunks appends to it and need not write it again.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from jaxnoise.data.writing import checksum
from jaxnoise.runs.record import FORMAT, check_format

LEDGER = ".jaxnoise-ledger"

# What a file is part of: a sweep, forecast or comparison; such a run's work in progress; an audit;
# a surface or verdict; a saved model; or nothing but itself.
Kind = Literal["run", "chunk", "audit", "exact", "model", "single"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One file, as it was written."""

    kind: Kind
    sha256: str | None  # None where nothing shows what was written
    settings: Mapping[str, object] = field(default_factory=dict)  # those it depends on, as JSON
    earlier_release: str | None = None  # the release that wrote it, if under an older format


@dataclass
class Ledger:
    """The entries of a folder, by each file's path inside it."""

    folder: Path
    entries: dict[str, Entry]
    is_saved: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The folder's ledger, or None if it has none that can be read."""
        file = folder / LEDGER
        if file.is_symlink() or not file.is_file():
            return None
        try:
            first, *lines = file.read_bytes().splitlines()
            header = {"format": int(json.loads(first)["format"])}
        except (ValueError, TypeError, KeyError):
            return None
        check_format(header, file)
        return cls(folder=folder, entries=from_lines(lines), is_saved=True)

    def present(self, *kinds: Kind) -> dict[str, Entry]:
        """The entries of these kinds whose files are still there, changed or not."""
        return {
            name: entry
            for name, entry in self.entries.items()
            if entry.kind in kinds and self.holds(name)
        }

    def holds(self, name: str) -> bool:
        """Whether the folder has something of this name, and not by way of a link to elsewhere."""
        is_linked = any((self.folder / parent).is_symlink() for parent in Path(name).parents[:-1])
        return os.path.lexists(self.folder / name) and not is_linked

    def is_unchanged(self, name: str) -> bool:
        """Whether jaxnoise wrote this file, and it is still as written."""
        entry = self.entries.get(name)
        return entry is not None and has_checksum(self.folder / name, entry.sha256)

    def update(self, entries: Mapping[str, Entry], gone: Iterable[str]) -> None:
        """Append these entries. The lines of files that are gone stay until the next `save`."""
        with (self.folder / LEDGER).open("ab") as file:
            # The line break ends any line that a full disk cut short.
            file.write(b"\n" + as_lines(entries))
        for name in gone:
            self.entries.pop(name, None)
        self.entries.update(entries)

    def save(self) -> None:
        """Write the ledger afresh in one step, without the files that have gone."""
        kept = {name: self.entries[name] for name in sorted(self.entries) if self.holds(name)}
        partial = self.folder / f"{LEDGER}.partial"
        partial.unlink(missing_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(json.dumps({"format": FORMAT}).encode() + b"\n" + as_lines(kept))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / LEDGER)
        finally:
            partial.unlink(missing_ok=True)
        self.entries, self.is_saved = kept, True


def has_checksum(path: Path, sha256: str | None) -> bool:
    """Whether this is a file with that content. A link is the user's, wherever it leads."""
    try:
        return path.is_file() and not path.is_symlink() and checksum(path) == sha256
    except PermissionError:
        return False


def is_inside(name: object) -> bool:
    """Whether this names a file within a folder. A folder may have come from anyone."""
    path = Path(name) if isinstance(name, str) else Path()
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def as_lines(entries: Mapping[str, Entry]) -> bytes:
    lines = (json.dumps({"name": name, **asdict(entry)}) + "\n" for name, entry in entries.items())
    return "".join(lines).encode()


def from_lines(lines: Iterable[bytes]) -> dict[str, Entry]:
    """A damaged line is skipped. Its file then counts as the user's, so nothing is lost."""
    entries = {}
    for line in lines:
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = dict(json.loads(line))
            name, settings = fields.pop("name"), dict(fields.pop("settings"))
            if is_inside(name):
                entries[name] = Entry(**fields, settings=settings)
    return entries
