"""How a point of a grid is chosen from its folds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxnoise.core.names import canonical, unknown
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.lanes import unmarked
from jaxnoise.engine.learners.base import Learner, Outcome, Request, at_points, side_by_side
from jaxnoise.engine.scoring import NO_SCORE
from jaxnoise.models.correction import source_of

COLUMNS = ("tuning_score", "tuned_by", "one_class")
LOPSIDED = 0.85  # the accuracy of a constant answer, above which the other classes count as rare
MOST_CHOICES = 4  # of a grid's best points, that are tried until one has a minimum


class Choice(NamedTuple):
    """Both arrays have the grid's points on their last axis."""

    ranked: np.ndarray  # the points, best first
    scores: np.ndarray  # of each point

    @property
    def candidates(self) -> np.ndarray:
        """The next best stand by, in case all the training rows leave the best with no minimum."""
        return self.ranked[..., :MOST_CHOICES]

    def first_with_minimum(self, status: np.ndarray) -> np.ndarray:
        """The first candidate whose fit to all the training rows has a minimum."""
        usable = ~np.isin(np.take_along_axis(status, self.candidates, -1), NO_SCORE)
        return np.take_along_axis(self.candidates, usable.argmax(-1, keepdims=True), -1)[..., 0]


class Criterion(NamedTuple):
    name: str
    metric: str
    sign: int = 1  # -1 where lower is better
    oracle: bool = False  # it sees rows from before the noise, as no practitioner can
    is_default: bool = False  # and so must not settle for a fit that ignores a rare class
    without_noise: "Criterion | None" = None  # in its place, in lanes whose features are clean

    @property
    def label(self) -> str:
        if self.without_noise:
            return f"{self.name} ({self.without_noise.name} without noise)"
        return f"{self.name} (oracle)" if self.oracle else self.name

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that the folds find. The usual ones go together, to share compiled code."""
        usual = ("accuracy", "corrected_accuracy", "balanced_accuracy")
        own = usual if self.metric in usual else (self.metric,)
        return own + self.without_noise.metrics if self.without_noise else own

    def choose(self, folds: Outcome, learner: Learner) -> Choice:
        """The best points, by scores of (folds, ..., points). A tie goes to the strongest penalty.

        Where a class is rare, accuracy may be highest for a fit that nearly ignores it. If that fit
        has under half of the balanced accuracy above chance that another point clearly has, the
        default goes by balanced accuracy instead. So it does if a constant answer is that accurate,
        and then a tie goes to the weakest penalty, whose scores still tell rows apart.
        """
        scores = _mean_over_folds(folds, self.metric)
        ranked = _best_first(self.sign * scores, learner.grid)
        if self.is_default and "balanced_accuracy" in self.metrics:
            gains = _mean_over_folds(folds, "balanced_accuracy") - 1 / learner.classes.count
            balanced = _best_first(gains, -learner.grid)
            chosen, best = (np.take_along_axis(gains, r[..., :1], -1) for r in (ranked, balanced))
            each = np.take_along_axis(folds["balanced_accuracy"], balanced[None, ..., :1], -1)
            spread = np.ma.masked_invalid(each).std(0, ddof=1).filled(0)
            ignores = (chosen < best / 2) & (best > 2 * spread / np.sqrt(len(each)))
            ignores |= (chosen <= 1e-9) & (
                np.take_along_axis(scores, ranked[..., :1], -1) > LOPSIDED
            )
            ranked = np.where(ignores, balanced, ranked)
        return Choice(ranked, scores)


def _mean_over_folds(folds: Outcome, metric: str) -> np.ndarray:
    """The mean of the folds that have a score, or NaN for a point with no minimum in some fold."""
    scores, failed = folds[metric], np.isin(folds["status"], NO_SCORE)
    given = ~(np.isnan(scores) | failed).all(-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.where(failed, np.nan, scores).sum(0, where=given) / given.sum(0)


def _best_first(merits: np.ndarray, grid: np.ndarray) -> np.ndarray:
    strongest = np.lexsort(-np.nan_to_num(grid[:, 1::-1].T))
    merits = np.where(np.isnan(merits), -np.inf, merits).round(12)
    return strongest[np.argsort(-merits[..., strongest], axis=-1, kind="stable")]


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("accuracy", "accuracy"),
        Criterion("balanced-accuracy", "balanced_accuracy"),
        Criterion("auc", "auc"),
        Criterion("log-loss", "log_loss", sign=-1),
        Criterion("own-loss", "own_loss", sign=-1),
        Criterion("corrected-accuracy", "corrected_accuracy"),
        Criterion("clean-accuracy", "accuracy", oracle=True),
    )
}


def criteria(tune_by: str | None, learners: Sequence[Learner]) -> list[Criterion | None]:
    """Each learner's, or None where it has nothing to choose."""
    name = None if tune_by is None else canonical(str(tune_by))
    if name is not None and name not in CRITERIA:
        raise unknown("`tune_by`", tune_by, CRITERIA)
    return [_criterion(name, learner) if len(learner.grid) > 1 else None for learner in learners]


