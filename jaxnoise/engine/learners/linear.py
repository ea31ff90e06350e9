"""A linear model over a grid of penalties, and the second of a study's programs, which fits it."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import jax
import numpy as np
from jax import Array

from jaxnoise import models
from jaxnoise.core.blocks import runs_of
from jaxnoise.core.compiling import Sums
from jaxnoise.core.pytree import pytree, replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.core.user_function import UserFunction
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.cross_validation import no_noise
from jaxnoise.engine.lanes import LANES, Shared, lanewise
from jaxnoise.engine.learners.base import FitSettings, Learner, Outcome, Request, side_by_side
from jaxnoise.engine.scoring import Fitted, scored
from jaxnoise.linear import rate_estimation
from jaxnoise.linear.path import Solution
from jaxnoise.linear.problem import Problem, linear_scores
from jaxnoise.linear.schedule import Schedule, Stage, padded_list, stages_for
from jaxnoise.linear.solve import (
    MAX_STEPS,
    Solutions,
    Solver,
    Workload,
    ignores_padding,
    needs_factorising,
    solve,
    solver_for,
)
from jaxnoise.linear.systems import FLOAT32_ALPHA
from jaxnoise.models.correction import with_rates
from jaxnoise.models.loss import Loss
from jaxnoise.models.one_of import OneOf, among

FEWEST_POINTS = 4  # compiled code has places for these many, so that small grids share it


@pytree
class LinearPredictor:
    """All that is not its solver's structure is data: the loss and its options."""

    loss: Loss
    solver: Solver
    fit_intercept: np.bool_
    penalize_intercept: np.bool_

    def problem(self, rows: Rows) -> Problem:
        return Problem.of(
            loss=self.loss,
            rows=rows,
            fit_intercept=self.fit_intercept,
            penalize_intercept=self.penalize_intercept,
            axis=LANES,
        )

    def fit(self, rows: Rows, schedule: Schedule) -> PyTree:
        return solve(self.problem(rows), schedule, self.solver)

    def at(self, fits: Solutions, point: Array) -> Fitted:
        solution = fits.at(point)
        count = len(solution.theta) - self.loss.parameters.count
        by_score = solution.theta[:count].reshape(self.loss.classes.score_count, -1)
        return Fitted(
            scores=lambda rows: linear_scores(rows, solution.theta[:count]),
            params=self.loss.parameters.constrain(solution.theta[count:]),
            objective=solution.value,
            steps=solution.steps,
            status=solution.status,
            coefficients=solution.theta[:count],
            layers=[{"weights": by_score[:, :-1], "bias": by_score[:, -1]}],
        )


def fit(predictor: LinearPredictor, rates: NoiseRates, train: Rows, schedule: Schedule) -> PyTree:
    """The second of a study's programs: one lane's fits along the schedule, with no scoring."""
    return with_rates(predictor, rates).fit(train, schedule)


_PROGRAMS = {sums: lanewise(fit, sums=sums) for sums in get_args(Sums)}


@lanewise
def _estimated_rates(train: Rows) -> NoiseRates:
    return rate_estimation.as_rates(rate_estimation.estimate(train, LANES))


