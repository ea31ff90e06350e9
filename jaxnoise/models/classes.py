"""From a model as it was named or written, to its form for a number of classes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Probe, PyTree
from jaxnoise.models import corrections, many_classes
from jaxnoise.models.auto import AutoLogistic, AutoTransition
from jaxnoise.models.base import Model, Params
from jaxnoise.models.custom import Configured, Custom, Told
from jaxnoise.models.likelihoods import Symmetric
from jaxnoise.models.many_classes import ToldTransition
from jaxnoise.models.margins import Squared
from jaxnoise.models.robust import OfProbabilities
from jaxnoise.models.softmax import ManyClassModel, Softmax

_TOLD: dict[type, type[ToldTransition]] = {
    corrections.ForwardLogistic: many_classes.Forward,
    corrections.UnbiasedLogistic: many_classes.Backward,
}
# By the exact type, since a subclass may have another loss.
_FORMS: dict[type, Callable[..., Model]] = {
    Squared: many_classes.SquaredErrors,
    corrections.FlipLogistic: many_classes.LearnedTransition,
    AutoLogistic: AutoTransition.untold,
}


def for_classes(model: Model, classes: int | None) -> Model:
    """The model for labels 0..classes-1, or with None for labels ±1."""
    if classes is None and isinstance(model, Custom) and _reduces_its_scores(model):
        raise ValueError(
            f"With two classes, the loss {model.name} takes each row's one score and its label, "
            "-1 or +1, and must give a value for each row, not a sum or mean. A loss of a row's K "
            "scores is for three classes or more."
        )
    if model.classes == classes:
        return model
    if isinstance(model, ToldTransition) and (model.classes, classes) == (2, None):
        kind = next(kind for kind, many in _TOLD.items() if type(model) is many)
        return kind(pos=model.transition[1, 0], neg=model.transition[0, 1])
    if model.classes is not None or classes is None:
        raise ValueError(
            f"This {model.name} model is for {model.classes} classes, not {classes or 2}."
        )
    if type(model) is Symmetric and model.family == "logistic":
        return many_classes.CrossEntropy(classes=classes)
    if type(model) in _FORMS:
        return _FORMS[type(model)](classes=classes)
    if isinstance(model, OfProbabilities):
        return many_classes.OfOwnProbability(model, classes=classes)
    if type(model) in _TOLD and model.awaits:
        return _TOLD[type(model)].untold(classes)
    if isinstance(model, Custom) and not isinstance(model, Told) and not model.of_the_margin:
        fields: dict[str, Any] = {"values": {}, **vars(model)}
        return OwnLoss(**fields, classes=classes)
    what = f"The model {model.name}"
    if type(model) in _TOLD or isinstance(model, Told):
        what += " with pos and neg"
    elif isinstance(model, Custom):
        what = f"The loss {model.name} takes a margin, not (scores, label), and so"
    raise ValueError(
        f"{what} is for two classes, and there are {classes}: choose another model, or name one "
        "class with `positive=`."
    )


def _reduces_its_scores(model: Custom) -> bool:
    """As a loss for K classes does. Given two, it could take the rows for classes unnoticed."""
    if model.classes or model.of_the_margin:
        return False

    def of_row() -> Array:
        return model._source.loss(jnp.ones(3), jnp.int32(1), dict(model.start), **model._keywords)

    try:
        return jax.eval_shape(of_row).shape == ()
    except Exception:  # a loss for two classes need not take these shapes
        return False


@pytree
class OwnLoss(ManyClassModel, Configured):
    """A user's loss of one row's scores, (K,), and its label, an integer."""

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        def of_row(scores: Array, label: Array) -> Array:
            return self._source.loss(scores, label, params or dict(self.start), **self._keywords)

        losses = jax.vmap(of_row, (1, 0))(at.scores, y.astype(jnp.int32))
        if losses.shape != y.shape:
            raise ValueError(
                f"With {self.classes} classes, the loss {self.name} takes one row's scores and its "
                f"label, and must give one number, not shape {losses.shape[1:]}. If it is for two "
                "classes, name one with `positive=`."
            )
        return losses.astype(at.scores.dtype)

    def ignores_shifts(self) -> Array:
        """Found by trying: a loss that holds the scores' level does so at some scale."""
        shifts = jnp.array([0, 0.7, -0.7, 5, -5, 40, -40])
        scores = jnp.sin(jnp.arange(self.classes))[:, None] + shifts[None, :]
        losses = self.loss(scores, jnp.zeros_like(shifts))
        return jnp.all(jnp.abs(losses - losses[0]) <= 1e-4 * jnp.abs(losses[0]))

    @property
    def _probe(self) -> Probe:
        return functools.partial(_probe, self.name, self.start, tuple(self._keywords), self.classes)


def _probe(
    name: str,
    start: tuple[tuple[str, float], ...],
    keywords: tuple[str, ...],
    classes: int,
    function: PyTree,
) -> PyTree:
    """The loss and its derivatives, which a `custom_jvp` rule can change on their own."""
    scores, rows = jnp.ones((classes, 6)), jnp.ones(6)
    model = OwnLoss(function, name, start, values=dict.fromkeys(keywords, rows[0]), classes=classes)
    return model.loss(scores, rows), model.bend(Softmax.of(scores), rows, None)
