"""Give each column of a table its type: numbers, or tidy text. A missing cell becomes NaN."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import listing
from jaxnoise.data.files.table import Table
from jaxnoise.spec.reading import EVERY_COLUMN, missing_by_column

Columns = dict[int, np.ndarray]  # by position

# A point that cannot be grouping thousands, in cells that are one to a line.
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}\s*$)|(?:^|\s)[+-]?(?:0|\d{4,})?\.", re.MULTILINE)
_ZERO_PADDED = re.compile(r"^ *0\d+ *$", re.MULTILINE)


@dataclass
class _Spelled:
    """A column's distinct texts, each read with either decimal mark (NaN where it cannot be)."""

    codes: np.ndarray
    texts: list[str]
    values: dict[str, np.ndarray]
    absent: np.ndarray  # the texts that mean missing in any column
    missing: np.ndarray  # and those that do among numbers

    @classmethod
    def of(cls, column: np.ndarray, usual_gaps: bool) -> "_Spelled":
        codes, texts = _distinct(column)
        values = {m: np.array([cells.number(text, m) for text in texts], float) for m in ".,"}
        gaps = (cells.MISSING, cells.MISSING_NUMBER) if usual_gaps else ({""}, {""})
        absent, missing = (np.array([t.casefold() in gap for t in texts], bool) for gap in gaps)
        return cls(codes, texts, values, absent, missing)

    def words(self) -> np.ndarray:
        return np.where(self.absent, np.nan, np.array(self.texts, object))[self.codes]

    def rows_with(self, chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(chosen[self.codes])

    @property
    def readable(self) -> np.ndarray:
        return ~(np.isnan(self.values["."]) & np.isnan(self.values[","]))

    @property
    def only_numbers(self) -> bool:
        return bool((self.readable | self.absent).all())

    @property
    def mostly_numbers(self) -> bool:
        numbers = len(self.rows_with(self.readable))
        return numbers > 0 and 2 * numbers >= len(self.rows_with(~self.missing))

    @property
    def mark(self) -> str | None:
        """The decimal mark that this column's own cells call for, if they do."""
        point, comma = (len(self.rows_with(self.readable & np.isnan(self.values[m]))) for m in ",.")
        return None if point == comma == 0 else "." if point >= comma else ","


def typed(
    table: Table,
    columns: Iterable[int],
    *,
    lenient: Collection[int] = (),
    numeric: Collection[int] = (),
    text: Mapping[int, Collection[object]] | None = None,
) -> Columns:
    """The columns at these positions, each as an array of numbers or of tidy text (objects).

    A word in a column that is at least half numbers is an error, unless the column is `lenient`:
    then all of it is text. `numeric` and `text` columns have their type already decided, and
    `text` gives each one's known levels, which never mean missing.
    """
    decimal = table.options.get("decimal")
    usual_gaps = EVERY_COLUMN not in missing_by_column(table.options)
    text = text or {}
    done: Columns = {}
    simple: Columns = {}
    spelled: dict[int, _Spelled] = {}
    commas: list[int] = []
    order = list(columns)
    for j in order:
        column = _stored(table, j)
        if column.dtype.kind in "iuf" and j not in text:
            native = isinstance(column.dtype, np.dtype)
            done[j] = column.to_numpy() if native else column.to_numpy(float, na_value=np.nan)
            continue
        raw = without_markers(_strings(column), table.markers(j), "")
        declared = j in table.categorical and j not in numeric
        if j in text:
            done[j] = _words(raw, usual_gaps and not declared, text[j])
        elif declared or (j in lenient and is_zero_padded(table, j)):
            done[j] = _levels(_words(raw, usual_gaps and not declared))
        elif (j in table.pointed or decimal != ",") and (
            values := _simple_numbers(raw, usual_gaps)
        ) is not None:
            done[j] = values
            if j not in table.pointed:
                simple[j] = raw
        elif (
            decimal != "."
            and (values := _comma_numbers(raw, usual_gaps, certain=decimal == ",")) is not None
        ):
            done[j] = values
            if "," in "".join(raw):
                commas.append(j)
        elif (parts := _Spelled.of(raw, usual_gaps)).mostly_numbers or j in numeric:
            spelled[j] = parts
        else:
            done[j] = parts.words()

    marks = {parts.mark for parts in spelled.values()} - {None} | ({","} if commas else set())
    if decimal is None and (spelled or commas or table.separator == ";"):
        # "1.250" is 1250 in a file with decimal commas, so simple columns get a second look.
        pointed = {j: joined for j, raw in simple.items() if "." in (joined := "\n".join(raw))}
        unsure = [j for j, joined in pointed.items() if not _DECIMAL_POINT.search(joined)]
        if len(unsure) < len(pointed):
            marks.add(".")
        if "," in marks:
            spelled.update({j: _Spelled.of(simple[j], usual_gaps) for j in unsure})
        elif unsure and not marks and table.separator == ";":
            # Where every cell has the point, the two readings differ only by the column's unit.
            mixed = [j for j in unsure if pointed[j].count(".") < np.isfinite(done[j]).sum()]
            spelled.update({j: _Spelled.of(simple[j], usual_gaps) for j in mixed})
            table.notes.append(
                "Read '.' as the decimal mark; if it groups thousands, `decimal=','`"
            )

    shared = marks.pop() if len(marks) == 1 else None
    for j, parts in spelled.items():
        if j in lenient and not parts.only_numbers:
            done[j] = parts.words()
            continue
        mark = "." if j in table.pointed else decimal or parts.mark or shared
        done[j] = _numbers(table, j, parts, mark, is_decided=j in numeric)
        if mark == "," and any("," in text or "." in text for text in parts.texts):
            commas.append(j)
    if commas:
        names = listing(table.names[j] for j in sorted(commas))
        table.notes.append(f"Read ',' as the decimal mark in {names}.")

    for j, values in done.items():
        if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            raise ValueError(f"{table.cell(int(infinite.argmax()), j)} is not a finite number.")
    return {j: without_markers(done[j], table.markers(j)) for j in order}


def without_markers(
    values: np.ndarray, markers: set[float | str], gap: object = np.nan
) -> np.ndarray:
    """`values` with a gap wherever a cell is one of the table's `markers`."""
    if not markers:
        return values
    if values.dtype.kind in "iuf":
        marked = np.isin(values, [marker for marker in markers if not isinstance(marker, str)])
    else:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        marked = np.array([cells.key(value) in markers for value in distinct], bool)[codes]
    return np.where(marked, np.asarray(gap), values) if marked.any() else values


def is_zero_padded(table: Table, j: int) -> bool:
    """Whether the column has cells such as 007, which are more likely codes than amounts."""
    is_text = table.held_as[j] == "string"
    return is_text and bool(_ZERO_PADDED.search("\n".join(_strings(table.frame.iloc[:, j]))))


def holds_padded_codes(table: Table, j: int) -> bool:
    """Whether the column is zero-padded and has no fractions, as postcodes and product codes."""
    if not is_zero_padded(table, j):
        return False
    return not re.search(r"\d[.,]\d", "\n".join(_strings(table.frame.iloc[:, j])))


def _stored(table: Table, j: int) -> pd.Series:
    """The column as its source holds it, but for durations, which become seconds."""
    column = table.frame.iloc[:, j]
    if j in table.unsaved:
        raise ValueError(
            f"{table.cell(table.unsaved[j], j)} is a formula with no saved value. "
            "Save the workbook from a spreadsheet program, or name the column in `drop=`."
        )
    if column.dtype.kind == "c":
        raise ValueError(f"{table.cell(0, j)} is a complex number.")
    if table.held_as[j] not in ("timedelta", "timedelta64"):
        return column
    note = f"Read the durations in {cells.quote(table.names[j])} as seconds."
    if note not in table.notes:
        table.notes.append(note)
    return pd.to_timedelta(column).dt.total_seconds()


def _strings(column: pd.Series) -> np.ndarray:
    if column.dtype == np.dtype(bool):
        return np.array(["False", "True"], object)[column.to_numpy(int)]
    raw = column.astype(object).to_numpy()
    if pd.api.types.infer_dtype(raw, skipna=False) == "string":
        return raw
    absent = pd.isna(raw)
    return np.array(["" if gap else str(v) for v, gap in zip(raw, absent, strict=True)], object)


def _simple_numbers(raw: np.ndarray, usual_gaps: bool) -> np.ndarray | None:
    """The quick way, for a column of numbers as programs write them, with or without gaps."""
    try:
        values = raw.astype(float)
    except ValueError:
        gaps = pd.Series(raw, dtype=object).isin(["", "?", "NA"] if usual_gaps else [""]).to_numpy()
        try:
            values = np.where(gaps, "nan", raw).astype(float)
        except ValueError:
            return None
    return None if "_" in "".join(raw) else values  # Python reads the code 2024_01 as a number


def _comma_numbers(raw: np.ndarray, usual_gaps: bool, certain: bool) -> np.ndarray | None:
    """The same for decimal commas, provided that some comma cannot be grouping thousands."""
    joined = "\n".join(raw)
    pointed = joined.replace(",", ".")
    if "." in joined or not (certain or _DECIMAL_POINT.search(pointed)):
        return None
    parts = pointed.split("\n")
    return _simple_numbers(np.array(parts, object), usual_gaps) if len(parts) == len(raw) else None


def _distinct(raw: np.ndarray) -> tuple[np.ndarray, list[str]]:
    codes, texts = pd.factorize(raw)
    return codes, [cells.tidy(text) for text in texts]


def _words(raw: np.ndarray, usual_gaps: bool, levels: Collection[object] = ()) -> np.ndarray:
    codes, texts = _distinct(raw)
    gaps = (cells.MISSING if usual_gaps else {""}) - {str(level).casefold() for level in levels}
    return np.array([np.nan if text.casefold() in gaps else text for text in texts], object)[codes]


def _levels(words: np.ndarray) -> np.ndarray:
    """Levels as numbers if they all are, unless that would join two, such as 1.1 and 1.10."""
    codes, levels = pd.factorize(words)
    numbers = np.array([cells.number(level) for level in levels], float)
    if np.isfinite(numbers).all() and len(set(numbers)) == len(numbers):
        return np.append(numbers, np.nan)[codes]
    return words


def _numbers(
    table: Table, j: int, parts: _Spelled, mark: str | None, is_decided: bool
) -> np.ndarray:
    values = parts.values[mark or "."]
    units = np.array([cells.split_unit(text)[1] for text in parts.texts])
    usual = pd.Series(units[parts.codes][parts.readable[parts.codes]]).mode()
    odd_unit = parts.readable & (units != (usual.iloc[0] if len(usual) else ""))
    if len(stray := parts.rows_with((np.isnan(values) & ~parts.missing) | odd_unit)):
        remedy = "name it in `missing_values=`"
        remedy = (
            f"or {remedy}"
            if is_decided
            else f"{remedy}, or the column in `categorical=` or `drop=`"
        )
        raise ValueError(
            f"{table.cell(stray[0], j)} is not a number like the rest of the column. "
            f"Correct the cell, {remedy}."
        )
    if mark is None and len(unsure := parts.rows_with(np.abs(values - parts.values[","]) > 0)):
        raise ValueError(
            f"{table.cell(unsure[0], j)} could have a decimal mark or a thousands separator. "
            "Name the decimal mark: `decimal='.'` or `decimal=','`"
        )
    return values[parts.codes]
