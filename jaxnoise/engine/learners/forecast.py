"""A linear learner's limit under a noise, and the accuracy forecast for one draw of it."""

import enum
import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.design import Design, Scaled
from jaxnoise.core.pytree import replace, select
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.engine import layout
from jaxnoise.engine.corruption import Corruption, Lane, Split, materialised
from jaxnoise.engine.lanes import Shared, lanewise, some_lanes
from jaxnoise.engine.learners.base import Learner, Outcome, Request, side_by_side
from jaxnoise.engine.learners.linear import LinearLearner, LinearPredictor
from jaxnoise.engine.scoring import NO_SCORE, at_each_point
from jaxnoise.linear import sandwich
from jaxnoise.linear.limit import outcomes
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.rate_estimation import refuse_estimated_rates
from jaxnoise.linear.schedule import Schedule, Stage
from jaxnoise.linear.solve import Solutions
from jaxnoise.linear.status import Status
from jaxnoise.models.correction import source_of, with_rates
from jaxnoise.models.loss import Loss, Terms
from jaxnoise.noise.base import ExactNoise, exact
from jaxnoise.noise.distribution import Variables, lattice_size
from jaxnoise.noise.labels import NoNoise

FORECAST_METRICS = ("accuracy", "balanced_accuracy")
MULTIPLES = 2.0 ** np.arange(11)  # of the training rows, at which accuracy is forecast too
SAMPLES = tuple(f"sample_{multiple:g}" for multiple in MULTIPLES)
MOST_NUMBERS = 2**22  # in the table of one lane's outcomes
BATCH_BYTES = 400e6
ROWS_A_PARAMETER = 10


class Flag(enum.Enum):
    """What stands against a forecast, from the mildest reason to the gravest."""

    OK = "the normal approximation applies"
    CLEAN_FAILED = (
        "the clean fit did not converge, so its score and the bias are empty; see clean_status"
    )
    NON_CONVEX = "the loss is not known to be convex, so the forecast is of the minimum found"
    # In 195 such settings of `sims.forecast_error`, the formula missed the simulated accuracy by a
    # median of 0.012, and by up to 0.19.
    FEW_ROWS = (
        f"there are under {ROWS_A_PARAMETER} training rows a parameter, so there is no forecast"
    )
    # In 78 settings of `unbiased-logistic` it missed by a median of 0.05, and by up to 0.40. Nearly
    # separable rows leave the limit little curvature, and a real fit meets far more as it moves.
    UNBOUNDED_LOSS = (
        "the loss has no floor, so its fits are far from normal and there is no forecast"
    )
    SINGULAR = "the Hessian is singular, so there is no forecast; raise alpha"
    ONE_HOT = "the noise on one-hot columns has too many outcomes to list, so there is no forecast"
    KINK = "the loss has a kink, so there is no normal approximation and no forecast"
    NOT_CONVERGED = "the limit did not converge, so there is no forecast; see status"
    NO_LIMIT = "the noise has too many outcomes to list, so only squared loss has a limit"

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def code(self) -> int:
        return list(Flag).index(self)


