"""How often a loss is robust, over random populations on the cube."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import check_range
from jaxnoise.core.compiling import compiled
from jaxnoise.core.keywords import switch, whole
from jaxnoise.core.names import unknown
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.core.shares import wilson
from jaxnoise.core.storing import Storable
from jaxnoise.exact.losses import ZERO_ONE, ExactLoss, Surrogate, ZeroOne, get_loss
from jaxnoise.exact.population import TIES, Population
from jaxnoise.exact.verdicts import ball, symmetry, thresholds, zero_one
from jaxnoise.exact.verdicts.excess import (
    EXCESS_TOLERANCE,
    TIME_LIMIT,
    RobustnessTest,
    check_options,
)
from jaxnoise.exact.verdicts.minimisers import RISK_TOLERANCE, SCORE_TOLERANCE
from jaxnoise.exact.verdicts.verdict import Verdict, robustness
from jaxnoise.linear.status import Status
from jaxnoise.models.correction import with_rates
from jaxnoise.models.loss import Loss, ModelLike
from jaxnoise.noise import AsyIn, SyDe
from jaxnoise.noise.base import Noise, exact
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.distribution import Distribution

if TYPE_CHECKING:
    import pandas as pd

LAWS = ("labelled", "joint")
NOISES = {"sy-de": SyDe, "asy-in": AsyIn}
OUTCOMES = ("robust", "not robust", "undecided")
MAX_FEATURES = 10
CHUNK = 100
# The solver rounds a kink, and so leaves a score that should be 0 about this far from it.
_KINKED_SCORE_TOLERANCE = 1e-3
_CANDIDATES = 200


class Options(TypedDict):
    """The options of `robustness`."""

    loss: ModelLike
    fit_intercept: bool
    ties: str
    radius: float | None
    effort: int


class Counterexample(NamedTuple):
    population: Population
    noise: Noise
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class Search(Storable):
    """What `robustness_search` returns.

    Attributes:
        table: A row for each population: `robust` (missing if undecided), `clean_risk`,
            `excess_min` and `excess_max`.
        weights: (samples, 2ⁿ, 2): each corner's probability with the label -1 and with +1.
        rates: (samples,) for Sy-De, or (samples, n) for Asy-In.
    """

    table: "pd.DataFrame"
    weights: np.ndarray
    rates: np.ndarray
    _noise: str
    _options: Options

    @property
    def shares(self) -> "pd.DataFrame":
        """Each outcome's `count` and `share`, and a 95% Wilson interval from `low` to `high`."""
        import pandas as pd

        total = len(self.table)
        robust = self.table["robust"]
        counts = [int(outcome.sum()) for outcome in (robust, ~robust, robust.isna())]
        rows = [(k, k / total, *wilson(k, total)) for k in counts]
        return pd.DataFrame(rows, index=list(OUTCOMES), columns=["count", "share", "low", "high"])

    def problem(self, index: int) -> tuple[Population, Noise]:
        """The population and the noise behind one row of `table`."""
        return _problem(self.weights[index], self._noise, self.rates[index])

    def counterexample(self) -> Counterexample | None:
        """A population that is not robust, with few points and round numbers, if one is found.

        Failures are cut to their heaviest points and rounded. `jn.robustness` confirms the result,
        which owes nothing to the tie rule or to a choice among minimisers.
        """
        failed = np.flatnonzero(~self.table["robust"].fillna(True))[:_CANDIDATES]
        rates = np.clip(self.rates[failed].round(1), 0.1, 0.4)
        pairs = self.weights[0].size
        for size in range(2, min(pairs, 8) + 1) if len(failed) else ():
            for parts in (10, 20):
                weights = np.array([_rounded(self.weights[i], size, parts) for i in failed])
                candidates = np.arange(len(failed))
                if not _needs_search(get_loss(self._options["loss"])):  # a batch screens them
                    _, low, high = _excesses(weights, rates, self._noise, self._options).T
                    candidates = np.flatnonzero(low * high > 0)[:10]
                for i in candidates:
                    problem = _problem(weights[i], self._noise, rates[i])
                    verdict = robustness(*problem, **self._options)
                    tied = any(len(witness.tied_points) for witness in verdict.witnesses.values())
                    apart = verdict.excess_min * verdict.excess_max > 0
                    if verdict.robust is False and apart and not tied:
                        return Counterexample(*problem, verdict)
        return None


