"""How often a loss is robust, over random populations on the cube."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jaxnoise._checks import check_positive, check_range
from jaxnoise._names import unknown
from jaxnoise.exact import ball, thresholds, zero_one
from jaxnoise.exact import risk as risks
from jaxnoise.exact.judge import EXCESS_TOLERANCE
from jaxnoise.exact.minimisers import RISK_TOLERANCE, SCORE_TOLERANCE
from jaxnoise.exact.population import TIES, Population
from jaxnoise.exact.surrogate import padded_rows
from jaxnoise.exact.verdict import Verdict, robustness
from jaxnoise.linear.status import Status
from jaxnoise.models.base import KnownRates, Model
from jaxnoise.noise import AsyIn, SyDe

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


class Counterexample(NamedTuple):
    population: Population
    noise: Any
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class Search:
    """What `robustness_search` returns.

    Attributes:
        table: A row for each population: `robust` (missing if undecided), `clean_risk`,
            `excess_min` and `excess_max`.
        mass: (samples, 2ⁿ, 2): each corner's probability with the label -1 and with +1.
        rates: (samples,) for Sy-De, or (samples, n) for Asy-In.
    """

    table: "pd.DataFrame"
    mass: np.ndarray
    rates: np.ndarray
    _noise: str
    _options: dict[str, Any]

    @property
    def shares(self) -> "pd.DataFrame":
        """Each outcome's `count` and `share`, and a 95% Wilson interval from `low` to `high`."""
        import pandas as pd
        from scipy.stats import binomtest

        total = len(self.table)
        robust = self.table["robust"]
        counts = [int(outcome.sum()) for outcome in (robust, ~robust, robust.isna())]
        rows = [(k, k / total, *binomtest(k, total).proportion_ci(method="wilson")) for k in counts]
        return pd.DataFrame(rows, index=list(OUTCOMES), columns=["count", "share", "low", "high"])

    def problem(self, index: int) -> tuple[Population, Any]:
        """The population and the noise behind one row of `table`."""
        return _population(self.mass[index]), NOISES[self._noise](self.rates[index].tolist())

    def counterexample(self) -> Counterexample | None:
        """A population that is not robust, with few points and round numbers, if one is found.

        Failures are cut to their heaviest points and rounded. `jn.robustness` confirms the result,
        which owes nothing to the tie rule or to a choice among minimisers.
        """
        failed = np.flatnonzero(~self.table["robust"].fillna(True))[:_CANDIDATES]
        rates = np.clip(self.rates[failed].round(1), 0.1, 0.4)
        pairs = self.mass[0].size
        for size in range(2, min(pairs, 8) + 1) if len(failed) else ():
            for parts in (10, 20):
                mass = np.array([_rounded(self.mass[i], size, parts) for i in failed])
                _, low, high = _excesses(mass, rates, self._noise, **self._options).T
                for i in np.flatnonzero(low * high > 0)[:10]:
                    problem = _population(mass[i]), NOISES[self._noise](rates[i].tolist())
                    verdict = robustness(*problem, **self._options)
                    tied = any(len(witness.tied_points) for witness in verdict.witnesses.values())
                    if (
                        verdict.robust is False
                        and verdict.excess_min * verdict.excess_max > 0
                        and not tied
                    ):
                        return Counterexample(*problem, verdict)
        return None


def robustness_search(
    features: int,
    noise: str,
    *,
    loss: Any = risks.ZERO_ONE,
    law: str = "labelled",
    samples: int = 1000,
    seed: int = 0,
    fit_intercept: bool = True,
    ties: str = "half",
    radius: float | None = None,
) -> Search:
    """Decide robustness for random populations on the cube, each with rates uniform on [0, ½].

    A seed gives every loss and both noises the same populations. A surrogate is fitted once on
    each side, so a loss that is not convex is judged by the local minimum that `jn.fit` reaches.
    A population is undecided if either fit has no minimiser, or does not settle.

    Args:
        features: n; at most 5 for 0-1 loss, and 10 for the others.
        noise: `sy-de` or `asy-in`.
        law: `labelled` gives each corner one label by a fair coin, and the corners flat Dirichlet
            weights. `joint` is a flat Dirichlet over all pairs (x, y).
        loss, fit_intercept, ties, radius: as in `jn.robustness`.
    """
    import pandas as pd

    for kind, value, known in (
        ("noise", noise, NOISES),
        ("law", law, LAWS),
        ("tie rule", ties, TIES),
    ):
        if not isinstance(value, str) or value not in known:
            raise unknown(kind, value, known)
    limit = MAX_FEATURES if risks.get_loss(loss) else thresholds.MAX_FEATURES
    for name, number, least, most in (
        ("features", features, 1, limit),
        ("samples", samples, 1, np.inf),
        ("seed", seed, 0, np.inf),
    ):
        check_range(name, number, least, most)
        if not isinstance(number, int | np.integer):
            raise ValueError(f"{name} must be a whole number, not {number!r}.")
    check_positive("radius", radius)

    # A stream for each purpose, so that a larger search begins with a smaller one.
    weights, coins, draws = np.random.default_rng([seed, features, LAWS.index(law)]).spawn(3)
    corners = 2**features
    if law == "joint":
        mass = weights.dirichlet(np.ones(2 * corners), samples).reshape(samples, corners, 2)
    else:
        labels = np.eye(2)[(coins.random((samples, corners)) < 0.5).astype(int)]
        mass = weights.dirichlet(np.ones(corners), samples)[..., None] * labels
    rates = draws.uniform(0, 0.5, (samples, features) if noise == "asy-in" else samples)

    options = {"loss": loss, "fit_intercept": bool(fit_intercept), "ties": ties, "radius": radius}
    results = _excesses(mass, rates, noise, **options)
    table = pd.DataFrame(results, columns=["clean_risk", "excess_min", "excess_max"])
    robust = pd.arrays.BooleanArray(~results[:, 1:].any(1), mask=np.isnan(results[:, 1]))
    table.insert(0, "robust", robust)
    return Search(table, mass, rates, noise, options)


