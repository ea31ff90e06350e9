"""Pickles of format 3: a call of `restore` with the name of a kind, and its plain state.

A state holds numbers, text, arrays, the user's own objects, and other such calls. So classes may
move and change. Where a kind's state must change, `restore` upgrades the older format first.
"""

import dataclasses
import pkgutil
from typing import Any

FORMAT = 3

# Kinds whose state is their fields, and where each class is now. The other noises are such kinds
# too, under their registry's names. Losses and users' functions have the states that
# `_state_of_loss` and `_state_of_function` give.
RECORDS = {
    "fit": "linear.fitted:Fit",
    "trained": "networks.train:Trained",
    "mlp": "models.architectures:Mlp",
    "network": "models.architectures:Network",
    "kernel": "models.architectures:Kernel",
    "perceptron": "models.architectures:Perceptron",
    "user's layers": "models.architectures:UserLayers",
    "dataset": "data.dataset:Dataset",
    "codebook": "data.codebook:Codebook",
    "column": "data.codebook:Column",
    "classes": "data.labels:Classes",
    "table model": "deploy.model:TableModel",
    "dense score": "deploy.scores:DenseScore",
    "population": "exact.population:Population",
    "sample": "exact.population:Sample",
    "verdict": "exact.verdicts.verdict:Verdict",
    "witness": "exact.verdicts.verdict:Witness",
    "search": "exact.verdicts.search:Search",
    "cell": "studies.sweep.inspection:Cell",
    "no noise": "noise.labels:NoNoise",
    "boundary": "noise.boundary:Boundary",
    "combined": "noise.combined:Combined",
    "noise from a function": "noise.user_noise:FromFunction",
    "noise from chances": "noise.user_noise:FromProbability",
}
_KINDS = {f"jaxnoise.{home}": kind for kind, home in RECORDS.items()}


def stored(thing: Any) -> tuple[str, dict[str, Any]] | None:
    """Its kind and its plain state, or None for what users are never given."""
    cls = type(thing)
    if kind := _KINDS.get(f"{cls.__module__}:{cls.__qualname__}"):
        return kind, _fields(thing)
    if cls.__module__.startswith("jaxnoise.data."):  # which must not wait for JAX to load
        return None
    from jaxnoise.core.user_function import UserFunction
    from jaxnoise.models.loss import Loss
    from jaxnoise.models.one_of import OneOf
    from jaxnoise.noise.named import NOISES

    if cls in NOISES.values():
        return thing.name, _fields(thing)
    if isinstance(thing, UserFunction):
        return "function", _state_of_function(thing)
    is_ours = cls.__module__.startswith("jaxnoise.")
    if is_ours and isinstance(thing, Loss) and not isinstance(thing, OneOf):
        return "loss", _state_of_loss(thing)
    return None


def _fields(thing: Any) -> dict[str, Any]:
    return {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}


def _class_of(kind: str) -> Any:
    if kind in RECORDS:
        return pkgutil.resolve_name(f"jaxnoise.{RECORDS[kind]}")
    return pkgutil.resolve_name("jaxnoise.noise.named:NOISES")[kind]


def reduced(thing: object) -> Any:
    found = stored(thing)
    return object.__reduce_ex__(thing, 4) if found is None else (restore, (FORMAT, *found))


def restore(format_: int, kind: str, state: dict[str, Any]) -> Any:
    """Every pickle names this function, so it never moves."""
    if format_ > FORMAT:
        raise ValueError(f"This pickle has format {format_}, which needs a later jaxnoise.")
    if kind in ("loss", "function"):
        return (_loss if kind == "loss" else _function)(**state)
    # Without the constructor's checks, which a batch from `vmap` would not pass.
    thing = object.__new__(_class_of(kind))
    vars(thing).update(state)
    return thing


def _state_of_function(function: Any) -> dict[str, Any]:
    return {name: getattr(function, name) for name in ("given", "arguments", "method", "options")}


def _function(given: object, arguments: int, method: str = "", options: Any = ()) -> Any:
    from jaxnoise.core.pytree import replace
    from jaxnoise.core.user_function import UserFunction

    return replace(UserFunction.of(given, arguments, method), options=dict(options))


def _state_of_loss(loss: Any) -> dict[str, Any]:
    from jaxnoise.models.correction import Stated, source_of
    from jaxnoise.models.user_loss import OfTwoScores, UserLoss

    state: dict[str, Any] = {"name": loss.name}
    if loss.classes.score_shape or isinstance(loss, OfTwoScores):
        state["classes"] = loss.classes.count if loss.classes.score_shape else None
    if hasattr(loss, "plain"):
        state |= {"name": loss.prefix, "plain": loss.plain}
    elif isinstance(loss, UserLoss):
        facts = {"params": loss.parameters.first, "convex": loss.convex, "smooth": loss.smooth}
        state["own"] = {"function": loss.function, **facts}
    elif source_of(loss) is None:
        state["options"] = loss.options
    if isinstance(source := source_of(loss), Stated):
        state["rates"] = dict(vars(source))
    return state


def _loss(name: str, **state: Any) -> Any:
    from jaxnoise.core.labels import Labels
    from jaxnoise.core.pytree import replace
    from jaxnoise.models.correction import Stated
    from jaxnoise.models.named import LOSSES, PREFIXES
    from jaxnoise.models.user_loss import user_loss

    loss: Any
    if "plain" in state:
        loss = PREFIXES[name](state["plain"])
    elif "own" in state:
        loss = user_loss(name=name, **state["own"])
    else:
        loss = LOSSES[name]().with_options(**state.get("options", {}))
    if "classes" in state:
        loss = loss.for_classes(Labels.of(state["classes"]))
    return replace(loss, source=Stated(**state["rates"])) if "rates" in state else loss
