"""The exact risk of one linear classifier on a population, clean or noisy."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise import models
from jaxnoise import noise as noises
from jaxnoise._checks import as_floats, check_range, concrete
from jaxnoise._names import unknown
from jaxnoise.exact.population import TIES, Population
from jaxnoise.models.base import KnownRates, Model, Params
from jaxnoise.models.design import dot
from jaxnoise.models.margins import Squared
from jaxnoise.noise import law as exact
from jaxnoise.noise.base import Columns, Noise, Training
from jaxnoise.noise.labels import NoNoise

ZERO_ONE = "zero-one"


def risk(
    population: Population | str,
    coef: Any,
    intercept: ArrayLike = 0.0,
    *,
    loss: Any = ZERO_ONE,
    params: Params | None = None,
    noise: Any = None,
    ties: str | None = None,
) -> Array:
    """E[loss(x·coef + intercept, y)] over the population after `noise`, with no sampling.

    Pure: it works under `jit` and `vmap`, and under `grad` in the coefficients, the weights and
    the noise's rates. Precision follows the inputs.

    Args:
        population: a `Population`, or what `Population.load` reads.
        coef: (features,).
        intercept: a number.
        loss: `zero-one`, or anything that `jn.models.get` accepts. A model that needs the noise
            rates and was not given them is told the true ones.
        params: what the model learns beside the coefficients, such as `{"lam": 0.3}`.
        noise: anything that `jn.noise.get` accepts except a function; None for the clean risk.
        ties: what a score of 0 counts as in 0-1 loss: `half` an error, `wrong` or `right`. The
            default is the population's own rule, which is `half` for all but `example-2`. A
            score is 0 if it is within 1e-9 (2e-6 in float32) of Σ|coef_j·x_j| + |intercept|.
    """
    population = Population.load(population)
    model, noise = get_loss(loss, params), get_noise(population, noise)
    tie = TIES[population.tie_rule(ties)]
    coef, intercept = checked_classifier(population, coef, intercept)
    variables = plan(population, model, noise)
    rows = population.arrays(jnp.result_type(population.points, coef))
    return _risk(rows, coef, intercept, model, params, noise, tie, variables)


def get_loss(loss: Any, params: Params | None = None) -> Model | None:
    """The model that `loss` stands for, or None for 0-1 loss."""
    model = None
    if isinstance(loss, str) and ":" not in loss:
        name = loss.strip().lower().replace("_", "-")
        if name not in (ZERO_ONE, *models.NAMES):
            raise unknown("loss", loss, (ZERO_ONE, *models.NAMES))
        model = None if name == ZERO_ONE else models.get(name)
    else:
        model = models.get(loss)
    if params:
        known = learned(model)
        for name in params.keys() - known.keys():
            raise unknown("parameter of this loss", name, known)
    return model


def learned(model: Model | None) -> dict[str, Array]:
    """The parameters that a model learns, at their starting values."""
    raw = model.initial_raw() if model else ()
    return model.constrain(jnp.array(raw)) if model and raw else {}


def get_noise(population: Population, noise: Any) -> Noise | None:
    """The noise that `noise` stands for, checked against the population."""
    if noise is None:
        return None
    noise = noises.get(noise)
    if not noise.has_law:
        raise ValueError(
            f"The noise {noise.name} can only be sampled, so it has no exact risk; use a sweep."
        )
    if not noise.has_rate:
        raise ValueError(f"The {noise.name} noise needs its rate, as in sy-de:p=0.2.")
    rows = Training(*jax.tree.map(as_floats, population.arrays(population.points.dtype)))
    columns = Columns.of(population.points, population.features, population.groups or ())
    return noise.checked(rows, columns)


def _flipped(rows: tuple[Array, Array, Array], noise: Noise) -> exact.Distribution:
    clean = Training(*rows)
    placed = noise.calibrated(clean, None)
    truth = placed.true_labels(clean.X, clean.y)
    flip = placed.flip_probability(clean.X, truth).astype(clean.X.dtype)
    mass = jnp.stack([clean.weights * jnp.where(truth == y, 1 - flip, flip) for y in (-1, 1)], 1)
    return exact.Distribution(clean.X, jnp.where(noise.is_valid(clean), mass, jnp.nan))


@functools.partial(jax.jit, static_argnames="variables")
def distribution(
    rows: tuple[Array, Array, Array], noise: Noise | None, variables: exact.Variables
) -> exact.Distribution:
    noise = noise or NoNoise()
    return noise.distribution(_flipped(rows, noise), variables)


@functools.partial(jax.jit, static_argnames="variables")
def moments(
    rows: tuple[Array, Array, Array], noise: Noise | None, variables: exact.Variables
) -> exact.Moments:
    noise = noise or NoNoise()
    return noise.moments(_flipped(rows, noise), variables)


def checked_classifier(population: Population, coef: Any, intercept: Any) -> tuple[Array, Array]:
    check_range("coef", coef, -np.inf)
    check_range("intercept", intercept, -np.inf)
    coef = as_floats(coef if concrete(coef) is not None else jnp.asarray(coef))
    features = len(population.features)
    if coef.ndim > 1 or coef.size != features or np.ndim(intercept):
        raise ValueError(
            f"{population.name} needs {features} coefficients and one intercept, but their shapes "
            f"are {coef.shape} and {np.shape(intercept)}."
        )
    return coef.reshape(features), as_floats(intercept)


def plan(population: Population, model: Model | None, *batch: Noise | None) -> exact.Variables:
    """The variables that any of these noises changes. Refuses a law too large to list."""
    found = {v for noise in batch if noise for v in noise.variables(population.points)}
    variables = tuple(sorted(found))
    if not isinstance(model, Squared):
        exact.check_size(len(population.points), len(population.features), variables)
    return variables


def informed(model: Model, rows: tuple[Array, Array, Array], noise: Noise | None) -> Model:
    """The model, told whichever of the noise's rates it needs."""
    if noise is not None:
        clean = Training(*rows)
        model = model.informed(KnownRates(*noise.calibrated(clean, None).true_rates(clean)))
    return model.astype(rows[0].dtype)


