"""The progress bar."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

DELAY_SECONDS = 1.0


@contextlib.contextmanager
def progress_bar(
    title: str, total: int, done: int, show: bool | None
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the count of finished chunks.

    With `show=None`, the bar appears only on a terminal and once the work has lasted a while.
    """
    wanted = (sys.stderr is not None and sys.stderr.isatty()) if show is None else show
    due = time.monotonic() + (0 if show else DELAY_SECONDS)
    bar = None

    with contextlib.ExitStack() as stack:

        def update(done: int) -> None:
            nonlocal bar
            if bar is None and wanted and time.monotonic() >= due:
                bar = stack.enter_context(_rich_bar(transient=not show))
                bar.add_task(title, total=total, completed=done)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

        update(done)
        yield update


def _rich_bar(transient: bool) -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "chunks",
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=3600,  # a chunk can outlast the default half minute
    )
