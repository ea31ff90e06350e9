"""The objects of releases 0.1 and 0.2, which pickles and records of formats 1 and 2 know by class.

A pickle names the class of each object, and holds its fields. A record knows an object by a digest
of the same. So the first half here turns old objects into today's, and the second does the reverse.
"""

import dataclasses
import functools
import pkgutil
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

from jaxnoise.migrations.pickles import FORMAT, restore, stored

State = dict[str, Any]

# Modules whose classes have only moved, with any that were renamed.
_MOVED: dict[str, tuple[str, dict[str, str]]] = {
    "data.coding": ("data.codebook", {"Coding": "Codebook"}),
    "data.synthetic": ("data.named.synthetic", {}),
    "exact.search": ("exact.verdicts.search", {}),
    "exact.verdict": ("exact.verdicts.verdict", {}),
    "solver": ("linear", {}),
    "solver.status": ("linear.status", {}),
    "solver.result": ("linear.fitted", {}),
    "linear.result": ("linear.fitted", {"ManyClassFit": "Fit"}),
    "models.curved": ("models.architectures", {}),
}
_RENAMED_FIELDS = {"_coding": "_codebook", "mass": "weights"}
# What a class has gained since release 0.1, with the value for a pickle that lacks it.
_ADDED_FIELDS: dict[str, State] = {
    "Dataset": {
        "group_ids": None,
        "leaks": (),
        "grouping": (),
        "_group_names": (),
        "_groups_are_found": False,
        "_many_classes": (),
        "_unchecked": None,
    },
    "Codebook": {"group": None, "clean_label": None},
    "Cell": {"test_weights": None, "checked": None},
    "NoiseClassifier": {"noise": None, "test_noise": None, "detect_codes": True},
}


def upgraded_fields(cls: type, state: State) -> State:
    """Of an object whose class is still where it was."""
    upgraded: State = {}
    for base in cls.__mro__:
        upgraded |= _ADDED_FIELDS.get(base.__name__, {})
    return upgraded | {_RENAMED_FIELDS.get(name, name): value for name, value in state.items()}


def upgraded_classifier(cls: type, state: State) -> State:
    """One that was fitted also has what its fit learned of denoising."""
    return ({"denoising_": None} if "coef_" in state else {}) | upgraded_fields(cls, state)


@dataclasses.dataclass
class _Function:
    """A user's function, until the loss that holds it takes it apart."""

    call: Callable[..., Any]
    arguments: int


def _function(given: Any, arguments: int, method: str = "", options: Any = ()) -> Any:
    """`jax.tree_util.Partial` held a noise's options as its keywords."""
    if (
        type(given).__name__ == "Partial"
        and isinstance(given, functools.partial)
        and not given.args
    ):
        options, given = given.keywords, given.func
    state = {"given": given, "arguments": arguments, "method": method, "options": options}
    return restore(FORMAT, "function", state)


def _loss(name: str, old: State, **state: Any) -> Any:
    """With any rates that the old one had."""
    if "classes" in old:
        state["classes"] = old["classes"]
    loss = restore(FORMAT, "loss", {"name": name, **state})
    if loss.name == "auto-logistic":  # whose estimate is among its fit's `params`
        return loss
    import numpy as np

    if np.any(old.get("given", False)):
        state = stored(loss)[1]  # type: ignore[index]
        given = np.ones(np.shape(old["transition"])[:-1], bool)
        rates = {"transition": old["transition"], "inverse": old["inverse"], "given": given}
        return restore(FORMAT, "loss", state | {"rates": rates | {"names": ()}})
    if old.get("pos") is None and old.get("neg") is None:
        return loss
    return _with_flip_rates(loss, old["pos"], old["neg"])


def _with_flip_rates(loss: Any, pos: Any, neg: Any) -> Any:
    """The rates may have the batch axes of a `vmap`."""
    import numpy as np

    up, down = np.broadcast_arrays(*(np.asarray(0.0 if r is None else r) for r in (neg, pos)))
    matrix = np.stack([np.stack([1 - up, up], -1), np.stack([down, 1 - down], -1)], -2)
    given = np.broadcast_to([neg is not None, pos is not None], matrix.shape[:-1])
    rates = {"transition": matrix, "inverse": np.linalg.pinv(matrix), "given": given}
    return restore(FORMAT, "loss", stored(loss)[1] | {"rates": rates})  # type: ignore[index]


