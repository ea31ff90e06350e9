"""The tables and figures for a paper, which a study's folder holds beside its results.

People edit these, and keep files of their own under such names. So a hidden ledger holds the
checksum of each as it was written, and only a file that still matches is replaced or removed.
"""

import contextlib
import json
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from jaxnoise.data.writing import checksum
from jaxnoise.runs.folder import Folder

LEDGER = ".jaxnoise-reports"
NAMES = (
    *("contrasts.csv", "wins.csv", "ranking.csv", "table.tex"),
    *(
        f"{name}.{kind}"
        for name in ("contrasts", "ranking", "phase", "history")
        for kind in ("png", "pdf")
    ),
)


@contextlib.contextmanager
def publishing(
    folder: Folder, outdated: Collection[str], *, new_results: bool, owned: Collection[str] = ()
) -> Iterator[Path]:
    """As `Folder.publishing`. New results, or new reports of them, outdate all earlier reports.

    The names in `owned` are the run's own, whatever their files hold.
    """
    written = _read(folder.path / LEDGER)
    present = {name: _checksum(folder.path / name) for name in folder.present(NAMES)}
    foreign = [name for name in present if name not in owned and present[name] != written.get(name)]
    gone = [name for name in outdated if name not in foreign]
    with folder.publishing(gone) as staged:  # which reads `gone` only at its end
        yield staged
        new = {name: checksum(staged / name) for name in NAMES if (staged / name).exists()}
        if not (new or new_results):
            return
        gone += [name for name in (*present, LEDGER) if name not in foreign]
        kept = [name for name in foreign if present[name] != new.get(name)]
        for name in new.keys() & kept:
            (staged / name).unlink()
        if new:
            (staged / LEDGER).write_text(json.dumps(new))
    if kept := [name for name in kept if name in new or name in written]:
        warnings.warn(
            f"Left alone in {folder.path}, as yours or edited, and so not up to date: "
            f"{', '.join(kept)}. Move them, and run the same command again.",
            stacklevel=2,
        )


def current(path: Path) -> list[str]:
    """The reports in this folder that are as they were written."""
    written = _read(path / LEDGER)
    return [name for name in NAMES if _checksum(path / name) == written.get(name)]


def _checksum(path: Path) -> str:
    return checksum(path) if path.is_file() else "no file"


def _read(ledger: Path) -> dict[str, str]:
    try:
        return dict(json.loads(ledger.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
