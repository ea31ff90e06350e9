"""Which columns of a study's table are settings. It is read from the table alone, without `attrs`.

- A **condition** is data, protocol, noise, noise_KEY, rate or train_size. Every model shares it.
- A **dial** is misstate, epoch, alpha or beta. A model that lacks one stands at all its values.
- A **contender** is a model at one value of tuned_by and of each model_KEY.

Contenders meet under equal conditions and dials. What tuning chose is a result, not a setting.
"""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.names import unknown

DIALS = ("misstate", "epoch", *PENALTIES)


def conditions(table: pd.DataFrame) -> list[str]:
    return present(table, ["data", "protocol", "noise", *noise_keys(table), "rate", "train_size"])


def dials(table: pd.DataFrame) -> list[str]:
    return present(table, DIALS)


def noise_keys(table: pd.DataFrame) -> list[str]:
    return [name for name in table if str(name).startswith("noise_")]


def model_keys(table: pd.DataFrame) -> list[str]:
    return [name for name in table if str(name).startswith("model_")]


def tunable(table: pd.DataFrame) -> list[str]:
    return present(table, PENALTIES) + model_keys(table)


def setting_columns(table: pd.DataFrame) -> list[str]:
    variant = present(table, ["model", *model_keys(table), "tuned_by"])
    return conditions(table) + variant + dials(table)


def present(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in table]


def grouped(table: pd.DataFrame, keys: Sequence[str]) -> DataFrameGroupBy:
    """Groups in order of appearance, with empty cells as a value. No keys make one group."""
    by = list(keys) or pd.Series(0, table.index)
    return table.groupby(by, sort=False, dropna=False, observed=True)


def without_choices(table: pd.DataFrame) -> pd.DataFrame:
    """The table with what tuning chose left empty, so that every setting column is a setting."""
    tuned = table["tuned_by"].notna() if "tuned_by" in table else pd.Series(False, table.index)
    options = [] if "protocol" in table else model_keys(table)
    choices = [name for name in tunable(table) if name not in options]
    # A penalty that a model has at one value only keeps no rows apart. Nor does one that changes
    # between repeats in a comparison, or in a table of release 0.1, which did not say `tuned_by`.
    cell = [name for name in setting_columns(table) if name not in choices] + ["repeat"]
    cell = ["model"] if "flip_pos" in table else cell
    points = table.loc[~tuned, cell + choices].drop_duplicates()
    gridded = ~tuned & table["model"].isin(points.loc[points.duplicated(cell), "model"].unique())
    return table.assign(
        **{name: table[name].mask(tuned) for name in options},
        **{name: table[name].where(gridded) for name in choices},
    )


def entries(table: pd.DataFrame) -> pd.DataFrame:
    """`without_choices`, and a model that was tuned in several ways has a name for each."""
    table = without_choices(table.reset_index(drop=True))
    names = table["model"].astype(str)
    if "tuned_by" in table:
        way = ("tuned by " + table["tuned_by"].dropna().astype(str)).reindex(table.index)
        way = way.fillna("untuned")
        names = names.mask(way.groupby(names).transform("nunique") > 1, names + ", " + way)
    return table.assign(model=names)


def contenders(rows: pd.DataFrame, *, apart: Collection[str] = ()) -> pd.Series:
    """Each row's model with its options, but for those `apart`, such as `gce:q=0.5`."""
    keys = [name for name in model_keys(rows) if name not in apart]
    variants = grouped(rows, ["model", *keys])
    names = []
    for model, *values in variants.head(1)[["model", *keys]].itertuples(index=False):
        own = [(key, value) for key, value in zip(keys, values, strict=True) if pd.notna(value)]
        options = ",".join(f"{key.removeprefix('model_')}={value:.12g}" for key, value in own)
        names.append(f"{model}{',' if '=' in model else ':'}{options}" if own else model)
    return variants.ngroup().map(dict(enumerate(names)))


def contender(rows: pd.DataFrame, name: str, role: str) -> str:
    """The one contender that `name` means. A model's own name will do if it has one variant."""
    names = contenders(rows)
    if (names == str(name)).any():
        return str(name)
    variants = names[rows["model"] == str(name)].unique()
    if len(variants) > 1:
        raise ValueError(f"The {role} {name!r} has a grid. Choose one of {'; '.join(variants)}.")
    if not len(variants):
        raise unknown(role, name, names.unique())
    return variants[0]


def spread(rows: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """A row that lacks one of these settings, once for each value that its rivals have."""
    shared = conditions(rows)
    for name in names:
        if (lacks := rows[name].isna()).all() or not lacks.any():
            continue
        values = rows.loc[~lacks, [*shared, name]].drop_duplicates()
        lacking = rows[lacks].drop(columns=name).reset_index(names="_place")
        copies = lacking.merge(values, how="left", on=shared).set_index("_place")
        rows = pd.concat([rows[~lacks], copies]).sort_index(kind="stable")
    return rows.reset_index(drop=True)


def aligned(rows: pd.DataFrame) -> pd.DataFrame:
    """Without a rate or a size that only follows from the rest, so that data sets line up.

    A noise that stands as written has its own rate on each data set, and each has its own count of
    training rows unless one was asked for.
    """
    rows = rows.copy()
    for name, causes, scope in (
        ("rate", ["data", *noise_keys(rows), "train_size"], ["noise"]),
        ("train_size", ["data"], []),
    ):
        if name in rows:
            scope = present(rows, scope)
            values = grouped(rows, scope + present(rows, causes))[name].transform("nunique")
            within = grouped(rows.assign(_values=values), scope)
            follows = (within["_values"].transform("max") == 1) & (
                within[name].transform("nunique") > 1
            )
            rows[name] = rows[name].mask(follows)
    return rows


def varying(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if rows[name].nunique(dropna=False) > 1]


def repeated_cells(table: pd.DataFrame) -> str | None:
    """What to say of a table, `without_choices`, that holds a setting's repeat more than once."""
    if not table.duplicated([*setting_columns(table), "repeat"]).any():
        return None
    return (
        "The table has several rows for one setting, model and repeat. If it joins studies that "
        "differ, give their models other names; if only their seeds differ, renumber `repeat`."
    )
