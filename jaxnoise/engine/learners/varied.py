"""A model over a grid of its options, as one candidate with a longer grid."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxnoise.core.pytree import delegated
from jaxnoise.core.types import PyTree
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.learners.base import Candidate, Outcome, Request, side_by_side


@dataclass(frozen=True)
class Varied:
    """Its grid is its variants' grids, end to end. They differ only in their options' values."""

    variants: tuple[Candidate, ...]
    values: Sequence[dict[str, float]]  # of each variant

    name, model, fitting, program = delegated("first", "name", "model", "fitting", "program")
    corrects_labels, awaited_rates = delegated("first", "corrects_labels", "awaited_rates")
    gives_probabilities, in_closed_form = delegated(
        "first", "gives_probabilities", "in_closed_form"
    )
    ignores_padding, tolerates_float32 = delegated("first", "ignores_padding", "tolerates_float32")
    (uses_pairs,) = delegated("first", "uses_pairs")

    @property
    def first(self) -> Candidate:
        return self.variants[0]

    @property
    def code(self) -> list[PyTree]:
        """One for each program: a loss that reads an option in Python may branch on it."""
        return list({one.program: one.code for one in self.variants}.values())

    @property
    def axes(self) -> tuple[str, ...]:
        return *self.first.axes, *(f"model_{key}" for key in self.values[0])

    @functools.cached_property
    def grid(self) -> np.ndarray:
        pairs = zip(self.variants, self.values, strict=True)
        return np.array([[*point, *values.values()] for one, values in pairs for point in one.grid])

    def in_precision(self, precision: str) -> Self:
        return replace(self, variants=tuple(one.in_precision(precision) for one in self.variants))

    @property
    def columns(self) -> int:
        return max(variant.columns for variant in self.variants)

    def run(self, split: Split, request: Request) -> Outcome:
        if request.chosen is None:
            return side_by_side([variant.run(split, request) for variant in self.variants])
        variant, point = np.divmod(request.chosen, len(self.first.grid))
        needed, which = np.unique(variant[: request.wanted], return_inverse=True)
        request = request._replace(chosen=point)
        outcome = side_by_side([self.variants[k].run(split, request) for k in needed])
        own = np.arange(request.wanted), which, None
        return {name: values[own] for name, values in outcome.items()}
