"""Rows that belong together, and so must stay on one side of every split and fold.

A user may name the groups. Otherwise they are found from three signs: an id that repeats, copies of
a row, and neighbours in time that are alike. A table with no such sign is split row by row.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jaxnoise.data import cells, leaks, times
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.data.dataset import Dataset, class_index, codebook_of
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.screening import has_id_name, is_mostly_distinct
from jaxnoise.data.files.table import Table

_UNIT_NAME = re.compile(
    r"((?P<person>patient|u?subj(ect)?|participant|person|individual|donor"
    r"|speaker|writer|animal)|volunteer|respondent|author|user|customer|client|student|employee|player"
    r"|specimen|device|site|hospital|clinic|cent(er|re)|school|session|recording|mrn|pid|uid"
    r"|(?P<amount>household|family|group|case|sample|account))"
    r"[\W_]*(?P<suffix>id|ident|idx|index|no|nr|nbr|num|number|ref|code|key|name|#)?\.?",
    re.IGNORECASE,
)
_SERIALS = re.compile(r"([A-Za-z]+[-_]?)\d{2,}( \1\d{2,})+")  # P01 P02 P03
_LEAST_REPEATS = 0.02  # as a share of the rows
FEWEST_GROUPS = 3  # one to test on, and two for the folds that tune
_SURELY_IDS = 8  # with fewer values, a column named like a unit may be a category
_MARKED = 0.2  # the share of a feature's variance that lies between people who differ markedly


@dataclass(frozen=True, kw_only=True)
class _Sign:
    """Evidence that some rows belong together."""

    rows: str  # which rows, as the subject of a sentence
    ids: np.ndarray  # each row's group, counting from 0
    remedy: str = ""  # what is done, if "stay on one side of each split" does not say it
    column: str | None = None  # the column of ids, and the ids in it
    names: tuple[str, ...] = ()


def with_given_groups(data: Dataset, values: np.ndarray, column: str | None = None) -> Dataset:
    """`data` in the user's groups. Those that hold copies of one row are joined."""
    if data.draw is not None:
        raise ValueError(f"{data.name} draws fresh rows, so it takes no `group=`.")
    ids, names = _numbered(values)
    if len(names) < 2:
        raise ValueError(f"`group` puts every row of {data.name} in one group; two are needed.")
    rows = "Rows of one group" if column is None else f"Rows that share {quote(column)}"
    given = _Sign(rows=rows, ids=ids, column=column, names=names)
    data = _joined(row_by_row(data), given, ids)
    for sign in _copies(data):
        data = _following(data, sign)
    return _with_count(data)


def with_found_groups(data: Dataset, table: Table | None = None) -> Dataset:
    """`data` in the groups that its rows, and the `table` that they came from, show signs of."""
    data = replace(row_by_row(data), _groups_are_found=True)
    columns = {} if table is None else _other_columns(table, data)
    for sign in (*_repeated_ids(table, columns, data.X), *_copies(data)):
        data = _following(data, sign)
    for name, values in columns.items():
        if (blocks := times.blocks(name, values, data)) is not None:
            rows = f"Neighbours in {quote(name)}"
            remedy = f"Rows are split by blocks of {quote(name)}, since neighbours are alike"
            data = _following(data, _Sign(rows=rows, ids=blocks, remedy=remedy))
            break
    return _with_count(data)


def row_by_row(data: Dataset) -> Dataset:
    """`data` without groups, and without what was said of them."""
    return replace(
        data,
        group_ids=None,
        grouping=(),
        notes=tuple(note for note in data.notes if note not in data.grouping),
        leaks=tuple(leak for leak in data.leaks if leak not in data.grouping),
        _codebook=data._codebook and replace(data._codebook, group=None),
        _group_names=(),
        _groups_are_found=False,
    )


def row_by_row_as_asked(data: Dataset) -> Dataset:
    """The same, with a note if that parts rows which belong together."""
    if data.group_ids is None:
        return data
    return noted(row_by_row(data), "Split row by row as asked, although some rows belong together.")


