"""An account's fits, with a lane for each fold.

A user waits longer for these to compile than to run. So the nine accounts share one program, which
is the solver alone: no noise is drawn, and no metric is found.
"""

import math
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array

from jaxnoise import models
from jaxnoise.core.compiling import Sums, compiled
from jaxnoise.engine import layout
from jaxnoise.engine.lanes import LANES
from jaxnoise.engine.scaling import unscaled, with_pairs
from jaxnoise.linear.class_blocks import ClassDiagonal
from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.conjugate_gradients import ConjugateGradients
from jaxnoise.linear.design import Design
from jaxnoise.linear.objective import Coordinates, Objective
from jaxnoise.linear.path import Iterative, Solution
from jaxnoise.linear.schedule import Schedule, stages_for, with_room
from jaxnoise.linear.solvers import MAX_STEPS, Solver, solver_for, system_for_folds
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.linear.systems import System
from jaxnoise.models.accounts import AnyAccount
from jaxnoise.models.base import Model
from jaxnoise.models.many_classes import LearnedTransition
from jaxnoise.models.softmax import Softmax

MOST_STAGES = 4  # an asymmetric likelihood's
SMALL_ROWS, SMALL_FEATURES = 3000, 64
FLOAT64_WORK = 1e6  # rows x features x classes, below which compiling takes longer than fitting
ROUGH_TOL = (
    1e-5  # past that work; a stricter one moves the held-out likelihood in its third decimal
)
MOST_LANES, MOST_SCORES = 16, 2**21  # in a batch, to bound its memory

A = TypeVar("A", Array, np.ndarray)


class Fits(NamedTuple, Generic[A]):
    """Each has a leading axis over the fits."""

    scores: A  # of every row: (rows,), or the log-probabilities of K classes, (K, rows)
    log_likelihood: A  # of every row's label
    params: dict[str, A]
    status: A
    plain: A  # the coefficients before any parameter of the noise was set free


class _Problem(NamedTuple, Generic[A]):
    """What the lanes share."""

    model: Model
    solver: Solver
    schedule: Schedule
    design: Design
    y: A


def _fit(problem: _Problem[Array], axis: str | None, lane: tuple[Array, Array]) -> Fits[Array]:
    (model, solver, schedule, design, y), (mass, start) = problem, lane
    assert isinstance(solver, Iterative)
    given = design, y[None, :], mass[None, :], len(y), Coordinates.as_given(design)
    objective = (ClassObjective if model.classes else Objective)(model, *given, 0, axis)
    path = solver.solve(objective, schedule, start)
    first, last = Solution.unpack(path[0]), Solution.unpack(path[schedule.ends[0]])
    coefficients, raw = objective.split(last.theta)
    scores = objective.scores(coefficients)
    if model.classes:
        loss, scores = model.loss(scores, y, model.constrain(raw)), Softmax.of(scores).log_p
    else:
        loss = model.select(lambda model: model.terms(scores, y, raw, 0 * raw[0]).value)
    return Fits(scores, -loss, model.constrain(raw), last.status, objective.split(first.theta)[0])


def _side_by_side(problem: _Problem[Array], lanes: tuple[Array, Array]) -> Fits[Array]:
    return jax.vmap(partial(_fit, problem, LANES), axis_name=LANES)(lanes)


def _in_turn(problem: _Problem[Array], lanes: tuple[Array, Array]) -> Fits[Array]:
    """For a small table on a CPU, where `vmap` and the optimiser take longer than they save."""
    return jax.lax.map(partial(_fit, problem, None), lanes)


