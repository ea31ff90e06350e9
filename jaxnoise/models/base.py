"""What the solver, the risk functions and the studies may ask of a model."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

Params = Mapping[str, Any]
T = TypeVar("T")


class Terms(NamedTuple):
    """Each row's loss, and its derivatives in (score, *raw), the unconstrained parameters.

    `curvature[i][j]`, j ≤ i, is the lower triangle of the Hessian, or of a stand-in for it where
    the loss has a kink.
    """

    value: Array
    slope: tuple[Array, ...]
    curvature: tuple[tuple[Array, ...], ...]

    @classmethod
    def chain(
        cls, value: Array, slope: Array, second: Array, jacobian: tuple[Any, ...] = (1,)
    ) -> "Terms":
        """Terms of a loss that depends on (score, *raw) through one number with this Jacobian."""
        rows = (tuple(second * a * b for b in jacobian[: i + 1]) for i, a in enumerate(jacobian))
        return cls(value, tuple(slope * a for a in jacobian), tuple(rows))


class Rates(Protocol):
    """What a study tells a model about its noise."""

    @property
    def pos(self) -> Array:
        """P(label flipped | y = +1)."""

    @property
    def neg(self) -> Array:
        """P(label flipped | y = -1)."""

    @property
    def features(self) -> Array:
        """The independent flip rate of each feature."""


class Model:
    """A pointwise loss of a linear score. Only `loss` is required; the rest has safe defaults."""

    name: str
    convex = False  # in the score, with the learned parameters held at their start
    smooth = True  # the slope is continuous, so a fit can be differentiated
    decreasing = False  # known never to rise with the margin
    bounded_below = True  # a loss that is not needs its intercept penalised
    # A kinked loss may list the widths, wide to narrow, over which `terms` rounds its corner.
    smoothings: tuple[float, ...] = ()

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """The loss of each row. y is ±1; `params` holds what is learned beside the coefficients."""
        raise NotImplementedError

    def terms(self, score: Array, y: Array, raw: Array, smoothing: Array) -> Terms:
        """The loss and its derivatives, by autodiff unless a model knows a faster way."""

        def loss(score: Array, raw: Array) -> Array:
            return self.loss(score, y, self.constrain(raw)).astype(score.dtype)

        axes = jnp.eye(1 + len(raw), dtype=raw.dtype)

        def derivative(function: Callable[..., Array], i: int) -> Callable[..., Array]:
            direction = jnp.full_like(score, axes[i, 0]), axes[i, 1:]
            return lambda *point: jax.jvp(function, point, direction)[1]

        slopes = [derivative(loss, i) for i in range(len(axes))]
        first = tuple(slope(score, raw) for slope in slopes)
        second = [
            tuple(derivative(slope, j)(score, raw) for j in range(i + 1))
            for i, slope in enumerate(slopes)
        ]
        second = jax.tree.map(lambda rows: jnp.where(jnp.isfinite(rows), rows, 0), second)
        # Where the loss is straight, a little of its slope keeps the steps bounded.
        straight = 0.05 * jnp.abs(first[0]) / (1 + jnp.abs(score))
        second[0] = (jnp.where(second[0][0] == 0, straight, second[0][0]),)
        return Terms(loss(score, raw), first, tuple(second))

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """log P(y | x), for a `Likelihood`."""
        raise ValueError(f"The {self.name} model gives no probabilities.")

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        """P(the observed label is not the true one | x), for a `Likelihood`."""
        raise ValueError(f"The {self.name} model gives no flip probability.")

    # Parameters that are learned beside the coefficients. The solver moves them unconstrained.

    def initial_raw(self) -> tuple[float, ...]:
        return ()

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {}

    def unconstrain(self, params: Params) -> tuple[Any, ...]:
        return ()

    def prior(self, raw: Array) -> Array:
        """The penalty on the learned parameters, for β = 1: a sum of one term for each."""
        return jnp.zeros((), raw.dtype)

    @property
    def has_prior(self) -> bool:
        return type(self).prior is not Model.prior

    # Options, which are data.

    def informed(self, rates: Rates) -> "Model":
        """This model, given whichever noise rates it needs and does not have yet."""
        return self

    @property
    def awaits(self) -> Literal["labels", "features"] | None:
        """The flips whose rates it has yet to be told."""
        return None

    @property
    def counts_features(self) -> bool:
        """Whether an option may have a number for each feature, so that none can be added."""
        return False

    def in_range(self) -> ArrayLike:
        """Whether the options are valid. Traced ones could not be refused when it was built."""
        return True

    def can_undo(self) -> ArrayLike:
        """Whether noise at the rates that it was told leaves anything to recover."""
        return True

    def astype(self, dtype: DTypeLike) -> Self:
        """This model with the numbers that it holds in the data's precision."""

        def cast(leaf: ArrayLike) -> Array:
            leaf = jnp.asarray(leaf)
            return leaf.astype(dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf

        return jax.tree.map(cast, self)

    def traced(self) -> "Model":
        """This model for compiled code, with any code of the user's as it now stands."""
        return self

    def select(self, function: Callable[["Model"], T]) -> T:
        """`function` of the loss in force. Only a `OneOf` has a choice to make."""
        return function(self)


class Likelihood(Model):
    """A model that gives probabilities."""
