"""Exact minimisers of 0-1 risk, over the linear classifiers with no point on their boundary."""

import numpy as np

from jaxnoise.exact.verdicts import thresholds
from jaxnoise.exact.verdicts.minimisers import RISK_TOLERANCE, Minimisers, Question, WeightedPoints

MAX_POINTS = 2**13
# With features scaled to [-1, 1] and |θ_j| ≤ 1, the program keeps scores this far from 0.
MARGIN = 1e-4
# HiGHS stops at an absolute gap of 1e-6, so risks are given to it in small units.
_UNITS = 1e6
_PROGRAM_TOLERANCE = 1e-10


def can_list(table: WeightedPoints, fit_intercept: bool) -> bool:
    on_cube = bool((np.abs(table.points) == 1).all())
    return on_cube and thresholds.can_list(table.points.shape[1], fit_intercept)


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise ValueError(
            f"The exact 0-1 optimum is limited to {MAX_POINTS:,} points, and there are "
            f"{points:,}. Use a surrogate loss, such as squared, or a sweep."
        )


def minimisers(train: WeightedPoints, question: Question) -> Minimisers:
    """The minimisers of the risk on `train` that do best and worst on the clean points."""
    clean, fit_intercept = question.clean, question.fit_intercept
    if can_list(train, fit_intercept) and can_list(clean, fit_intercept):
        return _by_listing(train, clean, fit_intercept)
    check_size(len(train.points))
    return _by_program(train, clean, fit_intercept, question.tie, question.time_limit)


