"""A study's settings as TOML values, and back. A spec is data: nothing in it is imported or run."""

import inspect
import os
import re
import tomllib
import types
import typing
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxnoise
from jaxnoise._names import unknown
from jaxnoise.data import ReadOptions
from jaxnoise.data.named import NAMES as DATA_NAMES
from jaxnoise.models.named import NAMES as MODEL_NAMES
from jaxnoise.noise import named as noises
from jaxnoise.noise.base import Noise
from jaxnoise.studies.identity import digest, qualified_name

FORMAT = 1
MAX_SPEC_BYTES = 16 * 2**20

_SOURCES = ("data", "test")
_PARTS = {"models": MODEL_NAMES, "noise": noises.NAMES}
# These say where and how a study runs, so a file from someone else must not set them.
_RUN_FLAGS = {
    "out": "--out",
    "overwrite": "--overwrite",
    "client": "--scheduler",
    "progress": "--progress",
}
_DESCRIPTION = re.compile(r"<python \S+( [0-9a-f]{16})?>")
_IMPORT = re.compile(r"(.+):\s*[A-Za-z_][\w.]*")
_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a table of names",
}


def plain_settings(
    command: str, settings: Mapping[str, Any], *, digests: bool = True
) -> dict[str, Any]:
    """Keyword arguments as TOML values. None stands for the default, and is left out.

    Paths become absolute. Code and data in memory become `<python NAME DIGEST>`.
    """

    def described(thing: Any) -> str:
        name = qualified_name(thing).replace(" ", "")
        return f"<python {name} {digest(thing)}>" if digests else f"<python {name}>"

    def source(data: Any) -> str:
        if isinstance(data, str) and _is_named_set(data):
            return data
        if isinstance(data, str | os.PathLike):
            return plain_text(Path(data).expanduser().absolute())
        return described(data)

    def part(thing: Any) -> str:
        return thing if isinstance(thing, str) else _noise_text(thing) or described(thing)

    def value(thing: Any) -> Any:
        thing = thing.item() if isinstance(thing, np.generic) else thing
        if isinstance(thing, str):
            return plain_text(thing)
        if isinstance(thing, list | tuple | range):
            return [value(item) for item in thing]
        return thing if isinstance(thing, bool | int | float) else described(thing)

    def setting(key: str, given: Any) -> Any:
        if key in _SOURCES:
            several = command == "compare" and isinstance(given, list)
            return [source(data) for data in given] if several else source(given)
        if key in _PARTS and isinstance(given, Mapping):
            return {str(name): part(thing) for name, thing in given.items()}
        if key in _PARTS:
            return [part(one) for one in (given if isinstance(given, list | tuple) else [given])]
        if key == "clean_label" and np.ndim(given):
            return described(given)
        if key in ReadOptions.__annotations__ and pd.api.types.is_list_like(given):
            return value(sorted(given, key=str) if isinstance(given, set) else list(given))
        return value(given)

    return {key: setting(key, given) for key, given in settings.items() if given is not None}


def plain_text(thing: Any) -> str:
    """Text that UTF-8 can hold, even from a file name that is in no encoding."""
    return str(thing).encode(errors="backslashreplace").decode()


def _is_named_set(data: str) -> bool:
    return data.strip().lower().replace("_", "-") in DATA_NAMES


def _noise_text(thing: Any) -> str | None:
    """The text of a noise object, if that text builds the same noise again."""
    if not isinstance(thing, Noise):
        return None
    try:
        text = noises.spec_of(thing)
        again = noises.get(text)
    except (ValueError, TypeError):
        return None
    kinds = [list(map(type, getattr(one, "parts", [one]))) for one in (thing, again)]
    return text if kinds[0] == kinds[1] else None


