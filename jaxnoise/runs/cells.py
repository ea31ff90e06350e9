"""Fitted cells on the disk, and which of them a study can take as its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from jaxnoise.runs import archive
from jaxnoise.runs.catalogue import Catalogue, Combination, Definition
from jaxnoise.runs.manifest import (
    Manifest,
    changes,
    code_differences,
    is_manifest,
    reading_differences,
    shared_differences,
)
from jaxnoise.runs.plan import Part, join
from jaxnoise.runs.record import check_format

_SUBJECTS = {"data": "the data in", "noise": "the noise", "model": "the model"}


@dataclass(frozen=True, kw_only=True)
class StoredCells:
    """Some cells' rows, with all that is needed to tell what they are.

    In the file's header, each of `combinations` lists positions in `keys`, which name a data set, a
    noise, a rate, a model and so on. `definitions` has a digest of what each name stood for.
    """

    run: Manifest  # of the last study that had them, for the settings that all its cells share
    combinations: Sequence[Combination]
    definitions: dict[str, Definition]
    rows: Part  # whose column `combination` holds positions among those

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if the file is absent, damaged or of another kind."""
        header, rows = archive.load(path) or ({}, {})
        if not is_manifest(run := header.get("run")):
            return None
        check_format(run, path)
        try:
            keys = header["keys"]
            return cls(
                run=run,
                combinations=[tuple(keys[k] for k in each) for each in header["combinations"]],
                definitions={key: Definition(**one) for key, one in header["definitions"].items()},
                rows=rows,
            )
        except (LookupError, TypeError, AttributeError):
            return None

    def save(self, path: Path) -> None:
        """In one order, whichever chunks the rows came from."""
        order = np.lexsort([self.rows["repeat"], self.rows["combination"]])
        rows = {name: self.rows[name][order] for name in sorted(self.rows)}
        used, rows["combination"] = np.unique(rows["combination"], return_inverse=True)
        keys: dict[str, int] = {}
        combinations = [
            [keys.setdefault(key, len(keys)) for key in self.combinations[k]] for k in used
        ]
        # The data sets all stay, since they tell whose folder this is before each has a cell.
        definitions = {
            key: one._asdict()
            for key, one in self.definitions.items()
            if key in keys or one.kind == "data"
        }
        header = {"run": self.run, "keys": list(keys), "combinations": combinations}
        archive.save(path, header | {"definitions": definitions}, rows)


def conflicts(files: Sequence[StoredCells], run: Manifest, catalogue: Catalogue) -> list[str]:
    """In words, what stands against keeping these files' cells beside those of this study."""
    found = [change for file in files for change in _shared_conflicts(file, run)]
    if not found:
        found = [change for file in files for change in _redefinitions(file, run, catalogue)]
    held = _data_names(one for file in files for one in file.definitions.values())
    asked = _data_names(catalogue.definitions.values())
    if held and not set(held) & set(asked):
        found += changes({"data": held}, {"data": asked}, ["data"])
    return list(dict.fromkeys(found))


def _shared_conflicts(file: StoredCells, run: Manifest) -> list[str]:
    return shared_differences(file.run, run) + code_differences(file.run, run)


def _redefinitions(file: StoredCells, run: Manifest, catalogue: Catalogue) -> list[str]:
    """The names that now stand for something else."""
    found: list[str] = []
    names_by_change: dict[str, dict[str, None]] = {}
    for key, now in catalogue.superseding(file.definitions).items():
        was = file.definitions[key]
        of_facts = changes(was.facts, now.facts, {**was.facts, **now.facts})
        for change in of_facts:
            names_by_change.setdefault(change, {})[now.name] = None
        if not of_facts:
            test = now.facts.get("test")  # a population is its own test set
            names = now.name if test in (None, now.name) else f"{now.name} or {test}"
            found.append(f"{_SUBJECTS[now.kind]} {names} changed")
            found += reading_differences(file.run, run) if now.kind == "data" else []
    return found + [f"in {', '.join(names)}, {what}" for what, names in names_by_change.items()]


def _data_names(definitions: Iterable[Definition]) -> list[str]:
    return list(dict.fromkeys(one.name for one in definitions if one.kind == "data"))


@dataclass(frozen=True, kw_only=True)
class HeldCells:
    """The cells of several files that can stand beside a study's, numbered as it numbers them."""

    combinations: Sequence[Combination]  # the study's, and then the others
    definitions: dict[str, Definition]
    asked: list[Part]  # the rows of the study's own cells
    others: list[Part]
    missing: np.ndarray  # (the study's combinations, its repeats)

    @classmethod
    def of(cls, files: Sequence[StoredCells], run: Manifest, catalogue: Catalogue) -> Self:
        """Those that conflict are left out. Of two files with one cell, the first counts."""
        numbers = {combination: k for k, combination in enumerate(catalogue.combinations)}
        definitions, parts = dict(catalogue.definitions), []
        for file in (file for file in files if not _shared_conflicts(file, run)):
            redefined = set(catalogue.superseding(file.definitions))
            definitions |= {k: one for k, one in file.definitions.items() if k not in redefined}
            renumbered = np.array(
                [
                    numbers.setdefault(each, len(numbers)) if redefined.isdisjoint(each) else -1
                    for each in file.combinations
                ]
            )[file.rows["combination"]]
            parts.append(_where(file.rows | {"combination": renumbered}, renumbered >= 0))

        missing = np.ones((len(catalogue.combinations), catalogue.repeats), bool)
        asked, others = [], []
        for part in _without_copies(parts):
            is_asked = (part["combination"] < len(missing)) & (part["repeat"] < catalogue.repeats)
            asked.append(_where(part, is_asked))
            others.append(_where(part, ~is_asked))
            missing[asked[-1]["combination"], asked[-1]["repeat"]] = False
        return cls(
            combinations=list(numbers),
            definitions=definitions,
            asked=[part for part in asked if len(part["repeat"])],
            others=[part for part in others if len(part["repeat"])],
            missing=missing,
        )

    def stored(self, run: Manifest, parts: Sequence[Part]) -> StoredCells:
        """These rows, whose combinations are numbered as here, ready to save."""
        return StoredCells(
            run=run, combinations=self.combinations, definitions=self.definitions, rows=join(parts)
        )


def _where(part: Part, kept: np.ndarray) -> Part:
    return part if kept.all() else {name: column[kept] for name, column in part.items()}


def _without_copies(parts: Sequence[Part]) -> Sequence[Part]:
    """Each part without the cells that an earlier one has. A cell may have several rows."""
    if len(parts) < 2:
        return parts
    cells = np.concatenate([part["combination"] << 32 | part["repeat"] for part in parts])
    source = np.repeat(np.arange(len(parts)), lengths := [len(part["repeat"]) for part in parts])
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    kept = np.split(source == source[first][cell], np.cumsum(lengths)[:-1])
    return list(map(_where, parts, kept))
