"""The sheet of rows to check: what it shows, and its answers as a spreadsheet saves them.

A sheet has the columns `row`, `label` and `clean_label`, and then the table's own. Whoever checks a
row writes its true class under `clean_label`. A spreadsheet may then sort the lines and respell any
cell, so a line is found by its `row`, and the other cells only confirm that the table is the same.
"""

import codecs
import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from jaxnoise.core.names import unused
from jaxnoise.data import cells
from jaxnoise.data.arrays import labels_for
from jaxnoise.data.cells import count, listing
from jaxnoise.data.dataset import Dataset, class_index, codebook_of, with_clean_labels
from jaxnoise.data.files.columns import typed
from jaxnoise.data.files.reading import read_file
from jaxnoise.data.files.table import Table
from jaxnoise.data.writing import write_csv
from jaxnoise.spec.reading import checked

SHEET = "to-check.csv"
ROW, LABEL, ANSWER = "row", "label", "clean_label"

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
# What spreadsheets save as "CSV" outside Western Europe's Windows. The classes tell which it is.
_LEGACY_ENCODINGS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gbk", "cp949", "big5", "mac_roman", "cp850"),
)
_MOST_COMPARED_COLUMNS, _MOST_COMPARED_LINES = 30, 200
_INTACT_SHARE = 0.8  # of a column's cells, which agree with the table if the sheet is its own
_SWITCHES = {"false": 0, "true": 1}
_NOT_PLAIN = re.compile("[^a-z0-9]+")


def sheet_path(clean_label: object) -> Path | None:
    """The sheet that `clean_label` names, or None if it is a column's name or an array."""
    if isinstance(clean_label, str):
        is_path = Path(clean_label).name != clean_label and Path(clean_label).is_file()
        return Path(clean_label) if is_path or clean_label.lower().endswith(_SUFFIXES) else None
    return Path(clean_label) if isinstance(clean_label, os.PathLike) else None


def write_sheet(data: Dataset, chosen: np.ndarray, path: Path) -> None:
    """Write a sheet of these positions in `data`, in this order, with any answers already known."""
    rows = data.rows[chosen]
    sheet = _shown_columns(data).iloc[rows].reset_index(drop=True)
    answers = np.full(len(rows), "", object)
    if data.clean_y is not None:
        known = data.checked[chosen]
        true = class_index(replace(data, y=data.clean_y))[chosen]
        answers[known] = np.array(data.classes, object)[true[known]]
    sheet.insert(0, ROW, rows)
    sheet.insert(2, ANSWER, answers)
    write_csv(sheet, path)
    if not (content := path.read_bytes()).isascii():
        path.write_bytes(codecs.BOM_UTF8 + content)  # or Excel takes it for the local encoding


def with_checked_rows(data: Dataset, clean_label: object) -> Dataset:
    """`data`, read already, with only these true labels: a sheet, an array, or a column's name.

    Given none, a data set keeps its checked rows. One that knows all its true labels is a
    benchmark, and loses them, since no user of its given labels would have them.
    """
    if clean_label is None:
        return without_clean_labels(data) if data.checked.all() else data
    if path := sheet_path(clean_label):
        return with_answers(data, path)
    if data.draw is not None:
        raise ValueError(f"{data.name} draws fresh rows, so it takes no `clean_label=`.")
    frame = pd.DataFrame(index=range(len(data.y))) if data.frame is None else data.frame
    if np.ndim(clean_label):  # type: ignore[arg-type]
        values = labels_for(frame, clean_label, "`clean_label`", complete=False)  # type: ignore[arg-type]
    elif frame.columns.empty:
        raise ValueError("With plain arrays, `clean_label` must be an array or a sheet's path.")
    else:
        table = Table(data.name, frame, options=codebook_of(data).options)
        j = table.find(clean_label, "`clean_label`")
        if table.names[j] in (column.name for column in codebook_of(data).columns):
            raise ValueError(
                f"{data.name} was read with {cells.quote(table.names[j])} as a feature. "
                "Give `clean_label` where the table is read, so that no model sees the column."
            )
        values = typed(table, [j], text={j: data.classes})[j]
    return with_clean_labels(without_clean_labels(data), values[data.rows])


