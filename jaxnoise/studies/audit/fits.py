"""An account's fits, with a lane for each fold.

A user waits longer for these to compile than to run. So the nine accounts share one program, which
is the solver alone: no noise is drawn, and no metric is found.
"""

from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array

from jaxnoise._compiling import compiled
from jaxnoise.batches import layout
from jaxnoise.batches.lanes import LANES
from jaxnoise.batches.scaling import unscaled, with_pairs
from jaxnoise.learners.folds import FoldShape
from jaxnoise.learners.linear import item
from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.design import Design
from jaxnoise.linear.objective import Coordinates, Objective
from jaxnoise.linear.path import Iterative, Solution
from jaxnoise.linear.schedule import Schedule, stages_for, with_room
from jaxnoise.linear.solvers import MAX_STEPS, Solver, solver_for, system_for_folds
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.models.accounts import AnyAccount
from jaxnoise.models.base import Model
from jaxnoise.models.softmax import Softmax

MOST_STAGES = 4  # an asymmetric likelihood's
SMALL_ROWS, SMALL_FEATURES = 3000, 64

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
    first, last = Solution.unpack(path[0]), Solution.unpack(item(path, schedule.ends[0]))
    coefficients, raw = objective.split(last.theta)
    scores = objective.scores(coefficients)
    if model.classes:
        loss, scores = model.loss(scores, y, model.constrain(raw)), Softmax.of(scores).log_p
    else:
        loss = model.select(lambda model: model.terms(scores, y, raw, 0 * raw[0]).value)
    return Fits(scores, -loss, model.constrain(raw), last.status, objective.split(first.theta)[0])


@partial(compiled, sums="running")
def _side_by_side(problem: _Problem[Array], lanes: tuple[Array, Array]) -> Fits[Array]:
    return jax.vmap(partial(_fit, problem, LANES), axis_name=LANES)(lanes)


@partial(compiled, sums="running", hasty=True)
def _in_turn(problem: _Problem[Array], lanes: tuple[Array, Array]) -> Fits[Array]:
    """For a small table on a CPU, where `vmap` and the optimiser take longer than they save."""
    return jax.lax.map(partial(_fit, problem, None), lanes)


class Fitter:
    """Fits any account to any subsets of one standardised table's rows."""

    def __init__(self, X: np.ndarray, y: np.ndarray, classes: int | None, folds: int) -> None:
        self.classes, self._device = classes, jax.local_devices()[0]
        self._shape = FoldShape.of(X.shape, len(X), folds, "float64", classes=classes)
        spare = self._shape.rows - len(X)
        table = np.pad(np.vstack([X.T, np.ones(len(X))]), ((0, 0), (0, spare)))
        self._y = np.resize(y, self._shape.rows).astype(float)
        small = len(X) <= SMALL_ROWS and X.shape[1] <= SMALL_FEATURES
        self.in_turn = small and not classes and self._device.platform == "cpu"
        with layout.running_on(self._device, "float64"):
            self._design = layout.on_device(with_pairs(unscaled(table)), self._device)

    def __call__(
        self, model: Model, alpha: float, kept: np.ndarray, start: np.ndarray | None = None
    ) -> Fits[np.ndarray]:
        """A fit to each mask in `kept`, from the coefficients in `start` or else from zero."""
        (count, used), (rows, features, _, width) = kept.shape, self._shape
        shared = model if self.classes else AnyAccount.of(model)
        solver = solver_for(shared, TrustRegion(system_for_folds(shared, features + 1)), None)
        problem = _Problem(shared, solver, _schedule(model, alpha), self._design, self._y)
        if start is None:
            start = np.zeros((count, (self.classes or 1) * (features + 1)))
        raw = np.zeros((count, len(shared.initial_raw())))
        raw[:, : len(model.initial_raw())] = model.initial_raw()
        theta, mass = np.hstack([start, raw]), np.pad(1.0 * kept, ((0, 0), (0, rows - used)))
        program, batches = _in_turn if self.in_turn else _side_by_side, []
        for first in range(0, count, width):
            members = np.minimum(np.arange(first, first + width), count - 1)
            with layout.running_on(self._device, "float64"):
                batches.append(jax.device_get(program(problem, (mass[members], theta[members]))))
        fits = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)
        return fits._replace(
            scores=fits.scores[..., :used], log_likelihood=fits.log_likelihood[:, :used]
        )


def _schedule(model: Model, alpha: float) -> Schedule:
    stages, ends = stages_for(model, [(alpha, [1.0])], "float64")
    if not model.initial_raw():
        stages = [stage._replace(frozen=True) for stage in stages]
    padded = np.array(with_room(stages, MOST_STAGES), float)
    parts: Any = padded, np.int32(len(stages)), np.array(ends), np.True_, np.int32(MAX_STEPS)
    return Schedule(*parts)
