"""A study's settings as TOML values, and the reading of a file that holds them."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxnoise
from jaxnoise.data.cells import plain
from jaxnoise.data.loading import is_pair
from jaxnoise.data.named.populations import is_name
from jaxnoise.runs.identity import digest, qualified_name
from jaxnoise.spec import kinds
from jaxnoise.spec.reading import Cells, Columns
from jaxnoise.spec.settings import REQUIRED
from jaxnoise.spec.studies import SPECS, SweepSpec

Plain = bool | int | float | str | Sequence["Plain"] | Mapping[str, "Plain"]  # a TOML value

FORMAT = 3
MAX_SPEC_BYTES = 16 * 2**20

# The settings that name data.
SOURCES = tuple(
    name for name, setting in SweepSpec.declared.items() if isinstance(setting.kind, kinds.Source)
)
# What stands in a record for an object in memory.
DESCRIPTION = re.compile(r"<python \S+( [0-9a-f]{16})?>")


def plain_settings(
    command: str, settings: Mapping[str, object], *, digests: bool = True
) -> dict[str, Plain]:
    """Keyword arguments as TOML values. None stands for the default, and is left out.

    Paths become absolute. Code and data in memory become `<python NAME DIGEST>`.
    """

    def described(thing: object) -> str:
        name = qualified_name(thing).replace(" ", "")
        return f"<python {name} {digest(thing)}>" if digests else f"<python {name}>"

    def source(data: object) -> str:
        if isinstance(data, str) and is_name(data):
            return data
        if isinstance(data, str | os.PathLike):
            return plain_text(Path(data).expanduser().absolute())
        return described(data)

    def part(thing: object) -> str:
        return thing if isinstance(thing, str) else _noise_text(thing) or described(thing)

    def value(thing: object) -> Plain:
        thing = plain(thing)
        if isinstance(thing, str):
            return plain_text(thing)
        if isinstance(thing, Mapping):
            return {str(name): value(item) for name, item in thing.items()}
        if isinstance(thing, list | tuple | range):
            return [value(item) for item in thing]
        return thing if isinstance(thing, bool | int | float) else described(thing)

    def setting(kind: kinds.Kind[Any] | None, given: Any) -> Plain:
        match kind:
            case kinds.Sources() if isinstance(given, list) and not is_pair(given):
                return [source(data) for data in given]
            case kinds.Source():
                return source(given)
            case kinds.Parts() if isinstance(given, Mapping):
                return {str(name): part(thing) for name, thing in given.items()}
            case kinds.Parts():
                listed = given if isinstance(given, list | tuple) else [given]
                return [part(one) for one in listed]
            case kinds.ColumnOrArray() if np.ndim(given):
                return described(given)
            case Cells() if isinstance(given, Mapping):
                return {str(column): setting(kind, cells) for column, cells in given.items()}
            case Cells() | Columns() if pd.api.types.is_list_like(given):
                return value(sorted(given, key=str) if isinstance(given, set) else list(given))
        return value(given)

    kind_of = {name: one.kind for name, one in SPECS[command].every_setting().items()}
    return {
        key: setting(kind_of.get(key), given)
        for key, given in settings.items()
        if given is not None
    }


def plain_text(thing: object) -> str:
    """Text that UTF-8 can hold, even from a file name that is in no encoding."""
    return str(thing).encode(errors="backslashreplace").decode()


def _noise_text(thing: object) -> str | None:
    """The text of a noise object, if that text builds the same noise again."""
    # Only here, since an output folder alone needs no JAX.
    from jaxnoise import noise as noises
    from jaxnoise.noise.base import Noise

    if not isinstance(thing, Noise):
        return None
    try:
        text = thing.spec
        again = noises.get(text)
    except (ValueError, TypeError):
        return None
    # A column's name may hold a slash, which text would take for two names.
    forms = [[(type(p), p.options.get("features")) for p in one.parts] for one in (thing, again)]
    return text if forms[0] == forms[1] else None


def defaults(command: str) -> dict[str, Plain]:
    """The plain value of each setting that a record may leave out."""
    declared = SPECS[command].declared.items()
    return plain_settings(
        command, {name: one.default for name, one in declared if one.default is not REQUIRED}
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


def check_format(record: Mapping[str, object], path: Path) -> None:
    version = record.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(
            f"{path} has run format {version}, and jaxnoise {jaxnoise.__version__} reads up to "
            f"{FORMAT}. Upgrade jaxnoise."
        )