def fold_count(data: Dataset, folds: int) -> int:
    """A group is never divided, so a few groups make fewer folds."""
    return folds if data.group_ids is None else min(folds, _count(data.group_ids))


def noted(data: Dataset, note: str, is_leak: bool = False) -> Dataset:
    """`data` with one more remark on how it is split, for the record and the captions."""
    return replace(
        data,
        notes=(*data.notes, note),
        grouping=(*data.grouping, note),
        leaks=(*data.leaks, note) if is_leak else data.leaks,
    )


def shared_groups(test: Dataset, train: Dataset) -> list[str]:
    """A note, if the test set names groups that the training set has too."""
    names = test._group_names
    if not names and test.frame is not None and train._codebook and train._codebook.group:
        table = Table(test.name, test.frame.iloc[test.rows], options=train._codebook.options)
        for j in table.matches(train._codebook.group)[:1]:
            names = _numbered(typed(table, [j], text={j: ()})[j])[1]
    known = set(train._group_names)
    if not (shared := [name for name in names if name in known]):
        return []
    return [
        f"The test set shares {count(len(shared), 'group')} with the training set "
        f"({listing(shared, 3)}), so its scores can be too high."
    ]


# The signs


def _other_columns(table: Table, data: Dataset) -> dict[str, pd.Series]:
    """The used rows of each column but the labels, be it a feature or not, and of the index."""
    codebook, frame = codebook_of(data), table.frame
    rows = slice(None) if len(data.rows) == len(frame) else data.rows
    columns = {
        name: frame.iloc[rows, j]
        for j, name in enumerate(table.names)
        if name not in (codebook.label, codebook.clean_label)
    }
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is not None or isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
            columns.setdefault(str(name or "index"), pd.Series(values[rows]))
    return columns


def _repeated_ids(table: Table | None, columns: dict[str, pd.Series], X: np.ndarray) -> list[_Sign]:
    """The columns of ids that repeat, from the one with most values to the one with fewest."""
    signs = []
    for name, values in columns.items():
        if table is None or (least := _least_ids(name, values, X)) is None:
            continue
        if (
            values.astype(str) if values.dtype == object else values
        ).is_unique:  # cells may be lists
            continue
        alone = Table(table.name, values.to_frame(), options=table.options)
        ids, names = _numbered(typed(alone, [0], text={0: ()})[0])
        if len(names) >= least and len(ids) - _count(ids) >= _LEAST_REPEATS * len(ids):
            rows = f"Rows that share {quote(name)}"
            signs.append(_Sign(rows=rows, ids=ids, column=name, names=names))
    return sorted(signs, key=lambda sign: -len(sign.names))


