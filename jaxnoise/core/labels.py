"""The classes of a problem, and how its labels and scores are coded."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.types import EitherArray

A = TypeVar("A", bound=EitherArray)
# Gives (classes, rows), in proportion to where each label goes if it flips. Two classes never ask.
Destinations = Callable[[], Array]


@dataclass(frozen=True)
class Labels:
    """Two classes or K. All that differs between the two codings is a method here.

    Arrays have the rows on their last axis. An instance is hashable, and compiled code takes it as
    a constant. `names` are the user's own labels in order; they play no part in that code.
    """

    count: int
    names: tuple[Hashable, ...] = dataclasses.field(default=(), compare=False, kw_only=True)

    flip_draws: ClassVar[tuple[int, ...]]  # the shape of the uniform draws that `flip` takes a row
    least_log_probability: ClassVar[float]  # that log loss counts

    @staticmethod
    def of(classes: int | None, names: Sequence[Hashable] = ()) -> "Labels":
        """The labels that a public function's `classes` means: K, or None for ±1."""
        if classes is None:
            return Binary(names=tuple(names))
        if not (isinstance(classes, int | np.integer) and classes >= 2):
            hint = " For a Dataset, give its class_count." if isinstance(classes, tuple) else ""
            raise ValueError(f"classes must be a count of 2 or more, not {classes!r}.{hint}")
        return Multiclass(int(classes), names=tuple(names))

    def unnamed(self) -> "Labels":
        """A copy without names, for compiled code, which data sets share and the disk stores."""
        return dataclasses.replace(self, names=())

    @property
    def codes(self) -> np.ndarray:
        """The label of each class, in order."""
        raise NotImplementedError

    @property
    def codes_in_words(self) -> str:
        raise NotImplementedError

    @property
    def score_shape(self) -> tuple[int, ...]:
        """The shape of one row's scores, and so of a linear model's intercept."""
        raise NotImplementedError

    @property
    def score_count(self) -> int:
        return int(np.prod(self.score_shape))

    @property
    def score_names(self) -> list[str]:
        """What follows a coefficient's name in a table, for each of a row's scores."""
        raise NotImplementedError

    @property
    def sides(self) -> dict[str, str]:
        """The names of the `positive` and the `negative` class, where there are such."""
        return {}

    def named_rates(self, transition: EitherArray) -> dict[str, Any]:
        """The entries of a transition matrix that have names of their own."""
        return {}

    def are_codes(self, y: EitherArray) -> EitherArray:
        raise NotImplementedError

    def index(self, y: A) -> A:
        """Each label's position among the classes."""
        return y.clip(0).astype(np.int32)  # type: ignore[return-value]

    def one_hot(self, y: A) -> A:
        """(classes, rows): whether each class is the row's label."""
        return self.index(y)[None, :] == np.arange(self.count, dtype=np.int32)[:, None]  # type: ignore[return-value]

    def predict(self, scores: Array) -> Array:
        """The label that scores of shape (*score_shape, rows) give each row."""
        raise NotImplementedError

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """(..., classes, rows), from a logistic model's scores of (..., score_count, rows)."""
        raise NotImplementedError

    def margins(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """The least and the most by which the score of each row's label leads another class's."""
        raise NotImplementedError

    def scores_from(self, outputs: Array) -> Array:
        """The scores, (*score_shape, rows), of a network's outputs, (rows, outputs)."""
        raise NotImplementedError

    def by_class(self, scores: EitherArray) -> tuple[EitherArray, np.ndarray]:
        """The scores as (..., score_count, rows), and the class that each sets against the rest."""
        raise NotImplementedError

    def ranking(self, scores: Array, ignores_shifts: ArrayLike) -> Array:
        """Scores that can be compared between rows, from those of a loss that `ignores_shifts`."""
        return scores

    def boundary_scores(self, logits: np.ndarray) -> list[np.ndarray]:
        """Each row's score across the boundary, if there is only one. `logits` is (K, rows)."""
        return []

    def flip_shares(self, y: Array, destinations: Destinations) -> Array:
        """(classes, rows): the chance of each label, given that the row's own flips."""
        raise NotImplementedError

    def flip(
        self, y: Array, chances: Array, destinations: Destinations, draws: Array
    ) -> tuple[Array, Array]:
        """The labels once each has flipped with its chance, and which of them did."""
        raise NotImplementedError


@dataclass(frozen=True)
class Binary(Labels):
    """Labels are -1 and +1, and a row has one score, which favours +1."""

    count: int = 2

    codes_in_words = "-1 and +1"
    score_shape = ()
    flip_draws = ()
    least_log_probability = -math.inf

    @property
    def codes(self) -> np.ndarray:
        return np.array([-1, 1])

    @property
    def score_names(self) -> list[str]:
        return [""]

    @property
    def sides(self) -> dict[str, str]:
        return {"positive": str(self.names[1]), "negative": str(self.names[0])}

    def named_rates(self, transition: EitherArray) -> dict[str, Any]:
        """The rates `pos`, at which +1 flips, and `neg`, at which -1 does."""
        return {"pos": transition[..., 1, 0], "neg": transition[..., 0, 1]}

    def are_codes(self, y: EitherArray) -> EitherArray:
        return (y == 1) | (y == -1)

    def predict(self, scores: Array) -> Array:
        """A score of exactly 0 gives +1."""
        return jnp.where(scores >= 0, 1, -1).astype(scores.dtype)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros_like(scores), scores], axis=-2)

    def margins(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return y * scores, y * scores

    def scores_from(self, outputs: Array) -> Array:
        """Two outputs count by their difference."""
        if outputs.shape[1:] == (2,):
            return outputs[:, 1] - outputs[:, 0]
        return outputs[:, 0] if outputs.shape[1:] == (1,) else outputs

    def by_class(self, scores: EitherArray) -> tuple[EitherArray, np.ndarray]:
        return scores[..., None, :], np.array([1])

    def boundary_scores(self, logits: np.ndarray) -> list[np.ndarray]:
        return [logits[1] - logits[0]]

    def flip_shares(self, y: Array, destinations: Destinations) -> Array:
        return ~self.one_hot(y)

    def flip(
        self, y: Array, chances: Array, destinations: Destinations, draws: Array
    ) -> tuple[Array, Array]:
        flipped = draws < chances
        return jnp.where(flipped, -y, y), flipped


@dataclass(frozen=True)
class Multiclass(Labels):
    """Labels are 0..K-1, and a row has a score for each class."""

    flip_draws = (2,)  # whether the label flips, and to which class
    least_log_probability = math.log(np.finfo(float).eps)  # as in scikit-learn

    @property
    def codes(self) -> np.ndarray:
        return np.arange(self.count)

    @property
    def codes_in_words(self) -> str:
        return f"0 to {self.count - 1}"

    @property
    def score_shape(self) -> tuple[int, ...]:
        return (self.count,)

    @property
    def score_names(self) -> list[str]:
        return [f"[{name}]" for name in self.names]

    def are_codes(self, y: EitherArray) -> EitherArray:
        return (y >= 0) & (y < self.count) & (y == y.round())

    def predict(self, scores: Array) -> Array:
        """A tie goes to the first class."""
        return scores.argmax(0)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def margins(self, scores: Array, y: Array) -> tuple[Array, Array]:
        own = self.one_hot(y)
        leads = jnp.where(own, scores, 0).sum(0, keepdims=True) - scores
        return jnp.where(own, jnp.inf, leads).min(0), jnp.where(own, -jnp.inf, leads).max(0)

    def scores_from(self, outputs: Array) -> Array:
        return outputs.T

    def by_class(self, scores: EitherArray) -> tuple[EitherArray, np.ndarray]:
        return scores, self.codes

    def ranking(self, scores: Array, ignores_shifts: ArrayLike) -> Array:
        """Where only the differences between a row's scores were fitted, only they can rank it."""
        return jnp.where(ignores_shifts, jax.nn.log_softmax(scores, 0), scores)

    def flip_shares(self, y: Array, destinations: Destinations) -> Array:
        weights = destinations()
        total = weights.sum(0, keepdims=True)
        return weights / jnp.where(total > 0, total, 1)

    def flip(
        self, y: Array, chances: Array, destinations: Destinations, draws: Array
    ) -> tuple[Array, Array]:
        flipped, weights = draws[:, 0] < chances, destinations()
        # Rounding in the running sum must never pick a class that has no weight.
        reach = jnp.where(weights > 0, weights.cumsum(0), 0)
        wrong = (reach > (draws[:, 1] * reach.max(0))[None, :]).argmax(0)
        return jnp.where(flipped, wrong.astype(y.dtype), y), flipped


BINARY = Binary()