@dataclass(frozen=True, kw_only=True, eq=False)
class LossLearner(Learner):
    """A learner that minimises a loss on the scores of a linear model, a kernel or a network."""

    loss: Loss
    study_losses: tuple[Loss, ...] = ()  # the losses that the study fits in the same way

    @functools.cached_property
    def shared_loss(self) -> Loss:
        """The loss as compiled code takes it."""
        return among(self.loss, self.study_losses)

    def with_its_rates(self, split: Split) -> Split:
        """A loss that estimates the flip rates is given its estimate, and not the true ones."""
        if not rate_estimation.estimates_its_rates(self.loss):
            return split
        return split._replace(rates=_estimated_rates(split.train))


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearLearner(LossLearner):
    optimizer: UserFunction | None = None

    def run(self, split: Split, request: Request) -> Outcome:
        split, predictor = self.with_its_rates(split), self.predictor(request.work)
        rough = np.broadcast_to(request.rough, len(split.train.label_weights)).tolist()
        outcomes = []
        for grid_slice in self.grid_slices:
            points = [grid_slice] * len(rough)
            if request.chosen is not None:
                points = [range(point, point + 1) for point in request.chosen]
            schedules = self.schedules(points, rough, request.work.precision)
            fits, size = self.fitted(predictor, split, schedules), schedules.ends.shape[1]
            outcomes.append(scored(predictor, fits, split, request, len(points[0]), size))
        return side_by_side(outcomes)

    @property
    def warm_starts(self) -> bool:
        return self.loss.convex

    @property
    def code(self) -> PyTree:
        return self.loss if self.optimizer is None else (self.loss, self.optimizer)

    @property
    def program(self) -> Hashable:
        return jax.tree.structure(self.shared_loss)

    @property
    def ignores_padding(self) -> bool:
        return ignores_padding(self.loss, self.optimizer) and self.classes.score_count == 1

    @property
    def takes_several_rates(self) -> bool:
        return True

    def tolerates_float32(self, rows: int) -> bool:
        """Whether the weakest penalty stands well clear of float32's rounding."""
        return (
            not needs_factorising(self.loss)
            and self.optimizer is None
            and min(self.settings.alpha) >= FLOAT32_ALPHA * rows
            and (self.settings.tol or 1) >= 1e-7
        )

    def solver(self, work: Workload) -> Solver | None:
        return solver_for(self.loss, work, self.optimizer)

    def predictor(self, work: Workload) -> LinearPredictor:
        return LinearPredictor(
            loss=self.shared_loss,
            solver=solver_for(self.loss, work, self.optimizer),
            fit_intercept=np.bool_(self.settings.fit_intercept),
            penalize_intercept=np.bool_(
                self.loss.penalizes_intercept(self.settings.penalize_intercept)
            ),
        )

    def fitted(self, predictor: LinearPredictor, split: Split, schedules: Schedule) -> PyTree:
        train = replace(split.train, groups=None)  # which would only make another program
        return _PROGRAMS[predictor.solver.system.sums](
            Shared(predictor), split.rates, train, schedules
        )

    @property
    def grid_slices(self) -> list[range]:
        """Unless it tunes, a few points at a time, so that no grid compiles anything new."""
        points = range(len(self.grid))
        return [points] if self.settings.tuning else runs_of(points, FEWEST_POINTS)

    def schedules(self, points: Sequence[range], rough: Sequence[bool], precision: str) -> Schedule:
        """A schedule for each lane. Folds and final fits then differ in data alone."""
        each = [self._schedule(*lane, precision) for lane in zip(points, rough, strict=True)]
        stacked: dict[str, Any] = {
            name: np.array([getattr(one, name) for one in each])
            for name in ("stages", "length", "ends")
        }
        return each[0]._replace(**stacked)

    @functools.cached_property
    def _known_schedules(self) -> dict[tuple[range, bool, str], Schedule]:
        return {}

    def _schedule(self, points: range, rough: bool, precision: str) -> Schedule:
        key = points, rough, precision
        if key not in self._known_schedules:
            # A point that was chosen on a path along β is reached by that path again.
            betas = len(self.grid) // len(self.settings.alpha) if self.settings.tuning else 1
            path = self.grid[points.start - points.start % betas : points.stop]
            stages, ends = self._stages(self.loss, path, rough, precision)
            size = len(padded_list(list(self.grid_slices[0]), FEWEST_POINTS))
            self._known_schedules[key] = Schedule.of(
                stages,
                ends[-len(points) :],
                precision,
                from_zero=np.bool_(self.loss.convex),
                max_steps=np.int32(self.settings.max_steps),
                padded_stages=size * self._stages_a_point,
                padded_points=size,
            )
        return self._known_schedules[key]

    @functools.cached_property
    def _stages_a_point(self) -> int:
        """The most stages that a point of the grid takes, for any loss that shares the program."""
        shared = self.shared_loss
        losses = shared.members if isinstance(shared, OneOf) else (shared,)
        return max(len(self._stages(loss, self.grid[:1], False, "float64")[0]) for loss in losses)

    def _stages(
        self, loss: Loss, path: np.ndarray, rough: bool, precision: str
    ) -> tuple[list[Stage], list[int]]:
        settings, by_newton = self.settings, self.optimizer is None
        by_alpha = itertools.groupby(np.nan_to_num(path).tolist(), key=lambda pair: pair[0])
        return stages_for(
            loss,
            [(alpha, [beta for _, beta in group]) for alpha, group in by_alpha],
            precision,
            tol=settings.tol,
            continue_beta=settings.tuning,
            rounded=by_newton,
            rough=rough and by_newton and settings.tol is None,
        )


def logistic_path(
    train: Rows, work: Workload, alphas: tuple[float, ...], *, rough: bool = False
) -> np.ndarray:
    """Logistic regression's (coef, intercept), as (lanes, alphas, scores a row, features + 1)."""
    lanes, classes = len(train.label_weights), train.classes
    logistic = LinearLearner(
        name="logistic",
        settings=FitSettings(alpha=alphas, max_steps=MAX_STEPS, tuning=True),
        classes=classes,
        loss=models.get("logistic").for_classes(classes),
    )
    schedules = logistic.schedules([range(len(alphas))] * lanes, [rough] * lanes, work.precision)
    split = Split(train, (), no_noise(train), truth=None)  # type: ignore[arg-type]
    packed = jax.device_get(logistic.fitted(logistic.predictor(work), split, schedules).packed)
    theta = np.asarray(Solution.unpack(packed[:, : len(alphas)]).theta)
    return theta.reshape(lanes, len(alphas), classes.score_count, -1)
