"""Labels, and a model's probabilities of each class for the same rows. No feature is read."""

import re
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.names import ColumnName
from jaxnoise.data import cells, loading
from jaxnoise.data.arrays import as_labels
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.dataset import Dataset, class_index, codebook_of, recoded
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.table import Table
from jaxnoise.data.labels import Classes
from jaxnoise.data.named import set_name
from jaxnoise.spec.reading import ReadOptions, checked

Probabilities: TypeAlias = ArrayLike | pd.DataFrame | Sequence[ColumnName]

ROUNDING, MOST_ROUNDING = 0.0051, 0.05  # of one probability with two decimals, and of a row's sum
# Another order of the columns is suspected if it gives the labels this much more, and surely so.
LEAST_GAIN, STANDARD_ERRORS = 0.1, 4.0


class Predicted(NamedTuple):
    data: Dataset
    chances: np.ndarray  # (rows, classes), as `data.y` and `data.classes` run
    columns: list[int]  # those of `data.frame` that held them


def with_probabilities(
    data: loading.Source | ArrayLike,
    probabilities: Probabilities,
    label: ColumnName | None,
    positive: Hashable,
    group: loading.Group,
    options: ReadOptions,
) -> Predicted:
    """`data` may be the labels alone."""
    if isinstance(data, Dataset) or set_name(data):
        whole = loading.as_dataset(data)
        dataset = loading.as_dataset(data, label=label, positive=positive, group=group, **options)
        table = None if dataset.frame is None else Table(dataset.name, dataset.frame)
        order = whole.classes
        if whole.class_count:
            order = cells.levels_of(order, exact=True)
        classes = np.zeros(len(order), int)
        places = cells.positions(np.array(whole.classes, object), order)
        classes[places[class_index(whole)]] = class_index(dataset)
    else:
        dataset, table = _labels_alone(data, label, positive, group, checked(options))
        coding = codebook_of(dataset).classes
        order = cells.levels_of(coding.labels, exact=True)  # as scikit-learn sorts its columns
        classes = np.maximum(coding.coded(np.array(order, object), "y"), 0).astype(int)

    values, names, columns = _numbers(probabilities, dataset, table)
    if absent := _absent_classes(names, order):
        if positive is None:
            labels = (*codebook_of(dataset).classes.labels, *absent)
            dataset = recoded(dataset, Classes(labels, ()), "y")
            classes = cells.positions(np.array((*order, *absent), object), labels)
        else:  # they join the rest
            classes = np.append(classes, np.zeros(len(absent), int))
        order = (*order, *absent)
        dataset = replace(dataset, notes=(*dataset.notes, f"No row is labelled {listing(absent)}."))
    if values.shape[1] <= 2 < len(order) and not dataset.class_count:  # one against the rest
        order, classes = dataset.classes, np.arange(2)
    single = values.shape[1] == 1 and len(order) == 2
    if values.shape[1] != len(order) and not single:
        raise ValueError(
            f"probabilities has {count(values.shape[1], 'column')}, but there are {len(order)} "
            f"classes. Give a column for each, in this order: {listing(order, 20)}."
        )
    _check_values(values, dataset, table, single)
    named = _classes_named(names, order)
    meant = named or ([int(classes.argmax())] if single else list(range(len(order))))
    if single:
        values, meant = np.hstack([values, 1 - values]), [meant[0], 1 - meant[0]]
    values = values.clip(0, 1) / values.clip(0, 1).sum(1, keepdims=True)
    chances = values @ np.eye(len(dataset.classes))[classes[meant]]

    what = "The column of probabilities is" if single else "The columns of probabilities are"
    read = f"{what} read as {listing((order[k] for k in meant[: 1 if single else None]), 20)}"
    if mixed := _mixed_up(chances, dataset):
        if not named:
            raise ValueError(
                f"{read}, but {mixed}. Put the columns in order, or name them after their classes, "
                "as in pd.DataFrame(P, columns=model.classes_)."
            )
        warnings.warn(f"{read}, as named, but {mixed}.", stacklevel=3)
    return Predicted(replace(dataset, notes=(*dataset.notes, f"{read}.")), chances, columns)


