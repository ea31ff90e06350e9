"""An audit's folder: the ranking, the accounts, the report, and a record of what made them."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from jaxnoise.data.writing import checksum, replacing, write_csv
from jaxnoise.runs import store
from jaxnoise.studies.audit import report as audit_report

RECORD, ACCOUNTS, REPORT, FIGURE = "audit.json", "accounts.csv", "report.txt", "figure.png"
FILES = (store.RESULTS, ACCOUNTS, REPORT, FIGURE, RECORD)


def unused(name: Any, taken: Collection[Any]) -> Any:
    """`name`, with the suffix `_input` as often as it takes to be new."""
    while name in taken:
        name = f"{name}_input"
    return name


@contextlib.contextmanager
def claimed(
    out: str | os.PathLike[str] | None, settings: dict[str, Any], source: Any, overwrite: bool
) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Lock `out` and check what it holds. Yields the function that writes an audit there."""
    if out is None:
        yield lambda table: None
        return
    with store.locked(out) as path:
        _check_replaceable(path, source)
        if not overwrite and (obstacle := _obstacle(path, settings)):
            raise ValueError(f"{path} holds {obstacle}. {store.REMEDY}")
        yield lambda table: _write(path, table)


def _check_replaceable(path: Path, source: Any) -> None:
    """Refuse what even `overwrite` must not touch."""
    is_path = isinstance(source, str | os.PathLike)
    for file in (path / name for name in _replaced(path)):
        if file.is_dir():
            raise ValueError(f"Cannot write {file}: it is a folder. Choose another --out.")
        if is_path and file.resolve() == Path(source).expanduser().resolve():
            raise ValueError(f"The audit would replace its own data, {file}. Choose another --out.")


def _replaced(path: Path) -> tuple[str, ...]:
    """The audit's files, and those of a sweep or comparison that the folder holds."""
    has_run = (path / store.RECORD).exists()
    return (*FILES, *store.REPORTS, store.TABLE, store.RECORD) if has_run else FILES


def _obstacle(path: Path, settings: dict[str, Any]) -> str | None:
    if (path / store.RECORD).exists():
        return "a sweep or a comparison"
    present = [name for name in FILES if (path / name).exists()]
    try:
        record = json.loads((path / RECORD).read_bytes())
        old, written = dict(record["settings"]), record["results_sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        return f"a {present[0]} that is not part of an audit" if present else None
    if changed := [key for key in settings if old.get(key) != settings[key]]:
        return f"an audit with other {', '.join(changed).replace('fingerprint', 'data')}"
    # People mark up the ranking as they review it.
    if store.RESULTS in present and checksum(path / store.RESULTS) != written:
        return f"a {store.RESULTS} that has changed since its audit"
    return None


def _write(path: Path, table: pd.DataFrame) -> None:
    for name in _replaced(path):
        (path / name).unlink(missing_ok=True)
    write_csv(_with_index(table), path / store.RESULTS)
    write_csv(pd.DataFrame(table.attrs["accounts"]), path / ACCOUNTS)
    record = {"format": 1} | table.attrs | {"results_sha256": checksum(path / store.RESULTS)}
    texts = {REPORT: audit_report.report(table.attrs), RECORD: json.dumps(record, indent=1)}
    for name, text in texts.items():
        with replacing(path / name) as file:
            file.write(text.encode(errors="backslashreplace"))


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """The index as columns after `doubt`, unless it only repeats `row`."""
    index, table = table.index, table.reset_index(drop=True)
    if index.names == [None] and index.equals(pd.Index(table["row"])):
        return table
    for level, name in enumerate(index.names):
        name = unused("index" if name is None else name, list(table.columns))
        table.insert(
            table.columns.get_loc("doubt") + 1 + level, name, index.get_level_values(level)
        )
    return table
