"""Frozen dataclasses that pass through `jit` and `vmap`."""

import dataclasses
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

T = TypeVar("T")
N = TypeVar("N")


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field that selects code rather than holding numbers: a new value compiles again."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def pytree(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass and a pytree.

    JAX rebuilds pytrees around placeholders, so rebuilding skips `__init__` and its checks.
    """
    cls = dataclasses.dataclass(frozen=True)(cls)
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    fixed = [field.name for field in fields if field.metadata.get("static")]
    numeric = [field.name for field in fields if field.name not in fixed]

    def flatten(node: T) -> tuple[list[object], tuple[object, ...]]:
        return [getattr(node, name) for name in numeric], tuple(getattr(node, n) for n in fixed)

    def unflatten(settings: tuple[object, ...], leaves: Iterable[object]) -> T:
        node = object.__new__(cls)
        vars(node).update(zip(fixed + numeric, (*settings, *leaves), strict=True))
        return node

    # Not `register_dataclass`. In JAX 0.10 its structures are equal whatever their classes, so now
    # and then `jit` would answer for one loss with the code that it compiled for another.
    jax.tree_util.register_pytree_node(cls, flatten, unflatten)
    return cls


def replace(node: T, **changes: object) -> T:
    """A copy with other values. Unlike `dataclasses.replace`, it runs no checks."""
    assert all(hasattr(node, name) for name in changes), changes.keys()
    copy = object.__new__(type(node))
    vars(copy).update(vars(node), **changes)
    return copy


def map_nodes(kind: type[N], function: Callable[[N], object], tree: T) -> T:
    """`tree`, with `function` applied to its outermost nodes of this kind."""

    def is_wanted(node: object) -> bool:
        return isinstance(node, kind)

    return jax.tree.map(lambda x: function(x) if is_wanted(x) else x, tree, is_leaf=is_wanted)


def numeric_fields(node: object) -> dict[str, Any]:
    """The fields that are not static, with their values; none, unless it is a dataclass."""
    fields = getattr(node, "__dataclass_fields__", {}).values()
    return {
        f.name: getattr(node, f.name) for f in fields if f.init and not f.metadata.get("static")
    }


def delegated(to: str, *names: str) -> tuple[Any, ...]:
    """Properties for a class body, which read these names from its attribute `to`."""
    return tuple(property(operator.attrgetter(f"{to}.{name}")) for name in names)


def cast(tree: T, dtype: DTypeLike) -> T:
    """The tree with its floats in this precision."""

    def one(leaf: ArrayLike) -> jax.Array:
        leaf = jnp.asarray(leaf)
        return leaf.astype(dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf

    return jax.tree.map(one, tree)


def select(condition: jax.Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over two pytrees of one structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
