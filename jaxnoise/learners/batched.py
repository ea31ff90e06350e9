"""The one program: a noise corrupts a lane, a learner fits it, and held-out rows score it."""

from typing import Protocol, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise._checks import are_labels
from jaxnoise._columns import METRICS, OF_TRAINING
from jaxnoise._compiling import Sums, compiled
from jaxnoise._pytree import pytree, static
from jaxnoise._types import EitherArray, PyTree
from jaxnoise.batches import metrics
from jaxnoise.batches.batch import LANES, Batch, Shared, over_lanes
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.learners.base import Learner, Outcome, Request
from jaxnoise.linear import pilot
from jaxnoise.models.base import Model
from jaxnoise.noise.base import TrueRates


class Traceable(Learner, Protocol):
    """A learner that is a pytree, and whose `fit` and `scores` are pure."""

    @property
    def model(self) -> Model: ...

    def informed(self, rates: TrueRates) -> Self: ...

    def believed(self, told: TrueRates) -> TrueRates:
        """The rates that it works from."""

    def onward(self, path: PyTree) -> PyTree:
        """The path as far as the next point, for a learner that keeps no earlier ones."""

    def at(self, path: PyTree, point: Array) -> PyTree:
        """The fit at one point of the grid, from what `fit` gave."""

    def report(self, fitted: PyTree) -> dict[str, Array]:
        """What a table says of the fit at one point: single numbers, and any `coefficients`."""


@pytree
class _Results:
    """One array for all the numbers, since each costs time to compile and to fetch."""

    numbers: Array  # (points, columns); the coefficients come last
    scores: Array  # (points, classes · held-out rows), or empty where nothing needs them
    labels: Array  # of those rows, as the metric that ranks them takes them
    names: tuple[str, ...] = static()


_SoFar = tuple[PyTree, tuple[Array, Array]]  # the path, and the numbers and scores of its points


def trial(
    wanted: tuple[str, ...],
    learner: Traceable,
    corruption: Corruption,
    lane: Lane,
    points: Array,
    count: Array,
) -> _Results:
    """One lane at one rate, scored at the first `count` of these points of the learner's grid."""
    noisy = corruption.apply(lane)
    train, test, told = noisy.train, noisy.test, noisy.told
    classes = corruption.noise.classes
    if learner.model.estimates_rates:
        told = pilot.estimate(*train[:3], classes, LANES).rates(classes)
    learner = learner.informed(told)
    path = learner.fit(train)

    of_the_rows = noisy.rates()
    rates = learner.believed(told) if "corrected_accuracy" in wanted else None
    if not corruption.noise.has_law:
        of_the_rows["labels_are_valid"] = jnp.all(are_labels(train.y, classes))
    ranked = slice(None if "auc" in wanted else 0)
    names: list[str] = []

    @jax.jit  # traced once, for its shapes and for the loop
    def score(path: PyTree, test: Batch, point: Array) -> tuple[Array, EitherArray]:
        fitted = learner.at(path, point)
        prediction, report = learner.scores(fitted, test), learner.report(fitted)
        coefficients = report.pop("coefficients", jnp.zeros(0))
        numbers = metrics.means(prediction, test.y, test.weights, wanted, jnp)
        numbers |= metrics.for_tuning(prediction, test.y, test.weights, rates, wanted, jnp)
        if "memorized" in wanted:
            trained = learner.scores(fitted, train)
            numbers |= metrics.on_training_rows(trained, train.y, noisy.truth, train.weights, jnp)
        numbers |= report | of_the_rows
        names[:] = numbers
        row = jnp.hstack([*numbers.values(), coefficients], dtype=test.mass.dtype)
        return row, prediction.scores[..., ranked].ravel()

    def write(index: Array, so_far: _SoFar) -> _SoFar:
        def put(rows: Array, row: Array) -> Array:
            return jax.lax.dynamic_update_index_in_dim(rows, row, index, 0)

        path = learner.onward(so_far[0])
        return path, jax.tree.map(put, so_far[1], score(path, test, points[index]))

    shapes = score.eval_shape(path, test, points[0])
    blank = jax.tree.map(lambda row: jnp.zeros((len(points), *row.shape), row.dtype), shapes)
    _, (numbers, scores) = jax.lax.fori_loop(jnp.int32(0), count, write, (path, blank))
    labels = jnp.where(test.weights > 0, test.y, -1) if classes else test.y * test.weights
    return _Results(numbers, scores, labels[ranked], tuple(names))


def run_batch(
    wanted: tuple[str, ...],
    learner: Traceable,
    corruption: Corruption,
    lanes: Lane,
    points: PyTree,
    count: Array,
) -> _Results:
    def one(given: tuple[Lane, Array]) -> _Results:
        lane, points = given

        def at(rate: Array | None) -> _Results:
            return trial(wanted, learner, corruption, lane._replace(rate=rate), points, count)

        # Over a lane's several rates, `vmap` finds whatever does not depend on the rate only once.
        several = lane.rate is not None and lane.rate.ndim == 1
        return jax.vmap(at)(lane.rate) if several else at(lane.rate)

    return over_lanes(one, (lanes, points))


_PROGRAMS = {sums: compiled(run_batch, static=["wanted"], sums=sums) for sums in get_args(Sums)}


def run(
    learner: Traceable,
    sums: Sums,
    grid: tuple[int, int],
    corruption: Corruption,
    lanes: Lane,
    request: Request,
) -> Outcome:
    """`Learner.run` for a traceable learner, given its grid's count of points and its room."""
    count, room = grid
    if sums == "running" and lanes.train.mass.dtype != np.float64:
        sums = "pairwise"
    points: Shared | np.ndarray = Shared(np.arange(room, dtype=np.int32))
    if request.points is not None:
        points, count = request.points.astype(np.int32), request.points.shape[1]
    results = _PROGRAMS[sums](request.metrics, learner, corruption, lanes, points, np.int32(count))
    numbers, scores = (
        np.asarray(rows)[: request.wanted, ..., :count, :]
        for rows in (results.numbers, results.scores)
    )
    outcome = {name: numbers[..., column] for column, name in enumerate(results.names)}
    outcome |= {name: outcome[name].astype(int) for name in ("status", "steps")}
    if numbers.shape[-1] > len(results.names):
        outcome["coefficients"] = numbers[..., len(results.names) :]
    if classes := corruption.noise.classes:
        scores = scores.reshape(*scores.shape[:-1], classes, scores.shape[-1] // classes)
    if "auc" in request.metrics:
        labels = np.asarray(results.labels)[: request.wanted, ..., None, :]
        outcome["auc"] = (metrics.auc_against_the_rest if classes else metrics.auc)(scores, labels)
    for name in outcome.keys() & {*METRICS, *OF_TRAINING, "corrected_accuracy"}:
        outcome[name] = np.where(np.isfinite(outcome["objective"]), outcome[name], np.nan)
    return outcome
