"""The exact risk of one linear classifier on a population, clean or noisy."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import are_finite, as_floats, check_range, concrete, nan_unless
from jaxnoise.core.compiling import compiled
from jaxnoise.core.design import dot
from jaxnoise.core.rows import Rows
from jaxnoise.exact.losses import ZERO_ONE, ExactLoss, get_loss
from jaxnoise.exact.population import TIES, Population, Sample
from jaxnoise.linear.fit import fit
from jaxnoise.models.loss import Params
from jaxnoise.noise.base import Noise, as_written, exact
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import NoiseLike, get
from jaxnoise.noise.distribution import Variables
from jaxnoise.noise.labels import NoNoise
from jaxnoise.noise.user_noise import fingerprinted

Numbers = ArrayLike | Sequence[ArrayLike]


def risk(
    population: Population | str,
    coef: Numbers,
    intercept: ArrayLike = 0.0,
    *,
    loss: Any = ZERO_ONE,
    params: Params | None = None,
    noise: NoiseLike | None = None,
    ties: str | None = None,
) -> Array:
    """E[loss(x·coef + intercept, y)] over the population after `noise`, with no sampling.

    Pure: it works under `jit` and `vmap`, and under `grad` in the coefficients, the weights and
    the noise's rates. Precision follows the inputs. Traced input that would otherwise be refused
    gives NaN.

    Args:
        population: a `Population`, or what `Population.load` reads.
        coef: (features,).
        intercept: a number.
        loss: `zero-one`, or anything that `jn.models.get` accepts. A model that needs the noise
            rates and has none gets the true ones.
        params: what the model learns beside the coefficients, such as `{"lam": 0.3}`.
        noise: anything that `jn.noise.get` accepts except a function; None for the clean risk.
            `asy-in` needs features that are written as ±1. On a data set, boundary noise without
            `coef` takes a sweep's default boundary, found on all the rows.
        ties: what a score of 0 counts as in 0-1 loss: `half` an error, `wrong` or `right`. The
            default is the population's own rule, which is `half` for all but `example-2`. A
            score is 0 if it is within 1e-9 (2e-6 in float32) of Σ|coef_j·x_j| + |intercept|.
    """
    population = Population.load(population)
    loss = get_loss(loss, params, TIES[population.tie_rule(ties)])
    noise = get_noise(population, noise)
    coef, intercept = checked_classifier(population, coef, intercept)
    rows = population.rows(jnp.result_type(population.points, coef))
    return _risk(loss, rows, noise, loss.variables(population.points, noise), coef, intercept)


def get_noise(population: Population, noise: NoiseLike | None) -> Noise:
    """The noise that `noise` stands for, checked against the population."""
    if noise is None:
        return NoNoise()
    noise = exact(with_default_boundary(population, get(noise)), "exact risk")
    rows = jax.tree.map(as_floats, population.rows(population.points.dtype))
    bound = as_written(noise, rows, columns_of(population))
    return fingerprinted(bound, rows.count, len(population.features), rows.classes)


def columns_of(population: Population) -> Columns:
    return Columns.of(population.points, population.features, population.groups or ())


def checked_classifier(
    population: Population, coef: Numbers, intercept: ArrayLike
) -> tuple[Array, Array]:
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


@functools.partial(compiled, static=["variables"])
def _risk(
    loss: ExactLoss, rows: Rows, noise: Noise, variables: Variables, coef: Array, intercept: Array
) -> Array:
    coef, intercept = coef.astype(rows.X.dtype), intercept.astype(rows.X.dtype)
    corrected = loss.with_rates_of(rows, noise)
    value = corrected.risk(corrected.distribution(rows, noise, variables), coef, intercept)
    return nan_unless(are_finite(coef, intercept), value)


def with_default_boundary(population: Population, noise: Noise) -> Noise:
    """The noise with a sweep's boundary: synthetic data's own, or else logistic regression's."""
    if not (noise.needs_boundary and isinstance(population, Sample)):
        return noise
    if population.boundary is not None:
        return noise.with_options(coef=population.boundary[:-1], intercept=population.boundary[-1])
    X, y, weights = map(as_floats, (population.points, population.labels, population.weights))
    binary, mean = jnp.all(jnp.abs(X) == 1, axis=0), dot(weights, X)
    centred = X - mean[None, :]
    deviation = jnp.sqrt(dot(weights, centred**2))
    gain = 1 / jnp.where(binary | (deviation == 0), 1, deviation)
    logistic = fit("logistic", centred * gain[None, :], y, weights=weights * population.size)
    coef = logistic.coef * gain
    return noise.with_options(coef=coef, intercept=logistic.intercept - dot(coef, mean))