def objective_moments(
    model: Model, rows: tuple[Array, Array, Array], noise: Noise | None, variables: exact.Variables
) -> exact.Moments:
    """Moments in which a squared model's risk is 1 - 2·θ·cross + θ·second·θ, for θ = (w, b)."""
    second, cross = moments(rows, noise, variables)
    factor = informed(model, rows, noise).attenuation()
    if factor is None:
        return exact.Moments(second, cross)
    features = len(cross) - 1
    if factor.size not in (1, features):
        raise ValueError(f"The model has {factor.size} rates for {features} features.")
    gain = jnp.append(jnp.broadcast_to(1 / factor, (features,)), 1).astype(cross.dtype)
    return exact.Moments(second * jnp.outer(gain, gain) - jnp.diag(gain**2 - 1), cross * gain)


def tie_tolerance(dtype: Any) -> float:
    """A score this small, relative to the sum of its terms' sizes, is 0 but for rounding."""
    return 2e-6 if np.dtype(dtype) == np.float32 else 1e-9


def label_losses(
    model: Model | None, params: Params | None, score: Array, size: Array, spread: Any, tie: Any
) -> tuple[Array, Array]:
    """The expected loss at each score if the label is -1, and if it is +1.

    `size` is the sum of the sizes of a score's terms, and `spread` its normal deviation or None.
    """
    if model is None:
        tied = jnp.abs(score) <= tie_tolerance(score.dtype) * size

        def at(score: Array, y: int) -> Array:
            return jnp.where(tied, tie, y * score < 0).astype(score.dtype)
    else:

        def at(score: Array, y: int) -> Array:
            return model.loss(score, jnp.full_like(score, y), params).astype(score.dtype)

    if spread is None:
        return at(score, -1), at(score, 1)
    blurred = spread > 0
    spread = jnp.where(blurred, spread, 1)

    def expected(y: int) -> Array:
        if model is None:
            return jax.scipy.special.ndtr(-y * score / spread)
        return _normal_mean(lambda scores: at(scores, y), score, spread)

    negative, positive = (jnp.where(blurred, expected(y), at(score, y)) for y in (-1, 1))
    return negative, positive


def root(variance: Array | None) -> Array | None:
    """A square root whose gradient is finite at 0."""
    if variance is None:
        return None
    return jnp.where(variance > 0, jnp.sqrt(jnp.where(variance > 0, variance, 1)), 0)


_REACH = 9.0  # standard deviations
_BENDS = (-16.0, -4.0, -1.0, 0.0, 1.0, 4.0, 16.0)
_NODES = 16
_EVEN_PANELS = 6  # each bend cuts one of them in two
QUADRATURE_SIZE = _NODES * (len(_BENDS) + _EVEN_PANELS)


def _normal_mean(function: Any, centre: Array, spread: Array) -> Array:
    """E[f(centre + spread·Z)] by Gauss-Legendre panels.

    Panels end at the scores where losses bend. Gauss-Hermite would lose ten digits to a kink.
    """
    centre, spread = (a[..., None] for a in jnp.broadcast_arrays(centre, spread))

    def row(values: Any) -> Array:
        return jnp.broadcast_to(
            jnp.asarray(values, centre.dtype), (*centre.shape[:-1], len(values))
        )

    bends = jnp.clip((row(_BENDS) - centre) / spread, -_REACH, _REACH)
    edges = jnp.concatenate([bends, row(np.linspace(-_REACH, _REACH, _EVEN_PANELS + 1))], axis=-1)
    edges = jnp.sort(jax.lax.stop_gradient(edges), axis=-1)
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    start, width = (jnp.repeat(a, _NODES, axis=-1) for a in (edges[..., :-1], jnp.diff(edges)))
    panels = QUADRATURE_SIZE // _NODES
    z = start + width * row(np.tile(nodes + 1, panels) / 2)
    density = width * row(np.tile(weights, panels) / 2) * jnp.exp(-(z**2) / 2)
    return jnp.sum(density * function(centre + spread * z), axis=-1) / math.sqrt(2 * math.pi)


@functools.partial(jax.jit, static_argnames="variables")
def _risk(
    rows: tuple[Array, Array, Array],
    coef: Array,
    intercept: Array,
    model: Model | None,
    params: Params | None,
    noise: Noise | None,
    tie: Any,
    variables: exact.Variables,
) -> Array:
    coef, intercept = coef.astype(rows[0].dtype), intercept.astype(rows[0].dtype)
    if isinstance(model, Squared):
        second, cross = objective_moments(model, rows, noise, variables)
        theta = jnp.append(coef, intercept)
        return 1 + dot(theta, dot(second, theta) - 2 * cross)
    points, mass, spread = distribution(rows, noise, variables)
    score = dot(points, coef) + intercept
    size = dot(jnp.abs(points), jnp.abs(coef)) + jnp.abs(intercept)
    model = model and informed(model, rows, noise)
    params = {**learned(model), **params} if params else None
    variance = None if spread is None else jnp.sum((spread * coef) ** 2)
    losses = label_losses(model, params, score, size, root(variance), tie)
    return jnp.sum(mass * jnp.stack(losses, axis=1))
