"""Inner parts of the data layer, where no data set of a modest size could check them as sharply."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxnoise.data import as_test_set, limits, write_csv
from jaxnoise.data.files import workbooks
from jaxnoise.data.files.reading import read_file, typed_frame
from jaxnoise.data.named.real_noise import plurality, single_answer
from jaxnoise.datasets import load
from tests.data.oversized import refused, workbook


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
    pd.testing.assert_frame_equal(typed_frame(read_file(path, {})), frame, check_exact=True)


def test_repeated_names_and_index_labels(tmp_path):
    frame = pd.DataFrame([["=a", -1], ["b", 2]], columns=["x", "x"], index=[7, 7])
    write_csv(frame, path := tmp_path / "out.csv")
    assert cells(path) == [["x", "x"], ["'=a", "-1"], ["b", "2"]]


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9999, 9999).map(float)


WORDS = st.sampled_from(["red", "São Paulo", "a, b", "x;y", 'say "hi"', "a|b", "two\nlines"])


@st.composite
def tables(draw):
    rows = draw(st.integers(2, 8))
    kinds = draw(
        st.permutations(
            [NUMBERS, *draw(st.lists(st.sampled_from([NUMBERS, WORDS]), min_size=1, max_size=4))]
        )
    )
    return [draw(st.lists(kind, min_size=rows, max_size=rows)) for kind in kinds]


@pytest.mark.slow
@settings(
    derandomize=True,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    columns=tables(),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
)
def test_a_generated_table_reads_back(columns, marks, encoding, ending, quoting, title, save):
    separator, decimal = marks
    names = [f"c{j}" for j in range(len(columns))]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([["Results"], []] * title + [names])
    for row in zip(*columns, strict=True):
        writer.writerow(
            [v if isinstance(v, str) else f"{v:.17e}".replace(".", decimal) for v in row]
        )
    table = typed_frame(read_file(save(text.getvalue().encode(encoding)), {}))
    assert list(table) == names
    for name, values in zip(names, columns, strict=True):
        expected = [v.replace("\n", " ") if isinstance(v, str) else v for v in values]
        assert table[name].tolist() == expected
        assert (table[name].dtype == np.float64) == isinstance(values[0], float)


def test_ties_and_single_answers_favour_no_class():
    votes = np.tile([3, 0, 3, 2], (8000, 1))
    assert_allclose(np.bincount(plurality(votes)) / 8000, [0.5, 0, 0.5], atol=0.02)
    assert_allclose(np.bincount(single_answer(votes)) / 8000, votes[0] / 8, atol=0.02)


@pytest.mark.parametrize("prefix", [b"", b"x"])
@pytest.mark.parametrize(
    "rows", [b"<row/>" * 997, b'<row spans="1:1" r="1002"/>'], ids=["many", "far"]
)
def test_a_sheets_rows_are_counted_before_they_are_parsed(rows, prefix, save, monkeypatch):
    path = save(workbook(rows, prefix))
    monkeypatch.setattr(workbooks, "_BLOCK_BYTES", 251)
    monkeypatch.setattr(limits, "MAX_ROWS", 1001)
    assert len(load(path).y) == 4
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    monkeypatch.delattr("openpyxl.load_workbook")
    refused(path, "over the limit of 1,000 rows")


def test_a_test_set_that_is_coded_twice_as_by_a_command_is_the_same():
    frame = pd.DataFrame({"who": list("abcd"), "city": list("xyzx"), "label": [0, 1, 1, 0]})
    train = load(frame, group="who", categorical="city")
    once = as_test_set(frame[:1], train)
    twice = as_test_set(once, train)
    assert (twice.features, twice.groups) == (train.features, train.groups)
    assert len(once.leaks) == 1 and (twice.notes, twice.leaks) == (once.notes, once.leaks)
