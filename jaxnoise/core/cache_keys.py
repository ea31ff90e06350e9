"""The key of a compiled program on disk, which covers all that its machine code depends on.

A program made of the package's code alone is known by a description of its call, so that a later
process need not trace it. Any other is known by the text that it was lowered to.
"""

import dataclasses
import functools
import hashlib
import os
import platform
import sys
from pathlib import Path
from types import FunctionType

import jax
import jaxlib
import numpy as np
from jax.tree_util import PyTreeDef

from jaxnoise.core import source
from jaxnoise.core.user_function import Code


class NotOurs(Exception):
    """A value may hold code that the package's source and the libraries' versions do not fix."""


def key(name: str, description: object) -> str | None:
    """None where the source on disk is no longer, or never was, the code that is running."""
    if not source.is_unchanged():
        return None
    text = repr((_surroundings(), os.environ.get("XLA_FLAGS"), description))
    return f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def described(value: object) -> object:
    """A static value in terms that mean the same in every process. Only known kinds have any."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, tuple | list):
        return described(type(value)), [described(part) for part in value]
    if isinstance(value, PyTreeDef):
        return described(value.node_data()), [described(child) for child in value.children()]
    if isinstance(value, type | FunctionType) and "<" not in value.__qualname__:
        package = value.__module__.partition(".")[0]
        if package in ("builtins", "jaxnoise", "optax"):
            version = getattr(sys.modules[package], "__version__", None)
            return value.__module__, value.__qualname__, version
    elif isinstance(value, Code) and value.is_fingerprinted:
        pass  # its digest was taken on made-up shapes, and the real ones may take other branches
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
        return described(type(value)), described(fields)
    raise NotOurs


@functools.cache
def _surroundings() -> tuple[object, ...]:
    code = hashlib.sha256(b"\0".join(path.read_bytes() for path in source.FILES)).hexdigest()
    versions = sys.version, jax.__version__, jaxlib.__version__, np.__version__
    return code, versions, platform.machine(), _instruction_sets()


def _instruction_sets() -> str:
    """Machines of a cluster may share a home folder. Where these are not listed, none shares."""
    try:
        with Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as lines:
            return next(line for line in lines if line.startswith(("flags", "Features")))
    except (OSError, StopIteration):
        return platform.node()
