"""The columns that a study can vary, and how rows are lined up by them.

`SETTINGS` declares each such column once. The summary, the tests, the ranks, the LaTeX table and
the figures all follow from it. The functions take a study's rows, or any table made from them.
"""

import enum
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from jaxnoise.core.names import unknown


class Role(enum.Enum):
    CONDITION = "every model meets the same values, and models are compared where these are equal"
    VARIANT = "each combination of values is compared as a model of its own"
    HYPERPARAMETER = "like a condition, but a model that lacks it is compared at each of its values"


CONDITION, VARIANT, HYPERPARAMETER = Role


@dataclass(frozen=True, kw_only=True)
class Setting:
    role: Role
    phrase: str = "{}"  # says a value in a title
    axis: str = ""  # labels an axis; a setting without this is never on one
    scale: Literal["linear", "log"] = "linear"  # "log" applies to values that span a factor of ten
    heading: str = ""  # of a table's column, where that is not the column's name


# In the order of a table's columns. KEY stands for any option of a noise or a model.
SETTINGS = {
    "data": Setting(role=CONDITION),
    "protocol": Setting(role=CONDITION, phrase="{} cross-validation"),
    "noise": Setting(role=CONDITION),
    "noise_KEY": Setting(role=CONDITION, phrase="KEY = {}", axis="Noise option KEY", heading="KEY"),
    "rate": Setting(role=CONDITION, phrase="rate {}", axis="Noise rate"),
    "test_rate": Setting(role=CONDITION, phrase="test rate {}", axis="Noise rate of the test rows"),
    "train_size": Setting(
        role=CONDITION, phrase="{} rows", axis="Training rows", scale="log", heading="rows"
    ),
    "checked": Setting(role=CONDITION, phrase="{} checked rows", axis="Checked rows"),
    "model": Setting(role=VARIANT),
    "model_KEY": Setting(role=VARIANT, phrase="KEY = {}", axis="Model option KEY", scale="log"),
    "tuned_by": Setting(role=VARIANT),
    "misstate": Setting(
        role=HYPERPARAMETER, phrase="given {} × the rates", axis="Rates given / true rates"
    ),
    "epoch": Setting(role=HYPERPARAMETER, phrase="epoch {}", axis="Epoch"),
    "alpha": Setting(
        role=HYPERPARAMETER, phrase="α = {}", axis="Penalty α", scale="log", heading="α"
    ),
    "beta": Setting(
        role=HYPERPARAMETER, phrase="β = {}", axis="Penalty β", scale="log", heading="β"
    ),
}


def _declared_as(column: object) -> str:
    """The entry of `SETTINGS` that a column would have."""
    return str(column) if column in SETTINGS else f"{str(column).partition('_')[0]}_KEY"


def setting_of(column: str) -> Setting:
    """A column's declaration, with its option's name in place of KEY."""
    setting, key = SETTINGS[_declared_as(column)], column.partition("_")[2]
    return replace(
        setting,
        phrase=setting.phrase.replace("KEY", key),
        axis=setting.axis.replace("KEY", key),
        heading=setting.heading.replace("KEY", key) or column,
    )


def columns(rows: pd.DataFrame, role: Role | None = None) -> list[str]:
    """The setting columns that `rows` has: all of them, or those of one role."""
    entries = [entry for entry, setting in SETTINGS.items() if role in (None, setting.role)]
    found = [name for name in rows if _declared_as(name) in entries]
    return sorted(found, key=lambda name: entries.index(_declared_as(name)))


def matched(rows: pd.DataFrame) -> list[str]:
    """The columns that must be equal for two models to be compared."""
    return columns(rows, CONDITION) + columns(rows, HYPERPARAMETER)


def noise_options(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows if _declared_as(name) == "noise_KEY"]


def model_options(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows if _declared_as(name) == "model_KEY"]


def present(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in rows]


def varying(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if rows[name].nunique(dropna=False) > 1]


def grouped(rows: pd.DataFrame, keys: Sequence[str]) -> DataFrameGroupBy:
    """Groups in order of appearance, with empty cells as a value. No keys make one group."""
    by = list(keys) or pd.Series(0, rows.index)
    return rows.groupby(by, sort=False, dropna=False, observed=True)


def value_text(value: object, digits: int = 6) -> str:
    """A setting's value, which may be a number or text, as a reader sees it."""
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def variant_names(rows: pd.DataFrame, *, without: Collection[str] = ()) -> pd.Series:
    """Each row's model with its options, such as `gce:q=0.5`, but `without` those columns."""
    options = [name for name in model_options(rows) if name not in without]
    variants = grouped(rows, ["model", *options])
    names = []
    for model, *values in variants.head(1)[["model", *options]].itertuples(index=False):
        written = ",".join(
            f"{option.removeprefix('model_')}={value_text(value, digits=12)}"
            for option, value in zip(options, values, strict=True)
            if pd.notna(value)
        )
        separator = "," if "=" in model else ":"
        names.append(f"{model}{separator}{written}" if written else model)
    return variants.ngroup().map(dict(enumerate(names)))


def as_variants(rows: pd.DataFrame, *, keeping: Collection[str] = ()) -> pd.DataFrame:
    """The rows with the models' options moved into `model`, but for the columns in `keeping`."""
    moved = [name for name in model_options(rows) if name not in keeping]
    return rows.assign(model=variant_names(rows, without=keeping)).drop(columns=moved)


def find_variant(rows: pd.DataFrame, name: str, what: str) -> str:
    """The one variant that `name` means. A model's own name will do if it has only one.

    `what` is the argument's name, for an error's message.
    """
    names = variant_names(rows)
    if (names == str(name)).any():
        return str(name)
    variants = names[rows["model"] == str(name)].unique()
    if len(variants) > 1:
        raise ValueError(f"The {what} {name!r} has a grid. Choose one of {'; '.join(variants)}.")
    if not len(variants):
        raise unknown(what, name, names.unique())
    return variants[0]


def broadcast(rows: pd.DataFrame, names: Iterable[str] | None = None) -> pd.DataFrame:
    """Repeat a row that lacks one of these settings, once for each value that other models have.

    By default they are the hyperparameters. So `logistic`, which has no β, appears at every β.
    """
    conditions = columns(rows, CONDITION)
    rows = rows.reset_index(drop=True)
    for name in columns(rows, HYPERPARAMETER) if names is None else names:
        lacks = rows[name].isna()
        if lacks.all() or not lacks.any():
            continue
        values = rows.loc[~lacks, [*conditions, name]].drop_duplicates()
        lacking = rows[lacks].drop(columns=name).reset_index(names="_position")
        copies = lacking.merge(values, how="left", on=conditions).set_index("_position")
        rows = pd.concat([rows[~lacks], copies]).sort_index(kind="stable")
    return rows.reset_index(drop=True)


def without_derived(rows: pd.DataFrame) -> pd.DataFrame:
    """Empty a rate or a size that only follows from other settings, so that data sets line up.

    A noise that stands as written has its own rate on each data set, and each data set has its own
    count of training rows unless one was asked for.
    """
    rows = rows.copy()
    for name, causes, scope in (
        ("rate", ["data", *noise_options(rows), "train_size"], ["noise"]),
        ("train_size", ["data"], []),
    ):
        if name in rows:
            scope = present(rows, scope)
            values = grouped(rows, scope + present(rows, causes))[name].transform("nunique")
            within = grouped(rows.assign(_values=values), scope)
            is_determined = within["_values"].transform("max") == 1
            rows[name] = rows[name].mask(is_determined & (within[name].transform("nunique") > 1))
    return rows