def _named(name: str) -> Callable[[State], Any]:
    return functools.partial(_loss, name)


def _user_loss(old: State) -> Any:
    held, options = old["function"], old.get("values", {})
    if isinstance(held, _Function):
        function = _function(held.call, held.arguments, options=options)
    else:
        function = _function(held, 3, "loss", options)
    facts = {"params": dict(old["start"]), "convex": old["convex"], "smooth": old["smooth"]}
    return _loss(old["name"], old, own={"function": function, **facts})


def _user_noise(kind: str, arguments: int, old: State) -> Any:
    fields = {"function": _function(old["function"], arguments), "name": old["name"]}
    return restore(FORMAT, kind, fields | {"rate": old["rate"]})


def _user_layers(old: State) -> Any:
    return pkgutil.resolve_name("jaxnoise.models.architectures:UserLayers").of(
        old["start"], old["apply"]
    )


# Classes that are gone, and what makes today's object from the old one's fields.
_CHANGED: dict[str, Callable[[State], Any]] = {
    "models.corrections:ForwardLogistic": _named("forward-logistic"),
    "models.corrections:UnbiasedLogistic": _named("unbiased-logistic"),
    "models.corrections:FlipLogistic": _named("flip-logistic"),
    "models.corrections:CorrectedSquared": lambda old: _loss("corrected-squared", {}, options=old),
    "models.auto:AutoLogistic": _named("auto-logistic"),
    "models.auto:AutoTransition": _named("auto-logistic"),
    "models.wrappers:Unbiased": lambda old: _loss("unbiased-", old, plain=old["wrapped"]),
    "models.wrappers:Weighted": lambda old: _loss("weighted-", old, plain=old["wrapped"]),
    "models.many_classes:CrossEntropy": _named("logistic"),
    "models.many_classes:SquaredErrors": _named("squared"),
    "models.many_classes:Forward": _named("forward-logistic"),
    "models.many_classes:Backward": _named("unbiased-logistic"),
    "models.many_classes:LearnedTransition": _named("flip-logistic"),
    "models.many_classes:OfOwnProbability": lambda old: _loss(
        old["two_class"].name, old, options=old["two_class"].options
    ),
    "models.custom:_Function": lambda old: _Function(**old),
    "models.custom:Custom": _user_loss,
    "models.custom:Configured": _user_loss,
    "models.custom:Told": _user_loss,
    "models.classes:OwnLoss": _user_loss,
    "models.curved:OwnLayers": _user_layers,
    "noise.composite:Custom": functools.partial(_user_noise, "noise from a function", 4),
    "noise.composite:_HeldCustom": functools.partial(_user_noise, "noise from a function", 4),
    "noise.probability:FromProbability": functools.partial(_user_noise, "noise from chances", 3),
    "noise.composite:Combined": lambda old: old["labels"] + old["attributes"],
}


class _StandIn:
    """Unpickling makes one of these, which becomes today's object once it has its fields."""

    upgrade: Callable[[State], Any]

    def __new__(cls) -> Any:
        # An object without fields is never given a state.
        return cls.upgrade({}) if cls.__name__ == "FlipLogistic" else super().__new__(cls)

    def __setstate__(self, state: State) -> None:
        today = type(self).upgrade(state)
        vars(self).update(vars(today))
        self.__class__ = type(today)


def _old_class(module: str, name: str) -> object:
    if name.startswith("__"):  # tools that walk `sys.modules` must not import anything
        raise AttributeError(name)
    if upgrade := _CHANGED.get(f"{module}:{name}"):
        return type(name, (_StandIn,), {"upgrade": staticmethod(upgrade)})
    if module not in _MOVED:
        raise AttributeError(name)
    home, renamed = _MOVED[module]
    return pkgutil.resolve_name(f"jaxnoise.{home}:{renamed.get(name, name)}")


def answer_to_old_names() -> None:
    """Give each module that is gone a stand-in, which imports nothing until it is asked."""
    for module in {*_MOVED, *(home.partition(":")[0] for home in _CHANGED)}:
        stand_in = sys.modules[f"jaxnoise.{module}"] = types.ModuleType(f"jaxnoise.{module}")
        vars(stand_in)["__getattr__"] = functools.partial(_old_class, module)


# From today's objects to those that a release would have recorded.


def released_settings(settings: Mapping[str, object]) -> dict[str, object]:
    return {
        key: as_released(one) if key in ("models", "noise") else one
        for key, one in settings.items()
    }


