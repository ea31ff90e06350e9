"""`jax.jit` with compiler options of its own. JAX's configuration is left alone."""

import functools
from collections.abc import Callable
from typing import Any

import jax

_OLD_EMITTERS = "xla_cpu_use_fusion_emitters"
_CPU_OPTIONS: dict[str, Any] = {
    # These three halve the time to compile, and loops as simple as ours run as fast.
    _OLD_EMITTERS: False,
    "xla_llvm_disable_expensive_passes": True,
    "xla_backend_optimization_level": 1,
    # Given sums as well, the matrix library writes out every constant that they broadcast.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}


@functools.cache
def _options() -> dict[str, Any]:
    """Those of the options that this version of XLA knows."""
    options = dict(_CPU_OPTIONS) if jax.default_backend() == "cpu" else {}
    while options:
        try:
            jax.jit(lambda: None).lower().compile(options)
            break
        except RuntimeError as error:
            named = {name for name in options if name in str(error)}
            options = {k: v for k, v in options.items() if named and k not in named}
    return options


def is_traced(arguments: Any) -> bool:
    """Whether a JAX transformation is at work. Under `jit` even a sum of constants is traced."""
    leaves = [*jax.tree.leaves(arguments), jax.lax.add(0, 0)]
    return any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)


def compiled(
    function: Callable[..., Any], *, old_emitters: bool = True, **settings: Any
) -> Callable[..., Any]:
    """`jax.jit`, made on first use, when the backend is known. It must be the outermost one.

    The old emitters do not vectorise a loop that XLA lets write over its own input. Among many
    passes over the rows one usually does, so there they are better left off.
    """

    @functools.cache
    def jitted() -> Any:
        options = {k: v for k, v in _options().items() if old_emitters or k != _OLD_EMITTERS}
        return jax.jit(function, compiler_options=options, **settings)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return jitted()(*arguments)

    return call
