"""A linear model on random Fourier features, whose products approximate a Gaussian kernel.

The rows' own columns stand beside them. In many dimensions a few hundred waves cannot even make a
straight boundary, and would do worse than the linear model.
"""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.design import OwnTable, dot
from jaxnoise.core.pytree import pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree, Scalar
from jaxnoise.engine.learners.linear import LinearLearner, LinearPredictor
from jaxnoise.engine.scoring import Fitted
from jaxnoise.linear.schedule import Schedule
from jaxnoise.linear.solve import Solutions, Solver, Workload
from jaxnoise.models.architectures import Kernel


class KernelFits(NamedTuple):
    linear: Solutions
    frequencies: Array  # (the rows' features, half of the random ones)
    sd: Array  # the deviation that they were drawn with


def on_random_features(rows: Rows, frequencies: Array, sd: Array) -> Rows:
    angles = dot(rows.X, frequencies)
    waves = jnp.hstack([jnp.cos(angles), jnp.sin(angles)]) / frequencies.shape[1] ** 0.5
    return replace(rows, design=OwnTable.of(jnp.hstack([waves, sd * rows.X])), smallest_scale=1.0)


@pytree
class KernelPredictor(LinearPredictor):
    """A linear fit on random features, which are made after noise has struck the raw ones."""

    width: Scalar
    features: int = static()

    def fit(self, rows: Rows, schedule: Schedule) -> KernelFits:
        X, share = rows.X, rows.weights / rows.weights.sum()
        variance = dot(share, (X - dot(share, X)[None, :]) ** 2).sum()
        key = jax.random.wrap_key_data(rows.seed, impl="threefry2x32")
        normal = jax.random.normal(key, (X.shape[1], self.features // 2), jnp.float32)
        sd = jnp.sqrt(2 / jnp.where(variance > 0, variance, 1)) / self.width
        frequencies, sd = (normal * sd).astype(X.dtype), sd.astype(X.dtype)
        linear = super().fit(on_random_features(rows, frequencies, sd), schedule)
        return KernelFits(linear, frequencies, sd)

    def at(self, fits: KernelFits, point: Array) -> Fitted:  # type: ignore[override]
        linear = super().at(fits.linear, point)
        angles = {"weights": fits.frequencies.T, "bias": jnp.zeros_like(fits.frequencies[0])}
        [last], drawn = linear.layers, (fits.frequencies, fits.sd)
        weights = last["weights"].at[:, self.features :].multiply(fits.sd)
        return linear._replace(
            scores=lambda rows: linear.scores(on_random_features(rows, *drawn)),
            coefficients=None,
            layers=[angles, last | {"weights": weights}],
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelLearner(LinearLearner):
    kernel: Kernel

    @property
    def code(self) -> PyTree:
        return super().code, self.kernel.features, self.kernel.width

    @property
    def program(self) -> Hashable:
        return super().program, self.kernel.features

    @property
    def width(self) -> int:
        return 2 * self.kernel.features

    @property
    def ignores_padding(self) -> bool:
        return False

    def solver(self, work: Workload) -> Solver | None:
        return None

    def predictor(self, work: Workload) -> KernelPredictor:
        own = dataclasses.replace(
            work,
            columns=self.kernel.features + work.columns,
            table="uncorrelated",
            along_beta=False,
        )
        return KernelPredictor(
            **vars(super().predictor(own)),
            width=float(self.kernel.width),
            features=self.kernel.features,
        )