def _least_ids(name: str, values: pd.Series, X: np.ndarray) -> int | None:
    """How many distinct values make this column one of ids, if any number does."""
    unit = _UNIT_NAME.fullmatch(name)
    if unit and not unit["person"] and name.lower().endswith("index"):
        return None  # a site index, for one, is a measurement
    if unit and unit["person"] and unit["suffix"]:
        return 2
    if has_id_name(name):
        return 3
    if unit is None and values.dtype.kind not in "OU":
        return None
    first = [cells.tidy(cells.show(value)) for value in values.iloc[:50].dropna()]
    numbers = [number for text in first if (number := cells.number(text)) is not None]
    if unit and not any(number % 1 for number in numbers):
        # A few words under "subject" may be people or school subjects. The features tell which.
        is_numbered = any(map(str.isdigit, "".join(first)))
        if unit["suffix"] or (unit["person"] and (is_numbered or _marks_features(values, X))):
            return 3
        # With few values "site" is more likely a category, and "family" a count of people.
        return 20 if unit["amount"] and numbers else _SURELY_IDS
    if _SERIALS.fullmatch(" ".join(first)):
        return 20
    words = [text for text in first if text.casefold() not in cells.MISSING_NUMBER]
    if not words or any(cells.is_number(text) or times.is_time(text) for text in words):
        return None
    # A sample is at least as distinct as the whole, so it clears a category quickly.
    parts = values.iloc[:: 1 + len(values) // 1000], values
    are_names = all(is_mostly_distinct(part.astype(str).nunique(), len(part)) for part in parts)
    return 20 if are_names else None


def _marks_features(values: pd.Series, X: np.ndarray) -> bool:
    """Whether half of the features differ markedly from one of these values to another."""
    step = 1 + len(X) // 1000
    features = pd.DataFrame(X[::step])
    means = features.groupby(values.astype(str).to_numpy()[::step]).transform("mean")
    explained = means.var() / features.var()
    return bool(explained[explained < 1 - 1e-9].median() > _MARKED)  # less the column's own levels


def _copies(data: Dataset) -> Iterator[_Sign]:
    if (ids := leaks.copies(data)) is not None:
        yield _Sign(rows="Copies of a row", ids=ids)


# From signs to groups


def _following(data: Dataset, sign: _Sign) -> Dataset:
    """`data` with the sign's rows together too, as far as that leaves a split possible."""
    y, before = class_index(data), data.group_ids
    cannot = f"{sign.rows} can fall on both sides of a split"
    if before is None and (groups := _count(sign.ids)) < FEWEST_GROUPS:
        leak = f"{cannot}, since they make only {count(groups, 'group')}."
        return noted(data, leak, is_leak=True)
    if before is None:
        too_large = _too_large(sign.ids, y)
        ids = _with_singletons(np.where(too_large, -1, sign.ids))
        if _count(ids) < len(ids):
            data = _joined(data, sign, ids)
        if too_large.any():
            leak = f"{cannot} where they are most of the table, or a whole class."
            data = noted(data, leak, is_leak=True)
        return data
    ids = _components(before, sign.ids)
    if _count(ids) == _count(before):
        return data
    if _count(ids) < FEWEST_GROUPS or (_too_large(ids, y) & ~_too_large(before, y)).any():
        return noted(data, f"{cannot}, or too few groups would remain.", is_leak=True)
    return _joined(data, sign, ids)


def _too_large(ids: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each row, whether holding its group out would leave too little to train on."""
    too_large = 2 * np.bincount(ids) > len(ids)
    for k in np.unique(y):
        if np.ptp(of_class := ids[y == k]) == 0 and len(of_class) > 1:
            too_large[of_class[0]] = True
    return too_large[ids]


def _components(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest groups that divide no group of either numbering."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = _count(first) + _count(second)
    links = coo_array((np.ones(len(first)), (first, _count(first) + second)), (nodes, nodes))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def _joined(data: Dataset, sign: _Sign, ids: np.ndarray) -> Dataset:
    if sign.names and not data._group_names:  # for comparing with a test set's
        codebook = data._codebook and replace(data._codebook, group=sign.column)
        data = replace(data, _codebook=codebook, _group_names=sign.names)
    note = sign.remedy or f"{sign.rows} stay on one side of each split"
    return noted(replace(data, group_ids=ids), f"{note}.")


def _with_count(data: Dataset) -> Dataset:
    """`data` with the number of groups added to the last note on what was done."""
    if data.group_ids is None:
        return data
    last = [note for note in data.grouping if note not in data.leaks][-1]
    counted = f"{last} That makes {count(_count(data.group_ids), 'group')} (see `group=`)."
    notes, grouping = (
        tuple(counted if note == last else note for note in texts)
        for texts in (data.notes, data.grouping)
    )
    return replace(data, notes=notes, grouping=grouping)


def _numbered(values: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's group, and the groups' names. A row without an id is a group of its own.

    Ids are compared as text, since a long one is more than a float can hold.
    """
    codes, spellings = pd.factorize(values)
    folded = [cells.fold(cells.show(value)).removesuffix(".0") for value in spellings]
    merged, names = pd.factorize(np.array(folded, object))
    return _with_singletons(np.append(merged, -1)[codes]), tuple(names)


def _with_singletons(ids: np.ndarray) -> np.ndarray:
    """Groups numbered in order of first appearance, with a new one for each row of -1."""
    return pd.factorize(np.where(ids < 0, -1 - np.arange(len(ids)), ids))[0]


def _count(ids: np.ndarray) -> int:
    return int(ids.max()) + 1
