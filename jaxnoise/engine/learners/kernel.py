"""A linear model on random Fourier features, whose products approximate a Gaussian kernel."""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import PyTree, Scalar
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.learners.base import Newton
from jaxnoise.engine.learners.linear import LinearCandidate, LinearLearner
from jaxnoise.engine.metrics import Prediction
from jaxnoise.linear.design import Own, dot
from jaxnoise.linear.schedule import Schedule
from jaxnoise.linear.solvers import Solver, system_for_kernel
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.models.base import Model
from jaxnoise.models.curved import Kernel
from jaxnoise.noise.base import TrueRates


class Mapped(NamedTuple):
    """A linear fit, or a path of them, with the frequencies that made its features."""

    linear: PyTree
    frequencies: Array  # (the rows' features, half of the random ones)


def _on_waves(rows: Batch, frequencies: Array) -> Batch:
    angles = dot(rows.design.features(), frequencies)
    waves = jnp.hstack([jnp.cos(angles), jnp.sin(angles)]) / frequencies.shape[1] ** 0.5
    return rows._replace(design=Own.of(waves), squeeze=1.0)


@pytree
class KernelLearner:
    """Its rows are noisy already, so attribute noise has struck the raw features."""

    linear: LinearLearner
    width: Scalar
    features: int = static()

    @property
    def solver(self) -> Solver:
        return self.linear.solver

    @property
    def model(self) -> Model:
        return self.linear.model

    def informed(self, rates: TrueRates) -> Self:
        return dataclasses.replace(self, linear=self.linear.informed(rates))

    def fit(self, batch: Batch, schedule: Schedule) -> Mapped:
        X, share = batch.design.features(), batch.weights / batch.weights.sum()
        variance = dot(share, (X - dot(share, X)[None, :]) ** 2).sum()
        key = jax.random.wrap_key_data(batch.seed, impl="threefry2x32")
        normal = jax.random.normal(key, (X.shape[1], self.features // 2), jnp.float32)
        spread = jnp.sqrt(2 / jnp.where(variance > 0, variance, 1)) / self.width
        frequencies = (normal * spread).astype(X.dtype)
        return Mapped(self.linear.fit(_on_waves(batch, frequencies), schedule), frequencies)

    def at(self, fits: Mapped, point: Array) -> Mapped:
        return fits._replace(linear=self.linear.at(fits.linear, point))

    def scores(self, fitted: Mapped, rows: Batch) -> Prediction:
        return self.linear.scores(fitted.linear, _on_waves(rows, fitted.frequencies))

    def report(self, fitted: Mapped) -> dict[str, Array]:
        report = self.linear.report(fitted.linear)
        return {name: value for name, value in report.items() if name != "coefficients"}


@dataclass(frozen=True)
class KernelCandidate(LinearCandidate):
    kernel: Kernel

    ignores_padding = in_closed_form = False

    @property
    def code(self) -> PyTree:
        return self.model, self.kernel.features, self.kernel.width

    @property
    def columns(self) -> int:  # type: ignore[override]
        return 2 * self.kernel.features

    @property
    def program(self) -> Hashable:
        return super().program, self.kernel.features

    def uses_pairs(self, newton: Newton) -> bool:
        return False

    def learner(self, newton: Newton) -> KernelLearner:
        """The study's `newton` is for its own table, which this fit never sees."""
        system = system_for_kernel(self.model, self.kernel.features + 1)
        linear = super().learner(lambda _: TrustRegion(system))
        return KernelLearner(linear, float(self.kernel.width), self.kernel.features)
