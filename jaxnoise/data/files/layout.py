"""Find the table in rows of text: its header, its width, and what lies above and below it."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.cells import count, quote
from jaxnoise.data.files.table import Table

Line = tuple[int, list[str]]  # a line's number in the file, and its cells

_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 100
_MOST_TITLE_ROWS = 50
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt):?")


def arrange(
    name: str, lines: list[Line], header: bool | None, label_is_first: bool = False
) -> Table:
    """The table in these non-empty rows. `header=None` works out whether there is one."""
    if not lines:
        raise ValueError(f"{name} is empty.")
    length = usual_length([row for _, row in lines])
    width = max(_used(row) for _, row in lines if len(row) == length)
    if header is None:
        header_at, start = _Top(name, lines, width).locate()
    else:
        header_at, start = (0, 1) if header else (None, 0)

    notes = []
    if above := (start if header_at is None else header_at):
        notes.append(f"Skipped {count(above, 'line')} above the table: {_excerpt(lines[0])}.")
    body = lines[start:]
    if header_at is None:
        names = [f"x{j + 1}" for j in range(width)]
        notes.append(f"Read without a header: the columns are x1 to x{width} (see `header=`).")
    else:
        for units in lines[header_at + 1 : start]:
            notes.append(f"Skipped line {units[0]}, below the header: {_excerpt(units)}.")
        written = lines[header_at][1]
        names = _names(name, lines[header_at], body, width, label_is_first)
        if any(cells.is_number(cells.tidy(cell)) for cell in written):
            notes.append(f"Read line {lines[header_at][0]} as the header (see `header=`).")
        elif repeats := [line for line, row in body if row == written]:
            notes.append(f"Skipped the header where it is repeated, first at line {repeats[0]}.")
            body = [line for line in body if line[1] != written]
    width = len(names)
    footer = []
    while len(body) > 1 and _is_footer(body, width):
        footer.append(body.pop())
    if footer:
        notes.append(
            f"Skipped {count(len(footer), 'line')} below the table: {_excerpt(footer[-1])}."
        )
    if not body:
        raise ValueError(f"{name} has no data rows.")

    grid = np.empty((len(body), width), dtype=object)
    for position, (line, row) in enumerate(body):
        if len(row) < width or (len(row) > width and _used(row) > width):
            raise ValueError(
                f"{name}, line {line}, has {count(len(row), 'cell')} where the table has {width}. "
                "Correct the line, or check `separator=`."
            )
        grid[position] = row[:width]
    frame = pd.DataFrame(grid, columns=names, dtype=object, copy=False)
    numbers = np.array([line for line, _ in body])
    return Table(
        name=name, frame=frame, lines=numbers, notes=notes, has_header=header_at is not None
    )


def usual_length(rows: list[list[str]]) -> int:
    """The commonest number of cells. Lines of one cell are titles, if there are any others."""
    lengths = Counter(map(len, rows))
    return max(lengths, key=lambda n: (n > 1 and lengths[n] > 1, lengths[n], n))


class _Top:
    """The first rows of a file, judged by what their columns hold further down."""

    def __init__(self, name: str, lines: list[Line], width: int) -> None:
        self.name, self.lines, self.width = name, lines[:_SAMPLE_ROWS], width
        # The label is usually at one end, so a wide table is sampled at both.
        self.columns = [j for j in range(width) if min(j, width - 1 - j) < _SAMPLE_COLUMNS // 2]
        self.rows = [
            [cells.tidy(row[j]) if j < len(row) else "" for j in self.columns]
            for _, row in self.lines
        ]
        self.filled = [sum(bool(cell.strip()) for cell in row) for _, row in self.lines]
        self.usual = sorted(self.filled)[len(self.filled) // 2]
        body = [row for i, row in enumerate(self.rows) if self.is_full(i)][1:]
        self.seen = [Counter(map(cells.fold, column)) for column in zip(*self.rows, strict=True)]
        self.numeric = [
            k
            for k, column in enumerate(zip(*body, strict=True))
            if sum(map(cells.is_number, column)) >= max(1, sum(map(_is_word, column)))
        ]

    def locate(self) -> tuple[int | None, int]:
        """The positions of the header, if there is one, and of the first data row."""
        top = range(min(len(self.rows), _MOST_TITLE_ROWS))
        worded: list[int] = []
        for i in filter(self.is_full, top):
            if self.reads_as_names(i):
                worded.append(i)
            elif self.filled[i] >= self.usual:
                break
        if not self.numeric:  # then the first data rows may look like names too
            worded = sorted(worded, key=lambda i: -self.filled[i])[:1]
        if not worded:
            first = next(filter(self.could_start, top), 0)
            return (first, first + 1) if self.is_numbered_header(first) else (None, first)
        header = max(worded, key=lambda i: len(set(map(str.strip, self.lines[i][1])) - {""}))
        return header, header + 1 + self.is_units(header + 1)

    def is_full(self, i: int) -> bool:
        """Whether the row is filled like most, as a title is not."""
        reaches_end = _used(self.lines[i][1]) == self.width
        return self.filled[i] > self.usual / 2 or (reaches_end and self.filled[i] > 1)

    def could_start(self, i: int) -> bool:
        """Whether a table without a header could begin here, even with a row full of gaps."""
        whole = len(self.lines[i][1]) >= self.width
        return self.is_full(i) or (whole and self.has_number(i, 1))

    def has_number(self, i: int, least: int) -> bool:
        return sum(cells.is_number(self.rows[i][k]) for k in self.numeric) >= least

    def words(self, i: int) -> int:
        return sum(_is_word(self.rows[i][k]) for k in self.numeric)

    def recurring(self, i: int) -> int:
        """How many of the row's words appear again in their columns, as categories do."""
        return sum(
            _is_word(cell) and self.seen[k][cells.fold(cell)] > 1
            for k, cell in enumerate(self.rows[i])
            if k not in self.numeric
        )

    def reads_as_names(self, i: int) -> bool:
        if self.numeric:
            return self.words(i) > 0 and not self.has_number(i, self.words(i))
        # With no numbers to go by: a data row's words are found again in most categorical columns.
        categorical = sum(2 * len(seen) <= len(self.rows) + 1 for seen in self.seen)
        gaps = sum(cell.casefold() in cells.MISSING for cell in self.rows[i] if cell)
        familiar = self.recurring(i) + gaps
        return 2 * familiar <= categorical and not all(map(cells.is_number, self.rows[i]))

    def is_units(self, i: int) -> bool:
        if i >= len(self.rows) - 1 or any(map(cells.is_number, self.rows[i])):
            return False
        return set(self.rows[i]) <= {"", "-"} or (self.words(i) > 0 and self.recurring(i) == 0)

    def is_numbered_header(self, i: int) -> bool:
        """Whether a row of mostly numbers names its columns: 0, 1, 2, or years, or wavelengths."""
        row = self.rows[i]
        numbers = [n for k in self.numeric if (n := cells.number(row[k])) is not None]
        rising = len(numbers) > 1 and all(a < b for a, b in pairwise(numbers))
        alone = [k for k, cell in enumerate(row) if self.seen[k][cells.fold(cell)] == 1]
        # A value that stands alone among two classes is the name of their column.
        odd_label = len(self.rows) > 5 and any(len(self.seen[k]) == 3 for k in alone)
        if row == [str(j) for j in self.columns] and odd_label:
            return True
        if self.words(i) or (odd_label and rising and any(_is_word(row[k]) for k in alone)):
            if rising and all(n.is_integer() for n in numbers) and not self.recurring(i):
                return True
            raise ValueError(
                f"{self.name}, line {self.lines[i][0]}, could be a header or a data row: "
                f"{_excerpt(self.lines[i])}. Say which with `header=True` or `header=False`."
            )
        return False


