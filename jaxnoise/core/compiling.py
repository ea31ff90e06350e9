"""`jax.jit` with compiler options of its own, whose programs are kept in memory and on disk."""

import functools
import inspect
import operator
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from typing import Any, Literal, TypeVar

import jax
import numpy as np
from jax.stages import Compiled, Lowered
from jax.tree_util import PyTreeDef

from jaxnoise.core import collector, idle
from jaxnoise.core.checks import is_traced
from jaxnoise.core.executables import executable
from jaxnoise.core.types import PyTree
from jaxnoise.core.user_function import functions_in

R = TypeVar("R")

# How a program adds up its rows. Running sums are quicker, but too rough for float32.
# A pass with several sums is vectorised only if they may be reordered.
Sums = Literal["pairwise", "running", "reordered"]

_Options = dict[str, Any]
_Run = Callable[..., PyTree]  # of the structure of a call's arguments, and then their arrays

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
_SUMS: dict[Sums, _Options] = {
    "pairwise": {},
    "running": {"xla_disable_hlo_passes": "tree_reduction_rewriter"},
    "reordered": _REORDERING,
}


@functools.cache
def _known_options(sums: Sums) -> _Options:
    """The compiler's options for such sums, less any that this version of XLA lacks."""
    options = _CPU_OPTIONS | _SUMS[sums]
    while options and jax.default_backend() == "cpu":
        try:
            jax.jit(lambda: None).lower().compile(options)
            return options
        except RuntimeError as error:
            named = {name for name in options if name in str(error) and name not in _REORDERING}
            options = {k: v for k, v in options.items() if named and k not in named}
    return {}


def _options(sums: Sums) -> _Options:
    in_float32 = not jax.config.values["jax_enable_x64"]
    return _known_options("pairwise" if sums == "running" and in_float32 else sums)


class _Program:
    """Built by its first call, for which other threads wait instead of building it too."""

    def __init__(self, build: Callable[[], _Run]) -> None:
        self._build: Callable[[], _Run] | None = build
        self._building = threading.Lock()

    def __call__(self, structure: PyTreeDef, arrays: list[Any]) -> PyTree:
        with self._building:
            if self._build is not None:
                with collector.paused():
                    run = self._build()
                result = run(structure, *arrays)  # under `jit` it is this that compiles
                self._run, self._build = run, None
                return result
        return self._run(structure, *arrays)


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

    def keep_at_least(self, count: int) -> None:
        """Keep this many programs in memory, so that a study's do not push each other out."""
        self._capacity = max(self._capacity, count)


programs = _RecentPrograms(48)


def compiled(
    function: Callable[..., R],
    *,
    static: Collection[str] = (),
    sums: Sums = "pairwise",
    outermost: bool = False,
) -> Callable[..., R]:
    """`jax.jit(function, static_argnames=static)`.

    An `outermost` function is never called under a transformation, which saves looking for one.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*positional: object, **named: object) -> R:
        arguments = signature.bind(*positional, **named).arguments
        fixed = {name: arguments.pop(name) for name in static}
        arrays, structure = jax.tree.flatten(arguments)
        # Only the outermost program may have options.
        nested = not outermost and _may_be_traced(arrays, arguments)
        settings = jax.config.values
        device = None if nested else _sole_cpu(arrays, settings)
        types, configuration = tuple(map(_type_of, arrays)), _affecting_programs(settings)

        def build() -> _Run:
            def run(structure: PyTreeDef, *arrays: object) -> R:
                return function(**fixed, **jax.tree.unflatten(structure, arrays))

            run.__name__ = function.__name__
            if device is None:
                # The structure comes with each call. One that was kept might hold older code.
                options = None if nested else _options(sums) or None
                return jax.jit(run, static_argnums=0, compiler_options=options)

            def lower(name: str) -> Lowered:
                run.__name__ = name
                return jax.jit(run, static_argnums=0).lower(structure, *map(_blank, arrays))

            program = executable(
                name=function.__name__,
                call=(function, tuple(fixed.values()), structure),
                settings=(sums, types, configuration),
                lower=lower,
                compile_=functools.partial(_compile, sums=sums),
                device=device,
            )
            return lambda _, *arrays: program(*arrays)

        code = function, sums, nested, tuple(fixed.values()), structure
        key = code, types, device, configuration
        return programs.get(key, lambda: _Program(build))(structure, arrays)

    return call


def _compile(lowered: Lowered, sums: Sums) -> Compiled:
    with idle.while_compiling():
        return lowered.compile(_options(sums) or None)


def _may_be_traced(arrays: list[object], arguments: PyTree) -> bool:
    """Whether a JAX transformation is at work. Under `jit` even placing a constant is traced."""
    unknown_code = any(function.code.may_read_tracers for function in functions_in(arguments))
    return unknown_code or is_traced((arrays, jax.device_put(0)))


def _sole_cpu(arrays: list[object], settings: dict[str, Any]) -> jax.Device | None:
    """The default device, if it is a CPU that holds all the arrays. `jit` serves other calls."""
    device = settings["jax_default_device"] or jax.local_devices()[0]
    if getattr(device, "platform", None) != "cpu" or any(settings[name] for name in _DEBUGGING):
        return None
    placed = all(array.devices() == {device} for array in arrays if isinstance(array, jax.Array))
    return device if placed and jax.sharding.get_abstract_mesh().empty else None


def _type_of(array: object) -> tuple[object, ...]:
    if isinstance(array, np.ndarray | np.generic):  # most are, and `typeof` is slow
        return array.shape, array.dtype, False
    found = jax.typeof(array)
    return found.shape, found.dtype, found.weak_type


def _blank(array: object) -> jax.ShapeDtypeStruct:
    """An array's shape and type. Its placement would bind the results of every later call."""
    found = jax.typeof(array)
    return jax.ShapeDtypeStruct(found.shape, found.dtype, weak_type=found.weak_type)


_DEBUGGING = ("jax_disable_jit", "jax_debug_nans", "jax_debug_infs")  # which only `jit` heeds
# Picks those of JAX's settings that may change a program, such as `jax_enable_x64`.
_affecting_programs = operator.itemgetter(
    *(name for name in sorted(jax.config.values) if not re.search("cache|_log|default_dev", name))
)
