"""How many labels were flipped at random, as far as the labels alone can show it.

Random flips strike a row however deep it lies in its class. Every other cause of disagreement
between labels and a model depends on where the row lies: overlap between classes, a bend in their
boundary, or the model's own weakness. So only a share of disagreement that has levelled off, the
floor, is counted. It gives a lower limit. Mistakes that follow the features cannot be told from
the truth, and so there is no upper one.

The share that disagrees is fitted as floor + (start - floor)·exp(-(z/scale)^shape), where z is the
row's depth in the class that the model gives it. Depth comes from ranks, which need no calibration.
The lower limit is the floor's 95% profile-likelihood limit, less an allowance for the model's own
errors. Nothing is claimed if the floor's rows gather in one region, and pairs of classes that
overlap are left out, as neighbouring grades do.

This assumes that some rows of each class are beyond doubt. A cause that the table lacks, and that
changes the class of rows anywhere, cannot be told from flips. A small region that follows no column
can pass for them too.
"""

import math
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxnoise.engine.curved import standard_error
from jaxnoise.studies.audit.doubt import Support, lead

BINS = 25
SCALES, SHAPES = np.geomspace(0.003, 30, 60), (0.75, 1, 2)
STARTS = (0.5, 0.65, 0.8)  # at the boundary, where a toss among K classes errs by 1 - 1/K
# Twice the log of a likelihood ratio: for the lower limit or a hint of a floor, and to assert one.
LIKELY, CLEAR = 3.84, 8.0
MOST_EVIDENCE = 1000  # disagreements, past which the curve's error outweighs the sample's
# A model's own errors reach its surest rows too, and the weaker it is the more of them do. This
# share of all its disagreements may lie level without any flip.
OWN_ERRORS = 1 / 6
CLEAN_SHARE = 0.05  # the most disagreement that is no sign of noise
SURE = 0.25  # the most disagreement among rows that count as sure
FEWEST_FLIPS = 4  # fewer rows cannot show that they are spread at random
FEWEST_FLIPS_BY_SUPPLIED = 10  # a user's model has no second one to excuse an unusual row
REGION, SAMPLE = 0.1, 200  # a share of a class's sure rows; how many suspects are tested for it
NEAR = 0.3  # the share of a class's rows, nearest to another class, in which the two may overlap
# Along the other rows, flips have a mean position of ½. It may fall short by the first amount and
# count as level. Overlap that passes for a floor falls short by about the second.
LEVEL, SLOPED = 0.04, 0.12
# Kuiper's statistic for disagreements along a column: as a share of them, and in deviations.
BAND_SHARE, BAND_DEVIATIONS = 0.3, 2.6
CERTAIN = 1 - 1e-5
MOST_TIED, FEWEST_UNTIED = 0.05, 0.05  # shares of a class's rows, and of all the rows
FEWEST_VOTES, MOST_VOTES = 10, 60  # behind probabilities that are shares of a vote
LEAST_LEAD = 1.3  # times as common as any other label, for a class to be recognised

Answer = Literal["noise", "no sign", "cannot tell"]


class Flips(NamedTuple):
    """Unless the answer is "noise", no flip is claimed: the counts are 0."""

    answer: Answer
    estimate: int
    low: int
    suspects: int  # how many rows are worth checking
    counts: np.ndarray  # (true class, label): estimated rows, with none on the diagonal
    transition: np.ndarray
    unrecognised: list[int]  # classes that the model finds nowhere
    is_gathered: bool = False  # the floor's rows lie in one region, which the model may have missed
    is_partial: bool = False  # some classes overlap, and flips between those are not counted


class _Floor(NamedTuple):
    rate: float
    low: float  # of the share that is flipped, beyond the model's own errors
    evidence: float  # against a floor of 0
    curve: np.ndarray  # each row's chance of disagreeing


