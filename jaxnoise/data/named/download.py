"""Find a public file: in JAXNOISE_DATA, then in the cache, then on the web."""

import os
import shutil
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxnoise.data.limits import check_bytes
from jaxnoise.data.writing import checksum

if TYPE_CHECKING:
    from requests import Response

ARCHIVE = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
RETRIES = 3  # after waits of 1, 2 and 3 seconds


@dataclass(frozen=True)
class File:
    """A file at `path` under the data folder.

    A `packed` file is the member of that name in the archive at `address`. An address with no
    scheme lies in the UCI archive; with none at all, the path under `uci/` is the address.
    """

    path: str
    sha256: str | None
    address: str | None = None
    packed: bool = False
    archive_sha256: str | None = None

    @property
    def url(self) -> str:
        address = self.address or self.path.removeprefix("uci/").replace(" ", "%20")
        return address if "://" in address else ARCHIVE + address


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("jaxnoise")


def fetch(file: File) -> Path:
    """The file on this machine, checked by hash. It is downloaded only if it is nowhere here."""
    if folder := os.environ.get("JAXNOISE_DATA"):
        local = Path(folder).expanduser() / file.path
        if local.is_file():
            if not _has_hash(local, file.sha256):
                raise ValueError(
                    f"{local} is not the expected file: its SHA-256 should be {file.sha256}. "
                    f"Remove it, or replace it from {file.url}"
                )
            return local
    cached = cache_folder() / file.path
    if cached.is_file() and _has_hash(cached, file.sha256):
        return cached
    try:
        _download(file, cached)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, tarfile.TarError) as error:
        what = f"its member {cached.name}" if file.packed else "it"
        raise ValueError(
            f"Could not download {file.url} ({_cause(error)}). "
            f"Fetch it another way and save {what} as {cached}, or as {file.path} "
            "in a folder that JAXNOISE_DATA names."
        ) from None
    return cached


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code} {response.reason}"
    if isinstance(error, OSError):
        return error.strerror or type(error).__name__
    return "not the expected file"


def _has_hash(path: Path, sha256: str | None) -> bool:
    return sha256 is None or checksum(path) == sha256


def _download(file: File, target: Path) -> None:
    import pooch

    def refuse(response: "Response", **_: object) -> None:
        # Pooch tries again after any HTTP error, but not after this one.
        if response.status_code in (401, 403, 404, 410):
            raise OSError(None, f"HTTP {response.status_code} {response.reason}")

    http = pooch.HTTPDownloader(timeout=30, hooks={"response": refuse})

    def unpack(url: str, output: str, _: object) -> None:
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder) / "archive"
            http(url, str(archive), None)
            if not _has_hash(archive, file.archive_sha256):
                raise ValueError("wrong hash")
            _extract(archive, target.name, Path(output))

    # Pooch writes to a temporary name, and moves the file into place only if the hash is right.
    target.parent.mkdir(parents=True, exist_ok=True)
    hashes, urls = {target.name: file.sha256}, {target.name: file.url}
    store = pooch.Pooch(target.parent, "", hashes, urls, retry_if_failed=RETRIES)
    store.fetch(target.name, downloader=unpack if file.packed else http)


def _extract(archive: Path, member: str, output: Path) -> None:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            check_bytes(member, zipped.getinfo(member).file_size)
            output.write_bytes(zipped.read(member))
        return
    with tarfile.open(archive) as tar, output.open("wb") as sink:
        source = tar.extractfile({Path(item.name).as_posix(): item for item in tar}[member])
        if source is None:
            raise KeyError(member)
        shutil.copyfileobj(source, sink)
