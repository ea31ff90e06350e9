"""A linear model over a grid of penalties."""

import dataclasses
import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._compiling import compiled
from jaxnoise._pytree import pytree
from jaxnoise.batches.batch import LANES, Batch, over_lanes
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.batches.metrics import Prediction
from jaxnoise.batches.scaling import Scaler
from jaxnoise.learners import batched
from jaxnoise.learners.base import FEWEST_POINTS, Newton, Outcome, Request
from jaxnoise.learners.of_a_loss import OfALoss, predicted, reported
from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.conditioning import drowned
from jaxnoise.linear.diagnosis import diagnose, overruled, trouble
from jaxnoise.linear.least_squares import NormalEquations
from jaxnoise.linear.objective import Coordinates, Objective, objective_for
from jaxnoise.linear.path import Solution
from jaxnoise.linear.schedule import Schedule, Stage, stages_for, with_room
from jaxnoise.linear.solvers import Solver, needs_factorising, solver_for
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.linear.systems import FLOAT32_ALPHA
from jaxnoise.models.base import Model
from jaxnoise.models.named import among_its_shape
from jaxnoise.noise.base import TrueRates


class Path(NamedTuple):
    objective: Objective
    solutions: Array  # a packed one for each stage
    trouble: Array
    squeeze: ArrayLike


