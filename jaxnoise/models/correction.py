"""What a correction is: a loss that undoes a noise, and the source of the rates that it undoes."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, Literal, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import Requirement, array_module, check_range, is_traced, within
from jaxnoise.core.labels import BINARY, Labels
from jaxnoise.core.names import two_classes_only
from jaxnoise.core.pytree import map_nodes, pytree, replace, static
from jaxnoise.core.rates import (
    SINGULAR,
    NamedMatrix,
    NoiseRates,
    flip_rates,
    inverse_of,
    transition_requirements,
    two_class_transition,
)
from jaxnoise.core.types import EitherArray, Scalar
from jaxnoise.models.loss import Loss, Options, Parameters, Params

T = TypeVar("T")

ROUNDING = 1e-6  # of a true rate that was found as a mean over rows


class Correction(Loss):
    """A loss that undoes a noise whose rates it knows."""

    undoes: Literal["labels", "features"]

    @property
    def lacks_rates(self) -> bool:
        """Whether it was given none, and cannot find any by itself."""
        raise NotImplementedError

    def with_rates(self, rates: NoiseRates) -> Self:
        """This loss, with a noise's rates in place of any that it was not given."""
        raise NotImplementedError

    def rates_lacking(self, remedy: str) -> str:
        """What to say where it `lacks_rates`, and nothing will supply them."""
        option = "pos" if "pos" in self.options else next(iter(self.options))
        example = "transition=T" if option == "transition" else f"{self.name}:{option}=0.2"
        return f"{self.name} has no noise rates to correct for. Give them, as in {example}{remedy}."

    def undoable(self) -> Requirement:
        """The requirement that noise at its rates leaves something to recover."""
        raise NotImplementedError


def with_rates(tree: T, rates: NoiseRates) -> T:
    """Any pytree, with the corrections in it given a noise's rates."""
    return map_nodes(Correction, lambda correction: correction.with_rates(rates), tree)


def can_undo(loss: Loss) -> Array:
    return loss.select(
        lambda one: jnp.asarray(one.undoable().holds if isinstance(one, Correction) else True)
    )


def require_rates(loss: Loss, remedy: str) -> None:
    """Refuse a correction where nothing will supply its rates. It would be the plain loss."""
    if isinstance(loss, Correction) and loss.lacks_rates:
        raise ValueError(loss.rates_lacking(remedy))


# The sources of a transition matrix.


class RateSource(Parameters):
    def matrix(self, params: Params | None) -> EitherArray:
        """T[i, j] = P(observed j | true i)."""
        raise NotImplementedError

    def with_rates(self, rates: NoiseRates) -> Self:
        return self

    def for_classes(self, classes: Labels) -> "RateSource":
        raise NotImplementedError


@pytree
class Stated(RateSource):
    """Rates that the user gives. Other rows come from the noise, or else flip nothing."""

    transition: EitherArray
    inverse: EitherArray
    given: EitherArray  # for each row of the matrix
    # For a matrix that is yet to be matched to the data's classes: its own names for them, if any.
    names: tuple[Hashable, ...] | None = static(None)

    @classmethod
    def of(cls, matrix: EitherArray, given: Any = True, names: Any = None) -> Self:
        inverse: EitherArray
        if is_traced(matrix):
            inverse = inverse_of(matrix)
        else:
            singular = not np.isfinite(matrix).all() or np.linalg.cond(matrix) > 1e12
            inverse = np.full_like(matrix, np.inf) if singular else np.linalg.inv(matrix)
        return cls(
            transition=matrix,
            inverse=inverse,
            given=array_module(given).broadcast_to(given, len(matrix)),
            names=names,
        )

    @classmethod
    def none_given(cls, classes: Labels = BINARY) -> Self:
        return cls.of(np.eye(classes.count), given=False)

    @property
    def is_empty(self) -> bool:
        return not is_traced(self.given) and not np.any(self.given)

    def matrix(self, params: Params | None) -> EitherArray:
        return self.transition

    def with_rates(self, rates: NoiseRates) -> Self:
        own = jnp.broadcast_to(self.given[:, None], self.transition.shape)
        return self.of(jnp.where(own, self.transition, rates.transition))

    def for_classes(self, classes: Labels) -> RateSource:
        if self.is_empty:
            return self.none_given(classes)
        self.check_size(classes)
        if self.names is None:
            return self
        return self.of(NamedMatrix(self.transition, self.names or None).in_order_of(classes))

    def check_size(self, classes: Labels) -> None:
        if len(self.transition) == 2 < classes.count:
            raise two_classes_only(
                "A model with pos and neg", classes.count, "Give a transition matrix"
            )


