"""The last of a study's programs: from each lane's fits to their scores on its test rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.engine import metrics
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.lanes import Shared, lanewise, unmarked
from jaxnoise.engine.learners.base import Outcome, Request
from jaxnoise.engine.metrics import Prediction
from jaxnoise.linear.status import Status
from jaxnoise.models.correction import corrected_transition, with_rates
from jaxnoise.models.loss import Loss

T = TypeVar("T")

NO_SCORE = tuple(status for status in Status if not status.has_score)


class Fitted(NamedTuple):
    """One fit, at one point of a grid."""

    scores: Callable[[Rows], Array]
    params: dict[str, Array]
    objective: Array
    steps: Array
    status: Array
    coefficients: Array | None = None
    # The score as dense layers, each of "weights", (outputs, inputs), and "bias". Asking for the
    # metric `layers` puts them in the outcome. A user's own network has its own form.
    layers: PyTree = ()

    def report(self) -> dict[str, Array]:
        """What a table says of it. The last two entries are vectors, and the rest numbers."""
        params = dict(self.params)
        lam, vectors = params.pop("lam", jnp.ones_like(self.objective)), {}
        if self.coefficients is not None:
            vectors["coefficients"] = self.coefficients
        if params.get("transition", lam).ndim:
            matrix = params.pop("transition")
            params["flip_rate"], vectors["transition"] = (
                1 - jnp.diagonal(matrix).mean(),
                matrix.ravel(),
            )
        learned = {f"param_{name}": value for name, value in params.items()}
        ended = {"objective": self.objective, "status": self.status, "steps": self.steps}
        return {"lam": lam} | learned | ended | vectors


class Predictor(Protocol):
    """The pure half of a learner: a pytree whose methods concern one lane."""

    @property
    def loss(self) -> Loss: ...

    def at(self, fits: PyTree, point: Array) -> Fitted:
        """The fit at one point of the grid, from all that the learner's own program gave."""


@pytree
class _Numbers:
    """One array for all the numbers, since each array costs time to compile and to fetch."""

    values: Array  # (points, all their entries)
    ranking: Array  # (points, *score_shape, test rows), or empty where no AUC is wanted
    y: Array
    weights: Array
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = static()


def at_each_point(function: Callable[[Array], T], count: Array, size: int) -> T:
    """The results of the first `count` points, in arrays with `size` places."""
    function = jax.jit(function)  # traced once, for its shapes and for the loop

    def write(point: Array, so_far: T) -> T:
        put = partial(jax.lax.dynamic_update_index_in_dim, index=point, axis=0)
        return jax.tree.map(put, so_far, function(point))

    shapes = function.eval_shape(count)
    blank = jax.tree.map(lambda row: jnp.zeros((size, *row.shape), row.dtype), shapes)
    return jax.lax.fori_loop(jnp.int32(0), count, write, blank)


def _predicted(
    loss: Loss, fitted: Fitted, rows: Rows, rates: NoiseRates, wanted: Sequence[str]
) -> Prediction:
    scores, y, unknown = fitted.scores(rows), rows.y, jnp.full(rows.count, jnp.nan, rows.dtype)

    def log_probability(loss: Loss) -> Array:
        if not loss.gives_probabilities:
            return unknown
        logs = loss.log_probability(scores, y, fitted.params).astype(rows.dtype)
        return jnp.maximum(logs, rows.classes.least_log_probability)

    def own_loss(loss: Loss) -> Array:
        return loss.loss(scores, y, fitted.params).astype(rows.dtype)

    return Prediction(
        classes=rows.classes,
        y=y,
        weights=rows.weights,
        predicted=rows.classes.predict(scores),
        ranking=rows.classes.ranking(scores, loss.ignores_shifts()) if "auc" in wanted else scores,
        log_probability=loss.select(log_probability) if "log_loss" in wanted else unknown,
        loss=loss.select(own_loss) if "own_loss" in wanted else unknown,
        transition=corrected_transition(loss, rates)
        if "corrected_accuracy" in wanted
        else rates.transition,
    )


@partial(lanewise, static=["wanted", "size"])
def _score(
    wanted: tuple[str, ...],
    size: int,
    count: Array,
    predictor: Predictor,
    fits: PyTree,
    rates: NoiseRates,
    test: Rows,
    training: tuple[Rows, Array] | None,
) -> _Numbers:
    predictor, ranked = with_rates(predictor, rates), slice(None if "auc" in wanted else 0)
    shapes: dict[str, tuple[int, ...]] = {}

    def score(point: Array) -> tuple[Array, Array]:
        fitted = predictor.at(fits, point)
        prediction = _predicted(predictor.loss, fitted, test, rates, wanted)
        numbers = {
            name: metrics.MEANS[name](prediction) for name in wanted if name in metrics.MEANS
        }
        if training is not None:
            trained = _predicted(predictor.loss, fitted, training[0], rates, ())
            numbers |= metrics.on_training_rows(trained, training[1])
        numbers |= fitted.report()
        for k, layer in enumerate(fitted.layers if "layers" in wanted else ()):
            numbers |= {f"{name}_{k}": array for name, array in layer.items()}
        shapes.update({name: jnp.shape(value) for name, value in numbers.items()})
        flat = jnp.hstack([jnp.ravel(value) for value in numbers.values()], dtype=test.dtype)
        return flat, jnp.asarray(prediction.ranking[..., ranked])

    values, ranking = at_each_point(score, count, size)
    return _Numbers(
        values=values,
        ranking=ranking,
        y=test.y[ranked],
        weights=test.weights[ranked],
        shapes=tuple(shapes.items()),
    )


def scored(
    predictor: Predictor,
    fits: PyTree,
    split: Split,
    request: Request,
    count: int = 1,
    size: int = 1,
) -> Outcome:
    """The outcome of a batch's `fits`, which hold `count` points of a grid in `size` places."""
    training = (split.train, split.truth) if "memorized" in request.metrics else None
    given = request.metrics, size, np.int32(count), Shared(predictor), fits, split.rates
    each = [unmarked(_score(*given, test.rows, training)) for test in split.tests]
    outcomes = [_outcome(numbers, split.train, request, count) for numbers in each]
    tests_axis = outcomes[0]["status"].ndim - 1
    return {name: np.stack([one[name] for one in outcomes], tests_axis) for name in outcomes[0]}


def _outcome(numbers: _Numbers, train: Rows, request: Request, count: int) -> Outcome:
    values, first, outcome = np.asarray(numbers.values)[: request.lanes, ..., :count, :], 0, {}
    for name, shape in numbers.shapes:
        entries = values[..., first : first + math.prod(shape)]
        outcome[name] = entries.reshape(*values.shape[:-1], *shape)
        first += math.prod(shape)
    outcome |= {name: outcome[name].astype(int) for name in ("status", "steps")}
    if "auc" in request.metrics:
        points = (slice(None),) * (values.ndim - 2) + (slice(count),)
        ranking = np.asarray(numbers.ranking)[: request.lanes][points]
        y, weights = (
            np.asarray(a)[: request.lanes, ..., None, :] for a in (numbers.y, numbers.weights)
        )
        outcome["auc"] = metrics.mean_auc(train.classes, ranking, y, weights)
    failed = ~np.isfinite(outcome["objective"])
    for status in NO_SCORE:
        failed |= outcome["status"] == status
    for name in set(request.metrics) - {"one_class", "layers"} if failed.any() else ():
        outcome[name] = np.where(failed, np.nan, outcome[name])
    return outcome
