"""The options for reading a table, which every function and command that takes data shares."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, cast, get_type_hints

from jaxnoise.core.names import unknown
from jaxnoise.spec.kinds import Choice, Count, Kind, Switch, Text, as_tuple, items
from jaxnoise.spec.settings import Section, Setting

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


EVERY_COLUMN = "*"
_OF_A_COLUMN = re.compile(r"([\w*][^=]*?) *= *(.+)")

CellsByColumn = Mapping[str, Sequence[str | float]]


class Cells(Kind[tuple[Any, ...] | CellsByColumn]):
    """Contents of cells, in every column or by column. An empty list says that there are none."""

    toml_type = str | float | list[str | float] | dict[str, str | float | list[str | float]]
    toml_words, metavar = "text or a number or a list, or a table of those by column", "CELLS"

    def check(self, name: str, value: Any) -> tuple[Any, ...] | CellsByColumn:
        if isinstance(value, Mapping):
            return {str(column): as_tuple(cells) for column, cells in value.items()}
        return as_tuple(value)

    def parse(self, name: str, given: str) -> list[str] | CellsByColumn:
        found: dict[str, list[str]] = {}
        for item in items(given):
            named = _OF_A_COLUMN.fullmatch(item)
            column, cell = named.groups() if named else (EVERY_COLUMN, item)
            found.setdefault(column, []).append(cell)
        return found if found.keys() - {EVERY_COLUMN} else found.get(EVERY_COLUMN, [])


class Columns(Kind[tuple[Any, ...] | None]):
    """Names of columns. An empty list is as good as none."""

    toml_type = str | int | list[str | int]
    toml_words, metavar = "text or a whole number or a list", "COLUMNS"

    def check(self, name: str, value: Any) -> tuple[Any, ...] | None:
        return as_tuple(value) or None

    def parse(self, name: str, given: str) -> list[str]:
        return items(given)


class Separator(Text):
    metavar = "CHAR"

    def check(self, name: str, value: Any) -> str:
        separator = _SEPARATORS.get(super().check(name, value), value)
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"{name} must be one character, tab or space, not {separator!r}.")
        return separator


class DecimalMark(Choice):
    metavar = "CHAR"

    def check(self, name: str, value: Any) -> str:
        if value not in self.choices:
            raise ValueError(f"{name} must be {self.toml_words}, not {value!r}.")
        return value


def _option(kind: Kind[Any], help: str, metavar: str | None = None) -> Setting[Any]:
    return Setting(kind, default=None, section=Section.READ, help=help, metavar=metavar)


class ReadOptions(TypedDict, total=False):
    """Every option is optional, and None means "work it out"."""

    missing: Annotated[
        Literal["drop", "impute"],
        _option(Choice("drop", "impute"), "For missing cells: impute (default) or drop.", "RULE"),
    ]
    drop: Annotated[Sequence[str], _option(Columns(), "Columns to leave out.")]
    keep: Annotated[
        Sequence[str], _option(Columns(), "Columns to use although they look like ids.")
    ]
    categorical: Annotated[Sequence[str], _option(Columns(), "Numeric columns to one-hot encode.")]
    header: Annotated[bool, _option(Switch(), "Whether the first row names the columns.")]
    skip: Annotated[int, _option(Count(least=0), "Lines to pass over at the top.")]
    separator: Annotated[str, _option(Separator(), "One character, or tab or space.")]
    decimal: Annotated[
        Literal[".", ","], _option(DecimalMark(".", ","), "The decimal mark: a point or a comma.")
    ]
    encoding: Annotated[str, _option(Text(), "The text encoding, such as cp1251.")]
    # Any value will do, since a sheet's name may be a number, such as a year.
    sheet: Annotated[str, _option(Kind(), "The sheet of a workbook.")]
    missing_values: Annotated[
        Sequence[str | float] | CellsByColumn,
        _option(
            Cells(),
            "What means missing, in place of NA, ? and so on; or beside them in one column, "
            "as age=99.",
        ),
    ]
    classes: Annotated[
        int, _option(Count(least=2), "How many classes there are. It confirms rare ones.")
    ]
    detect_codes: Annotated[
        bool,
        _option(Switch(), "Take 007 for a category and refuse a stray 999999 (default), or not."),
    ]


READ_OPTIONS: Mapping[str, Setting[Any]] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(ReadOptions, include_extras=True).items()
}
# Those that say what a file's cells hold, and not how a model is to use them.
CELL_OPTIONS: Mapping[str, Setting[Any]] = {
    name: option
    for name, option in READ_OPTIONS.items()
    if name not in ("missing", "drop", "keep", "categorical", "classes")
}


def missing_by_column(options: ReadOptions) -> CellsByColumn:
    """`missing_values` as a mapping. Its entry for `EVERY_COLUMN` replaces NA, ? and so on."""
    given = options.get("missing_values", {})
    return given if isinstance(given, Mapping) else {EVERY_COLUMN: given}


def check_keywords(given: Iterable[str], function: Callable[..., object]) -> None:
    """Refuse what is neither one of `function`'s own keywords nor a reading option."""
    parameters = inspect.signature(function).parameters.values()
    known = [*(p.name for p in parameters if p.kind is p.KEYWORD_ONLY), *READ_OPTIONS]
    for key in (key for key in given if key not in known):
        raise unknown("option", key, known)


def checked(given: Mapping[str, Any]) -> ReadOptions:
    """The options that were set, each in its one form."""
    check_keywords(given, checked)
    values = {key: READ_OPTIONS[key].check(key, value) for key, value in given.items()}
    return cast(ReadOptions, {key: value for key, value in values.items() if value is not None})
