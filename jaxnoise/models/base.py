"""What the solver, the risk functions and the studies may ask of a model."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.checks import check_range, check_single, concrete
from jaxnoise.core.pytree import cast, numeric_fields
from jaxnoise.core.types import Scalar

ROUNDING = 1e-6  # of a true rate that was found as a mean over rows

Params = Mapping[str, Scalar]
Options = dict[str, Any]  # numbers, but for a list of sizes, a matrix, or None for "not told"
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
        cls, value: Array, slope: Array, second: Array, jacobian: tuple[Scalar, ...] = (1,)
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

    @property
    def transition(self) -> Array | None:
        """With labels 0..K-1, P(observed j | true i)."""

    def _replace(self, *, pos: Array = ..., neg: Array = ..., transition: Array = ...) -> Self: ...


R = TypeVar("R", bound=Rates)


class Model:
    """A pointwise loss of a linear score. Only `loss` is required; the rest has safe defaults."""

    name: str
    classes: int | None = None  # K, for a loss of K scores and a label 0..K-1
    convex = False  # in the score, with the learned parameters held at their start
    smooth = True  # the slope is continuous, so a fit can be differentiated
    decreasing = False  # known never to rise with the margin
    bounded_below = True  # a loss that is not needs its intercept penalised
    quadratic = False  # in the score, so that a fit has a closed form
    indefinite = False  # its objective's curvature may be negative, although the loss is convex
    gives_probabilities = False
    estimates_rates = False  # from its training rows, and so is not told them by a study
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
        """log P(y | x), where the model `gives_probabilities`."""
        raise ValueError(f"The {self.name} model gives no probabilities.")

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        """P(the observed label is not the true one | x), likewise."""
        raise ValueError(f"The {self.name} model gives no flip probability.")

    def ignores_shifts(self) -> ArrayLike:
        """Whether adding one number to all of a row's scores leaves its loss as it was."""
        return False

    # Parameters that are learned beside the coefficients. The solver moves them unconstrained.

    def initial_raw(self) -> tuple[float, ...]:
        return ()

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        return ()

    def prior(self, raw: Array) -> Array:
        """The penalty on the learned parameters, for β = 1: a sum of one term for each."""
        return jnp.zeros((), raw.dtype)

    @property
    def has_prior(self) -> bool:
        return type(self).prior is not Model.prior

    # Options, which are data.

    @property
    def options(self) -> Options:
        """What a name or a grid may set, with the present values."""
        return numeric_fields(self)

    def with_options(self, **values: Any) -> "Model":
        return dataclasses.replace(self, **values) if values else self  # type: ignore[type-var]

    def informed(self, rates: Rates) -> "Model":
        """This model, given whichever noise rates it needs and does not have yet."""
        return self

    @property
    def corrects_labels(self) -> bool:
        """Whether it works from flip rates that it is told."""
        return False

    def believed(self, told: R) -> R:
        """The `Rates` that it works from: those that a study tells it, unless it has its own."""
        return told

    @property
    def awaits(self) -> Literal["labels", "features"] | None:
        """The flips whose rates it has yet to be told."""
        return None

    @property
    def counts_features(self) -> bool:
        """Whether an option may have a number for each feature, so that none can be added."""
        return False

    def attenuation(self, features: int) -> Array | None:
        """E[noisy x_j] / x_j for each feature, if the model undoes that."""
        return None

    def in_range(self) -> ArrayLike:
        """Whether the options are valid. Traced ones could not be refused when it was built."""
        return True

    def can_undo(self) -> ArrayLike:
        """Whether noise at the rates that it was told leaves anything to recover."""
        return True

    def astype(self, dtype: DTypeLike) -> Self:
        """This model with the numbers that it holds in the data's precision."""
        return cast(self, dtype)

    def traced(self) -> "Model":
        """This model for compiled code, with any code of the user's as it now stands."""
        return self

    def select(self, function: Callable[["Model"], T]) -> T:
        """`function` of the loss in force. Only a `OneOf` has a choice to make."""
        return function(self)


class HasLoss(Protocol):
    """A user's own model, or a network or a kernel."""

    @property
    def loss(self) -> "Callable[..., Array] | Model": ...


ModelLike: TypeAlias = str | Callable[..., Array] | HasLoss


class ToldRates(Model):
    """A model that corrects for labels +1 flipping at rate `pos`, and -1 at rate `neg`.

    A rate left as None is the true one in a sweep, and 0 elsewhere. In a `OneOf` every option must
    be a number, so NaN stands for None there.
    """

    pos: Scalar | None
    neg: Scalar | None

    def __post_init__(self) -> None:
        check_single(pos=self.pos, neg=self.neg)
        check_range("pos", self.pos, 0, 1)
        check_range("neg", self.neg, 0, 1)
        rates = concrete(self.rates())
        if rates is not None and (rates.sum(0) >= 1).any():
            raise ValueError(f"The {self.name} model needs pos + neg below 1.")

    def rates(self, params: Params | None = None) -> tuple[Scalar, Scalar]:
        return (0.0 if self.pos is None else self.pos), (0.0 if self.neg is None else self.neg)

    @property
    def corrects_labels(self) -> bool:
        return True

    def believed(self, told: R) -> R:
        def either(own: Scalar | None, true: Array) -> Array:
            return true if own is None else jnp.where(jnp.isnan(own), true, own).astype(true.dtype)

        return told._replace(pos=either(self.pos, told.pos), neg=either(self.neg, told.neg))

    def informed(self, rates: Rates) -> Model:
        rates = self.believed(rates)
        return dataclasses.replace(self, pos=rates.pos, neg=rates.neg)  # type: ignore[type-var]

    @property
    def awaits(self) -> Literal["labels"] | None:
        return "labels" if self.pos is None and self.neg is None else None

    def in_range(self) -> ArrayLike:
        pos, neg = self.rates()
        return (pos >= 0) & (neg >= 0)

    def can_undo(self) -> ArrayLike:
        return sum(self.rates()) < 1 - ROUNDING


class Likelihood(Model):
    """A model that gives probabilities."""

    gives_probabilities = True