def without_clean_labels(data: Dataset) -> Dataset:
    return replace(data, clean_y=None, _unchecked=None)


def with_answers(data: Dataset, path: Path) -> Dataset:
    """`data` with the true labels that a filled-in sheet gives. Its other rows are not checked."""
    sheet = _read_sheet(path, data)
    answers = _answers(sheet, _shown_columns(data), data)
    notes = [f"Read {count(len(answers), 'answer')} from {sheet.name}."]
    if left_out := len(answers.keys() - set(data.rows.tolist())):
        notes.append(f"{left_out:,} of them are of rows that are left out.")
    values = np.array([answers.get(row) for row in data.rows.tolist()], object)
    unchecked = replace(without_clean_labels(data), notes=(*data.notes, " ".join(notes)))
    data = with_clean_labels(unchecked, values)
    return replace(data, notes=tuple(dict.fromkeys(data.notes)))


def _read_sheet(path: Path, data: Dataset) -> Table:
    """In the first of the encodings in which the fewest of its labels and answers are no class."""
    classes, readings, errors = _known_classes(data), [], []
    for encoding in (None, codebook_of(data).options.get("encoding"), *_LEGACY_ENCODINGS):
        try:
            sheet = read_file(path, checked({"header": True, "encoding": encoding}))
        except ValueError as error:
            errors.append(error)
            continue
        texts = {
            text for name in (LABEL, ANSWER) if sheet.matches(name) for text in _texts(sheet, name)
        }
        # Another encoding cannot mend a text that is plain ASCII, such as "?".
        strange = sum(_class_meant(text, classes) is None for text in texts if not text.isascii())
        if not strange:
            return sheet
        readings.append((strange, sheet))
    if not readings:
        raise errors[0]
    return min(readings, key=lambda reading: reading[0])[1]


def _known_classes(data: Dataset) -> tuple[Hashable, ...]:
    """With those that were joined, where one class stands against the rest."""
    return tuple(dict.fromkeys((*codebook_of(data).classes.labels, *data.classes)))


def _shown_columns(data: Dataset) -> pd.DataFrame:
    """`label` and the user's columns, for every row of the source, under the sheet's names."""
    frame = pd.DataFrame(index=range(len(data.y))) if data.frame is None else data.frame
    codebook, names = codebook_of(data), Table(data.name, frame).names
    columns = {name: frame.iloc[:, j].array for j, name in enumerate(names)}
    if codebook.label in columns:
        labels = columns.pop(codebook.label)
    else:
        labels = np.full(len(frame), "", object)
        labels[data.rows] = np.array(data.classes, object)[class_index(data)]
    columns.pop(codebook.clean_label, None)  # type: ignore[arg-type]

    index = frame.index
    levels = [
        (str("index" if name is None else name), index.get_level_values(level).array)
        for level, name in enumerate(index.names)
        if name is not None or not index.equals(pd.RangeIndex(len(frame)))
    ]
    shown, taken = {LABEL: labels}, {ROW, LABEL, ANSWER}
    for name, values in [*levels, *columns.items()]:
        name = unused(name, taken, key=cells.fold)
        taken.add(cells.fold(name))
        shown[name] = values
    return pd.DataFrame(shown)


