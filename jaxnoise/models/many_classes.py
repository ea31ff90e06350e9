"""The losses for K classes, with p = softmax(scores) and T[i, j] = P(observed j | true i)."""

import dataclasses
import math
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.typing import ArrayLike

from jaxnoise.core.checks import ROW_SUM_TOLERANCE, check_transition, concrete
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import EitherArray
from jaxnoise.models.base import Model, Options, Params, R, Rates
from jaxnoise.models.robust import OfProbabilities
from jaxnoise.models.softmax import ManyClassModel, Softmax, SoftmaxLoss, is_label, of_label

_SINGULAR = 1e5  # the size of an entry of T⁻¹ at which T is singular, up to the rounding of a mean
# The flip rate that a learned T starts from, as a share of the rate of labels drawn at random. From
# a low one, the first fit explains flips with its coefficients, and T then stays near the identity.
_FIRST_FLIP_SHARE = 0.45


@pytree
class CrossEntropy(SoftmaxLoss):
    """-log p_y."""

    name = "logistic"
    convex = True

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        return -of_label(log_p, y)


@pytree
class SquaredErrors(ManyClassModel):
    """Σ_k (s_k - t_k)², where t_k is +1 for the label and -1 otherwise."""

    name = "squared"
    convex = True

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        return ((at.scores - jnp.where(is_label(y, len(at.scores)), 1, -1)) ** 2).sum(0)

    def bend(self, at: Softmax, y: Array, params: Params | None) -> Array:
        return jnp.full_like(at.scores, 2)


@pytree
class OfOwnProbability(SoftmaxLoss):
    """A loss whose formula is the same for two classes. That model holds the options."""

    two_class: OfProbabilities

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.two_class.name

    @property
    def options(self) -> Options:
        return self.two_class.options

    def with_options(self, **values: Any) -> Model:
        changed = self.two_class.with_options(**values)
        return dataclasses.replace(self, two_class=changed)  # type: ignore[arg-type]

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        return self.two_class.formula(of_label(log_p, y), log_p.sum(0))

    def in_range(self) -> ArrayLike:
        return self.two_class.in_range()


def _columns(matrix: Array, y: Array) -> Array:
    """matrix[:, y], as a product, whose derivative in the matrix is a product too."""
    return jnp.matmul(matrix, is_label(y, len(matrix)).astype(matrix.dtype), precision="highest")


class _ThroughTransition(SoftmaxLoss):
    """The true label follows p, and is then observed through T."""

    def matrix(self, params: Params | None) -> Array:
        raise NotImplementedError

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        """-log Σ_k p_k·T[k, y], shifted so that the sum cannot vanish where T has zeros."""
        chances = _columns(self.matrix(params).astype(log_p.dtype), y)
        possible = jnp.where(chances > 0, log_p, -jnp.inf)
        top = jax.lax.stop_gradient(possible.max(0))
        return -top - jnp.log((chances * jnp.exp(possible - top[None, :])).sum(0))

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        flips = 1 - jnp.diagonal(self.matrix(params))
        return (flips[:, None] * jax.nn.softmax(score, axis=0)).sum(0)


