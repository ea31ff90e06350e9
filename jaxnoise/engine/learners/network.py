"""A network in a study: trained to its last epoch, or scored after each."""

import dataclasses
import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import PyTree
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.lanes import LANES, Shared, lanewise
from jaxnoise.engine.learners.base import Outcome, Request, side_by_side
from jaxnoise.engine.learners.of_a_loss import OfALoss, predicted, reported
from jaxnoise.engine.learners.scoring import scored
from jaxnoise.engine.metrics import Prediction
from jaxnoise.models.base import Model
from jaxnoise.models.curved import Network
from jaxnoise.networks.trainer import Course, Ending, Rows, State, Trainer
from jaxnoise.noise.base import TrueRates


class Penalties(NamedTuple):
    alpha: Array
    beta: Array


@pytree
class NetworkLearner:
    trainer: Trainer

    @property
    def model(self) -> Model:
        return self.trainer.loss

    def informed(self, rates: TrueRates) -> Self:
        trainer = dataclasses.replace(self.trainer, loss=self.trainer.loss.informed(rates))
        return dataclasses.replace(self, trainer=trainer.astype(jnp.float32))

    def under(self, told: TrueRates, penalties: Penalties) -> Trainer:
        return dataclasses.replace(self.informed(told).trainer, **penalties._asdict())

    def at(self, fits: Ending, point: Array) -> Ending:
        """Only the present weights are kept, so each point is scored before the next is fitted."""
        return fits

    def scores(self, fitted: Ending, rows: Batch) -> Prediction:
        X = rows.design.features()
        scores = self.trainer.scores(fitted.weights, X.astype(jnp.float32)).astype(X.dtype)
        return predicted(self.trainer.loss, scores, rows.y, fitted.params)

    def report(self, fitted: Ending) -> dict[str, Array]:
        return reported(fitted.params, fitted.objective, fitted.status, fitted.steps)


@lanewise
def _begin(
    learner: NetworkLearner, told: TrueRates, penalties: Penalties, train: Batch
) -> tuple[Course, State]:
    rows = (part.astype(jnp.float32) for part in (train.design.features(), train.y, train.weights))
    key = jax.random.wrap_key_data(train.seed, impl="threefry2x32")
    return learner.under(told, penalties).begin(key, Rows(*rows), train.groups, LANES)


@lanewise
def _train(
    learner: NetworkLearner,
    told: TrueRates,
    penalties: Penalties,
    course: Course,
    state: State,
    epochs: Array,
) -> tuple[State, Ending]:
    trainer = learner.under(told, penalties)
    # The count of batches is the same in all lanes, which their loop must know.
    course = course._replace(batches=jax.lax.pmax(course.batches, LANES))
    state = jax.lax.fori_loop(0, epochs, lambda _, state: trainer.epoch(course, state), state)
    return state, trainer.ending(course, state)


@dataclass(frozen=True)
class NetworkCandidate(OfALoss):
    """Networks train in float32, whatever the study's precision."""

    network: Network
    trainer: Trainer

    @property
    def code(self) -> PyTree:
        return self.trainer, self.network.epochs

    @property
    def columns(self) -> int:
        return self.network.units

    @property
    def program(self) -> Hashable:
        return jax.tree.structure(self._learner)

    @functools.cached_property
    def _learner(self) -> NetworkLearner:
        return NetworkLearner(dataclasses.replace(self.trainer, loss=self.shared_loss))

    def tolerates_float32(self, rows: int) -> bool:
        return True

    @property
    def _strides(self) -> list[int]:
        """How many epochs to train before each time that the network is scored."""
        return [self.network.epochs]

    def run(self, split: Split, request: Request) -> Outcome:
        split, learner, outcomes = self.with_its_rates(split), self._learner, []
        every = (np.full(len(split.train.mass), point) for point in range(len(self.penalties)))
        for points in every if request.chosen is None else [request.chosen]:
            penalties = Penalties(*np.nan_to_num(self.penalties[points]).astype(np.float32).T)
            given = Shared(learner), split.told, penalties
            course, state = _begin(*given, split.train)
            for epochs in self._strides:
                state, ending = _train(*given, course, state, np.int32(epochs))
                outcomes.append(scored(learner, ending, split, request))
        return side_by_side(outcomes)


@dataclass(frozen=True)
class HistoryCandidate(NetworkCandidate):
    """Its grid has a point for each epoch."""

    axes = (*PENALTIES, "epoch")

    @functools.cached_property
    def grid(self) -> np.ndarray:
        epochs = range(1, self.network.epochs + 1)
        return np.array([[*point, epoch] for point in self.penalties for epoch in epochs])

    @property
    def _strides(self) -> list[int]:
        return [1] * self.network.epochs
