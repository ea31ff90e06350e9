"""`jax.jit` with compiler options of its own. JAX's configuration is left alone."""

import functools
from collections.abc import Callable
from typing import Any

import jax

# The first two cut the time to compile, and loops as simple as ours run as fast.
_COMMON = {
    "xla_llvm_disable_expensive_passes": True,
    "xla_backend_optimization_level": 1,
    # Given sums as well, the matrix library writes out every constant that they broadcast.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
# The CPU options for each kind of program.
KINDS: dict[str, dict[str, Any]] = {
    # XLA's older emitters compile faster still.
    "plain": _COMMON | {"xla_cpu_use_fusion_emitters": False},
    # But they do not vectorise a loop that writes over its input, as one of many usually does.
    "many passes": _COMMON,
    # A pass with several sums is vectorised only if they may be reordered. Nothing else is relaxed.
    "one pass": _COMMON
    | {"xla_cpu_enable_fast_math": True}
    | {f"xla_cpu_fast_math_honor_{x}": True for x in ("nans", "infs", "division", "functions")},
}


@functools.cache
def _options(kind: str) -> dict[str, Any]:
    """Those of the options that this version of XLA knows."""
    options = dict(KINDS[kind]) if jax.default_backend() == "cpu" else {}
    while options:
        try:
            jax.jit(lambda: None).lower().compile(options)
            break
        except RuntimeError as error:
            named = {name for name in options if name in str(error) and "fast_math" not in name}
            options = {k: v for k, v in options.items() if named and k not in named}
    return options


def is_traced(arguments: Any) -> bool:
    """Whether a JAX transformation is at work. Under `jit` even a sum of constants is traced."""
    leaves = [*jax.tree.leaves(arguments), jax.lax.add(0, 0)]
    return any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)


def compiled(
    function: Callable[..., Any], kind: str = "plain", **settings: Any
) -> Callable[..., Any]:
    """`jax.jit`, made on first use, when the backend is known. It must be the outermost one."""

    @functools.cache
    def jitted() -> Any:
        return jax.jit(function, compiler_options=_options(kind), **settings)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return jitted()(*arguments)

    return call
