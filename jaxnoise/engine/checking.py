"""Relabelling: from the true labels of a few checked rows to the chances of every row's.

1. Logistic regression is fitted to the given labels, with α chosen by held-out log loss.
2. The checked rows show how the true class follows from a row's given label, its out-of-fold
   probabilities and its features (`true_class.py`).
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise import models
from jaxnoise.core.compiling import compiled
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.data import Dataset
from jaxnoise.engine import splits, true_class
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.cross_validation import INNER_FOLDS, labels_by_lane, no_noise
from jaxnoise.engine.lanes import some_lanes, stack, unmarked
from jaxnoise.engine.learners.base import FitSettings
from jaxnoise.engine.learners.linear import LinearLearner
from jaxnoise.engine.sampler import labels_of, true_labels
from jaxnoise.engine.scaling import standardised, unscaled
from jaxnoise.linear.on_host import padded_rows
from jaxnoise.linear.path import Solution
from jaxnoise.linear.solve import MAX_STEPS, Workload

ALPHAS = tuple(2.0**k for k in range(13, -4, -2))
SOFT_ALPHA = 1 / 4  # of the α that suits the given labels: soft ones hold less noise to shrink away
LEAST_PROBABILITY = 1e-4  # or one confident mistake of a fit would outweigh all its other rows
FALSE_ALARMS = 0.002  # at most this share of random samples is taken for a chosen one


class Relabelling(NamedTuple):
    """The arrays are (rows, K), in the order of the data set's classes.

    Without a random sample, labels are only replaced: `probabilities` is one-hot on every row,
    and `held_out` is the given labels.
    """

    probabilities: np.ndarray  # of each row's true class; one-hot on the checked rows
    held_out: np.ndarray  # the same, but each checked row is predicted without its clean label
    noisy: np.ndarray  # out of fold, from the fit to the given labels
    alpha: float  # for a logistic fit to `probabilities`, on standardised columns
    is_random: bool  # whether some rows are checked, and they look drawn at random


class NoisyFit(NamedTuple):
    """One lane's rows that have weight, and what a fit to their given labels makes of them."""

    present: np.ndarray  # their positions in the lane
    X: np.ndarray
    given: np.ndarray  # (K, rows), one-hot
    weights: np.ndarray
    groups: np.ndarray | None
    seed: np.ndarray
    log_probabilities: np.ndarray  # (K, rows), out of fold
    alpha: float

    def alpha_for(self, *, soft_labels: bool) -> float:
        return self.alpha * (SOFT_ALPHA if soft_labels else 1)


def relabel(data: Dataset, seed: int = 0) -> Relabelling:
    """The chances of each row's true class, from the rows that are `data.checked`."""
    return relabel_table(
        standardised(data.X, ~data.binary),
        data.y,
        true_labels(data),
        data.checked,
        classes=labels_of(data).unnamed(),
        weights=np.ones(len(data.y)),
        groups=data.group_ids,
        seed=seed,
    )


def relabel_table(
    X: np.ndarray,
    y: np.ndarray,
    truth: np.ndarray,
    checked: np.ndarray,
    *,
    classes: Labels,
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int = 0,
) -> Relabelling:
    """The same for standardised columns, labels as `classes` codes them, and weights above 0."""
    X, y, weights = padded_rows(X, y, weights)
    lane: dict[str, Any] = {
        "design": unscaled(np.vstack([X.T, np.ones(len(X))])),
        "labels": y[None, :].astype(float),
        "label_weights": weights[None, :],
        "groups": None if groups is None else np.resize(groups, len(X)),
        "smallest_scale": np.ones(()),
    }
    train = stack([Rows(classes=classes, seed=splits.fit_seed(seed, 0), **lane)])
    with jax.enable_x64(True):
        (fit,) = noisy_fits(train, Workload(len(X), X.shape[1] + 1, "alone"), lanes=1)
    true = classes.one_hot(truth)
    is_random = looks_random(fit, true, checked)
    chances, held_out = np.where(checked, 1.0 * true, fit.given), 1.0 * fit.given
    if is_random:
        chances = true_chances(fit, true, checked)
        held_out = chances.copy()
        held_out[:, checked] = true_class.held_out(_evidence_and_sample(fit, true, checked)[1])
    return Relabelling(
        probabilities=chances.T,
        held_out=held_out.T,
        noisy=np.exp(fit.log_probabilities).T,
        alpha=fit.alpha_for(soft_labels=is_random),
        is_random=is_random,
    )


def noisy_fits(train: Rows, work: Workload, lanes: int) -> Iterator[NoisyFit]:
    """For the first `lanes` of a batch. Each fold is one batched fit of the whole path of α."""
    classes, weights = train.classes, np.asarray(train.label_weights)
    y, seeds = labels_by_lane(train)[:, 0], np.asarray(train.seed)
    groups: Any = [None] * len(y)
    if train.groups is not None:
        groups = np.broadcast_to(unmarked(train.groups), y.shape)
    folds = np.array(list(map(_folds, seeds, y, weights[:, 0] > 0, groups)))
    paths = [
        _path(replace(train, label_weights=weights * (folds != fold)[:, None]), work)
        for fold in range(INNER_FOLDS)
    ]
    for lane in range(lanes):
        present = np.flatnonzero(weights[lane, 0] > 0)
        X = np.asarray(_features(unmarked(some_lanes(train.design, lane))), float)[present]
        given, own = classes.one_hot(y[lane, present]), weights[lane, 0, present].astype(float)
        logs = _out_of_fold(X, [path[lane] for path in paths], folds[lane, present], classes)
        best = int(np.argmax((logs * given).sum(1) @ own))
        yield NoisyFit(
            present=present,
            X=X,
            given=given,
            weights=own,
            groups=None if groups[lane] is None else groups[lane][present],
            seed=seeds[lane],
            log_probabilities=logs[best],
            alpha=ALPHAS[best],
        )