def _names(
    name: str, header: Line, body: list[Line], width: int, label_is_first: bool
) -> list[str]:
    line, row = header
    if row[0] == "#" and len(row) == width + 1:  # as numpy.savetxt writes it
        return row[1:]
    if len(row) >= width:
        return row[: max(width, _used(row))]
    first = {cells.tidy(other[0]) for _, other in body}
    row_names = len(first) == len(body) and all(text.isdigit() or _is_word(text) for text in first)
    if len(row) == width - 1 and (row_names or label_is_first):  # R writes no name above them
        return ["", *row]
    hint = " If the first column is the label, give `label='first'`." * (len(row) == width - 1)
    raise ValueError(
        f"{name}, line {line}, names {count(len(row), 'column')}, but the rows have {width}. "
        f"Correct the header, or check `separator=` and `skip=`.{hint}"
    )


def _is_footer(body: list[Line], width: int) -> bool:
    """Whether the last row is a total or a remark rather than data."""
    row = body[-1][1]
    filled = [(j, cells.tidy(cell)) for j, cell in enumerate(row) if cell.strip()]
    j, first = filled[0]
    remark = len(filled) == 1 and j == 0 and _is_word(first) and (width > 2 or len(row) < width)
    if not remark and not _TOTAL.fullmatch(first.casefold()):
        return False
    if len(row) >= width and _are_numbered_alike(row[0], body[-2][1][0]):
        return False  # a row that holds its id alone
    return not any(other[j : j + 1] == [row[j]] for _, other in body[-_SAMPLE_ROWS:-1])


def _are_numbered_alike(first: str, second: str) -> bool:
    """Whether two cells differ only in their digits, as A-9 and A-10 do."""
    return re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def _is_word(text: str) -> bool:
    return text.casefold() not in cells.MISSING_NUMBER and not cells.is_number(text)


def _used(row: list[str]) -> int:
    """The number of cells up to the last that holds anything."""
    used = len(row)
    while used and not row[used - 1].strip():
        used -= 1
    return used


def _excerpt(line: Line) -> str:
    return quote(", ".join(filter(None, map(cells.tidy, line[1][:20]))))
