"""How a point of a grid is chosen from its folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxnoise.core.names import unknown
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.learners.base import Candidate, Outcome
from jaxnoise.linear.status import Status

COLUMNS = ("tuning_score", "tuned_by", "one_class")


class Criterion(NamedTuple):
    name: str
    metric: str
    sign: int = 1  # -1 where lower is better
    oracle: bool = False  # it sees rows from before the noise, as no practitioner can

    @property
    def label(self) -> str:
        return f"{self.name} (oracle)" if self.oracle else self.name

    @property
    def metrics(self) -> tuple[str, ...]:
        """For the folds to find. The two defaults go together, and so share compiled code."""
        defaults = ("accuracy", "corrected_accuracy")
        return defaults if self.metric in defaults else (self.metric,)

    def scores(self, outcome: Outcome, folds: int) -> np.ndarray:
        """The mean over that axis of each point's score, from the folds that can give one.

        It is NaN for a point whose objective has no minimum to stand on.
        """
        given = ~np.isnan(outcome[self.metric]).all(-1, keepdims=True)
        scores = np.where(outcome["status"] == Status.UNBOUNDED, np.nan, outcome[self.metric])
        with np.errstate(invalid="ignore"):
            return scores.sum(folds, where=given) / given.sum(folds)

    def ranked(self, scores: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """The points along the last axis, best first. A tie goes to the strongest penalty."""
        strongest = np.lexsort(-np.nan_to_num(grid[:, 1::-1].T))
        merits = np.where(np.isnan(scores), -np.inf, self.sign * scores).round(12)
        return strongest[np.argsort(-merits[..., strongest], axis=-1, kind="stable")]


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("accuracy", "accuracy"),
        Criterion("balanced-accuracy", "balanced_accuracy"),
        Criterion("auc", "auc"),
        Criterion("log-loss", "log_loss", sign=-1),
        Criterion("corrected-accuracy", "corrected_accuracy"),
        Criterion("clean-accuracy", "accuracy", oracle=True),
    )
}


def criteria(tune_by: str | None, candidates: Sequence[Candidate]) -> list[Criterion | None]:
    """Each candidate's, or None where it has nothing to choose.

    Accuracy on noisy labels rewards undoing a correction, so a model that makes one goes by the
    corrected accuracy. That grows with the rates believed, and so cannot choose among rates.
    """
    name = None if tune_by is None else str(tune_by).strip().lower().replace("_", "-")
    if name is not None and name not in CRITERIA:
        raise unknown("`tune_by`", tune_by, CRITERIA)

    def criterion(candidate: Candidate) -> Criterion:
        if name == "log-loss" and not candidate.gives_probabilities:
            raise ValueError(
                f"{candidate.name} gives no probabilities, so it cannot be tuned by log-loss."
            )
        searching = _searches_rates(candidate)
        if name == "corrected-accuracy" and searching:
            raise ValueError(
                f"corrected-accuracy needs {candidate.name}'s rates, so it cannot choose them. "
                "Tune by balanced-accuracy or accuracy, or take pos and neg out of `model_grid`."
            )
        is_told = candidate.corrects_labels and not searching
        return CRITERIA[name or ("corrected-accuracy" if is_told else "accuracy")]

    return [criterion(one) if len(one.grid) > 1 else None for one in candidates]


def _searches_rates(candidate: Candidate) -> bool:
    rates = candidate.grid[:, np.isin(candidate.axes, ["model_pos", "model_neg"])]
    return candidate.corrects_labels and bool((rates != rates[0]).any())


def fits_a_cell(candidates: Sequence[Candidate], tuned: bool) -> int:
    points = sum(len(candidate.grid) for candidate in candidates)
    return points * INNER_FOLDS + len(candidates) if tuned else points


def labels(chosen_by: Sequence[Criterion | None]) -> np.ndarray:
    """For the column `tuned_by`, which is empty where there was nothing to choose."""
    return np.array([criterion.label if criterion else np.nan for criterion in chosen_by], object)
