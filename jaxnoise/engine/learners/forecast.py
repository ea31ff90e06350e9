"""A linear learner's limit under a noise, and the accuracy forecast for one draw of it."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.pytree import select
from jaxnoise.engine import layout
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Corruption, Lane, Split
from jaxnoise.engine.lanes import Shared, lanewise, some_lanes
from jaxnoise.engine.learners.base import Outcome, Request, side_by_side
from jaxnoise.engine.learners.linear import Fits, LinearCandidate, LinearLearner
from jaxnoise.linear import sandwich
from jaxnoise.linear.design import Design, Scaled
from jaxnoise.linear.limit import Outcomes, outcomes
from jaxnoise.linear.objective import Objective
from jaxnoise.linear.schedule import Schedule, Stage
from jaxnoise.linear.status import Status
from jaxnoise.models.base import Model, Terms
from jaxnoise.noise.base import Noise, Training, TrueRates
from jaxnoise.noise.labels import NoNoise
from jaxnoise.noise.law import Variables, lattice_size

FORECAST_METRICS = ("accuracy", "balanced_accuracy")
MULTIPLES = 2.0 ** np.arange(11)  # of the training rows, at which accuracy is forecast too
SAMPLES = tuple(f"sample_{multiple:g}" for multiple in MULTIPLES)
MOST_NUMBERS = 2**22  # in the table of one lane's outcomes
BATCH_BYTES = 400e6


class Law(NamedTuple):
    """How a model meets a noise's outcomes: each as a row, by their centres, or not at all."""

    form: Literal["listed", "centres", "out of reach"]
    variables: Variables = ()
    copies: float = 1  # of each clean row

    @classmethod
    def of(cls, noise: Noise, model: Model, X: Any, rows: int) -> "Law":
        if noise.changes != "table":
            return cls("listed", copies=1 if noise.changes == "labels" else 2)
        variables, features = noise.variables(X), X.shape[1]
        points = lattice_size(rows, features, variables)
        listable = bool(variables) and points * features <= MOST_NUMBERS
        if model.quadratic and not (listable and cls("centres", variables).has_one_hot):
            return cls("centres", variables)
        return cls("listed", variables, points / rows) if listable else cls("out of reach")

    @property
    def has_one_hot(self) -> bool:
        return any(len(columns) > 1 for columns in self.variables)


def forecasts(
    candidate: LinearCandidate,
    law: Law,
    corruption: Corruption,
    lanes: Lane,
    request: Request,
    clean: bool,
) -> Outcome:
    """Of the limit under the noise, or with `clean` of the fit to the true labels.

    It takes a few lanes at a time, since each holds a gradient for every outcome.
    """
    count, _, rows = lanes.train.mass.shape
    numbers = 8 * rows * max(1, law.copies) * (len(corruption.scaler.unit) + 1)
    budget = layout.MEMORY_SHARE * (layout.accelerator_memory() or 0) or BATCH_BYTES
    fitting = budget / (numbers * lanes.train.mass.dtype.itemsize)
    together = max(
        size for size in range(1, count + 1) if size <= max(1, fitting) and not count % size
    )
    learner, parts = candidate.learner(request.newton), []
    for first in range(0, request.wanted, together):
        given = law, Shared(corruption), some_lanes(lanes, slice(first, first + together)), clean
        split, stretches = _limit(*given).split(given[2]), []
        for points in candidate.stretches:
            schedules = candidate.schedules([points] * together, [False] * together)
            fits = candidate.fitted(learner, split, schedules)
            each = _forecast(*given, Shared(learner), schedules, fits, np.int32(len(points)))
            stretches.append({name: np.asarray(v)[:, : len(points)] for name, v in each.items()})
        parts.append(side_by_side(stretches))
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    curve = np.moveaxis(found.pop("sample"), -1, 0)
    found |= dict(zip(SAMPLES, curve, strict=True))
    return {name: values[: request.wanted] for name, values in found.items()}


class _Limit(NamedTuple):
    """Every outcome of a noise on some rows, with its mass."""

    labels: Array
    mass: Array
    design: Scaled | None  # None where the table is as it was, and so stays shared
    scatter: Array | None
    told: TrueRates

    @classmethod
    def of(cls, noisy: Outcomes, noise: Noise, told: TrueRates) -> "_Limit":
        design = None if noise.changes == "labels" else Scaled.of(noisy.X)
        scatter = None if noisy.scatter is None else jnp.pad(noisy.scatter, (0, 1))
        return cls(noisy.labels, noisy.mass, design, scatter, told)

    def in_place_of(self, rows: Batch) -> Batch:
        rows = rows._replace(labels=self.labels, mass=self.mass, scatter=self.scatter)
        if self.design is None:
            return rows
        return rows._replace(design=self.design, used=np.int32(self.mass.shape[-1]))

    def split(self, lane: Lane) -> Split:
        return Split(self.in_place_of(lane.train), lane.test, self.told, lane.truth)


def limit(law: Law, corruption: Corruption, lane: Lane, clean: Array) -> _Limit:
    """A forecast's first program, in the place of one draw of the noise."""
    noise, rows = corruption.calibrated(lane)
    told = corruption.drawn(noise, rows, lane).told
    told = select(clean, jax.tree.map(jnp.zeros_like, told), told)
    return _Limit.of(_training_rows(law, noise, rows, lane.truth, clean), noise, told)