class Fitter:
    """Fits any account to any subsets of one standardised table's rows.

    A large table is fitted roughly, in float32, since its folds differ by far more than that.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, classes: int | None, folds: int) -> None:
        self.classes, self.wide = classes, X.shape[1] > SMALL_FEATURES
        self._device, rows, lines = jax.local_devices()[0], layout.padded(len(X)), classes or 1
        rough = X.size * lines > FLOAT64_WORK
        self._dtype, self._tol = ("float32", ROUGH_TOL) if rough else ("float64", None)
        batches = math.ceil(folds / np.clip(MOST_SCORES // (rows * lines), 1, MOST_LANES))
        self._lanes = math.ceil(folds / batches)

        small = len(X) <= SMALL_ROWS and not self.wide
        in_turn = small and not classes and self._device.platform == "cpu"
        # The loss of K classes is summed in float64 whatever the table's precision.
        sums: Sums = "pairwise" if rough and not classes else "running"
        self._program = compiled(_in_turn if in_turn else _side_by_side, sums=sums, hasty=in_turn)

        if self.wide:
            X = _on_principal_axes(X)
            self._system: System = ClassDiagonal() if classes else ConjugateGradients()
        else:
            self._system = system_for_folds(self._shared(models.get("logistic")), X.shape[1] + 1)
        self.features = X.shape[1]
        table = np.zeros((self.features + 1, rows), self._dtype)
        table[:-1, : len(X)], table[-1, : len(X)] = X.T, 1
        design = with_pairs(unscaled(table)) if self._system.uses_pairs else unscaled(table)
        self._y = np.resize(y, rows).astype(self._dtype)
        with layout.running_on(self._device, "float64"):
            self._design = layout.on_device(design, self._device)

    def _shared(self, model: Model) -> Model:
        """The model that runs. Logistic regression is `flip-logistic` with its rates held at 0."""
        return LearnedTransition(classes=self.classes) if self.classes else AnyAccount.of(model)

    def __call__(
        self, model: Model, alpha: float, kept: np.ndarray, start: np.ndarray | None = None
    ) -> Fits[np.ndarray]:
        """A fit to each mask in `kept`, from the coefficients in `start` or else from zero."""
        (count, used), shared, dtype = kept.shape, self._shared(model), self._dtype
        solver = solver_for(shared, TrustRegion(self._system), None)
        schedule = _schedule(model, alpha, dtype, self._tol)
        problem = _Problem(shared, solver, schedule, self._design, self._y)
        if start is None:
            start = np.zeros((count, (self.classes or 1) * (self.features + 1)))
        raw = np.zeros((count, len(shared.initial_raw())))
        raw[:, : len(model.initial_raw())] = model.initial_raw()
        theta, mass = np.hstack([start, raw]), np.pad(kept, ((0, 0), (0, len(self._y) - used)))
        batches = []
        for first in range(0, count, self._lanes):
            members = np.minimum(np.arange(first, first + self._lanes), count - 1)
            lanes = mass[members].astype(dtype), theta[members].astype(dtype)
            with layout.running_on(self._device, "float64"):
                batches.append(jax.device_get(self._program(problem, lanes)))
        fits = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)
        return fits._replace(
            scores=fits.scores[..., :used], log_likelihood=fits.log_likelihood[:, :used]
        )


def _on_principal_axes(X: np.ndarray) -> np.ndarray:
    """The same rows in uncorrelated columns, of which there are no more than rows.

    A rotation changes no ridge fit's scores. It leaves the curvature so nearly diagonal that the
    solver need never form or factorise it.
    """
    X = X - X.mean(0)
    if len(X) < X.shape[1]:
        variances, axes = np.linalg.eigh(X @ X.T)
        return axes * np.sqrt(variances.clip(0))
    return X @ np.linalg.eigh(X.T @ X)[1]


def _schedule(model: Model, alpha: float, dtype: str, tol: float | None) -> Schedule:
    stages, ends = stages_for(model, [(alpha, [1.0])], dtype, tol=tol)
    if not model.initial_raw():
        stages = [stage._replace(frozen=True) for stage in stages]
    padded = np.array(with_room(stages, MOST_STAGES), dtype)
    parts: Any = padded, np.int32(len(stages)), np.array(ends), np.True_, np.int32(MAX_STEPS)
    return Schedule(*parts)