def count_flips(support: Support, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Flips:
    """From each row's support and its label, 0..K-1. X may have no columns."""
    (rows, classes), suggested = support.by_class.shape, support.by_class.argmax(1)
    sizes, disagrees = np.bincount(suggested, minlength=classes), suggested != y
    leads = pd.Series(lead(support.by_class).max(1)).groupby(suggested)
    confidence_rank = (leads.rank().to_numpy() - 0.5) / sizes[suggested]

    def table(weights: np.ndarray) -> np.ndarray:
        cells = np.bincount(suggested * classes + y, weights, classes**2)
        return cells.reshape(classes, classes)

    # Else a class that the features say nothing of would pass for a floor under the others.
    known = _is_recognised(table(1.0 * (confidence_rank > 0.5))) | _is_recognised(
        table(np.ones(rows))
    )
    unrecognised, counts = np.flatnonzero(~known).tolist(), np.zeros((classes, classes))
    nothing = Flips(
        answer="cannot tell",
        estimate=0,
        low=0,
        suspects=0,
        counts=counts,
        transition=np.eye(classes),
        unrecognised=unrecognised,
    )
    if known.sum() < 2:
        return nothing
    judged = known[y] & known[suggested]
    against, depth = disagrees & judged, _depth(confidence_rank, sizes[suggested], classes)

    def floor_of(counted: np.ndarray) -> _Floor:
        floor = _floor(
            confidence_rank[judged], depth[judged], counted[judged], groups[judged], classes
        )
        curve = np.ones(rows)
        curve[judged] = floor.curve
        return floor._replace(curve=curve)

    floor = floor_of(against)
    on_floor = 2 * floor.rate > floor.curve
    sure = (confidence_rank > 0.5) | (on_floor & (floor.evidence > LIKELY))
    sure |= leads.rank(method="max").to_numpy() == sizes[suggested]  # all may tie for surest
    suspects = int((against & sure & (floor.curve < SURE)).sum())
    if floor.evidence < LIKELY and known.all() and disagrees.sum() + 3 <= CLEAN_SHARE * rows:
        return nothing._replace(answer="no sign")
    floor_rows = X[on_floor], suggested[on_floor], disagrees[on_floor]
    is_gathered = _lie_far_out(*floor_rows) or _lie_in_a_band(*floor_rows)
    nothing = nothing._replace(suspects=suspects, is_gathered=is_gathered)
    if is_gathered:
        return nothing

    supplied = support.supplied_probabilities
    if supplied is not None and (
        floor.evidence <= CLEAR or _hides_its_errors(supplied, suggested, confidence_rank >= 0.5)
    ):
        return nothing

    # A class may lie between others and have no sure end, or the model may be too weak to find it.
    scores = support.by_class if supplied is None else supplied
    counted = _without_overlap(against, scores, suggested, y)
    if (counted != against).any():
        floor = floor_of(counted)
    on_floor = counted & (2 * floor.rate > floor.curve)
    fewest = FEWEST_FLIPS if supplied is None else FEWEST_FLIPS_BY_SUPPLIED
    if floor.evidence <= CLEAR or floor.low <= 0 or on_floor.sum() < fewest:
        return nothing

    low = max(1, math.floor(floor.low * judged.sum()))
    estimate = max(low, round(floor.rate * judged.sum()))
    counts = table(counted * (floor.rate / floor.curve) ** 2)
    counts *= estimate / counts.sum()
    transition = counts / np.maximum(sizes, counts.sum(1) + 1e-9)[:, None]
    return Flips(
        answer="noise",
        estimate=estimate,
        low=low,
        suspects=max(min(estimate, int(against.sum())), suspects),
        counts=counts,
        transition=transition + np.diag(1 - transition.sum(1)),
        unrecognised=unrecognised,
        is_partial=bool((counted != against).any()),
    )


def _without_overlap(
    against: np.ndarray, scores: np.ndarray, suggested: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Those of the disagreements that are spread over their class as evenly as flips would be.

    Take the rows that the model puts in one class, in order of their distance from another. If
    the two overlap, the other's label thins out along that order, and may never reach 0. Then
    the pairs of classes whose disagreements crowd at their boundary are left out, and the rest
    counts only if it is clearly level.
    """
    by_class = pd.DataFrame(-scores).groupby(suggested)
    own_label, size = (np.arange(len(y)), y), np.bincount(suggested)[suggested]
    first, last = (
        (by_class.rank(end).to_numpy()[own_label] - 0.5) / size for end in ("min", "max")
    )

    # A row could lie anywhere among its ties, of which a vote has many. So it may be partly far.
    far = np.clip((last - NEAR) / np.maximum(last - first, 1e-12), 0, 1)
    position = ((np.maximum(first, NEAR) + last) / 2 - NEAR) / (1 - NEAR)

    def shortfall(counted: np.ndarray) -> tuple[float, float]:
        """Of the mean position of those that are far, and twice its standard error under flips."""
        found = far[counted].sum()
        if not found:
            return math.inf, 0.0
        return 0.5 - (far * position)[counted].sum() / found, (3 * found) ** -0.5

    short, margin = shortfall(against)
    pair = np.minimum(suggested, y) * scores.shape[1] + np.maximum(suggested, y)
    # The floor's curve itself fits the overlap of a single pair.
    allowed = 2 * LEVEL if len(np.unique(pair[against])) == 1 else LEVEL
    if short < max(allowed, margin):
        return against
    near, total = (np.bincount(pair, rows) for rows in (against * (1 - far), against))
    overlaps = near > NEAR * total + 2 * np.sqrt(NEAR * (1 - NEAR) * total)
    short, margin = shortfall(rest := against & ~overlaps[pair])
    return rest & (short < LEVEL and max(short, 0) + margin < SLOPED)


def _depth(confidence_rank: np.ndarray, class_size: np.ndarray, classes: int) -> np.ndarray:
    """How far each row would lie from the boundary, were the scores normal.

    If the other classes are rare, the boundary lies in the tail, and overlap reaches further
    down the ranks.
    """
    others = np.maximum(len(confidence_rank) - class_size, 1) / (classes - 1)
    beyond = others / (others + class_size)
    quantile = np.vectorize(NormalDist().inv_cdf)
    return quantile(beyond + (1 - beyond) * confidence_rank) - quantile(beyond)


def _lie_far_out(X: np.ndarray, suggested: np.ndarray, disagrees: np.ndarray) -> bool:
    """Whether most rows that disagree lie far out towards the others that do. Flips would not."""
    far: list[bool] = []
    for k in np.unique(suggested[disagrees]) if X.size else ():
        peers = X[suggested == k] - X[suggested == k].mean(0)
        odd = peers[disagrees[suggested == k]][:SAMPLE]
        towards = odd.sum(0) - odd
        beyond = peers[:: 1 + len(peers) // 5000] @ towards.T >= (odd * towards).sum(1)
        far += list(beyond.mean(0) < REGION)
    chance = REGION * len(far)
    return bool(2 * sum(far) >= len(far) and sum(far) > chance + 3 * chance**0.5)


def _lie_in_a_band(X: np.ndarray, suggested: np.ndarray, disagrees: np.ndarray) -> bool:
    """Whether the rows that disagree crowd into some range of one column, by Kuiper's test."""
    if not disagrees.any():
        return False
    expected = pd.Series(disagrees).groupby(suggested).transform("mean").to_numpy()
    deviation = np.sqrt(np.sum(expected * (1 - expected)))
    least = max(BAND_SHARE * disagrees.sum(), BAND_DEVIATIONS * deviation)
    for column in X.T:
        excess = np.bincount(np.unique(column, return_inverse=True)[1], disagrees - expected)
        if np.ptp(excess.cumsum()) > least:
            return True
    return False


def _hides_its_errors(chances: np.ndarray, suggested: np.ndarray, is_sure: np.ndarray) -> bool:
    """Whether a user's model would leave a floor of its own errors, which looks like flips.

    A model that was fitted to flipped labels is never certain, so one that is, such as naive
    Bayes, is miscalibrated. One with few distinct outputs, such as a tree, cannot order its rows.
    A vote of neighbours has few too, and is often unanimous, but each row's is its own, and they
    are well apart. A tree's leaves give all their rows one value, and nearly the same in each fold.
    """
    _, kind, counts = np.unique(chances, axis=0, return_inverse=True, return_counts=True)
    tied = counts[kind.ravel()]
    share_tied = np.mean(((tied - 1) / np.bincount(suggested)[suggested])[is_sure])
    is_coarse = share_tied > MOST_TIED and np.mean(tied == 1) < FEWEST_UNTIED
    steps = np.diff(np.unique(chances))
    steps = steps[steps > 1e-6]  # the others are rounding errors
    is_vote = len(steps) >= FEWEST_VOTES and steps.min() > 1 / MOST_VOTES
    return not is_vote and bool(is_coarse or np.median(chances.max(1)[is_sure]) > CERTAIN)


def _is_recognised(counts: np.ndarray) -> np.ndarray:
    """Whether each class's label is clearly the commonest among the rows that are given it."""
    own = np.diagonal(counts)
    runner_up = (counts - np.diag(own)).max(1)
    is_clear = (own > 0) & (own - runner_up >= 2 * np.sqrt(own + runner_up))
    return is_clear & (own >= LEAST_LEAD * runner_up)


def _floor(
    confidence_rank: np.ndarray,
    depth: np.ndarray,
    disagrees: np.ndarray,
    groups: np.ndarray,
    classes: int,
) -> _Floor:
    """The floor's profile likelihood, on a grid."""
    # The bins are finest at the boundary, where the curve is steepest. They go by rank, so that
    # each holds the classes in the same shares, and has the same floor.
    bins = np.unique((np.sqrt(confidence_rank) * BINS).astype(int), return_inverse=True)[1]
    sizes, against, total = np.bincount(bins), np.bincount(bins, disagrees), disagrees.sum()
    z = np.bincount(bins, depth) / sizes
    fades = np.exp(-np.vstack([(z / SCALES[:, None]) ** shape for shape in SHAPES]))
    starts = np.array([start for start in STARTS if start <= 1 - 1 / classes])
    rates = np.linspace(0, min((total + 3 * total**0.5 + 5) / len(bins), starts[-1]), 121)
    floors = rates[:, None, None, None]
    curves = floors + np.maximum(starts[:, None, None] - floors, 0) * fades
    curves = np.maximum(curves.reshape(len(rates), -1, len(z)), 1e-12)
    logs = np.log(curves) @ against + np.log1p(-curves) @ (sizes - against)
    best = np.unravel_index(logs.argmax(), logs.shape)

    # Rows of one group may err together, and then say less than their number.
    residuals = disagrees - (against / sizes)[bins]
    units = np.unique(groups, return_inverse=True)[1]
    alike = 1.0
    if residuals.any() and 0 < units.max() < len(units) - 1:
        alike = len(bins) * standard_error(residuals, units) ** 2 / residuals.var()
    deviance = 2 * (logs.max() - logs.max(1)) / max(1, alike, total / MOST_EVIDENCE)
    flipped = (rates - OWN_ERRORS * disagrees.mean()) / (1 - OWN_ERRORS)
    return _Floor(
        rate=float(rates[best[0]]),
        low=flipped[deviance < LIKELY][0],
        evidence=deviance[0],
        curve=curves[best][bins],
    )