def _answers(sheet: Table, shown: pd.DataFrame, data: Dataset) -> dict[int, Hashable]:
    """The true class of each row of the source that has an answer."""
    for name in (ROW, ANSWER):
        if len(sheet.matches(name)) != 1:
            raise ValueError(
                f"{sheet.name} needs one column named {name!r}, as in the sheet that an audit with "
                f"`sample=` writes. Its columns: {listing(sheet.names)}."
            )
    classes = _known_classes(data)
    texts = _texts(sheet, ANSWER)
    meant = {text: _class_meant(text, classes) for text in set(texts)}
    lines = [
        line
        for line, text in enumerate(texts)
        if meant[text] is not None or text.casefold() not in cells.MISSING_NUMBER
    ]
    if not lines:
        raise ValueError(
            f"{sheet.name} has no answers. Write each row's true class under {ANSWER!r}, also "
            "where its label is right."
        )
    rows = _row_numbers(sheet, lines, len(shown), data.name)
    _check_same_table(sheet, lines, rows, shown, data.name)

    labels = [_class_meant(_text(label), classes) for label in shown[LABEL].iloc[rows]]
    _check_codes_are_whole(sheet, [texts[line] for line in lines], labels, classes)
    respelled = _respelled_classes(sheet, lines, labels)
    answers: dict[int, Hashable] = {}
    for line, row in zip(lines, rows, strict=True):
        where = sheet.cell(line, sheet.matches(ANSWER)[0])
        if (answer := meant[texts[line]]) is None:
            answer = respelled.get(cells.fold(texts[line]))
        if answer is None:
            raise ValueError(
                f"{where} is none of the classes {listing(classes)}. Correct it, or leave it empty."
            )
        if answers.setdefault(row, answer) != answer:
            raise ValueError(f"{where} contradicts an earlier answer for row {row}.")
    if sheet.matches(LABEL):
        drawn = [_class_meant(text, classes) for text in np.array(_texts(sheet, LABEL))[lines]]
        _check_not_corrected(sheet, [answers[row] for row in rows], drawn, labels, data.name)
    return answers


def _check_not_corrected(
    sheet: Table, answers: list[Hashable], drawn: list[Hashable], labels: list[Hashable], name: str
) -> None:
    """Once its rows are corrected in the table, a sample no longer shows how the others err."""
    # By their keys, since a spreadsheet may have turned the sheet's 0215 into 215.
    corrected = sum(
        then is not None and cells.key(then) != cells.key(now) and now == answer
        for answer, then, now in zip(answers, drawn, labels, strict=True)
    )
    if corrected:
        raise ValueError(
            f"{name} has had {count(corrected, 'label')} corrected since {sheet.name} was drawn, "
            "so the sample no longer shows how often the other labels are wrong. Give those rows "
            f"their earlier labels again, which the sheet has under {LABEL!r}. Its answers replace "
            "them in any model."
        )


def _text(cell: object) -> str:
    """A cell's text, without the apostrophe that kept it from being a formula."""
    return "" if pd.isna(cell) is True else cells.tidy(str(cell)).removeprefix("'")


def _texts(sheet: Table, column: str) -> list[str]:
    return [_text(cell) for cell in sheet.frame.iloc[:, sheet.matches(column)[0]]]


def _class_meant(text: str, classes: Sequence[Hashable]) -> Hashable:
    """The one class that this spells in any letter case or number format, or None."""
    spellings = [_text(label) for label in classes]
    if text in spellings:
        return classes[spellings.index(text)]
    for key in (cells.key(text), cells.number(text, ",")):
        alike = [
            label
            for label, spelling in zip(classes, spellings, strict=True)
            if key is not None and key in (cells.key(spelling), _SWITCHES.get(spelling.lower()))
        ]
        if len(alike) == 1:
            return alike[0]
    return None


def _respelled_classes(
    sheet: Table, lines: list[int], labels: list[Hashable]
) -> dict[str, Hashable]:
    """What the spreadsheet made of each class, such as a date of 1-2, as its `label` cells show."""
    found: dict[str, set[Hashable]] = {}
    if sheet.matches(LABEL):
        texts = _texts(sheet, LABEL)
        for line, label in zip(lines, labels, strict=True):
            found.setdefault(cells.fold(texts[line]), set()).add(label)
    # A class that also stands as it was written was not respelled: someone edited that cell.
    intact = {label for text, among in found.items() for label in among if _spells(text, label)}
    return {
        text: next(iter(among))
        for text, among in found.items()
        if len(among) == 1 and not among & intact
    }


def _spells(text: str, label: Hashable) -> bool:
    return cells.key(text) == cells.key(_text(label))


