"""Give each column of a table its type: numbers, or tidy text. A missing cell becomes NaN."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import listing
from jaxnoise.data.files.table import Table

# A point that cannot be grouping thousands, in cells that are one to a line.
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}\s*$)|(?:^|\s)[+-]?(?:0|\d{4,})?\.", re.MULTILINE)


@dataclass
class _Spelled:
    """A column's distinct texts, each read with either decimal mark (NaN where it cannot be)."""

    codes: np.ndarray
    texts: list[str]
    values: dict[str, np.ndarray]

    @classmethod
    def of(cls, column: np.ndarray) -> "_Spelled":
        codes, texts = _distinct(column)
        values = {m: np.array([cells.number(text, m) for text in texts], float) for m in ".,"}
        return cls(codes, texts, values)

    def rows_with(self, chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(chosen[self.codes])

    @property
    def readable(self) -> np.ndarray:
        return ~(np.isnan(self.values["."]) & np.isnan(self.values[","]))

    @property
    def missing(self) -> np.ndarray:
        return np.array([text.casefold() in cells.MISSING_NUMBER for text in self.texts], bool)

    @property
    def only_numbers(self) -> bool:
        pairs = zip(self.readable, self.texts, strict=True)
        return all(readable or text.casefold() in cells.MISSING for readable, text in pairs)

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
    decimal: str | None = None,
    lenient: Collection[int] = (),
    numeric: Collection[int] = (),
    text: Collection[int] = (),
) -> dict[int, np.ndarray]:
    """The columns at these positions, each as an array of numbers or of tidy text (objects).

    A word in a column that is at least half numbers is an error, unless the column is `lenient`:
    then all of it is text. `numeric` and `text` columns have their type already decided.
    """
    done: dict[int, np.ndarray] = {}
    simple: dict[int, np.ndarray] = {}
    spelled: dict[int, _Spelled] = {}
    commas: list[int] = []
    order = list(columns)
    for j in order:
        column = table.frame.iloc[:, j]
        if column.dtype.kind == "c":
            raise ValueError(f"{table.cell(0, j)} is a complex number.")
        if column.dtype.kind in "iuf" and j not in text:
            native = isinstance(column.dtype, np.dtype)
            done[j] = column.to_numpy() if native else column.to_numpy(float, na_value=np.nan)
            continue
        raw = _strings(column)
        if j in text:
            done[j] = _words(*_distinct(raw))
        elif (j in table.pointed or decimal != ",") and (
            values := _simple_numbers(raw)
        ) is not None:
            done[j] = values
            if j not in table.pointed:
                simple[j] = raw
        elif decimal != "." and (values := _comma_numbers(raw, decimal == ",")) is not None:
            done[j] = values
            commas += [j] * ("," in "".join(raw))
        elif (parts := _Spelled.of(raw)).mostly_numbers or j in numeric:
            spelled[j] = parts
        else:
            done[j] = _words(parts.codes, parts.texts)

    marks = {parts.mark for parts in spelled.values()} - {None} | ({","} if commas else set())
    if decimal is None and (spelled or commas or table.separator == ";"):
        # "1.250" is 1250 in a file with decimal commas, so simple columns get a second look.
        pointed = {j: joined for j, raw in simple.items() if "." in (joined := "\n".join(raw))}
        unsure = [j for j, joined in pointed.items() if not _DECIMAL_POINT.search(joined)]
        if len(unsure) < len(pointed):
            marks.add(".")
        if "," in marks:
            spelled.update({j: _Spelled.of(simple[j]) for j in unsure})
        elif unsure and not marks and table.separator == ";":
            table.notes.append("Read '.' as the decimal mark; if it groups thousands, --decimal ,")

    shared = marks.pop() if len(marks) == 1 else None
    for j, parts in spelled.items():
        if j in lenient and not parts.only_numbers:
            done[j] = _words(parts.codes, parts.texts)
            continue
        mark = "." if j in table.pointed else decimal or parts.mark or shared
        done[j] = _numbers(table, j, parts, mark)
        if mark == "," and any("," in text or "." in text for text in parts.texts):
            commas.append(j)
    if commas:
        names = listing(table.names[j] for j in sorted(commas))
        table.notes.append(f"Read ',' as the decimal mark in {names}.")

    for j, values in done.items():
        if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            raise ValueError(f"{table.cell(int(infinite.argmax()), j)} is not a finite number.")
    return {j: done[j] for j in order}


def _strings(column: pd.Series) -> np.ndarray:
    if column.dtype == np.dtype(bool):
        return np.array(["False", "True"], object)[column.to_numpy(int)]
    raw = column.astype(object).to_numpy()
    if pd.api.types.infer_dtype(raw, skipna=False) == "string":
        return raw
    absent = pd.isna(raw)
    return np.array(["" if gap else str(v) for v, gap in zip(raw, absent, strict=True)], object)


def _simple_numbers(raw: np.ndarray) -> np.ndarray | None:
    """The quick way, for a column of numbers as programs write them, with or without gaps."""
    try:
        values = raw.astype(float)
    except ValueError:
        gaps = pd.Series(raw, dtype=object).isin(["", "?", "NA"]).to_numpy()
        try:
            values = np.where(gaps, "nan", raw).astype(float)
        except ValueError:
            return None
    return None if "_" in "".join(raw) else values  # Python reads the code 2024_01 as a number


def _comma_numbers(raw: np.ndarray, certain: bool) -> np.ndarray | None:
    """The same for decimal commas, provided that some comma cannot be grouping thousands."""
    joined = "\n".join(raw)
    pointed = joined.replace(",", ".")
    if "." in joined or not (certain or _DECIMAL_POINT.search(pointed)):
        return None
    parts = pointed.split("\n")
    return _simple_numbers(np.array(parts, object)) if len(parts) == len(raw) else None


def _distinct(raw: np.ndarray) -> tuple[np.ndarray, list[str]]:
    codes, texts = pd.factorize(raw)
    return codes, [cells.tidy(text) for text in texts]


def _words(codes: np.ndarray, texts: list[str]) -> np.ndarray:
    words = [np.nan if text.casefold() in cells.MISSING else text for text in texts]
    return np.array(words, object)[codes]


def _numbers(table: Table, j: int, parts: _Spelled, mark: str | None) -> np.ndarray:
    values = parts.values[mark or "."]
    units = np.array([cells.split_unit(text)[1] for text in parts.texts])
    usual = pd.Series(units[parts.codes][parts.readable[parts.codes]]).mode()
    odd_unit = parts.readable & (units != (usual.iloc[0] if len(usual) else ""))
    if len(stray := parts.rows_with((np.isnan(values) & ~parts.missing) | odd_unit)):
        raise ValueError(
            f"{table.cell(stray[0], j)} is not a number like the rest of the column. "
            "Correct the cell, or name the column in --categorical or --drop."
        )
    if mark is None and len(unsure := parts.rows_with(np.abs(values - parts.values[","]) > 0)):
        raise ValueError(
            f"{table.cell(unsure[0], j)} could have a decimal mark or a thousands separator. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )
    return values[parts.codes]
