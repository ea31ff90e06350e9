"""A user's code, known by what it computes when it is traced.

A function's identity says too little, since a global that it reads may have changed, and too much,
since a new lambda may compute the same thing. Its traced program says exactly enough.
"""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial, PyTreeDef
from jax.typing import ArrayLike

from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import Probe, PyTree, Scalar


def _digest(x64: bool, function: Callable[..., PyTree], *arguments: PyTree) -> str | None:
    """Sixteen hex digits for what `function` does with arguments of these shapes.

    None if tracing cannot tell: the function calls back into Python, reads a traced value, or
    only takes arguments of other shapes.
    """
    with jax.enable_x64(x64):
        try:
            # A new function each time, since JAX would answer for a known one from its cache.
            traced = jax.jit(lambda *given: function(*given)).trace(*arguments)
        except Exception:  # if it fails on the real arguments too, that is the error to show
            return None
        if len(traced.jaxpr.in_avals) > len(jax.tree.leaves(arguments)):
            return None
        if any(isinstance(constant, jax.core.Tracer) for constant in traced.jaxpr.consts):
            return None
        lowered = traced.lower(lowering_platforms=("cpu",))
    program = lowered.as_text()
    # Newer JAX passes a large array that the code reads as an argument, so the text lacks it.
    arrays = getattr(getattr(lowered, "_lowering", None), "const_args", ())
    if "_callback" in program or ("jax.const = true" in program and not arrays):
        return None
    digest = hashlib.sha256(program.encode())
    for array in arrays:
        is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(array) if is_key else array).tobytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Code:
    # A user's code has a digest, or an object of its own where tracing cannot tell. The
    # package's own code is known by its structure.
    identity: str | PyTreeDef | object
    x64: bool
    structure: PyTreeDef = field(compare=False)
    probe: Probe = field(compare=False)

    @property
    def is_ours(self) -> bool:
        return isinstance(self.identity, PyTreeDef)

    @property
    def is_known(self) -> bool:
        return self.is_ours or isinstance(self.identity, str)


@pytree
class Traced:
    """A pytree that holds code. Two share a compiled program if they computed the same when traced.

    Make one at the start of each call, so that the code is taken as it then stands.
    """

    numbers: list[ArrayLike]
    code: Code = static()

    @staticmethod
    def of(tree: PyTree, probe: Probe) -> "Traced":
        """`probe(tree)` calls the code in each way that it will be used. Leaves stay data."""
        numbers, structure = jax.tree.flatten(tree)
        shapes = [np.zeros(np.shape(number), jax.numpy.result_type(number)) for number in numbers]
        x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
        digest = _digest(x64, probe, jax.tree.unflatten(structure, shapes))
        return Traced(numbers, Code(digest or object(), x64, structure, probe))

    @staticmethod
    def of_ours(tree: PyTree, probe: Probe) -> "Traced":
        """The package's own code cannot change between calls, and tracing it would only delay."""
        numbers, structure = jax.tree.flatten(tree)
        x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
        return Traced(numbers, Code(structure, x64, structure, probe))

    @property
    def tree(self) -> PyTree:
        return self.code.structure.unflatten(self.numbers)

    def __call__(self, *arguments: PyTree) -> PyTree:
        return self.tree(*arguments)

    def digest(self) -> str | None:
        """Of the code as it stands now and here, together with its numbers."""
        return _digest(self.code.x64, lambda: self.code.probe(self.tree))


def numeric_defaults(function: Callable[..., object], given: int) -> dict[str, Any]:
    """A function's options: its keywords that default to a number, after the `given` arguments."""
    return {
        p.name: p.default
        for p in list(inspect.signature(function).parameters.values())[given:]
        if p.kind != p.POSITIONAL_ONLY
        and isinstance(p.default, Real)
        and not isinstance(p.default, bool)
    }


def like_default(value: Scalar, default: float | None) -> Scalar:
    """A whole number as an int, where the option's default is one."""
    is_whole = isinstance(default, Integral) and isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else value


def takes_traced(probe: Probe, tree: PyTree) -> bool:
    try:
        jax.eval_shape(lambda: probe(tree))
    except Exception:  # if it fails on plain numbers too, that is the error to show
        return False
    return True


def with_keywords(function: Callable[..., object], given: int, values: dict[str, Any]) -> Partial:
    """A function of `given` arguments, with these values of its options as data."""
    held = function if isinstance(function, Partial) else Partial(function)
    defaults = numeric_defaults(function, given) if values else {}
    values = {key: like_default(value, defaults.get(key)) for key, value in values.items()}
    return Partial(held.func, *held.args, **held.keywords | values)


def traced_partial(function: Partial, probe: Probe) -> Traced:
    """Code that needs a value as a Python number, such as an index, gets its values built in."""

    def on_traced_floats(function: Partial) -> PyTree:
        return probe(jax.tree.map(lambda value: value * jax.numpy.ones(()), function))

    if jax.tree.leaves(function) and not takes_traced(on_traced_floats, function):
        function = Partial(function)  # which hides the inner one's values from JAX
    return Traced.of(function, probe)


def _is_code(node: object) -> bool:
    return isinstance(node, Traced)


def may_read_tracers(tree: PyTree) -> bool:
    """Whether a pytree holds code that tracing could not identify."""
    nodes = jax.tree.leaves(tree, is_leaf=_is_code)
    return any(_is_code(node) and not node.code.is_known for node in nodes)


def with_digests(tree: PyTree) -> PyTree:
    """A pytree with its code replaced by digests. None if it has none, or tracing cannot tell."""
    leaves, structure = jax.tree.flatten(tree, is_leaf=_is_code)
    digests = {at: leaf.digest() for at, leaf in enumerate(leaves) if _is_code(leaf)}
    if not digests or None in digests.values():
        return None
    return jax.tree.unflatten(structure, [digests.get(at, leaf) for at, leaf in enumerate(leaves)])
