"""A TOML file as a study's keyword arguments. A spec is data: nothing in it is imported or run."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from jaxnoise.core.names import unknown
from jaxnoise.data.named.populations import is_name
from jaxnoise.migrations.records import as_it_ran, upgraded_record, what_differs
from jaxnoise.runs.record import DESCRIPTION, check_format, read_toml
from jaxnoise.runs.references import Kind, loss_reference, reference
from jaxnoise.spec import kinds
from jaxnoise.spec.studies import SPECS, RunOptions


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
        record = upgraded_record(spec | {"command": other})
        spec = record["settings"] | _translated(record, supplied)
        if differences := [how for key, how in what_differs(record) if key not in supplied]:
            message = f"{path} is of an earlier release, and some of its results will differ"
            warnings.warn(f"{message}: {'; '.join(differences)}.", stacklevel=2)

    declared = SPECS[command].every_setting()
    arguments = {}
    for key, value in spec.items():
        if key in RunOptions.declared:
            raise ValueError(f"A spec cannot set {key}. Remove it from {path}, and use `{key}=`.")
        if key not in declared:
            raise ValueError(f"In {path}: {unknown('setting', key, declared)}")
        if key in supplied:
            continue
        kind = declared[key].kind
        _refuse_code(path, key, kind, value)
        try:
            msgspec.convert(value, kind.toml_type)
        except msgspec.ValidationError:
            raise ValueError(
                f"In {path}, {key} must be {kind.toml_words}, not {value!r}."
            ) from None
        if isinstance(kind, kinds.Source) and isinstance(value, list):
            value = [_located(source, path.parent) for source in value]
        elif isinstance(kind, kinds.Source):
            value = _located(value, path.parent)
        arguments[key] = value
    return arguments


def _translated(record: dict[str, Any], supplied: Collection[str]) -> dict[str, Any]:
    """A translation holds only for the record's own models and noises."""
    depends_on = {"rates": {"noise"}, "tune_by": {"models", "tune"}, "models": {"optimizer"}}
    changed = as_it_ran(record).items()
    return {key: value for key, value in changed if depends_on[key].isdisjoint(supplied)}


def _refuse_code(path: Path, key: str, kind: kinds.Kind[Any], value: object) -> None:
    listed = list(value.values()) if isinstance(value, dict) else value
    items = listed if isinstance(listed, list) else [listed]
    part: Kind = "model" if isinstance(kind, kinds.Models) else "noise"
    for text in (item for item in items if isinstance(item, str)):
        is_import = reference(text, part) or loss_reference(text)
        if isinstance(kind, kinds.Parts) and (is_import or DESCRIPTION.fullmatch(text)):
            raise ValueError(
                f"In {path}, {key} holds code ({text}), which a spec never imports. "
                f"Pass it on the command line: `{key}=module:name`."
            )
        if DESCRIPTION.fullmatch(text):
            raise ValueError(
                f"In {path}, {key} was an object in memory ({text}), which a spec cannot hold. "
                f"Pass it on the command line, as `{key}=`."
            )


def _located(source: str, folder: Path) -> str:
    beside = folder / source
    return str(beside) if not is_name(source) and beside.is_file() else source
