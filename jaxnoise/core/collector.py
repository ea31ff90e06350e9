"""A pause of the garbage collector, for start-up work that makes many objects and keeps them."""

import contextlib
import gc
import itertools
from collections.abc import Iterator

# Each pause puts off the next full collection, which a process that keeps compiling needs.
_MOST_PAUSES = 16
_pauses = itertools.count()


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Importing JAX and tracing make objects by the hundred thousand, and hardly any garbage.

    Searching them again and again would take a tenth of a short study's time.
    """
    if not gc.isenabled() or next(_pauses) >= _MOST_PAUSES:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # or the user's own freeze would be undone
            gc.freeze()  # these two count the new objects as old, without a search
            gc.unfreeze()
        gc.enable()
