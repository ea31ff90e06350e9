"""What a study asks of whatever it trains."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from jaxnoise._tracing import Traced
from jaxnoise._types import PyTree
from jaxnoise.batches.batch import Batch
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.batches.metrics import Prediction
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
    continue_beta: bool = False
    history: bool = False  # score after each epoch


class Request(NamedTuple):
    """What to find for a batch of lanes."""

    metrics: tuple[str, ...]
    wanted: int  # the lanes after these many are padding
    points: np.ndarray | None = None  # (lanes, a few) of the grid to score; by default all


class Runner(Protocol):
    """All that a study sees of a learner, or of several in turn."""

    @property
    def uses_pairs(self) -> bool:
        """Whether it gains from a `Paired` design."""

    def run(self, corruption: Corruption, lanes: Lane, request: Request) -> Outcome:
        """Corrupt, fit and score each lane."""


class Learner(Runner, Protocol):
    def fit(self, batch: Batch) -> PyTree:
        """The fit at every point of its grid."""

    def scores(self, fitted: PyTree, rows: Batch) -> Prediction:
        """Of the fit at one point."""


class Candidate(Protocol):
    """One of a study's `models`, which gives a learner once the tables are known."""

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
    def runs(self) -> Sequence[range]:
        """Its points, in the stretches that one learner takes without compiling anything new."""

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

    def learner(self, newton: Newton, points: slice = ...) -> Runner:
        """For some of its grid, by default all."""


# A study's candidates, for each `class_count` among its data sets.
Rosters = Mapping[int | None, Sequence[Candidate]]
