"""The last of a study's programs: from each lane's fits to their scores on its test rows."""

from functools import partial
from typing import Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.columns import METRICS, OF_TRAINING
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import EitherArray, PyTree
from jaxnoise.engine import metrics
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.lanes import Shared, lanewise, unmarked
from jaxnoise.engine.learners.base import Outcome, Request
from jaxnoise.engine.metrics import Prediction
from jaxnoise.models.base import Model
from jaxnoise.noise.base import TrueRates


class Learner(Protocol):
    """A pytree whose methods are pure, and concern one lane."""

    @property
    def model(self) -> Model: ...

    def informed(self, rates: TrueRates) -> Self: ...

    def at(self, fits: PyTree, point: Array) -> PyTree:
        """The fit at one point of the grid, from all that its own program gave."""

    def scores(self, fitted: PyTree, rows: Batch) -> Prediction: ...

    def report(self, fitted: PyTree) -> dict[str, Array]:
        """What a table says of a fit: single numbers, and any `coefficients`."""


@pytree
class _Results:
    """One array for all the numbers, since each costs time to compile and to fetch."""

    numbers: Array  # (points, columns); the coefficients come last
    scores: Array  # (points, classes · test rows), or empty where nothing needs them
    labels: Array  # of those rows, as the metric that ranks them takes them
    names: tuple[str, ...] = static()


@partial(lanewise, static=["wanted", "room"])
def _score(
    wanted: tuple[str, ...], room: int, count: Array, learner: Learner, fits: PyTree, split: Split
) -> _Results:
    """The first `count` of the `room` points that `fits` may hold."""
    train, test, told, truth = split
    learner = learner.informed(told)
    rates = learner.model.believed(told) if "corrected_accuracy" in wanted else None
    ranked = slice(None if "auc" in wanted else 0)
    names: list[str] = []

    @jax.jit  # traced once, for its shapes and for the loop
    def score(fits: PyTree, test: Batch, point: Array) -> tuple[Array, EitherArray]:
        fitted = learner.at(fits, point)
        prediction, report = learner.scores(fitted, test), learner.report(fitted)
        coefficients = report.pop("coefficients", jnp.zeros(0))
        numbers = metrics.means(prediction, test.y, test.weights, wanted, jnp)
        numbers |= metrics.for_tuning(prediction, test.y, test.weights, rates, wanted, jnp)
        if "memorized" in wanted:
            trained = learner.scores(fitted, train)
            numbers |= metrics.on_training_rows(trained, train.y, truth, train.weights, jnp)
        numbers |= report
        names[:] = numbers
        row = jnp.hstack([*numbers.values(), coefficients], dtype=test.mass.dtype)
        return row, prediction.scores[..., ranked].ravel()

    def write(point: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        put = partial(jax.lax.dynamic_update_index_in_dim, index=point, axis=0)
        return jax.tree.map(put, so_far, score(fits, test, point))

    shapes = score.eval_shape(fits, test, count)
    blank = jax.tree.map(lambda row: jnp.zeros((room, *row.shape), row.dtype), shapes)
    numbers, scores = jax.lax.fori_loop(jnp.int32(0), count, write, blank)
    many = learner.model.classes
    labels = jnp.where(test.weights > 0, test.y, -1) if many else test.y * test.weights
    return _Results(numbers, scores, labels[ranked], tuple(names))


def scored(
    learner: Learner, fits: PyTree, split: Split, request: Request, count: int = 1, room: int = 1
) -> Outcome:
    """The outcome of a batch's `fits`, which hold `count` points of a grid in `room` places."""
    if "memorized" not in request.metrics:  # so that the training rows' form compiles nothing
        split = split._replace(train=None, truth=None)  # type: ignore[arg-type]
    results = _score(request.metrics, room, np.int32(count), Shared(learner), fits, split)
    results = unmarked(results)
    numbers, scores = (
        np.asarray(rows)[: request.wanted, ..., :count, :]
        for rows in (results.numbers, results.scores)
    )
    outcome = {name: numbers[..., column] for column, name in enumerate(results.names)}
    outcome |= {name: outcome[name].astype(int) for name in ("status", "steps")}
    if numbers.shape[-1] > len(results.names):
        outcome["coefficients"] = numbers[..., len(results.names) :]
    if classes := learner.model.classes:
        scores = scores.reshape(*scores.shape[:-1], classes, scores.shape[-1] // classes)
    if "auc" in request.metrics:
        labels = np.asarray(results.labels)[: request.wanted, ..., None, :]
        outcome["auc"] = (metrics.auc_against_the_rest if classes else metrics.auc)(scores, labels)
    for name in outcome.keys() & {*METRICS, *OF_TRAINING, "corrected_accuracy"}:
        outcome[name] = np.where(np.isfinite(outcome["objective"]), outcome[name], np.nan)
    return outcome
