"""A model over a grid of its options, as one learner with a longer grid."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxnoise.core.pytree import delegated
from jaxnoise.core.types import PyTree
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.learners.base import Learner, Outcome, Request, at_points, side_by_side


@dataclass(frozen=True, kw_only=True, eq=False)
class OptionGrid(Learner):
    """A model's variants as one learner, whose grid is their grids end to end."""

    variants: tuple[Learner, ...]
    values: Sequence[dict[str, Any]]  # of each variant

    program, gives_probabilities = delegated("first", "program", "gives_probabilities")
    ignores_padding, solver = delegated("first", "ignores_padding", "solver")
    check_noise, denoises = delegated("first", "check_noise", "denoises")
    tolerates_float32, takes_several_rates = delegated(
        "first", "tolerates_float32", "takes_several_rates"
    )

    @classmethod
    def of(cls, variants: Sequence[Learner], values: Sequence[dict[str, Any]]) -> "OptionGrid":
        first = variants[0]
        shared = {name: getattr(first, name) for name in ("name", "settings", "classes", "loss")}
        return cls(variants=tuple(variants), values=values, **shared)

    @property
    def first(self) -> Learner:
        return self.variants[0]

    def run(self, split: Split, request: Request) -> Outcome:
        if request.chosen is None:
            return side_by_side([variant.run(split, request) for variant in self.variants])
        variant, point = np.divmod(request.chosen, len(self.first.grid))
        needed, which = np.unique(variant[: request.lanes], return_inverse=True)
        request = request._replace(chosen=point)
        return at_points(
            side_by_side([self.variants[k].run(split, request) for k in needed]), which
        )

    @property
    def axes(self) -> tuple[str, ...]:
        return *self.first.axes, *(f"model_{key}" for key in self.values[0])

    @functools.cached_property
    def named_values(self) -> dict[str, list[Any]]:
        each = {key: list(dict.fromkeys(one[key] for one in self.values)) for key in self.values[0]}
        return {f"model_{key}": values for key, values in each.items() if any(map(np.ndim, values))}

    @functools.cached_property
    def grid(self) -> np.ndarray:
        def numbers(values: dict[str, Any]) -> list[float]:
            named = self.named_values
            return [
                named[f"model_{k}"].index(v) if f"model_{k}" in named else v
                for k, v in values.items()
            ]

        pairs = zip(self.variants, self.values, strict=True)
        return np.array([[*point, *numbers(values)] for one, values in pairs for point in one.grid])

    @property
    def code(self) -> list[PyTree]:
        """One for each program: a loss that reads an option in Python may branch on it."""
        return list({one.program: one.code for one in self.variants}.values())

    def converted(self, change: Callable[[Learner], Learner]) -> Learner:
        return replace(self, variants=tuple(one.converted(change) for one in self.variants))

    @property
    def width(self) -> int:
        return max(variant.width for variant in self.variants)
