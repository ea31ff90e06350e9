"""From one lane's split and draws to the rows that its learner is trained and scored on. Pure."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._pytree import pytree
from jaxnoise._types import PyTree, Scalar
from jaxnoise.batches.batch import Batch
from jaxnoise.batches.scaling import Scaler
from jaxnoise.linear.design import Design, Own, Signed, Subset, take
from jaxnoise.noise.base import Noise, Training, TrueRates

Standardise = Callable[[Design], Design]


class TestSet(NamedTuple):
    """Rows of their own, which stay clean."""

    rows: Batch

    def divide(
        self, train: Batch, true: Batch, noise: Noise, standardise: Standardise
    ) -> tuple[Batch, Batch]:
        design = standardise(self.rows.design)
        labels = noise.true_labels(design.features(), self.rows.y)
        return train, self.rows._replace(design=design, labels=labels[None, :])


class NoisyTestSet(NamedTuple):
    rows: Batch
    draws: Array

    def divide(
        self, train: Batch, true: Batch, noise: Noise, standardise: Standardise
    ) -> tuple[Batch, Batch]:
        rows = self.rows._replace(design=standardise(self.rows.design))
        return train, _corrupted(noise, self.draws, rows)[0]


class Fold(NamedTuple):
    """Some of the noisy training rows are held out, and scored."""

    kept: Array  # (rows,): whether each row still trains
    held: Array  # the positions of the held-out rows, padded
    real: Array  # False for that padding
    trusted: Array  # whether they are scored on their true labels

    def divide(
        self, train: Batch, true: Batch, noise: Noise, standardise: Standardise
    ) -> tuple[Batch, Batch]:
        labels = take(jnp.where(self.trusted, true.y, train.y), self.held)
        mass = self.real.astype(labels.dtype)
        held = Batch(Subset(train.design, self.held), labels[None, :], mass[None, :], len(mass))
        return train._replace(mass=train.mass * self.kept[None, :]), held


class OracleFold(NamedTuple):
    """A fold that is scored on its rows as they were before the noise."""

    fold: Fold

    def divide(
        self, train: Batch, true: Batch, noise: Noise, standardise: Standardise
    ) -> tuple[Batch, Batch]:
        kept, _ = self.fold.divide(train, true, noise, standardise)
        return kept, self.fold.divide(true, true, noise, standardise)[1]


class Lane(NamedTuple):
    """What one fit starts from."""

    train: Batch  # clean, and not yet standardised
    truth: Array  # its true labels, which a `clean_label` column may set apart from the given ones
    draws: Array  # with the rows on the last axis
    boundary: Array  # the default one, for a noise that needs it: (coef, intercept)
    held: TestSet | NoisyTestSet | Fold | OracleFold
    rate: PyTree = None  # without one, the noise stands as written


class Placed(NamedTuple):
    """A lane before any noise is drawn."""

    clean: Batch  # standardised
    rows: Training  # the same, as a noise takes them
    noise: Noise  # calibrated on them
    scaling: tuple[Array, Array]  # the centre and gain that standardise


class NoisySplit(NamedTuple):
    train: Batch
    test: Batch
    told: TrueRates  # what a model that corrects for the noise is told
    in_force: TrueRates
    expected_rate: Array
    realized_rate: Array
    truth: Array  # the training rows' true labels

    def rates(self) -> dict[str, Array]:
        """What a table says of the noise."""
        overall = {"expected_rate": self.expected_rate, "realized_rate": self.realized_rate}
        if self.in_force.transition is not None:
            return overall
        return overall | {"flip_pos": self.in_force.pos, "flip_neg": self.in_force.neg}


@pytree
class Corruption:
    """Standardises on the clean training rows, calibrates the noise on them, and applies it."""

    scaler: Scaler
    noise: Noise
    misstate: Scalar = 1.0

    def apply(self, lane: Lane) -> NoisySplit:
        return self.drawn(self.placed(lane), lane)

    def placed(self, lane: Lane) -> Placed:
        dtype = lane.train.mass.dtype
        scaling = self.scaler.fitted(lane.train.design, lane.train.weights)
        squeeze = jnp.where(scaling[1] > 0, scaling[1], 1).min()
        clean = lane.train._replace(design=lane.train.design.scaled(*scaling), squeeze=squeeze)
        rows = Training(
            clean.design.features(),
            clean.y,
            clean.weights,
            *self.scaler.in_own_units(*scaling),
            boundary=(lane.boundary[..., :-1], lane.boundary[..., -1]),
        )
        noise = jax.tree.map(lambda number: jnp.asarray(number, dtype), self.noise)
        return Placed(clean, rows, noise.calibrated(rows, lane.rate), scaling)

    def drawn(self, placed: Placed, lane: Lane) -> NoisySplit:
        clean, rows, noise, scaling = placed
        dtype = clean.mass.dtype
        noisy, realized_rate = _corrupted(noise, lane.draws, clean)
        truth = clean._replace(labels=noise.true_labels(rows.X, lane.truth)[None, :])
        train, test = lane.held.divide(noisy, truth, noise, lambda d: d.scaled(*scaling))
        true = noise.true_rates(rows, noisy.y, lane.truth)
        told = jax.tree.map(lambda rate: rate.astype(dtype), true.misstated(self.misstate))
        return NoisySplit(
            train, test, told, true, noise.expected_rate(rows), realized_rate, truth.y
        )


def _corrupted(noise: Noise, draws: Array, rows: Batch) -> tuple[Batch, Array]:
    """The noisy rows and their realized rate. The table stays shared if the noise allows."""
    design, X = rows.design, rows.design.features()
    noisy = noise.apply(draws.T, X, rows.y, rows.weights)
    if noise.changes == "signs":
        design = Signed(design, noise.row_signs(draws.T, X))
    elif noise.changes == "table":
        design = Own.of(noisy.X.astype(X.dtype))
    return rows._replace(design=design, labels=noisy.y[None, :]), noisy.realized_rate
