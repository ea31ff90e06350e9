"""The lowest minimum that a wide search finds, for a loss that is not convex."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.exact.verdicts import ball
from jaxnoise.exact.verdicts.descent import Ends, Landscape, descents
from jaxnoise.exact.verdicts.minimisers import (
    Minimisers,
    Question,
    WeightedPoints,
    without_roundoff,
)
from jaxnoise.models.loss import Loss

# Descents that end this close in risk have found equally good minima.
SAME_MINIMUM = 1e-7
_STARTS, _FEWEST_STARTS = 64, 8
_LOSSES_AT_ONCE = 2**21  # fewer starts are taken where their rows would exceed this
_PATIENCE, _MAX_ROUNDS = 6, 24
_PARENTS = 4  # how many of the lowest minima are hopped from
_GROUP = 64  # candidates for each start
_SCORE_SIZES = (0.3, 300.0)
_MARGINS = (1.0, 4.0)
_FEW_FEATURES = 12
_NEAR_TIE = 1e-4
_BOTTOMLESS = -1e12
_RUNAWAY = 7.0  # of a free parameter, such as ln λ


def minimisers(
    model: Loss, train: WeightedPoints, question: Question, warm_start: np.ndarray | None
) -> Minimisers:
    """The lowest minima found, of which one search starts from `warm_start`."""
    ball.check_size(len(train.points))
    landscape = _landscape(model, train, question)
    width = len(landscape.basis)
    ends, convincing = _search(landscape, question, warm_start)
    points, values = np.array(ends.points), np.asarray(ends.values)
    points[:, width - 1] *= question.fit_intercept
    best, lowest = points[values.argmin()], float(values.min())
    equals = values <= lowest + SAME_MINIMUM
    found = Minimisers(local=True, convincing=False, best=best, lowest=lowest)
    if reason := _no_minimiser(landscape, ends):
        return dataclasses.replace(found, note=reason)
    if not ends.settled[equals].any():
        note = "was not minimised: no descent settled. A smaller radius may help."
        return dataclasses.replace(found, note=note)

    # Most of the equals are copies: take the lowest for each way of splitting the clean points.
    lowest_first = points[equals][values[equals].argsort()]
    splits = {question.clean.signs(point[:width]).tobytes(): point for point in lowest_first[::-1]}
    members = [_onto_ties(landscape, point, question.clean) for point in (best, *splits.values())]
    least, greatest = (extreme(members, key=question.clean_risk) for extreme in (min, max))
    return dataclasses.replace(
        found,
        least=least,
        greatest=greatest,
        optimum=lowest,
        params={
            name: float(value) for name, value in model.parameters.constrain(best[width:]).items()
        },
        convincing=convincing,
        note=f"is not convex: its minimiser is the best of {len(values)} starts, and may be only "
        "local.",
    )


def _search(
    landscape: Landscape, question: Question, warm_start: np.ndarray | None
) -> tuple[Ends, bool]:
    """Every descent's end, and whether the search was wide enough to trust the lowest.

    Rounds of descents start in every direction and at every scale. Unless most of them agree,
    further rounds also hop from the best ends so far, until several in a row gain nothing.
    """
    rng = np.random.default_rng(0)
    starts = int(np.clip(_LOSSES_AT_ONCE // len(landscape.y), _FEWEST_STARTS, _STARTS))
    rounds: list[Ends] = []

    def descend(candidates: np.ndarray) -> Ends:
        rounds.append(descents(landscape, _inside(landscape, candidates)))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *rounds)

    for _ in range(question.effort):
        ends = descend(_candidates(landscape, rng, starts, None if rounds else warm_start))
    agreement = np.mean(ends.values <= ends.values.min() + SAME_MINIMUM)
    # A start for each orthant covers a small space.
    small = 2 ** (len(landscape.basis) - 1 + question.fit_intercept) <= len(ends.values)
    if agreement >= (0.5 if small else 0.9):
        return ends, True
    idle, patience = 0, _PATIENCE * question.effort if small else 1
    while idle < patience and len(rounds) < _MAX_ROUNDS * question.effort:
        if _no_minimiser(landscape, ends):
            return ends, False
        candidates, lowest = _candidates(landscape, rng, starts, None), ends.values.min()
        candidates[::2] = _hops(landscape, rng, ends, len(candidates[::2]))
        candidates[0] = ends.points[ends.values.argmin()]
        ends = descend(candidates)
        idle = 0 if ends.values.min() < lowest - SAME_MINIMUM else idle + 1
    # A descent may zigzag along a kink for ever. It has settled if going on gains nothing.
    exhausted = idle == patience
    return ends._replace(settled=ends.settled | exhausted), small and exhausted


def value_at(model: Loss, train: WeightedPoints, question: Question, point: np.ndarray) -> float:
    return float(_value(_landscape(model, train, question), point))


_value = compiled(Landscape.value)


def _landscape(model: Loss, train: WeightedPoints, question: Question) -> Landscape:
    X, y, weights = ball.labelled_rows(train.points, train.weights, least=8)
    bounds_intercept = not model.bounded_below
    # Centring moves the intercept, which must then be free.
    mean = weights @ X * (question.fit_intercept and not bounds_intercept)
    deviation = np.sqrt(weights @ (X - mean) ** 2)
    gain = 1 / np.where(deviation > 1e-9 * np.abs(mean), deviation, np.maximum(np.abs(mean), 1))
    basis = np.diag(np.append(gain, 1.0))
    basis[-1, :-1] = -mean * gain
    rows = np.column_stack([X, np.full(len(X), float(question.fit_intercept))])
    bounded = np.append(np.ones(len(gain)), bounds_intercept and question.fit_intercept)
    return Landscape(
        model=model,
        rows=jnp.asarray(rows),
        y=jnp.asarray(y),
        weights=jnp.asarray(weights),
        radius=jnp.asarray(question.radius),
        bounded=jnp.asarray(bounded),
        basis=jnp.asarray(basis),
    )


def _candidates(
    landscape: Landscape, rng: np.random.Generator, starts: int, warm_start: np.ndarray | None
) -> np.ndarray:
    """(starts, _GROUP, point): most groups have random directions at one size of score."""
    rows, y, weights, _, _, basis = map(np.asarray, landscape[1:])
    sizes = np.geomspace(*_SCORE_SIZES, starts)[:, None, None] / np.sqrt(len(basis))
    theta = sizes * rng.normal(size=(starts, _GROUP, len(basis))) @ basis.T
    if len(basis) <= _FEW_FEATURES:
        theta[::3] = _through_points(landscape, rng, len(theta[::3]))
    root = np.sqrt(weights)
    theta[0] = np.linalg.lstsq(root[:, None] * rows, root * y)[0]
    initial = np.array(landscape.model.parameters.start)
    free = initial + rng.normal(size=(starts, _GROUP, len(initial)))
    candidates = np.concatenate([theta, free], axis=-1)
    # Some starts are left to chance, as the deepest basin need not look best from its rim.
    candidates[2::3] = candidates[2::3, :1]
    if warm_start is not None:
        candidates[1] = warm_start
    return candidates


def _through_points(landscape: Landscape, rng: np.random.Generator, starts: int) -> np.ndarray:
    """Classifiers that give a few random points one margin, as a support vector machine does.

    They reach the narrow gaps between points, which random directions rarely hit.
    """
    rows, _, weights, _, _, basis = map(np.asarray, landscape[1:])
    negative, positive = weights.reshape(-1, 2).T
    present = np.flatnonzero(negative + positive)
    chosen = rng.choice(present, (starts, _GROUP, len(basis) - (not rows[0, -1])))
    support = rows[::2][chosen] @ basis
    scores = np.sign(positive - negative)[chosen] * rng.choice(_MARGINS, (starts, 1, 1))
    gram = support @ support.swapaxes(-1, -2) + 1e-9 * np.eye(chosen.shape[-1])
    z = support.swapaxes(-1, -2) @ np.linalg.solve(gram, scores[..., None])
    return z[..., 0] @ basis.T


def _hops(landscape: Landscape, rng: np.random.Generator, ends: Ends, starts: int) -> np.ndarray:
    """Candidates around the lowest ends of distinct risk, shaken and shrunk off their plateaus."""
    _, distinct = np.unique(np.round(ends.values, 5), return_index=True)
    distinct[0] = np.argmin(ends.values)
    points = np.asarray(ends.points)[rng.choice(distinct[:_PARENTS], starts)]
    candidates, basis = points[:, None].repeat(_GROUP, axis=1), np.asarray(landscape.basis)
    z = np.linalg.solve(basis, points[:, : len(basis)].T).T[:, None]
    jolt = np.geomspace(0.02, 1, starts)[:, None, None] * np.linalg.norm(z, axis=-1, keepdims=True)
    z = z + jolt * rng.normal(size=(starts, _GROUP, len(basis))) / np.sqrt(len(basis))
    candidates[..., : len(basis)] = rng.choice([1, 1, 0.3, 0.1], (starts, 1, 1)) * z @ basis.T
    return candidates


def _inside(landscape: Landscape, candidates: np.ndarray) -> np.ndarray:
    """Those outside the ball shrink to just inside: on its surface no slope leads inwards."""
    bounded, radius = np.asarray(landscape.bounded), float(landscape.radius)
    theta, free = np.split(candidates, [len(bounded)], axis=-1)
    excess = np.linalg.norm(theta * bounded, axis=-1, keepdims=True) / radius
    return np.concatenate([theta / np.where(excess > 1 + 1e-9, 1.01 * excess, 1), free], axis=-1)


def _no_minimiser(landscape: Landscape, ends: Ends) -> str:
    """Why the lowest point found is no minimiser, or nothing if it seems to be one."""
    point, value = np.asarray(ends.points[ends.values.argmin()]), ends.values.min()
    if value == np.inf:
        return "was not minimised: the loss is NaN or infinite."
    flat, falling, held = map(np.asarray, _far_out(landscape, point))
    rows, _, weights, radius, bounded, basis = map(np.asarray, landscape[1:])
    rows, flat, scores = (a[weights > 0] for a in (rows, flat, rows @ point[: len(basis)]))
    if held and np.abs(point[len(basis) :]).max() > _RUNAWAY:
        return "has no minimiser that the search could reach: a learned parameter ran away."
    if np.isinf(radius):
        # Some direction then moves only rows whose loss has all but reached its limit.
        ranks = [np.linalg.matrix_rank(part @ basis) for part in (rows * ~flat[:, None], rows)]
        escapes = ranks[0] < ranks[1]
        what = "classifier grows. Bound the coefficients with a radius"
    else:
        free_intercept = rows[0, -1] and not bounded[-1]
        escapes = free_intercept and flat.all() and abs(np.sign(scores).mean()) == 1
        what = "intercept grows"
    if value < _BOTTOMLESS or (falling and escapes):
        return f"seems to have no minimiser: it keeps falling as the {what}."
    return ""


@compiled
def _far_out(landscape: Landscape, point: Array) -> tuple[Array, Array, Array]:
    """Which rows' losses have levelled out, whether they never quite do, and if a prior is owed."""
    model, (theta, free) = landscape.model, jnp.split(point, [len(landscape.basis)])
    params = model.parameters.constrain(free) or None
    slopes = jax.grad(lambda s: model.loss(s, landscape.y, params).sum())(landscape.rows @ theta)
    return (
        jnp.abs(slopes) < 1e-7,
        ball.keeps_falling(model, point.dtype),
        model.parameters.prior(free) > 0,
    )


def _onto_ties(landscape: Landscape, point: np.ndarray, clean: WeightedPoints) -> np.ndarray:
    """θ, with scores that are 0 but for the descent's error made exactly 0."""
    width = len(landscape.basis)
    theta, rows = point[:width], clean.rows
    rows[:, -1] = np.asarray(landscape.rows)[0, -1]
    near = rows[np.abs(rows @ theta) < _NEAR_TIE]
    if len(near):
        tied = theta - np.linalg.lstsq(near, near @ theta)[0]
        before, after = (
            float(_value(landscape, p)) for p in (point, np.append(tied, point[width:]))
        )
        theta = tied if after - before < SAME_MINIMUM else theta
    return without_roundoff(theta, np.abs(clean.rows).max(0))
