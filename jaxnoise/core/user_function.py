"""A user's function, its options, and a fingerprint of what it computes.

A function's identity says too little, since a global that it reads may have changed, and too much,
since a new lambda may compute the same thing. Its traced program says exactly enough.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef

from jaxnoise.core.checks import check_range, check_single
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.storing import Storable
from jaxnoise.core.types import PyTree, Scalar

# Calls a function in each way that it will be used, on made-up arguments.
Probe = Callable[["UserFunction"], PyTree]


@dataclass(frozen=True)
class Code:
    """The part of a function that is not numbers. Equal ones share a compiled program."""

    # The structure itself until it is fingerprinted. Then a digest of the traced program, or an
    # object equal to no other where tracing cannot tell.
    identity: object
    structure: PyTreeDef = field(compare=False)
    probe: Probe | None = field(default=None, compare=False)
    x64: bool = False

    @property
    def is_fingerprinted(self) -> bool:
        return self.probe is not None

    @property
    def may_read_tracers(self) -> bool:
        return self.is_fingerprinted and not isinstance(self.identity, str)


@pytree
class _Opaque:
    """Makes a pytree of a function that is none, and so holds no numbers."""

    function: Callable[..., Any] = static()


@pytree
class UserFunction(Storable):
    """A callable as a pytree. Its options, and any arrays that it holds as a pytree, are data."""

    numbers: list[Any]
    options: dict[str, Scalar]  # those that were set; the others keep the function's defaults
    code: Code = static()
    arguments: int = static()  # how many it is given by position
    method: str = static("")  # of an object, to call in its place

    @classmethod
    def of(cls, function: Any, arguments: int, method: str = "") -> Self:
        is_pytree = not jax.tree_util.all_leaves([function])
        numbers, structure = jax.tree.flatten(function if is_pytree else _Opaque(function))
        return cls(
            numbers=numbers,
            options={},
            code=Code(structure, structure),
            arguments=arguments,
            method=method,
        )

    @property
    def given(self) -> Any:
        """The function or the object, as the user gave it."""
        tree = self.code.structure.unflatten(self.numbers)
        return tree.function if isinstance(tree, _Opaque) else tree

    @property
    def _callable(self) -> Callable[..., Any]:
        return getattr(self.given, self.method) if self.method else self.given

    def __call__(self, *arguments: PyTree, **keywords: PyTree) -> PyTree:
        """Arguments beyond those that it takes are left out."""
        return self._callable(*arguments[: self.arguments], **self.options, **keywords)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self._callable).parameters.values())

    @property
    def defaults(self) -> dict[str, Any]:
        """What may be set: its keywords that default to a number."""
        return {
            p.name: p.default
            for p in self.parameters[self.arguments :]
            if p.kind != p.POSITIONAL_ONLY
            and isinstance(p.default, Real)
            and not isinstance(p.default, bool)
        }

    def with_options(self, **values: Scalar) -> Self:
        check_single(**values)
        for name, value in values.items():
            check_range(name, value, -np.inf)
        typed = {name: _like(self.defaults.get(name), value) for name, value in values.items()}
        return replace(self, options=self.options | typed)

    def fingerprinted(self, probe: Probe) -> "UserFunction":
        """This function, keyed by what it computes now. Take it afresh as each call starts."""
        if self.code.is_fingerprinted:
            return self
        function, x64 = self._with_options_as_data(probe), bool(jax.config.values["jax_enable_x64"])
        blank = jax.tree.map(lambda x: np.zeros(np.shape(x), jnp.result_type(x)), function)
        digest = _digest(x64, probe, blank)
        return replace(
            function,
            code=Code(
                identity=digest or object(), structure=function.code.structure, probe=probe, x64=x64
            ),
        )

    def _with_options_as_data(self, probe: Probe) -> "UserFunction":
        """Code that needs an option as a Python number, as `range` does, has its value built in."""
        if not (defaults := self.defaults):
            return self
        free = replace(self, options={k: 1.0 * v for k, v in (defaults | self.options).items()})
        try:
            jax.eval_shape(probe, free)
        except Exception:  # if it fails on plain numbers too, that is the error to show
            fixed = functools.partial(self._callable, **self.options)
            return UserFunction.of(fixed, self.arguments)
        return free

    def digest(self) -> str | None:
        """A digest of the code as it stands now and in this process, and of its numbers."""
        probe = self.code.probe
        return probe and _digest(self.code.x64, lambda: probe(self))


def required_arguments(function: Callable[..., object]) -> int:
    """How many arguments a function must be given by position."""
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _like(default: float | None, value: Scalar) -> Scalar:
    """A whole number as an int, where the option's default is one."""
    is_whole = isinstance(default, Integral) and isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else value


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


def _is_function(node: object) -> bool:
    return isinstance(node, UserFunction)


def functions_in(tree: PyTree) -> list[UserFunction]:
    return list(filter(_is_function, jax.tree.leaves(tree, is_leaf=_is_function)))


def with_digests(tree: PyTree) -> PyTree:
    """A pytree with its functions replaced by digests. None if it has none, or one lacks any."""
    known = [function for function in functions_in(tree) if function.code.is_fingerprinted]
    digests = {id(function): function.digest() for function in known}
    if not digests or None in digests.values():
        return None
    return jax.tree.map(lambda node: digests.get(id(node), node), tree, is_leaf=_is_function)