_limit = lanewise(limit, static=["law"])


@functools.partial(lanewise, static=["law"])
def _forecast(
    law: Law,
    corruption: Corruption,
    lane: Lane,
    clean: Array,
    learner: LinearLearner,
    schedule: Schedule,
    fits: Fits,
    count: Array,
) -> dict[str, Array]:
    """Its last program, for the first `count` points of `fits`."""
    noise, rows = corruption.calibrated(lane)
    split = limit(law, corruption, lane, clean).split(lane)
    test = corruption.drawn(noise, rows, lane._replace(test_draws=None)).test.applied_to(lane.test)
    if lane.test_draws is not None:
        noisy = outcomes(noise, Training(test.design.features(), test.y, test.weights), (), False)
        test = _Limit.of(noisy, noise, split.told).in_place_of(test)

    def shared_out(weights: Array) -> Outcomes:
        return _training_rows(law, noise, rows._replace(weights=weights), lane.truth, clean)

    def spread(objective: Objective, terms: Terms, theta: Array) -> sandwich.Spread:
        if law.form != "centres":
            return sandwich.listed_spread(
                objective, terms, rows.weights, lambda w: shared_out(w).mass
            )
        two_valued = np.isin(np.arange(len(theta)), sum(law.variables, ()))
        return sandwich.least_squares_spread(objective, theta, two_valued)

    learner = learner.informed(split.told)
    objective = learner.objective(split.train)
    # Through the origin one class is a sound problem, and the way that long-servedio is written.
    sound = (fits.trouble == Status.SINGLE_CLASS) & ~learner.fit_intercept
    fits = fits._replace(trouble=jnp.where(sound, jnp.int32(Status.CONVERGED), fits.trouble))

    @jax.jit  # traced once, for its shapes and for the loop
    def at(point: Array) -> dict[str, Array]:
        fitted, stage = learner.at(fits, point), Stage.unpack(schedule.stages[schedule.ends[point]])
        return learner.report(fitted) | _accuracies(objective, fitted.theta, stage, spread, test)

    def write(point: Array, found: dict[str, Array]) -> dict[str, Array]:
        return jax.tree.map(lambda rows, row: rows.at[point].set(row), found, at(point))

    room, shapes = len(schedule.ends), at.eval_shape(jnp.int32(0))
    blank = jax.tree.map(lambda row: jnp.zeros((room, *row.shape), row.dtype), shapes)
    return jax.lax.fori_loop(jnp.int32(0), count, write, blank)


def _training_rows(law: Law, noise: Noise, rows: Training, truth: Array, clean: Array) -> Outcomes:
    """The noisy outcomes or the clean rows, in one shape so that one program fits both."""
    true = rows._replace(y=noise.true_labels(rows.X, truth))
    plain = outcomes(NoNoise(), true, (), quadratic=False)
    if law.form == "out of reach":
        return plain
    noisy = outcomes(noise, rows, law.variables, quadratic=law.form == "centres")
    count = max(len(plain.X), len(noisy.X))

    def padded(of: Outcomes) -> Outcomes:
        spare = (0, count - len(of.X))
        labels = jnp.pad(of.labels, ((0, 0), spare), mode="edge")
        return Outcomes(jnp.pad(of.X, (spare, (0, 0))), labels, jnp.pad(of.mass, ((0, 0), spare)))

    chosen = select(clean, padded(plain), padded(noisy))
    return chosen._replace(scatter=None if noisy.scatter is None else noisy.scatter * ~clean)


def _accuracies(
    objective: Objective,
    theta: Array,
    stage: Stage,
    spread: Callable[[Objective, Terms, Array], sandwich.Spread],
    test: Batch,
) -> dict[str, Array]:
    terms = sandwich.exact_terms(objective, theta, stage.smoothing)
    columns = _score_gradients(test.design, objective)
    deviation = sandwich.deviations(
        sandwich.hessian(objective, terms, theta, stage.alpha, stage.beta),
        spread(objective, terms, theta),
        columns,
    )
    scores = test.design.scores(objective.split(theta)[0])

    def right(deviation: Array) -> Array:
        """The mass that is expected to be called right, among the negatives and the positives."""
        chance = sandwich.chance_right(scores[None, :], deviation[None, :], test.labels)
        return jnp.array([jnp.sum(jnp.where(mass > 0, mass * chance, 0)) for mass in by_class])

    by_class = jnp.stack([test.mass * (test.labels == label) for label in (-1, 1)])
    found = {"singular": deviation.singular}
    for name, hits in (
        ("limit", right(jnp.zeros_like(scores))),
        ("forecast", right(deviation.noise)),
    ):
        found[f"{name}_accuracy"] = hits.sum() / by_class.sum()
        found[f"{name}_balanced_accuracy"] = jnp.mean(hits / by_class.sum((1, 2)))
    shrunk = deviation.total[None, :] / np.sqrt(MULTIPLES, dtype=theta.dtype)[:, None]
    return found | {"sample": jax.vmap(right)(shrunk).sum(1) / by_class.sum()}


def _score_gradients(design: Design, objective: Objective) -> Array:
    """(len(θ), rows). A score does not move with a learned parameter, or an absent intercept."""
    columns = design.columns() * (objective.design.gain != 0)[:, None]
    return jnp.pad(columns, ((0, objective.size - len(columns)), (0, 0)))