def _excesses(
    mass: np.ndarray,
    rates: np.ndarray,
    noise: str,
    loss: Any,
    fit_intercept: bool,
    ties: str,
    radius: float | None,
) -> np.ndarray:
    """The clean risk and the least and greatest excess of each population, as three columns."""
    features = mass.shape[1].bit_length() - 1
    points, model = thresholds.corners(features), risks.get_loss(loss)

    def chunk(clean: np.ndarray, rates: np.ndarray) -> np.ndarray:
        noisy = np.asarray(_noisy_masses(NOISES[noise], points, clean, rates))
        if model is None:
            return _listed(thresholds.classifiers(features, fit_intercept).positive, clean, noisy)
        told = rates if noise == "asy-in" else np.zeros((len(rates), features))
        settings = fit_intercept, float(radius or np.inf), TIES[ties]
        before = _fitted_risks(model, points, clean, clean, 0 * told, *settings)
        excess = _fitted_risks(model, points, noisy, clean, told, *settings) - before
        return np.column_stack([before, excess, excess])

    with jax.enable_x64(True):
        results = _in_chunks(chunk, mass, rates)
    results[np.abs(results) <= EXCESS_TOLERANCE] = 0
    return results


def _in_chunks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """Apply `function` to chunks of one size, so that it compiles once."""
    count = len(arrays[0])
    chunks = (np.minimum(np.arange(at, at + CHUNK), count - 1) for at in range(0, count, CHUNK))
    return np.vstack([function(*(array[index] for array in arrays)) for index in chunks])[:count]


@functools.partial(jax.jit, static_argnums=0)
def _noisy_masses(kind: Any, points: Any, mass: Any, rates: Any) -> Any:
    count, features = points.shape
    variables = tuple((j,) for j in range(features)) if kind is AsyIn else ()
    rows, labels = points.repeat(2, axis=0), np.tile([-1.0, 1.0], count)

    def one(mass: Any, rate: Any) -> Any:
        law = risks.distribution((rows, labels, mass.ravel()), kind(rate), variables)
        return (0 * mass).at[thresholds.corner_index(law.points)].add(law.mass)

    return jax.vmap(one)(mass, rates)


def _listed(positive: np.ndarray, clean: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    clean_risks, noisy_risks = (zero_one.listed_risks(positive, mass) for mass in (clean, noisy))
    best = noisy_risks <= noisy_risks.min(1, keepdims=True) + RISK_TOLERANCE
    optimum = clean_risks.min(1)
    low = clean_risks.min(1, where=best, initial=np.inf)
    high = clean_risks.max(1, where=best, initial=-np.inf)
    return np.column_stack([optimum, low - optimum, high - optimum])


def _fitted_risks(
    model: Model,
    points: np.ndarray,
    train: np.ndarray,
    clean: np.ndarray,
    rates: np.ndarray,
    fit_intercept: bool,
    radius: float,
    tie: float,
) -> np.ndarray:
    """The clean 0-1 risk of a fit to each `train`, or NaN where there is no minimiser."""
    X, y, weights = padded_rows(points, train)
    rates = np.pad(rates, ((0, 0), (0, X.shape[1] - points.shape[1])))
    solved = _solve_all(model, X, y, weights, rates, radius, fit_intercept)
    theta = np.asarray(solved.theta)
    scores = theta[:, : points.shape[1]] @ points.T + theta[:, -1:]
    tolerance = _KINKED_SCORE_TOLERANCE if model.widths else SCORE_TOLERANCE
    tied = np.abs(scores) <= tolerance * np.abs(theta).sum(1, keepdims=True)
    errors = np.where(tied, tie * clean.sum(-1), np.where(scores > 0, clean[..., 0], clean[..., 1]))
    return np.where(np.asarray(solved.status) == Status.CONVERGED, errors.sum(1), np.nan)


@functools.partial(jax.jit, static_argnames="fit_intercept")
def _solve_all(
    model: Model, X: Any, y: Any, weights: Any, rates: Any, radius: Any, fit_intercept: bool
) -> ball.Solved:
    def one(weights: Any, rates: Any) -> ball.Solved:
        none = np.zeros(())
        told = model.informed(KnownRates(none, none, rates))  # type: ignore[arg-type]
        return ball.solve(told, X, y, weights, radius, None, fit_intercept)

    return jax.vmap(one)(weights, rates)


def _population(mass: np.ndarray) -> Population:
    corner, side = np.nonzero(mass)
    points = thresholds.corners(len(mass).bit_length() - 1)[corner]
    return Population(points, 2.0 * side - 1, mass[corner, side], name="random population")


def _rounded(mass: np.ndarray, size: int, parts: int) -> np.ndarray:
    """The `size` heaviest pairs (x, y), with their weights in whole multiples of 1/parts."""
    flat = mass.ravel()
    kept = np.argsort(-flat)[:size]
    edges = np.round(np.cumsum(flat[kept]) / flat[kept].sum() * parts)
    rounded = np.zeros_like(flat)
    rounded[kept] = np.diff(edges, prepend=0) / parts
    return rounded.reshape(mass.shape)
