"""How many labels are wrong.

Where classes overlap, or a boundary bends more than the model can, the labels that disagree with
the model thin out as it grows surer. Flips strike sure rows too, and leave a floor. So the share
that disagrees is fitted as floor + (start - floor)·exp(-(z/scale)^shape), where z is the row's
depth in the class that it is given. That comes from ranks, which need no calibration.
"""

import math
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxnoise.studies.audit.doubt import lead, standard_error

BINS = 25
SCALES, SHAPES = np.geomspace(0.003, 30, 60), (0.75, 1, 2)
STARTS = (0.5, 0.65, 0.8)  # a toss between two classes; among more, it may be worse
# Twice the log of a likelihood ratio: for a 95% range or a hint of a floor, and to assert one.
LIKELY, CLEAR = 3.84, 8.0
MOST_EVIDENCE = 1000  # disagreements, past which the curve's error outweighs the sample's
CLEAN_SHARE, CLEAN_FLOOR = 0.05, 0.03  # the most disagreement that is no sign of noise
SURE = 0.25  # the most disagreement among rows that count as sure
FEWEST_FLIPS = 4  # fewer rows cannot show that they are spread at random
REGION, SAMPLE = 0.1, 200  # a share of a class's sure rows; how many suspects are tested for it

Answer = Literal["noise", "no sign", "cannot tell"]


class Wrong(NamedTuple):
    answer: Answer
    estimate: int | None
    low: int
    high: int
    suspects: int
    flips: np.ndarray  # (true class, label): how many rows, with none on the diagonal
    transition: np.ndarray
    unrecognised: list[int]  # classes that the model finds nowhere
    gathered: bool = False  # the floor's rows lie in one region, which the model may have missed


class _Floor(NamedTuple):
    rate: float
    low: float
    high: float
    evidence: float  # against a floor of 0
    curve: np.ndarray  # each row's chance of disagreeing


def count_wrong(support: np.ndarray, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Wrong:
    """From each row's out-of-fold support for each class, and its label, 0..K-1. X may be empty."""
    (rows, classes), suggested = support.shape, support.argmax(1)
    sizes, disagrees = np.bincount(suggested, minlength=classes), suggested != y
    leads = pd.Series(lead(support).max(1)).groupby(suggested)
    sureness = (leads.rank().to_numpy() - 0.5) / sizes[suggested]

    def table(weights: np.ndarray) -> np.ndarray:
        cells = np.bincount(suggested * classes + y, weights, classes**2)
        return cells.reshape(classes, classes)

    # Else a class that the features say nothing of would pass for a floor under the others.
    known = _leads(table(1.0 * (sureness > 0.5))) | _leads(table(np.ones(rows)))
    unrecognised, flips = np.flatnonzero(~known).tolist(), np.zeros((classes, classes))
    if known.sum() < 2:
        return Wrong("cannot tell", None, 0, rows, 0, flips, np.eye(classes), unrecognised)
    judged = known[y] & known[suggested]
    depth = _depth(sureness, sizes[suggested], classes)
    floor = _floor(sureness[judged], depth[judged], disagrees[judged], groups[judged], classes)
    curve, size = np.ones(rows), int(judged.sum())
    curve[judged] = floor.curve
    estimate: int | None = round(floor.rate * size)
    # Near a boundary, a label that disagrees may be wrong as well as not.
    undecided = max(0, disagrees.sum() - floor.rate * size)
    high = min(rows - 1, math.ceil(max(floor.high * size, disagrees.sum() + 2 * undecided**0.5)))

    answer: Answer
    low, against, on_floor = 0, disagrees & judged, 2 * floor.rate > curve
    gathered = _gathered(X[on_floor], suggested[on_floor], disagrees[on_floor])
    if floor.evidence > CLEAR and (against & on_floor).sum() >= FEWEST_FLIPS and not gathered:
        answer, low = "noise", max(1, math.floor(floor.low * size))
        estimate = max(low, round(floor.rate * size))
        suspects = min(estimate, int(against.sum()))
    elif (
        floor.evidence < LIKELY
        and known.all()
        and disagrees.mean() <= CLEAN_SHARE
        and floor.high <= CLEAN_FLOOR
    ):
        answer, estimate, suspects = "no sign", 0, 0
    else:
        answer = "cannot tell"
        estimate = estimate if floor.evidence > LIKELY and not gathered else None
        sure = (sureness > 0.5) | (on_floor & (floor.evidence > LIKELY))
        sure |= leads.rank(method="max").to_numpy() == sizes[suggested]  # all may tie for surest
        suspects = int((against & sure & (curve < SURE)).sum())
    if estimate:
        flips = table(against * (floor.rate / curve) ** 2)
        flips *= estimate / flips.sum()
    transition = flips / np.maximum(sizes, flips.sum(1) + 1e-9)[:, None]
    transition += np.diag(1 - transition.sum(1))
    return Wrong(answer, estimate, low, high, suspects, flips, transition, unrecognised, gathered)


def _depth(sureness: np.ndarray, class_size: np.ndarray, classes: int) -> np.ndarray:
    """How far each row would lie from the boundary, were the scores normal.

    A rare rival puts the boundary in their tail, so that overlap reaches further down the ranks.
    """
    rival = np.maximum(len(sureness) - class_size, 1) / (classes - 1)
    beyond = rival / (rival + class_size)
    quantile = np.vectorize(NormalDist().inv_cdf)
    return quantile(beyond + (1 - beyond) * sureness) - quantile(beyond)


def _gathered(X: np.ndarray, suggested: np.ndarray, disagrees: np.ndarray) -> bool:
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


def _leads(counts: np.ndarray) -> np.ndarray:
    """Whether each class's label is clearly the commonest among the rows that are given it."""
    own = np.diagonal(counts)
    rival = (counts - np.diag(own)).max(1)
    return (own > 0) & (own - rival >= 2 * np.sqrt(own + rival))


def _floor(
    sureness: np.ndarray, depth: np.ndarray, disagrees: np.ndarray, groups: np.ndarray, classes: int
) -> _Floor:
    """The floor's profile likelihood, on a grid."""
    # The bins are finest at the boundary, where the curve is steepest. They go by rank, so that
    # each holds the classes in the same shares, and has the same floor.
    bins = np.unique((np.sqrt(sureness) * BINS).astype(int), return_inverse=True)[1]
    sizes, against, total = np.bincount(bins), np.bincount(bins, disagrees), disagrees.sum()
    z = np.bincount(bins, depth) / sizes
    fades = np.exp(-np.vstack([(z / SCALES[:, None]) ** shape for shape in SHAPES]))
    starts = np.array(STARTS[: 1 if classes == 2 else None])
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
    likely = rates[deviance < LIKELY]
    return _Floor(float(rates[best[0]]), likely[0], likely[-1], deviance[0], curves[best][bins])
