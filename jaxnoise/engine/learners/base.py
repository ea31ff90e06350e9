"""What a study asks of whatever it trains."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from jaxnoise.core.types import PyTree
from jaxnoise.core.user_function import Traced
from jaxnoise.engine.corruption import Split
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.models.base import Model

# Each entry is (lanes, points, ...), with an axis for rates between if a lane has several.
Outcome = dict[str, np.ndarray]
# A study's choice of Newton's method for a model, given its own tables.
Newton = Callable[[Model], TrustRegion]

FEWEST_POINTS = 4  # compiled code has room for these many, so that small grids share it


@dataclass(frozen=True)
class Fitting:
    """The settings that all of a study's fits share. Penalties run from strong to weak."""

    alpha: tuple[float, ...]
    beta: tuple[float, ...]
    fit_intercept: bool
    penalize_intercept: bool
    max_steps: int
    tol: float | None
    precision: str
    seed: int
    optimizer: Traced | None = None
    tuning: bool = False  # the grid is searched as one path, and each β starts from the last
    history: bool = False  # score after each epoch


class Request(NamedTuple):
    """What to find for a batch of lanes."""

    metrics: tuple[str, ...]
    wanted: int  # the lanes after these many are padding
    newton: Newton
    chosen: np.ndarray | None = None  # each lane's one point of the grid; by default all of it
    rough: np.ndarray | bool = False  # whether a lane's fits serve only to choose a point


def side_by_side(outcomes: Sequence[Outcome]) -> Outcome:
    """The outcomes of several stretches of a grid, as one."""
    points_axis = outcomes[0]["status"].ndim - 1
    return {key: np.concatenate([one[key] for one in outcomes], points_axis) for key in outcomes[0]}


class Candidate(Protocol):
    """One of a study's `models`."""

    @property
    def name(self) -> str: ...

    @property
    def model(self) -> Any: ...

    @property
    def code(self) -> PyTree:
        """All that it computes, with any code of the user's as it was traced."""

    @property
    def fitting(self) -> Fitting: ...

    @property
    def grid(self) -> np.ndarray:
        """A row for each point and a column for each of `axes`; NaN for a penalty it lacks."""

    @property
    def columns(self) -> int:
        """How many numbers of its own a fit holds for each row."""

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of those columns in a table: α, β, and then any epoch and options."""

    @property
    def corrects_labels(self) -> bool: ...

    @property
    def gives_probabilities(self) -> bool: ...

    @property
    def ignores_padding(self) -> bool:
        """Whether columns of zeros leave its fits as they are."""

    def tolerates_float32(self, rows: int) -> bool: ...

    def in_precision(self, precision: str) -> Self: ...

    @property
    def program(self) -> Hashable:
        """Equal for candidates that run the same compiled code."""

    @property
    def in_closed_form(self) -> bool:
        """Whether its fits are so cheap that each lane should take several rates."""

    def awaited_rates(self, told: frozenset[str]) -> str | None:
        """Why it corrects nothing though it is meant to, given a noise's `tells`."""

    def uses_pairs(self, newton: Newton) -> bool:
        """Whether it gains from a `Paired` design."""

    def run(self, split: Split, request: Request) -> Outcome:
        """Fit and score each lane."""


# A study's candidates, for each `class_count` among its data sets.
Rosters = Mapping[int | None, Sequence[Candidate]]
