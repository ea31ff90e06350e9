"""The table of named models."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxnoise._families import FAMILIES
from jaxnoise._names import build
from jaxnoise.models import corrections, custom, margins
from jaxnoise.models.base import Model
from jaxnoise.models.likelihoods import Asymmetric, Symmetric
from jaxnoise.models.one_of import OneOf

_BASELINES: tuple[type[Model], ...] = (
    margins.Hinge,
    margins.SquaredHinge,
    margins.Unhinged,
    margins.Sigmoid,
    margins.GeneralizedCrossEntropy,
    corrections.UnbiasedLogistic,
    corrections.ForwardLogistic,
    corrections.FlipLogistic,
    corrections.CorrectedSquared,
)
_MODELS: dict[str, Callable[..., Model]] = {
    "squared": margins.Squared,
    **{family: functools.partial(Symmetric, family) for family in FAMILIES},
    **{f"asym-{family}": functools.partial(Asymmetric, family) for family in FAMILIES},
    **{model.name: model for model in _BASELINES},
}
NAMES = tuple(_MODELS)
# Losses of one shape learn the same parameters, and have only single numbers as options.
_SHAPES = (
    (
        *("squared", *FAMILIES, "hinge", "squared-hinge", "unhinged", "sigmoid", "gce"),
        *("unbiased-logistic", "forward-logistic"),
    ),
    tuple(f"asym-{family}" for family in FAMILIES),
)


def get(model: Any, **known: Any) -> Model:
    """The model that a name, a function or an object with a `loss` method stands for.

    What a named model is told follows a colon or comes as keywords: `get("gce:q=0.5")`,
    `get("forward-logistic", pos=0.3, neg=0.1)`, `get("corrected-squared", p=[0.1, 0.2])`.
    A function of one argument is a loss of the margin, else `loss(score, y[, params])`.
    """
    if isinstance(model, str):
        return build("model", model, _MODELS, **known)
    if known:
        raise ValueError(f"Only a model given by name takes options, such as {next(iter(known))}.")
    if isinstance(model, Model):
        return model
    if callable(getattr(model, "loss", None)):
        return custom.from_object(model)
    if callable(model):
        required = custom.required_arguments(model)
        if required > 3:
            raise ValueError("A loss takes (margin), (score, y) or (score, y, params).")
        return custom.from_loss(model) if required > 1 else custom.from_margin(model)
    raise ValueError(f"A model is a name, a loss function or has a loss method; got {model!r}.")


def among_its_shape(model: Model) -> Model:
    """A built-in loss as a choice among all those of its shape. Any other stays as it is."""
    for names in _SHAPES:
        if model.name in names and type(model) is type(_MODELS[model.name]()):
            members = tuple(model if name == model.name else _MODELS[name]() for name in names)
            numbers = jax.tree.map(
                lambda option: np.array(math.nan if option is None else option, float).reshape(()),
                members,
                is_leaf=lambda option: option is None,
            )
            return OneOf(numbers, np.int32(names.index(model.name)))
    return model