def as_released(thing: Any) -> Any:
    """A study's setting, with each of our objects in it as a release would have built it."""
    if isinstance(thing, dict):
        return {name: as_released(one) for name, one in thing.items()}
    if type(thing) in (list, tuple):
        return type(thing)(map(as_released, thing))
    if not type(thing).__module__.startswith("jaxnoise.") or (found := stored(thing)) is None:
        return thing
    kind, state = found
    if kind == "loss":
        return _released_loss(thing, state)
    if kind == "user's layers":
        functions = {"start": thing.initialiser.given, "apply": thing.function.given}
        return _old("models.curved:OwnLayers", **functions)
    if kind in ("mlp", "network", "kernel"):
        return _old(f"models.curved:{type(thing).__name__}", **as_released(state))
    if kind == "noise from a function":
        return _old(
            "noise.composite:Custom",
            function=thing.function.given,
            name=thing.name,
            rate=thing.rate,
        )
    if kind == "noise from chances":
        function = pkgutil.resolve_name("jax.tree_util:Partial")(thing.function.given)
        fields = {"name": thing.name, "rate": thing.rate, "rowwise": False, "columns": 2}
        return _old("noise.probability:FromProbability", function=function, **fields)
    if kind == "combined" and any(hasattr(part, "function") for part in thing.parts):
        parts = [_same_class(part, as_released(part)) for part in thing.parts]
        return _old("noise.composite:Combined", labels=parts[0], attributes=parts[-1])
    is_text = hasattr(thing, "spec") and getattr(thing, "labels", None) is None
    return thing if is_text else _same_class(thing, thing)


def question_as_released(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    """That of a verdict or a surface, whose ledger knew a noise by its fields and not its text."""
    return tuple(
        _same_class(part, as_released(part)) if hasattr(part, "spec") else as_released(part)
        for part in parts
    )


def _released_loss(loss: Any, state: State) -> Any:
    import numpy as np

    rates = {
        key: loss.options[key] for key in ("pos", "neg") if "rates" in state and key in loss.options
    }
    rates = {key: rate and float(rate) for key, rate in rates.items()}
    if "plain" in state:
        return _old(
            f"models.wrappers:{type(loss).__name__}", wrapped=as_released(loss.plain), **rates
        )
    if "own" in state:
        own, options = loss.function, loss.function.options
        call = getattr(own.given, own.method) if own.method else own.given
        function = (
            own.given
            if own.numbers
            else _old("models.custom:_Function", call=call, arguments=own.arguments)
        )
        fields = {
            "function": function,
            "name": loss.name,
            "start": tuple(loss.parameters.first.items()),
        }
        fields |= {"convex": loss.convex, "smooth": loss.smooth}
        name = "Told" if rates else "Configured" if options else "Custom"
        return _old(
            f"models.custom:{name}",
            **fields,
            **({"values": options} if name != "Custom" else {}),
            **rates,
        )
    forward = loss.name == "forward-logistic"
    if "rates" in state and loss.source.names is not None:
        matrices = {key: state["rates"][key] for key in ("transition", "inverse")}
        name = "Forward" if forward else "Backward"
        return _old(
            f"models.many_classes:{name}",
            classes=len(matrices["inverse"]),
            **matrices,
            given=np.True_,
        )
    if "rates" in state:
        return _old(f"models.corrections:{'Forward' if forward else 'Unbiased'}Logistic", **rates)
    others = {
        "flip-logistic": _old("models.corrections:FlipLogistic"),
        "auto-logistic": _old("models.auto:AutoLogistic", pos=0.0, neg=0.0),
        "corrected-squared": _old(
            "models.corrections:CorrectedSquared", **state.get("options", {})
        ),
    }
    return others.get(loss.name) or _same_class(loss, loss)


def _same_class(thing: Any, released: Any) -> Any:
    """An object whose class has kept its place and its fields, unless `released` is another."""
    if released is not thing:
        return released
    fields = {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
    return _old(
        f"{type(thing).__module__.removeprefix('jaxnoise.')}:{type(thing).__name__}", **fields
    )


def _old(home: str, /, **fields: object) -> Any:
    module, name = home.split(":")
    cls = dataclasses.make_dataclass(name, list(fields))
    cls.__module__ = f"jaxnoise.{module}"
    return cls(**fields)
