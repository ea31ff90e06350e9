"""What a study trains: a batched model over a grid of penalties, or a scikit-learn classifier."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnoise import models
from jaxnoise.batches.metrics import accuracies, auc
from jaxnoise.linear.loop import Solution
from jaxnoise.linear.methods import Method
from jaxnoise.linear.schedule import schedule, stack
from jaxnoise.linear.status import Status
from jaxnoise.models.base import Model
from jaxnoise.studies import batch as batched
from jaxnoise.studies.batch import Batch, HeldOut, lane_rows

# Each entry has shape (lanes, points of the grid, ...).
Outcome = dict[str, np.ndarray]

PAPER_GRID = tuple(2.0**k for k in range(15, -6, -2))
_FEWEST_STAGES = 12
_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Fitting:
    """The settings that all of a study's fits share. Penalties run from strong to weak."""

    alpha: tuple[float, ...]
    beta: tuple[float, ...]
    fit_intercept: bool
    penalize_intercept: bool
    max_steps: int
    tol: float | None
    precision: str
    seed: int
    continue_beta: bool = False


@dataclass(frozen=True)
class Batched:
    name: str
    model: Model
    fitting: Fitting

    @property
    def least_squares(self) -> bool:
        return self.model.least_squares

    @property
    def needs_rates(self) -> bool:
        return type(self.model).informed is not Model.informed

    @functools.cached_property
    def grid(self) -> np.ndarray:
        """(α, β) at each point. A model without λ has no β."""
        betas = self.fitting.beta if self.model.uses_beta else (math.nan,)
        return np.array([(alpha, beta) for alpha in self.fitting.alpha for beta in betas])

    @functools.cached_property
    def _schedule(self) -> tuple[Any, int, list[int]]:
        fitting = self.fitting
        stages, ends = schedule(
            self.model,
            fitting.alpha,
            fitting.beta if self.model.uses_beta else (0.0,),
            fitting.precision,
            tol=fitting.tol,
            continue_beta=fitting.continue_beta,
        )
        # Padding lets grids of different lengths share compiled code.
        room = _FEWEST_STAGES * 4 ** math.ceil(math.log(max(1, len(stages) / _FEWEST_STAGES), 4))
        spare = stages[-1:] * (room - len(stages))
        return stack(stages + spare, fitting.precision, np), len(stages), ends

    @property
    def _intercept(self) -> tuple[np.bool_, np.bool_]:
        return np.bool_(self.fitting.fit_intercept), np.bool_(self.fitting.penalize_intercept)

    def solve(self, batch: Batch, method: Method) -> Solution:
        """The solutions at each point, counting the steps of the stages that lead up to it."""
        stages, count, ends = self._schedule
        if self.model.needs_direct_solve and method != "one-pass":
            method = "direct"
        limits = np.int32(count), np.int32(self.fitting.max_steps)
        continued = self.fitting.continue_beta and self.model.uses_beta
        packed = batched.solve(
            method, continued, self.model, batch, self._intercept, stages, *limits
        )
        path = Solution.unpack(np.asarray(packed)[:, :count])
        at_ends = Solution(*(field[:, ends] for field in path))
        spent = np.diff(path.steps.cumsum(1)[:, ends], prepend=0)
        return at_ends._replace(steps=spent)

    def run(
        self, batch: Batch, held: HeldOut, method: Method, wanted: int, detailed: bool
    ) -> Outcome:
        """Fit every lane over the grid, and score it on its held-out rows.

        Lanes past the first `wanted` are padding. `detailed` is for a sweep's rows: it adds the AUC
        and takes a point at a time, so that the compiled code does not depend on the grid.
        """
        solutions = self.solve(batch, method)
        status = self._statuses(batch, solutions, detailed)
        block = 1 if detailed else max(1, _SCORES_AT_ONCE // held.y.size)
        parts = []
        for points in (slice(first, first + block) for first in range(0, len(self.grid), block)):
            scores, log_loss, params = self._assess(held, solutions.theta[:, points])
            part = {"log_loss": log_loss, "lam": params.pop("lam", np.ones(log_loss.shape))}
            part |= {f"param_{name}": value for name, value in params.items()}
            parts.append(part | _metrics(scores, held, status[:, points], detailed))
        outcome = {name: np.concatenate([part[name] for part in parts], 1) for name in parts[0]}
        outcome |= {"objective": solutions.value, "status": status, "steps": solutions.steps}
        return outcome | {"coefficients": solutions.theta[..., : batch.design.gain.shape[1]]}

    def _assess(self, held: HeldOut, theta: np.ndarray) -> Any:
        if theta.shape[1] > 1:
            return jax.device_get(batched.assess(self.model, held, theta))
        # An axis for one point would cost XLA a copy of the scores.
        assessed = batched.assess(self.model, held, theta[:, 0])
        return jax.tree.map(lambda result: np.asarray(result)[:, None], assessed)

    def _statuses(self, batch: Batch, solutions: Solution, every_point: bool) -> np.ndarray:
        """Folds hold both classes, so there only a point that lacks a penalty needs a diagnosis."""
        status = solutions.status.copy()
        for point in np.flatnonzero((self.grid == 0).any(1) | every_point):
            penalties = np.nan_to_num(self.grid[point], nan=1).astype(self.fitting.precision)
            solution = Solution(*(field[:, point] for field in solutions))
            status[:, point] = batched.statuses(
                self.model, batch, self._intercept, solution, *penalties
            )
        return status


@dataclass(frozen=True)
class Foreign:
    """A scikit-learn classifier, cloned and fitted on each lane's rows in turn."""

    name: str
    model: Any
    fitting: Fitting

    @property
    def grid(self) -> np.ndarray:
        return np.full((1, 2), np.nan)

    least_squares = needs_rates = False

    def run(
        self, batch: Batch, held: HeldOut, method: Method, wanted: int, detailed: bool
    ) -> Outcome:
        y, weights, truth = map(np.asarray, (batch.y, batch.weights, held.y))
        real = np.ones(truth.shape, bool) if held.real is None else held.real
        scores = np.zeros((len(y), 1, truth.shape[1]))
        log_loss = np.full((len(y), 1), np.nan)
        status = np.full((len(y), 1), Status.SINGLE_CLASS)
        for lane in range(min(wanted, len(y))):
            train = np.flatnonzero(weights[lane])
            labels = y[lane, train].astype(int)
            if len(np.unique(labels)) == 1:
                scores[lane] = labels[0]
                continue
            index = None if held.index is None else np.asarray(held.index)[lane]
            classifier = self._fresh().fit(lane_rows(batch.design, lane, train), labels)
            scores[lane], chance = _predictions(classifier, lane_rows(held.design, lane, index))
            status[lane] = Status.CONVERGED
            chance = np.where(truth[lane] > 0, chance, 1 - chance)[real[lane]]
            log_loss[lane] = -np.log(np.maximum(chance, np.finfo(float).eps)).mean()
        outcome = {"log_loss": log_loss, "status": status, "steps": 0 * status}
        return outcome | _metrics(scores, held, status, detailed)

    def _fresh(self) -> Any:
        from sklearn.base import clone

        classifier = clone(self.model)
        unseeded = [
            name
            for name, value in classifier.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return classifier.set_params(**dict.fromkeys(unseeded, self.fitting.seed % 2**32))


Learner = Batched | Foreign


def _predictions(classifier: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores that rank the rows and have the sign of `predict`, and P(+1) if there is one."""
    labels = classifier.predict(X)
    scores, chance = labels.astype(float), np.full(len(X), np.nan)
    if hasattr(classifier, "predict_proba"):
        chance = classifier.predict_proba(X)[:, 1]
        scores = chance - 0.5
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
    return np.where(labels > 0, np.maximum(scores, 0), np.minimum(scores, -1e-30)), chance


def _metrics(scores: np.ndarray, held: HeldOut, status: np.ndarray, detailed: bool) -> Outcome:
    y = np.asarray(held.y)
    metrics = accuracies(scores, y[:, None], None if held.real is None else held.real[:, None])
    if detailed:
        metrics["auc"] = auc(scores[:, 0], y)[:, None]
    return {name: np.where(status == Status.NON_FINITE, np.nan, v) for name, v in metrics.items()}


def merit(outcome: Outcome) -> np.ndarray:
    """Accuracy as tuning sees it: NaN for a fit whose objective has no minimum to stand on."""
    return np.where(outcome["status"] == Status.UNBOUNDED, np.nan, outcome["accuracy"])


def best_point(accuracy: np.ndarray) -> np.ndarray:
    """The most accurate point along the last axis; a tie goes to the strongest penalty."""
    return np.nan_to_num(accuracy, nan=-1).round(12).argmax(-1)


def as_learners(given: Any, fitting: Fitting) -> list[Learner]:
    """Learners from a model, a list of models, or a mapping from names to models."""
    if isinstance(given, Mapping):
        named = [(str(name), model) for name, model in given.items()]
    else:
        is_list = isinstance(given, Sequence) and not (
            isinstance(given, str) or hasattr(given, "loss")
        )
        named = [("", model) for model in (given if is_list else [given])]
    if not named:
        raise ValueError("Give at least one model.")
    learners: list[Learner] = []
    for name, model in named:
        if isinstance(model, type):
            raise ValueError(f"Give an instance as the model, {model.__name__}(), not the class.")
        kind: Any = Foreign if hasattr(model, "get_params") else Batched
        name = name or (model.strip().lower() if isinstance(model, str) else "")
        if kind is Batched:
            model = models.get(model)
        name = name or (model.name if kind is Batched else type(model).__name__)
        learners.append(
            kind(distinct(name, [learner.name for learner in learners]), model, fitting)
        )
    return learners


def distinct(name: str, taken: Sequence[str]) -> str:
    """`name`, numbered if it is taken."""
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)
