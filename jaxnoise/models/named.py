"""The table of named models."""

import functools
import math
from collections.abc import Callable, Collection
from typing import Any

import jax
import numpy as np

from jaxnoise.core.checks import check_transition
from jaxnoise.core.flip_curves import FAMILIES
from jaxnoise.core.names import parse_spec, unknown
from jaxnoise.models import corrections, custom, margins, robust
from jaxnoise.models.auto import AutoLogistic
from jaxnoise.models.base import Model, ModelLike
from jaxnoise.models.classes import for_classes
from jaxnoise.models.likelihoods import Asymmetric, Symmetric
from jaxnoise.models.one_of import OneOf
from jaxnoise.models.wrappers import Unbiased, Weighted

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
    margins.Ramp,
    margins.Savage,
    margins.BarrierHinge,
)
_ROBUST = (robust.SymmetricCrossEntropy, robust.NormalizedCrossEntropy, robust.AsymmetricGce)
_MODELS: dict[str, Callable[..., Model]] = {
    "squared": margins.Squared,
    **{family: functools.partial(Symmetric, family) for family in FAMILIES},
    **{f"asym-{family}": functools.partial(Asymmetric, family) for family in FAMILIES},
    **{model.name: model for model in _BASELINES},
    "weighted-logistic": lambda: Weighted(Symmetric("logistic")),
    **{model.name: model for model in (*_ROBUST, AutoLogistic)},
}
NAMES = tuple(_MODELS)
CURVED = ("mlp", "rbf")
WRAPPERS = {wrapper.prefix: wrapper for wrapper in (Unbiased, Weighted)}
# Losses of one shape learn the same parameters, and have only single numbers as options.
_SHAPES = (
    (
        *("squared", *FAMILIES, "hinge", "squared-hinge", "unhinged", "sigmoid", "gce"),
        *("unbiased-logistic", "forward-logistic", "weighted-logistic"),
        *("ramp", "savage", "barrier-hinge"),
    ),
    tuple(f"asym-{family}" for family in FAMILIES),
    tuple(model.name for model in _ROBUST),
)
_MANY_CLASS_SHAPE = (
    *("logistic", "squared", "sigmoid", "gce", "sce", "nce-rce", "agce"),
    *("forward-logistic", "unbiased-logistic"),
)


def get(model: ModelLike, **known: Any) -> Model:
    """The model that a name, a function or an object with a `loss` method stands for.

    A model's options follow a colon or come as keywords: `get("gce:q=0.5")`,
    `get("forward-logistic", pos=0.3, neg=0.1)`, `get("corrected-squared", p=[0.1, 0.2])`.
    A function of one argument is a loss of the margin, else `loss(score, y[, params])`.
    For K classes, the two corrections take `transition=T`, and a function (scores, label).
    `unbiased-` or `weighted-` may come before the name of any plain loss.
    """
    if is_curved(model):
        raise ValueError(
            f"{getattr(model, 'name', model)} is not a linear model. It works in sweep and "
            "compare, and a network in jn.train."
        )
    if isinstance(model, str):
        name, written = parse_spec(model)
        model, known = _named(name), written | known
    model = _as_model(model)
    if "transition" in known and model.corrects_labels and model.classes is None:
        check_transition(known["transition"])
        model = for_classes(model, len(known["transition"]))
    for option in known.keys() - model.options.keys() if known else ():
        raise unknown(f"option of {model.name}", option, model.options)
    return model.with_options(**known) if known else model


def is_curved(model: object) -> bool:
    if isinstance(model, str):
        return model.partition(":")[0].strip().lower() in CURVED
    return isinstance(getattr(model, "loss", None), Model)


def unbiased(loss: ModelLike, **known: Any) -> Model:
    """Any loss, changed so that its mean over flips at rates `pos` and `neg` is the clean loss."""
    return get(Unbiased(get(loss)), **known)


def weighted(loss: ModelLike, **known: Any) -> Model:
    """Any loss, with the classes weighted against label flips at `pos` and `neg`."""
    return get(Weighted(get(loss)), **known)


def _named(name: str) -> Model:
    if name in _MODELS:
        return _MODELS[name]()
    for prefix in filter(name.startswith, WRAPPERS):
        return WRAPPERS[prefix](_named(name.removeprefix(prefix)))
    raise unknown("model", name, [*_MODELS, *CURVED])


def _as_model(model: Any) -> Model:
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


def _kinds(model: Model) -> tuple[type, type]:
    return type(model), type(getattr(model, "wrapped", None))


def among(model: Model, asked: Collection[str]) -> Model:
    """A built-in loss as a choice among those of its shape that a study has `asked` for.

    They then share one compiled program. Any other loss stays as it is.
    """
    shapes = _SHAPES if model.classes is None else (_MANY_CLASS_SHAPE,)
    names = next((names for names in shapes if model.name in names), None)
    if names is None or _kinds(model) != _kinds(_default(model.name, model.classes)):
        return model
    names = tuple(name for name in names if name in asked or name == model.name)
    members = [model if name == model.name else _default(name, model.classes) for name in names]
    numbers = jax.tree.map(
        lambda option: np.array(math.nan if option is None else option, float).squeeze(),
        tuple(members),
        is_leaf=lambda option: option is None and model.classes is None,
    )
    return OneOf(numbers, np.int32(names.index(model.name)))


def _default(name: str, classes: int | None) -> Model:
    return for_classes(_MODELS[name](), classes)
