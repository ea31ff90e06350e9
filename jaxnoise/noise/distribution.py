"""The exact distribution of noisy rows, and the lattice on which variables change alone.

A distribution is `points`, (k, n), with `weights`, (k, 2): the probability of each point with the
label -1 and with the label +1. With K classes, `weights` has a column for each.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

MAX_POINTS = 2**22

# The columns of each variable that changes on its own: one ±1 column, or several one-hot ones.
Variables = tuple[tuple[int, ...], ...]


class Moments(NamedTuple):
    """The moments of z = (x, 1), which are all that squared loss needs of a distribution."""

    second: Array  # E[z·zᵀ]
    cross: Array  # E[y·z]


class Distribution(NamedTuple):
    points: Array  # (k, n)
    weights: Array  # (k, classes): the probability of each point with each label
    sd: Array | None = None  # (n,): the deviation of normal noise around every point


class Centres(NamedTuple):
    """A distribution to second order: points, and how the noisy rows scatter around them."""

    points: Array
    weights: Array
    scatter: Array | None = None  # (n, n): Σ weight·covariance

    def moments(self) -> Moments:
        z = jnp.pad(self.points, ((0, 0), (0, 1)), constant_values=1)
        negative, positive = self.weights.T
        second = jnp.matmul(z.T, (negative + positive)[:, None] * z, precision="highest")
        if self.scatter is not None:
            second += jnp.pad(self.scatter, (0, 1))
        return Moments(second, jnp.matmul(positive - negative, z, precision="highest"))


class FeatureErrors(NamedTuple):
    """What a noise does to the features, in this order. None stands for nothing.

    Each array is (features,). A ±1 column that is +1 becomes -1 at the rate `off`, and one that is
    -1 becomes +1 at the rate `on`. They differ for the one-hot columns of a categorical variable.
    """

    off: Array | None = None
    on: Array | None = None
    negation: Array | None = None  # one number: the chance that a whole row changes sign
    sd: Array | None = None  # of additive normal noise

    @property
    def are_any(self) -> bool:
        return any(part is not None for part in self)

    def times(self, factor: ArrayLike) -> "FeatureErrors":
        return jax.tree.map(lambda rates: factor * rates, self)

    def then(self, later: "FeatureErrors") -> "FeatureErrors":
        """The errors of both noises together."""
        both = FeatureErrors(*(b if a is None else a for a, b in zip(self, later, strict=True)))
        if not (self.off is None or self.on is None or later.off is None or later.on is None):
            both = both._replace(
                off=self.off * (1 - later.on) + (1 - self.off) * later.off,
                on=self.on * (1 - later.off) + (1 - self.on) * later.on,
            )
        if self.negation is not None and later.negation is not None:
            a, b = self.negation, later.negation
            both = both._replace(negation=a + b - 2 * a * b)
        if self.sd is not None and later.sd is not None:
            both = both._replace(sd=jnp.hypot(self.sd, later.sd))
        return both

    def sign_flips(self, features: int) -> Array:
        """The rate at which each feature changes sign, independently of the others."""
        return (
            jnp.zeros(features) if self.off is None else jnp.where(self.on == self.off, self.off, 0)
        )

    def distribution(self, clean: Distribution, variables: Variables) -> Distribution:
        dtype = clean.points.dtype
        if self.off is not None:
            clean = lattice(clean, self.off.astype(dtype), variables)
        sd = None if self.sd is None else self.sd.astype(dtype)
        return Distribution(*self._negated(clean.points, clean.weights), sd)

    def centres(self, clean: Distribution, variables: Variables) -> Centres:
        """Each row's mean and the scatter around it, without listing the lattice."""
        dtype, scatter = clean.points.dtype, None
        points, weights, _ = clean
        if self.off is not None:
            points, weights, scatter = lattice_centres(clean, self.off.astype(dtype), variables)
        if self.sd is not None:
            normal = clean.weights.sum() * jnp.diag(self.sd.astype(dtype) ** 2)
            scatter = normal if scatter is None else scatter + normal
        return Centres(*self._negated(points, weights), scatter)

    def _negated(self, points: Array, weights: Array) -> tuple[Array, Array]:
        if self.negation is None:
            return points, weights
        p = jnp.asarray(self.negation, weights.dtype)
        return jnp.vstack([points, -points]), jnp.vstack([(1 - p) * weights, p * weights])


def lattice_size(rows: int, features: int, variables: Variables) -> int:
    size = math.prod(max(2, len(columns)) for columns in variables)
    return size if sum(map(len, variables)) == features else size * rows