@pytree
class ToldTransition(_ThroughTransition):
    """Unless it is `given`, T is the true one in a sweep, and the identity elsewhere."""

    transition: EitherArray
    inverse: EitherArray
    given: ArrayLike

    @classmethod
    def untold(cls, classes: int) -> Self:
        return cls(np.eye(classes), np.eye(classes), np.False_, classes=classes)

    @property
    def options(self) -> Options:
        return {"transition": self.transition if self.given else None}

    def with_options(self, transition: ArrayLike | None = None, **others: Any) -> Model:
        if transition is None:
            return self
        check_transition(transition)
        if len(np.shape(transition)) != 2 or np.shape(transition)[0] != self.classes:
            raise ValueError(
                f"The transition matrix has shape {np.shape(transition)}, "
                f"but there are {self.classes} classes."
            )
        matrix = concrete(transition)
        if matrix is None:
            return self._told(jnp.asarray(transition), np.True_)
        if np.linalg.cond(matrix) > _SINGULAR:
            raise ValueError(
                f"The transition matrix cannot be inverted, so {self.name} cannot undo it: "
                "some classes' labels are mixed beyond telling apart."
            )
        numbers = matrix.astype(float), np.linalg.inv(matrix), np.True_
        return type(self)(*numbers, classes=self.classes)

    def _told(self, matrix: Array, given: ArrayLike) -> Model:
        return type(self)(matrix, inverse_of(matrix), given, classes=self.classes)

    def matrix(self, params: Params | None) -> Array:
        return jnp.asarray(self.transition)

    @property
    def corrects_labels(self) -> bool:
        return True

    def believed(self, told: R) -> R:
        assert told.transition is not None
        own = jnp.where(self.given, self.transition, told.transition)
        return told._replace(transition=own.astype(told.transition.dtype))

    def informed(self, rates: Rates) -> Model:
        return self._told(jnp.asarray(self.believed(rates).transition), np.True_)

    @property
    def awaits(self) -> Literal["labels"] | None:
        given = concrete(self.given)
        return None if given is None or given else "labels"

    def in_range(self) -> ArrayLike:
        matrix = self.matrix(None)
        return jnp.all(matrix >= 0) & jnp.all(jnp.abs(matrix.sum(1) - 1) <= ROW_SUM_TOLERANCE)

    def can_undo(self) -> ArrayLike:
        return is_invertible(self.inverse)


@pytree
class Forward(ToldTransition):
    """-log Σ_k p_k·T[k, y]: the likelihood of the observed labels (Patrini et al. 2017)."""

    name = "forward-logistic"


@pytree
class Backward(ToldTransition):
    """-Σ_k T⁻¹[y, k]·log p_k, whose mean is the clean loss: convex, but not bounded below."""

    name = "unbiased-logistic"
    convex = True
    bounded_below = False

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        return -(_columns(jnp.asarray(self.inverse, log_p.dtype).T, y) * log_p).sum(0)


@jax.custom_jvp
def inverse_of(matrix: Array) -> Array:
    """One at a time under `vmap`, since a batch can deadlock jaxlib's LAPACK calls on a CPU."""
    return sequential_vmap(jnp.linalg.inv)(matrix)


@inverse_of.defjvp
def _inverse_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    inverse = inverse_of(*primals)
    return inverse, -jnp.linalg.multi_dot([inverse, *tangents, inverse], precision="highest")


def is_invertible(inverse: ArrayLike) -> Array:
    return jnp.all(jnp.abs(inverse) < _SINGULAR)


@pytree
class LearnedTransition(_ThroughTransition):
    """The forward loss, with T learned as `params["transition"]`.

    Its raw parameters are √(T[i, j] / T[i, i]), for j other than i. Most of T is often 0, which is
    then an ordinary minimum, where a logarithm would have to run to infinity.
    """

    name = "flip-logistic"

    def matrix(self, params: Params | None) -> Array:
        return jnp.asarray((params or self.constrain(jnp.array(self.initial_raw())))["transition"])

    def initial_raw(self) -> tuple[float, ...]:
        others = self.classes - 1
        odds = _FIRST_FLIP_SHARE / (self.classes - _FIRST_FLIP_SHARE * others)
        return (math.sqrt(odds),) * (self.classes * others)

    def constrain(self, raw: Array) -> dict[str, Array]:
        # Row by row, the entries between two on the diagonal come in runs of K.
        runs = jnp.pad(raw.reshape(-1, self.classes) ** 2, ((0, 0), (1, 0)), constant_values=1)
        odds = jnp.append(runs, 1).reshape(self.classes, self.classes)
        return {"transition": odds / odds.sum(1, keepdims=True)}

    def _off_diagonal(self, matrix: Array) -> Array:
        return matrix.ravel()[:-1].reshape(-1, self.classes + 1)[:, 1:].ravel()

    def unconstrain(self, params: Params) -> tuple[Array, ...]:
        matrix = self.matrix(params)
        return (self._off_diagonal(jnp.sqrt(matrix / jnp.diagonal(matrix)[:, None])),)

    def raw_bend(self, raw: Array, counts: Array) -> Array:
        """Fisher's information, if the true labels were known."""
        matrix = self.constrain(raw)["transition"]
        return self._off_diagonal(4 * (counts * jnp.diagonal(matrix))[:, None] * (1 - matrix))
