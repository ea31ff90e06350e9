"""The set of all minimisers of a convex risk, and the clean risks that occur in it.

Between two minimisers the risk is constant, so each row's score either stays put or moves along a
straight piece of the loss. The set is therefore a polyhedron, and linear programs explore it.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.exact.verdicts.minimisers import WeightedPoints
from jaxnoise.models.loss import Loss

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult
    from scipy.sparse import csr_array

# A kink this near a score is taken to be at it: the solver rounds corners by less.
NEAR_KINK = 1e-3
MAX_PROGRAMS = 400
_FAR = 1e3
_WIDTH = 1e-6  # a narrower range of scores is a single score
_ACCURATE = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}

Limits = tuple[tuple[np.ndarray, float], ...]  # each (row, bound) asks that row·θ ≤ bound


class Pieces(NamedTuple):
    """For each row, the tangents just left and right of its score, as (2, rows)."""

    slope: Array
    offset: Array
    low: Array  # the loss follows that tangent from `low` to `high`
    high: Array


@compiled
def pieces(model: Loss, scores: Array, y: Array) -> Pieces:
    anchors = jnp.stack([scores - NEAR_KINK, scores + NEAR_KINK])
    y = jnp.stack([y, y])
    slope_at = jax.grad(lambda at: model.loss(at, y).sum())
    slope = slope_at(anchors)

    def end(direction: int) -> Array:
        def halve(_: int, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (bracket[0] + bracket[1]) / 2
            same = slope_at(middle) == slope
            return jnp.where(same, middle, bracket[0]), jnp.where(same, bracket[1], middle)

        return jax.lax.fori_loop(0, 64, halve, (anchors, anchors + direction * _FAR))[0]

    return Pieces(
        slope=slope, offset=model.loss(anchors, y) - slope * anchors, low=end(-1), high=end(1)
    )


def onto_kinks(
    model: Loss, rows: np.ndarray, y: np.ndarray, weights: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """θ moved the least that puts each score which is near a corner of the loss exactly on it."""
    slope, offset, low, high = map(np.asarray, pieces(model, rows @ theta, y))
    at = (weights > 0) & (high - low > NEAR_KINK).all(0) & (slope[0] != slope[1])
    corners = np.diff(offset[:, at], axis=0)[0] / -np.diff(slope[:, at], axis=0)[0]
    return theta + np.linalg.lstsq(rows[at], corners - rows[at] @ theta)[0]


class Polyhedron:
    """θ = origin + basis·u, where limits·(u, t) ≤ bounds for some extra variables t."""

    def __init__(self, origin: np.ndarray, basis: np.ndarray) -> None:
        self.origin, self.basis = origin, basis
        self.limits: np.ndarray | csr_array = np.zeros((0, basis.shape[1]))
        self.bounds = np.zeros(0)
        self.programs = 0

    def minimise(self, cost: np.ndarray, extra: Limits = ()) -> "OptimizeResult":
        """The program's result, under the `extra` limits too."""
        from scipy import sparse
        from scipy.optimize import linprog

        self.programs += 1
        free, width = self.basis.shape[1], self.limits.shape[1]
        added = np.array([self.cost_of(row) for row, _ in extra]).reshape(-1, width)
        return linprog(
            cost,
            sparse.vstack([sparse.csr_array(self.limits), sparse.csr_array(added)]),
            np.append(self.bounds, [bound - row @ self.origin for row, bound in extra]),
            bounds=[(-_FAR, _FAR)] * free + [(None, None)] * (width - free),
            options=_ACCURATE,
        )

    def cost_of(self, row: np.ndarray) -> np.ndarray:
        return np.pad(row @ self.basis, (0, self.limits.shape[1] - self.basis.shape[1]))

    def theta(self, result: "OptimizeResult") -> np.ndarray:
        return self.origin + self.basis @ result.x[: self.basis.shape[1]]

    def ends(self, row: np.ndarray, extra: Limits = ()) -> list[np.ndarray]:
        """The θ at which row·θ is least and greatest; none if the set is empty."""
        results = (self.minimise(sign * self.cost_of(row), extra) for sign in (1, -1))
        return [self.theta(result) for result in results if result.success]


