"""Load the named data sets by their recipes."""

import copy
import os
import re
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from jaxnoise.core.names import canonical
from jaxnoise.data.dataset import Dataset, with_leaks
from jaxnoise.data.encoding import from_table
from jaxnoise.data.files.table import Table
from jaxnoise.data.files.workbooks import xls_sheets
from jaxnoise.data.grouping import with_found_groups
from jaxnoise.data.named import recipes
from jaxnoise.data.named.download import fetch
from jaxnoise.data.named.embedded import EMBEDDED
from jaxnoise.data.named.real_noise import REAL_NOISE
from jaxnoise.data.named.recipes import RECIPES, Recipe
from jaxnoise.data.named.synthetic import SYNTHETIC

NAMES = ("square", *RECIPES, "mixture", *REAL_NOISE)


def set_name(data: object) -> str | None:
    """The named set that `data` stands for, however it is spelt, or None."""
    name = canonical(data) if isinstance(data, str) else None
    return name if name in NAMES else None


def load_named(name: str, positive: Hashable = None) -> Dataset:
    """A public set, read once in a process. Each caller gets its own copy."""
    return copy.deepcopy(_prepared(name, positive, os.environ.get("JAXNOISE_DATA")))


def catalog() -> pd.DataFrame:
    """The named sets: name, rows, features, positives, source, credit, caveats, classes.

    Nothing is downloaded. A set of more than two classes has no count of positives.
    """
    columns = ["name", "rows", "features", "positives", "source", "credit", "caveats", "classes"]
    table = pd.DataFrame([(name, *_entry(name)) for name in NAMES], columns=columns)
    return table.astype({"positives": "Int64"})


def _entry(name: str) -> tuple[object, ...]:
    if name in SYNTHETIC:
        data = SYNTHETIC[name].sample()
        positives = None if data.class_count else int((data.y > 0).sum())
        caveat = f"{SYNTHETIC[name].law} A sweep draws fresh rows."
        return *data.X.shape, positives, "synthetic", "", caveat, len(data.classes)
    recipe = REAL_NOISE.get(name) or RECIPES[name]
    source = " ".join(file.url for file in recipe.files) or "scikit-learn"
    return *recipe.size, source, recipe.credit, recipe.caveats, recipe.classes


def crowd_ratings() -> pd.DataFrame:
    """Ten crowd ratings and an expert's, in [-100, 100], of the valence of 100 headlines.

    A row a rating: the headline (`orig_id`), the crowd's `response` and the expert's `gold`.
    From Snow, O'Connor, Jurafsky and Ng, "Cheap and Fast - But is it Good?", EMNLP 2008.
    """
    path = fetch(recipes.CROWD_RATINGS)
    columns = ["orig_id", "response", "gold"]
    try:
        ratings = pd.read_csv(path, sep="\t", usecols=columns, dtype=int)[columns]
        sound = ratings["orig_id"].value_counts().tolist() == [10] * 100
    except ValueError:
        sound = False
    if not sound:
        raise ValueError(
            f"{path} should hold 10 ratings of each of 100 headlines. "
            f"Remove it, or replace it from {recipes.CROWD_RATINGS.url}"
        )
    return ratings


@lru_cache(maxsize=64)
def _prepared(name: str, positive: Hashable, _folder: str | None) -> Dataset:
    if name in REAL_NOISE:
        return with_found_groups(REAL_NOISE[name].load(name, positive))
    return with_found_groups(_by_recipe(name, RECIPES[name], positive))


def _by_recipe(name: str, recipe: Recipe, positive: Hashable) -> Dataset:
    frame = _source(recipe) if recipe.files else EMBEDDED[name]()
    if isinstance(recipe.label, slice):
        digit = frame.iloc[:, recipe.label].to_numpy().argmax(axis=1)
        frame = pd.concat([frame.iloc[:, : recipe.label.start], pd.Series(digit)], axis=1)
    label = -1 if isinstance(recipe.label, slice) else recipe.label
    if not recipe.header:
        names = [f"x{j}" for j in range(1, frame.shape[1])]
        names.insert(label % frame.shape[1], "label")
        frame.columns = names
    names, label_name = list(frame.columns), frame.columns[label]

    rows = np.arange(len(frame))
    if recipe.negative is not None:
        rows = rows[frame[label_name].isin([recipe.positive, recipe.negative])]
    used = frame.iloc[rows].drop(columns=[names[j] for j in recipe.drop])
    if recipe.codes:
        features = used.columns.drop(label_name)
        used = used.assign(**{column: used[column].map(recipe.codes) for column in features})
    one_hot = [names[j] for j in recipe.one_hot]
    table = Table(name, used, options={"categorical": one_hot, "missing": "drop"})
    data = from_table(table, label_name, recipe.positive if positive is None else positive)
    # The hints name options, which a named set does not take.
    notes = [re.sub(r" \(see `missing=`\)| Try `missing=.*", "", note) for note in data.notes]
    notes += [recipe.caveats] if recipe.caveats else []
    data = replace(data, rows=rows[data.rows], frame=frame, notes=tuple(notes), leaks=())
    return with_leaks(data, [recipe.leak] if recipe.leak else [])


def _source(recipe: Recipe) -> pd.DataFrame:
    paths = [fetch(file) for file in recipe.files]
    if recipe.sheet:
        names, *rows = xls_sheets(paths[0].name, paths[0].read_bytes())[recipe.sheet]()
        frame = pd.DataFrame(rows, columns=names)
        frame = frame[frame[names[-1]] != ""].reset_index(drop=True)
        return frame.astype(dict.fromkeys(frame.columns.delete(list(recipe.drop)), float))
    header = 0 if recipe.header else None
    parts = [pd.read_csv(p, sep=recipe.separator, header=header, na_values="?") for p in paths]
    return pd.concat(parts, ignore_index=True)