class OutcomeForm(NamedTuple):
    """How a loss meets a noise's outcomes: each as a row, by their centres, or not at all."""

    form: Literal["listed", "centres", "out of reach"]
    variables: Variables = ()
    copies: float = 1  # of each clean row

    @classmethod
    def of(cls, noise: ExactNoise, loss: Loss, X: Any, rows: int) -> "OutcomeForm":
        if noise.changes != "table":
            return cls("listed", copies=1 if noise.changes == "labels" else 2)
        variables, features = noise.variables(X), X.shape[1]
        points = lattice_size(rows, features, variables)
        listable = bool(variables) and points * features <= MOST_NUMBERS
        if loss.quadratic and not (listable and cls("centres", variables).has_one_hot):
            return cls("centres", variables)
        return cls("listed", variables, points / rows) if listable else cls("out of reach")

    @property
    def has_one_hot(self) -> bool:
        return any(len(columns) > 1 for columns in self.variables)


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecaster(LinearLearner):
    """A learner that fits every outcome of the noise at once, and so ignores the draw."""

    @classmethod
    def of(cls, learner: Learner) -> "Forecaster":
        if type(learner) is not LinearLearner:
            raise ValueError(f"Only linear models have a forecast; sweep {learner.name} instead.")
        refuse_estimated_rates(learner.loss, "A forecast")
        return cls(**{field.name: getattr(learner, field.name) for field in fields(learner)})

    @property
    def takes_several_rates(self) -> bool:
        return False

    def run(self, split: Split, request: Request) -> Outcome:
        assert request.before_noise is not None
        corruption, lanes, X, memory = request.before_noise
        listing = OutcomeForm.of(
            exact(corruption.noise, "forecast"), self.loss, X, lanes.train.count
        )
        # The fit to the true labels scores the same at every rate, unless the test rows are noisy.
        if self not in memory or lanes.test_draws is not None:
            memory[self] = self._limits(listing, request, clean=True)
        clean = {name: values[: request.lanes] for name, values in memory[self].items()}
        found = self._limits(listing, request, clean=listing.form == "out of reach")
        found |= {f"clean_{name}": clean[f"limit_{name}"] for name in FORECAST_METRICS}
        found |= {"clean_status": clean["status"], "clean_sample": clean[SAMPLES[0]]}
        rows = np.asarray(lanes.train.label_weights)[0].sum()
        flag = self._flags(found, listing, rows, X.shape[1])
        return {name: values[:, None] for name, values in _without_unreliable(found, flag).items()}

    def _limits(self, listing: OutcomeForm, request: Request, clean: bool) -> Outcome:
        """The scores of the limit under the noise, or with `clean` of the fit to true labels.

        It takes a few lanes at a time, since each holds a gradient for every outcome.
        """
        assert request.before_noise is not None
        corruption, lanes, *_ = request.before_noise
        count, predictor = len(lanes.train.label_weights), self.predictor(request.work)
        numbers = 8 * lanes.train.count * max(1, listing.copies) * request.work.columns
        budget = layout.MEMORY_SHARE * (layout.accelerator_memory() or 0) or BATCH_BYTES
        most = max(1, budget / (numbers * lanes.train.dtype.itemsize))
        together = max(size for size in range(1, count + 1) if size <= most and not count % size)
        parts = []
        for first in range(0, request.lanes, together):
            some = some_lanes(lanes, slice(first, first + together))
            given = listing, Shared(corruption), some, clean
            limit, by_slice = _limit(*given), []
            split = Split(
                train=limit.in_place_of(some.train), tests=(), rates=limit.rates, truth=some.truth
            )
            for points in self.grid_slices:
                schedules = self.schedules(
                    [points] * together, [False] * together, request.work.precision
                )
                fits = self.fitted(predictor, split, schedules)
                each = _forecast(*given, Shared(predictor), schedules, fits, np.int32(len(points)))
                by_slice.append({name: np.asarray(v)[:, : len(points)] for name, v in each.items()})
            parts.append(side_by_side(by_slice))
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        found |= dict(zip(SAMPLES, np.moveaxis(found.pop("sample"), -1, 0), strict=True))
        return {name: values[: request.lanes] for name, values in found.items()}

    def _flags(self, found: Outcome, listing: OutcomeForm, rows: int, features: int) -> np.ndarray:
        """The code of each fit's gravest flag."""
        loss = self.loss
        parameters = features + self.settings.fit_intercept + loss.parameters.count
        holds = {
            Flag.CLEAN_FAILED: found["clean_status"] != Status.CONVERGED,
            Flag.NON_CONVEX: not loss.convex,
            Flag.FEW_ROWS: rows < ROWS_A_PARAMETER * parameters,
            Flag.UNBOUNDED_LOSS: source_of(loss) is not None and not loss.bounded_below,
            Flag.SINGULAR: found.pop("singular"),
            Flag.ONE_HOT: listing.form == "centres" and listing.has_one_hot,
            Flag.KINK: not loss.smooth,
            Flag.NOT_CONVERGED: found["status"] != Status.CONVERGED,
            Flag.NO_LIMIT: listing.form == "out of reach",
        }
        return functools.reduce(np.maximum, (flag.code * where for flag, where in holds.items()))


