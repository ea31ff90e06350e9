"""Whatever a user passes as data becomes a `Dataset` here."""

import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.names import ColumnName, unknown
from jaxnoise.data import cells, grouping, leaks
from jaxnoise.data.arrays import Matrix, as_labels, from_arrays, is_array, labels_for
from jaxnoise.data.dataset import (
    Dataset,
    codebook_of,
    joined_note,
    recoded,
    swap_classes,
    with_leaks,
)
from jaxnoise.data.encoding import from_table
from jaxnoise.data.files.reading import read_file
from jaxnoise.data.files.table import Table
from jaxnoise.data.labels import Classes, declared_order, find_label
from jaxnoise.data.named import NAMES, load_named, set_name
from jaxnoise.data.named.real_noise import REAL_NOISE
from jaxnoise.data.named.synthetic import SYNTHETIC
from jaxnoise.data.scale import refuse_codes
from jaxnoise.data.sheet import sheet_path, with_answers, with_checked_rows
from jaxnoise.spec.kinds import Groups, as_tuple
from jaxnoise.spec.reading import ReadOptions, check_keywords, checked

Pair = tuple[Matrix, ArrayLike]  # (X, y)
Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Pair | Dataset
Group: TypeAlias = ColumnName | ArrayLike | Literal[False] | None
CleanLabel: TypeAlias = ColumnName | os.PathLike[str] | ArrayLike | None

_PADDED_LEVEL = re.compile(r"=0\d+$")  # in a feature's name, as zip=01011


def as_dataset(
    data: Source,
    *,
    label: ColumnName | None = None,
    positive: Hashable = None,
    clean_label: CleanLabel = None,
    group: Group = None,
    **read_options: Unpack[ReadOptions],
) -> Dataset:
    """Read data for a classification study.

    Columns' names match in any letter case. An ordered `category` of labels keeps its order. The
    default label of an ARFF file is KEEL's `@outputs`, or `class`, or else the last attribute, and
    its rows' weights count only in a population. A Parquet file's named index is a feature only if
    `keep` names it. A workbook's formula gives its saved value, and durations become seconds.

    Args:
        data: A name from `catalog()`, a path, a DataFrame, a pair (X, y) with any labels,
            or a `Dataset`. That is read already, and refuses options other than it was read with.
        label: The label's column in a file or DataFrame.
        positive: The label that counts as +1; with more than two classes, against the rest.
            The default is a named set's own choice, otherwise the later of two labels, sorted or
            in their declared order. Without it, more than two classes stay apart.
        clean_label: A second column that holds the true labels; with (X, y), an array of them.
            A missing one means that the row was not checked. Or the path of a sheet that
            `audit(sample=)` wrote and someone filled in, as CSV or Excel.
        group: A column that tells which rows belong together, such as a patient's id, or an array
            with a value for each row. It is never a feature. By default the groups are found from
            repeated ids, copies of rows and neighbours in time. False splits row by row.
        **read_options: `missing`, `missing_values`, `drop`, `keep` and `categorical` for any table;
            `header`, `skip`, `separator`, `decimal`, `encoding` and `sheet` for a file; `classes`,
            their number, to confirm those that are rare enough to be taken for mistakes; and
            `detect_codes=False` to read 007 and 999999 as amounts.

    Raises:
        ValueError: With one line that names the cause, and the option that settles it.
    """
    check_keywords(read_options, as_dataset)
    options, group = checked(read_options), Groups().check("`group`", group)
    if sheet := sheet_path(clean_label):
        unchecked = as_dataset(data, label=label, positive=positive, group=group, **options)
        return with_answers(unchecked, sheet)
    assert not isinstance(clean_label, os.PathLike)
    if isinstance(data, Dataset):
        if not isinstance(data, os.PathLike):  # which the command line read with these options
            _check_read_alike(data, label, options)
            data = data if clean_label is None else with_checked_rows(data, clean_label)
        return _regrouped(_with_positive(data, positive), group)
    if name := set_name(data):
        if clean_label is not None and name in REAL_NOISE:
            raise ValueError(f"{name} has its true labels already. Leave out `clean_label=`.")
        if clean_label is not None:
            raise ValueError(f"{name} has no second label column for `clean_label=`.")
        return _ignoring(_regrouped(_named(name, positive), group), label, options)
    if is_table(data):
        return from_source(data, label, positive, clean_label, group, options)[0]

    X, y = as_pair(data)
    _check_no_label(label)
    stated = options.pop("classes", None)
    if unused := _unusual(options):
        raise ValueError(f"`{unused[0]}` applies to a file or a DataFrame, not to plain arrays.")
    if isinstance(clean_label, str):
        raise ValueError("With plain arrays, `clean_label` must be an array of the true labels.")
    if group is not None and group is not False and not is_array(group):
        raise ValueError("With plain arrays, `group` must be an array with a value for each row.")
    arrays = from_arrays(X, y, positive, clean_label, stated)
    if options.get("detect_codes", True):
        names, remedy = range(len(arrays.features)), "pass a DataFrame with {}"
        refuse_codes(arrays.X, names, lambda row, j: f"X[{row}, {j}]", remedy=remedy)
    found = arrays if is_array(group) else grouping.with_found_groups(arrays)
    return _with_label_leaks(_regrouped(found, group))


