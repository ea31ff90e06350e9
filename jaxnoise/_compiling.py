"""`jax.jit` with compiler options of its own. JAX's configuration is left alone."""

import functools
from collections.abc import Callable
from typing import Any

import jax

# XLA's older CPU emitters compile in half the time, and simple loops run as fast.
_QUICK = {"xla_cpu_use_fusion_emitters": False, "xla_llvm_disable_expensive_passes": True}


@functools.cache
def _quick_options() -> dict[str, Any]:
    """The options, if this version of XLA knows them."""
    if jax.default_backend() != "cpu":
        return {}
    try:
        jax.jit(lambda: None).lower().compile(_QUICK)  # type: ignore[arg-type]
    except RuntimeError:
        return {}
    return _QUICK


def is_traced(arguments: Any) -> bool:
    """Whether a JAX transformation is at work. Under `jit` even a sum of constants is traced."""
    leaves = [*jax.tree.leaves(arguments), jax.lax.add(0, 0)]
    return any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)


def compiled(
    function: Callable[..., Any], *, quick: bool = True, **settings: Any
) -> Callable[..., Any]:
    """`jax.jit`, made on first use, when the backend is known."""

    @functools.cache
    def jitted() -> Any:
        return jax.jit(function, compiler_options=_quick_options() if quick else None, **settings)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return jitted()(*arguments)

    return call
