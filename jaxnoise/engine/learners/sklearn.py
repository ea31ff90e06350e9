"""A scikit-learn classifier, cloned and fitted on each lane's rows in turn."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxnoise import models
from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.compiling import compiled
from jaxnoise.core.types import PyTree
from jaxnoise.engine import metrics
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.lanes import some_lanes, unmarked
from jaxnoise.engine.learners.base import Fitting, Newton, Outcome, Request
from jaxnoise.engine.metrics import Prediction
from jaxnoise.linear.design import Scaled
from jaxnoise.linear.status import Status

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class Fitted(NamedTuple):
    classifier: "BaseEstimator"  # or the one label that the training rows held
    status: Status


@compiled
def _written_out(split: Split) -> Split:
    train, test = (rows._replace(design=Scaled.of(rows.design.features())) for rows in split[:2])
    return split._replace(train=train, test=test)


def on_host(lanes: Split, index: int) -> Split:
    """One lane's rows in NumPy, each with a table of its own."""
    return jax.device_get(_written_out(unmarked(some_lanes(lanes, index))))


def plain_rows(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """X and y of the rows that have mass, in a batch from `on_host`."""
    assert isinstance(batch.design, Scaled)
    present = np.asarray(batch.weights) > 0
    return np.asarray(batch.design.table)[:-1].T[present], np.asarray(batch.y)[present]


@dataclass(frozen=True)
class SklearnLearner:
    """It has no grid, and so is its own candidate."""

    name: str
    model: "BaseEstimator"
    fitting: Fitting
    classes: int | None = None

    axes, columns = PENALTIES, 0
    in_closed_form = corrects_labels = ignores_padding = False

    @property
    def code(self) -> PyTree:
        return self.model

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.model, "predict_proba")

    def tolerates_float32(self, rows: int) -> bool:
        return False

    def in_precision(self, precision: str) -> Self:
        return replace(self, fitting=replace(self.fitting, precision=precision))

    @property
    def grid(self) -> np.ndarray:
        return np.full((1, 2), np.nan)

    @property
    def program(self) -> Hashable:
        return self.name

    def awaited_rates(self, told: frozenset[str]) -> str | None:
        from jaxnoise.estimator import NoiseClassifier

        parts = (self.model, *self.model.get_params().values())
        wrapped = [part.model for part in parts if isinstance(part, NoiseClassifier)]
        searched = getattr(self.model, "param_grid", {}) if wrapped else {}
        for grid in searched if isinstance(searched, list) else [searched]:
            wrapped += [m for key in grid if key.rpartition("__")[2] == "model" for m in grid[key]]
        if not any(models.get(model).awaits for model in wrapped):
            return None
        return "a sweep tells no scikit-learn classifier the rates; give the model by its name"

    def uses_pairs(self, newton: Newton) -> bool:
        return False

    def fit(self, batch: Batch) -> Fitted:
        from sklearn.base import clone

        X, y = plain_rows(batch)
        if len(np.unique(y)) == 1:
            return Fitted(y[0], Status.SINGLE_CLASS)
        classifier = clone(self.model)
        unseeded = [
            name
            for name, value in classifier.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        classifier.set_params(**dict.fromkeys(unseeded, self.fitting.seed % 2**32))
        with _convergence.heard() as complaints:
            classifier.fit(X, y.astype(int))
        statuses = (getattr(complaint, "status", Status.STEP_LIMIT) for complaint in complaints)
        return Fitted(classifier, next(statuses, Status.CONVERGED))

    def scores(self, fitted: Fitted, rows: Batch) -> Prediction:
        (X, y), classifier = plain_rows(rows), fitted.classifier
        if self.classes:
            return _over_classes(classifier, X, y.astype(int), self.classes)
        chance = np.full(len(y), np.nan)
        if not hasattr(classifier, "predict"):
            return Prediction(0 * y, np.full(len(y), classifier > 0), chance)
        scores = labels = classifier.predict(X)
        if hasattr(classifier, "predict_proba"):
            negative, scores = classifier.predict_proba(X).T
            chance = np.where(y > 0, scores, negative)
        if hasattr(classifier, "decision_function"):
            scores = classifier.decision_function(X)
        return Prediction(scores, labels > 0, _clipped_log(chance))

    def run(self, split: Split, request: Request) -> Outcome:
        each = [self._trial(on_host(split, index), request) for index in range(request.wanted)]
        return {name: np.array([[one[name]] for one in each]) for name in each[0]}

    def _trial(self, noisy: Split, request: Request) -> dict[str, ArrayLike]:
        fitted, y = self.fit(noisy.train), plain_rows(noisy.test)[1]
        prediction, mass = self.scores(fitted, noisy.test), np.asarray(noisy.test.weights)
        mass = mass[mass > 0]
        with np.errstate(invalid="ignore", divide="ignore"):
            found = metrics.means(prediction, y, mass, request.metrics, np)
            found |= metrics.for_tuning(prediction, y, mass, noisy.told, request.metrics, np)
            if "memorized" in request.metrics:
                trained = np.asarray(noisy.train.weights) > 0
                labels = noisy.train.y[trained], noisy.truth[trained], noisy.train.weights[trained]
                found |= metrics.on_training_rows(self.scores(fitted, noisy.train), *labels, np)
        if "auc" in request.metrics and self.classes:
            found["auc"] = metrics.auc_against_the_rest(np.asarray(prediction.scores), y)
        elif "auc" in request.metrics:
            found["auc"] = metrics.auc(np.asarray(prediction.scores, float), y * mass)
        return found | {"status": int(fitted.status), "steps": 0}


def _clipped_log(chance: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(chance, np.finfo(float).eps))


def _over_classes(
    classifier: "BaseEstimator", X: np.ndarray, y: np.ndarray, classes: int
) -> Prediction:
    """A class that was missing from the training rows has no chance, and ranks no row."""
    trained = hasattr(classifier, "predict")
    called = classifier.predict(X) if trained else np.full(len(y), int(classifier))
    scores, chance = 1.0 * (np.arange(classes)[:, None] == called), np.full(len(y), np.nan)
    if hasattr(classifier, "predict_proba"):
        scores[classifier.classes_] = classifier.predict_proba(X).T
        chance = scores[y, np.arange(len(y))]
    elif hasattr(classifier, "decision_function"):
        each = classifier.decision_function(X).T
        each = np.stack([-each, each]) if each.ndim == 1 else each
        if len(each) == len(classifier.classes_):  # and not one for each pair of them
            scores[classifier.classes_] = each
    return Prediction(scores, called, _clipped_log(chance))


class _ConvergenceWarnings:
    """Hands each thread its own. `warnings.catch_warnings` alone is not safe between threads."""

    def __init__(self) -> None:
        self._lock, self._undo = threading.Lock(), contextlib.ExitStack()
        self._listeners: dict[int, list[Warning]] = {}

    @contextlib.contextmanager
    def heard(self) -> Iterator[list[Warning]]:
        from sklearn.exceptions import ConvergenceWarning

        with self._lock:
            if not self._listeners:
                self._undo.enter_context(
                    warnings.catch_warnings(action="always", category=ConvergenceWarning)
                )
                show = functools.partial(self._show, ConvergenceWarning, warnings.showwarning)
                warnings.showwarning = show
            mine = self._listeners[threading.get_ident()] = []
        try:
            yield mine
        finally:
            with self._lock:
                del self._listeners[threading.get_ident()]
                if not self._listeners:
                    self._undo.close()

    def _show(
        self,
        kind: type[Warning],
        otherwise: Callable[..., None],
        message: Warning,
        *rest: object,
        **named: object,
    ) -> None:
        mine = self._listeners.get(threading.get_ident())
        if mine is not None and isinstance(message, kind):
            mine.append(message)
        else:
            otherwise(message, *rest, **named)


_convergence = _ConvergenceWarnings()
