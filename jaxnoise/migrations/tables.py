"""Sweeps' tables of release 0.1, which say neither how rows were held out nor what was tuned."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jaxnoise.core.columns import PENALTIES
from jaxnoise.data.named.synthetic import SYNTHETIC

_DEFAULT_TEST_SIZE = 0.2


def upgraded_table(
    table: pd.DataFrame, record: Mapping[str, Any], setting_columns: list[str]
) -> pd.DataFrame:
    """With the columns that the statistics need. `record` has the study's arguments, if known."""
    if "protocol" in table or not {"data", "model", "repeat"} <= {*table}:
        return table
    if not {"held_out", "split_overlap"} & {*table} and record.get("test") is None:
        table = table.assign(split_overlap=_split_overlap(table, record))
    if not {"flip_pos", "tuned_by"} & {*table}:
        was_tuned = _was_tuned(table, setting_columns)
        if was_tuned.any():
            table = table.assign(tuned_by=pd.Series("accuracy", table.index).where(was_tuned))
    return table


def _split_overlap(table: pd.DataFrame, record: Mapping[str, Any]) -> pd.Series:
    """Test rows / the other rows. A synthetic set is not split, but a file could have its name."""
    size = record.get("test_size") or _DEFAULT_TEST_SIZE
    overlap = size / (1 - size) if size < 1 else size / table["train_size"]
    is_file = Path(str(record.get("data"))).is_absolute()
    return pd.Series(overlap, table.index).where(is_file | ~table["data"].isin([*SYNTHETIC]))


def _was_tuned(table: pd.DataFrame, setting_columns: list[str]) -> pd.Series:
    """Whether each row's model has several penalties, but never within one repeat of a setting."""
    penalties = [name for name in PENALTIES if name in table]
    others = [name for name in (*setting_columns, "repeat") if name not in penalties]

    def has_several_within(scope: list[str]) -> pd.Series:
        points = table[scope + penalties].drop_duplicates()
        return table["model"].isin(points.loc[points.duplicated(scope), "model"])

    return has_several_within(["model"]) & ~has_several_within(others)
