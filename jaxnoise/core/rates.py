"""A noise's rates, and transition matrices: T[i, j] = P(observed class j | true class i)."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement, array_module, concrete, within
from jaxnoise.core.labels import BINARY, Labels
from jaxnoise.core.names import listing
from jaxnoise.core.types import EitherArray

ROW_SUM_TOLERANCE = 1e-4
# The size of an entry of T⁻¹ at which T counts as singular, allowing for the rounding of a mean.
SINGULAR = 1e5


class NoiseRates(NamedTuple):
    """What a model that corrects for a noise knows of it."""

    transition: Array  # (K, K). Of two classes, -1 comes first.
    features: Array  # (features,): the rate at which each changes sign, independently of the rest

    def times(self, factor: ArrayLike) -> "NoiseRates":
        """These rates multiplied by `factor`, as far as each stays a probability."""
        stays = jnp.eye(len(self.transition), dtype=self.transition.dtype)
        flips = factor * self.transition * (1 - stays)
        flips /= jnp.maximum(flips.sum(1, keepdims=True), 1)
        transition = flips + stays * jnp.maximum(1 - flips.sum(1, keepdims=True), 0)
        return NoiseRates(transition, jnp.minimum(factor * self.features, 1))


def flip_rates(transition: EitherArray) -> tuple[Any, Any]:
    """The rates `pos`, at which +1 flips, and `neg`, at which -1 does, of a 2 x 2 matrix."""
    rates = BINARY.named_rates(transition)
    return rates["pos"], rates["neg"]


def two_class_transition(pos: ArrayLike, neg: ArrayLike) -> Any:
    xp = array_module((pos, neg))
    pos, neg = (xp.reshape(1.0 * xp.asarray(rate), ()) for rate in (pos, neg))
    return xp.array([[1 - neg, neg], [pos, 1 - pos]])


def mean_transition(chances: Array, truth: EitherArray, weights: Array) -> Array:
    """Each true class's mean `chances` of being observed as each. Both are (classes, rows).

    A class that no row has takes the overall rate, so that uniform noise stays uniform.
    """
    # The weights go with the chances, so that a batch of lanes shares the other factor.
    weighted = chances * weights[None, :].astype(chances.dtype)
    counts = jnp.matmul(weighted, truth.T.astype(chances.dtype), precision="highest").T
    totals, stays = counts.sum(1, keepdims=True), np.eye(len(counts), dtype=bool)
    rate = jnp.where(stays, 0, counts).sum() / jnp.where(totals.any(), totals.sum(), 1)
    uniform = jnp.where(stays, 1 - rate, rate / (len(counts) - 1))
    return jnp.where(totals > 0, counts / jnp.where(totals > 0, totals, 1), uniform)


@jax.custom_jvp
def inverse_of(matrix: Array) -> Array:
    """One at a time under `vmap`, since a batch can deadlock jaxlib's LAPACK calls on a CPU."""
    if len(matrix) == 2:
        (a, b), (c, d) = matrix
        return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)
    return sequential_vmap(jnp.linalg.inv)(matrix)


@inverse_of.defjvp
def _inverse_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    inverse = inverse_of(*primals)
    return inverse, -jnp.linalg.multi_dot([inverse, *tangents, inverse], precision="highest")


def transition_requirements(matrix: EitherArray) -> Iterator[Requirement]:
    yield within("Each entry of a transition matrix", matrix, 0, 1)
    rows, columns = (abs(matrix.sum(axis) - 1) > ROW_SUM_TOLERANCE for axis in (1, 0))

    def message() -> str:
        hint = "" if columns.any() else " Its columns do: transpose it, as rows are true classes."
        return (
            f"Each row of a transition matrix must sum to 1, but row {rows.argmax()}, counting "
            f"from 0, sums to {matrix[rows.argmax()].sum():g}.{hint}"
        )

    yield Requirement(~rows.any(), message)


class NamedMatrix(NamedTuple):
    """A transition matrix as a user gave it, with the names of its classes if it has any."""

    numbers: Any
    names: tuple[Hashable, ...] | None

    @classmethod
    def of(cls, given: Any, names: Sequence[Hashable] | None = None) -> Self:
        """The matrix in nested lists, an array, a DataFrame, or text's flat numbers."""
        if hasattr(given, "columns"):
            given, names = _from_frame(given, names)
        elif isinstance(given, tuple) and all(isinstance(entry, float) for entry in given):
            size = math.isqrt(len(given))
            given = np.reshape(given, (size if size**2 == len(given) else 1, -1))
        _check_square(given)
        numbers = concrete(given)
        if numbers is not None and numbers.dtype.kind not in "biuf":
            raise ValueError(f"A transition matrix must be numeric, not {given!r}.")
        matrix = jnp.asarray(given) if numbers is None else numbers.astype(float)
        if names is not None and not len(names) == len(set(names)) == len(matrix):
            raise ValueError(
                f"A transition matrix of {len(matrix)} rows needs as many different labels, "
                f"not {_listed(names)}."
            )
        return cls(matrix, None if names is None else tuple(names))

    def in_order_of(self, classes: Labels) -> Any:
        """The matrix in the classes' order. Its names are matched to theirs, or to their codes."""
        matrix = self.numbers
        if self.names is not None:
            if order := _positions(classes.names or classes.codes.tolist(), self.names):
                matrix = matrix[np.ix_(order, order)]
            elif classes.names:
                raise ValueError(
                    f"The transition matrix is for the classes {_listed(self.names)}, "
                    f"but the data has {_listed(classes.names)}."
                )
        if len(matrix) != classes.count:
            raise ValueError(
                f"The transition matrix is for {len(matrix)} classes, "
                f"but the labels have {classes.count}."
            )
        return matrix


def _check_square(matrix: Any) -> None:
    try:
        shape = np.shape(matrix) if hasattr(matrix, "shape") else np.shape(np.array(matrix, object))
    except ValueError:
        shape = ()
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 2:
        found = f"has shape {shape}" if len(shape) == 2 else "is not a table of equal rows"
        raise ValueError(
            f"A transition matrix must be square, with a row for each class, but this one {found}."
        )


def _from_frame(frame: Any, names: Sequence[Hashable] | None) -> tuple[np.ndarray, Any]:
    """Rows go by the index, unless it only counts them and names no column."""
    columns, index = list(frame.columns), list(frame.index)
    order = _positions(columns, index)
    if order is None and index != list(range(len(index))) and len(index) == len(columns):
        raise ValueError(
            f"The transition matrix has the rows {_listed(index)}, "
            f"but the columns {_listed(columns)}."
        )
    return frame.to_numpy()[order or slice(None)], columns if names is None else names


def _positions(wanted: Sequence[object], names: Sequence[object]) -> list[int] | None:
    """Where each of `wanted` is among the same `names`, however they are typed, or else None."""
    for spell in (str, _loosely):
        place = {spell(name): position for position, name in enumerate(names)}
        order = [place.get(spell(name), -1) for name in wanted]
        if sorted(order) == list(range(len(names))):
            return order
    return None


def _loosely(name: object) -> str:
    try:
        return str(float(str(name)))
    except ValueError:
        return " ".join(str(name).casefold().split())


def _listed(names: Sequence[object]) -> str:
    return listing(map(str, names), 30)
