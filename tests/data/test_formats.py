import datetime
import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxnoise.datasets import load
from tests.data.held_out import coded

FRAME = pd.DataFrame(
    {
        "dose": [1.125, 2.375, 7.625, 4.875],
        "city": ["Oslo", "Rome", "Bern", "Oslo"],
        "seen": [datetime.datetime(2024, 1, day) for day in (1, 2, 3, 4)],
        "class": ["sick", "well", "well", "sick"],
    }
)
ARFF = """% made by hand
@RELATION trial
@attribute dose integer
@attribute city {Oslo, Rome, Bern}
@attribute 'seen' date "yyyy-MM-dd"
@attribute class {sick, well}
@data
1.125,Oslo,2024-01-01,sick
2.375,Rome,2024-01-02,well
% a remark
7.625,Bern,2024-01-03,well
4.875,'Oslo',2024-01-04,sick
"""


def check(data):
    expected = [[1.125, -1, 1, -1], [2.375, -1, -1, 1], [7.625, 1, -1, -1], [4.875, -1, 1, -1]]
    assert_array_equal(data.X, expected)
    assert_array_equal(data.y, [-1, 1, 1, -1])
    assert "Dropped as dates: 'seen'" in data.describe()


def test_parquet(tmp_path, save):
    pytest.importorskip("pyarrow")
    FRAME.to_parquet(path := tmp_path / "t.parquet")
    check(load(path))
    with pytest.raises(ValueError, match=r"Cannot read table\.csv as Parquet"):
        load(save(path.read_bytes()[:-20]))


def test_excel_with_a_title_margins_and_other_sheets(tmp_path, save):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
        book.sheets["Rows"]["A1"] = "Trial 4"
        book.sheets["Rows"]["M5"] = "check this"
    check(load(path))
    check(load(path, decimal=","))  # cells stored as numbers have no decimal mark
    with pytest.raises(ValueError, match=r"Cannot read table\.csv as Excel"):
        load(save(path.read_bytes()[:-200]))


def test_excel_numbers_typed_as_text_beside_stored_ones(tmp_path):
    pytest.importorskip("openpyxl")
    frame = FRAME.assign(pay=["1.500", "750", "2.250", "3.000"], rate=["0,5", "1,25", "2", "3"])
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    assert_array_equal(load(path).X[0, [0, -2, -1]], [1.125, 1500, 0.5])


def test_two_sheets_of_data_need_a_choice(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        FRAME.assign(dose=[1, "oops", 2, 3]).to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False)
    check(load(path, sheet="new"))
    for sheet, message in [(None, "`sheet="), ("Neww", "'New'"), ("Old", "line 3, column 'dose'")]:
        with pytest.raises(ValueError, match=message):
            load(path, sheet=sheet)


def test_a_missing_library_names_its_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ValueError, match=r"jaxnoise\[parquet\]"):
        load(save(b"PAR1\x15"))


def test_arff(save):
    check(load(save(ARFF, "t.arff")))
    check(load(save(ARFF.replace("\n", "\r\n").encode("utf-16"), "t.arff")))
    assert load(save(ARFF.replace("2.375", "?")), missing="drop").rows.tolist() == [0, 2, 3]
    with pytest.raises(ValueError, match=r"line 9, .*Ro%me"):
        load(save(ARFF.replace(",Rome", ",Ro%me")))


def test_numbers_that_arff_declares_nominal_are_one_hot(save):
    text = "@relation r\n@attribute a {1,2,3}\n@attribute y {0,1}\n@data\n1,0\n2,1\n3,1\n"
    assert load(save(text)).features == ("a=1", "a=2", "a=3")


def test_libsvm_as_scikit_learn_writes_it(tmp_path, save):
    from sklearn.datasets import dump_svmlight_file

    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)).round(6) * (rng.random((30, 4)) < 0.6)
    y = rng.choice([-1, 1], 30)
    for zero_based in (True, False):
        dump_svmlight_file(X, y, str(path := tmp_path / "t"), zero_based=zero_based, comment="Hi")
        data = load(save(gzip.compress(path.read_bytes()), "t.svm.gz"))
        assert_array_equal(data.X, X)
        assert_array_equal(data.y, y)
        assert data.name == "t"
    assert_array_equal(coded(save("+1 2:0.5\n"), data)[0], [[0, 0.5, 0, 0]])


def test_a_libsvm_fault_names_its_line(save):
    with pytest.raises(ValueError, match="line 3, is not valid LIBSVM"):
        load(save("+1 1:0.5 3:2\n\n-1 2:oops\n"))
