"""The first of a study's programs: from each lane's clean rows and draws to its noisy rows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.compiling import compiled
from jaxnoise.core.design import OwnTable, Scaled, Signed
from jaxnoise.core.pytree import cast, pytree, replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree, Scalar
from jaxnoise.engine.lanes import Shared, lanewise, some_lanes, unmarked
from jaxnoise.engine.scaling import Scaler
from jaxnoise.noise.base import Noise, Standardisation
from jaxnoise.noise.distribution import FeatureErrors


class Lane(NamedTuple):
    """What one cell starts from. Its rows are clean, and standardised on the training rows."""

    train: Rows
    test: Rows
    truth: Array  # the training rows' true labels, which `clean_label` may set apart from the given
    draws: Array  # with the rows on the last axis
    test_draws: Array | None  # None where the test rows stay clean
    boundary: Array  # the default one, for a noise that needs it: (coef, intercept)
    rate: PyTree = None  # without one, the noise stands as written


class Test(NamedTuple):
    """Rows to score on, and what the noise is known to have done to their features."""

    rows: Rows
    errors: FeatureErrors = FeatureErrors()


class Revealed(NamedTuple):
    """The training rows whose true label was revealed."""

    rows: np.ndarray  # whether each is one of them
    given: Array  # every row's label before that


class Split(NamedTuple):
    """What a learner is fitted to and scored on, in each lane."""

    train: Rows
    tests: tuple[Test, ...]
    rates: NoiseRates  # what a model that corrects for the noise is given
    truth: Array  # the training rows' true labels
    errors: FeatureErrors = FeatureErrors()  # of the training rows
    checks: Revealed | None = None

    def with_checked(self, rows: np.ndarray) -> "Split":
        """This split with true labels on some training rows, (lanes, rows), and rates to match."""
        labels, rates = _revealed(self.train, self.truth, rows, self.rates)
        return self._replace(
            train=replace(self.train, labels=labels),
            rates=rates,
            checks=Revealed(rows=rows, given=self.train.labels),
        )


@lanewise
def _revealed(
    train: Rows, truth: Array, checked: Array, rates: NoiseRates
) -> tuple[Array, NoiseRates]:
    """Each class's flips fall by the share of its rows that are checked."""
    members = train.classes.one_hot(truth) * train.weights[None, :]
    shares = (members * checked[None, :]).sum(1) / jnp.maximum(members.sum(1), 1)
    transition = (1 - shares[:, None]) * rates.transition + jnp.diag(shares)
    labels = train.with_labels(jnp.where(checked, truth, train.y)).labels
    return labels, rates._replace(transition=transition.astype(rates.transition.dtype))


class Change(NamedTuple):
    """What a noise did to some rows. It leaves out the rest, which a program would have to copy."""

    labels: Array | None = None
    signs: Array | None = None
    table: OwnTable | None = None
    errors: FeatureErrors = FeatureErrors()

    def applied_to(self, rows: Rows) -> Rows:
        design = rows.design if self.signs is None else Signed(rows.design, self.signs)
        labels = rows.labels if self.labels is None else self.labels
        return replace(rows, design=self.table or design, labels=labels)


class NoiseDraw(NamedTuple):
    """One draw of the noise on a lane's training rows."""

    change: Change
    rates: NoiseRates
    truth: Array | None  # where the noise has its own idea of the true labels
    columns: dict[str, Array]  # what a table says of the draw
    labels_are_valid: Array  # which those from a user's noise may not be


