"""What a study asks of whatever it trains."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.labels import Labels
from jaxnoise.core.types import OptimizerLike, PyTree
from jaxnoise.engine.corruption import Corruption, Lane, Split
from jaxnoise.linear.solve import Solver, Workload
from jaxnoise.models.loss import Loss
from jaxnoise.noise.base import Noise

# Each entry is (lanes, tests, points, ...), with an axis for rates after the first if a lane has
# several. What does not depend on the test rows is the same for all of them.
Outcome = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """What all of a study's fits share. Penalties run from strong to weak."""

    alpha: tuple[float, ...] = (1.0,)
    alpha_is_given: bool = True  # or else it is only a default, and a model may choose its own
    beta: tuple[float, ...] = (1.0,)
    fit_intercept: bool = True
    penalize_intercept: bool = False
    max_steps: int
    tol: float | None = None
    seed: int = 0
    optimizer: "OptimizerLike | None" = None
    tuning: bool = False  # the grid is searched as one path, and each β starts from the last
    history: bool = False  # score after each epoch


class BeforeNoise(NamedTuple):
    """A batch's clean rows and their noise, for a learner that needs no draw of it."""

    corruption: Corruption
    lanes: Lane
    X: np.ndarray  # the data set's
    memory: dict[Hashable, Any]  # lasts as long as the batch, for what is the same at every rate


class Request(NamedTuple):
    """What to find for a batch of lanes."""

    metrics: tuple[str, ...]
    lanes: int  # those after these many are padding
    work: Workload
    chosen: np.ndarray | None = None  # each lane's one point of the grid; by default all of it
    rough: np.ndarray | bool = False  # whether a lane's fits serve only to choose a point
    before_noise: BeforeNoise | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner:
    """One of a study's `models`, on one data set. Only `run` is required."""

    name: str
    settings: FitSettings
    classes: Labels
    loss: Loss | None = None  # a scikit-learn classifier has none

    def run(self, split: Split, request: Request) -> Outcome:
        """Fit and score each lane, at each point of the grid or at the lane's chosen one."""
        raise NotImplementedError

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the grid's columns in a table: α, β, and then any epoch and options."""
        return PENALTIES

    @functools.cached_property
    def grid(self) -> np.ndarray:
        """A row for each point and a column for each of `axes`; NaN for a penalty that it lacks."""
        if self.loss is None:
            return np.full((1, len(PENALTIES)), np.nan)
        betas = self.settings.beta if self.loss.parameters.has_prior else (math.nan,)
        return np.array([(alpha, beta) for alpha in self.settings.alpha for beta in betas])

    @property
    def named_values(self) -> dict[str, list[Any]]:
        """The values of each axis that are no numbers. `grid` holds their positions here."""
        return {}

    @property
    def gives_probabilities(self) -> bool:
        return self.loss is not None and self.loss.gives_probabilities

    @property
    def denoises(self) -> bool:
        return False

    @property
    def warm_starts(self) -> bool:
        """Whether a fit starts from that at the next stronger α."""
        return False

    @property
    def code(self) -> PyTree:
        """All that it computes, with any code of the user's as it was fingerprinted."""
        return self.loss

    def check_noise(self, noise: Noise | None) -> None:
        """Refuse, before any fit, a noise that it cannot be trained under, or the lack of one."""

    def converted(self, change: Callable[["Learner"], "Learner"]) -> "Learner":
        """This learner with `change` made to it, or to each learner that it is made of."""
        return change(self)

    # What the layout of a study's batches goes by.

    @property
    def program(self) -> Hashable:
        """Equal for learners that run the same compiled code."""
        return self.name

    @property
    def width(self) -> int:
        """How many numbers of its own a fit holds for each row."""
        return 0

    @property
    def ignores_padding(self) -> bool:
        """Whether columns of zeros leave its fits as they are."""
        return False

    @property
    def takes_several_rates(self) -> bool:
        """Whether `run` serves lanes that each hold several."""
        return False

    def tolerates_float32(self, rows: int) -> bool:
        return False

    def solver(self, work: Workload) -> Solver | None:
        """The one that it runs on the study's own table, if it does."""
        return None


def points_axis(outcome: Outcome) -> int:
    return outcome["status"].ndim - 1


def side_by_side(outcomes: Sequence[Outcome]) -> Outcome:
    """The outcomes of several slices of a grid, as one."""
    axis = points_axis(outcomes[0])
    return {key: np.concatenate([one[key] for one in outcomes], axis) for key in outcomes[0]}


def at_points(outcome: Outcome, points: np.ndarray) -> Outcome:
    """The outcome with only one point of the grid for each lane."""
    lanes = np.arange(len(points))
    return {name: values[lanes, :, points][:, :, None] for name, values in outcome.items()}
