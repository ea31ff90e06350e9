"""A batch of lanes, each holding one fit, and the programs that run them side by side.

Every array of a batch has a leading axis over its lanes, unless it is a scalar or is marked.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import jax
import numpy as np

from jaxnoise.core.compiling import Sums, compiled
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import PyTree

T = TypeVar("T")
R = TypeVar("R")

LANES = "lanes"  # the name of the mapped axis


@pytree
class Shared:
    """Marks what is the same in every lane, such as a data set's table. It is never copied."""

    value: PyTree


@pytree
class ByRate:
    """Marks an array of (lanes, rates, ...). What does not depend on one is found once a lane."""

    value: PyTree


def _is_marked(node: object) -> bool:
    return isinstance(node, Shared | ByRate)


def _is_shared(part: object) -> bool:
    return isinstance(part, Shared) or not (isinstance(part, ByRate) or np.ndim(part))  # type: ignore[arg-type]


def _each_part(function: Callable[..., object], tree: PyTree) -> PyTree:
    return jax.tree.map(function, tree, is_leaf=_is_marked)


def unmarked(lanes: T) -> T:
    return _each_part(lambda part: part.value if _is_marked(part) else part, lanes)


def some_lanes(lanes: T, which: int | slice) -> T:
    """A slice of the lanes, or one of them without the leading axis."""
    return _each_part(lambda part: part if _is_shared(part) else np.asarray(part)[which], lanes)


def over_lanes(function: Callable[[T], R], lanes: T) -> R:
    """`vmap` over the lanes, and then over any rates of each, which makes the results `ByRate`."""
    lane_axes = _each_part(lambda part: None if _is_shared(part) else 0, lanes)
    rate_axes = _each_part(lambda part: 0 if isinstance(part, ByRate) else None, lanes)
    by_rate = bool(jax.tree.leaves(rate_axes))
    in_lane = jax.vmap(function, (rate_axes,)) if by_rate else function
    results = jax.vmap(in_lane, (lane_axes,), axis_name=LANES)(unmarked(lanes))
    return jax.tree.map(ByRate, results) if by_rate else results


def lanewise(
    function: Callable[..., R], *, static: Collection[str] = (), sums: Sums = "running"
) -> Callable[..., R]:
    """The compiled program that runs a function of one lane on a batch of them."""

    @functools.wraps(function)
    def on_batch(**arguments: Any) -> R:
        fixed = {name: arguments.pop(name) for name in static}
        return over_lanes(lambda lane: function(**fixed, **lane), arguments)

    return compiled(on_batch, static=static, sums=sums, outermost=True)
