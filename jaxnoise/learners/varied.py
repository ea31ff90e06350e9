"""A model over a grid of its options, as one candidate with a longer grid."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from jaxnoise._pytree import delegated
from jaxnoise._types import PyTree
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.learners.base import Candidate, Newton, Outcome, Request, Runner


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

    @property
    def runs(self) -> list[range]:
        return [own[run.start : run.stop] for one, own in self._stretches for run in one.runs]

    @functools.cached_property
    def _stretches(self) -> list[tuple[Candidate, range]]:
        """Each variant, with its own points of the grid."""
        ends = itertools.accumulate((len(one.grid) for one in self.variants), initial=0)
        ranges = itertools.starmap(range, itertools.pairwise(ends))
        return list(zip(self.variants, ranges, strict=True))

    def learner(self, newton: Newton, points: slice = slice(None)) -> "InTurn":
        start, stop, _ = points.indices(len(self.grid))
        learners = [
            variant.learner(newton, slice(max(start - own.start, 0), stop - own.start))
            for variant, own in self._stretches
            if start < own.stop and own.start < stop
        ]
        return InTurn(learners, len(self.first.grid))


class InTurn(NamedTuple):
    """Runs several learners on the same lanes."""

    learners: Sequence[Runner]
    points_each: int

    @property
    def uses_pairs(self) -> bool:
        return self.learners[0].uses_pairs

    def run(self, corruption: Corruption, lanes: Lane, request: Request) -> Outcome:
        if request.points is None:
            return _side_by_side([one.run(corruption, lanes, request) for one in self.learners])
        variant, point = np.divmod(request.points, self.points_each)
        chosen, which = np.unique(variant[: request.wanted], return_inverse=True)
        request = request._replace(points=point)
        outcome = _side_by_side([self.learners[k].run(corruption, lanes, request) for k in chosen])
        count = point.shape[1]
        at = np.arange(request.wanted)[:, None], which.reshape(-1, count) * count + np.arange(count)
        return {name: values[at] for name, values in outcome.items()}


def _side_by_side(outcomes: Sequence[Outcome]) -> Outcome:
    points_axis = outcomes[0]["status"].ndim - 1
    return {key: np.concatenate([one[key] for one in outcomes], points_axis) for key in outcomes[0]}
