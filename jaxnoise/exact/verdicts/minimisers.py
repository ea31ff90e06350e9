"""What the search for a loss's minimisers is given, and what it finds. All of it is NumPy."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Risks this close are equal.
RISK_TOLERANCE = 1e-12
# A fitted score this small, relative to the sum of its terms' sizes, is a tie.
SCORE_TOLERANCE = 1e-7


class WeightedPoints(NamedTuple):
    """Distinct points, and the probability of each with the label -1 and with +1."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def merged(cls, points: ArrayLike, weights: ArrayLike) -> "WeightedPoints":
        points, weights = np.asarray(points) + 0.0, np.asarray(weights)
        present = weights.any(1)
        points, weights = np.ascontiguousarray(points[present]), weights[present]
        keys = points.view(np.dtype((np.void, points.itemsize * points.shape[1]))).ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        total = np.column_stack([np.bincount(inverse, column) for column in weights.T])
        return cls(points[first], total)

    @property
    def rows(self) -> np.ndarray:
        """The points with a column of ones, to multiply θ = (coef, intercept)."""
        return np.column_stack([self.points, np.ones(len(self.points))])

    def signs(self, theta: np.ndarray) -> np.ndarray:
        """The sign of each point's score, and 0 for a tie."""
        rows = self.rows
        scores, sizes = rows @ theta, np.abs(rows) @ np.abs(theta)
        return np.where(np.abs(scores) <= SCORE_TOLERANCE * sizes, 0, np.sign(scores))

    def error(self, signs: np.ndarray, tie: float) -> float:
        """The 0-1 risk of these signs."""
        negative, positive = self.weights.T
        cost = np.select([signs > 0, signs < 0], [negative, positive], tie * (negative + positive))
        return float(cost.sum())


class Question(NamedTuple):
    """Which classifiers are searched, how hard, and what judges them."""

    clean: WeightedPoints
    tie: float
    fit_intercept: bool
    radius: float  # infinite if there is no ball
    time_limit: float
    effort: int

    def clean_risk(self, theta: np.ndarray | None) -> float:
        return np.nan if theta is None else self.clean.error(self.clean.signs(theta), self.tie)


@dataclass(frozen=True)
class Minimisers:
    """The minimisers of one risk that have the least and the greatest clean 0-1 risk.

    `least` and `greatest` are θ = (coef, intercept), or None if there is no minimiser.
    """

    least: np.ndarray | None = None
    greatest: np.ndarray | None = None
    optimum: float = np.nan
    params: dict[str, float] = field(default_factory=dict)
    unique: bool | None = None
    optimal: bool = True  # they are known to be minimisers, at least locally
    complete: bool = True  # no other minimiser has a lesser or a greater clean risk
    note: str = ""  # continues "The clean risk ..." or "The noisy risk ..."
    # Of a search among local minima.
    local: bool = False
    convincing: bool = True  # it was wide enough for a counterexample to rest on
    best: np.ndarray | None = None  # the lowest (coef, intercept, *free) seen, minimiser or not
    lowest: float = np.nan  # the risk there


def without_roundoff(theta: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """θ with the terms that are rounding error set to 0. `sizes` is each column's largest size."""
    terms = np.abs(theta) * sizes
    return np.where(terms <= 1e-9 * max(terms.max(), 1e-3), 0.0, theta)