def check_size(rows: int, features: int, variables: Variables) -> None:
    """Refuse a lattice that has too many points to list."""
    size = lattice_size(rows, features, variables)
    if variables and size > MAX_POINTS:
        raise ValueError(
            f"Noise on {len(variables)} separate features gives about 2^{math.log2(size):.0f} "
            f"points, and the limit is 2^{math.log2(MAX_POINTS):.0f}. Use squared loss, which is "
            "exact at any size, or estimate the risk with a sweep."
        )


def lattice(clean: Distribution, rates: Array, variables: Variables) -> Distribution:
    """The distribution when each variable moves to another of its levels at its columns' rate.

    The weights lie on a lattice with an axis for each variable, and are mixed along each in turn.
    On the cube that costs O(n·2ⁿ). Columns that never change add an axis over the rows.
    """
    if not variables:
        return clean
    points, weights, _ = clean
    (rows, features), classes = points.shape, weights.shape[1]
    sizes = [max(2, len(columns)) for columns in variables]
    # Column j is +1 where (index // stride) % size == level.
    stride, size, level = np.ones((3, features), np.int32)
    changes = np.zeros(features, bool)
    for axis, columns in enumerate(variables):
        for position, j in enumerate(columns):
            stride[j], size[j], changes[j] = math.prod(sizes[axis + 1 :]), sizes[axis], True
            level[j] = position if len(columns) > 1 else 1
    cells, copies = math.prod(sizes), 1 if changes.all() else rows
    index = jnp.where(points > 0, (stride * level * changes)[None, :], 0).sum(1)
    mixed = jnp.zeros((cells, copies, classes), weights.dtype)
    mixed = mixed.at[index, np.arange(rows) % copies].add(weights)
    for columns, levels in zip(variables, sizes, strict=True):
        p = rates[columns[0]]
        channel = jnp.where(np.eye(levels, dtype=bool), 1 - p, p / (levels - 1))
        # Mixes along the first axis and moves it to the end.
        mixed = jnp.einsum("ar,ab->rb", mixed.reshape(levels, -1), channel, precision="highest")

    on = (jnp.arange(cells, dtype=jnp.int32)[:, None] // stride[None]) % size[None] == level[None]
    corners = jnp.where(on, 1, -1).astype(points.dtype)
    listed = jnp.where(changes[None, None], corners[None], points[:copies, None])
    weights = mixed.reshape(copies, classes, cells).transpose(0, 2, 1).reshape(-1, classes)
    # Traced rows cannot be refused, and one that is not ±1 has no place on the lattice.
    placed = jnp.all(jnp.abs(points[:, changes]) == 1) & one_hot(points, variables)
    return Distribution(listed.reshape(-1, features), jnp.where(placed, weights, jnp.nan))


def lattice_centres(clean: Distribution, rates: Array, variables: Variables) -> Centres:
    """Each row's mean on the `lattice`, and the scatter, in O(k·n²) and without listing it."""
    points, features = clean.points, clean.points.shape[1]
    group, others = np.full(features, -1), np.ones(features, np.int32)
    for number, columns in enumerate(variables):
        group[list(columns)], others[list(columns)] = number, max(1, len(columns) - 1)
    leave, arrive = rates[None, :], (rates / others)[None, :]
    means = (1 - leave - arrive) * points + arrive - leave
    # Given the clean row, variables change independently, so only one's own columns covary.
    codes = jnp.where(jnp.all(jnp.abs(points) == 1, axis=0), group, -1)
    together = (codes[:, None] == codes[None, :]) & (codes[:, None] >= 0)
    # A column is on with chance (1 + mean)/2, and no two of one variable are on at once.
    on = 1 + jnp.where(codes[None, :] >= 0, means, 0)
    weighted = clean.weights.sum(1, keepdims=True) * on
    scatter = 2 * jnp.diag(weighted.sum(0)) - jnp.matmul(on.T, weighted, precision="highest")
    scatter = jnp.where(together, scatter, 0)
    return Centres(means, jnp.where(one_hot(points, variables), clean.weights, jnp.nan), scatter)


def one_hot(points: Array | np.ndarray, variables: Variables) -> Array | bool:
    """Whether exactly one column is on in every variable that has several."""
    holds: Array | bool = True
    for columns in variables:
        if len(columns) > 1:
            holds &= ((points[:, np.array(columns)] > 0).sum(1) == 1).all()
    return holds
