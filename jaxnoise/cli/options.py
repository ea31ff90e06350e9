"""A command's flags, from declared settings. Each is None unless given, so its default holds."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, TypeVar

import typer

from jaxnoise.spec.reading import READ_OPTIONS
from jaxnoise.spec.settings import Section, Setting
from jaxnoise.spec.studies import SweepSpec

Command = TypeVar("Command", bound=Callable[..., None])
Flags = Mapping[str, object]  # from a Python name to its annotation

# What every command that reads a table takes.
READING: Mapping[str, Setting[Any]] = {
    "label": SweepSpec.label,
    "positive": SweepSpec.positive,
    **READ_OPTIONS,
}


def flag(kind: type, metavar: str | None, text: str, panel: str | None, *names: str) -> object:
    """The annotation of an optional flag."""
    option = typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )
    return Annotated[kind | None, option]


def by_section(
    settings: Mapping[str, Setting[Any]], without: Collection[str] = ()
) -> dict[str, Setting[Any]]:
    """Those that get a flag, in the order of the help. `data` is an argument instead."""
    return {
        name: setting
        for section in Section
        for name, setting in settings.items()
        if setting.section is section and name not in ("data", *without)
    }


def flags_of(settings: Mapping[str, Setting[Any]]) -> dict[str, object]:
    flags = {}
    for name, one in settings.items():
        metavar, names = one.metavar or one.kind.metavar, [one.flag] if one.flag else []
        flags[name] = flag(one.kind.flag_type, metavar, one.help, one.section, *names)
        if one.off_help:
            flags[f"no_{name}"] = flag(bool, None, one.off_help, one.section, f"--no-{name}")
    return flags


def with_flags(*groups: Flags) -> Callable[[Command], Command]:
    """Show typer these flags in place of the command's `**options`, which then receives them.

    @with_flags(flags_of(READING))
    def audit(data: str, **options: Any) -> None:
        dataset = as_dataset(data, **given(options, READING))
    """

    def decorate(command: Command) -> Command:
        keyword = inspect.Parameter.KEYWORD_ONLY
        own = inspect.signature(command).parameters.values()
        flags = {name: annotation for group in groups for name, annotation in group.items()}
        parameters = [
            *(parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD),
            *(inspect.Parameter(n, keyword, default=None, annotation=a) for n, a in flags.items()),
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def given(flags: Mapping[str, Any], settings: Mapping[str, Setting[Any]]) -> dict[str, Any]:
    """The flags that were given. Those among `settings` become the library's keywords."""
    keywords = {
        name: settings[name].kind.parse(f"`{name}`", value) if name in settings else value
        for name, value in flags.items()
        if value is not None
    }
    for name, one in settings.items():
        if one.off_help and keywords.pop(f"no_{name}", False):
            if name in keywords:
                raise ValueError(f"Give --{name} or --no-{name}, not both.")
            keywords[name] = False
    return keywords
