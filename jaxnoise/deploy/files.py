"""A saved model's two files. They hold plain data, so opening a stranger's runs no code.

model.json holds the fields of `Saved`. weights.npz holds the `centre`, the `gain` and the training
`ranges` of each feature, and `weights_0`, `bias_0` and so on for each layer of a `DenseScore`.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec
import numpy as np

import jaxnoise
from jaxnoise.data.writing import checksum
from jaxnoise.deploy.scores import Activation, Link
from jaxnoise.runs.folder import OutputFolder

FORMAT = 3
RECORD, ARRAYS = "model.json", "weights.npz"

Cell = str | bool | int | float


class Coding(TypedDict):
    """The fields of a `Column`."""

    name: str
    levels: list[Cell]
    exact: bool
    fill: Cell
    unit: NotRequired[str | None]


class HeldOut(TypedDict):
    """An accuracy on rows that played no part in the tuning or the fit that predicted them."""

    accuracy: float
    rows: int
    interval: NotRequired[list[float]]  # 95%, where the rows are a random sample


class Record(TypedDict):
    """All of a model that is not an array."""

    model: str
    data: str
    rows: int
    checked: int
    fingerprint: str  # of the data and the settings
    chosen: dict[str, Any]
    tuned_by: str | None
    held_out: dict[str, HeldOut]  # against the `given` labels, and against the `checked` ones
    notes: list[str]
    label: str | None
    classes: list[Cell]
    columns: list[Coding]
    column_orders: list[list[str]]  # in which a table without names may have its columns
    reading: dict[str, Any]  # the reading options that hold for new files too


class Versioned(TypedDict):
    """What model.json holds in any format."""

    format: int


class Saved(Versioned, Record):
    """What it holds in this one."""

    jaxnoise: str
    layers: int
    activation: Activation | None
    link: Link | None
    lam: float
    weights_sha256: str


def check_replaceable(folder: OutputFolder, fingerprint: str) -> None:
    """Refuse a folder that holds a different model, unless it may be overwritten."""
    folder.check_inputs_stay([RECORD, ARRAYS])
    held = folder.ledger.present("model").values()
    if any(entry.settings.get("fingerprint") != fingerprint for entry in held):
        folder.check_overwrite("a model with other data or settings")


def write(folder: OutputFolder, content: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    check_replaceable(folder, content["fingerprint"])
    with folder.publishing("model", settings={"fingerprint": content["fingerprint"]}) as staged:
        np.savez(staged / ARRAYS, **arrays)
        versions = {"format": FORMAT, "jaxnoise": jaxnoise.__version__}
        whole = {**versions, **content, "weights_sha256": checksum(staged / ARRAYS)}
        text = json.dumps(whole, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
        (staged / RECORD).write_bytes(text.encode(errors="backslashreplace"))


def read(folder: str | os.PathLike[str]) -> tuple[Saved, dict[str, np.ndarray]]:
    folder = Path(folder).expanduser()
    if not (folder / RECORD).is_file():
        cause = f"it holds no {RECORD}" if folder.is_dir() else "it is not a folder"
        cause = cause if folder.exists() else "there is no such folder"
        raise ValueError(f"{folder} is not a saved model: {cause}.")
    try:
        content = json.loads((folder / RECORD).read_bytes())
        version = msgspec.convert(content, Versioned)["format"]
        saved = msgspec.convert(content, Saved) if version == FORMAT else None
    except (ValueError, msgspec.ValidationError) as error:
        raise damaged(folder, f"{RECORD} cannot be read ({error})") from None
    if saved is None:
        raise ValueError(
            f"The model in {folder} has format {version}, and jaxnoise {jaxnoise.__version__} "
            f"reads format {FORMAT}.{' Upgrade jaxnoise.' * (version > FORMAT)}"
        )
    if not (folder / ARRAYS).is_file():
        raise damaged(folder, f"{ARRAYS} is missing")
    if checksum(folder / ARRAYS) != saved["weights_sha256"]:
        raise damaged(folder, f"{ARRAYS} is not the file that was saved with {RECORD}")
    with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
        return saved, dict(arrays)


def damaged(folder: str | os.PathLike[str], cause: str) -> ValueError:
    return ValueError(f"The model in {folder} is damaged: {cause}. Copy it anew, or fit it again.")
