"""A TOML file as a study's keyword arguments. A spec is data: nothing in it is imported or run."""

import os
import re
import types
import typing
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jaxnoise
from jaxnoise.core.names import unknown
from jaxnoise.data import ReadOptions
from jaxnoise.data.named.populations import is_name
from jaxnoise.runs.record import DESCRIPTION, GRIDS, PARTS, SOURCES, check_format, read_toml

# These say where and how a study runs, so a file from someone else must not set them.
_RUN_FLAGS = {
    "out": "--out",
    "overwrite": "--overwrite",
    "client": "--scheduler",
    "progress": "--progress",
}
_IMPORT = re.compile(r"(.+):\s*[A-Za-z_][\w.]*(:.*)?")
_WORDS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a table of names",
}


def read_spec(
    path: str | os.PathLike[str], command: str, supplied: Collection[str] = frozenset()
) -> dict[str, Any]:
    """Keyword arguments for `jn.sweep` or `jn.compare`, from a run.toml or a flat TOML file.

    Args:
        path: the file, or a run folder. A relative data path is first sought beside the file.
        command: `sweep`, `forecast` or `compare`.
        supplied: the settings that the caller gives itself. They are left out of the answer.

    Raises:
        ValueError: For an unknown key, a wrong type, or a setting that is code or was data in
            memory and is not supplied.
    """
    path = Path(path).expanduser()
    path = path / "run.toml" if path.is_dir() else path
    spec = read_toml(path)
    check_format(spec, path)
    other = spec.pop("command", command)
    if other != command and {str(other), command} != {"sweep", "forecast"}:  # of one signature
        raise ValueError(f"{path} is a spec for {other!r}, not for {command}.")
    if isinstance(spec.get("settings"), dict):
        sections = ("format", "settings", "versions", "layout", "datasets", "traces")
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
        if key in SOURCES and isinstance(value, list):
            value = [_located(source, path.parent) for source in value]
        elif key in SOURCES:
            value = _located(value, path.parent)
        arguments[key] = value
    return arguments


def _hints(command: str) -> dict[str, object]:
    """The type of each setting: the function's own annotation, narrowed to what TOML can say."""
    hints = typing.get_type_hints(getattr(jaxnoise, command)) | typing.get_type_hints(ReadOptions)
    names, columns = str | list[str] | dict[str, str], str | int | list[str | int]
    narrowed = {
        "data": str | list[str],
        **dict.fromkeys(("test", "optimizer"), str),
        "positive": str | bool | float,
        "missing_values": str | float | list[str | float],
        **dict.fromkeys(("label", "clean_label", "group"), str | int),
        **dict.fromkeys(("drop", "keep", "categorical"), columns),
        **dict.fromkeys(PARTS, names),
        **dict.fromkeys(GRIDS, dict[str, float | list[float]]),
    }
    return {
        key: narrowed.get(key, hint)
        for key, hint in hints.items()
        if key not in ("return", "read_options", *_RUN_FLAGS)
    }


def _fits(value: object, hint: object) -> bool:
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


def _in_words(hint: object) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(_in_words(choice) for choice in arguments if choice is not type(None))
    if origin is typing.Literal:
        return " or ".join(map(repr, arguments))
    return _WORDS.get(origin or hint, "a list of such")


def _refuse_code(path: Path, key: str, value: object) -> None:
    listed = list(value.values()) if isinstance(value, dict) else value
    items = listed if isinstance(listed, list) else [listed]
    flag = "DATA" if key == "data" else "--" + key.replace("_", "-")
    for text in (item for item in items if isinstance(item, str)):
        imported = _IMPORT.fullmatch(text.strip()) if key in PARTS else None
        is_import = imported and imported[1].lower().replace("_", "-") not in PARTS[key]
        if key in PARTS and (is_import or DESCRIPTION.fullmatch(text)):
            raise ValueError(
                f"In {path}, {key} holds code ({text}), which a spec never imports. "
                f"Pass it on the command line: {flag} module:name."
            )
        if DESCRIPTION.fullmatch(text):
            raise ValueError(
                f"In {path}, {key} was an object in memory ({text}), which a spec cannot hold. "
                f"Pass it on the command line, as {flag}."
            )


def _located(source: str, folder: Path) -> str:
    beside = folder / source
    return str(beside) if not is_name(source) and beside.is_file() else source