def robustness_search(
    features: int,
    noise: str,
    *,
    loss: Any = ZERO_ONE,
    law: str = "labelled",
    samples: int = 1000,
    seed: int = 0,
    fit_intercept: bool = True,
    ties: str = "half",
    radius: float | None = None,
    effort: int = 1,
) -> Search:
    """Decide robustness for random populations of ±1 features, with rates uniform on [0, ½].

    A seed gives every loss and both noises the same populations. A convex loss is fitted once on
    each side, and is undecided if either fit has no minimiser or does not settle. Any other gets
    the whole search of `jn.robustness` on each population, which takes longer.

    Args:
        features: n; at most 5 for 0-1 loss, and 10 for the others.
        noise: `sy-de` or `asy-in`.
        law: `labelled` gives each corner one label by a fair coin, and the corners flat Dirichlet
            weights. `joint` is a flat Dirichlet over all pairs (x, y).
        loss, fit_intercept, ties, radius, effort: as in `jn.robustness`.

    Returns:
        `shares` has each outcome's `count` and `share`, with a 95% Wilson interval from `low` to
        `high`. `table` has each population's `robust`, `clean_risk`, `excess_min` and `excess_max`.
        `counterexample()` gives a small population, its noise and its verdict, or None.
    """
    import pandas as pd

    for kind, value, known in (
        ("noise", noise, NOISES),
        ("law", law, LAWS),
        ("tie rule", ties, TIES),
    ):
        if not isinstance(value, str) or value not in known:
            raise unknown(kind, value, known)
    limit = thresholds.MAX_FEATURES if isinstance(get_loss(loss), ZeroOne) else MAX_FEATURES
    check_range("features", features, 1, limit)
    features, samples = whole("features", features, 1), whole("samples", samples, 1)
    seed = whole("seed", seed, 0)
    check_options(radius, effort=effort)

    # A stream for each purpose, so that a larger search begins with a smaller one.
    simplex, coins, draws = np.random.default_rng([seed, features, LAWS.index(law)]).spawn(3)
    corners = 2**features
    if law == "joint":
        weights = simplex.dirichlet(np.ones(2 * corners), samples).reshape(samples, corners, 2)
    else:
        labels = np.eye(2)[(coins.random((samples, corners)) < 0.5).astype(int)]
        weights = simplex.dirichlet(np.ones(corners), samples)[..., None] * labels
    rates = draws.uniform(0, 0.5, (samples, features) if noise == "asy-in" else samples)

    options = Options(
        loss=loss,
        fit_intercept=switch("`fit_intercept`", fit_intercept),
        ties=ties,
        radius=radius,
        effort=effort,
    )
    results = _excesses(weights, rates, noise, options)
    table = pd.DataFrame(results, columns=["clean_risk", "excess_min", "excess_max"])
    robust = pd.arrays.BooleanArray(~results[:, 1:].any(1), mask=np.isnan(results[:, 1]))
    table.insert(0, "robust", robust)
    return Search(table=table, weights=weights, rates=rates, _noise=noise, _options=options)


def _excesses(weights: np.ndarray, rates: np.ndarray, noise: str, options: Options) -> np.ndarray:
    """The clean risk and the least and greatest excess of each population, as three columns.

    The excess is NaN where it is undecided.
    """
    loss = get_loss(options["loss"])
    results = np.full((len(weights), 3), np.nan)
    with jax.enable_x64(True):
        symmetric = bool(symmetry.shape_of(loss, loss).symmetric)
        alone = np.ones(len(weights), bool)
        if not _needs_search(loss):
            batch = functools.partial(_batch, loss, NOISES[noise], options)
            results = _in_chunks(batch, weights, rates)
            alone = np.isnan(results[:, 1]) & symmetric
        for i in np.flatnonzero(alone):
            test = RobustnessTest(
                *_problem(weights[i], noise, rates[i]), **options, time_limit=TIME_LIMIT
            )
            # Only symmetry can decide a population that has no clean minimiser.
            if test.reference.least is not None or symmetric:
                excess = test.excess_under(test.noise)
                results[i, 0] = test.clean_risks[0]
                if excess.robust is not None:
                    results[i, 1:] = excess.excess_min, excess.excess_max
    results[np.abs(results) <= EXCESS_TOLERANCE] = 0
    return results


def _needs_search(loss: ExactLoss) -> bool:
    return isinstance(loss, Surrogate) and not loss.convex


def _batch(
    loss: ExactLoss,
    kind: Callable[..., Noise],
    options: Options,
    clean: np.ndarray,
    rates: np.ndarray,
) -> np.ndarray:
    features = clean.shape[1].bit_length() - 1
    points, fit_intercept = thresholds.corners(features), options["fit_intercept"]
    noisy, noise_rates = _noisy_weights(kind, points, clean, rates)
    if not isinstance(loss, Surrogate):
        listed = thresholds.classifiers(features, fit_intercept)
        return _listed(listed.positive, clean, np.asarray(noisy))
    settings = fit_intercept, float(options["radius"] or np.inf), TIES[options["ties"]]
    no_rates = noise_rates._replace(features=jnp.zeros_like(noise_rates.features))
    before = _fitted_risks(loss.model, points, clean, clean, no_rates, *settings)
    excess = (
        _fitted_risks(loss.model, points, np.asarray(noisy), clean, noise_rates, *settings) - before
    )
    return np.column_stack([before, excess, excess])


