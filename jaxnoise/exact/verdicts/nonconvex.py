"""The lowest minimum that a wide search finds, for a loss that is not convex."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.exact.verdicts import ball
from jaxnoise.exact.verdicts.descent import Landscape, descents
from jaxnoise.exact.verdicts.minimisers import Minimisers, Question, Tally, without_dust
from jaxnoise.models.base import Model

# Descents that end this close in risk have found equally good minima.
SAME_MINIMUM = 1e-7
_STARTS, _FEWEST_STARTS = 64, 8
_LOSSES_AT_ONCE = 2**21  # fewer starts are taken where their rows would exceed this
_GROUP = 64  # candidates for each start
_SCORE_SIZES = (0.3, 300.0)
_NEAR_TIE = 1e-4
_BOTTOMLESS = -1e12
_RUNAWAY = 9.0  # of a raw parameter, such as ln λ


def minimisers(
    model: Model, train: Tally, question: Question, rival: np.ndarray | None
) -> Minimisers:
    """Descend from seeded starts in every direction and at every scale, and from `rival`."""
    ball.check_size(len(train.points))
    landscape = _landscape(model, train, question)
    width = len(landscape.basis)
    starts = int(np.clip(_LOSSES_AT_ONCE // len(landscape.y), _FEWEST_STARTS, _STARTS))
    batches = [
        descents(landscape, _candidates(landscape, starts, seed, None if seed else rival))
        for seed in range(question.effort)
    ]
    points, values, settled = (np.concatenate(part) for part in zip(*batches, strict=True))
    points[:, width - 1] *= question.fit_intercept
    best, lowest = points[values.argmin()], float(values.min())
    equals = values <= lowest + SAME_MINIMUM
    found = Minimisers(local=True, convincing=False, best=best, lowest=lowest)
    if reason := _no_minimiser(landscape, best, lowest, bool(settled[equals].any())):
        return dataclasses.replace(found, note=reason)

    clean = question.clean
    members = [_onto_ties(landscape, point, clean) for point in points[equals]]
    members = [members[index] for index in values[equals].argsort(kind="stable")]
    least, greatest = (extreme(members, key=question.clean_risk) for extreme in (min, max))
    # A start for each orthant covers a small space. In a large one, nearly all must agree.
    small = 2 ** (width - 1 + question.fit_intercept) <= len(values)
    convincing = bool(equals.sum() >= 2 if small else equals.mean() >= 0.9)
    return dataclasses.replace(
        found,
        least=least,
        greatest=greatest,
        optimum=lowest,
        params={name: float(value) for name, value in model.constrain(best[width:]).items()},
        convincing=convincing,
        note=f"is not convex: its minimiser is the best of {len(values)} starts, and may be only "
        "local.",
    )


def value_at(model: Model, train: Tally, question: Question, point: np.ndarray) -> float:
    return float(_value(_landscape(model, train, question), point))


_value = jax.jit(Landscape.value)


def _landscape(model: Model, train: Tally, question: Question) -> Landscape:
    X, y, weights = ball.labelled_rows(train.points, train.mass, least=8)
    anchored = model.always_penalize_intercept
    # Centring moves the intercept, which must then be free.
    mean = weights @ X * (question.fit_intercept and not anchored)
    deviation = np.sqrt(weights @ (X - mean) ** 2)
    gain = 1 / np.where(deviation > 1e-9 * np.abs(mean), deviation, np.maximum(np.abs(mean), 1))
    basis = np.diag(np.append(gain, 1.0))
    basis[-1, :-1] = -mean * gain
    rows = np.column_stack([X, np.full(len(X), float(question.fit_intercept))])
    bounded = np.append(np.ones(len(gain)), anchored and question.fit_intercept)
    return Landscape(model, *map(jnp.asarray, (rows, y, weights, question.radius, bounded, basis)))


def _candidates(
    landscape: Landscape, starts: int, seed: int, rival: np.ndarray | None
) -> np.ndarray:
    """(starts, _GROUP, point): each group has random directions at one size of score."""
    rows, y, weights, radius, bounded, basis = map(np.asarray, landscape[1:])
    rng, width = np.random.default_rng(seed), len(basis)
    sizes = np.geomspace(*_SCORE_SIZES, starts)[:, None, None]
    theta = sizes * rng.normal(size=(starts, _GROUP, width)) @ basis.T / np.sqrt(width)
    root = np.sqrt(weights)
    theta[0] = np.linalg.lstsq(root[:, None] * rows, root * y)[0]
    # Just inside the ball: on its surface a descent would see no slope inwards.
    length = np.linalg.norm(theta * bounded, axis=-1, keepdims=True)
    theta /= np.maximum(length / (0.99 * radius), 1)
    initial = np.array(landscape.model.initial_raw())
    raw = initial + rng.normal(size=(starts, _GROUP, len(initial)))
    candidates = np.concatenate([theta, raw], axis=-1)
    # Some starts are left to chance, as the deepest basin need not look best from its rim.
    candidates[2::3] = candidates[2::3, :1]
    if rival is not None:
        candidates[1] = rival
    return candidates


def _no_minimiser(landscape: Landscape, point: np.ndarray, value: float, settled: bool) -> str:
    """Why the lowest point found is no minimiser, or nothing if it seems to be one."""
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
    return "" if settled else "was not minimised: no descent settled. A smaller radius may help."


@jax.jit
def _far_out(landscape: Landscape, point: Array) -> tuple[Array, Array, Array]:
    """Which rows' losses have levelled out, whether they never quite do, and if a prior is owed."""
    model, (theta, raw) = landscape.model, jnp.split(point, [len(landscape.basis)])
    params = model.constrain(raw) or None
    slopes = jax.grad(lambda s: model.loss(s, landscape.y, params).sum())(landscape.rows @ theta)
    return jnp.abs(slopes) < 1e-7, ball.keeps_falling(model, point.dtype), model.prior(raw) > 0


def _onto_ties(landscape: Landscape, point: np.ndarray, clean: Tally) -> np.ndarray:
    """θ, with scores that are 0 but for the descent's error made exactly 0."""
    width = len(landscape.basis)
    theta, rows = point[:width], clean.rows
    rows[:, -1] = np.asarray(landscape.rows)[0, -1]
    near = rows[np.abs(rows @ theta) < _NEAR_TIE]
    if len(near):
        tied = theta - np.linalg.lstsq(near, near @ theta)[0]
        rise = float(_value(landscape, np.append(tied, point[width:]))) - float(
            _value(landscape, point)
        )
        theta = tied if rise < SAME_MINIMUM else theta
    return without_dust(theta, np.abs(clean.rows).max(0))
