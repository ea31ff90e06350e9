"""An executable for a CPU: loaded from the cache, or else compiled and stored there."""

import contextlib
import functools
import pickle
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from jax.experimental import serialize_executable
from jax.stages import Compiled, Lowered
from jax.tree_util import PyTreeDef

from jaxnoise.core import cache, cache_keys


def executable(
    name: str,
    call: object,
    settings: object,
    lower: Callable[[str], Lowered],
    compile_: Callable[[Lowered], Compiled],
    device: jax.Device,
) -> Compiled:
    """The program that `lower` traces under a given name. It takes a flat list of arrays.

    Args:
        name: begins the name of its entry.
        call: the function and the static part of its arguments.
        settings: the rest that the program depends on, as values with a lasting `repr`.
    """
    if (folder := cache.folder()) is None:
        return compile_(lower(name))
    # A program that JAX's own cache has served loses its machine code when it is stored again.
    # Under a new name, that cache cannot hold it.
    new_name = f"{name}_{uuid.uuid4().hex}"
    lowered = functools.cache(lambda: lower(new_name))
    try:
        identity, results = cache_keys.described(call), None
    except cache_keys.NotOurs:
        identity, results = lowered().as_text().replace(new_name, name), lowered().out_tree
        if "_callback" in identity:  # which calls Python at an address of this process
            return compile_(lowered())
    key = cache_keys.key(name, (identity, settings, device.id))
    if key is None:
        return compile_(lowered())
    program = _load(folder, key, results, device)
    if program is None:
        program = compile_(lowered())
        _store(folder, key, program, with_results=results is None)
    return program


def _load(folder: Path, key: str, results: PyTreeDef | None, device: jax.Device) -> Compiled | None:
    if (entry := cache.read(folder, key)) is None:
        return None
    try:
        code, arguments, stored_results = pickle.loads(entry)
        if b"lapack_" in code:
            _find_lapack()
        devices: Sequence[jax.Device] = [device]
        return serialize_executable.deserialize_and_load(
            code, arguments, results or stored_results, device.client, devices
        )
    except Exception:  # whatever this version of JAX cannot load is compiled again
        return None


def _store(folder: Path, key: str, program: Compiled, with_results: bool) -> None:
    """The structure of a user's results is left out, since it may hold the user's objects."""
    with contextlib.suppress(Exception):  # JAX refuses some programs, in ways of each version's own
        code, arguments, results = serialize_executable.serialize(program)
        cache.write(folder, key, pickle.dumps((code, arguments, results if with_results else None)))


@functools.cache
def _find_lapack() -> None:
    """jaxlib 0.10 finds LAPACK only as it lowers a factorisation. A call before that crashes."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2, dtype=np.float32))
