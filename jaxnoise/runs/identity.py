"""Digests of code and of objects in memory, the same in every process.

A trace is the surer one, but holds for one version of JAX only. `digest` serves across versions,
for a record without traces, and for whatever cannot be traced. A new minor version of Python
changes a digest, and it can miss an edit in another module.
"""

import contextlib
import dataclasses
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise.core.storing import Storable
from jaxnoise.migrations.pickles import stored

_MAX_DEPTH = 40
_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)


def qualified_name(thing: object) -> str:
    """The name of a function or class, or of an object's class."""
    if isinstance(thing, Storable) and (plain := stored(thing)):
        return f"jaxnoise.{plain[0]}"
    if not isinstance(name := getattr(thing, "__qualname__", None), str):
        return qualified_name(type(thing))
    return f"{getattr(thing, '__module__', None) or 'builtins'}.{name}"


def digest(thing: object) -> str:
    """Sixteen hex digits that follow an object's content, and never its address.

    A function counts by its instructions, defaults, closure and the globals that it reads, so
    comments and line numbers play no part. An installed library's code counts by name alone.
    """
    # Each object is kept beside its digest, so that its id is not given to another.
    seen: dict[int, tuple[object, str]] = {}

    def visit(node: object, depth: int) -> str:
        if type(node) in _ATOMS:
            return repr(node)
        if id(node) not in seen:
            seen[id(node)] = node, "cycle"
            parts = _content(node) if depth < _MAX_DEPTH else ()
            text = ",".join(visit(part, depth + 1) for part in parts)
            seen[id(node)] = node, _hash(text.encode())
        return seen[id(node)][1]

    return _hash(visit(thing, 0).encode())[:16]


def traces(code: Mapping[str, Sequence[object]]) -> dict[str, list[str]]:
    """A digest of what each item of a plan's `code` computes; empty where tracing cannot tell."""
    from jaxnoise.core.user_function import with_digests  # an output folder alone needs no JAX

    found = {
        key: ["" if known is None else digest(known) for known in map(with_digests, items)]
        for key, items in code.items()
    }
    return {key: digests for key, digests in found.items() if any(digests)}


def classifier_versions(code: Iterable[Any]) -> dict[str, str]:
    """Of the installed packages that these scikit-learn classifiers and their parts come from."""
    wholes = [one for one in code if hasattr(one, "get_params")]
    parts = [part for one in wholes for part in one.get_params().values()]
    classes = (type(one) for one in wholes + parts if hasattr(one, "get_params"))
    packages = {base.__module__.partition(".")[0] for cls in classes for base in cls.__mro__}
    return {
        name: str(version)
        for name in sorted(filter(_is_library, packages))
        if (version := getattr(sys.modules.get(name), "__version__", None))
    }


def _hash(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def _content(node: object) -> Iterator[object]:
    """The things that make `node` what it is."""
    if isinstance(node, types.ModuleType):
        yield node.__name__
    elif isinstance(node, types.CodeType):
        yield from (node.co_code, node.co_names, node.co_consts)
    elif isinstance(node, types.MethodType):
        yield from (node.__func__, node.__self__)
    elif isinstance(node, type):
        yield from _class(node)
    elif isinstance(node, types.FunctionType):
        yield from _function(node)
    elif callable(node) and hasattr(node, "__wrapped__"):
        yield node.__wrapped__
    elif isinstance(node, types.BuiltinFunctionType | np.ufunc):
        yield node.__name__
    elif isinstance(node, Storable) and (plain := stored(node)):
        yield plain
    else:
        yield type(node)
        yield from _state(node)


def _class(cls: type) -> Iterator[object]:
    yield qualified_name(cls)
    for base in cls.__mro__:
        if not _is_library(base.__module__):
            for name, member in vars(base).items():
                if name == "__call__" or not name.startswith(("__", "_abc")):
                    yield from (name, member.fget if isinstance(member, property) else member)


def _function(function: types.FunctionType) -> Iterator[object]:
    yield qualified_name(function)
    library = _is_library(function.__globals__.get("__name__", ""))
    if library and _is_library(function.__module__) and "<" not in function.__qualname__:
        return
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that is not yet assigned
            yield cell.cell_contents
    if library:
        return
    yield function.__code__
    names = list(_names(function.__code__))
    for value in (function.__globals__.get(name) for name in names):
        yield value
        if isinstance(value, types.ModuleType) and not _is_library(value.__name__):
            yield [vars(value).get(name) for name in names]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _state(node: object) -> Iterator[object]:
    if isinstance(node, list | tuple):
        yield from node
    elif isinstance(node, set | frozenset):
        yield from sorted(map(digest, node))
    elif isinstance(node, Mapping):
        yield from node.items()
    elif isinstance(node, pd.DataFrame):
        yield from ((name, np.asarray(column)) for name, column in node.items())
    elif hasattr(node, "__array__"):
        yield from _array(node)
    elif hasattr(node, "get_params"):
        yield node.get_params(deep=False)
    elif dataclasses.is_dataclass(node):
        yield {field.name: getattr(node, field.name, None) for field in dataclasses.fields(node)}
    else:
        # What pickle would save. An object that cannot be saved counts by its attributes.
        try:
            saved: object = node.__reduce_ex__(2)
        except Exception:
            saved = getattr(node, "__dict__", None)
        yield saved


def _array(node: Any) -> Iterator[object]:
    if str(getattr(node, "dtype", "")).startswith("key<"):
        import jax

        node = jax.random.key_data(node)
    array = np.asarray(node)
    yield from (array.shape, array.dtype.str)
    flat = array.ravel()
    yield flat.tolist() if array.dtype.hasobject else _hash(flat.view(np.uint8).data)


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package == "jaxnoise" or package in sys.stdlib_module_names:
        return True
    file = inspect.getattr_static(sys.modules.get(package), "__file__", None)
    if package == "__main__" or not file:
        return False
    path = Path(file)
    return "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("purelib"))