def _check_codes_are_whole(
    sheet: Table, answers: list[str], labels: list[Hashable], classes: Sequence[Hashable]
) -> None:
    """Refuse the answer 215 if 0215 is a class too, and the answers seem to have lost its zero."""
    for code in set(labels) - {None}:
        bare = cells.show(cells.key(code))
        twins = [label for label in classes if cells.key(label) == cells.key(code)]
        is_number = not isinstance(cells.key(code), str)
        if is_number and len(twins) > 1 and bare in answers and _text(code) not in answers:
            raise ValueError(
                f"In {sheet.name}, the answer {bare} could be any of {listing(twins)}, since a "
                "spreadsheet saves them as one number. Format the column as text, and enter those "
                "answers again."
            )


def _row_numbers(sheet: Table, lines: list[int], rows: int, name: str) -> list[int]:
    """They may have gained decimals or a thousands separator, in either convention."""
    texts, faults = _texts(sheet, ROW), []
    for mark in ".,":
        numbers = [cells.number(texts[line], mark) for line in lines]
        valid = [int(n) for n in numbers if n is not None and 0 <= n < rows and n.is_integer()]
        if len(valid) == len(lines):
            return valid
        faults.append([line for line, n in zip(lines, numbers, strict=True) if n not in valid])
    raise ValueError(
        f"{sheet.cell(min(faults, key=len)[0], sheet.matches(ROW)[0])} is no row of {name}, whose "
        f"rows count from 0 to {rows - 1:,}."
    )


def _check_same_table(
    sheet: Table, lines: list[int], rows: list[int], shown: pd.DataFrame, name: str
) -> None:
    """Refuse a sheet of another table, or of this one before rows were moved, added or removed.

    A cell that the spreadsheet garbled agrees with no row. A line that is out of place agrees
    better with some other row than with its own.
    """
    shared = [str(column) for column in shown if sheet.matches(column)][:_MOST_COMPARED_COLUMNS]
    if not shared:
        return
    columns = {column: _Comparable(shown[column]) for column in shared}
    texts = {column: _texts(sheet, column) for column in shared}
    # Either side's labels may have been edited, so they place a line only if nothing else can.
    telling = np.array([column != LABEL or len(shared) == 1 for column in shared])
    remedy = "Give the table as it was when the sheet was drawn, with its rows in the same order."
    compared = list(zip(lines, rows, strict=True))[:: 1 + len(lines) // _MOST_COMPARED_LINES]
    agreements = []
    for line, row in compared:
        agrees = np.array([columns[column].agrees(texts[column][line]) for column in shared])
        agreements.append(agrees[:, row].copy())
        fits = agrees[telling].sum(0)
        if fits.max() > fits[row]:
            raise ValueError(
                f"{sheet.name}, {sheet.place(line)}, does not show row {row} of {name}. {remedy}"
            )
    if shared != [LABEL] and np.mean(agreements, 0).max() < _INTACT_SHARE:
        raise ValueError(f"{sheet.name} does not show the rows of {name}. {remedy}")


class _Comparable:
    """A column of the table, reduced to what survives a spreadsheet."""

    def __init__(self, column: pd.Series) -> None:
        is_plain = column.dtype.kind in "iuf"
        numbers = column if is_plain else pd.to_numeric(column.astype(str), errors="coerce")
        self._numbers = numbers.to_numpy(float, na_value=np.nan)
        self._codes = np.full(len(column), -1)
        words = ~np.isfinite(self._numbers)
        self._codes[words], distinct = pd.factorize(
            np.array([_letters_and_digits(_text(cell)) for cell in column[words]], object)
        )
        self._code_of = {text: code for code, text in enumerate(distinct)}

    def agrees(self, text: str) -> np.ndarray:
        """Which rows a spreadsheet could show as this text, with numbers rounded."""
        agrees = self._codes == self._code_of.get(_letters_and_digits(text), -2)
        for number in {cells.number(text, mark) for mark in ".,"}:
            if number is not None and np.isfinite(number):
                last_digit = int(Decimal(repr(number)).normalize().as_tuple().exponent)
                last_digit = last_digit if "e" in text.lower() else min(last_digit, 0)
                slack = 0.51 * 10.0**last_digit + 1e-6 * abs(number)  # float32 has seven digits
                agrees |= np.abs(self._numbers - number) <= slack
        return agrees


def _letters_and_digits(text: str) -> str:
    """Those of ASCII, which every encoding keeps."""
    return _NOT_PLAIN.sub("", text.lower())
