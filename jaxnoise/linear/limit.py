"""The rows of the limit: every outcome of a noise, weighted by its chance."""

import functools

import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import all_hold, nan_unless
from jaxnoise.core.compiling import compiled
from jaxnoise.core.design import Plain
from jaxnoise.core.pytree import replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.rows import Rows
from jaxnoise.noise.base import ExactNoise, as_written, exact
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import NoiseLike, get
from jaxnoise.noise.distribution import Variables, check_size
from jaxnoise.noise.user_noise import fingerprinted


def outcomes(noise: ExactNoise, rows: Rows, variables: Variables, quadratic: bool) -> Rows:
    """What a calibrated noise makes of the rows. A `quadratic` loss needs only their centres.

    Each outcome carries every label. Any scatter is over the features alone.
    """
    if quadratic:
        points, weights, scatter = noise.centres(rows, variables)
    else:
        points, weights, scatter = noise.distribution(rows, variables)
        if scatter is not None:
            raise ValueError(
                f"The noise {noise.name} has no finite list of outcomes, so its limit is exact "
                "only for squared loss. For other losses use a sweep."
            )
    labels = jnp.broadcast_to(
        jnp.asarray(rows.classes.codes[:, None], weights.dtype), weights.T.shape
    )
    return Rows(
        design=Plain(points),
        labels=labels,
        label_weights=weights.T,
        classes=rows.classes,
        scatter=scatter,
    )


def averaged(
    noise: NoiseLike, rows: Rows, columns: Columns, quadratic: bool
) -> tuple[NoiseRates, Rows]:
    """The noise's rates, and the rows on which a fit is the limit of fits to noisy copies."""
    bound = as_written(exact(get(noise), "exact limit"), _without_blanks(rows), columns)
    variables = bound.variables(rows.X)
    if not quadratic:
        check_size(*rows.shape, variables)
    return _averaged(fingerprinted(bound, *rows.shape, rows.classes), rows, variables, quadratic)


@functools.partial(compiled, static=["variables", "quadratic"])
def _averaged(
    noise: ExactNoise, rows: Rows, variables: Variables, quadratic: bool
) -> tuple[NoiseRates, Rows]:
    rows = _without_blanks(rows)
    calibrated = exact(noise.calibrated(rows, None), "exact limit")
    noisy = outcomes(calibrated, rows, variables, quadratic)
    valid = all_hold(noise.requirements(rows)) & rows.have_valid_labels()
    return calibrated.rates(rows), replace(
        noisy, label_weights=nan_unless(valid, noisy.label_weights)
    )


def _without_blanks(rows: Rows) -> Rows:
    """A row of no weight may hold anything, so another stands in for one that is not a row."""
    X, y = rows.X, rows.y
    blank = (rows.weights == 0) & ~(jnp.isfinite(X).all(1) & rows.classes.are_codes(y))
    other: Array = rows.weights.argmax()
    filled = rows.with_features(jnp.where(blank[:, None], X[other][None, :], X))
    return filled.with_labels(jnp.where(blank, y[other], y))
