"""The rows of the limit: every outcome of a noise, weighted by its chance."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import are_labels
from jaxnoise.core.compiling import compiled
from jaxnoise.models.base import Model
from jaxnoise.models.many_classes import SquaredErrors
from jaxnoise.models.margins import Squared
from jaxnoise.noise.base import Columns, Noise, Training, TrueRates, nan_unless
from jaxnoise.noise.composite import NoiseLike, get
from jaxnoise.noise.law import Variables, check_size


class Outcomes(NamedTuple):
    """Rows, with the labels that each may carry."""

    X: Array  # (rows, features)
    labels: Array  # (outcomes, rows)
    mass: Array  # (outcomes, rows)
    scatter: Array | None = None  # (features, features), where a row is a mean of noisy ones

    @property
    def weights(self) -> Array:
        return self.mass.sum(0)


def outcomes(noise: Noise, rows: Training, variables: Variables, quadratic: bool) -> Outcomes:
    """What a calibrated noise makes of the rows. A `quadratic` loss needs only their centres."""
    flipped = noise.with_flipped_labels(rows)
    if quadratic:
        points, mass, scatter = noise.centres(flipped, variables)
    else:
        points, mass, scatter = noise.distribution(flipped, variables)
        if scatter is not None:
            raise ValueError(
                f"The noise {noise.name} has no finite list of outcomes, so its limit is exact "
                "only for squared loss. For other losses use a sweep."
            )
    each = jnp.arange(noise.classes) if noise.classes else jnp.array([-1, 1])
    labels = jnp.broadcast_to(each[:, None].astype(mass.dtype), mass.T.shape)
    return Outcomes(points, labels, mass.T, scatter)


def averaged(
    model: Model, noise: NoiseLike, rows: Training, names: Iterable[object] | None
) -> tuple[Model, Outcomes]:
    """The model, told the noise's rates, and the rows on which its fit is the limit."""
    noise, (count, features) = get(noise).for_classes(model.classes), rows.X.shape
    if not noise.has_law:
        raise ValueError(
            f"The noise {noise.name} can only be sampled, so it has no exact limit; use a sweep, "
            "or write it with jn.noise.from_probability."
        )
    columns = Columns.of(rows.X, range(features) if names is None else names)
    noise = noise.as_written(_without_blanks(rows, model.classes), columns)
    variables, quadratic = noise.variables(rows.X), isinstance(model, Squared | SquaredErrors)
    if not quadratic:
        check_size(count, features, variables)
    rates, noisy = _averaged(noise.traced(count, features), rows, variables, quadratic)
    return model.informed(rates), noisy


@functools.partial(compiled, static=["variables", "quadratic"])
def _averaged(
    noise: Noise, rows: Training, variables: Variables, quadratic: bool
) -> tuple[TrueRates, Outcomes]:
    rows = _without_blanks(rows, noise.classes)
    placed = noise.calibrated(rows, None)
    noisy = outcomes(placed, rows, variables, quadratic)
    valid = noise.is_valid(rows) & jnp.all(are_labels(rows.y, noise.classes))
    return placed.true_rates(rows), noisy._replace(mass=nan_unless(valid, noisy.mass))


def _without_blanks(rows: Training, classes: int | None) -> Training:
    """A row of no weight may hold anything, so another stands in for one that is not a row."""
    X, y, weights = rows[:3]
    blank = (weights == 0) & ~(jnp.isfinite(X).all(1) & are_labels(y, classes))
    other = weights.argmax()
    return rows._replace(
        X=jnp.where(blank[:, None], X[other][None, :], X), y=jnp.where(blank, y[other], y)
    )
