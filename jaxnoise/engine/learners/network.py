"""A network in a study: trained to its last epoch, or scored after each."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.pytree import cast, pytree, replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.engine.corruption import Split, materialised
from jaxnoise.engine.lanes import LANES, Shared, lanewise
from jaxnoise.engine.learners.base import Outcome, Request, side_by_side
from jaxnoise.engine.learners.linear import LossLearner
from jaxnoise.engine.scoring import Fitted, scored
from jaxnoise.models.architectures import Layers, Network
from jaxnoise.models.correction import with_rates
from jaxnoise.models.loss import Loss
from jaxnoise.networks.trainer import Ending, State, Trainer, scores_of


@pytree
class NetworkPredictor:
    loss: Loss
    layers: Layers

    def at(self, fits: Ending, point: Array) -> Fitted:
        """Only the present weights are kept, so each point is scored before the next is fitted."""

        def scores(rows: Rows) -> Array:
            X = rows.X.astype(jnp.float32)
            return scores_of(self.layers, fits.weights, X, rows.classes).astype(rows.dtype)

        return Fitted(
            scores=scores,
            params=fits.params,
            objective=fits.objective,
            steps=fits.steps,
            status=fits.status,
            layers=fits.weights,
        )


@functools.partial(lanewise, sums="pairwise")
def _train(
    trainer: Trainer,
    rates: NoiseRates,
    penalties: Array,
    train: Rows,
    so_far: State | None,
    epochs: Array,
) -> tuple[State, Ending]:
    trainer = replace(with_rates(trainer, rates), alpha=penalties[0], beta=penalties[1])
    trainer, rows = trainer.in_precision(jnp.float32), cast(materialised(train), jnp.float32)
    data, first = trainer.begin(
        jax.random.wrap_key_data(train.seed, impl="threefry2x32"), rows, LANES
    )
    state = trainer.trained(data, so_far or first, epochs)
    return state, trainer.ending(data, state)


@dataclass(frozen=True, kw_only=True, eq=False)
class NetworkLearner(LossLearner):
    """Networks train in float32, whatever the study's precision.

    For a history, its grid has a point for each epoch.
    """

    network: Network
    trainer: Trainer

    def run(self, split: Split, request: Request) -> Outcome:
        split, trainer, outcomes = self.with_its_rates(split), self._shared_trainer, []
        predictor, lanes = (
            NetworkPredictor(trainer.loss, trainer.layers),
            len(split.train.label_weights),
        )
        strides = [1] * self.network.epochs if self.settings.history else [self.network.epochs]
        every = (np.full(lanes, point) for point in range(0, len(self.grid), len(strides)))
        for points in every if request.chosen is None else [request.chosen]:
            penalties, state = np.nan_to_num(self.grid[points, :2]).astype(np.float32), None
            for epochs in strides:
                state, ending = _train(
                    Shared(trainer), split.rates, penalties, split.train, state, np.int32(epochs)
                )
                outcomes.append(scored(predictor, ending, split, request))
        return side_by_side(outcomes)

    @property
    def axes(self) -> tuple[str, ...]:
        return (*super().axes, "epoch") if self.settings.history else super().axes

    @functools.cached_property
    def grid(self) -> np.ndarray:
        penalties = LossLearner.grid.func(self)  # type: ignore[attr-defined]
        if not self.settings.history:
            return penalties
        epochs = np.tile(np.arange(1, self.network.epochs + 1), len(penalties))
        return np.column_stack([penalties.repeat(self.network.epochs, 0), epochs])

    @functools.cached_property
    def _shared_trainer(self) -> Trainer:
        return replace(self.trainer, loss=self.shared_loss)

    @property
    def code(self) -> PyTree:
        return self.trainer, self.network.epochs

    @property
    def program(self) -> Hashable:
        return jax.tree.structure(self._shared_trainer)

    @property
    def width(self) -> int:
        return self.network.units

    def tolerates_float32(self, rows: int) -> bool:
        return True
