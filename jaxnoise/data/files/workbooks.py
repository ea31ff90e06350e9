"""Excel workbooks, as rows of text that go the same way as a CSV file's."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import IO, TYPE_CHECKING

import pandas as pd

from jaxnoise.core.extras import require
from jaxnoise.core.names import unknown
from jaxnoise.data import cells, limits
from jaxnoise.data.files import layout
from jaxnoise.data.files.table import Table, reading_as
from jaxnoise.spec.reading import ReadOptions

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from xlrd.sheet import Cell

Sheets = dict[str, Callable[[], list[list[str]]]]

_SHEET_PATH = re.compile(r"xl/worksheets/[^/]+\.xml")
_NAMESPACE = re.compile(rb"<(\w+:|)worksheet\b")
_ROW_NUMBER = re.compile(rb"""[^>]*?\sr=["'](\d{1,18})""")
_BLOCK_BYTES = 2**20


class _Fraction(str):
    """A cell that is stored as a number, so that 1.125 cannot mean 1125, as typed text could."""


class _Duration(str):
    """A length of time, or a time of day, in seconds."""


class _Unsaved(str):
    """A formula that no spreadsheet program has worked out."""


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    """The sheet that the options name, or else the only one that holds a table."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and drawings
        sheets = (_xlsx_sheets if content[:2] == b"PK" else xls_sheets)(name, content)
        if "sheet" in options:
            chosen = [
                title for title in sheets if cells.fold(title) == cells.fold(options["sheet"])
            ]
            if not chosen:
                raise unknown("`sheet`", options["sheet"], sheets)
            found = {chosen[0]: sheets[chosen[0]]()}
        else:
            found = {title: rows for title in sheets if _holds_table(rows := sheets[title]())}
    if not found:
        raise ValueError(f"{name} has no sheet with data rows.")
    if len(found) > 1:
        raise ValueError(f"{name} has tables on {cells.listing(found)}. Choose one with `sheet=`.")
    [(title, rows)] = found.items()
    width = max(map(len, rows), default=0)
    limits.check_shape(name, len(rows), width - 1)
    numbered = [
        (line, row + [""] * (width - len(row)))
        for line, row in enumerate(rows, start=1)
        if line > options.get("skip", 0) and any(row)
    ]
    table = layout.arrange(name, numbered, options.get("header"))
    for j, column in enumerate(table.frame.to_numpy().T):
        kinds = list(map(type, column))
        if _Fraction in kinds or _Duration in kinds:
            table.pointed |= {j}
        if _Duration in kinds:
            table.notes.append(f"Read the times in {cells.quote(table.names[j])} as seconds.")
        if _Unsaved in kinds:
            table.unsaved[j] = kinds.index(_Unsaved)
    table.frame = table.frame.map(str).astype(object)
    if len(sheets) > 1:
        table.notes.insert(0, f"Read the sheet {cells.quote(title)}.")
    return table


def xls_sheets(name: str, content: bytes) -> Sheets:
    xlrd = require("xlrd", "excel")
    with reading_as(name, "Excel"):
        book = xlrd.open_workbook(file_contents=content, on_demand=True, logfile=io.StringIO())

    def value(cell: "Cell") -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    def rows(title: str) -> list[list[str]]:
        with reading_as(name, "Excel"):
            return [[_text(value(c)) for c in row] for row in book.sheet_by_name(title).get_rows()]

    return {title: partial(rows, title) for title in book.sheet_names()}


def _xlsx_sheets(name: str, content: bytes) -> Sheets:
    _check_xlsx(name, content)
    openpyxl = require("openpyxl", "excel")

    @cache
    def book(saved_values: bool) -> "Workbook":
        with reading_as(name, "Excel"):
            return openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=saved_values
            )

    def lines(title: str, saved_values: bool) -> Iterator[tuple[int, tuple["ReadOnlyCell", ...]]]:
        sheet = book(saved_values)[title]
        sheet.reset_dimensions()  # some programs state a wrong size
        with reading_as(name, "Excel"):
            yield from enumerate(sheet.iter_rows())

    def rows(title: str) -> list[list[str]]:
        found: dict[int, list[str]] = {}
        blanks = set()  # cells that are stored with no value: formatting, or else formulas
        for i, row in lines(title, saved_values=True):
            blanks |= {
                (i, j)
                for j, cell in enumerate(row)
                if cell.value is None and cell.data_type == "n" and hasattr(cell, "row")
            }
            texts = [_text(cell.value) for cell in row]
            while texts and not texts[-1]:
                texts.pop()
            # Formatting alone can leave a million empty rows below the table.
            if texts:
                limits.check_shape(name, i + 1, len(texts) - 1)
                found[i] = texts
        for i, row in lines(title, saved_values=False) if blanks else ():
            for j, cell in enumerate(row):
                if cell.data_type == "f" and (i, j) in blanks:
                    texts = found.setdefault(i, [])
                    texts += [""] * (j + 1 - len(texts))
                    texts[j] = _Unsaved(getattr(cell.value, "text", cell.value))
        return [found.get(i, []) for i in range(max(found, default=-1) + 1)]

    return {sheet.title: partial(rows, sheet.title) for sheet in book(True).worksheets}


def _check_xlsx(name: str, content: bytes) -> None:
    """Refuse what is no workbook or passes a limit, since openpyxl would take minutes to tell."""
    with reading_as(name, "Excel"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    with archive:
        limits.check_bytes(name, sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError(f"{name} is not an Excel workbook. Unpack it, or save it as CSV.")
        for path in filter(_SHEET_PATH.fullmatch, archive.namelist()):
            with reading_as(name, "Excel"), archive.open(path) as sheet:
                lines = _count_rows(sheet, limits.MAX_ROWS + 1)
            limits.check_lines(name, lines)


def _count_rows(sheet: IO[bytes], most: int) -> int:
    """How far down a sheet's XML reaches, from its row tags alone. It stops once past `most`."""
    text = sheet.read(_BLOCK_BYTES)
    root = _NAMESPACE.search(text)
    tag = b"<" + (root[1] if root else b"") + b"row"
    rows = 0
    while text and rows <= most:
        following = sheet.read(_BLOCK_BYTES)
        # The last tag may be cut in two, so it goes with the next block.
        cut = text.rfind(b"<", -1024) if following else -1
        text, carried = (text, b"") if cut < 0 else (text[:cut], text[cut:])
        rows += text.count(tag)
        # A row may state its number, and so pass over any count of empty ones.
        if (last := text.rfind(tag + b" ")) >= 0 and (stated := _ROW_NUMBER.match(text, last)):
            rows = max(rows, int(stated[1]))
        text = carried + following
    return rows


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.time | datetime.timedelta):
        span = value.isoformat() if isinstance(value, datetime.time) else value
        return _Duration(pd.Timedelta(span).total_seconds())
    if isinstance(value, float) and not value.is_integer():
        return _Fraction(value)
    return "" if value is None else cells.show(value)


def _holds_table(rows: list[list[str]]) -> bool:
    return sum(sum(map(bool, row)) > 1 for row in rows) > 1
