"""Out-of-fold logistic regression, and the flip rates that its scores suggest."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.design import Design, Scaled
from jaxnoise.linear.objective import Coordinates, Objective
from jaxnoise.linear.path import Solution
from jaxnoise.linear.schedule import Schedule, stages_for
from jaxnoise.linear.solvers import MAX_STEPS, solver_for, system_for_fit
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.models import named
from jaxnoise.models.base import Model
from jaxnoise.models.many_classes import Forward
from jaxnoise.noise.estimates import Estimate, from_scores

FOLDS = 5
ALPHA = 8.0  # on standardised columns and weights of mean 1; tuning it gained nothing
ROUNDS = 2  # for three classes or more; a third gained nothing at 200 rows


def self_informed(model: Model, X: Array, labels: Array, mass: Array) -> Model:
    """The model, told what these rows suggest if it is one that estimates its rates."""
    if not model.estimates_rates:
        return model
    return model.informed(estimate_from_table(X, labels, mass, model.classes).rates(model.classes))


def estimate_from_table(X: Array, labels: Array, mass: Array, classes: int | None) -> Estimate:
    """For columns in any units. `labels` and `mass` are (outcomes, rows), as in an `Objective`."""
    X, mass = jax.lax.stop_gradient((X, mass))
    counted = (mass.sum(0) > 0)[:, None]
    # Less one of its own rows, a constant column is 0 exactly.
    centred = jnp.where(counted, X - X[counted.argmax()][None, :], 0)
    extent = jnp.abs(centred).max(0, keepdims=True)
    return estimate(Scaled.of(centred / jnp.where(extent > 0, extent, 1)), labels, mass, classes)


def estimate(
    design: Design, labels: Array, mass: Array, classes: int | None, axis: str | None = None
) -> Estimate:
    """It depends neither on the order of the rows nor on the scale of any column."""
    if classes == 2:
        labels, classes = 2 * labels - 1, None
    mass = mass * jnp.sum(mass.sum(0) > 0, dtype=mass.dtype) / mass.sum()
    values = np.arange(classes) if classes else np.array([-1, 1])
    by_class = jnp.sum((labels[None] == values[:, None, None]) * mass[None], 1)
    plain, deviations = Coordinates.as_given(design), _deviations(design, mass.sum(0))
    coordinates = plain._replace(unit=plain.unit * deviations)
    rest = design, labels, mass, mass.shape[1], coordinates, 0.0, axis
    folds = _folds(design, deviations, by_class)
    if classes is None:
        logistic = named.get("logistic").astype(mass.dtype)
        return from_scores(_out_of_fold(Objective(logistic, *rest), folds), by_class)
    forward = Forward.untold(classes).astype(mass.dtype)
    return _in_rounds(ClassObjective(forward, *rest), folds, by_class)


def _in_rounds(objective: ClassObjective, folds: Array, by_class: Array) -> Estimate:
    """Heavy flips blur a class into its destination. A fit that corrects for them parts the two."""

    def refined(_: Array, last: Estimate) -> Estimate:
        model = dataclasses.replace(objective.model, transition=last.transition)  # type: ignore[type-var]
        scores = _out_of_fold(dataclasses.replace(objective, model=model), folds)
        return from_scores(jax.nn.log_softmax(scores, 0), by_class)

    no_flips = Estimate(*[jnp.eye(objective.classes, dtype=by_class.dtype)] * 3)
    return jax.lax.fori_loop(0, ROUNDS, refined, objective.in_each_lane(no_flips))


def _deviations(design: Design, weights: Array) -> Array:
    """Of each column; 1 for a constant one."""
    share = weights / weights.sum()
    squares = design.gram_diagonal(share)
    variances = squares - design.project(share) ** 2
    return jnp.sqrt(jnp.where(variances > 1e-5 * squares + 1e-30, variances, 1))


def _folds(design: Design, deviations: Array, by_class: Array) -> Array:
    """Each class's rows are dealt out in turn, in their order along one fixed direction."""
    along = design.scores(jnp.cos(jnp.arange(len(deviations), dtype=deviations.dtype)) / deviations)
    group = jnp.where(by_class.sum(0) > 0, by_class.argmax(0), len(by_class))
    order = jnp.lexsort((along, group))
    return jnp.zeros_like(order).at[order].set(np.arange(len(order)) % FOLDS)


def _out_of_fold(objective: Objective, folds: Array) -> Array:
    model, dtype = objective.model, objective.mass.dtype
    stages, ends = stages_for(model, [(ALPHA, [0.0])], dtype, tol=1e-6)
    schedule = Schedule(jnp.array(np.array(stages, dtype)), 1, jnp.array(ends), True, MAX_STEPS)
    system = system_for_fit(model, objective.mass.shape[1], len(objective.design.gain))
    solver = solver_for(model, TrustRegion(system), None)

    def add(scores: Array, fold: Array) -> tuple[Array, None]:
        held = folds == fold
        rest = dataclasses.replace(objective, mass=objective.mass * ~held[None, :])
        theta = Solution.unpack(solver.solve(rest, schedule)[0]).theta
        return jnp.where(jnp.broadcast_to(held, scores.shape), rest.scores(theta), scores), None

    blank = objective.scores(jnp.zeros(objective.size, dtype))
    return jax.lax.scan(add, objective.in_each_lane(blank), jnp.arange(FOLDS))[0]
