"""Relabelling: from the true labels of a few checked rows to the chances of every row's.

1. Logistic regression is fitted to the given labels, with α chosen by held-out log loss.
2. The checked rows show how the true class follows from a row's given label, its out-of-fold
   probabilities and its features (`true_class.py`).
3. The caller fits all the rows to those chances, and the checked rows to their true labels, with
   a weaker penalty than that of step 1.

The most doubtful rows would teach step 2 that most labels are wrong. So outside a sweep, which
draws its own samples, the checked rows must first pass `looks_random`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise.core.compiling import compiled
from jaxnoise.core.labels import Labels
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.data import Dataset
from jaxnoise.engine import curved, splits, true_class
from jaxnoise.engine.coding import labels_of, true_labels
from jaxnoise.engine.cross_validation import INNER_FOLDS, labels_by_lane
from jaxnoise.engine.lanes import some_lanes, unmarked
from jaxnoise.engine.learners.linear import logistic_path
from jaxnoise.engine.scaling import design_of, standardised
from jaxnoise.linear.on_host import padded_rows
from jaxnoise.linear.solve import Workload

ALPHAS = tuple(2.0**k for k in range(13, -4, -2))
SOFT_ALPHA = 1 / 4  # of the α that suits the given labels: soft ones hold less noise to shrink away
LEAST_PROBABILITY = 1e-4  # or one confident mistake of a fit would outweigh all its other rows
FALSE_ALARMS = 0.002  # at most this share of random samples is taken for a chosen one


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


def noisy_fit(data: Dataset, seed: int) -> NoisyFit:
    """Step 1, for a whole data set."""
    return noisy_fit_of_table(
        standardised(data.X, ~data.binary),
        data.y,
        classes=labels_of(data).unnamed(),
        weights=np.ones(len(data.y)),
        groups=data.group_ids,
        seed=seed,
    )


def noisy_fit_of_table(
    X: np.ndarray,
    y: np.ndarray,
    *,
    classes: Labels,
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int = 0,
) -> NoisyFit:
    """The same for standardised columns, labels as `classes` codes them, and weights above 0."""
    X, y, weights = padded_rows(X, y, weights)
    lane: dict[str, Any] = {
        "design": design_of(X, float),
        "labels": y[None, :].astype(float),
        "label_weights": weights[None, :],
        "groups": None if groups is None else np.resize(groups, len(X)),
        "smallest_scale": np.ones(()),
    }
    rows = Rows(classes=classes, seed=splits.fit_seed(seed, 0), **lane)
    train = jax.tree.map(lambda array: array[None], rows)
    with jax.enable_x64(True):
        return next(noisy_fits(train, Workload(len(X), X.shape[1] + 1, "alone"), lanes=1))


def one_hot_truth(data: Dataset) -> np.ndarray:
    """(K, rows): the true class of each checked row, and the label of each other row."""
    return labels_of(data).one_hot(true_labels(data))


def noisy_fits(train: Rows, work: Workload, lanes: int) -> Iterator[NoisyFit]:
    """Step 1 for the first `lanes` of a batch. Each fold is one batched fit of the path of α.

    A learner's folds give only their metrics. Step 2 needs every row's out-of-fold probabilities,
    so these folds return their coefficients instead.
    """
    classes, weights = train.classes, np.asarray(train.label_weights)
    y, seeds = labels_by_lane(train)[:, 0], np.asarray(train.seed)
    groups: Any = [None] * len(y)
    if train.groups is not None:
        groups = np.broadcast_to(unmarked(train.groups), y.shape)
    folds = np.array(
        [
            splits.inner_folds(np.random.default_rng(seed), labels, present, INNER_FOLDS, own)
            for seed, labels, present, own in zip(seeds, y, weights[:, 0] > 0, groups, strict=True)
        ]
    )
    without = (weights * (folds != fold)[:, None] for fold in range(INNER_FOLDS))
    paths = [
        logistic_path(replace(train, label_weights=kept), work, ALPHAS, rough=True)
        for kept in without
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


@compiled
def _features(design: Any) -> jax.Array:
    return design.features()


def _out_of_fold(
    X: np.ndarray, paths: Sequence[np.ndarray], folds: np.ndarray, classes: Labels
) -> np.ndarray:
    """Log-probabilities, (alphas, K, rows), from the path of the fold that left each row out."""
    scores = np.zeros((len(paths[0]), classes.score_count, len(X)))
    for fold, theta in enumerate(paths):
        held = folds == fold
        scores[..., held] = theta[..., :-1] @ X[held].T + theta[..., -1:]
    # A fold that leaves nothing to fit, as with one class, says nothing of its rows.
    logs = true_class.log_softmax(classes.logits(np.where(np.isfinite(scores), scores, 0)))
    return true_class.log_softmax(np.maximum(logs, math.log(LEAST_PROBABILITY)))


def true_probabilities(fit: NoisyFit, truth: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """(K, rows), from a random sample. `truth` is one-hot, and is read only where `checked`."""
    if checked.all() or not checked.any():
        return np.where(checked, 1.0 * truth, fit.given)
    # Whole groups are dealt into folds at random, so that no fold depends on a clean label.
    evidence = true_class.Evidence.of(fit.X, fit.given, fit.log_probabilities)
    groups = np.flatnonzero(checked) if fit.groups is None else fit.groups[checked]
    names, group = np.unique(groups, return_inverse=True)
    sample = true_class.Checked(
        evidence=evidence.pick(checked),
        truth=truth[:, checked],
        weights=fit.weights[checked] / fit.weights[checked].mean(),
        folds=np.random.default_rng(fit.seed).permutation(len(names))[group] % INNER_FOLDS,
    )
    return np.where(checked, truth, true_class.probabilities(evidence, sample))


def looks_random(fit: NoisyFit, truth: np.ndarray, checked: np.ndarray) -> bool:
    """Whether some rows are checked, and nothing shows that they were picked for their labels.

    People pick the rows whose label a model doubts or trusts, those of which it is unsure, or one
    class. So each test counts the checked rows in such a part of the table, which for a random
    sample is hypergeometric. Their model may be a straight or a curved one, so both are tried.
    A choice that has nothing to do with the labels or a model, such as by date, can pass.
    """
    from scipy.stats import hypergeom

    rows, count = len(checked), int(checked.sum())
    if count in (0, rows):
        return count > 0
    # Only corrections were written down. One or two rows may well be wrong by chance.
    if count > 2 and not (fit.given & truth)[:, checked].any():
        return False
    parts = list(fit.given)
    sizes = np.clip([count // 4, count, rows // 10, rows // 2], 1, rows // 2)
    for scores in (fit.log_probabilities, _curved_scores(fit)):
        for values in ((scores * fit.given).sum(0), scores.max(0)):
            ordered = np.sort(values)
            parts += [values <= ordered[size - 1] for size in sizes]
            parts += [values >= ordered[-size] for size in sizes]
    members = np.array(parts)
    found, drawn = members[:, checked].sum(1), hypergeom(rows, members.sum(1), count)
    chances = [*drawn.sf(found - 1), *drawn.cdf(found)[: len(fit.given)]]
    return bool(min(chances) * len(chances) > FALSE_ALARMS)


def _curved_scores(fit: NoisyFit) -> np.ndarray:
    """(K, rows). As in `splits.inner_folds`, a single group must be divided."""
    groups = np.arange(len(fit.X))
    if fit.groups is not None and np.ptp(fit.groups):
        groups = np.unique(fit.groups, return_inverse=True)[1]
    X = fit.X[:, fit.X.any(0)]  # without the padding
    return curved.predictions(X, 1.0 * fit.given.T, groups, np.random.default_rng(fit.seed)).T
