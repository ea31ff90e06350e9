"""A study's noises: whatever `jn.noise.get` takes, and files that hold a transition matrix."""

import functools
import os
import re
from pathlib import Path

from jaxnoise.data.files.transitions import read_transition
from jaxnoise.noise.base import Noise
from jaxnoise.noise.composite import PLUS, Combined, NoiseLike, get
from jaxnoise.noise.transitions import Transition

_FILE = re.compile(r"\s*(?:transition:([^=]+)|(.+\.(?:csv|tsv|txt|xlsx?)))\s*", re.IGNORECASE)


def read_noise(given: NoiseLike | os.PathLike[str]) -> Noise:
    """`jn.noise.get`, where a part may also be a file: `flips.csv`, or `transition:flips`."""
    if isinstance(given, os.PathLike):
        return _from_file(Path(given))
    if not isinstance(given, str):
        return get(given)
    whole = _path(given)
    parts = [given] if whole and whole.is_file() else PLUS.split(given)
    noises = [_from_file(path) if (path := _path(part)) else get(part) for part in parts]
    return functools.reduce(Combined, noises)


def _path(text: str) -> Path | None:
    found = _FILE.fullmatch(text)
    return Path((found[1] or found[2]).strip()).expanduser() if found else None


def _from_file(path: Path) -> Noise:
    matrix = read_transition(path)
    try:
        return Transition(matrix)
    except ValueError as error:
        hint = " Its first line must name the classes." if len(matrix) < matrix.shape[1] else ""
        raise ValueError(f"{path.name}: {error}{hint}") from None
