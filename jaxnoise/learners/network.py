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
from jax.typing import ArrayLike

from jaxnoise._columns import PENALTIES
from jaxnoise._grids import runs_of
from jaxnoise._pytree import pytree, static
from jaxnoise._types import PyTree
from jaxnoise.batches.batch import LANES, Batch
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.batches.metrics import Prediction
from jaxnoise.learners import batched
from jaxnoise.learners.base import Newton, Outcome, Request, Runner
from jaxnoise.learners.of_a_loss import OfALoss, predicted, reported
from jaxnoise.learners.varied import InTurn
from jaxnoise.models.base import Model
from jaxnoise.models.curved import Network
from jaxnoise.models.named import among_its_shape
from jaxnoise.networks.trainer import Course, Ending, Rows, State, Trainer
from jaxnoise.noise.base import TrueRates


class Progress(NamedTuple):
    course: Course
    state: State


@pytree
class NetworkLearner:
    """Its points lie `stride` epochs apart. Only the present weights are kept."""

    trainer: Trainer
    stride: ArrayLike
    points: int = static()

    uses_pairs = False

    @property
    def model(self) -> Model:
        return self.trainer.loss

    def informed(self, rates: TrueRates) -> Self:
        trainer = dataclasses.replace(self.trainer, loss=self.trainer.loss.informed(rates))
        return dataclasses.replace(self, trainer=trainer.astype(jnp.float32))

    def believed(self, told: TrueRates) -> TrueRates:
        return self.trainer.loss.believed(told)

    def fit(self, batch: Batch) -> Progress:
        """Where training begins. `onward` does it."""
        rows = (
            part.astype(jnp.float32) for part in (batch.design.features(), batch.y, batch.weights)
        )
        key = jax.random.wrap_key_data(batch.seed, impl="threefry2x32")
        return Progress(*self.trainer.begin(key, Rows(*rows), batch.groups, LANES))

    def onward(self, path: Progress) -> Progress:
        def epoch(_: Array, state: State) -> State:
            return self.trainer.epoch(path.course, state)

        return path._replace(state=jax.lax.fori_loop(0, self.stride, epoch, path.state))

    def at(self, path: Progress, point: Array) -> Ending:
        return self.trainer.ending(*path)

    def scores(self, fitted: Ending, rows: Batch) -> Prediction:
        X = rows.design.features()
        scores = self.trainer.scores(fitted.weights, X.astype(jnp.float32)).astype(X.dtype)
        return predicted(self.trainer.loss, scores, rows.y, fitted.params)

    def report(self, fitted: Ending) -> dict[str, Array]:
        return reported(fitted.params, fitted.objective, fitted.status, fitted.steps)

    def run(self, corruption: Corruption, lanes: Lane, request: Request) -> Outcome:
        grid = self.points, self.points
        outcome = batched.run(
            self, "pairwise", grid, corruption, lanes, request._replace(points=None)
        )
        if request.points is None:
            return outcome
        return {name: values.repeat(request.points.shape[1], 1) for name, values in outcome.items()}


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
        return jax.tree.structure(self._shared)

    @functools.cached_property
    def _shared(self) -> Trainer:
        return dataclasses.replace(self.trainer, loss=among_its_shape(self.model))

    def tolerates_float32(self, rows: int) -> bool:
        return True

    def _learner(self, point: np.ndarray, stride: int, points: int) -> NetworkLearner:
        alpha, beta = np.nan_to_num(point[:2]).tolist()
        trainer = dataclasses.replace(self._shared, alpha=alpha, beta=beta)
        return NetworkLearner(trainer, np.int32(stride), points)

    def learner(self, newton: Newton, points: slice = slice(None)) -> Runner:
        return InTurn([self._learner(one, self.network.epochs, 1) for one in self.grid[points]], 1)


@dataclass(frozen=True)
class HistoryCandidate(NetworkCandidate):
    """Its grid has a point for each epoch."""

    axes = (*PENALTIES, "epoch")

    @functools.cached_property
    def grid(self) -> np.ndarray:
        epochs = range(1, self.network.epochs + 1)
        return np.array([[*point, epoch] for point in self.penalties for epoch in epochs])

    @property
    def runs(self) -> list[range]:
        return runs_of(range(len(self.grid)), self.network.epochs)

    def learner(self, newton: Newton, points: slice = slice(None)) -> Runner:
        return self._learner(self.grid[points][0], 1, self.network.epochs)
