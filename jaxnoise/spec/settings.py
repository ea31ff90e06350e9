"""`Setting` declares one keyword, and a subclass of `Settings` holds checked values of several."""

import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from jaxnoise.spec.kinds import Kind

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., object])

REQUIRED: Any = inspect.Parameter.empty


class Section(StrEnum):
    """The headings of a command's help, in order."""

    STUDY = "The study"
    SPLIT = "Training and test rows"
    FIT = "Fitting"
    READ = "Reading a file"
    RUN = "Running"


@dataclasses.dataclass(eq=False)
class Setting(Generic[T]):
    """A keyword of a study, which is also its flag and its key in a spec and a record.

    On a class of `Settings` it gives this declaration, and on an instance the checked value.

    Attributes:
        kind: its type and range.
        default: as the signature shows it. If that is None, None may be given too.
        section: the heading under which a command's help lists it.
        help: for the flag.
        doc: for the function's docstring, where Python needs other words than `help`.
        metavar: what stands for the value in the help, if not the kind's usual word.
        flag: its spelling, if that is not the keyword with hyphens. A switch's two are `--a/--b`.
        off_help: for a second flag, `--no-NAME`, which sets it to False.
        derived: gives the value that None stands for, from the other settings.
        by_cell: whether each cell's combination says what it takes from this setting, so that one
            folder can hold the cells of several values. Otherwise another value is a conflict.
    """

    kind: Kind[Any]
    _: dataclasses.KW_ONLY
    default: Any
    section: Section
    help: str
    doc: str | None = None
    metavar: str | None = None
    flag: str | None = None
    off_help: str | None = None
    derived: Callable[[Any], object] | None = None
    by_cell: bool = False

    def but(self, **changes: Any) -> Self:
        """The same setting for another study, with another default or other words."""
        return dataclasses.replace(self, **changes)

    def check(self, name: str, value: object) -> T | None:
        if value is None and self.default is None:
            return None
        return self.kind.check(f"`{name}`", value)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> Self | T:
        return self if instance is None else vars(instance)[self._name]

    def __set__(self, instance: object, value: T) -> None:
        raise AttributeError("Settings do not change once they are checked.")


class Settings:
    """The values of the `Setting`s that a subclass declares, checked and with their defaults.

    It takes its own from the keywords that it is given, so that several can share one call's.
    """

    declared: ClassVar[Mapping[str, Setting[Any]]] = {}  # in the signature's order

    def __init_subclass__(cls) -> None:
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Setting)}
        cls.declared = {**cls.declared, **own}

    def __init__(self, **given: object) -> None:
        values = vars(self)
        for name, setting in self.declared.items():
            values[name] = setting.check(name, given.get(name, setting.default))
        for name, setting in self.declared.items():
            if values[name] is None and setting.derived:
                values[name] = setting.check(name, setting.derived(self))

    @property
    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared}


def keywords_of(*groups: type[Settings]) -> Callable[[Function], Function]:
    """Show these settings in place of a function's `**settings`. The function is not wrapped.

    A line `{settings}` in its docstring becomes an entry for each setting.
    """
    declared = {name: one for group in groups for name, one in group.declared.items()}

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        data, _ = signature.parameters.values()
        keywords = [_parameter(name, one) for name, one in declared.items() if name != data.name]
        rest = inspect.Parameter(
            "read_options", inspect.Parameter.VAR_KEYWORD, annotation="Unpack[ReadOptions]"
        )
        vars(function)["__signature__"] = signature.replace(parameters=[data, *keywords, rest])
        entries = "\n".join(_entry(name, one) for name, one in declared.items())
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
            "    {settings}", entries
        )
        return function

    return decorate


def _parameter(name: str, setting: Setting[Any]) -> inspect.Parameter:
    annotation = setting.kind.python_type
    if setting.default is None and annotation is not Any:
        annotation = f"{annotation} | None" if isinstance(annotation, str) else annotation | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=setting.default, annotation=annotation
    )


def _entry(name: str, setting: Setting[Any]) -> str:
    text = setting.doc or setting.help[0].lower() + setting.help[1:]
    return textwrap.fill(
        f"{name}: {text}",
        width=96,
        initial_indent=" " * 4,
        subsequent_indent=" " * 8,
        break_on_hyphens=False,
    )
