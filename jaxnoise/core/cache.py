"""The folder of compiled code: private to the user, bounded in size, and safe to damage."""

import contextlib
import os
import stat
import tempfile
import zlib
from pathlib import Path

import platformdirs

MAX_BYTES = 2**29
_SUFFIX = ".program"


def folder() -> Path | None:
    """None if the cache is turned off, cannot be made, or could hold someone else's code."""
    if os.environ.get("JAXNOISE_NO_CACHE", "0") not in ("", "0"):
        return None
    try:
        path = _location()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path if _is_private(path.stat()) else None
    except (OSError, RuntimeError):  # the second, where the user has no home
        return None


def _location() -> Path:
    """Beside JAX's own compiled code, if the user has given that a folder on this machine."""
    chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if chosen and "://" not in chosen:
        return Path(chosen) / "jaxnoise"
    return platformdirs.user_cache_path("jaxnoise") / "compiled"


def _is_private(found: os.stat_result) -> bool:
    """Whether only this user can write it. On Windows the user's profile sees to that."""
    if os.name != "posix":
        return True
    return found.st_uid == os.getuid() and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def read(folder: Path, key: str) -> bytes | None:
    """The entry, unless it is absent or fails its checksum."""
    path = folder / (key + _SUFFIX)
    try:
        with path.open("rb") as file:
            # The folder may have been swapped since it was checked, but an open file cannot be.
            if not _is_private(os.fstat(file.fileno())):
                return None
            stored = zlib.decompress(file.read())
    except (OSError, zlib.error):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # the entries that were used longest ago are dropped first
    name, _, entry = stored.partition(b"\n")
    return entry if name == key.encode() else None


def write(folder: Path, key: str, entry: bytes) -> None:
    """Other processes see all of an entry or none of it. A failure costs only time."""
    with contextlib.suppress(OSError):
        # Under this suffix, what a killed process leaves behind is dropped in its turn.
        with tempfile.NamedTemporaryFile(dir=folder, suffix=_SUFFIX, delete=False) as file:
            file.write(zlib.compress(key.encode() + b"\n" + entry, level=1))
        Path(file.name).replace(folder / (key + _SUFFIX))
    _drop_oldest(folder)


def _drop_oldest(folder: Path) -> None:
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(OSError):  # another process has dropped it
            found = path.stat()
            entries.append((found.st_mtime_ns, found.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()
