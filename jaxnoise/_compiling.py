"""`jax.jit` with compiler options of its own, and a bound on how many programs stay in memory."""

import functools
import inspect
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from typing import Any, Literal, TypeVar

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from jaxnoise._tracing import may_read_tracers
from jaxnoise._types import PyTree

R = TypeVar("R")

# How a program adds up its rows. Running sums compile sooner, but are too rough for float32.
# A pass with several sums is vectorised only if they may be reordered.
Sums = Literal["pairwise", "running", "reordered"]

_Options = dict[str, Any]

_CPU_OPTIONS: _Options = {
    # These three cut the time to compile, and loops as simple as ours run as fast.
    "xla_llvm_disable_expensive_passes": True,
    "xla_backend_optimization_level": 1,
    "xla_cpu_use_fusion_emitters": False,
    # Given sums as well, the matrix library writes out every constant that they broadcast.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
_REORDERING = {"xla_cpu_enable_fast_math": True} | {
    f"xla_cpu_fast_math_honor_{what}": True for what in ("nans", "infs", "division", "functions")
}
_UNOPTIMISED: _Options = {"xla_backend_optimization_level": 0}
_SUMS: dict[Sums, _Options] = {
    "pairwise": {},
    "running": {"xla_disable_hlo_passes": "tree_reduction_rewriter"},
    "reordered": _REORDERING,
}


@functools.cache
def _options(sums: Sums, hasty: bool = False) -> _Options:
    """Those of the options that this version of XLA knows."""
    options = _CPU_OPTIONS | _SUMS[sums] | (_UNOPTIMISED if hasty else {})
    while options and jax.default_backend() == "cpu":
        try:
            jax.jit(lambda: None).lower().compile(options)
            return options
        except RuntimeError as error:
            named = {name for name in options if name in str(error) and name not in _REORDERING}
            options = {k: v for k, v in options.items() if named and k not in named}
    return {}


class _Program:
    """Compiled by its first call, for which other threads wait instead of compiling it too."""

    def __init__(self, function: Callable[..., PyTree], options: _Options) -> None:
        self._jitted = jax.jit(function, static_argnums=0, compiler_options=options or None)
        self._compiling, self._compiled = threading.Lock(), False

    def __call__(self, *arrays: PyTree) -> PyTree:
        with self._compiling:
            if not self._compiled:
                result, self._compiled = self._jitted(*arrays), True
                return result
        return self._jitted(*arrays)


class _RecentPrograms:
    """A program takes megabytes, and JAX would keep thousands."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._lock = capacity, threading.Lock()
        self._programs: OrderedDict[Hashable, _Program] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], _Program]) -> _Program:
        with self._lock:
            program = self._programs[key] = self._programs.get(key) or make()
            self._programs.move_to_end(key)
            while len(self._programs) > self._capacity:
                self._programs.popitem(last=False)
            return program

    def make_room(self, count: int) -> None:
        """For a study that goes round this many programs, which must not push each other out."""
        self._capacity = max(self._capacity, count)


programs = _RecentPrograms(32)


def compiled(
    function: Callable[..., R],
    *,
    static: Collection[str] = (),
    sums: Sums = "pairwise",
    hasty: bool = False,
) -> Callable[..., R]:
    """`jax.jit(function, static_argnames=static)`.

    A `hasty` program compiles in half the time, and takes three times as long to run.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*positional: object, **named: object) -> R:
        arguments = signature.bind(*positional, **named).arguments
        fixed = {name: arguments.pop(name) for name in static}
        arrays, structure = jax.tree.flatten(arguments)
        # Only the outermost program may have options.
        nested = _is_traced(arrays) or may_read_tracers(arguments)

        def make() -> _Program:
            # The structure comes with each call. One that was kept might hold an older function.
            def run(structure: PyTreeDef, *arrays: object) -> R:
                return function(**fixed, **jax.tree.unflatten(structure, arrays))

            run.__name__ = function.__name__
            return _Program(run, {} if nested else _options(sums, hasty))

        shapes = tuple(map(np.shape, arrays))
        key = (function, sums, hasty, nested, tuple(fixed.values()), structure, shapes)
        return programs.get(key, make)(structure, *arrays)

    return call


def _is_traced(arrays: list[object]) -> bool:
    """Whether a JAX transformation is at work. Under `jit` even a sum of constants is traced."""
    return any(isinstance(array, jax.core.Tracer) for array in (*arrays, jax.lax.add(0, 0)))
