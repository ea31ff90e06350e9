"""Out-of-fold logistic regression, and the flip rates that its scores suggest.

This is the estimate of `auto-logistic`. It assumes that a flip depends on the true class alone,
that its chance is below a half for any one destination, and that a straight boundary finds some
rows of each class that are certain to be of it. The boundary is straight even for a network.

The folds follow from the rows' values, so no seed matters. Tuning estimates afresh in each of its
own folds. Weights are shares of the rows and not copies of them, so their scale adds no evidence.
The same holds for the mean labels of `fit(noise=)`. Under `jax.grad` the estimate is a constant.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.design import Design, Scaled
from jaxnoise.core.labels import BINARY
from jaxnoise.core.pytree import replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.linear.path import Solution
from jaxnoise.linear.problem import Coordinates, Problem
from jaxnoise.linear.schedule import Schedule, stages_for
from jaxnoise.linear.solve import MAX_STEPS, Workload, solver_for
from jaxnoise.models import named
from jaxnoise.models.correction import Estimated, source_of, with_rates
from jaxnoise.models.loss import Loss
from jaxnoise.noise.estimates import from_scores

FOLDS = 5
ALPHA = 8.0  # on standardised columns and weights of mean 1; tuning it gained nothing
ROUNDS = 2  # for three classes or more; a third gained nothing at 200 rows
FEWEST_DISTINCT = 10 * FOLDS  # rows. With fewer, equal rows are the table's nature and no copies.


def estimates_its_rates(loss: Loss | None) -> bool:
    return loss is not None and isinstance(source_of(loss), Estimated)


def refuse_estimated_rates(loss: Loss, what: str) -> None:
    if estimates_its_rates(loss):
        raise ValueError(
            f"{what} has no sample from which {loss.name} could estimate the rates. "
            "Use a sweep, or forward-logistic, which is given the true ones."
        )


def with_estimated_rates(loss: Loss, rows: Rows) -> Loss:
    """The loss, given the rates that these rows suggest if it is one that estimates them."""
    return (
        with_rates(loss, as_rates(estimate_from_table(rows))) if estimates_its_rates(loss) else loss
    )


def as_rates(transition: Array) -> NoiseRates:
    return NoiseRates(transition, jnp.zeros((), transition.dtype))


def estimate_from_table(rows: Rows) -> Array:
    """`estimate`, for a plain table whose columns may be in any units."""
    rows = jax.lax.stop_gradient(rows)
    counted = (rows.weights > 0)[:, None]
    # Less one of its own rows, a constant column is 0 exactly.
    centred = jnp.where(counted, rows.X - rows.X[counted.argmax()][None, :], 0)
    extent = jnp.abs(centred).max(0, keepdims=True)
    design = Scaled.of(centred / jnp.where(extent > 0, extent, 1))
    return estimate(replace(rows, design=design, scatter=None))


def estimate(rows: Rows, axis: str | None = None) -> Array:
    """The transition matrix, (K, K), that the rows' out-of-fold scores suggest.

    It depends neither on the order of the rows nor on the scale of any column.
    """
    if rows.classes.count == 2:
        rows = replace(
            rows, labels=jnp.where(rows.labels > 0, 1, -1).astype(rows.dtype), classes=BINARY
        )
    mean_weight = rows.weights.sum() / jnp.sum(rows.weights > 0, dtype=rows.dtype)
    rows = replace(rows, label_weights=rows.label_weights / mean_weight)
    by_class = jnp.sum(jax.vmap(rows.classes.one_hot)(rows.labels) * rows.label_weights[:, None], 0)
    plain, deviations = Coordinates.as_given(rows.design), _deviations(rows.design, rows.weights)
    folds = _folds(rows, deviations, by_class)

    def scores_of(loss: Loss) -> Array:
        coordinates = plain._replace(unit=plain.unit * deviations)
        return _out_of_fold(
            Problem.of(loss=loss, rows=rows, coordinates=coordinates, axis=axis), folds
        )

    if rows.classes == BINARY:
        return from_scores(scores_of(named.get("logistic")), by_class)
    forward = named.get("auto-logistic").for_classes(rows.classes)

    def refined(_: Array, last: Array) -> Array:
        """Heavy flips blur a class into its destination. A corrected fit parts the two."""
        scores = scores_of(with_rates(forward, as_rates(last)))
        return from_scores(jax.nn.log_softmax(scores, 0), by_class)

    no_flips = jnp.eye(rows.classes.count, dtype=rows.dtype)
    in_each_lane = Problem.of(loss=forward, rows=rows, axis=axis).in_each_lane
    return jax.lax.fori_loop(0, ROUNDS, refined, in_each_lane(no_flips))


def _deviations(design: Design, weights: Array) -> Array:
    """Each column's standard deviation, or 1 for a constant one."""
    share = weights / weights.sum()
    squares = design.gram_diagonal(share)
    variances = squares - design.project(share) ** 2
    return jnp.sqrt(jnp.where(variances > 1e-5 * squares + 1e-30, variances, 1))


def _folds(rows: Rows, deviations: Array, by_class: Array) -> Array:
    """Each class's rows are dealt out in turn, in their order along one fixed direction.

    The rows of a group, or else the copies of a row, then all join the first of them.
    """
    direction = jnp.cos(jnp.arange(len(deviations), dtype=deviations.dtype)) / deviations
    counted, places = rows.weights > 0, np.arange(rows.count, dtype=np.int32)
    along = rows.design.scores(direction)
    order = jnp.lexsort((along, jnp.where(counted, by_class.argmax(0), len(by_class))))
    dealt = jnp.zeros_like(places).at[order].set(places % FOLDS)

    key = jnp.where(counted, along if rows.groups is None else rows.groups, jnp.inf)
    order = jnp.lexsort((along, key))
    rounding = 16 * jnp.finfo(along.dtype).eps * jnp.abs(along).max(where=counted, initial=0)
    starts = jnp.diff(key[order], prepend=-jnp.inf) > (rounding if rows.groups is None else 0)
    first = order[jax.lax.cummax(jnp.where(starts, places, 0))]
    # Dealt again by their firsts' order, a few large groups still fill every fold.
    by_group = (jnp.cumsum(starts, dtype=np.int32) - 1) % FOLDS
    few = starts.sum() < FEWEST_DISTINCT
    joined = jnp.where(few, dealt[order] if rows.groups is None else by_group, dealt[first])
    return dealt.at[order].set(joined)


def _out_of_fold(problem: Problem, folds: Array) -> Array:
    loss, dtype = problem.loss, problem.dtype
    stages, ends = stages_for(loss, [(ALPHA, [0.0])], dtype, tol=1e-6)
    schedule = Schedule.of(stages, ends, dtype, from_zero=True, max_steps=MAX_STEPS)
    schedule = schedule._replace(stages=jnp.asarray(schedule.stages))
    solver = solver_for(loss, Workload(problem.rows.count, len(problem.design.gain), "alone"))

    def add(scores: Array, fold: Array) -> tuple[Array, None]:
        held = folds == fold
        rest = problem.with_rows(label_weights=problem.rows.label_weights * ~held[None, :])
        theta = Solution.unpack(solver.path(rest, schedule)[0]).theta
        return jnp.where(jnp.broadcast_to(held, scores.shape), rest.scores(theta), scores), None

    blank = problem.scores(jnp.zeros(problem.size, dtype))
    return jax.lax.scan(add, problem.in_each_lane(blank), jnp.arange(FOLDS))[0]
