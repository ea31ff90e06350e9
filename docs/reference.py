"""The generated parts of api.md and commands.md. `make docs` has cog call these."""

import inspect
import re
import textwrap
from typing import Any

import typer

import jaxnoise as jn
from jaxnoise.cli import app

_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def describe(*names: str) -> None:
    """Print an entry for each name under `jn`."""
    for name in names:
        value: Any = jn
        for part in name.split("."):
            value = getattr(value, part)
        print(f"### `jn.{name}`\n")
        if isinstance(value, tuple):
            items = ", ".join(f"`{item}`" for item in value)
            print(textwrap.fill(items, 100, break_on_hyphens=False), end="\n\n")
            continue
        if value not in (jn.Fit, jn.Status, jn.datasets.Dataset):  # which users never build
            print(f"```text\n{_call(f'jn.{name}', value)}\n```\n")
        print(_markdown(value), end="\n\n")


def module(name: str) -> None:
    describe(*(f"{name}.{member}" for member in getattr(jn, name).__all__))


def result(title: str, kind: type, *members: str) -> None:
    """Print a class that a function returns, and these of its methods and properties."""
    print(f"### {title}\n\n{_markdown(kind)}\n")
    methods(kind, *members)


def methods(kind: type, *names: str) -> None:
    for name in names:
        member = getattr(kind, name)
        shown = " ".join(_call(name, member).split()) if callable(member) else name
        print(f"- `{shown}`: {textwrap.indent(_markdown(member), '  ').lstrip()}")
    print()


def _call(name: str, function: Any) -> str:
    """The signature without its annotations."""
    given = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    text = name + str(inspect.Signature(bare))
    return textwrap.fill(text, 96, subsequent_indent="    ", break_on_hyphens=False)


def _markdown(value: Any) -> str:
    def listed(section: re.Match[str]) -> str:
        title, body = section[1], textwrap.dedent(section[2])
        if title == "Returns":
            return f"**Returns:** {body}"
        items = re.sub(r"^(\S.*?): ", _item, body, flags=re.MULTILINE).replace("\n    ", "\n  ")
        return f"**{title.replace('Args', 'Arguments')}**\n\n{items}"

    if not (text := inspect.getdoc(value)):
        raise ValueError(f"{value} is public, and needs a docstring.")
    return _SECTION.sub(listed, text)


def _item(names: re.Match[str]) -> str:
    return f"- {', '.join(f'`{name}`' for name in names[1].split(', '))}: "


def flags(name: str, beside: str | None = None) -> None:
    """Print a command's help. Flags that it shares with the command `beside` are only named."""
    commands = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    rows = _rows(commands[name])
    other = _rows(commands[beside]) if beside else {}
    shared = [flag for flag, row in rows.items() if other.get(flag) == row]
    print(inspect.cleandoc(commands[name].help), end="\n\n")
    print("| Flag | Meaning |\n|---|---|")
    print(*(row for flag, row in rows.items() if flag not in shared), sep="\n")
    if shared:
        listed = ", ".join(f"`{flag}`" for flag in shared)
        sentence = f"As in [`{beside}`](#{beside}): {listed}."
        print("", textwrap.fill(sentence, 100, break_on_hyphens=False), sep="\n")
    print()


def _rows(command: Any) -> dict[str, str]:
    rows = {}
    for p in command.params:
        is_option = p.param_type_name == "option"
        spellings = " / ".join([*p.opts, *p.secondary_opts]) if is_option else ""
        usage = f"{spellings} {p.metavar or ''}".strip()
        shown = p.default is not None and not isinstance(p.default, bool)
        default = f" Default: `{p.default}`." if shown else ""
        cells = (text.replace("|", r"\|") for text in (f"`{usage}`", f"{p.help}{default}"))
        rows[p.opts[0] if is_option else usage] = f"| {' | '.join(cells)} |"
    return rows