def _folds(
    seed: np.ndarray, y: np.ndarray, present: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Each row's. A few groups make fewer folds, and a single one must be divided."""
    units = 1 if groups is None else len(np.unique(groups[present]))
    count, groups = (min(units, INNER_FOLDS), groups) if units > 1 else (INNER_FOLDS, None)
    return splits.inner_folds(np.random.default_rng(seed), y, present, count, groups)


def _path(train: Rows, work: Workload) -> np.ndarray:
    """Logistic regression's (coef, intercept), as (lanes, alphas, scores a row, features + 1)."""
    lanes, classes = len(train.label_weights), train.classes
    logistic = LinearLearner(
        name="noisy fit",
        settings=FitSettings(alpha=ALPHAS, max_steps=MAX_STEPS, tuning=True),
        classes=classes,
        loss=models.get("logistic").for_classes(classes),
    )
    schedules = logistic.schedules([range(len(ALPHAS))] * lanes, [True] * lanes, work.precision)
    split = Split(train, (), no_noise(train), truth=None)  # type: ignore[arg-type]
    packed = jax.device_get(logistic.fitted(logistic.predictor(work), split, schedules).packed)
    theta = Solution.unpack(packed[:, : len(ALPHAS)]).theta
    return np.asarray(theta, float).reshape(lanes, len(ALPHAS), classes.score_count, -1)


@compiled
def _features(design: Any) -> jax.Array:
    return design.features()


def _out_of_fold(
    X: np.ndarray, paths: Sequence[np.ndarray], folds: np.ndarray, classes: Labels
) -> np.ndarray:
    """Log-probabilities, (alphas, K, rows), from the path of the fold that left each row out."""
    scores = np.zeros((len(paths[0]), classes.count, len(X)))
    for fold, theta in enumerate(paths):
        held = folds == fold
        # The one score of two classes is the second's, against 0 for the first.
        scores[:, -classes.score_count :, held] = theta[..., :-1] @ X[held].T + theta[..., -1:]
    # A fold that leaves nothing to fit, as with one class, says nothing of its rows.
    logs = true_class.log_softmax(np.where(np.isfinite(scores), scores, 0))
    return true_class.log_softmax(np.maximum(logs, math.log(LEAST_PROBABILITY)))


def true_chances(fit: NoisyFit, truth: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """(K, rows), from a random sample. `truth` is one-hot, and is read only where `checked`."""
    if checked.all() or not checked.any():
        return np.where(checked, 1.0 * truth, fit.given)
    return np.where(
        checked, truth, true_class.probabilities(*_evidence_and_sample(fit, truth, checked))
    )


def _evidence_and_sample(
    fit: NoisyFit, truth: np.ndarray, checked: np.ndarray
) -> tuple[true_class.Evidence, true_class.Checked]:
    """Whole groups are dealt into folds at random, so that no fold depends on a clean label."""
    evidence = true_class.Evidence.of(fit.X, fit.given, fit.log_probabilities)
    groups = np.flatnonzero(checked) if fit.groups is None else fit.groups[checked]
    names, group = np.unique(groups, return_inverse=True)
    return evidence, true_class.Checked(
        evidence=evidence.pick(checked),
        truth=truth[:, checked],
        weights=fit.weights[checked] / fit.weights[checked].mean(),
        folds=np.random.default_rng(fit.seed).permutation(len(names))[group] % INNER_FOLDS,
    )


def looks_random(fit: NoisyFit, truth: np.ndarray, checked: np.ndarray) -> bool:
    """Whether some rows are checked, and nothing shows that they were picked for their labels.

    People pick the rows whose label a model doubts or trusts, those of which it is unsure, or one
    class. So each test counts the checked rows in such a part of the table, which for a random
    sample is hypergeometric.
    """
    from scipy.stats import hypergeom

    rows, count = len(checked), int(checked.sum())
    if count in (0, rows):
        return count > 0
    # Only corrections were written down. One or two rows may well be wrong by chance.
    if count > 2 and not (fit.given & truth)[:, checked].any():
        return False
    logs, parts = fit.log_probabilities, list(fit.given)
    sizes = np.clip([count // 4, count, rows // 10, rows // 2], 1, rows // 2)
    for values in ((logs * fit.given).sum(0), logs.max(0)):
        ordered = np.sort(values)
        parts += [values <= ordered[size - 1] for size in sizes]
        parts += [values >= ordered[-size] for size in sizes]
    members = np.array(parts)
    found, drawn = members[:, checked].sum(1), hypergeom(rows, members.sum(1), count)
    chances = [*drawn.sf(found - 1), *drawn.cdf(found)[: len(logs)]]
    return bool(min(chances) * len(chances) > FALSE_ALARMS)
