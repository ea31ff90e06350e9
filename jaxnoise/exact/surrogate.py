"""Minimisers of a surrogate loss on an exact distribution. Call with float64 enabled."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise.exact import ball, flat
from jaxnoise.exact.minimisers import Minimisers, Table, without_dust
from jaxnoise.linear.status import Status
from jaxnoise.models.base import Model
from jaxnoise.noise.law import Moments

MAX_POINTS = 2**18
RESTARTS = 8
_MAX_FLAT_ROWS = 2**12
# Small problems are padded to this shape, so that they share one compiled solver.
PADDED_ROWS, PADDED_FEATURES = 64, 5

_NO_MINIMISER = "has no minimiser: {}. Bound the coefficients with a radius."
_FAILURES = {
    Status.SEPARABLE: _NO_MINIMISER.format("some or all of the points are separable"),
    Status.UNBOUNDED: _NO_MINIMISER.format("it keeps falling as the classifier grows"),
    Status.SINGLE_CLASS: "has no minimiser: with one class, it keeps falling as the scores grow.",
    Status.RUNAWAY_LAM: "has no minimiser that the solver could reach: lam ran away.",
    Status.STEP_LIMIT: "was not minimised: the solver did not settle. A smaller radius may help.",
    Status.NON_FINITE: "was not minimised: the loss is NaN or infinite.",
}


class Hypotheses(NamedTuple):
    fit_intercept: bool
    radius: float  # infinite if there is no ball


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise ValueError(
            f"A verdict on this loss is limited to {MAX_POINTS:,} points, and there are "
            f"{points:,}. Use squared loss, which is exact at any size, or a sweep."
        )


def by_moments(moments: Moments, clean: Table, within: Hypotheses, tie: float) -> Minimisers:
    """Minimise 1 - 2·θ·cross + θ·second·θ in closed form."""
    from scipy.optimize import brentq

    second, cross = (np.asarray(part) for part in moments)
    # The best intercept for any coef is cross[-1] - mean·coef, which centres the moments.
    mean, offset = second[-1, :-1] * within.fit_intercept, cross[-1] * within.fit_intercept
    matrix, target = second[:-1, :-1] - np.outer(mean, mean), cross[:-1] - mean * offset
    # Rank is judged with columns of one size, so that units do not matter.
    size = np.sqrt(np.abs(np.diag(second)[:-1]))
    size = np.where(size > 0, size, 1)
    values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
    null = np.abs(values) < 1e-12 * max(1, len(values))
    pull = vectors.T @ (target / size)
    bounded = (values[~null] > 0).all() and (np.abs(pull[null]) < 1e-9).all()
    coef = vectors[:, ~null] @ (pull[~null] / values[~null]) / size
    free = np.linalg.qr(vectors[:, null] / size[:, None])[0]
    coef -= free @ (free.T @ coef)

    if not bounded and np.isinf(within.radius):
        return Minimisers(note=_NO_MINIMISER.format("the corrected moments are indefinite"))
    if not bounded or np.linalg.norm(coef) > within.radius:
        values, vectors = np.linalg.eigh(matrix)
        pull, shifted = vectors.T @ target, values - min(values[0], 0)

        def miss(log_ridge: float) -> float:
            return np.linalg.norm(pull / (shifted + np.exp(log_ridge))) - within.radius

        if miss(-30) <= 0:
            return Minimisers(optimal=False, note="has no single minimiser on the ball's surface.")
        ridge = np.exp(brentq(miss, -30, 700, xtol=1e-14))
        coef, free = vectors @ (pull / (shifted + ridge)), free[:, :0]

    theta = np.append(coef, offset - mean @ coef)
    basis = np.linalg.qr(np.vstack([free, -mean @ free]))[0]
    optimum = 1 + theta @ (second @ theta - 2 * cross)
    found = Minimisers(optimum=max(optimum, 0.0) if bounded else optimum)
    return _with_extremes(
        flat.Polyhedron(theta, basis), theta, found, clean, within, tie, anchored=False
    )


def by_solver(
    model: Model, train: Table, clean: Table, within: Hypotheses, tie: float
) -> Minimisers:
    """Minimise with `jn.fit`. A loss that is not convex gets several starts, and the best wins."""
    check_size(len(train.points))
    features = train.points.shape[1]
    X, y, weights = padded_rows(*train)
    kept = np.append(np.arange(features), X.shape[1])

    def solve(start: Any) -> ball.Solved:
        solved = ball.solve(model, X, y, weights, within.radius, start, within.fit_intercept)
        return jax.tree.map(np.asarray, solved)

    if model.convex:
        solved = solve(None)
    else:
        attempts = [solve(start) for start in _starts(X, y, weights, features, within)]
        values = np.nan_to_num([attempt.value for attempt in attempts], nan=np.inf)
        # Among equals, prefer one that settled, and then the earliest.
        best = [a for a, v in zip(attempts, values, strict=True) if v <= values.min() + 1e-7]
        solved = min(best, key=lambda attempt: attempt.status != Status.CONVERGED)
    if solved.status != Status.CONVERGED:
        note = _FAILURES[Status(int(solved.status))]
        hedged = note.replace("has no minimiser:", "seems to have no minimiser:")
        return Minimisers(note=note if model.convex else hedged, local=not model.convex)

    theta = np.asarray(solved.theta)[kept]
    params = {name: float(value) for name, value in solved.params.items()}
    found = Minimisers(optimum=float(solved.value), params=params)
    if not model.convex or params:
        theta = without_dust(theta, np.abs(train.rows).max(0))
        note = (
            f"is not convex: its minimiser is the best of {RESTARTS} starts, and may be only local."
        )
        return dataclasses.replace(found, least=theta, greatest=theta, local=True, note=note)

    # Where the ball binds, it fixes what it bounds: a sphere holds no straight line.
    anchored = model.always_penalize_intercept
    pinned = np.full(features + 1, solved.alpha > 0)
    pinned[-1] = not within.fit_intercept or (pinned[-1] and anchored)
    rows = np.column_stack([X[:, :features], np.ones(len(X))])
    if not model.smooth and len(rows) > _MAX_FLAT_ROWS:
        note = "has too many points to check that its minimiser is unique."
        return dataclasses.replace(found, least=theta, greatest=theta, complete=False, note=note)

    def value(theta: np.ndarray) -> float:
        return float(weights @ np.asarray(_losses(model, rows @ theta, y)))

    if solved.alpha > 0 and not model.smooth:
        exact = flat.onto_kinks(
            model, rows * np.append(np.ones(features), within.fit_intercept), y, weights, theta
        )
        theta = exact if np.abs(exact - theta).max() < flat.NEAR_KINK else theta

    # Stepping to the best point on the present pieces may open up the pieces beyond.
    inner, minimisers = theta, flat.around(model, rows, y, weights, theta, pinned)
    for _ in range(20):
        if np.array_equal(minimisers.origin, theta):
            break
        gain, theta = value(theta) - value(minimisers.origin), minimisers.origin
        minimisers = flat.around(model, rows, y, weights, theta, pinned)
        if gain < 1e-13:
            break
    found = dataclasses.replace(found, optimum=value(minimisers.origin))
    # Of many minimisers, one in round numbers makes the better witness.
    for rounded in (inner.round(digits) + 0.0 for digits in range(4)):
        if value(rounded) <= found.optimum + 1e-15 and _in_ball(rounded, within.radius, anchored):
            inner = rounded
            break
    within = within._replace(radius=np.inf) if solved.alpha > 0 else within
    return _with_extremes(minimisers, inner, found, clean, within, tie, anchored)


@jax.jit
def _losses(model: Model, scores: Any, y: Any) -> Any:
    return model.loss(scores, y)


def padded_rows(points: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, ...]:
    """X, y and weights, with a row for each point and label. `mass` may have batch axes."""
    count, features = points.shape
    rows = max(PADDED_ROWS, 1 << (2 * count - 1).bit_length())
    index = np.arange(rows) // 2 % count
    X = np.pad(points[index], ((0, 0), (0, max(0, PADDED_FEATURES - features))))
    weights = np.zeros((*mass.shape[:-2], rows))
    weights[..., : 2 * count] = mass.reshape(*mass.shape[:-2], -1)
    return X, np.tile([-1.0, 1.0], rows // 2), weights


def _starts(X: Any, y: Any, weights: Any, features: int, within: Hypotheses) -> np.ndarray:
    """Least squares, and seeded random starts."""
    rows = np.column_stack([X, np.full(len(X), float(within.fit_intercept))])
    root = np.sqrt(weights)
    squares = np.linalg.lstsq(root[:, None] * rows, root * y)[0]
    sizes = np.abs(rows).max(0)
    random = np.random.default_rng(0).normal(size=(RESTARTS - 1, rows.shape[1]))
    return np.vstack([squares, random * (sizes > 0) / np.maximum(sizes * features**0.5, 1e-300)])


def _with_extremes(
    minimisers: flat.Polyhedron,
    inner: np.ndarray,
    found: Minimisers,
    clean: Table,
    within: Hypotheses,
    tie: float,
    anchored: bool,
) -> Minimisers:
    """`found` with the members that do best and worst on `clean`.

    `inner` is a member inside the ball. `anchored` says that the ball bounds the intercept too.
    """
    members, unique, complete = flat.explore(minimisers, clean)
    sizes = np.abs(clean.rows).max(0)
    sizes = np.where(sizes > 0, sizes, 1)

    def risk(theta: np.ndarray) -> float:
        return round(clean.error(clean.signs(theta), tie), 13)

    members = [without_dust(theta, sizes) for theta in members]
    span = min(map(risk, members)), max(map(risk, members))
    # The solver's own answer is the most natural witness, wherever it does as well as any.
    members = [theta for theta in members if _in_ball(theta, within.radius, anchored)]
    if not unique and (span[0] <= risk(inner) <= span[1] or not members):
        members.insert(0, without_dust(inner, sizes))
    members = members or [inner]
    least, greatest = min(members, key=risk), max(members, key=risk)
    complete = complete and span == (risk(least), risk(greatest))
    note = "" if unique else "has many minimisers."
    if not complete:
        note = "has many minimisers, and only some of them were examined."
    return dataclasses.replace(
        found, least=least, greatest=greatest, unique=unique, complete=complete, note=note
    )


def _in_ball(theta: np.ndarray, radius: float, anchored: bool) -> bool:
    return bool(np.linalg.norm(theta if anchored else theta[:-1]) <= radius * (1 + 1e-6))
