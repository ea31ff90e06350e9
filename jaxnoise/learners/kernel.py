"""A linear model on random Fourier features, whose products approximate a Gaussian kernel."""

import dataclasses
import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise._pytree import pytree, static
from jaxnoise._types import PyTree, Scalar
from jaxnoise.batches.batch import Batch
from jaxnoise.batches.corruption import Corruption, Lane
from jaxnoise.batches.metrics import Prediction
from jaxnoise.learners import batched
from jaxnoise.learners.base import Newton, Outcome, Request, Runner
from jaxnoise.learners.linear import LinearCandidate, LinearLearner
from jaxnoise.learners.of_a_loss import OfALoss
from jaxnoise.linear.design import Own, dot
from jaxnoise.linear.solvers import system_for_kernel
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

    uses_pairs = False

    @property
    def model(self) -> Model:
        return self.linear.model

    def informed(self, rates: TrueRates) -> Self:
        return dataclasses.replace(self, linear=self.linear.informed(rates))

    def believed(self, told: TrueRates) -> TrueRates:
        return self.linear.believed(told)

    def fit(self, batch: Batch) -> Mapped:
        X, share = batch.design.features(), batch.weights / batch.weights.sum()
        variance = dot(share, (X - dot(share, X)[None, :]) ** 2).sum()
        key = jax.random.wrap_key_data(batch.seed, impl="threefry2x32")
        normal = jax.random.normal(key, (X.shape[1], self.features // 2), jnp.float32)
        spread = jnp.sqrt(2 / jnp.where(variance > 0, variance, 1)) / self.width
        frequencies = (normal * spread).astype(X.dtype)
        return Mapped(self.linear.fit(_on_waves(batch, frequencies)), frequencies)

    def onward(self, path: Mapped) -> Mapped:
        return path

    def at(self, path: Mapped, point: Array) -> Mapped:
        return path._replace(linear=self.linear.at(path.linear, point))

    def scores(self, fitted: Mapped, rows: Batch) -> Prediction:
        return self.linear.scores(fitted.linear, _on_waves(rows, fitted.frequencies))

    def report(self, fitted: Mapped) -> dict[str, Array]:
        report = self.linear.report(fitted.linear)
        return {name: value for name, value in report.items() if name != "coefficients"}

    def run(self, corruption: Corruption, lanes: Lane, request: Request) -> Outcome:
        linear = self.linear
        return batched.run(self, linear.solver.system.sums, linear.grid, corruption, lanes, request)


@dataclass(frozen=True)
class KernelCandidate(OfALoss):
    kernel: Kernel

    @functools.cached_property
    def _linear(self) -> LinearCandidate:
        return LinearCandidate(self.name, self.model, self.fitting)

    @property
    def code(self) -> PyTree:
        return self.model, self.kernel.features, self.kernel.width

    @property
    def columns(self) -> int:
        return 2 * self.kernel.features

    @property
    def program(self) -> Hashable:
        return self._linear.program, self.kernel.features

    def tolerates_float32(self, rows: int) -> bool:
        return self._linear.tolerates_float32(rows)

    def learner(self, newton: Newton, points: slice = slice(None)) -> Runner:
        """The study's `newton` is for its own table, which this fit never sees."""
        system = system_for_kernel(self.model, self.kernel.features + 1)
        linear = self._linear.learner(lambda _: TrustRegion(system), points)
        return KernelLearner(linear, float(self.kernel.width), self.kernel.features)