def _labels_alone(
    data: Any,
    label: ColumnName | None,
    positive: Hashable,
    group: loading.Group,
    options: ReadOptions,
) -> tuple[Dataset, Table]:
    """A data set with no features, and the table in which to look for columns of probabilities."""

    def read(source: object) -> tuple[Dataset, Table]:
        return loading.from_source(source, label, positive, None, group, options, featureless=True)

    if loading.is_table(data):
        return read(data)
    X, y = data if isinstance(data, tuple | list) and len(data) == 2 else (None, data)
    if not np.ndim(y):
        raise ValueError(
            "data must be a name, a path, a DataFrame, a pair (X, y) or the labels alone, "
            f"not {type(y).__name__}."
        )
    if isinstance(X, pd.Series):
        return read((X.to_frame("X" if X.name is None else X.name), y))
    if isinstance(X, list | tuple | np.ndarray) and len(X) and isinstance(X[0], str):
        return read((pd.DataFrame({"X": X}), y))  # texts, or the names of files
    # Plain arrays have no columns to show, so a table of the labels stands in for them.
    rows = len(np.asarray(y)) if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
    index = y.index if isinstance(y, pd.Series) and len(y) == rows else range(rows)
    frame = pd.DataFrame({"y": as_labels(y, rows, "y")}, index)
    dataset, _ = read((frame, y))
    return replace(dataset, frame=frame[[]]), Table("data", frame[[]])


def _numbers(
    given: Probabilities, data: Dataset, table: Table | None
) -> tuple[np.ndarray, Sequence[Hashable], list[int]]:
    """A row for each of the data set's, the columns' names, and their places in its table."""
    given = [given] if isinstance(given, str) else given
    if isinstance(given, list | tuple | pd.Index) and _are_names(given, data):
        if table is None or not table.names:
            raise ValueError("probabilities names columns, but the data has none. Pass an array.")
        found = [table.find(name, "`probabilities`") for name in given]
        names = [table.names[j] for j in found]
        if len(set(found)) < len(found) or (data._codebook and data._codebook.label in names):
            raise ValueError("`probabilities` must name each column once, and not the label's.")
        columns = typed(table, found, numeric=found)
        return np.column_stack([columns[j] for j in found])[data.rows] * 1.0, names, found

    names = []
    if isinstance(given, pd.Series | pd.DataFrame):
        given = pd.DataFrame(given)
        names = [] if isinstance(given.columns, pd.RangeIndex) else list(given.columns)
        ours = given.index
        theirs = ours if table is None else table.frame.index
        if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all():
            raise ValueError(
                "probabilities has the data's rows in another order. Pass P.loc[data.index], or "
                "an array if the order is right."
            )
        given = given.astype(object).where(given.notna(), np.nan)
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        raise ValueError(
            "probabilities must be numbers, a row for each of the data's, or names of its columns."
        ) from None
    rows, kept = len(data.y if data.frame is None else data.frame), len(data.y)
    if values.ndim not in (1, 2) or len(values) not in (rows, kept):
        usable = f", of which {kept:,} are usable" if kept < rows else ""
        raise ValueError(
            f"probabilities has shape {values.shape}, but {data.name} has {count(rows, 'row')}"
            f"{usable}. Give a row for each, and a column for each class."
        )
    values = values if len(values) == kept else values[data.rows]
    return values.reshape(kept, -1), names, []


def _are_names(given: Sequence[Hashable] | pd.Index, data: Dataset) -> bool:
    """A DataFrame's columns may be named by numbers."""
    numbered = len(given) <= len(data.classes) < len(data.y)
    return len(given) > 0 and (isinstance(given[0], str) or (numbered and type(given[0]) is int))


