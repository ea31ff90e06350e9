"""A scikit-learn classifier, cloned and fitted on each lane's rows in turn.

It is given neither α nor the noise rates. So a correction belongs in a study under its own name,
and not inside a `NoiseClassifier`.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jax.typing import ArrayLike

from jaxnoise.core.grids import Grid
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.engine import metrics
from jaxnoise.engine.corruption import Split, lane_in_numpy
from jaxnoise.engine.learners.base import Learner, Outcome, Request
from jaxnoise.engine.metrics import Prediction
from jaxnoise.linear.status import Status

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

LEAST_AGREEMENT = 0.9  # of the highest score with the prediction, for scores to be the classes' own
# Any other classifier may keep global state, as cleanlab's does, and so waits for its turn.
_THREAD_SAFE_PACKAGES = ("sklearn", "jaxnoise", "xgboost", "lightgbm", "numpy", "builtins")
_ONE_AT_A_TIME = threading.Lock()


def configured(classifier: "BaseEstimator", values: dict[str, Any], grid: Grid) -> "BaseEstimator":
    """The classifier at one point of a grid of its parameters."""
    from sklearn.base import clone

    params = classifier.get_params()

    def typed(name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(typed(name, part) for part in value)
        return int(value) if _are_counts(np.hstack(grid[name]).tolist(), params[name]) else value

    typed_values = {name: typed(name, value) for name, value in values.items()}
    return clone(classifier).set_params(**typed_values) if values else classifier


def _are_counts(values: Sequence[float], default: object) -> bool:
    """To scikit-learn, `max_features=1` is one feature and `max_features=1.0` is all of them."""
    is_share = isinstance(default, float) and max(values) <= 1
    return not is_share and all(float(value).is_integer() for value in values)


def _is_thread_safe(classifier: "BaseEstimator") -> bool:
    """Whether it, and each estimator and function within it, is known to be."""
    parts = [classifier, *classifier.get_params().values()]
    code = [part for part in parts if hasattr(part, "get_params") or callable(part)]
    packages = {str(getattr(part, "__module__", None)).partition(".")[0] for part in code}
    # liblinear, and libsvm for its probabilities, draw from one generator for the whole process.
    shares_generator = any(
        type(part).__name__ == "LinearSVC"
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for part in code
    )
    return packages.issubset(_THREAD_SAFE_PACKAGES) and not shares_generator


class _Fitted(NamedTuple):
    classifier: Any
    names: np.ndarray  # its label for each class
    status: Status


@dataclass(frozen=True, kw_only=True, eq=False)
class SklearnLearner(Learner):
    classifier: "BaseEstimator"

    @property
    def code(self) -> PyTree:
        return self.classifier

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.classifier, "predict_proba")

    def run(self, split: Split, request: Request) -> Outcome:
        with contextlib.nullcontext() if _is_thread_safe(self.classifier) else _ONE_AT_A_TIME:
            each = [
                self._trial(lane_in_numpy(split, lane), request) for lane in range(request.lanes)
            ]
        return {
            name: np.array([[[one[name]] for one in tests] for tests in each])
            for name in each[0][0]
        }

    def _trial(self, split: Split, request: Request) -> list[dict[str, ArrayLike]]:
        fitted, wanted, outcomes = self._fit(split.train), request.metrics, []
        with np.errstate(invalid="ignore", divide="ignore"):
            found: dict[str, Any] = {"status": int(fitted.status), "steps": 0}
            if "memorized" in wanted:
                found |= metrics.on_training_rows(
                    self._predicted(fitted, split.train, split), split.truth
                )
            for test in split.tests:
                if not test.rows.count:  # a fold for which no group was left
                    outcomes.append(
                        found | dict.fromkeys(set(wanted) & {*metrics.MEANS, "auc"}, np.nan)
                    )
                    continue
                of = self._predicted(fitted, test.rows, split)
                means = {name: metrics.MEANS[name](of) for name in wanted if name in metrics.MEANS}
                if "auc" in wanted:
                    means["auc"] = metrics.mean_auc(
                        of.classes, *map(np.asarray, (of.ranking, of.y, of.weights))
                    )
                outcomes.append(found | means)
        return outcomes

    def _fit(self, rows: Rows) -> _Fitted:
        """A fit to the user's own labels, or to 0..K-1 if it refuses those, as XGBoost may."""
        from sklearn.dummy import DummyClassifier

        positions, index = np.arange(self.classes.count), self.classes.index(rows.y)
        if len(np.unique(index)) == 1:
            constant = DummyClassifier().fit(rows.X, index)
            return _Fitted(constant, positions, Status.SINGLE_CLASS)
        try:
            return self._fit_to(rows, np.array(self.classes.names))
        except (TypeError, ValueError) as refusal:
            with contextlib.suppress(TypeError, ValueError):
                return self._fit_to(rows, positions)
            raise refusal

    def _fit_to(self, rows: Rows, names: np.ndarray) -> _Fitted:
        from sklearn.base import clone

        classifier = clone(self.classifier)
        for name, value in classifier.get_params().items():
            if name.endswith("random_state") and value is None:
                classifier.set_params(**{name: self.settings.seed % 2**32})
            if name.endswith("decision_function_shape"):  # which changes no prediction
                classifier.set_params(**{name: "ovr"})
            if name.endswith("detect_codes"):  # the study has done so, before it standardised
                classifier.set_params(**{name: False})
            # Our own classifier's rates and λ refer to the study's positive class by default.
            if name.rpartition("__")[2] == "positive" and value is None and len(names) == 2:
                classifier.set_params(**{name: names.tolist()[1]})
        with _convergence.heard() as complaints:
            classifier.fit(rows.X, names[self.classes.index(rows.y)])
        statuses = (getattr(complaint, "status", Status.STEP_LIMIT) for complaint in complaints)
        return _Fitted(classifier, names, next(statuses, Status.CONVERGED))

    def _predicted(self, fitted: _Fitted, rows: Rows, split: Split) -> Prediction:
        """A class that was missing from the training rows has no chance, and ranks no row."""
        classifier, classes, count = fitted.classifier, self.classes, rows.count

        def positions(labels: np.ndarray) -> np.ndarray:
            return (np.ravel(labels)[:, None] == fitted.names[None, :]).argmax(1)

        called = positions(classifier.predict(rows.X))
        seen = positions(getattr(classifier, "classes_", np.sort(fitted.names)))
        scores, chance = 1.0 * classes.one_hot(called), np.full(count, np.nan)
        has_probabilities = self.gives_probabilities and fitted.status != Status.SINGLE_CLASS
        if has_probabilities:
            scores[seen] = classifier.predict_proba(rows.X).T
            chance = scores[np.asarray(classes.index(rows.y)), np.arange(count)]
        # Of two classes it ranks as the probabilities do, but for their rounding to 0 and 1.
        if hasattr(classifier, "decision_function") and (
            classes.count == 2 or not has_probabilities
        ):
            each = classifier.decision_function(rows.X).T
            each = np.stack([-each, each]) if each.ndim == 1 else each
            are_own = len(each) == len(seen) and (
                len(seen) == 2 or np.mean(seen[each.argmax(0)] == called) >= LEAST_AGREEMENT
            )
            scores[seen] = each if are_own else np.nan
        return Prediction(
            classes=classes,
            y=rows.y,
            weights=rows.weights,
            predicted=classes.codes[called],
            ranking=scores[-classes.score_count :].reshape(*classes.score_shape, count),
            log_probability=np.log(np.maximum(chance, np.finfo(float).eps)),
            loss=np.full(count, np.nan),
            transition=split.rates.transition,
        )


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
