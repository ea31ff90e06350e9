"""Names as users type them: the nearest known one, and `name:key=value` specifications."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Options = dict[str, float | bool | tuple[float, ...]]


def unknown(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1)
    hint = f" Did you mean {choices[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(choices.values())[:30]) + (", ..." if len(choices) > 30 else "")
    return ValueError(f"Unknown {kind} {name!r}.{hint} Choices: {listed or 'none'}.")


def parse_spec(spec: str) -> tuple[str, Options]:
    """Split `asy-in:p=0.12/0.23` into its name and options. A slash separates a list's items."""
    name, _, rest = spec.partition(":")
    options: Options = {}
    for item in filter(str.strip, rest.split(",")):
        key, _, text = (part.strip().lower() for part in item.partition("="))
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
    return name.strip().lower().replace("_", "-"), options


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

    def text(value: float | bool | tuple[float, ...]) -> str:
        if isinstance(value, tuple):
            return "/".join(map(text, value))
        return str(value).lower().removesuffix(".0")

    items = ",".join(f"{key}={text(value)}" for key, value in options.items())
    return f"{name}:{items}" if items else name


def name_of(function: object) -> str:
    return getattr(function, "__name__", "custom").replace("<lambda>", "custom")


def distinct(name: str, taken: Sequence[str]) -> str:
    """`name`, numbered if it is taken."""
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)