def _without_unreliable(found: Outcome, flag: np.ndarray) -> Outcome:
    """The outcome, with NaN for the numbers that its flag or a failed fit rules out."""
    no_limit = (flag == Flag.NO_LIMIT.code) | ~np.isfinite(found["objective"])
    of_clean_fit = ("clean_sample", *(f"clean_{name}" for name in FORECAST_METRICS))
    for prefixes, empty in (
        (("forecast_", *SAMPLES), flag > Flag.NON_CONVEX.code),
        (("limit_",), np.isin(found["status"], NO_SCORE)),
        (("limit_", "param_", "lam", "objective", "coefficients"), no_limit),
        (of_clean_fit, found["clean_status"] != Status.CONVERGED),
    ):
        names = [name for name in found if name.startswith(prefixes)]
        found |= {name: np.where(empty.T, np.nan, found[name].T).T for name in names}
    return found | {"flag": flag}


class _Limit(NamedTuple):
    """Every outcome of a noise on some rows, with its weight."""

    labels: Array
    label_weights: Array
    design: Scaled | None  # None where the table is as it was, and so stays shared
    scatter: Array | None
    rates: NoiseRates

    @classmethod
    def of(cls, noisy: Rows, noise: ExactNoise, rates: NoiseRates) -> "_Limit":
        design = None if noise.changes == "labels" else Scaled.of(noisy.X)
        scatter = None if noisy.scatter is None else jnp.pad(noisy.scatter, (0, 1))
        return cls(noisy.labels, noisy.label_weights, design, scatter, rates)

    def in_place_of(self, rows: Rows) -> Rows:
        rows = replace(
            rows, labels=self.labels, label_weights=self.label_weights, scatter=self.scatter
        )
        return rows if self.design is None else replace(rows, design=self.design, used=None)


def _calibrated(corruption: Corruption, lane: Lane) -> ExactNoise:
    return exact(corruption.calibrated(lane, lane.rate), "forecast")


def limit(listing: OutcomeForm, corruption: Corruption, lane: Lane, clean: Array) -> _Limit:
    """A forecast's first program, in the place of one draw of the noise."""
    noise, rows = _calibrated(corruption, lane), materialised(lane.train)
    rates = corruption.drawn(noise, lane).rates.times(~clean)
    return _Limit.of(_training_rows(listing, noise, rows, lane.truth, clean), noise, rates)


_limit = lanewise(limit, static=["listing"])


@functools.partial(lanewise, static=["listing"])
def _forecast(
    listing: OutcomeForm,
    corruption: Corruption,
    lane: Lane,
    clean: Array,
    predictor: LinearPredictor,
    schedule: Schedule,
    fits: Solutions,
    count: Array,
) -> dict[str, Array]:
    """A forecast's last program: the accuracies at the first `count` points of `fits`."""
    noise, rows = _calibrated(corruption, lane), materialised(lane.train)
    training = limit(listing, corruption, lane, clean)
    test = noise.relabelled(lane.test)
    if lane.test_draws is not None:
        noisy = outcomes(noise, materialised(test), (), quadratic=False)
        test = _Limit.of(noisy, noise, training.rates).in_place_of(test)

    def shared_out(weights: Array) -> Array:
        return _training_rows(
            listing, noise, rows.with_weights(weights), lane.truth, clean
        ).label_weights

    def covariance(problem: Problem, terms: Terms, theta: Array) -> sandwich.GradientCovariance:
        if listing.form != "centres":
            return sandwich.covariance_of_listed(problem, terms, rows.weights, shared_out)
        two_valued = np.isin(np.arange(len(theta)), sum(listing.variables, ()))
        return sandwich.covariance_of_least_squares(problem, theta, two_valued)

    predictor = with_rates(predictor, training.rates)
    problem = predictor.problem(training.in_place_of(lane.train))
    # Through the origin one class is a sound problem, and the way that long-servedio is written.
    sound = (fits.input_status == Status.SINGLE_CLASS) & ~predictor.fit_intercept
    fits = fits._replace(
        input_status=jnp.where(sound, jnp.int32(Status.CONVERGED), fits.input_status)
    )

    def at(point: Array) -> dict[str, Array]:
        stage, theta = Stage.unpack(schedule.stages[schedule.ends[point]]), fits.at(point).theta
        return predictor.at(fits, point).report() | _accuracies(
            problem, theta, stage, covariance, test
        )

    return at_each_point(at, count, len(schedule.ends))


