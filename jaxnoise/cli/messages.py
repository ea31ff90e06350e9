"""What the command line prints. It is all plain text, so that no user's text is read as markup."""

import ast
import contextlib
import re
import shlex
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from jaxnoise.core.tables import aligned, printable
from jaxnoise.core.warning_types import LeakWarning
from jaxnoise.spec.kinds import as_tuple

BAD_INPUT, INTERRUPTED = 1, 130

_KEYWORD = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]*))?`")
# The running command's parameters, by keyword. Warnings reach it from any thread.
_parameters: dict[str, Any] = {}


def as_flags(text: str) -> str:
    """The library's text, with each keyword in backticks given as the running command's flag.

    `label=` becomes --label, `missing='impute'` --missing impute, and `header=False` --no-header.
    A mapping becomes a list of KEY=VALUE.
    """

    def spelled(keyword: re.Match[str]) -> str:
        parameter, value = _parameters.get(keyword["name"]), keyword["value"]
        if parameter is None:
            return keyword[0]
        if parameter.param_type_name == "argument":
            return parameter.metavar.rstrip(".")
        if value == "False" and parameter.secondary_opts:
            return parameter.secondary_opts[0]
        if not value or value == "True":
            return parameter.opts[0]
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            if value[0] == "{" and isinstance(mapping := ast.literal_eval(value), dict):
                pairs = (f"{key}={one}" for key in mapping for one in as_tuple(mapping[key]))
                return f"{parameter.opts[0]} {shlex.quote(','.join(pairs))}"
        is_quoted = value[0] == value[-1] and value[0] in "'\""
        return f"{parameter.opts[0]} {shlex.quote(value[1:-1]) if is_quoted else value}"

    return _KEYWORD.sub(spelled, text)


class SectionedHelp(TyperCommand):
    """Plain help, with the flags under the headings that `rich_help_panel` gives them."""

    def invoke(self, ctx: Any) -> object:
        _parameters.clear()
        _parameters.update({parameter.name or "": parameter for parameter in self.params})
        return super().invoke(ctx)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or usual
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)


class PlainErrors(TyperGroup):
    """Runs a command so that a warning is one line, and bad input is one line and an exit code."""

    def invoke(self, ctx: Any) -> object:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # Each command prints its data's notes, which include these.
            warnings.simplefilter("ignore", LeakWarning)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except (ValueError, OSError, MemoryError) as error:
                _say("Error", _cause(error))
                raise typer.Exit(BAD_INPUT) from None
            except KeyboardInterrupt as interrupt:
                typer.echo(" ".join(["\nStopped.", *getattr(interrupt, "__notes__", ())]), err=True)
                raise typer.Exit(INTERRUPTED) from None
            except Exception as error:
                # The parser's errors. Their class lives in click or in typer, by version.
                if not hasattr(error, "format_message"):
                    raise
                _say("Error", error.format_message())
                raise typer.Exit(getattr(error, "exit_code", BAD_INPUT)) from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "Out of memory. Try a smaller --chunk-size."
    return str(error) or type(error).__name__


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _say("Warning", str(message))


def _say(kind: str, text: str) -> None:
    one_line = " ".join(line.strip() for line in text.splitlines())
    typer.echo(f"{kind}: {as_flags(one_line)}", err=True)


def print_text(text: str) -> None:
    typer.echo("\n".join(map(printable, as_flags(text).split("\n"))))


def print_table(columns: Mapping[str, Sequence[str]], *, left: Collection[str] = ()) -> None:
    """Print columns of text under their names: to the right, unless named in `left`."""
    header, *rows = aligned(columns, left)
    typer.secho(header, bold=True)
    typer.echo("\n".join(rows))