def item(array: Array, index: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


@pytree
class LinearLearner:
    """All that is not its solver's structure is data: the loss, its options and the penalties."""

    model: Model
    solver: Solver
    schedule: Schedule
    points: np.int32  # how many of the schedule's ends are real
    fit_intercept: np.bool_
    anchored: np.ndarray

    _objective = Objective

    @property
    def uses_pairs(self) -> bool:
        return self.solver.system.uses_pairs

    def informed(self, rates: TrueRates) -> Self:
        return dataclasses.replace(self, model=self.model.informed(rates))

    def believed(self, told: TrueRates) -> TrueRates:
        return self.model.believed(told)

    def fit(self, batch: Batch) -> Path:
        dtype, design = batch.mass.dtype, batch.design
        design = design.rescaled(
            jnp.where(design.is_intercept, self.fit_intercept, 1).astype(dtype)
        )
        rows = batch.labels, batch.mass, batch.used
        coordinates = Coordinates.as_given(design)
        given = self.model.astype(dtype), design, *rows, coordinates, self.anchored
        objective = objective_for(self._objective(*given, LANES, batch.scatter))
        solutions = self.solver.solve(objective, self.schedule)
        return Path(objective, solutions, trouble(objective), batch.squeeze)

    def onward(self, path: Path) -> Path:
        return path

    def at(self, path: Path, point: Array) -> Solution:
        """The diagnosed fit at one point, with the steps taken since the point before."""
        ends, stages = self.schedule.ends, np.arange(len(self.schedule.stages))
        end, begin = ends[point], jnp.where(point > 0, ends[point - 1] + 1, 0)
        solution = Solution.unpack(item(path.solutions, end))
        steps = jnp.sum(
            Solution.unpack(path.solutions).steps,
            where=(stages >= begin) & (stages <= end),
            dtype=jnp.int32,
        )
        status, stage = solution.status, Stage.unpack(self.schedule.stages[end])
        if not self.solver.closed_form:
            status = diagnose(path.objective, solution, stage)
        lost = drowned(path.squeeze, stage, path.objective.mass.sum())
        lost &= (status == Status.CONVERGED) | (status == Status.STEP_LIMIT)
        status = last_that_holds(status, [(lost, Status.ILL_CONDITIONED)])
        return solution._replace(steps=steps, status=overruled(status, path.trouble))

    def _split(self, fitted: Solution) -> tuple[Array, dict[str, Array]]:
        count = len(fitted.theta) - len(self.model.initial_raw())
        return fitted.theta[:count], self.model.constrain(fitted.theta[count:])

    def scores(self, fitted: Solution, rows: Batch) -> Prediction:
        coefficients, params = self._split(fitted)
        return predicted(self.model, rows.design.scores(coefficients), rows.y, params)

    def report(self, fitted: Solution) -> dict[str, Array]:
        coefficients, params = self._split(fitted)
        ended = reported(params, fitted.value, fitted.status, fitted.steps)
        return ended | {"coefficients": coefficients}

    @property
    def grid(self) -> tuple[int, int]:
        """Its count of points, and their room."""
        return int(self.points), len(self.schedule.ends)

    def run(self, corruption: Corruption, lanes: Lane, request: Request) -> Outcome:
        return batched.run(self, self.solver.system.sums, self.grid, corruption, lanes, request)


@pytree
class ManyClassLearner(LinearLearner):
    """Its coefficients are each class's (coef, intercept) in turn, and then any learned matrix."""

    _objective = ClassObjective

    def scores(self, fitted: Solution, rows: Batch) -> Prediction:
        lines = self._split(fitted)[0].reshape(-1, len(rows.design.gain))
        return predicted(self.model, jax.vmap(rows.design.scores)(lines), rows.y, {})

    def report(self, fitted: Solution) -> dict[str, Array]:
        found, matrix = super().report(fitted), self._split(fitted)[1].get("transition")
        if matrix is not None and matrix.ndim:
            found["coefficients"] = jnp.append(found["coefficients"], matrix)
        return found

    def run(self, corruption: Corruption, lanes: Lane, request: Request) -> Outcome:
        outcome, classes = super().run(corruption, lanes, request), self.model.classes or 0
        lines, matrix = np.split(
            outcome["coefficients"], [classes * len(corruption.scaler.unit) + classes], -1
        )
        learned = (
            {"transition": matrix.reshape(*matrix.shape[:-1], classes, -1)} if matrix.size else {}
        )
        return outcome | {"coefficients": lines} | learned


@compiled
def clean_boundaries(learner: LinearLearner, scaler: Scaler, train: Batch, truth: Array) -> Array:
    """(coef, intercept) of the learner's fit to each lane's rows with their true labels."""

    def one(lane: tuple[Batch, Array]) -> Array:
        rows, truth = lane
        design = rows.design.scaled(*scaler.fitted(rows.design, rows.weights))
        path = learner.fit(rows._replace(design=design, labels=truth[None, :]))
        theta = Solution.unpack(path.solutions[0]).theta
        return path.objective.by_class(theta) if learner.model.classes else theta

    return over_lanes(one, (train, truth))


@dataclass(frozen=True)
class LinearCandidate(OfALoss):
    columns = 0

    @property
    def ignores_padding(self) -> bool:
        return not self.model.counts_features

    def tolerates_float32(self, rows: int) -> bool:
        """Where the weakest penalty still stands well clear of its rounding."""
        fitting = self.fitting
        return (
            not needs_factorising(self.model)
            and fitting.optimizer is None
            and min(fitting.alpha) >= FLOAT32_ALPHA * rows
            and (fitting.tol or 1) >= 1e-7
        )

    @property
    def program(self) -> Hashable:
        return jax.tree.structure(self.model if self.in_closed_form else self._any_of_its_shape)

    @property
    def in_closed_form(self) -> bool:
        """In float32 the normal equations would lose half of too few digits."""
        exact = self.fitting.precision == "float64" and self.fitting.optimizer is None
        return exact and self.model.quadratic

    @functools.cached_property
    def _any_of_its_shape(self) -> Model:
        return among_its_shape(self.model)

    def learner(
        self, newton: Newton, points: slice = slice(None), *, alone: bool = False
    ) -> LinearLearner:
        """`alone` compiles this loss without the others of its shape."""
        key = newton(self.model), points.indices(len(self.grid)), alone
        if key not in self._built:
            self._built[key] = self._build(key[0], points, alone)
        return self._built[key]

    @functools.cached_property
    def _built(self) -> dict[Hashable, LinearLearner]:
        return {}

    def _build(self, stepper: TrustRegion, points: slice, alone: bool) -> LinearLearner:
        model, fitting = self.model, self.fitting
        solver = solver_for(model, stepper, fitting.optimizer)
        if self.in_closed_form and stepper.system.exact:
            solver, alone = NormalEquations(), True
        pairs = np.nan_to_num(self.grid[points]).tolist()
        by_alpha = itertools.groupby(pairs, key=lambda pair: pair[0])
        stages, ends = stages_for(
            model,
            [(alpha, [beta for _, beta in group]) for alpha, group in by_alpha],
            fitting.precision,
            tol=fitting.tol,
            continue_beta=fitting.continue_beta,
            rounded=fitting.optimizer is None,
        )
        schedule: Any = (
            np.array(with_room(stages, FEWEST_POINTS * solver.stages_a_point), fitting.precision),
            np.int32(len(stages)),
            np.array(with_room(ends, FEWEST_POINTS), np.int32),
            np.bool_(model.convex),
            np.int32(fitting.max_steps),
        )
        anchored = fitting.fit_intercept and (fitting.penalize_intercept or not model.bounded_below)
        return (ManyClassLearner if model.classes else LinearLearner)(
            model if alone else self._any_of_its_shape,
            solver,
            Schedule(*schedule),
            np.int32(len(ends)),
            np.bool_(fitting.fit_intercept),
            np.array(anchored, fitting.precision),
        )