def _training_rows(
    listing: OutcomeForm, noise: ExactNoise, rows: Rows, truth: Array, clean: Array
) -> Rows:
    """The noisy outcomes or the clean rows, in one shape so that one program fits both."""
    plain = outcomes(NoNoise(), noise.relabelled(rows.with_labels(truth)), (), quadratic=False)
    if listing.form == "out of reach":
        return plain
    noisy = outcomes(noise, rows, listing.variables, quadratic=listing.form == "centres")

    def padded(of: Rows) -> Rows:
        spare = (0, max(plain.count, noisy.count) - of.count)
        return replace(
            of.with_features(jnp.pad(of.X, (spare, (0, 0)))),
            labels=jnp.pad(of.labels, ((0, 0), spare), mode="edge"),
            label_weights=jnp.pad(of.label_weights, ((0, 0), spare)),
            scatter=None,
        )

    chosen = select(clean, padded(plain), padded(noisy))
    return replace(chosen, scatter=None if noisy.scatter is None else noisy.scatter * ~clean)


def _accuracies(
    problem: Problem,
    theta: Array,
    stage: Stage,
    covariance: Callable[[Problem, Terms, Array], sandwich.GradientCovariance],
    test: Rows,
) -> dict[str, Array]:
    terms = sandwich.exact_terms(problem, theta, stage.smoothing)
    columns = _score_gradients(test.design, problem)
    deviation = sandwich.deviations(
        sandwich.hessian(problem, terms, theta, stage.alpha, stage.beta),
        covariance(problem, terms, theta),
        columns,
    )
    scores = test.design.scores(problem.split(theta)[0])

    def right(deviation: Array) -> Array:
        """The weight that is expected to be called right, among the negatives and the positives."""
        chance = sandwich.chance_right(scores[None, :], deviation[None, :], test.labels)
        return jnp.array(
            [jnp.sum(jnp.where(weights > 0, weights * chance, 0)) for weights in by_class]
        )

    by_class = jnp.stack([test.label_weights * (test.labels == label) for label in (-1, 1)])
    found = {"singular": deviation.singular}
    for name, hits in (
        ("limit", right(jnp.zeros_like(scores))),
        ("forecast", right(deviation.noise)),
    ):
        found[f"{name}_accuracy"] = hits.sum() / by_class.sum()
        found[f"{name}_balanced_accuracy"] = jnp.mean(hits / by_class.sum((1, 2)))
    shrunk = deviation.total[None, :] / np.sqrt(MULTIPLES, dtype=theta.dtype)[:, None]
    return found | {"sample": jax.vmap(right)(shrunk).sum(1) / by_class.sum()}


def _score_gradients(design: Design, problem: Problem) -> Array:
    """(len(θ), rows). A score does not move with a learned parameter, or an absent intercept."""
    columns = design.columns() * (problem.design.gain != 0)[:, None]
    return jnp.pad(columns, ((0, problem.size - len(columns)), (0, 0)))
