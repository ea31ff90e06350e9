"""A linear model over a grid of penalties."""

import dataclasses
import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.compiling import Sums
from jaxnoise.core.grids import runs_of
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import PyTree
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.lanes import LANES, Shared, lanewise
from jaxnoise.engine.learners.base import FEWEST_POINTS, Newton, Outcome, Request, side_by_side
from jaxnoise.engine.learners.of_a_loss import OfALoss, predicted, reported
from jaxnoise.engine.learners.scoring import scored
from jaxnoise.engine.metrics import Prediction
from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.conditioning import drowned
from jaxnoise.linear.diagnosis import diagnose, overruled, trouble
from jaxnoise.linear.least_squares import NormalEquations
from jaxnoise.linear.objective import Coordinates, Objective, objective_for
from jaxnoise.linear.path import Solution
from jaxnoise.linear.schedule import Schedule, Stage, stages_for, with_room
from jaxnoise.linear.solvers import Solver, needs_factorising, solver_for
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.systems import FLOAT32_ALPHA
from jaxnoise.models.base import Model
from jaxnoise.models.one_of import OneOf
from jaxnoise.noise.base import TrueRates


class Fits(NamedTuple):
    solutions: Array  # a packed one for each point of the grid
    trouble: Array  # the status of them all, if the rows or the rates leave nothing to fit