def free_directions(fixed: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the changes in θ that leave fixed·θ alone."""
    from scipy.linalg import null_space

    if not len(fixed):
        return np.eye(fixed.shape[1])
    return null_space(np.linalg.qr(fixed, mode="r"), rcond=1e-11)


def around(
    model: Loss,
    rows: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    theta: np.ndarray,
    pinned: np.ndarray,
) -> Polyhedron:
    """The minimisers that lie on the same pieces of the loss as a near minimiser θ.

    Its origin is the best point on those pieces, which is exact for a piecewise linear loss.
    `pinned` marks the entries of θ that may not move, and rows of weight 0 are padding.
    """
    from scipy import sparse

    found = pieces(model, rows @ theta, y)
    slope, offset, low, high = (np.asarray(part)[:, weights > 0] for part in found)
    rows, weights = rows[weights > 0], weights[weights > 0]
    straight = high - low > NEAR_KINK
    moves = straight.any(0)
    flat = Polyhedron(theta, free_directions(np.vstack([rows[~moves], np.eye(len(theta))[pinned]])))
    if not flat.basis.size or not moves.any():
        return flat

    # t_i is at least each straight tangent of row i, whose score stays where those are the loss.
    scores, along = rows[moves] @ theta, rows[moves] @ flat.basis
    straight, slope, offset = straight[:, moves], slope[:, moves], offset[:, moves]
    low = np.minimum(scores, np.where(straight, low[:, moves], np.inf).min(0))
    high = np.maximum(scores, np.where(straight, high[:, moves], -np.inf).max(0))
    identity = sparse.eye_array(len(scores), format="csr")
    blocks, bounds = [[along, None], [-along, None]], [high - scores, scores - low]
    for side, used in enumerate(straight):
        blocks.append([(slope[side][:, None] * along)[used], -identity[used]])
        bounds.append(-(slope[side] * scores + offset[side])[used])
    matrices = [[b if b is None else sparse.csr_array(b) for b in pair] for pair in blocks]
    flat.limits, flat.bounds = sparse.block_array(matrices, format="csr"), np.hstack(bounds)

    # Rows that cannot move add a constant to the risk.
    risk = np.append(np.zeros(flat.basis.shape[1]), weights[moves])
    best = flat.minimise(risk)
    if best.success:
        flat.limits = sparse.vstack([flat.limits, sparse.csr_array(risk[None])], format="csr")
        flat.bounds = np.append(flat.bounds, best.fun + 1e-13)
        step = np.where(np.arange(len(risk)) < flat.basis.shape[1], best.x, 0)
        flat.origin, flat.bounds = flat.theta(best), flat.bounds - flat.limits @ step
    return flat


class Exploration(NamedTuple):
    members: list[np.ndarray]
    unique: bool
    complete: bool


def explore(flat: Polyhedron, clean: WeightedPoints) -> Exploration:
    """Members that include those of least and greatest clean risk, if the budget allows."""
    if not flat.basis.size:
        return Exploration(members=[flat.origin], unique=True, complete=True)
    along = clean.rows @ flat.basis
    movable = np.flatnonzero(np.abs(along).max(1) > 1e-9 * np.abs(clean.rows).max(1))
    # Only a set of measure 0 of directions would miss a line along which the minimisers extend.
    probe = flat.basis @ np.random.default_rng(0).normal(size=flat.basis.shape[1])
    ends = flat.ends(probe)
    if len(ends) == 2 and probe @ (ends[1] - ends[0]) < _WIDTH:
        return Exploration(members=[flat.origin], unique=True, complete=True)

    members, complete = [flat.origin], len(ends) == 2
    # Depth first through the points, following each sign that a point's score can still take.
    pending: list[tuple[int, Limits, np.ndarray]] = [(0, (), flat.origin)]
    while pending and flat.programs < MAX_PROGRAMS:
        depth, extra, member = pending.pop()
        members.append(member)
        if depth == len(movable):
            continue
        row = clean.rows[movable[depth]]
        ends = flat.ends(row, extra)
        if len(ends) < 2:
            complete = False
            continue
        low, high = (row @ end for end in ends)
        for side, end, extent in ((1, ends[0], -low), (-1, ends[1], high)):
            if extent > _WIDTH:
                clear = min(extent / 2, 10 * _WIDTH * max(1, np.abs(end).max()))
                inside = member if -side * row @ member >= clear else end
                pending.append((depth + 1, (*extra, (side * row, -clear)), inside))
        if low <= _WIDTH and high >= -_WIDTH:
            share = np.clip(-low / (high - low), 0, 1) if high > low else 0
            tied = ends[0] + share * (ends[1] - ends[0])
            level = row @ tied
            pending.append((depth + 1, (*extra, (row, level), (-row, -level)), tied))
    return Exploration(members=members, unique=False, complete=complete and not pending)
