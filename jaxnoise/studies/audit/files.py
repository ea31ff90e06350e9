"""What an audit keeps in its folder: the ranking, the accounts, the report and a record."""

import json
import os
from collections.abc import Callable, Collection, Hashable
from pathlib import Path

import pandas as pd

from jaxnoise.data.writing import checksum, write_csv
from jaxnoise.runs import reports, store
from jaxnoise.runs.folder import Folder, claimed
from jaxnoise.studies.audit import report as audit_report
from jaxnoise.studies.audit.accounts import Standing

RECORD, ACCOUNTS, REPORT, FIGURE = "audit.json", "accounts.csv", "report.txt", "figure.png"
FORMAT = 2
FILES = (store.RESULTS, ACCOUNTS, REPORT, FIGURE, RECORD)


def unused(name: Hashable, taken: Collection[Hashable]) -> Hashable:
    """`name`, with the suffix `_input` as often as it takes to be new."""
    while name in taken:
        name = f"{name}_input"
    return name


def keep(
    compute: Callable[[], pd.DataFrame],
    out: str | os.PathLike[str],
    settings: dict[str, object],
    source: object,
    overwrite: bool,
) -> pd.DataFrame:
    """Compute an audit of `source` and publish it, if what `out` holds may be replaced."""
    with claimed(out) as folder:
        of_a_run = (*store.FINISHED, store.RECORD) if folder.present([store.RECORD]) else ()
        inputs = [Path(source).expanduser()] if isinstance(source, str | os.PathLike) else []
        folder.check_replaceable(FILES + of_a_run, inputs)
        obstacle = "a sweep or a comparison" if of_a_run else _obstacle(folder, settings)
        if obstacle and not overwrite:
            raise folder.occupied(obstacle)
        table = compute()
        with reports.publishing(
            folder, FILES + of_a_run, new_results=True, owned=of_a_run
        ) as staged:
            _write(table, staged)
            folder.write_reports(table, staged)
    return table


def _obstacle(folder: Folder, settings: dict[str, object]) -> str | None:
    present = folder.present(FILES)
    try:
        record = json.loads((folder.path / RECORD).read_bytes())
        old, written = dict(record["settings"]), record["results_sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        return f"a {present[0]} that is not part of an audit" if present else None
    if changed := [key for key in settings | old if old.get(key) != settings.get(key)]:
        return f"an audit with other {', '.join(changed).replace('fingerprint', 'data')}"
    # People mark up the ranking as they review it.
    if store.RESULTS in present and checksum(folder.path / store.RESULTS) != written:
        return f"a {store.RESULTS} that has changed since its audit"
    return None


def _write(table: pd.DataFrame, staged: Path) -> None:
    write_csv(_with_index(table), staged / store.RESULTS)
    accounts = pd.DataFrame(table.attrs["accounts"], columns=list(Standing.__annotations__))
    write_csv(accounts, staged / ACCOUNTS)
    record = {"format": FORMAT, **table.attrs, "results_sha256": checksum(staged / store.RESULTS)}
    texts = {REPORT: audit_report.report(table), RECORD: json.dumps(record, indent=1)}
    for name, text in texts.items():
        (staged / name).write_bytes(text.encode(errors="backslashreplace"))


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
