"""Dask's workers. Importing this module needs the `cluster` extra."""

import contextlib
import importlib
import io
import pickle
import pkgutil
import sys
import threading
import uuid
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager

import cloudpickle
import distributed
import jax
import numpy as np
from distributed.versions import VersionMismatchWarning

from jaxnoise.core.storing import Storable
from jaxnoise.runs.identity import classifier_versions, traces
from jaxnoise.runs.plan import Part, Plan
from jaxnoise.runs.threads import Task, Workers, run_chunk

CONNECT_SECONDS = 10
# Enough for the workers that a batch system starts after the run has begun.
_LEAST_WINDOW = 1024
# Other versions of these may give other draws or other roundings.
_NUMERICAL = ("jaxnoise", "jax", "jaxlib", "numpy", "scipy", "optax", "sklearn")


class _WholePickler(cloudpickle.Pickler):
    """A worker runs the same release, and needs the fingerprints that a plain state leaves out."""

    def reducer_override(self, thing: object) -> object:
        if isinstance(thing, Storable):
            return object.__reduce_ex__(thing, 4)
        return super().reducer_override(thing)


def _whole_pickle(plan: Plan) -> bytes:
    with io.BytesIO() as file:
        _WholePickler(file).dump(plan)
        return file.getvalue()


class _Resident(distributed.WorkerPlugin):
    """A plan that stays on each worker for the run, so that a task only names its cells.

    Unlike scattered data, a plugin reaches workers that join later and cannot be lost with one.
    If the user's process is killed outright, it stays in memory until the scheduler is restarted.
    """

    def __init__(self, plan: Plan) -> None:
        used = (name for name in _NUMERICAL if name in sys.modules)
        self.versions = {name: sys.modules[name].__version__ for name in used}
        self.versions |= classifier_versions(jax.tree.leaves(plan.code))
        self.traces = traces(plan.code)
        try:
            self.pickled = _whole_pickle(plan)
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(f"This study cannot be sent to a cluster: {error}.") from error

    def setup(self, worker: distributed.Worker) -> None:
        self._lock = threading.Lock()
        self._plan: Plan | None = None

    def plan(self) -> Plan:
        """Unpacked by the first task, where a failure reaches the user and spares the worker."""
        for name, ours in self.versions.items():
            if (theirs := str(importlib.import_module(name).__version__)) != ours:
                raise ValueError(
                    f"A worker has {name} {theirs}, but this run uses {ours}. "
                    "Install the same version on every worker."
                )
        # Without x64, a user's float64 JAX arrays would arrive as float32.
        with self._lock, jax.enable_x64(True):
            if self._plan is None:
                self._plan, self.pickled = self._checked(pickle.loads(self.pickled)), b""
            return self._plan

    def _checked(self, plan: Plan) -> Plan:
        """A function from a module travels by name, and the worker's copy may be another."""
        theirs = traces(plan.code)
        for key, ours in self.traces.items():
            if theirs.get(key) != ours:
                raise ValueError(
                    f"A worker holds another version of your function in {key}. "
                    "Copy its module to every worker, and restart them."
                )
        return plan


def _chunk(resident: str, chunk: int, wanted: np.ndarray | None) -> Part:
    plugin = distributed.get_worker().plugins[resident]
    assert isinstance(plugin, _Resident)
    return run_chunk(plugin.plan(), Task(chunk, wanted))


@contextlib.contextmanager
def workers(plan: Plan, client: distributed.Client | str) -> Iterator[Workers]:
    """The workers of a Dask client, or of the scheduler at an address."""
    name = f"jaxnoise-{uuid.uuid4().hex}"
    resident = _Resident(plan)
    futures: weakref.WeakSet[distributed.Future] = weakref.WeakSet()

    with _connected(client) as connection:
        _check_scheduler(connection)

        def submit(task: Task) -> distributed.Future:
            future = connection.submit(
                _chunk, name, *task, key=(name, task.chunk), priority=-task.chunk
            )
            futures.add(future)
            return future

        try:
            connection.register_plugin(resident, name=name)
            yield Workers(submit, max(_LEAST_WINDOW, 2 * sum(connection.nthreads().values())))
        except ModuleNotFoundError as error:
            raise ValueError(
                f"A worker cannot import {error.name or error}. Install it on every worker."
            ) from error
        except (CancelledError, distributed.KilledWorker) as error:
            killed = isinstance(error, distributed.KilledWorker)
            cause = (
                "Several workers died on one chunk; give them more memory, or lower `chunk_size`"
                if killed
                else "The scheduler was lost, or cancelled the run"
            )
            raise ConnectionError(f"{cause}. With `out=`, the finished chunks are kept.") from error
        finally:
            # The cluster may be what failed, and that error is the one to report.
            with contextlib.suppress(Exception):
                if connection.status == "running":
                    connection.cancel([future for future in futures if not future.done()])
                    connection.unregister_worker_plugin(name)


def _check_scheduler(connection: distributed.Client) -> None:
    """The scheduler fits nothing, but it unpickles each task, and so imports this module."""
    try:
        connection.run_on_scheduler(pkgutil.resolve_name, f"{__name__}:CONNECT_SECONDS")
    except ImportError as error:
        raise ValueError(
            f"The Dask scheduler cannot import {error.name or error}. "
            "Install this version of jaxnoise there, as on every worker."
        ) from error


def _connected(client: distributed.Client | str) -> AbstractContextManager[distributed.Client]:
    """A client of our own is closed afterwards; the user's stays open."""
    if isinstance(client, distributed.Client):
        if client.status != "running" or client.asynchronous:
            raise ValueError("`client` must be a Dask client that is open and not asynchronous.")
        return contextlib.nullcontext(client)
    if not isinstance(client, str) or not client.strip():
        raise ValueError(
            f"`client` must be a Dask client or a scheduler's address, not {client!r}."
        )
    try:
        with warnings.catch_warnings():
            # Dask's table of versions would bury the one line that refuses such a worker.
            warnings.filterwarnings("ignore", "(?s).*numpy", VersionMismatchWarning)
            own = distributed.Client(client.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot reach a Dask scheduler at {client}. "
            "Check that it runs, and that the address reads tcp://HOST:PORT."
        ) from error
    return contextlib.closing(own)
