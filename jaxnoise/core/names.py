"""Names as users type them: the nearest known one, and `name:key=value` specifications."""

import difflib
import inspect
import re
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Option = float | bool | tuple[Any, ...]
Options = dict[str, Option]
ColumnName = str | int  # or its position; a DataFrame's columns may also be named by numbers

PLUS = re.compile(r"\+(?=\s*[A-Za-z])")  # between the names of two noises, and not in 1e+3
COLUMNS_OPTION = "features"  # of a noise, which takes columns by name as well as by number


def listing(values: Iterable[T], most: int = 8, shown: Callable[[T], str] = repr) -> str:
    """The first few values, and a count of the rest."""
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + more


def with_and(items: Sequence[str]) -> str:
    """The items joined as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def two_classes_only(what: str, found: int | str, remedy: str) -> ValueError:
    """The error for `what`, which starts the sentence, where it has `found` more classes."""
    return ValueError(
        f"{what} is for two classes, not {found}. {remedy}, or set one class against the rest "
        "with `positive=`."
    )


def unknown(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1)
    hint = f" Did you mean {choices[nearest[0]]!r}?" if nearest else ""
    listed = listing(choices.values(), 30, str)
    return ValueError(f"Unknown {kind} {name!r}.{hint} Choices: {listed or 'none'}.")


def canonical(name: str) -> str:
    """A name as the registries spell it, so that `Asy_In` is `asy-in`."""
    return name.strip().lower().replace("_", "-")


def parse_spec(spec: str) -> tuple[str, Options]:
    """Split `asy-in:p=0.12/0.23` into its name and options. A slash separates a list's items."""
    name, _, rest = spec.partition(":")
    options: Options = {}
    for item in filter(str.strip, rest.split(",")):
        key, _, written = (part.strip() for part in item.partition("="))
        key, text = key.lower(), written.lower()
        if key == COLUMNS_OPTION and not all(part.strip().isdigit() for part in text.split("/")):
            options[key] = tuple(part.strip() for part in written.split("/"))
            continue
        if text in ("true", "false"):
            options[key] = text == "true"
            continue
        try:
            values = tuple(float(part) for part in text.split("/"))
        except ValueError:
            raise ValueError(
                f"Cannot read {item.strip()!r} in {spec!r}: write key=number, or key=a/b for lists."
            ) from None
        options[key] = values if len(values) > 1 else values[0]
    return canonical(name), options


def build(kind: str, spec: str, table: Mapping[str, Callable[..., T]], **given: Any) -> T:
    """Call the entry of `table` that `spec` names, with its options."""
    name, options = parse_spec(spec)
    if name not in table:
        raise unknown(kind, name, table)
    accepted = inspect.signature(table[name]).parameters
    for option in (options | given).keys() - accepted.keys():
        raise unknown(f"option of {name}", option, accepted)
    return table[name](**options | given)


def format_spec(name: str, options: Options) -> str:
    """The inverse of `parse_spec`."""
    items = ",".join(f"{key}={format_value(value)}" for key, value in options.items())
    return f"{name}:{items}" if items else name


def format_value(value: Option | str) -> str:
    if isinstance(value, tuple):
        return "/".join(map(format_value, value))
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def name_of(function: object) -> str:
    return getattr(function, "__name__", "custom").replace("<lambda>", "custom")


def distinct(name: str, taken: Sequence[str]) -> str:
    """`name`, numbered if it is taken."""
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def unused(
    name: T, taken: Container[Hashable], key: Callable[[Any], Hashable] = lambda name: name
) -> T | str:
    """A user's column name, with the suffix `_input` until its `key` is not `taken`."""
    return unused(f"{name}_input", taken, key) if key(name) in taken else name