def _check_values(values: np.ndarray, data: Dataset, table: Table | None, single: bool) -> None:
    sums, slack = values.sum(1), min(ROUNDING * values.shape[1], MOST_ROUNDING)
    faults = {
        "is missing": np.isnan(values).any(1),
        "lies outside 0 to 1 (logits need a softmax)": (np.abs(values - 0.5) > 0.5 + 1e-6).any(1),
        "does not sum to 1": (np.abs(sums - 1) > slack) & (not single),
    }
    for fault, rows in faults.items():
        if rows.any():
            first = int(data.rows[at := rows.argmax()])
            shown = listing(float(f"{value:.4g}") for value in values[at])
            raise ValueError(
                f"probabilities {fault} in {count(rows.sum(), 'row')}, first at "
                f"{f'row {first}' if table is None else table.place(first)}: {shown}."
            )


def _classes_named(names: Sequence[Hashable], classes: Sequence[Hashable]) -> list[int] | None:
    """Each column's class, if all are named after different ones."""
    meant = [_class_named(name, classes) for name in names]
    return meant if meant and min(meant) >= 0 and len(set(meant)) == len(meant) else None


def _absent_classes(names: Sequence[Hashable], classes: Sequence[Hashable]) -> list[Hashable]:
    """The classes that further columns stand for, if each class of the data has its column."""
    if len(names) <= len(classes):
        return []
    # A class's column is the shortest name that holds it: `p_cat`, and not `p_wild_cat`.
    own: dict[int, Hashable] = {}
    for name in sorted(names, key=lambda name: len(str(name))):
        own.setdefault(_class_named(name, classes), name)
    if not all(k in own for k in range(len(classes))):
        return []
    # The others are spelt in the same way, so `p_dog` beside `p_cat` is the class `dog`.
    before, held, after = str(own[0]).partition(cells.show(classes[0]))
    others = [name for name in names if name not in [own[k] for k in range(len(classes))]]
    if not held or not (before or after):
        return others
    return [str(name).removeprefix(before).removesuffix(after) for name in others]


def _class_named(name: Hashable, classes: Sequence[Hashable]) -> int:
    """The class that a column is named after, as `cat`, `p_cat` or `P(cat)` is; or -1."""

    def spaced(text: Hashable) -> str:
        """`p_not_spam` holds `not spam`. A dash before a digit may be a sign, and stays."""
        return re.sub(r"(?:[\s_]|-(?=[^\W\d]))+", " ", cells.fold(text)).strip() or str(text)

    if (exact := cells.positions(np.array([name], object), classes)[0]) >= 0:
        return int(exact)
    words = [re.escape(spaced(cells.show(label))) for label in classes]
    within = [k for k, word in enumerate(words) if re.search(rf"(?<!\w){word}(?!\w)", spaced(name))]
    return max(within, key=lambda k: len(words[k]), default=-1)  # `not spam` before `spam`


def _mixed_up(chances: np.ndarray, data: Dataset) -> str | None:
    """What suggests that the columns are not in the order in which they were read."""
    y, rows = class_index(data), np.arange(len(chances))
    centred = chances - chances.mean(0)
    totals = np.eye(chances.shape[1])[y].T @ centred
    present = np.unique(y)
    if (totals.argmax(0) == np.arange(len(totals)))[present].all():
        return None
    from scipy.optimize import linear_sum_assignment

    better = np.arange(len(totals))
    better[present] = present[linear_sum_assignment(totals[np.ix_(present, present)], True)[1]]
    moved = better[y] != y
    gain = (centred[rows, better[y]] - centred[rows, y])[moved]
    if not moved.any() or gain.mean() < STANDARD_ERRORS * gain.std() / len(gain) ** 0.5:
        return None
    # A rare class holds little probability, so the gain is judged with each class counting alike.
    sizes = np.maximum(np.bincount(y, minlength=len(totals)), 1)
    gains = (totals[np.arange(len(totals)), better] - np.diagonal(totals)) / sizes
    if gains[worst := gains.argmax()] < LEAST_GAIN:
        return None
    own, other = quote(data.classes[worst]), quote(data.classes[better[worst]])
    return f"rows labelled {own} get their high values where {other} should be"
