"""A noise model's fits, with a lane for each fold.

A user waits longer for these to compile than to run. So the nine likelihoods are one loss and
share one program, which is the solver alone: no noise is drawn, and no metric is found.
"""

import functools
import math
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise import models
from jaxnoise.core.labels import Labels
from jaxnoise.core.rows import Rows
from jaxnoise.engine import layout
from jaxnoise.engine.lanes import LANES, Shared, lanewise
from jaxnoise.engine.scaling import design_of, with_pairs
from jaxnoise.engine.scoring import NO_SCORE
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.schedule import Schedule, stages_for
from jaxnoise.linear.solve import MAX_STEPS, Solver, Workload, solve, solver_for
from jaxnoise.linear.status import Status
from jaxnoise.models.any_likelihood import AnyLikelihood
from jaxnoise.models.loss import Loss, Parameters

MOST_STAGES = 4  # an asymmetric likelihood's
NARROW = 64  # features, up to which a table is fitted in its own columns
FLOAT64_WORK = 1e6  # rows x features x scores, below which compiling takes longer than fitting
FLOAT32_TOL = 1e-5  # past that work. A stricter one moves the held-out likelihood by under 0.001.
MOST_LANES, MOST_SCORES = 16, 2**21  # in a batch, to bound its memory
NO_MINIMUM = (*NO_SCORE, Status.SINGLE_CLASS)

A = TypeVar("A", Array, np.ndarray)


class Fits(NamedTuple, Generic[A]):
    """Each array has a leading axis over the fits."""

    scores: A  # (scores a row, rows), held out or not
    log_likelihood: A  # of each row's label
    params: dict[str, A]  # what the loss learns beside its coefficients
    status: A
    coefficients: A  # from before any learned parameter is set free


def _fit(loss: Loss, solver: Solver, schedule: Schedule, rows: Rows, start: Array) -> Fits[Array]:
    problem = Problem.of(loss=loss, rows=rows, axis=LANES)
    solutions = solve(problem, schedule, solver, start)
    first, last = solutions.at(0), solutions.at(1)
    coefficients, free = problem.split(last.theta)
    scores, params = problem.scores(coefficients), loss.parameters.constrain(free)
    losses = loss.select(lambda one: one.loss(scores, rows.y, params))

    def if_solved(found: Array, otherwise: float) -> Array:
        """A fit with no minimum favours no class, and learns nothing."""
        return jnp.where(jnp.isin(last.status, np.array(NO_MINIMUM)), otherwise, found)

    return Fits(
        scores=if_solved(jnp.atleast_2d(scores), 0),
        log_likelihood=if_solved(-losses, -math.log(rows.classes.count)),
        params={name: if_solved(value, math.nan) for name, value in params.items()},
        status=last.status,
        coefficients=if_solved(problem.split(first.theta)[0], 0),
    )


_PROGRAMS = {"float64": lanewise(_fit), "float32": lanewise(_fit, sums="pairwise")}


class Fitter:
    """Fits any noise model to any subsets of one standardised table's rows.

    A large table is fitted roughly, in float32, since its folds differ by far more than that.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, classes: Labels, folds: int) -> None:
        self.classes, self.wide = classes.unnamed(), X.shape[1] > NARROW
        self._device, rows = jax.local_devices()[0], layout.padded(len(X))
        is_large = X.size * classes.score_count > FLOAT64_WORK
        self._dtype = "float32" if is_large else "float64"
        self._tol = FLOAT32_TOL if is_large else None
        most_lanes = np.clip(MOST_SCORES // (rows * classes.score_count), 1, MOST_LANES)
        self._lanes = layout.even_lanes(folds, most_lanes)

        X = _on_principal_axes(X) if self.wide else X
        self.features = X.shape[1]
        work = Workload(rows, self.features + 1, "uncorrelated" if self.wide else "folds")
        self._solver = solver_for(self._shared("logistic"), work)
        design = design_of(X, self._dtype, rows)
        design = with_pairs(design) if self._solver.system.uses_pairs else design
        self._labels = np.resize(y, (1, rows)).astype(self._dtype)
        with layout.running_on(self._device, "float64"):
            self._design = layout.on_device(design, self._device)

    def _shared(self, name: str) -> Loss:
        return AnyLikelihood.of(models.get(name)).for_classes(self.classes)

    def __call__(
        self, name: str, alpha: float, kept: np.ndarray, start: np.ndarray | None = None
    ) -> Fits[np.ndarray]:
        """A loss's fit to each mask in `kept`, from the coefficients in `start` or else zero."""
        loss, shared = models.get(name).for_classes(self.classes), self._shared(name)
        (count, used), dtype = kept.shape, self._dtype
        if start is None:
            start = np.zeros((count, self.classes.score_count * (self.features + 1)))
        free = np.zeros((count, shared.parameters.count))
        free[:, : loss.parameters.count] = loss.parameters.start
        theta = np.hstack([start, free]).astype(dtype)
        weights: Any = np.pad(kept, ((0, 0), (0, self._labels.shape[1] - used))).astype(dtype)
        given = Shared(shared), Shared(self._solver), Shared(self._schedule(loss, alpha))
        table: dict[str, Any] = {"design": Shared(self._design), "labels": Shared(self._labels)}
        batches = []
        for first in range(0, count, self._lanes):
            members = np.minimum(np.arange(first, first + self._lanes), count - 1)
            rows = Rows(label_weights=weights[members, None], classes=self.classes, **table)
            with layout.running_on(self._device, "float64"):
                batches.append(jax.device_get(_PROGRAMS[dtype](*given, rows, theta[members])))
        fits = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)
        return fits._replace(
            scores=fits.scores[..., :used],
            log_likelihood=fits.log_likelihood[:, :used],
            params={key: fits.params[key] for key in _names_in(loss.parameters)},
        )

    def _schedule(self, loss: Loss, alpha: float) -> Schedule:
        """Its two points are the ends of the first stage and of the last."""
        stages, ends = stages_for(loss, [(alpha, [1.0])], self._dtype, tol=self._tol)
        if not loss.parameters.count:
            # With no β, the diagnosis would look for a runaway in the λ that is frozen.
            stages = [stage._replace(frozen=True, beta=1.0) for stage in stages]
        limits: dict[str, Any] = {"from_zero": np.True_, "max_steps": np.int32(MAX_STEPS)}
        return Schedule.of(stages, [0, *ends], self._dtype, **limits, padded_stages=MOST_STAGES)


@functools.cache
def _names_in(parameters: Parameters) -> list[str]:
    return list(jax.eval_shape(parameters.constrain, np.zeros(parameters.count, np.float32)))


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
