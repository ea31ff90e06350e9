"""What follows from a loss alone, whether a line, a kernel or a network gives its scores."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.types import PyTree
from jaxnoise.engine.batch import Batch
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.lanes import LANES, lanewise
from jaxnoise.engine.learners.base import Fitting, Newton
from jaxnoise.engine.metrics import Prediction
from jaxnoise.linear import pilot
from jaxnoise.models.base import Model, Params
from jaxnoise.models.named import among
from jaxnoise.models.softmax import Softmax, of_label
from jaxnoise.noise.base import TrueRates


@dataclass(frozen=True)
class OfALoss:
    """A candidate, but for how it is fitted."""

    name: str
    model: Model
    fitting: Fitting
    # The names of the losses that the study fits in the same way.
    fellows: frozenset[str] = dataclasses.field(default=frozenset(), kw_only=True)

    axes: ClassVar[tuple[str, ...]] = PENALTIES

    @functools.cached_property
    def penalties(self) -> np.ndarray:
        betas = self.fitting.beta if self.model.has_prior else (math.nan,)
        return np.array([(alpha, beta) for alpha in self.fitting.alpha for beta in betas])

    @property
    def grid(self) -> np.ndarray:
        return self.penalties

    @functools.cached_property
    def shared_loss(self) -> Model:
        """Its loss as compiled code takes it. Least squares has a solver of its own."""
        return among(self.model, () if self.model.quadratic else self.fellows - {"squared"})

    @property
    def code(self) -> PyTree:
        return self.model

    @property
    def corrects_labels(self) -> bool:
        return self.model.corrects_labels

    @property
    def gives_probabilities(self) -> bool:
        return self.model.gives_probabilities

    @property
    def ignores_padding(self) -> bool:
        return False

    @property
    def in_closed_form(self) -> bool:
        return False

    def uses_pairs(self, newton: Newton) -> bool:
        return False

    def with_its_rates(self, split: Split) -> Split:
        """A model that estimates the flip rates is told its estimate, and not the true ones."""
        if not self.model.estimates_rates:
            return split
        return split._replace(told=_estimated_rates(self.model.classes, split.train))

    def in_precision(self, precision: str) -> Self:
        fitting = dataclasses.replace(self.fitting, precision=precision)
        return dataclasses.replace(self, fitting=fitting)

    def awaited_rates(self, told: frozenset[str]) -> str | None:
        if self.model.awaits in (None, *told):
            return None
        return f"it corrects for flips of {self.model.awaits}, and the noise has none"


@functools.partial(lanewise, static=["classes"])
def _estimated_rates(classes: int | None, train: Batch) -> TrueRates:
    return pilot.estimate(train.design, train.labels, train.mass, classes, LANES).rates(classes)


def predicted(model: Model, scores: Array, y: Array, params: Params) -> Prediction:
    """A score of exactly 0 predicts +1, and a tie between classes the first."""
    if model.classes:
        return _over_classes(model, scores, y)

    def log_probability(model: Model) -> Array:
        if not model.gives_probabilities:
            return jnp.full_like(scores, jnp.nan)
        return model.log_probability(scores, y, params).astype(scores.dtype)

    return Prediction(scores, scores >= 0, model.select(log_probability))


def _over_classes(model: Model, scores: Array, y: Array) -> Prediction:
    """As in scikit-learn, no probability counts as below ε."""
    log_p = Softmax.of(scores).log_p
    probable = model.select(lambda model: jnp.asarray(model.gives_probabilities))
    own = jnp.maximum(of_label(log_p, y), math.log(np.finfo(float).eps))
    # Where only the differences between a row's scores were fitted, only they can rank it.
    ranking = jnp.where(model.ignores_shifts(), log_p, scores)
    return Prediction(ranking, scores.argmax(0), jnp.where(probable, own, jnp.nan))


def reported(
    params: dict[str, Array], objective: Array, status: Array, steps: Array
) -> dict[str, Array]:
    """A fit's single numbers, as a table names them."""
    params = dict(params)
    lam = params.pop("lam", jnp.ones_like(objective))
    if params.get("transition", objective).ndim:
        params["flip_rate"] = 1 - jnp.diagonal(params.pop("transition")).mean()
    learned = {f"param_{name}": value for name, value in params.items()}
    return {"lam": lam, **learned, "objective": objective, "status": status, "steps": steps}
