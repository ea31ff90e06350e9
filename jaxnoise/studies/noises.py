"""A study's noises: beside what `jn.noise.get` takes, files that hold a transition matrix."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxnoise.data import Dataset
from jaxnoise.data.files.transitions import read_transition
from jaxnoise.engine.coding import columns_of
from jaxnoise.noise.base import Noise
from jaxnoise.noise.combined import PLUS, Combined, NoiseLike, get
from jaxnoise.noise.transitions import Transition

NoiseOrFile = NoiseLike | os.PathLike[str]
# One, a list, or a mapping from the names that a table is to give them.
Noises = NoiseOrFile | Sequence[NoiseOrFile] | Mapping[str, NoiseOrFile]

_FILE = re.compile(r"\s*(?:transition:([^=]+)|(.+\.(?:csv|tsv|txt|xlsx?)))\s*", re.IGNORECASE)
_NUMBERS = re.compile(r"(?<=transition):matrix=[^+]*")


def read_noise(given: NoiseOrFile) -> NoiseLike:
    """As given, unless a part of it is a file: `flips.csv`, or `transition:flips`."""
    if isinstance(given, os.PathLike):
        return _from_file(Path(given))
    if not isinstance(given, str):
        return given
    whole = _path(given)
    parts = [given] if whole and whole.is_file() else PLUS.split(given)
    if not any(map(_path, parts)):
        return given
    noises = [_from_file(path) if (path := _path(part)) else get(part) for part in parts]
    return functools.reduce(Combined, noises)


def title(given: object, noise: Noise) -> str:
    """What a table calls the noise. A matrix goes by its file's name, not by its numbers."""
    if isinstance(given, str | os.PathLike) and (path := _path(os.fspath(given))):
        return path.stem
    return _NUMBERS.sub("", noise.spec)


def as_recorded(given: NoiseOrFile, datasets: Sequence[Dataset]) -> NoiseLike:
    """A matrix as text in the order of the data's classes, so that a record holds its numbers."""
    noise = read_noise(given)
    alike = all(data.classes == datasets[0].classes for data in datasets)
    if isinstance(noise, Noise) and isinstance(noise.parts[0], Transition) and alike:
        matrix = noise.parts[0].bind(columns_of(datasets[0]))
        return "+".join(part.spec for part in (matrix, *noise.parts[1:]))
    return noise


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