def is_table(data: object) -> bool:
    """Whether it is a file, a DataFrame, or a pair (X, y) whose X is one."""
    if isinstance(data, tuple | list) and len(data) == 2:
        return isinstance(data[0], pd.DataFrame)
    return isinstance(data, str | os.PathLike | pd.DataFrame)


def from_source(
    data: Any,
    label: ColumnName | None,
    positive: Hashable,
    clean_label: ColumnName | ArrayLike | None,
    group: Group,
    options: ReadOptions,
    *,
    featureless: bool = False,
) -> tuple[Dataset, Table]:
    """The data set of what `is_table`, and the table that it was read from."""
    read = partial(_read, positive=positive, group=group, featureless=featureless)
    if isinstance(data, str | os.PathLike):
        table = read_source(data, options, label)
        return replace(read(table, label, clean_label), name=stem(data)), table
    if isinstance(data, pd.DataFrame):
        if is_array(label) or is_array(clean_label):
            raise ValueError("`label` and `clean_label` name columns. Pass arrays as (X, y).")
        table = Table("data", data, options=options)
        return read(table, label, clean_label), table
    _check_no_label(label)
    X, y = data
    if is_array(clean_label):
        clean_label = labels_for(X, clean_label, "clean_label", complete=False)
    table = Table("data", X, options=options)
    return read(table, labels_for(X, y, "y"), clean_label, order=declared_order(y)), table


def _check_no_label(label: ColumnName | None) -> None:
    if label is not None:
        raise ValueError(
            "`label` names a column of a file or DataFrame; in (X, y) the labels are y."
        )


def _read(
    table: Table,
    label: ColumnName | ArrayLike | None,
    clean_label: ColumnName | ArrayLike | None,
    *,
    positive: Hashable,
    group: Group,
    featureless: bool,
    order: Sequence[Hashable] = (),
) -> Dataset:
    """A user's table: encoded, checked for codes and leaks, and in its groups."""
    given = None if group is False else group
    data = from_table(
        table, label, positive, clean_label, given, order=order, featureless=featureless
    )

    def place(row: int, j: int) -> str:
        return (
            f"{table.name}, {table.place(data.rows[row])}, column {cells.quote(data.features[j])},"
        )

    if table.options.get("detect_codes", True):
        refuse_codes(data.X, data.features, place, options=table.options)
    if given is None:
        data = _regrouped(grouping.with_found_groups(data, table), group)
    return _with_label_leaks(data)


def _check_read_alike(data: Dataset, label: ColumnName | None, options: ReadOptions) -> None:
    """Refuse options that would have given another data set."""
    codebook = codebook_of(data)
    usual = {"missing": "impute", "detect_codes": True, "classes": len(data.classes)}
    read_with = usual | dict(codebook.options)
    others = [key for key, value in options.items() if value != read_with.get(key)]
    # These two may differ from the data set's where they would have changed nothing in it.
    idle = {
        "missing": data._unchecked is None and "`missing=`" not in "".join(data.notes),
        "detect_codes": not options.get("detect_codes")
        and not any(map(_PADDED_LEVEL.search, data.features)),
    }
    others = [key for key in others if not idle.get(key)]
    if label is not None and not _is_column(data, label, codebook.label, "`label`"):
        others.append("label")
    if others:
        raise ValueError(
            f"{data.name} is a Dataset already, and was not read with this `{others[0]}`. "
            "Give it to `jn.datasets.load`, or pass the file or the DataFrame itself."
        )