@pytree
class Estimated(RateSource):
    """Rates that the training rows suggest. Whoever fits the loss passes `with_rates` the estimate.

    A fit reports it among its `params`.
    """

    transition: EitherArray
    classes: Labels = static()

    def matrix(self, params: Params | None) -> EitherArray:
        return transition_in(params) if params else self.transition

    def constrain(self, free: Array) -> dict[str, Array]:
        matrix = jnp.asarray(self.transition)
        return self.classes.named_rates(matrix) or {"transition": matrix}

    def with_rates(self, rates: NoiseRates) -> Self:
        return replace(self, transition=rates.transition)

    def for_classes(self, classes: Labels) -> RateSource:
        if classes == self.classes:
            return self
        return Estimated(np.eye(classes.count), classes.unnamed())


def transition_in(params: Params) -> EitherArray:
    if "transition" in params:
        return jnp.asarray(params["transition"])
    return two_class_transition(params["pos"], params["neg"])


@pytree
class LearnedFlips(RateSource):
    """Two rates that are fitted with the coefficients, as log(rate / (1 - pos - neg))."""

    FIRST_RATE = 0.05
    start = (math.log(FIRST_RATE / (1 - 2 * FIRST_RATE)),) * 2

    def matrix(self, params: Params | None) -> EitherArray:
        return transition_in(dict.fromkeys(("pos", "neg"), self.FIRST_RATE) | dict(params or {}))

    def constrain(self, free: Array) -> dict[str, Array]:
        shares = jnp.exp(free) / (1 + jnp.exp(free).sum(-1, keepdims=True))
        return {"pos": shares[..., 0], "neg": shares[..., 1]}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        pos, neg = flip_rates(self.matrix(params))
        return jnp.log(pos / (1 - pos - neg)), jnp.log(neg / (1 - pos - neg))

    def for_classes(self, classes: Labels) -> RateSource:
        return self if classes == BINARY else LearnedTransition(classes.count)


@pytree
class LearnedTransition(RateSource):
    """A matrix that is fitted with the coefficients, as √(T[i, j] / T[i, i]) for j other than i.

    Most of T is often 0. That is then an ordinary minimum, where a logarithm would run to infinity.
    """

    size: int = static()

    # The first flip rate, as a share of that of labels drawn at random. From a low one, the first
    # fit explains flips with its coefficients, and T then stays near the identity.
    FIRST_SHARE = 0.45

    @property
    def start(self) -> tuple[float, ...]:  # type: ignore[override]
        others = self.size - 1
        odds = self.FIRST_SHARE / (self.size - self.FIRST_SHARE * others)
        return (math.sqrt(odds),) * (self.size * others)

    def matrix(self, params: Params | None) -> EitherArray:
        return transition_in(params or self.constrain(jnp.array(self.start)))

    def constrain(self, free: Array) -> dict[str, Array]:
        # Row by row, the entries between two on the diagonal come in runs of K.
        runs = jnp.pad(free.reshape(-1, self.size) ** 2, ((0, 0), (1, 0)), constant_values=1)
        odds = jnp.append(runs, 1).reshape(self.size, self.size)
        return {"transition": odds / odds.sum(1, keepdims=True)}

    def _off_diagonal(self, matrix: Array) -> Array:
        return matrix.ravel()[:-1].reshape(-1, self.size + 1)[:, 1:].ravel()

    def unconstrain(self, params: Params) -> tuple[Array, ...]:
        matrix = self.matrix(params)
        return (self._off_diagonal(jnp.sqrt(matrix / jnp.diagonal(matrix)[:, None])),)

    def curvature(self, free: Array, class_weights: Array) -> Array:
        """Fisher's information, if the true labels were known."""
        matrix = self.constrain(free)["transition"]
        kept = class_weights * jnp.diagonal(matrix)
        return self._off_diagonal(4 * kept[:, None] * (1 - matrix))

    def for_classes(self, classes: Labels) -> RateSource:
        return self


