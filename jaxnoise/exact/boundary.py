"""The default boundary of a data set, outside a study."""

import jax.numpy as jnp

from jaxnoise.core.checks import as_floats
from jaxnoise.core.design import dot
from jaxnoise.exact.population import Population, Sample
from jaxnoise.linear.fit import fit
from jaxnoise.noise.base import Noise


def with_default_boundary(population: Population, noise: Noise) -> Noise:
    """As in a sweep: synthetic data's own, or logistic regression's on the standardised rows."""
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