def _criterion(name: str | None, learner: Learner) -> Criterion:
    """Accuracy on noisy labels rewards undoing a correction, so no correction goes by it.

    One that is given its rates goes by the corrected accuracy. That grows with the rates, and so
    cannot choose among them. One that learns them goes by its likelihood of the held-out labels.
    So does one that denoises: accuracy on denoised rows barely shows that a penalty is too weak
    for clean ones.
    """
    source = None if learner.loss is None else source_of(learner.loss)
    rates = learner.grid[:, np.isin(learner.axes, ["model_pos", "model_neg"])]
    searches_rates = source is not None and bool((rates != rates[0]).any())
    if name == "log-loss" and not learner.gives_probabilities:
        raise ValueError(
            f"{learner.name} gives no probabilities, so it cannot be tuned by log-loss."
        )
    if name == "own-loss" and learner.loss is None:
        raise ValueError(f"{learner.name} has no loss of ours, so it cannot be tuned by own-loss.")
    if name == "corrected-accuracy" and searches_rates:
        raise ValueError(
            f"corrected-accuracy needs {learner.name}'s rates, so it cannot choose them. "
            "Tune by balanced-accuracy or accuracy, or take pos and neg out of `model_grid`."
        )
    if name is not None:
        return CRITERIA[name]
    if source is None or searches_rates:
        accuracy = CRITERIA["accuracy"]._replace(is_default=True)
        by_log_loss = CRITERIA["log-loss"]._replace(without_noise=accuracy)
        return by_log_loss if learner.denoises and learner.gives_probabilities else accuracy
    return CRITERIA["own-loss" if source.count else "corrected-accuracy"]._replace(is_default=True)


def tuned(
    learner: Learner, criterion: Criterion, folds: Iterable[Split], split: Split, request: Request
) -> Outcome:
    """The outcome on each lane's whole `split`, at the point that its folds find best."""
    rough = request._replace(metrics=criterion.metrics, rough=True)
    each = [learner.run(one, rough) for one in folds]
    names = (*criterion.metrics, "status")
    found = {name: np.array([one[name][:, 0] for one in each]) for name in names}
    choice = criterion.choose(found, learner)
    if criterion.without_noise:
        plain, lanes = criterion.without_noise.choose(found, learner), len(choice.ranked)
        is_noisy = np.zeros((lanes, 1), bool)
        for rates in jax.tree.leaves(unmarked(split.errors)):
            is_noisy |= np.atleast_2d(rates)[:lanes].any(-1, keepdims=True)
        choice = Choice(*(np.where(is_noisy, *pair) for pair in zip(choice, plain, strict=True)))

    tried, usable = [], []
    for points in choice.candidates.T:
        chosen = np.resize(points, len(split.train.label_weights))
        outcome = learner.run(
            split, request._replace(metrics=(*request.metrics, "one_class"), chosen=chosen)
        )
        of_choice = {"point": points, "tuning_score": choice.scores[np.arange(len(points)), points]}
        shape = outcome["status"].shape
        tried.append(
            outcome | {k: np.broadcast_to(v[:, None, None], shape) for k, v in of_choice.items()}
        )
        usable.append(~np.isin(outcome["status"][:, 0, 0], NO_SCORE))
        if np.any(usable, 0).all():
            break
    # Only those that some lane takes are joined, since networks' layers may differ in shape.
    needed, which = np.unique(np.argmax(usable, 0), return_inverse=True)
    return at_points(side_by_side([tried[k] for k in needed]), which)


def fits_a_cell(learners: Sequence[Learner], tuned: bool) -> int:
    points = sum(len(learner.grid) for learner in learners)
    return points * INNER_FOLDS + len(learners) if tuned else points


def labels(chosen_by: Sequence[Criterion | None]) -> np.ndarray:
    """The column `tuned_by`, which is empty where there was nothing to choose."""
    return np.array([criterion.label if criterion else np.nan for criterion in chosen_by], object)
