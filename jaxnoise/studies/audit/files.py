"""What an audit keeps in its folder.

results.csv is the ranking, accounts.csv compares the noise models, and report.txt is what the
screen shows, with up to 100 rows. audit.json holds the table's `attrs`, the `format` and the
ranking's checksum. Only the command draws figure.png. A sample adds the sheet, to-check.csv.
"""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from jaxnoise.core.names import unused
from jaxnoise.data import Dataset
from jaxnoise.data.sheet import SHEET, write_sheet
from jaxnoise.data.writing import checksum, write_csv
from jaxnoise.runs import store
from jaxnoise.runs.folder import OutputFolder, WithReports
from jaxnoise.runs.ledger import Ledger
from jaxnoise.runs.record import FORMAT
from jaxnoise.studies.audit import report as audit_report
from jaxnoise.studies.audit.noise_models import NoiseModelRecord

RECORD, NOISE_MODELS, REPORT, FIGURE = "audit.json", "accounts.csv", "report.txt", "figure.png"
FILES = (store.RESULTS, NOISE_MODELS, REPORT, FIGURE, RECORD)


def keep(
    compute: Callable[[], pd.DataFrame],
    out: str | os.PathLike[str],
    *,
    data: Dataset,
    to_check: np.ndarray | None,
    settings: dict[str, object],
    sources: Iterable[object],
    overwrite: bool,
) -> pd.DataFrame:
    """Compute an audit and publish it, if what `out` holds may be replaced.

    Drawing a sample, and reading its answers, are steps of one audit. They are not among the
    `settings`, and a sheet stays where it is, since someone may be filling it in.
    """
    inputs = [source for source in sources if isinstance(source, str | os.PathLike)]
    with OutputFolder.locked(out, overwrite=overwrite, inputs=inputs) as folder:
        outdated = folder.ledger.present("audit", "run", "chunk")
        folder.check_inputs_stay([*FILES, *outdated, *([] if to_check is None else [SHEET])])
        if obstacle := _obstacle(folder.ledger, settings):
            folder.check_overwrite(obstacle)
        table = compute()
        with folder.publishing("audit", settings=settings, outdated=outdated) as staged:
            _write(table, staged)
            if isinstance(out, WithReports):
                out.write_reports(table, staged)
        if to_check is not None:
            with folder.publishing("single") as staged:
                write_sheet(data, to_check, staged / SHEET)
    return table


def _obstacle(ledger: Ledger, settings: dict[str, object]) -> str | None:
    """The other results that the folder holds, in words."""
    if ledger.present("run", "chunk"):
        return "a sweep or a comparison"
    for entry in ledger.present("audit").values():
        old, release = entry.settings, entry.earlier_release
        if changed := [key for key in {**settings, **old} if old.get(key) != settings.get(key)]:
            what = f"an audit with other {', '.join(changed).replace('fingerprint', 'data')}"
            return what + (f". jaxnoise {release} made it" if release else "")
    return None


def _write(table: pd.DataFrame, staged: Path) -> None:
    write_csv(_with_index(table), staged / store.RESULTS)
    compared = pd.DataFrame(table.attrs["accounts"], columns=list(NoiseModelRecord.__annotations__))
    write_csv(compared, staged / NOISE_MODELS)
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