def listed_risks(positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The risk of every listed classifier, for weights (..., 2ⁿ, 2) on the corners."""
    return (weights[..., 0] - weights[..., 1]) @ positive.T + weights[..., 1].sum(-1, keepdims=True)


def on_corners(table: WeightedPoints) -> np.ndarray:
    weights = np.zeros((2 ** table.points.shape[1], 2))
    weights[thresholds.corner_index(table.points)] = table.weights
    return weights


def _by_listing(train: WeightedPoints, clean: WeightedPoints, fit_intercept: bool) -> Minimisers:
    theta, positive = thresholds.classifiers(train.points.shape[1], fit_intercept)
    risks = listed_risks(positive, on_corners(train))
    best = np.flatnonzero(risks <= risks.min() + RISK_TOLERANCE)
    # Rounded, so that the simplest of equals is the witness.
    clean_risks = listed_risks(positive[best], on_corners(clean)).round(13)
    least, greatest = theta[best[[clean_risks.argmin(), clean_risks.argmax()]]]
    note = f"has {len(best):,} minimisers among the {len(theta):,} classifiers on the cube."
    return Minimisers(
        least,
        greatest,
        optimum=train.error(train.signs(least), 0),
        unique=len(best) == 1,
        note=note if len(best) > 1 else "",
    )


def _by_program(
    train: WeightedPoints, clean: WeightedPoints, fit_intercept: bool, tie: float, time_limit: float
) -> Minimisers:
    """Minimise the risk; then, holding it there, minimise and maximise the clean risk."""
    program = _Program(train, clean, fit_intercept, time_limit)
    theta, proven = program.solve(program.train_cost)
    if theta is None:
        return Minimisers(optimal=False, note=f"was not minimised within {time_limit:g} s.")
    optimum = train.error(train.signs(theta), tie)
    if not proven:
        note = f"is {optimum:.6g} at best so far: optimality is unproven after {time_limit:g} s."
        return Minimisers(theta, theta, optimum, optimal=False, complete=False, note=note)
    if train is clean:
        return Minimisers(theta, theta, optimum)

    ceiling = program.train_cost @ (program.table.rows @ theta > 0) + _PROGRAM_TOLERANCE
    found, complete = [theta], True
    for sign in (1, -1):
        other, proven = program.solve(sign * program.clean_cost, ceiling)
        if other is None or train.error(train.signs(other), tie) > optimum + 2 * _PROGRAM_TOLERANCE:
            complete = False
        else:
            found, complete = [*found, other], complete and proven
    found.sort(key=lambda one: clean.error(clean.signs(one), tie))
    several = any((program.table.signs(one) != program.table.signs(theta)).any() for one in found)
    note = "" if complete else f"may have minimisers that were not found in {time_limit:g} s."
    unique = False if several else None
    return Minimisers(found[0], found[-1], optimum, unique=unique, complete=complete, note=note)


class _Program:
    """A mixed-integer program over θ and, for each point, whether it is called +1."""

    def __init__(
        self, train: WeightedPoints, clean: WeightedPoints, fit_intercept: bool, time_limit: float
    ) -> None:
        points = np.vstack([train.points, clean.points])
        own = np.arange(len(points)) < len(train.points)
        points, inverse = np.unique(points, axis=0, return_inverse=True)
        weights = np.vstack([train.weights, clean.weights])
        cost = weights[:, 0] - weights[:, 1]
        # With no intercept the origin is on every boundary, and no choice is made for it.
        free = points.any(1) | fit_intercept
        self.train_cost, self.clean_cost = (
            np.bincount(inverse.ravel(), cost * side)[free] for side in (own, ~own)
        )
        self.table = WeightedPoints(points[free], np.zeros((free.sum(), 2)))
        self.centre = (points.max(0) + points.min(0)) / 2 * fit_intercept
        extent = np.abs(points - self.centre).max(0)
        self.gain = 1 / np.where(extent > 0, extent, 1)
        scaled = (points[free] - self.centre) * self.gain
        rows = np.column_stack([scaled, np.full(len(scaled), float(fit_intercept))])
        # Scaling a row changes no sign, and gives points near the origin the same margin.
        self.rows = rows / np.abs(rows).max(1, keepdims=True)
        self.fit_intercept, self.time_limit = fit_intercept, time_limit

    def solve(
        self, cost: np.ndarray, ceiling: float | None = None
    ) -> tuple[np.ndarray | None, bool]:
        """The θ that minimises Σ cost over the points called +1, and whether that is proven."""
        from scipy import sparse
        from scipy.optimize import Bounds, LinearConstraint, milp

        count, width = self.rows.shape
        big_m = np.abs(self.rows).sum(1) + MARGIN
        sides = sparse.hstack([sparse.csr_array(self.rows), sparse.diags_array(-big_m)])
        constraints = [LinearConstraint(sides, MARGIN - big_m, -MARGIN)]
        if ceiling is not None:
            risk = np.append(np.zeros(width), self.train_cost * _UNITS)
            constraints.append(LinearConstraint(risk[None], ub=ceiling * _UNITS))
        result = milp(
            np.append(np.zeros(width), cost * _UNITS),
            constraints=constraints,
            integrality=np.arange(width + count) >= width,
            bounds=Bounds(np.append(-np.ones(width), np.zeros(count)), 1),
            options={"time_limit": self.time_limit, "mip_rel_gap": 0},
        )
        if result.x is None:
            return None, False
        signs = np.where(result.x[width:] > 0.5, 1, -1)
        theta = self._widest(signs)
        theta = result.x[:width] if theta is None else theta
        coef = theta[:-1] * self.gain
        theta = np.append(coef, (theta[-1] - coef @ self.centre) * self.fit_intercept) + 0.0
        return theta, result.status == 0 and bool((self.table.signs(theta) == signs).all())

    def _widest(self, signs: np.ndarray) -> np.ndarray | None:
        """A θ with these signs and the widest margin, so that a witness survives being printed."""
        from scipy.optimize import linprog

        count, width = self.rows.shape
        limits = np.column_stack([-signs[:, None] * self.rows, np.ones(count)])
        result = linprog(-np.eye(width + 1)[-1], limits, np.zeros(count), bounds=(-1, 1))
        return result.x[:-1] if result.success and result.x[-1] > 0 else None
