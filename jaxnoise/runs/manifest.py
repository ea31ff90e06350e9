"""What run.toml says of a run, and whether two runs are the same."""

import contextlib
import importlib.metadata
import json
import platform
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, TypeGuard

import numpy as np

import jaxnoise
from jaxnoise.data import Dataset
from jaxnoise.data.dataset import split_notes
from jaxnoise.runs.identity import digest, traces
from jaxnoise.runs.plan import Plan
from jaxnoise.runs.record import DESCRIPTION, FORMAT, Plain, defaults, plain_settings, plain_text


class Manifest(TypedDict):
    """The sections of run.toml."""

    format: int
    command: str
    settings: dict[str, Any]
    versions: dict[str, str]
    layout: dict[str, Plain]
    datasets: list[dict[str, str]]
    traces: dict[str, list[str]]


_LIBRARIES = ("jax", "jaxlib", "numpy", "optax", "pandas", "scikit-learn")
# Chunks from different versions of these may hold other draws or other roundings.
_NUMERICAL = ("jaxnoise", "jax", "jaxlib", "numpy")
# The data sets are compared by content, so a file may move. Chunk size belongs to the layout.
_NOT_IDENTITY = ("data", "test", "positive", "chunk_size")
# These matter only where they change a data set's content, and so its fingerprint.
_SHOWN_BY_CONTENT = ("missing", "group", "detect_codes")


def manifest_of(plan: Plan) -> Manifest:
    versions = {"jaxnoise": jaxnoise.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return {
        "format": FORMAT,
        "command": plan.command,
        "settings": plain_settings(plan.command, plan.settings),
        "versions": versions,
        "layout": plain_settings(plan.command, plan.layout),
        "datasets": [_entry(data) for data in plan.datasets],
        "traces": traces(plan.code),
    }


def _entry(data: Dataset) -> dict[str, str]:
    schema: list[object] = [list(data.features), np.asarray(data.binary).tolist()]
    if data.draw is not None:
        schema.append([rows.tolist() for rows in data.draw(np.random.default_rng(0), 8)])
    if data.boundary is not None:
        schema.append(np.append(*data.boundary).tolist())
    if data.class_count:
        schema.append([plain_text(label) for label in data.classes])
    notes = split_notes(data)
    return {
        "name": plain_text(data.name),
        "positive": plain_text(data.positive),
        "fingerprint": data.fingerprint(),
        "schema": digest(json.dumps(schema)),
    } | ({"splits": plain_text("; ".join(notes))} if notes else {})


def is_manifest(content: object) -> TypeGuard[Manifest]:
    shape = {
        "format": int,
        "command": str,
        "settings": dict,
        "versions": dict,
        "layout": dict,
        "datasets": list,
        "traces": dict,
    }
    return (
        isinstance(content, dict)
        and all(isinstance(content.get(key), kind) for key, kind in shape.items())
        and all(isinstance(entry, dict) for entry in content["datasets"])
    )


def study_differences(old: Manifest, new: Manifest) -> list[str]:
    """How the two studies differ, in words. Nothing, if they give the same table."""
    if old["command"] != new["command"]:
        return [f"it is a {old['command']}, not a {new['command']}"]
    # With the defaults filled in, a setting that a later release adds makes no difference.
    was, now = (defaults(new["command"]) | run["settings"] for run in (old, new))
    if not _changes(old["versions"], new["versions"], ("jax", "jaxlib")):
        for key in old["traces"].keys() & new["traces"].keys() & was.keys():
            pairs = list(zip(old["traces"][key], new["traces"][key], strict=False))
            was[key], now[key] = _by_trace(was[key], pairs, 0), _by_trace(now[key], pairs, 1)
    found = _changes(
        was, now, [key for key in was | now if key not in _NOT_IDENTITY + _SHOWN_BY_CONTENT]
    )
    names = [[entry.get("name") for entry in run["datasets"]] for run in (old, new)]
    if renamed := _changes({"data": names[0]}, {"data": names[1]}, ["data"]):
        return renamed + found
    for before, after in zip(old["datasets"], new["datasets"], strict=True):
        if relabelled := _changes(before, after, ["positive"]):
            found.append(f"in {after['name']}, {relabelled[0]}")
        elif _changes(before, after, ["fingerprint", "schema"]):
            read_otherwise = _changes(was, now, _SHOWN_BY_CONTENT)
            found += read_otherwise or [f"the data in {after['name']} changed"]
    return list(dict.fromkeys(found))


def repeats_held(old: Manifest, new: Manifest) -> int:
    """How many of the new study's repeats the old one gave, if it is that study with fewer."""
    held, wanted = (run["settings"].get("repeats", 0) for run in (old, new))
    grown = old | {"settings": old["settings"] | {"repeats": wanted}}
    return held if held < wanted and not study_differences(grown, new) else 0


def other_release(run: Manifest) -> str | None:
    """The release that made this run, unless it is the one that is running."""
    release = run["versions"].get("jaxnoise", "of an unknown version")
    return None if (release, run["format"]) == (jaxnoise.__version__, FORMAT) else release


def code_differences(old: Manifest, new: Manifest) -> list[str]:
    """Why the two runs' rows may not stand in one table."""
    return _changes(old["versions"], new["versions"], _NUMERICAL) + _changes(old, new, ["format"])


def chunk_differences(old: Manifest, new: Manifest) -> list[str]:
    """Why one study's chunks cannot be joined across the two runs."""
    return (
        code_differences(old, new)
        + _changes(old["settings"], new["settings"], ["chunk_size"])
        + _changes(old, new, ["layout"])
    )


def _by_trace(setting: Any, pairs: list[tuple[str, str]], side: int) -> Any:
    """The setting with each item known by its trace, where both runs have one for it."""
    if isinstance(setting, str):
        return _by_trace([setting], pairs, side)[0]
    if isinstance(setting, dict):
        return dict(zip(setting, _by_trace(list(setting.values()), pairs, side), strict=True))
    traced = {at: pair[side] for at, pair in enumerate(pairs) if all(pair)}
    return [
        f"{item.rpartition(' ')[0]} {traced[at]}>"
        if at in traced and DESCRIPTION.fullmatch(item)
        else item
        for at, item in enumerate(setting)
    ]


def _changes(
    old: Mapping[str, object], new: Mapping[str, object], keys: Iterable[str]
) -> list[str]:
    def shown(value: object) -> str:
        return "unset" if value is None else textwrap.shorten(repr(value), 120, placeholder=" ...")

    def ordered(key: str, value: object) -> object:
        # The order of named models and noises is the order of the table.
        return list(value.items()) if isinstance(value, dict) and key != "layout" else value

    return [
        f"{key} was {shown(old.get(key))} and is now {shown(new.get(key))}"
        for key in keys
        if ordered(key, old.get(key)) != ordered(key, new.get(key))
    ]