class LabelCorrection(Correction):
    """A loss that undoes label flips. Its dataclass has a field `source` for their rates.

    Stated rates are its options: `pos` and `neg` for two classes, and `transition` for K.
    """

    source: RateSource
    undoes = "labels"

    def flip_rates(self, params: Params | None = None) -> tuple[Scalar, Scalar]:
        """The rate at which +1 flips, and the rate at which -1 does, for two classes."""
        return flip_rates(self.source.matrix(params))

    @property
    def lacks_rates(self) -> bool:
        return isinstance(self.source, Stated) and self.source.is_empty

    def with_rates(self, rates: NoiseRates) -> Self:
        return replace(self, source=self.source.with_rates(rates))

    @property
    def options(self) -> Options:
        return self._rate_options

    @property
    def _rate_options(self) -> Options:
        source = self.source
        if not isinstance(source, Stated):
            return {}
        if self.classes != BINARY:
            return {"transition": None if source.is_empty else source.transition}
        given = np.ones(2) if is_traced(source.given) else np.reshape(source.given, (-1, 2))[0]
        pos, neg = self.flip_rates()
        return {"pos": pos if given[1] else None, "neg": neg if given[0] else None}

    def with_options(self, **values: Any) -> Loss:
        if values.get("transition") is not None:
            if any(values.get(rate) is not None for rate in ("pos", "neg")):
                raise ValueError(f"Give {self.name} either pos and neg, or a transition matrix.")
            matrix, names = NamedMatrix.of(values["transition"])
            form = Loss.for_classes(self, Labels.of(len(matrix))) if len(matrix) > 2 else self
            source = Stated.of(matrix, names=names or ())
            source.check_size(form.classes)
            return replace(form, source=source)
        if not values.keys() & {"pos", "neg"}:
            return self
        pos, neg = ((self._rate_options | values)[key] for key in ("pos", "neg"))
        check_range("pos", pos, 0, 1)
        check_range("neg", neg, 0, 1)
        matrix = two_class_transition(*(0.0 if rate is None else rate for rate in (pos, neg)))
        return replace(self, source=Stated.of(matrix, np.array([neg is not None, pos is not None])))

    def for_classes(self, classes: Labels) -> Loss:
        return replace(super().for_classes(classes), source=self.source.for_classes(classes))

    def requirements(self) -> Iterator[Requirement]:
        if isinstance(self.source, Stated):
            yield from transition_requirements(self.source.transition)

    def undoable(self) -> Requirement:
        if self.classes == BINARY:
            pos, neg = self.flip_rates()
            message = f"The {self.name} model needs pos + neg below 1."
            return Requirement(pos + neg < 1 - ROUNDING, message)
        if not isinstance(self.source, Stated):
            return Requirement(True, "")
        return Requirement(
            within("", self.source.inverse, -SINGULAR, SINGULAR).holds,
            f"The transition matrix cannot be inverted, so {self.name} cannot undo it: some "
            "classes' labels are mixed beyond telling apart.",
        )


def source_of(loss: Loss) -> RateSource | None:
    return loss.source if isinstance(loss, LabelCorrection) else None


def corrected_transition(loss: Loss, rates: NoiseRates) -> Array:
    """The flips that a loss undoes, or else the noise's own."""

    def of(one: Loss) -> Array:
        source = source_of(one)
        matrix = source.matrix(None) if source and not source.count else rates.transition
        return jnp.asarray(matrix, rates.transition.dtype)

    return loss.select(of)
