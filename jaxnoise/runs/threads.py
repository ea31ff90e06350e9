"""Workers, and the loop that keeps them fed. The local ones are threads."""

import contextlib
import functools
import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from jaxnoise.runs.plan import Part, Plan

# An endless wait would hold up the progress bar, and Ctrl-C on Windows.
_TICK_SECONDS = 0.1


class Task(NamedTuple):
    chunk: int
    wanted: np.ndarray | None = None  # which of its cells, if not all of them


class Future(Protocol):
    """A chunk that was submitted, to a pool of threads or to Dask."""

    def add_done_callback(self, fn: Callable[["Future"], None], /) -> None: ...

    def result(self) -> Part: ...


class Workers(NamedTuple):
    submit: Callable[[Task], Future]  # starts a chunk
    window: int  # the most chunks to have submitted and not yet collected


def run_chunk(plan: Plan, task: Task) -> Part:
    """Chunks go round this process's devices."""
    devices = jax.local_devices()
    return plan.run(task.chunk, devices[task.chunk % len(devices)], task.wanted)


def core_count() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@functools.lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


class _SingleThreadedBlas:
    """The limit is the whole process's, so of studies that overlap only the last may lift it."""

    def __init__(self) -> None:
        self._lock, self._studies, self._limits = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            blas = _thread_pools(len(sys.modules)).select(user_api="blas")
            self._limits.enter_context(blas.limit(limits=1))
            self._studies += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._studies -= 1
            if not self._studies:
                self._limits.close()


_SINGLE_THREADED_BLAS = _SingleThreadedBlas()


def _let_malloc_keep_freed_buffers() -> None:
    """Programs hand each other tables of some megabytes, which are freed after every fit.

    glibc returns those to the system, and paging them in again can take a seventh of the time.
    It stops once it has seen a larger block freed, of up to 32 MiB. This one is never touched.
    """
    np.empty(31 * 2**20, np.uint8)


@contextlib.contextmanager
def threads(plan: Plan) -> Iterator[Workers]:
    """A thread for each core, or for each device if those are more."""
    _let_malloc_keep_freed_buffers()
    count = max(core_count(), jax.local_device_count())
    pool = ThreadPoolExecutor(count, thread_name_prefix="jaxnoise")
    try:
        # The chunks fill the cores, so BLAS threads would only spin against them.
        with _SINGLE_THREADED_BLAS if plan.chunks > 1 else contextlib.nullcontext():
            yield Workers(lambda task: pool.submit(run_chunk, plan, task), 2 * count)
    finally:
        # Compiled code cannot be interrupted, so a chunk that has started ends unobserved.
        pool.shutdown(wait=False, cancel_futures=True)


def completions(workers: Workers, tasks: Iterable[Task]) -> Iterator[tuple[int, Part] | None]:
    """Each chunk and its part as it finishes, and None at intervals while none does."""
    waiting = iter(tasks)
    running: dict[Future, int] = {}
    finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
    while True:
        for task in itertools.islice(waiting, workers.window - len(running)):
            future = workers.submit(task)
            running[future] = task.chunk
            future.add_done_callback(finished.put)
        if not running:
            return
        try:
            future = finished.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            yield None
        else:
            yield running.pop(future), future.result()