def _is_column(data: Dataset, given: object, column: str | None, keyword: str) -> bool:
    """Whether `given` names this column of the data set's source."""
    if data.frame is None or column is None:
        return False
    table = Table(data.name, data.frame)
    return table.names[table.find(given, keyword)] == column


def _named(name: str, positive: Hashable) -> Dataset:
    if name in SYNTHETIC:
        return _with_positive(SYNTHETIC[name].sample(), positive)
    return load_named(name, positive)


def _ignoring(named: Dataset, label: ColumnName | None, options: ReadOptions) -> Dataset:
    """One command may read named sets and files together, so a file's options are no error."""
    unused = _unusual(options) + ([] if label is None else ["label"])
    keywords = ", ".join(f"`{key}`" for key in unused)
    note = f"Ignored {keywords}: a named set is prepared already."
    return replace(named, notes=(*named.notes, note)) if unused else named


def _unusual(options: ReadOptions) -> list[str]:
    """The options that only a table of the user's can take. Any record may hold the other two."""
    return [key for key in options if key not in ("missing", "detect_codes")]


def read_source(path: str | os.PathLike[str], options: ReadOptions, label: object) -> Table:
    if isinstance(path, str) and not set(path) & set("./\\") and not Path(path or "?").is_file():
        raise unknown("data set or file", path, NAMES)
    return read_file(path, options, label)


def stem(path: str | os.PathLike[str]) -> str:
    path = Path(path)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def is_pair(data: Sequence[object]) -> bool:
    """Whether a tuple or a list is (X, y), and not several data sets."""
    if len(data) != 2 or isinstance(labels := data[1], str | os.PathLike | Dataset):
        return False
    if isinstance(labels, tuple | list):
        return not labels or np.ndim(labels[0]) < 2
    return not (isinstance(labels, pd.DataFrame) and labels.shape[1] > 1)


def as_pair(data: object) -> Pair:
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise ValueError(
            f"data must be a name, a path, a DataFrame or a pair (X, y), not {type(data).__name__}."
        )
    return data[0], data[1]


def _with_positive(data: Dataset, positive: Hashable) -> Dataset:
    if positive is None:
        return data
    chosen = find_label(positive, data.classes, data.name)
    if data.class_count:
        classes = Classes(data.classes, (chosen,))
        return replace(
            recoded(data, classes, data.name), notes=(*data.notes, *joined_note(classes))
        )
    return data if chosen == data.positive else swap_classes(data)


def _with_label_leaks(data: Dataset) -> Dataset:
    return with_leaks(data, leaks.columns_giving_the_label(data, codebook_of(data).columns))


def _regrouped(data: Dataset, group: Group) -> Dataset:
    """Data that is numbers already can take an array of groups, but has no column to spare."""
    if group is False:
        return grouping.row_by_row_as_asked(data)
    if is_array(group):
        return grouping.with_given_groups(data, as_labels(group, len(data.y), "group"))
    if group is None:
        # `dataclasses.replace` may have cut the rows since their groups were found.
        is_stale = data.group_ids is not None and len(data.group_ids) != len(data.y)
        return grouping.with_found_groups(data) if is_stale and data._groups_are_found else data
    if _is_column(data, group, data._codebook.group if data._codebook else None, "`group`"):
        return data
    raise ValueError(
        f"{data.name} is encoded already, and not grouped by {cells.quote(group)}. "
        "Give `group` where a file is read, or as an array with a value for each row."
    )


def as_partly_checked(source: Source, *, clean_label: Any = None, **reading: Any) -> Dataset:
    """`as_dataset`, where a gap in `clean_label` marks an unchecked row, and never drops it."""
    is_column = (
        clean_label is not None and not is_array(clean_label) and not sheet_path(clean_label)
    )
    if is_column and not (isinstance(source, Dataset) or set_name(source)):
        if reading.get("missing") != "drop":
            return as_dataset(source, clean_label=clean_label, **reading)
        reading["drop"] = [*as_tuple(reading.get("drop") or ()), clean_label]
    return with_checked_rows(as_dataset(source, **reading), clean_label)
