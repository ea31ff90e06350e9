import csv

import numpy as np
import pandas as pd
import pytest

from jaxnoise.data import read_table, write_csv


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_no_live_formula(dtype, tmp_path):
    live = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " \t=A1"]
    inert = ["-1", "+1", "-1,5", "-1.5e-3", "-", "007", "a=b", "é", "a\r=1"]
    frame = pd.DataFrame({"=name": pd.Series(live + inert, dtype=dtype)})
    write_csv(frame, path := tmp_path / "out.csv")
    assert [cell for [cell] in cells(path)] == ["'=name", *("'" + text for text in live), *inert]
    assert frame["=name"].tolist() == live + inert


def test_numbers_come_back_exactly(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a", "b"])
    frame.loc[3, "a"] = np.nan
    write_csv(frame, path := tmp_path / "out.csv")
    pd.testing.assert_frame_equal(read_table(path), frame, check_exact=True)


def test_repeated_names_and_index_labels(tmp_path):
    frame = pd.DataFrame([["=a", -1], ["b", 2]], columns=["x", "x"], index=[7, 7])
    write_csv(frame, path := tmp_path / "out.csv")
    assert cells(path) == [["x", "x"], ["'=a", "-1"], ["b", "2"]]
