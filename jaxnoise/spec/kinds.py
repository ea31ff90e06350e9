"""The kinds of value that a setting can hold, each as Python, TOML and a flag give it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from jaxnoise.core.keywords import switch, whole
from jaxnoise.core.names import COLUMNS_OPTION, unknown

T = TypeVar("T")

MAX_GRID_POINTS = 10_000


class Kind(Generic[T]):
    """A type of value and its range. `T` is the one form in which a study gets the value.

    Each method's `name` is the setting as a message should give it.
    """

    python_type: Any = Any  # for signatures; as text, if it names a class that is slow to import
    toml_type: Any = str  # what a spec may hold
    toml_words = "text"  # the same, for an error
    flag_type: Any = str  # what typer reads
    metavar: str | None = "NAME"  # what stands for the value in a flag's help

    def check(self, name: str, value: Any) -> T:
        """The value in its one form, or a ValueError. By default, the code that uses it checks."""
        return value

    def parse(self, name: str, given: Any) -> object:
        """The keyword's value, from what typer read."""
        return given


class Switch(Kind[bool]):
    python_type = toml_type = flag_type = bool
    toml_words, metavar = "true or false", None

    def check(self, name: str, value: Any) -> bool:
        return switch(name, value)


class Count(Kind[int]):
    python_type = toml_type = flag_type = int
    toml_words, metavar = "a whole number", "N"

    def __init__(self, *, least: int) -> None:
        self.least = least

    def check(self, name: str, value: Any) -> int:
        return whole(name, value, self.least)


class Number(Kind[float]):
    """Finite, and not negative."""

    python_type = toml_type = flag_type = float
    toml_words, metavar = "a number", "X"

    def check(self, name: str, value: Any) -> float:
        number = _from_array(value)
        if not isinstance(number, Real) or isinstance(number, bool):
            raise ValueError(f"{name} must be one number, not {value!r}.")
        _check_not_negative(name, [float(number)])
        return float(number)


class Numbers(Kind[tuple[float, ...]]):
    """One number or several, in the order given and without repeats."""

    python_type = float | Sequence[float]
    toml_type = float | list[float]
    toml_words, metavar = "a number or a list", "LIST"

    def check(self, name: str, value: Any) -> tuple[float, ...]:
        return _number_list(name, value)

    def parse(self, name: str, given: str) -> list[float]:
        return _parse_numbers(name, given)


class Factors(Numbers):
    """Numbers that are finite and not negative."""

    def check(self, name: str, value: Any) -> tuple[float, ...]:
        numbers = super().check(name, value)
        _check_not_negative(name, numbers)
        return numbers


class Penalties(Factors):
    """From strong to weak, the order in which a path of fits takes them."""

    def check(self, name: str, value: Any) -> tuple[float, ...]:
        return tuple(sorted(super().check(name, value), reverse=True))


class Counts(Kind[tuple[int, ...]]):
    """One whole number or several, in the order given and without repeats."""

    python_type = int | Sequence[int]
    toml_type = int | list[int]
    toml_words, metavar = "a whole number or a list", "LIST"

    def __init__(self, *, least: int) -> None:
        self.least = least

    def check(self, name: str, value: Any) -> tuple[int, ...]:
        return tuple(whole(name, number, self.least) for number in _number_list(name, value))

    def parse(self, name: str, given: str) -> list[float]:
        return _parse_numbers(name, given)


class OptionGrid(Kind[Any]):
    """Values for the options of noises or of models, which are crossed.

    A value is a number, a list of them such as the sizes of layers, or the name of a column.
    """

    python_type = Mapping[str, Any]
    toml_type = dict[str, Any]
    toml_words, metavar = "a table of numbers or lists", "KEY=A/B"
    flag_type = list[str]

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise ValueError(
                f"{name} maps options to values, as in {{'q': [0.3, 0.7]}}; got {value!r}."
            )
        grid = {str(key): self._axis(f"{name}'s {key}", key, axis) for key, axis in value.items()}
        check_points(name, (axis for axis in grid.values() if isinstance(axis, tuple)))
        return grid

    def _axis(self, name: str, key: str, given: Any) -> Any:
        if key == COLUMNS_OPTION and not isinstance(given, Real):
            names = [given] if isinstance(given, str) else list(given)
            if all(isinstance(one, str) for one in names):
                return tuple(dict.fromkeys(names))
        if isinstance(given, list | tuple) and any(isinstance(one, list | tuple) for one in given):
            lists = (_finite(name, one) for one in given)
            return tuple(dict.fromkeys(one if len(one) != 1 else one[0] for one in lists))
        return _finite(name, _number_list(name, given))

    def parse(self, name: str, given: list[str]) -> dict[str, Any]:
        grid: dict[str, Any] = {}
        for axis in items(",".join(given)):
            written, _, listed = (part.strip() for part in axis.partition("="))
            model, _, key = written.rpartition(":")
            own = grid.setdefault(model, {}) if model else grid
            try:
                if key in own:
                    raise ValueError
                own[key] = _parse_axis(key, listed.split("/"))
            except ValueError:
                raise ValueError(
                    f"Cannot read {axis!r}: {name} takes each option once, with slashes between "
                    "its values, as in q=0.3/0.7."
                ) from None
        return grid


class GridByModel(OptionGrid):
    """A model's name may stand for an option, and give that model a grid of its own."""

    def _axis(self, name: str, key: str, given: Any) -> Any:
        if isinstance(given, Mapping):
            return OptionGrid().check(name, given)
        return super()._axis(name, key, given)


