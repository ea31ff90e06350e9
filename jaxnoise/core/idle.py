"""Python work that can wait for a long compilation, during which the interpreter is free.

Begun any earlier, it would only take turns with the tracing.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator

_LONG_SECONDS = 0.2

_jobs: list[Callable[[], object]] = []
_working = threading.Lock()


def defer(job: Callable[[], object]) -> None:
    """Run it beside the next long compilation, or else at `catch_up`."""
    _jobs.append(job)


def catch_up() -> None:
    """Return once every deferred job is done."""
    with _working:
        while _jobs:
            _jobs.pop()()


@contextlib.contextmanager
def while_compiling() -> Iterator[None]:
    timer = threading.Timer(_LONG_SECONDS, catch_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
