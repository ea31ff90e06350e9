"""`--models` and `--noise`: names pass through, and `module:name` is imported."""

import functools
import importlib
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxnoise.core.names import parse_spec, unknown
from jaxnoise.runs.references import Kind, loss_reference, reference
from jaxnoise.spec.kinds import items


def split_models(text: str) -> list[str]:
    """Split at the commas, except those within a model's options: `gce:q=1,a:pos=0.3,neg=0.1`."""
    specs: list[str] = []
    for item in items(text):
        if "=" in item.partition(":")[0] and specs and ":" in specs[-1]:
            specs[-1] += f",{item}"
        else:
            specs.append(item)
    return specs


def resolve(specs: list[str], kind: Kind) -> list[str] | dict[str, object]:
    """The library's `models=` or `noise=`. An imported object goes by the name that was typed."""
    references = {spec: reference(spec, kind) for spec in specs}
    names = [short_name(spec, kind) for spec in references]
    loaded = {
        spec: _load(match, kind) if match else _with_own_loss(spec)
        for spec, match in references.items()
    }
    if all(isinstance(thing, str) for thing in loaded.values()):
        return specs
    return {
        name if names.count(name) == 1 else spec: thing
        for name, (spec, thing) in zip(names, loaded.items(), strict=True)
    }


def _with_own_loss(spec: str) -> object:
    """A network or a kernel whose loss is to be imported. Any other name stays as it is."""
    from jaxnoise.models.architectures import as_architecture

    match = loss_reference(spec)
    return (match and as_architecture(spec, loss=_load(match, "model"))) or spec


def short_name(spec: str, kind: Kind) -> str:
    """Without the module, if it names one."""
    match = reference(spec, kind)
    return match.expand(r"\g<wrapper>\g<name>\g<options>") if match else spec


def _load(match: re.Match[str], kind: Kind) -> object:
    spec = match[0]
    found = _attribute(_module(match["module"], spec), match["name"])
    if inspect.isclass(found):
        try:
            found = found()
        except Exception as error:
            raise ValueError(f"Cannot build {spec} with no arguments: {error}") from None
    usable = ("loss", "get_params") if kind == "model" else ("check_rate",)
    if not callable(found) and not any(hasattr(found, name) for name in usable):
        raise ValueError(f"{spec} is of type {type(found).__name__}, which is not a {kind}.")
    return _configured(found, match, kind) if match["wrapper"] or match["options"] else found


def _configured(found: Any, match: re.Match[str], kind: Kind) -> object:
    """With the correction that came before its name, and the options that came after."""
    from jaxnoise import models, noise

    thing: Any
    if kind == "noise":
        thing = noise.get(found)
    elif match["wrapper"]:
        thing = models.named.PREFIXES[match["wrapper"]](models.get(found))
    else:
        thing = models.get(found)
    written = parse_spec(match["options"] or "")[1]
    cased = {key.lower(): key for key in thing.options}
    for key in written.keys() - cased.keys():
        raise unknown(f"option of {match['name']}", key, thing.options)
    values = {cased[key]: value for key, value in written.items()}
    return thing.with_options(**values) if kind == "noise" else models.get(thing, **values)


def _module(name: str, spec: str) -> ModuleType:
    if name.endswith(".py") or set(name) & set("/\\"):
        raise ValueError(
            f"In {spec}, name a module and not a file: leave out .py, and put dots between folders."
        )
    here = str(Path.cwd())
    sys.path.insert(0, here)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            cause = f"there is no module {name!r} in {here} or among the installed packages."
        raise ValueError(f"Cannot import {spec}: {cause}") from None
    finally:
        # A user's file must not shadow a library that loads later.
        sys.path.remove(here)


def _attribute(module: ModuleType, name: str) -> object:
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [
            key
            for key, value in vars(module).items()
            if not key.startswith("_") and not inspect.ismodule(value)
        ]
        raise unknown(f"name in {module.__name__}", name, public) from None
