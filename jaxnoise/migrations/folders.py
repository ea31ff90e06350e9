"""Output folders of formats 1 and 2, which releases 0.1 and 0.2 wrote.

| format | differs from the next by |
|---|---|
| 1 | a record without `traces`, and no checksums of a run's reports |
| 2 | checksums of some files only, in two hidden files and in audit.json, in place of the ledger |

Reading an old folder changes nothing in it. It gains its ledger when something is first published
there. The names below are those of the old formats, and must not follow later changes.

Those releases kept no checksum of summary.csv, figure.png, figure.pdf, 0.1's wins.csv, or an
audit's files other than results.csv. So these are set aside even with `overwrite`.
"""

import contextlib
import hashlib
import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import tomli_w

from jaxnoise.data.writing import checksum, write_csv
from jaxnoise.migrations.records import as_it_ran
from jaxnoise.migrations.released import question_as_released, released_settings
from jaxnoise.runs import archive
from jaxnoise.runs.identity import digest
from jaxnoise.runs.ledger import Entry, Ledger, has_checksum, is_inside
from jaxnoise.runs.record import plain_settings, read_toml

if TYPE_CHECKING:
    from jaxnoise.runs.manifest import Manifest

_RELEASES = {1: "0.1", 2: "0.2"}
_REPORT_CHECKSUMS, _SURFACE_CHECKSUMS = ".jaxnoise-reports", ".jaxnoise-written"
_CHUNK = re.compile(r"chunk-\d+\.npz")
_HALF_WRITTEN = re.compile(r"\.[0-9a-f]{32}\.partial")


def reconstructed_ledger(folder: Path) -> Ledger:
    """The ledger of a folder that has none, as far as its files show what was written.

    A file that belongs to the results, but may have been edited, is listed without a checksum. So
    it is set aside when it is outdated, and never deleted. This also serves a folder of today's
    format that was copied without its hidden files.
    """
    entries = _surface_entries(folder) | _audit_entries(folder) | _run_entries(folder)
    return Ledger(folder=folder, entries=entries)


def remove_old_ledgers(folder: Path) -> None:
    """To be called once the folder's ledger, which holds all that they held, is on the disk."""
    for name in (_REPORT_CHECKSUMS, _SURFACE_CHECKSUMS):
        if _read_json(folder / name):
            (folder / name).unlink()


def record_as_written_by(
    other: "Manifest", record: "Manifest", settings: Mapping[str, object]
) -> "Manifest":
    """The record of a study with these settings, fit to be compared with a stored one.

    The old formats knew the user's objects by their classes of that time.
    """
    if other["format"] not in _RELEASES:
        return record
    as_released: dict[str, Any] = plain_settings(record["command"], released_settings(settings))
    for key, translated in as_it_ran(dict(other)).items():
        if as_released.get(key) == translated:
            as_released[key] = other["settings"].get(key)
    return record | {"settings": as_released, "traces": {}}


def digest_as_written_by(entry: Entry, question: tuple[object, ...]) -> str:
    """Of a part of a surface's or a verdict's question, fit to be compared with the entry's."""
    return digest(question_as_released(question) if entry.earlier_release else question)


def _surface_entries(folder: Path) -> dict[str, Entry]:
    """Both releases kept `{"NAME CHECKSUM": settings}`, where 0.1 might list a name twice."""
    entries = {}
    for key, settings in _read_json(folder / _SURFACE_CHECKSUMS).items():
        name, _, sha256 = key.partition(" ")
        if not (is_inside(name) and isinstance(settings, dict)):
            continue
        if name not in entries or has_checksum(folder / name, sha256):
            entries[name] = Entry(
                kind="exact", sha256=sha256, settings=settings, earlier_release="0.1 or 0.2"
            )
    return entries


def _audit_entries(folder: Path) -> dict[str, Entry]:
    record = _read_json(folder / "audit.json")
    if record.get("command") != "audit" or not isinstance(record.get("settings"), dict):
        return {}
    checksums = dict.fromkeys(("audit.json", "accounts.csv", "report.txt", "figure.png"))
    checksums["results.csv"] = record.get("results_sha256")
    return {
        name: Entry(
            kind="audit",
            sha256=sha256,
            settings=record["settings"],
            earlier_release=_release(record),
        )
        for name, sha256 in checksums.items()
    }


def _run_entries(folder: Path) -> dict[str, Entry]:
    header, table = archive.load_table(folder / "results.npz") or ({}, None)
    record = header.get("run")
    if not isinstance(record, dict):
        table, record = None, {}
        with contextlib.suppress(ValueError):
            record = read_toml(folder / "run.toml")
    if "format" not in record or "layout" not in record:
        return {}

    chunks, stamps = _chunks(folder)
    checksums: dict[str, str | None] = dict.fromkeys(
        ("run.toml", "results.csv", "summary.csv", "figure.png", "figure.pdf")
    )
    # Release 0.1 wrote no wins.csv for a sweep, so one that is there may be the user's.
    if record.get("command") == "compare":
        checksums["wins.csv"] = None
    if table is not None:
        checksums["results.npz"] = checksum(folder / "results.npz")
        checksums["results.csv"] = _checksum_as_csv(table)
    if (cells := archive.load(folder / "cells.npz")) and "combinations" in cells[0]:
        checksums["cells.npz"] = checksum(folder / "cells.npz")
    # The table's header and the chunks' stamps both show what the record said when it was written.
    # A stamp is a digest of the record in the old formats, and a copy of it in today's.
    old_stamp = digest(json.dumps(record, sort_keys=True, default=str))
    if table is not None or old_stamp in stamps or record in stamps:
        checksums["run.toml"] = hashlib.sha256(tomli_w.dumps(record).encode()).hexdigest()
    reports = _read_json(folder / _REPORT_CHECKSUMS)
    checksums |= {name: sha256 for name, sha256 in reports.items() if is_inside(name)}

    release = _release(record)
    return {
        name: Entry(
            kind="chunk" if name in chunks else "run", sha256=sha256, earlier_release=release
        )
        for name, sha256 in (checksums | chunks).items()
    }


def _chunks(folder: Path) -> tuple[dict[str, str], list[object]]:
    """The checksums of the chunks, and the stamps of the records that they were computed under."""
    checksums, stamps = {}, []
    for file in (file for file in folder.glob("chunks/*") if file.is_file()):
        if _CHUNK.fullmatch(file.name) and (stored := archive.load(file)):
            stamps.append(stored[0].get("run"))
        elif not _HALF_WRITTEN.fullmatch(file.name):
            continue
        checksums[f"chunks/{file.name}"] = checksum(file)
    return checksums, stamps


def _checksum_as_csv(table: pd.DataFrame) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        write_csv(table, file := Path(temporary, "results.csv"))
        return checksum(file)


def _release(record: dict[str, Any]) -> str | None:
    return _RELEASES.get(record["format"]) if isinstance(record.get("format"), int) else None


def _read_json(file: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if it is absent or holds anything else."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
