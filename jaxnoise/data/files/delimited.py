"""Delimited text: work out its encoding and separator, and split it into cells."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from jaxnoise.data import cells, limits
from jaxnoise.data.files import layout
from jaxnoise.data.files.layout import Line
from jaxnoise.data.files.table import Table
from jaxnoise.spec.reading import ReadOptions

_ENCODINGS = ("utf-8", "utf-8-sig", "cp1252")
_WIDE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_SEPARATORS = ("\t", ";", "|", ",")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_CHARACTERS = 2**20


def decode(name: str, content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The file's text, and a note if its encoding had to be assumed."""
    import chardet

    codec = (
        encoding
        or chardet.detect(
            content.removesuffix(b"\x1a"),  # DOS's end-of-file mark
            max_bytes=len(content) + 1,
            include_encodings=_ENCODINGS + _WIDE_ENCODINGS,
            compat_names=False,
        )["encoding"]
    )
    if codec is None:
        raise ValueError(f"{name} is not text, nor a format that can be read. Check `encoding=`.")
    try:
        text = content.decode(codec)
    except LookupError:
        raise ValueError(f"Unknown `encoding` {codec!r}.") from None
    except UnicodeError:
        raise ValueError(f"{name} is not {codec} text. Check `encoding=`.") from None
    assumed = encoding is None and codec == "cp1252" and not text.isascii()
    notes = ["Read as Windows-1252, since it is not UTF-8 (see `encoding=`)."] if assumed else []
    return text.lstrip("\ufeff").rstrip("\x1a\0"), notes


def read_delimited(name: str, text: str, options: ReadOptions, label_is_first: bool) -> Table:
    skip, separator = options.get("skip", 0), options.get("separator")
    if declared := _SEPARATOR_LINE.match(text):
        skip, separator = max(skip, 1), separator or declared[1]
    if re.match(r'\s*(<[?!a-z]|[\[{]\s*["{\[])', text):
        raise ValueError(f"{name} holds HTML, XML or JSON, not a table. Save it as CSV.")
    separator = separator or _find_separator(name, text[:_SAMPLE_CHARACTERS], skip)
    sample = _sample(name, text[:_SAMPLE_CHARACTERS], separator, skip)
    height = max(text.count("\n"), text.count("\r")) - 1
    limits.check_shape(name, height, layout.usual_length(sample) - 1 if sample else 0)
    lines = list(_split(name, text, separator, skip))
    table = layout.arrange(name, lines, options.get("header"), label_is_first)
    table.separator = separator
    return table


def _split(name: str, text: str, separator: str, skip: int) -> Iterator[Line]:
    """The rows that hold anything, each with the line that it starts on."""
    raw: list[str] = []

    def source() -> Iterator[str]:
        for line in islice(io.StringIO(text, newline=""), skip, None):
            raw.append(line.replace("\t", " ").strip() + "\n" if separator == " " else line)
            yield raw[-1]

    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for row in read(source()):
            if len(raw) > 1:  # a cell of several lines, or the rows after a stray quote
                next(read(raw, strict=True))
            if any(map(str.strip, row)) and not row[0].startswith("```"):
                yield line, row
            line += len(raw)
            raw.clear()
    except csv.Error:
        raise ValueError(
            f"{name}, line {line}, has a quote that is not closed, "
            f"or a cell of over {csv.field_size_limit():,} characters."
        ) from None


def _sample(name: str, text: str, separator: str, skip: int) -> list[list[str]]:
    rows = []
    try:
        for _, row in islice(_split(name, text, separator, skip), 100):
            rows.append(row)
    except ValueError:
        pass  # a wrong separator can unbalance quotes; the full reading reports a real fault
    return rows


def _find_separator(name: str, text: str, skip: int) -> str:
    """The separator that gives the most rows of one length."""
    share: dict[str, float] = {}
    regular: dict[str, list[list[str]]] = {}
    unquoted = re.sub(r'"[^"]*"', "", text)
    for separator in (*filter(unquoted.__contains__, _SEPARATORS), " "):
        rows = _sample(name, text, separator, skip)
        if rows and (length := layout.usual_length(rows)) > 1:
            regular[separator] = [row for row in rows if len(row) == length]
            share[separator] = len(regular[separator]) / len(rows)
    best = max((s for s in _SEPARATORS if s in share), key=share.__getitem__, default=" ")
    if share.get(" ", 0) > max(0.5, share.get(best, 0)):
        # A bar or a semicolon may be part of a word: then only spaces set the numbers free.
        frees = [any(cells.is_number(cell.strip()) for cell in regular[s][-1]) for s in (best, " ")]
        if share[best] < 0.5 or frees == [False, True]:
            return " "
    if best == ",":
        # Decimal commas split rows evenly too: prefer a separator that leaves them in numbers.
        for separator, rows in regular.items():
            if separator != "," and share[separator] >= 0.5:
                held = [cell for row in rows[1:] for cell in row if "," in cell]
                inside = not any(cell.endswith(",") for cell in held)  # "1, 2" is two cells
                if held and inside and all(cells.is_number(cells.tidy(cell)) for cell in held):
                    return separator
    return best if share else ","
