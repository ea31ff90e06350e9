"""A user's own test set, coded as the training data was."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd

from jaxnoise.data import cells, leaks
from jaxnoise.data.arrays import arrays_like, labels_for
from jaxnoise.data.cells import listing
from jaxnoise.data.codebook import Codebook
from jaxnoise.data.dataset import Dataset, codebook_of, recoded, swap_classes, with_leaks
from jaxnoise.data.files.table import Table
from jaxnoise.data.grouping import row_by_row, shared_groups
from jaxnoise.data.labels import Classes
from jaxnoise.data.loading import Source, as_dataset, as_pair, read_source, stem
from jaxnoise.data.named import set_name
from jaxnoise.data.new_tables import table_like
from jaxnoise.data.scale import refuse_codes


def as_test_set(data: Source, like: Dataset, detect_codes: bool | None = None) -> Dataset:
    """A test set with the same label column, features, levels and classes as `like`.

    It may hold one class only. Missing cells follow `like`'s rule, with `like`'s medians.
    """
    test = _coded_like(data, like)
    is_read_here = not (isinstance(data, Dataset) or set_name(data))
    if is_read_here and False not in (detect_codes, codebook_of(like).options.get("detect_codes")):
        _refuse_codes(test, like)
    return with_leaks(test, shared_groups(test, like) + leaks.shared_rows(test, like))


def _refuse_codes(test: Dataset, train: Dataset) -> None:
    """Below the training rows, since a test set may be too small to show a column's range."""

    def place(row: int, j: int) -> str:
        return (
            f"The test set, data row {test.rows[row] + 1}, column {cells.quote(test.features[j])},"
        )

    refuse_codes(
        np.vstack([train.X, test.X]),
        range(len(test.features)) if train.frame is None else test.features,
        place,
        options=codebook_of(train).options,
        remedy="give both sets as DataFrames, with {}" if train.frame is None else "give {}",
        trusted_rows=len(train.y),
    )


def _coded_like(data: Source, like: Dataset) -> Dataset:
    codebook = codebook_of(like)
    if isinstance(data, Dataset) or set_name(data):
        return _dataset_like(_without_found_groups(as_dataset(data)), codebook)
    if isinstance(data, str | os.PathLike):
        table = read_source(data, codebook.options, codebook.label)
        return replace(table_like(table, None, codebook), name=stem(data))
    if isinstance(data, pd.DataFrame):
        return table_like(Table("test", data), None, codebook)
    X, y = as_pair(data)
    if isinstance(X, pd.DataFrame) and like.frame is not None:
        return table_like(Table("test", X), labels_for(X, y, "The test set's y"), codebook)
    return arrays_like(X, y, codebook)


def _without_found_groups(test: Dataset) -> Dataset:
    """A test set is not split, so nothing need be said of its groups."""
    return row_by_row(test) if test._groups_are_found else test


def _with_classes(data: Dataset, classes: Classes) -> Dataset:
    if data.class_count or classes.many:
        return recoded(data, classes, "The test set")
    own = codebook_of(data).classes
    ours, theirs = ([cells.key(name) for name in c.names] for c in (classes, own))
    if theirs not in (ours, ours[::-1]):
        raise ValueError(
            f"The test set's classes are {listing(own.names)}, "
            f"but the training data's are {listing(classes.names)}."
        )
    return data if theirs == ours else swap_classes(data)


def _dataset_like(data: Dataset, codebook: Codebook) -> Dataset:
    own, data = codebook_of(data), _with_classes(data, codebook.classes)
    if own.columns == codebook.columns:
        return data
    # It was coded on its own, perhaps with other levels: go back to its source's values.
    placeholder = np.full(len(data.y), codebook.classes.labels[0], dtype=object)
    if data.frame is not None:
        again = table_like(Table(data.name, data.frame.iloc[data.rows]), placeholder, codebook)
    else:
        X = data.X.copy()
        for j, column in enumerate(source for source in own.columns for _ in source.features):
            if len(column.levels) == 2 and not column.is_text:
                X[:, j] = np.array(column.levels)[(X[:, j] > 0).astype(int)]
        again = arrays_like(X, placeholder, codebook)
    kept = again.rows
    again = replace(again, name=data.name, y=data.y[kept], rows=data.rows[kept], frame=data.frame)
    return replace(again, _group_names=data._group_names)
