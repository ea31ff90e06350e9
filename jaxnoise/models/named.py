"""The registry of named losses."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnoise.core.checks import check, check_single
from jaxnoise.core.flip_curves import FAMILIES
from jaxnoise.core.labels import BINARY
from jaxnoise.core.names import canonical, parse_spec, unknown
from jaxnoise.core.user_function import required_arguments
from jaxnoise.models import margins, robust, user_loss
from jaxnoise.models.corrected_losses import (
    Backward,
    CorrectedSquared,
    Denoised,
    Forward,
    Unbiased,
    Weighted,
)
from jaxnoise.models.correction import Correction, Estimated, LearnedFlips, Stated, source_of
from jaxnoise.models.likelihoods import Asymmetric, Symmetric
from jaxnoise.models.loss import Loss, ModelLike

LOSSES: dict[str, Callable[[], Loss]] = {
    "squared": margins.Squared,
    **{family: functools.partial(Symmetric, family) for family in FAMILIES},
    **{f"asym-{family}": functools.partial(Asymmetric, family) for family in FAMILIES},
    "hinge": margins.Hinge,
    "squared-hinge": margins.SquaredHinge,
    "unhinged": margins.Unhinged,
    "sigmoid": margins.Sigmoid,
    "gce": margins.GeneralizedCrossEntropy,
    "unbiased-logistic": Backward,
    "forward-logistic": Forward,
    "flip-logistic": lambda: Forward(LearnedFlips()),
    "corrected-squared": CorrectedSquared,
    "ramp": margins.Ramp,
    "savage": margins.Savage,
    "barrier-hinge": margins.BarrierHinge,
    "weighted-logistic": lambda: Weighted(Symmetric("logistic")),
    "sce": robust.SymmetricCrossEntropy,
    "nce-rce": robust.NormalizedCrossEntropy,
    "agce": robust.AsymmetricGce,
    "auto-logistic": lambda: Forward(Estimated(np.eye(2), BINARY)),
}
NAMES = tuple(LOSSES)
# Corrections that go before the name of any plain loss.
PREFIXES: dict[str, Callable[[Loss], Loss]] = {
    correction.prefix: correction for correction in (Unbiased, Weighted, Denoised)
}
CHECKED = "checked-logistic"
ARCHITECTURES = ("mlp", "rbf", CHECKED)
_LISTS = ("p", "transition")  # the options that are not single numbers


def get(model: ModelLike, **known: Any) -> Loss:
    """The model that a name, a function or an object with a `loss` method stands for.

    A model's options follow a colon or come as keywords: `get("gce:q=0.5")`,
    `get("forward-logistic", pos=0.3, neg=0.1)`, `get("corrected-squared", p=[0.1, 0.2])`.
    A function of one argument is a loss of the margin, else `loss(score, y[, params])`.
    For K classes, the two corrections take `transition=T`, and a function (scores, label).
    `unbiased-` or `weighted-` may come before the name of any plain loss, and `denoised-`
    before that of any loss.
    """
    if isinstance(model, str) and _bare_name(model) == CHECKED:
        raise ValueError(
            f"{CHECKED} learns from checked rows. It works in a sweep with `checked`, and in "
            "NoiseClassifier with `clean_label`."
        )
    if is_architecture(model):
        raise ValueError(
            f"{getattr(model, 'name', model)} is not a linear model. It works in sweep and "
            "compare, and a network in jn.train."
        )
    if isinstance(model, str):
        name, written = parse_spec(model)
        model, known = _named(name), written | known
    loss = _as_loss(model)
    if not known:
        return loss
    accepted = [
        *loss.options,
        *["transition"] * isinstance(source_of(without_denoising(loss)), Stated),
    ]
    for option in known.keys() - set(accepted):
        raise unknown(f"option of {loss.name}", option, dict.fromkeys(accepted))
    check_single(**{key: value for key, value in known.items() if key not in _LISTS})
    loss = loss.with_options(**known)
    check(loss.requirements())
    check([loss.undoable()] if isinstance(loss, Correction) else [])
    return loss


def is_architecture(model: object) -> bool:
    """Whether it is, or names, more than a loss, such as a network or a kernel."""
    if isinstance(model, str):
        return _bare_name(model).removeprefix(Denoised.prefix) in ARCHITECTURES
    return isinstance(getattr(model, "loss", None), Loss)


def _bare_name(model: str) -> str:
    return canonical(model.partition(":")[0])


def without_denoising(loss: Loss) -> Loss:
    return loss.plain if isinstance(loss, Denoised) else loss


def unbiased(loss: ModelLike, **known: Any) -> Loss:
    """Any loss, changed so that its mean over flips at rates `pos` and `neg` is the clean loss."""
    return get(Unbiased(get(loss)), **known)


def weighted(loss: ModelLike, **known: Any) -> Loss:
    """Any loss, with the classes weighted against label flips at `pos` and `neg`."""
    return get(Weighted(get(loss)), **known)


def _named(name: str) -> Loss:
    if name in LOSSES:
        return LOSSES[name]()
    for prefix in filter(name.startswith, PREFIXES):
        return PREFIXES[prefix](_named(name.removeprefix(prefix)))
    raise unknown("model", name, [*LOSSES, *ARCHITECTURES])


def _as_loss(model: Any) -> Loss:
    if isinstance(model, Loss):
        return model
    if callable(getattr(model, "loss", None)):
        return user_loss.from_object(model)
    if callable(model):
        required = required_arguments(model)
        if required > 3:
            raise ValueError("A loss takes (margin), (score, y) or (score, y, params).")
        return user_loss.from_loss(model) if required > 1 else user_loss.from_margin(model)
    raise ValueError(f"A model is a name, a loss function or has a loss method; got {model!r}.")
