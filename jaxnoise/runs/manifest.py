"""What run.toml says of a run, and whether two runs are the same."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeGuard

import msgspec

import jaxnoise
from jaxnoise.runs.catalogue import dataset_entry
from jaxnoise.runs.identity import traces
from jaxnoise.runs.plan import Plan
from jaxnoise.runs.record import DESCRIPTION, FORMAT, defaults, plain_settings
from jaxnoise.spec.settings import Section
from jaxnoise.spec.studies import SPECS


class Manifest(TypedDict):
    """The sections of run.toml.

    Attributes:
        format: the version of the folder's format.
        command: `sweep`, `forecast` or `compare`.
        settings: the keyword arguments. One that is absent has its default.
        versions: of jaxnoise, Python and the numerical libraries.
        layout: how the study was cut into chunks. Its keys may change.
        datasets: each one's `name`, `positive` class, `fingerprint` (SHA-256 of its numbers),
            `schema` (a digest of its features' names and kinds, and of any generator), and any
            notes on its `splits`.
        traces: for `models`, with any optimizer, and `noise`, if they hold the user's code: a
            digest of each item's traced programs, or empty text.
    """

    format: int
    command: str
    settings: dict[str, Any]
    versions: dict[str, str]
    layout: dict[str, Any]
    datasets: list[dict[str, Any]]
    traces: dict[str, list[str]]


_LIBRARIES = ("jax", "jaxlib", "numpy", "optax", "pandas", "scikit-learn")
# Cells from different versions of these may hold other draws or other roundings.
_NUMERICAL = ("jaxnoise", "jax", "jaxlib", "numpy")
# The data sets are compared by content, so a file may move. Chunk size belongs to the layout.
_NOT_IDENTITY = ("data", "test", "positive", "chunk_size")
# These matter only where they change a data set's content, and so its fingerprint.
_SHOWN_BY_CONTENT = ("missing", "group", "detect_codes")
_MOST_SHOWN = 8  # items of a list, in a message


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
        "datasets": [dataset_entry(data) for data in plan.datasets],
        "traces": traces(plan.code),
    }


def is_manifest(content: object) -> TypeGuard[Manifest]:
    try:
        msgspec.convert(content, Manifest)
    except msgspec.ValidationError:
        return False
    return True


def study_differences(old: Manifest, new: Manifest) -> list[str]:
    """How the two studies differ, in words. Nothing, if they give the same table."""
    if old["command"] != new["command"]:
        return shared_differences(old, new)
    was, now = _settings(old), _settings(new)
    if _traces_compare(old, new):
        for key in old["traces"].keys() & new["traces"].keys() & was.keys():
            pairs = list(zip(old["traces"][key], new["traces"][key], strict=False))
            was[key], now[key] = _by_trace(was[key], pairs, 0), _by_trace(now[key], pairs, 1)
    found = changes(
        was, now, [key for key in was | now if key not in _NOT_IDENTITY + _SHOWN_BY_CONTENT]
    )
    if ("test" in was) != ("test" in now):  # the same data sets, but in other roles
        return changes(was, now, ["test"]) + found
    names = [[entry.get("name") for entry in run["datasets"]] for run in (old, new)]
    if renamed := changes({"data": names[0]}, {"data": names[1]}, ["data"]):
        return renamed + found
    for before, after in zip(old["datasets"], new["datasets"], strict=True):
        if relabelled := changes(before, after, ["positive"]):
            found.append(f"in {after['name']}, {relabelled[0]}")
        elif changes(before, after, ["fingerprint", "schema"]):
            read_otherwise = changes(was, now, _SHOWN_BY_CONTENT)
            found += read_otherwise or [f"the data in {after['name']} changed"]
    return list(dict.fromkeys(found))


def is_same_study(old: Manifest, new: Manifest) -> bool:
    """A trace also shows an edit to code that no setting describes, such as an optimizer's."""
    traced_alike = old["traces"] == new["traces"] or not _traces_compare(old, new)
    return traced_alike and not study_differences(old, new)


def shared_differences(old: Manifest, new: Manifest) -> list[str]:
    """How the two studies differ in the settings that all their cells share."""
    if old["command"] != new["command"]:
        return [f"it is a {old['command']}, not a {new['command']}"]
    declared = SPECS[new["command"]].every_setting()
    # The reading options show in each data set's content.
    own = {name for name, one in declared.items() if one.by_cell or one.section is Section.READ}
    was, now = _settings(old), _settings(new)
    return changes(was, now, [key for key in was | now if key not in {*own, "chunk_size"}])


def reading_differences(old: Manifest, new: Manifest) -> list[str]:
    """How the two studies read their data otherwise."""
    declared = SPECS[new["command"]].every_setting()
    reading = [name for name, one in declared.items() if one.section is Section.READ]
    return changes(_settings(old), _settings(new), reading)


def _settings(run: Manifest) -> dict[str, Any]:
    """With the defaults filled in, so that a setting that a later release adds is no change."""
    return defaults(run["command"]) | run["settings"]


def _traces_compare(old: Manifest, new: Manifest) -> bool:
    return not changes(old["versions"], new["versions"], ("jax", "jaxlib"))


def other_release(run: Manifest) -> str | None:
    """The release that made this run, unless it is the one that is running."""
    release = run["versions"].get("jaxnoise", "of an unknown version")
    return None if (release, run["format"]) == (jaxnoise.__version__, FORMAT) else release


def code_differences(old: Manifest, new: Manifest) -> list[str]:
    """Why the two runs' rows may not stand in one table."""
    return changes(old["versions"], new["versions"], _NUMERICAL) + changes(old, new, ["format"])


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


def changes(old: Mapping[str, object], new: Mapping[str, object], keys: Iterable[str]) -> list[str]:
    """A phrase for each of these keys whose value differs."""

    def ordered(value: object) -> object:
        # The order of named models and noises is the order of the table.
        return list(value.items()) if isinstance(value, dict) else value

    pairs = {key: (old.get(key), new.get(key)) for key in keys}
    return [
        f"{key} was {_shown(was, now)} and is now {_shown(now, was)}"
        for key, (was, now) in pairs.items()
        if ordered(was) != ordered(now)
    ]


def _shown(value: object, other: object) -> str:
    """A long list is cut to the items around the first that differs from the other's."""
    if not isinstance(value, list) or len(value) <= _MOST_SHOWN:
        return "unset" if value is None else repr(value)
    others: Sequence[object] = other if isinstance(other, list) else []
    alike = 0
    while alike < min(len(value), len(others)) and value[alike] == others[alike]:
        alike += 1
    start = max(0, min(alike - 1, len(value) - _MOST_SHOWN))
    items = [repr(item) for item in value[start : start + _MOST_SHOWN]]
    before, after = ["..."] * (start > 0), ["..."] * (start + _MOST_SHOWN < len(value))
    return f"[{', '.join(before + items + after)}]"