@pytree
class Corruption:
    """Calibrates a noise on each lane's training rows, and applies it."""

    scaler: Scaler
    noise: Noise
    misstate: Scalar = 1.0

    def draw(self, lanes: Lane) -> NoiseDraw:
        return _corrupt(Shared(self), lanes._replace(test=None, test_draws=None))  # type: ignore[arg-type]

    def split(self, lanes: Lane, drawn: NoiseDraw, test_rates: list[PyTree]) -> Split:
        """The noisy rows. Any noise on the test rows comes at each of `test_rates`."""
        changes = [Change()]
        if lanes.test_draws is not None or self.noise.relabels:
            changes = [
                _corrupt_test(Shared(self), lanes, drawn.change, rate) for rate in test_rates
            ]
        return Split(
            train=drawn.change.applied_to(lanes.train),
            tests=tuple(Test(change.applied_to(lanes.test), change.errors) for change in changes),
            rates=drawn.rates,
            truth=lanes.truth if drawn.truth is None else drawn.truth,
            errors=drawn.change.errors,
        )

    # Within one lane.

    def calibrated(self, lane: Lane, rate: Array | None) -> Noise:
        train = lane.train
        assert isinstance(train.design, Scaled)
        centre, gain = self.scaler.in_own_units(train.design.centre, train.design.gain)
        noise = jax.tree.map(lambda number: jnp.asarray(number, train.dtype), self.noise)
        noise = noise.standardised(Standardisation(centre, gain, lane.boundary))
        return noise.calibrated(materialised(train), rate)

    def drawn(self, noise: Noise, lane: Lane) -> NoiseDraw:
        """What a calibrated noise does to this lane."""
        rows = materialised(lane.train)
        change, realized = _change(noise, lane.draws, rows, self.misstate)
        noisy = rows if change.labels is None else replace(rows, labels=change.labels)
        rates = noise.rates(rows, truth=lane.truth, observed=noisy.y)
        columns = {"expected_rate": noise.expected_rate(rows), "realized_rate": realized}
        columns |= {f"flip_{k}": v for k, v in rows.classes.named_rates(rates.transition).items()}
        return NoiseDraw(
            change=change,
            rates=cast(rates.times(self.misstate), rows.dtype),
            truth=noise.relabelled(rows).y if noise.relabels else None,
            columns=cast(columns, rows.dtype),
            labels_are_valid=noisy.have_valid_labels(),
        )


@lanewise
def _corrupt(corruption: Corruption, lane: Lane) -> NoiseDraw:
    return corruption.drawn(corruption.calibrated(lane, lane.rate), lane)


@lanewise
def _corrupt_test(
    corruption: Corruption, lane: Lane, of_training: Change, rate: Array | None
) -> Change:
    noise, rows = corruption.calibrated(lane, rate), materialised(lane.test)
    if lane.test_draws is None:
        return Change(labels=noise.relabelled(rows).labels)
    noise = noise.after(materialised(of_training.applied_to(lane.train)))
    return _change(noise, lane.test_draws, rows, corruption.misstate)[0]


def materialised(rows: Rows) -> Rows:
    """These rows with their features written out as a plain table."""
    return rows.with_features(rows.X)


@compiled
def _materialised(split: Split) -> Split:
    tests = tuple(test._replace(rows=materialised(test.rows)) for test in split.tests)
    return split._replace(train=materialised(split.train), tests=tests)


def lane_in_numpy(lanes: Split, index: int) -> Split:
    """One lane in NumPy, with only the rows that have weight."""
    split = jax.device_get(_materialised(unmarked(some_lanes(lanes, index))))

    def present(rows: Rows) -> Rows:
        return rows.pick(lambda array, axis: array.compress(rows.weights > 0, axis))

    kept = split.train.weights > 0
    return split._replace(
        train=replace(present(split.train), groups=None),
        tests=tuple(test._replace(rows=present(test.rows)) for test in split.tests),
        truth=split.truth[kept],
        checks=jax.tree.map(lambda array: array[..., kept], split.checks),
    )


def _change(noise: Noise, draws: Array, rows: Rows, misstate: Scalar) -> tuple[Change, Array]:
    """What the noise changes in these rows, and its realized rate."""
    noisy = noise.apply(draws.T, noise.relabelled(rows))
    change = Change(
        labels=rows.with_labels(noisy.y).labels if noise.changes_labels else None,
        signs=noise.row_signs(draws.T, rows).astype(jnp.int8) if noise.changes == "signs" else None,
        table=OwnTable.of(noisy.X.astype(rows.dtype)) if noise.changes == "table" else None,
        errors=cast(noise.feature_errors(rows.shape[1]).times(misstate), rows.dtype),
    )
    return change, noisy.realized_rate