def _parse_axis(key: str, values: list[str]) -> list[float] | list[str]:
    if key == COLUMNS_OPTION and not all(value.isdigit() for value in values):
        return values
    return [float(value) for value in values]


def _finite(name: str, given: Any) -> tuple[float, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    for number in listed:
        if not isinstance(number, Real) or not math.isfinite(number):
            raise ValueError(f"{name} must be finite, but got {number}.")
    return tuple(map(float, listed))


class Text(Kind[str]):
    python_type = str

    def check(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError(f"{name} must be text, not {value!r}.")
        return value


class Choice(Kind[str]):
    python_type = str

    def __init__(self, *choices: str) -> None:
        self.choices = choices
        self.toml_type = Literal[choices]
        self.toml_words = " or ".join(map(repr, choices))

    def check(self, name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise unknown(name, value, self.choices)
        return value


class Metrics(Kind[tuple[str, ...]]):
    """Some of the known metrics, under their columns' names and in the table's order."""

    python_type = str | Sequence[str]
    toml_type = str | list[str]
    toml_words, metavar = "text or a list", "LIST"

    def __init__(self, known: Sequence[str]) -> None:
        self.known = known

    def check(self, name: str, value: Any) -> tuple[str, ...]:
        asked = [str(one).strip().lower().replace("-", "_") for one in as_tuple(value)]
        for metric in (metric for metric in asked if metric not in self.known):
            raise unknown("metric", metric, self.known)
        if not asked:
            raise ValueError("Give at least one metric.")
        return tuple(metric for metric in self.known if metric in asked)

    def parse(self, name: str, given: str) -> list[str]:
        return items(given)


class Column(Kind[Any]):
    """A column's name. In a DataFrame that may be a number."""

    python_type: Any = str
    toml_type = str | int
    toml_words, metavar = "text or a whole number", "COLUMN"


class ColumnOrArray(Column):
    """A column's name, or an array with a value for each row."""

    python_type = "str | ArrayLike"


class Groups(ColumnOrArray):
    """A column's name, an array with a value for each row, or False for no groups."""

    python_type = "str | ArrayLike | Literal[False]"
    toml_type = str | int | bool
    toml_words = "text or a whole number or false"

    def check(self, name: str, value: Any) -> Any:
        if value is True:
            raise ValueError(f"{name} is a column, an array or False. Leave it out to find groups.")
        return value


class ClassLabel(Kind[Any]):
    python_type, toml_type = "Hashable", str | bool | float
    toml_words, metavar = "text or true or false or a number", "VALUE"


class Source(Kind[Any]):
    """A data set, in any form that `jn.datasets.load` takes."""

    python_type, metavar = "Source", "DATA"


class Sources(Source):
    python_type = "Source | Sequence[Source]"
    toml_type, toml_words = str | list[str], "text or a list"


class Parts(Kind[Any]):
    """Names or objects: one, a list, or a mapping from the names that a table is to give them."""

    toml_type = str | list[str] | dict[str, str]
    toml_words = "text or a list or a table of names"


class Models(Parts):
    metavar = "LIST"


class Names(Kind[Any]):
    """A list of names, as a flag gives it. The code that uses it checks what Python gives."""

    metavar = "LIST"

    def parse(self, name: str, given: str) -> list[str]:
        return items(given)


class Noises(Parts):
    python_type = "Noises"
    flag_type, metavar = list[str], "NOISE"  # the flag is repeated, since a noise holds commas


class NameOrObject(Kind[Any]):
    """Only Python can give the object, such as an optimizer or a Dask client."""


class Folder(Kind[str | PathLike[str]]):
    python_type = str | PathLike[str]
    flag_type, metavar = Path, "DIR"

    def parse(self, name: str, given: Path) -> Path:
        return given.expanduser()


def items(text: str) -> list[str]:
    """A flag's list, split at its commas."""
    return [item.strip() for item in text.split(",") if item.strip()]


def as_tuple(value: object) -> tuple[Any, ...]:
    """One value or several. Text is one."""
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(value) if several else (value,)  # type: ignore[arg-type]


def check_points(name: str, axes: Iterable[Sequence[float]]) -> None:
    if (points := math.prod(map(len, axes))) > MAX_GRID_POINTS:
        raise ValueError(f"{name} has {points:,} points; the limit is {MAX_GRID_POINTS:,}.")


def _number_list(name: str, value: Any) -> tuple[float, ...]:
    several = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
    if several and len(value) > MAX_GRID_POINTS:  # before a long range is listed
        raise ValueError(f"{name} has {len(value):,} values; the limit is {MAX_GRID_POINTS:,}.")
    try:
        numbers = _flattened(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number or a list of numbers, not {value!r}.") from None
    if not numbers:
        raise ValueError(f"Give at least one value of {name}.")
    return tuple(dict.fromkeys(numbers))


def _flattened(value: Any) -> list[float]:
    value = _from_array(value)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [number for item in value for number in _flattened(item)]
    return [float(value)]


def _from_array(value: Any) -> Any:
    """An array or a scalar of NumPy, pandas or JAX, as Python's own lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _check_not_negative(name: str, numbers: Iterable[float]) -> None:
    for number in numbers:
        if not 0 <= number < math.inf:
            raise ValueError(f"{name} must be finite and not negative, but got {number:g}.")


def _parse_numbers(name: str, text: str) -> list[float]:
    numbers = []
    for item in items(text):
        try:
            numbers.append(float(item))
        except ValueError:
            raise ValueError(f"{name} takes numbers with commas between, not {item!r}.") from None
    return numbers
