"""The first of a study's programs: from each lane's clean rows and draws to its noisy rows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import are_labels
from jaxnoise.core.pytree import cast, pytree
from jaxnoise.core.types import PyTree, Scalar
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.lanes import Shared, lanewise
from jaxnoise.engine.scaling import Scaler
from jaxnoise.linear.design import Own, Scaled, Signed
from jaxnoise.noise.base import Noise, Training, TrueRates


class Lane(NamedTuple):
    """What one cell starts from. Its rows are clean, and standardised on the training rows."""

    train: Batch
    test: Batch
    truth: Array  # the training rows' true labels, which `clean_label` may set apart from the given
    draws: Array  # with the rows on the last axis
    test_draws: Array | None  # None where the test rows stay clean
    boundary: Array  # the default one, for a noise that needs it: (coef, intercept)
    rate: PyTree = None  # without one, the noise stands as written


class Split(NamedTuple):
    """What a learner is fitted to and scored on."""

    train: Batch
    test: Batch
    told: TrueRates  # what a model that corrects for the noise is told
    truth: Array  # the training rows' true labels


class Change(NamedTuple):
    """What a noise did to some rows. It leaves out the rest, which a program would have to copy."""

    labels: Array  # (1, rows)
    signs: Array | None = None
    table: Own | None = None

    def applied_to(self, rows: Batch) -> Batch:
        design = rows.design if self.signs is None else Signed(rows.design, self.signs)
        return rows._replace(design=self.table or design, labels=self.labels)


class Drawn(NamedTuple):
    """One draw of a lane's noise."""

    train: Change
    test: Change
    told: TrueRates
    truth: Array
    rates: dict[str, Array]  # what a table says of the noise
    labels_are_valid: Array  # which those from a user's noise may not be

    def split(self, lane: Lane) -> Split:
        train, test = self.train.applied_to(lane.train), self.test.applied_to(lane.test)
        return Split(train, test, self.told, self.truth)


@pytree
class Corruption:
    """Calibrates a noise on each lane's training rows, and applies it."""

    scaler: Scaler
    noise: Noise
    misstate: Scalar = 1.0

    def run(self, lanes: Lane) -> Drawn:
        return _corrupt(Shared(self), lanes)

    def calibrated(self, lane: Lane) -> tuple[Noise, Training]:
        """The noise at the lane's rate, and the training rows as it takes them."""
        train = lane.train
        assert isinstance(train.design, Scaled)
        rows = Training(
            train.design.features(),
            train.y,
            train.weights,
            *self.scaler.in_own_units(train.design.centre, train.design.gain),
            boundary=(lane.boundary[..., :-1], lane.boundary[..., -1]),
        )
        noise = jax.tree.map(lambda number: jnp.asarray(number, train.mass.dtype), self.noise)
        return noise.calibrated(rows, lane.rate), rows

    def drawn(self, noise: Noise, rows: Training, lane: Lane) -> Drawn:
        """From what `calibrated` gave."""
        dtype = lane.train.mass.dtype
        train, realized = _change(noise, lane.draws, lane.train)
        if lane.test_draws is None:
            test = Change(noise.true_labels(lane.test.design.features(), lane.test.y)[None, :])
        else:
            test, _ = _change(noise, lane.test_draws, lane.test)
        true = noise.true_rates(rows, train.labels[0], lane.truth)
        rates = {"expected_rate": noise.expected_rate(rows), "realized_rate": realized}
        if true.transition is None:
            rates |= {"flip_pos": true.pos, "flip_neg": true.neg}
        return Drawn(
            train=train,
            test=test,
            told=cast(true.misstated(self.misstate), dtype),
            truth=noise.true_labels(rows.X, lane.truth),
            rates=cast(rates, dtype),
            labels_are_valid=jnp.all(are_labels(train.labels, noise.classes)),
        )


@lanewise
def _corrupt(corruption: Corruption, lane: Lane) -> Drawn:
    return corruption.drawn(*corruption.calibrated(lane), lane)


def _change(noise: Noise, draws: Array, rows: Batch) -> tuple[Change, Array]:
    """With the realized rate."""
    X = rows.design.features()
    noisy = noise.apply(draws.T, X, rows.y, rows.weights)
    change = Change(
        labels=noisy.y[None, :].astype(X.dtype),
        signs=noise.row_signs(draws.T, X) if noise.changes == "signs" else None,
        table=Own.of(noisy.X.astype(X.dtype)) if noise.changes == "table" else None,
    )
    return change, noisy.realized_rate
