"""Natarajan's two corrections, which wrap any loss."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.pytree import delegated, pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.base import Model, Options, Params, Terms, ToldRates

T = TypeVar("T")


@pytree
class _Wrapper(ToldRates):
    """A row's loss is a weighted sum of the wrapped loss at some labels."""

    wrapped: Model
    pos: Scalar | None = None
    neg: Scalar | None = None

    prefix = ""
    smooth, smoothings, has_prior = delegated("wrapped", "smooth", "smoothings", "has_prior")
    initial_raw, prior = delegated("wrapped", "initial_raw", "prior")
    constrain, unconstrain = delegated("wrapped", "constrain", "unconstrain")

    def __post_init__(self) -> None:
        if self.wrapped.corrects_labels or self.wrapped.counts_features:
            raise ValueError(f"{self.wrapped.name} corrects for noise already: wrap a plain loss.")
        super().__post_init__()

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.prefix + self.wrapped.name

    def mixture(self, y: Array) -> list[tuple[Array, Array]]:
        """Each row's weights, with the labels that they go with."""
        raise NotImplementedError

    def _mixed(self, function: Callable[[Array], T], y: Array) -> T:
        parts = (
            jax.tree.map(functools.partial(jnp.multiply, weight), function(labels))
            for weight, labels in self.mixture(y)
        )
        return functools.reduce(functools.partial(jax.tree.map, jnp.add), parts)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return self._mixed(lambda y: self.wrapped.loss(score, y, params), y)

    def terms(self, score: Array, y: Array, raw: Array, smoothing: Array) -> Terms:
        return self._mixed(lambda y: self.wrapped.terms(score, y, raw, smoothing), y)

    @property
    def options(self) -> Options:
        return self.wrapped.options | {"pos": self.pos, "neg": self.neg}

    def with_options(self, **values: Any) -> Model:
        rates = {key: values.pop(key) for key in values.keys() & {"pos", "neg"}}
        return dataclasses.replace(self, wrapped=self.wrapped.with_options(**values), **rates)

    def in_range(self) -> ArrayLike:
        return jnp.logical_and(super().in_range(), self.wrapped.in_range())

    def traced(self) -> Model:
        return dataclasses.replace(self, wrapped=self.wrapped.traced())


@pytree
class Unbiased(_Wrapper):
    """((1 - r_other)·ℓ(y) - r_own·ℓ(-y)) / (1 - r+ - r-), whose mean is the clean loss ℓ."""

    prefix = "unbiased-"
    bounded_below = False
    (gives_probabilities,) = delegated("wrapped", "gives_probabilities")
    log_probability, flip_probability = delegated("wrapped", "log_probability", "flip_probability")

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.wrapped.quadratic

    def mixture(self, y: Array) -> list[tuple[Array, Array]]:
        pos, neg = self.rates()
        undone = jnp.where(y > 0, pos, neg) / (1 - pos - neg)
        return [(1 + undone, y), (-undone, -y)]


@pytree
class Weighted(_Wrapper):
    """Labels +1 weigh 2·(1 - a) and labels -1 weigh 2a, with a = (1 - r+ + r-)/2.

    That moves the best boundary back to the clean one. The 2 leaves a clean loss as it is.
    """

    prefix = "weighted-"
    convex, decreasing, bounded_below = delegated(
        "wrapped", "convex", "decreasing", "bounded_below"
    )

    def mixture(self, y: Array) -> list[tuple[Array, Array]]:
        pos, neg = self.rates()
        return [(1 + y * (pos - neg), y)]
