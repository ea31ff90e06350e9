"""What a loss is: a value for each row, its derivatives, and some facts about it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement
from jaxnoise.core.labels import BINARY, Labels, Multiclass
from jaxnoise.core.names import two_classes_only
from jaxnoise.core.pytree import numeric_fields, replace
from jaxnoise.core.storing import Storable
from jaxnoise.core.types import Scalar

Params = Mapping[str, Scalar]
Options = dict[str, Any]  # numbers, but for a list of them, a matrix, or None for "not given"
T = TypeVar("T")


class Terms(NamedTuple):
    """Each row's loss, and its derivatives in (score, *free), the unconstrained parameters.

    `curvature[i][j]`, j ≤ i, is the lower triangle of the Hessian, or of a stand-in for it where
    the loss has a kink. Every array is (rows,).
    """

    value: Array
    slope: tuple[Array, ...]
    curvature: tuple[tuple[Array, ...], ...]

    @classmethod
    def chain(
        cls, value: Array, slope: Array, second: Array, jacobian: tuple[Scalar, ...] = (1,)
    ) -> "Terms":
        """Terms of a loss that depends on (score, *free) through one number with this Jacobian."""
        rows = (tuple(second * a * b for b in jacobian[: i + 1]) for i, a in enumerate(jacobian))
        return cls(value, tuple(slope * a for a in jacobian), tuple(rows))


class Parameters:
    """What a loss learns beside the coefficients; here, nothing.

    The solver moves a vector `free` over all the reals, from which `constrain` gives the `params`.
    """

    start: tuple[float, ...] = ()  # of `free`
    has_prior = False

    @property
    def count(self) -> int:
        return len(self.start)

    def constrain(self, free: Array) -> dict[str, Array]:
        return {}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        return ()

    def prior(self, free: Array) -> Array:
        """The penalty for β = 1: a sum of one term for each parameter."""
        return jnp.zeros((), free.dtype)

    def curvature(self, free: Array, class_weights: Array) -> Array:
        """Roughly the objective's second derivative in each, to precondition a fit of K classes."""
        return jnp.full_like(free, class_weights.sum())


class Loss(Storable):
    """A loss of a row's score and label. Only `name` and `loss` are required.

    Its numeric fields are its options. They are data, so a new value compiles nothing.
    """

    name: str
    classes: Labels = BINARY
    parameters = Parameters()

    convex = False  # in the score, with the learned parameters held at their start
    smooth = True  # the slope is continuous, so a fit can be differentiated
    decreasing = False  # known never to rise with the margin
    bounded_below = True
    quadratic = False  # in the score, so that its mean over a noise follows from two moments
    gives_probabilities = False
    gives_log_odds = False  # its score is the log-odds of the true class
    corrects_moments = False  # it undoes noise on the features, and so needs a linear score
    # A kinked loss may list the widths, wide to narrow, over which `terms` rounds its corner.
    smoothings: tuple[float, ...] = ()

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """The loss of each row, (rows,). `params` holds what is learned beside the coefficients."""
        raise NotImplementedError

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        """The loss and its derivatives, by autodiff unless a loss knows a faster way."""

        def loss(score: Array, free: Array) -> Array:
            return self.loss(score, y, self.parameters.constrain(free)).astype(score.dtype)

        axes = jnp.eye(1 + len(free), dtype=free.dtype)

        def derivative(function: Callable[..., Array], i: int) -> Callable[..., Array]:
            direction = jnp.full_like(score, axes[i, 0]), axes[i, 1:]
            return lambda *point: jax.jvp(function, point, direction)[1]

        slopes = [derivative(loss, i) for i in range(len(axes))]
        first = tuple(slope(score, free) for slope in slopes)
        second = [
            tuple(derivative(slope, j)(score, free) for j in range(i + 1))
            for i, slope in enumerate(slopes)
        ]
        second = jax.tree.map(lambda rows: jnp.where(jnp.isfinite(rows), rows, 0), second)
        own = second[0][0]
        second[0] = (jnp.where(own == 0, curvature_where_straight(first[0], score), own),)
        return Terms(loss(score, free), first, tuple(second))

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """log P(y | x) for each row, where the loss `gives_probabilities`."""
        raise ValueError(f"The {self.name} model gives no probabilities.")

    def class_log_probabilities(self, score: Array, params: Params | None = None) -> Array:
        """The same for every class, (classes, rows)."""
        labels = (jnp.full_like(score, code) for code in self.classes.codes)
        return jnp.stack([self.log_probability(score, y, params) for y in labels])

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        """P(the observed label is not the true one | x), likewise."""
        raise ValueError(f"The {self.name} model gives no flip probability.")

    def ignores_shifts(self) -> ArrayLike:
        """Whether adding one number to all of a row's scores leaves its loss as it was."""
        return False

    def penalizes_intercept(self, asked: Any) -> Any:
        """A loss that is not bounded below would have no minimum without that penalty."""
        return asked | (not self.bounded_below)

    @property
    def options(self) -> Options:
        """What a name or a grid may set, with the present values."""
        return numeric_fields(self)

    def with_options(self, **values: Any) -> "Loss":
        """This loss with other options, unchecked. `get` is the way to set a user's values."""
        return replace(self, **values)

    def requirements(self) -> Iterable[Requirement]:
        """What its options must satisfy."""
        return ()

    def requirements_on(self, X: ArrayLike, weights: ArrayLike) -> Iterable[Requirement]:
        """What the rows that it is fitted to must satisfy."""
        return ()

    def attenuation(self, features: int) -> Array:
        """E[noisy x_j] / x_j for each feature, where it `corrects_moments`."""
        return jnp.ones(features)

    def for_classes(self, classes: Labels) -> "Loss":
        """This loss in its form for these classes."""
        if classes == self.classes:
            return self
        if self.classes == BINARY and isinstance(classes, Multiclass):
            return self.multiclass(classes.unnamed())
        raise ValueError(
            f"This {self.name} model is for {self.classes.count} classes, not {classes.count}."
        )

    def serves(self, classes: Labels) -> bool:
        """Whether it has a form for these classes."""
        try:
            self.for_classes(classes)
        except ValueError:
            return False
        return True

    def multiclass(self, classes: Labels) -> "Loss":
        """The form for K scores, of a loss of one score that has such a form."""
        raise two_classes_only(f"The model {self.name}", classes.count, "Choose another model")

    def select(self, function: Callable[["Loss"], T]) -> T:
        """`function` of the loss in force. Only a `OneOf` has a choice to make."""
        return function(self)


def curvature_where_straight(slope: Array, score: Array) -> Array:
    """A stand-in for a second derivative of 0, which keeps Newton's steps bounded."""
    return 0.05 * jnp.abs(slope) / (1 + jnp.abs(score))


class HasLoss(Protocol):
    """A user's own model, or a network or a kernel."""

    @property
    def loss(self) -> "Callable[..., Array] | Loss": ...


ModelLike: TypeAlias = str | Callable[..., Array] | HasLoss