def item(array: Array, index: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


@pytree
class LinearLearner:
    """All that is not its solver's structure is data: the loss and its options."""

    model: Model
    solver: Solver
    fit_intercept: np.bool_
    anchored: np.ndarray

    _objective = Objective

    def informed(self, rates: TrueRates) -> Self:
        return dataclasses.replace(self, model=self.model.informed(rates))

    def objective(self, batch: Batch) -> Objective:
        dtype, design = batch.mass.dtype, batch.design
        design = design.rescaled(
            jnp.where(design.is_intercept, self.fit_intercept, 1).astype(dtype)
        )
        rows = batch.labels, batch.mass, batch.used
        coordinates = Coordinates.as_given(design)
        given = self.model.astype(dtype), design, *rows, coordinates, self.anchored
        return objective_for(self._objective(*given, LANES, batch.scatter))

    def fit(self, batch: Batch, schedule: Schedule) -> Fits:
        """Each point's fit is diagnosed, and has the steps taken since the point before."""
        objective = self.objective(batch)
        path = self.solver.solve(objective, schedule)
        steps = jnp.diff(jnp.cumsum(Solution.unpack(path).steps)[schedule.ends], prepend=0)

        def diagnosed(point: tuple[Array, Array]) -> Array:
            end, steps = point
            solution = Solution.unpack(item(path, end))
            status, stage = solution.status, Stage.unpack(item(schedule.stages, end))
            if not self.solver.closed_form:
                status = diagnose(objective, solution, stage)
            lost = drowned(batch.squeeze, stage, objective.mass.sum())
            lost &= (status == Status.CONVERGED) | (status == Status.STEP_LIMIT)
            status = last_that_holds(status, [(lost, Status.ILL_CONDITIONED)])
            return solution._replace(steps=steps, status=status).packed()

        return Fits(jax.lax.map(diagnosed, (schedule.ends, steps)), trouble(objective))

    def at(self, fits: Fits, point: Array) -> Solution:
        solution = Solution.unpack(item(fits.solutions, point))
        return solution._replace(status=overruled(solution.status, fits.trouble))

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


def fit(learner: LinearLearner, told: TrueRates, train: Batch, schedule: Schedule) -> Fits:
    """The second of a study's programs, which knows nothing of the noise or of the metrics."""
    return learner.informed(told).fit(train, schedule)


_PROGRAMS = {sums: lanewise(fit, sums=sums) for sums in get_args(Sums)}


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
        return jax.tree.structure(self.shared_loss)

    @property
    def in_closed_form(self) -> bool:
        return self._is_least_squares

    @property
    def _is_least_squares(self) -> bool:
        """In float32 the normal equations would lose half of too few digits."""
        exact = self.fitting.precision == "float64" and self.fitting.optimizer is None
        return exact and self.model.quadratic

    def uses_pairs(self, newton: Newton) -> bool:
        return newton(self.model).system.uses_pairs

    @property
    def stretches(self) -> list[range]:
        """Unless it tunes, a few points at a time, so that no grid compiles anything new."""
        points = range(len(self.grid))
        return [points] if self.fitting.tuning else runs_of(points, FEWEST_POINTS)

    def run(self, split: Split, request: Request) -> Outcome:
        split, learner = self.with_its_rates(split), self.learner(request.newton)
        rough = np.broadcast_to(request.rough, len(split.train.mass)).tolist()
        outcomes = []
        for stretch in self.stretches:
            points = [stretch] * len(rough)
            if request.chosen is not None:
                points = [range(point, point + 1) for point in request.chosen]
            schedules = self.schedules(points, rough)
            fits, room = self.fitted(learner, split, schedules), schedules.ends.shape[1]
            outcomes.append(scored(learner, fits, split, request, len(points[0]), room))
        return self._with_any_matrix(side_by_side(outcomes), split.train)

    def learner(self, newton: Newton) -> Any:
        model, fitting, stepper = self.model, self.fitting, newton(self.model)
        solver = solver_for(model, stepper, fitting.optimizer)
        if self._is_least_squares and stepper.system.exact:
            solver = NormalEquations()
        anchored = fitting.fit_intercept and (fitting.penalize_intercept or not model.bounded_below)
        return (ManyClassLearner if model.classes else LinearLearner)(
            model=self.shared_loss,
            solver=solver,
            fit_intercept=np.bool_(fitting.fit_intercept),
            anchored=np.array(anchored, fitting.precision),
        )

    def fitted(self, learner: LinearLearner, split: Split, schedules: Schedule) -> PyTree:
        sums = learner.solver.system.sums
        if sums == "running" and self.fitting.precision != "float64":
            sums = "pairwise"
        return _PROGRAMS[sums](Shared(learner), split.told, split.train, schedules)

    def schedules(self, points: Sequence[range], rough: Sequence[bool]) -> Schedule:
        """A schedule for each lane. Folds and final fits then differ in data alone."""
        each = [self._schedule(*lane) for lane in zip(points, rough, strict=True)]
        stages, lengths, ends = map(np.array, zip(*each, strict=True))
        parts: Any = stages, lengths, ends, np.bool_(self.model.convex)
        return Schedule(*parts, max_steps=np.int32(self.fitting.max_steps))  # type: ignore[misc]

    def _schedule(self, points: range, rough: bool) -> tuple[np.ndarray, np.int32, np.ndarray]:
        if (points, rough) not in self._schedules:
            # A point that was chosen on a path along β is reached by that path again.
            betas = len(self.grid) // len(self.fitting.alpha) if self.fitting.tuning else 1
            path = self.grid[points.start - points.start % betas : points.stop]
            stages, ends = self._stages(self.model, path, rough)
            room = len(with_room(list(self.stretches[0]), FEWEST_POINTS))
            self._schedules[points, rough] = (
                np.array(with_room(stages, room * self._stages_a_point), self.fitting.precision),
                np.int32(len(stages)),
                np.array(with_room(ends[-len(points) :], room), np.int32),
            )
        return self._schedules[points, rough]

    @functools.cached_property
    def _schedules(self) -> dict[tuple[range, bool], tuple[np.ndarray, np.int32, np.ndarray]]:
        return {}

    @functools.cached_property
    def _stages_a_point(self) -> int:
        """At most, for any of the losses that share its program."""
        loss = self.shared_loss
        losses = loss.members if isinstance(loss, OneOf) else (loss,)
        return max(len(self._stages(loss, self.grid[:1], False)[0]) for loss in losses)

    def _stages(self, loss: Model, path: np.ndarray, rough: bool) -> tuple[list[Stage], list[int]]:
        fitting, by_newton = self.fitting, self.fitting.optimizer is None
        by_alpha = itertools.groupby(np.nan_to_num(path).tolist(), key=lambda pair: pair[0])
        return stages_for(
            loss,
            [(alpha, [beta for _, beta in group]) for alpha, group in by_alpha],
            fitting.precision,
            tol=fitting.tol,
            continue_beta=fitting.tuning,
            rounded=by_newton,
            rough=rough and by_newton and fitting.tol is None,
        )

    def _with_any_matrix(self, outcome: Outcome, train: Batch) -> Outcome:
        """A learned transition matrix leaves the scoring program behind the coefficients."""
        classes = self.model.classes
        if not classes or "coefficients" not in outcome:
            return outcome
        size = classes * train.design.gain.shape[-1]
        lines, matrix = np.split(outcome["coefficients"], [size], -1)
        if matrix.size:
            outcome["transition"] = matrix.reshape(*matrix.shape[:-1], classes, classes)
        return outcome | {"coefficients": lines}
