"""What each cell of a study is, in terms that hold in any other study of the same folder.

A cell is one repeat of one combination, such as of a data set, a noise, a rate and a model. A name
alone does not say what was fitted, since a loss may be edited, so each name has a definition too.
Each definition has its own key, so a folder can hold the cells from before and after an edit.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import jax
import numpy as np

from jaxnoise.core.user_function import functions_in, with_digests
from jaxnoise.data import Dataset
from jaxnoise.data.dataset import split_notes
from jaxnoise.noise.base import Noise
from jaxnoise.runs.identity import classifier_versions, digest
from jaxnoise.runs.record import plain_text

# Keys, each of them JSON. Those of data sets, noises and models have a definition.
Combination = tuple[str, ...]
Kind = Literal["data", "noise", "model"]


class Definition(NamedTuple):
    """What a name stands for."""

    kind: Kind
    name: str
    full_name: str  # with its kind, its data and its options; a study gives each one meaning
    digest: str  # of its numbers and its code
    facts: Mapping[str, object]  # what else its cells depend on, for a message to quote


@dataclass(kw_only=True)
class Catalogue:
    """A study's cells. Each method defines a name, and returns its key for the combinations."""

    repeats: int
    combinations: list[Combination] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)

    def data(self, data: Dataset, test: Dataset | None = None) -> str:
        """With the user's own test set, if there is one."""
        entries = [dataset_entry(one) for one in (data, test) if one is not None]
        content = digest([[entry["fingerprint"], entry["schema"]] for entry in entries])
        facts = {"positive": entries[0]["positive"], "test": test and plain_text(test.name)}
        return self._define("data", data.name, {}, content, facts)

    def noise(self, name: str, where: Mapping[str, object], data: str, noise: Noise) -> str:
        """Bound to the data set with the key `data`. `where` tells the forms of one name apart."""
        content = digest([_noise_content(part) for part in noise.parts])
        return self._define("noise", name, self._on(data, where), content, {})

    def model(
        self,
        name: str,
        where: Mapping[str, object],
        data: str,
        code: Sequence[object],
        facts: Mapping[str, object],
    ) -> str:
        """With the `code` of each of its variants, as built for the data set with that key."""
        content = digest([digest(_traced(one)) for one in code])
        versions = {f"{k}'s version": v for k, v in classifier_versions(code).items()}
        return self._define("model", name, self._on(data, where), content, {**facts, **versions})

    def superseding(self, stored: Mapping[str, Definition]) -> dict[str, Definition]:
        """The study's own definition for each stored key whose name now means something else."""
        own = {one.full_name: one for one in self.definitions.values()}
        return {
            key: own[one.full_name]
            for key, one in stored.items()
            if own.get(one.full_name, one) != one
        }

    def _on(self, data: str, where: Mapping[str, object]) -> dict[str, object]:
        """By the data's content, so that other data is not taken for other models and noises."""
        return {**where, "on": self.definitions[data].digest}

    def _define(
        self,
        kind: Kind,
        name: str,
        scope: Mapping[str, object],
        content: str,
        facts: Mapping[str, object],
    ) -> str:
        full_name, as_stored = key_of({kind: name, **scope}), json.loads(json.dumps(facts))
        key = key_of({kind: name, **scope, "digest": content, "facts": facts})
        self.definitions[key] = Definition(
            kind=kind, name=plain_text(name), full_name=full_name, digest=content, facts=as_stored
        )
        return key


def key_of(values: Mapping[str, object]) -> str:
    return json.dumps(values, sort_keys=True)


def dataset_entry(data: Dataset) -> dict[str, str]:
    """What a record says of a data set."""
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


def _traced(code: object) -> object:
    """With a user's functions known by what they compute, where tracing can tell."""
    traced = with_digests(code)
    return code if traced is None else traced


def _noise_content(noise: Noise) -> object:
    """One of ours counts by its numbers, so that an object equals the text of it in a record."""
    if functions_in(noise) or not type(noise).__module__.startswith("jaxnoise."):
        return _traced(noise)
    return noise.spec, [np.asarray(leaf, float).ravel() for leaf in jax.tree.leaves(noise)]