def defaults(command: str) -> dict[str, Any]:
    """The plain value of each setting that a record may leave out."""
    parameters = inspect.signature(getattr(jaxnoise, command)).parameters.values()
    return plain_settings(
        command, {p.name: p.default for p in parameters if p.default is not p.empty}
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_SPEC_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_SPEC_BYTES // 2**20} MB for a spec.")
    try:
        wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        return tomllib.loads(content.decode("utf-16" if wide else "utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None


def check_format(record: Mapping[str, Any], path: Path) -> None:
    version = record.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(
            f"{path} has run format {version}, and jaxnoise {jaxnoise.__version__} reads up to "
            f"{FORMAT}. Upgrade jaxnoise."
        )


def read_spec(
    path: str | os.PathLike[str], command: str, supplied: Collection[str] = frozenset()
) -> dict[str, Any]:
    """Keyword arguments for `jn.sweep` or `jn.compare`, from a run.toml or a flat TOML file.

    Args:
        path: the file, or a run folder. A relative data path is first sought beside the file.
        command: `sweep` or `compare`.
        supplied: the settings that the caller gives itself. They are left out of the answer.

    Raises:
        ValueError: For an unknown key, a wrong type, or a setting that is code or was data in
            memory and is not supplied.
    """
    path = Path(path).expanduser()
    path = path / "run.toml" if path.is_dir() else path
    spec = read_toml(path)
    check_format(spec, path)
    if (other := spec.pop("command", command)) != command:
        raise ValueError(f"{path} is a spec for {other!r}, not for {command}.")
    if isinstance(spec.get("settings"), dict):
        sections = ("format", "precision", "settings", "versions", "layout", "datasets")
        for key in spec.keys() - sections:
            raise ValueError(f"In {path}, {key} belongs under [settings].")
        spec = spec["settings"]

    hints = _hints(command)
    arguments = {}
    for key, value in spec.items():
        if key in _RUN_FLAGS:
            raise ValueError(
                f"A spec cannot set {key}. Remove it from {path}, and use {_RUN_FLAGS[key]}."
            )
        if key not in hints:
            raise ValueError(f"In {path}: {unknown('setting', key, hints)}")
        if key in supplied:
            continue
        _refuse_code(path, key, value)
        if not _fits(value, hints[key]):
            raise ValueError(f"In {path}, {key} must be {_in_words(hints[key])}, not {value!r}.")
        arguments[key] = _located(value, path.parent) if key in _SOURCES else value
    return arguments


def _hints(command: str) -> dict[str, Any]:
    """The type of each setting: the function's own annotation, narrowed to what TOML can say."""
    hints = typing.get_type_hints(getattr(jaxnoise, command)) | typing.get_type_hints(ReadOptions)
    names, columns = str | list[str] | dict[str, str], str | int | list[str | int]
    narrowed = {
        "data": str | list[str] if command == "compare" else str,
        "test": str,
        "positive": str | bool | float,
        **dict.fromkeys(("label", "clean_label"), str | int),
        **dict.fromkeys(("drop", "keep", "categorical"), columns),
        **dict.fromkeys(_PARTS, names),
    }
    return {
        key: narrowed.get(key, hint)
        for key, hint in hints.items()
        if key not in ("return", "read_options", *_RUN_FLAGS)
    }


def _fits(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, choice) for choice in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict) and all(_fits(v, arguments[1]) for v in value.values())
    if origin is not None:
        return isinstance(value, list) and all(_fits(item, arguments[0]) for item in value)
    return hint is Any or type(value) is hint or (hint is float and type(value) is int)


def _in_words(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_in_words(choice) for choice in arguments if choice is not type(None))
    if origin is typing.Literal:
        return " or ".join(map(repr, arguments))
    return _WORDS.get(origin or hint, "a list of such")


def _refuse_code(path: Path, key: str, value: Any) -> None:
    items = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    )
    flag = "DATA" if key == "data" else "--" + key.replace("_", "-")
    for text in (item for item in items if isinstance(item, str)):
        imported = _IMPORT.fullmatch(text.strip()) if key in _PARTS else None
        is_import = imported and imported[1].lower().replace("_", "-") not in _PARTS[key]
        if key in _PARTS and (is_import or _DESCRIPTION.fullmatch(text)):
            raise ValueError(
                f"In {path}, {key} holds code ({text}), which a spec never imports. "
                f"Pass it on the command line: {flag} module:name."
            )
        if _DESCRIPTION.fullmatch(text):
            raise ValueError(
                f"In {path}, {key} was an object in memory ({text}), which a spec cannot hold. "
                f"Pass it on the command line, as {flag}."
            )


def _located(source: Any, folder: Path) -> Any:
    if isinstance(source, list):
        return [_located(one, folder) for one in source]
    beside = folder / source
    return str(beside) if not _is_named_set(source) and beside.is_file() else source
