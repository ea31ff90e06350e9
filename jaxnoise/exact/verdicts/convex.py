"""All the minimisers of a convex loss on an exact distribution."""

import dataclasses

import jax
import numpy as np
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.exact.verdicts import ball, flat
from jaxnoise.exact.verdicts.minimisers import (
    Minimisers,
    Question,
    WeightedPoints,
    without_roundoff,
)
from jaxnoise.linear.status import Status
from jaxnoise.models.loss import Loss
from jaxnoise.noise.distribution import Moments

_MAX_FLAT_ROWS = 2**12

_NO_MINIMISER = "has no minimiser: {}. Bound the coefficients with a radius."
_FAILURES = {
    Status.SEPARABLE: _NO_MINIMISER.format("some or all of the points are separable"),
    Status.UNBOUNDED: _NO_MINIMISER.format("it keeps falling as the classifier grows"),
    Status.SINGLE_CLASS: "has no minimiser: with one class, it keeps falling as the scores grow.",
    Status.STEP_LIMIT: "was not minimised: the solver did not settle. A smaller radius may help.",
    Status.NON_FINITE: "was not minimised: the loss is NaN or infinite.",
}


def by_moments(moments: Moments, question: Question) -> Minimisers:
    """Minimise 1 - 2·θ·cross + θ·second·θ in closed form."""
    from scipy.optimize import brentq

    second, cross = (np.asarray(part) for part in moments)
    # The best intercept for any coef is cross[-1] - mean·coef, which centres the moments.
    mean, offset = second[-1, :-1] * question.fit_intercept, cross[-1] * question.fit_intercept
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

    if not bounded and np.isinf(question.radius):
        return Minimisers(note=_NO_MINIMISER.format("the corrected moments are indefinite"))
    if not bounded or np.linalg.norm(coef) > question.radius:
        values, vectors = np.linalg.eigh(matrix)
        pull, shifted = vectors.T @ target, values - min(values[0], 0)

        def miss(log_ridge: float) -> float:
            return np.linalg.norm(pull / (shifted + np.exp(log_ridge))) - question.radius

        if miss(-30) <= 0:
            return Minimisers(optimal=False, note="has no single minimiser on the ball's surface.")
        ridge = np.exp(brentq(miss, -30, 700, xtol=1e-14))
        coef, free = vectors @ (pull / (shifted + ridge)), free[:, :0]

    theta = np.append(coef, offset - mean @ coef)
    basis = np.linalg.qr(np.vstack([free, -mean @ free]))[0]
    optimum = 1 + theta @ (second @ theta - 2 * cross)
    found = Minimisers(optimum=max(optimum, 0.0) if bounded else optimum)
    return _with_extremes(
        flat.Polyhedron(theta, basis), theta, found, question, bounds_intercept=False
    )


def by_solver(model: Loss, train: WeightedPoints, question: Question) -> Minimisers:
    """Minimise with `jn.fit`, and then explore the minimisers around its answer."""
    ball.check_size(len(train.points))
    features = train.points.shape[1]
    X, y, weights = ball.padded_rows(*train)
    solved = ball.solve(model, X, y, weights, question.radius, question.fit_intercept)
    solved = jax.tree.map(np.asarray, solved)
    if solved.status != Status.CONVERGED:
        status = Status(int(solved.status))
        return Minimisers(note=_FAILURES.get(status, f"was not minimised: {status.message}"))
    theta = np.append(solved.theta[:features], solved.theta[-1])
    found = Minimisers(optimum=float(solved.value))

    # Where the ball binds, it fixes what it bounds: a sphere holds no straight line.
    bounds_intercept = not model.bounded_below
    pinned = np.full(features + 1, solved.alpha > 0)
    pinned[-1] = not question.fit_intercept or (pinned[-1] and bounds_intercept)
    rows = np.column_stack([X[:, :features], np.ones(len(X))])
    if not model.smooth and len(rows) > _MAX_FLAT_ROWS:
        note = "has too many points to check that its minimiser is unique."
        return dataclasses.replace(found, least=theta, greatest=theta, complete=False, note=note)

    def value(theta: np.ndarray) -> float:
        return float(weights @ np.asarray(_losses(model, rows @ theta, y)))

    if solved.alpha > 0 and not model.smooth:
        exact = flat.onto_kinks(
            model, rows * np.append(np.ones(features), question.fit_intercept), y, weights, theta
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
        if value(rounded) <= found.optimum + 1e-15 and _in_ball(
            rounded, question.radius, bounds_intercept
        ):
            inner = rounded
            break
    question = question._replace(radius=np.inf) if solved.alpha > 0 else question
    return _with_extremes(minimisers, inner, found, question, bounds_intercept)


@compiled
def _losses(model: Loss, scores: Array, y: Array) -> Array:
    return model.loss(scores, y)


def _with_extremes(
    minimisers: flat.Polyhedron,
    inner: np.ndarray,
    found: Minimisers,
    question: Question,
    bounds_intercept: bool,
) -> Minimisers:
    """`found` with the members that do best and worst on the clean points.

    `inner` is a member inside the ball.
    """
    clean = question.clean
    members, unique, complete = flat.explore(minimisers, clean)
    sizes = np.abs(clean.rows).max(0)
    sizes = np.where(sizes > 0, sizes, 1)

    def risk(theta: np.ndarray) -> float:
        return round(question.clean_risk(theta), 13)

    members = [without_roundoff(theta, sizes) for theta in members]
    span = min(map(risk, members)), max(map(risk, members))
    # The solver's own answer is the most natural witness, wherever it does as well as any.
    members = [theta for theta in members if _in_ball(theta, question.radius, bounds_intercept)]
    if not unique and (span[0] <= risk(inner) <= span[1] or not members):
        members.insert(0, without_roundoff(inner, sizes))
    members = members or [inner]
    least, greatest = min(members, key=risk), max(members, key=risk)
    complete = complete and span == (risk(least), risk(greatest))
    note = "" if unique else "has many minimisers."
    if not complete:
        note = "has many minimisers, and only some of them were examined."
    return dataclasses.replace(
        found, least=least, greatest=greatest, unique=unique, complete=complete, note=note
    )


def _in_ball(theta: np.ndarray, radius: float, bounds_intercept: bool) -> bool:
    return bool(np.linalg.norm(theta if bounds_intercept else theta[:-1]) <= radius * (1 + 1e-6))