def _in_chunks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """Apply `function` to chunks of one size, so that it compiles once."""
    count = len(arrays[0])
    chunks = (np.minimum(np.arange(at, at + CHUNK), count - 1) for at in range(0, count, CHUNK))
    return np.vstack([function(*(array[index] for array in arrays)) for index in chunks])[:count]


@functools.partial(compiled, static=["kind"])
def _noisy_weights(
    kind: Callable[..., Noise], points: Array, weights: Array, rates: Array
) -> tuple[Array, NoiseRates]:
    """Each population's noisy weights on the corners, and the rates that a model is given."""
    X, y = points.repeat(2, axis=0), jnp.tile(jnp.array([-1.0, 1.0]), len(points))

    def one(weights: Array, rate: Array) -> tuple[Array, NoiseRates]:
        rows, noise = Rows.of(X, y, weights.ravel()), kind(rate).bind(Columns.of(points))
        errors = noise.feature_errors(points.shape[1])
        flipped = errors.distribution(
            Distribution(points, weights), exact(noise, "verdict").variables(points)
        )
        noisy = (
            jnp.zeros_like(weights).at[thresholds.corner_index(flipped.points)].add(flipped.weights)
        )
        return noisy, noise.rates(rows)

    return jax.vmap(one)(weights, rates)


def _listed(positive: np.ndarray, clean: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    clean_risks, noisy_risks = (
        zero_one.listed_risks(positive, weights) for weights in (clean, noisy)
    )
    best = noisy_risks <= noisy_risks.min(1, keepdims=True) + RISK_TOLERANCE
    optimum = clean_risks.min(1)
    low = clean_risks.min(1, where=best, initial=np.inf)
    high = clean_risks.max(1, where=best, initial=-np.inf)
    return np.column_stack([optimum, low - optimum, high - optimum])


def _fitted_risks(
    model: Loss,
    points: np.ndarray,
    train: np.ndarray,
    clean: np.ndarray,
    rates: NoiseRates,
    fit_intercept: bool,
    radius: float,
    tie: float,
) -> np.ndarray:
    """The clean 0-1 risk of a fit to each `train`, or NaN where there is no minimiser."""
    X, y, weights = ball.padded_rows(points, train)
    padding = X.shape[1] - points.shape[1]
    rates = rates._replace(features=jnp.pad(rates.features, ((0, 0), (0, padding))))
    solved = _solve_all(model, X, y, weights, rates, radius, fit_intercept)
    theta = np.asarray(solved.theta)
    scores = theta[:, : points.shape[1]] @ points.T + theta[:, -1:]
    tolerance = _KINKED_SCORE_TOLERANCE if model.smoothings else SCORE_TOLERANCE
    tied = np.abs(scores) <= tolerance * np.abs(theta).sum(1, keepdims=True)
    errors = np.where(tied, tie * clean.sum(-1), np.where(scores > 0, clean[..., 0], clean[..., 1]))
    return np.where(np.asarray(solved.status) == Status.CONVERGED, errors.sum(1), np.nan)


@functools.partial(compiled, static=["fit_intercept"])
def _solve_all(
    model: Loss,
    X: Array,
    y: Array,
    weights: Array,
    rates: NoiseRates,
    radius: float,
    fit_intercept: bool,
) -> ball.Solved:
    def one(weights: Array, rates: NoiseRates) -> ball.Solved:
        corrected = with_rates(model, rates)
        return ball.solve(corrected, X, y, weights, radius, fit_intercept)

    return jax.vmap(one)(weights, rates)


def _problem(weights: np.ndarray, noise: str, rates: np.ndarray) -> tuple[Population, Noise]:
    corner, side = np.nonzero(weights)
    points = thresholds.corners(len(weights).bit_length() - 1)[corner]
    population = Population(points, 2.0 * side - 1, weights[corner, side], name="random population")
    return population, NOISES[noise](rates.tolist())


def _rounded(weights: np.ndarray, size: int, parts: int) -> np.ndarray:
    """The `size` heaviest pairs (x, y), with their weights in whole multiples of 1/parts."""
    flat = weights.ravel()
    kept = np.argsort(-flat)[:size]
    edges = np.round(np.cumsum(flat[kept]) / flat[kept].sum() * parts)
    rounded = np.zeros_like(flat)
    rounded[kept] = np.diff(edges, prepend=0) / parts
    return rounded.reshape(weights.shape)
