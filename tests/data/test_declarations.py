"""What a format, a column's type or the user declares is believed."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jaxnoise as jn
from jaxnoise.datasets import load
from tests.data.held_out import coded

FRAME = pd.DataFrame({"dose": [1.5, 2.5, 7.5, 4.5], "label": [0, 1, 1, 0]})
HEAD = (
    "@relation r\n@attribute x real\n@attribute v {'a b', 5%, NA}\n@attribute class {n,p}\n@data\n"
)
ARFF = HEAD + "1,'a b',n\n2,5%,p\n4,NA,p\n"


@pytest.mark.parametrize(
    "text",
    [
        ARFF,
        HEAD.replace(" {", "\t{") + "1\t'a b'\tn\n2,\t5%, p\n4 NA  p\n",
        ARFF.replace("\n", " % it's, {2}\n"),
        ARFF.replace("p\n", "p%sic\n").replace("class {", "class{"),
        HEAD + "{0 1}\n{0 2, 1 5%, 2 p}\n{0 4, 1 NA, 2 p}, {1}\n",
    ],
    ids=["plain", "tabs", "comments", "no spaces", "sparse"],
)
def test_forms_of_arff(text, save):
    data = load(save(text))
    assert data.features == ("x", "v=5%", "v=a b", "v=NA")
    assert_array_equal(data.X, [[1, -1, 1, -1], [2, 1, -1, -1], [4, -1, -1, 1]])
    assert_array_equal(data.y, [-1, 1, 1])
    assert data.leaks == ()


def test_arff_dates_are_dates_however_they_are_written(save):
    head = '@relation r\n@attribute x real\n@attribute day DATE "yyyyMMdd"\n@attribute y {a,b}\n'
    data = load(save(head + "@data\n1,20200101,a\n2,20200102,b\n4,20200101,b\n"))
    assert data.features == ("x",)
    assert "Dropped as dates: 'day'" in data.describe()


def test_arff_weights_weigh_a_population_and_are_no_feature(save):
    head = "@relation r\n@attribute x real\n@attribute class {n,p}\n@data\n"
    path = save(head + "1,n,{5}\n2,p {2.0}\n4,p\n8,n, {0}\n")
    assert_array_equal(jn.Population.load(path).weights[:3], [5 / 8, 2 / 8, 1 / 8])
    data = load(path)
    assert_array_equal(data.X, [[1], [2], [4]])
    assert "unequal weights" in data.leaks[0]


@pytest.mark.parametrize(
    "levels", [["1.1", "1.10", "1.2"], ["AA", "Aa", "aa"], ["EU", "NA", "null"], ["007", "07", "7"]]
)
def test_declared_levels_stay_apart_in_the_test_set_too(levels, save):
    frame = FRAME.assign(v=pd.Categorical([*levels, levels[1]]))
    data = load(frame)
    assert data.features[1:] == tuple(f"v={level}" for level in levels)
    assert_array_equal(data.X[:, 1:] > 0, pd.get_dummies(frame.v))
    assert_array_equal(coded(save(frame.to_csv(index=False)), data)[0], data.X)


@pytest.mark.parametrize("classes", [["A", "a"], ["1.1", "1.10"], ["EU", "NA"]])
def test_declared_classes_stay_apart(classes, save):
    frame = FRAME.assign(label=pd.Categorical.from_codes(FRAME.label, classes))
    data = load(frame, positive=classes[0])
    assert_array_equal(data.y, [1, -1, -1, 1])
    assert_array_equal(coded(save(frame.to_csv(index=False)), data)[1], data.y)


def test_a_parquet_index_is_a_feature_only_on_request(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.assign(age=[30, 41, 30, 57]).set_index("age").to_parquet(path := tmp_path / "t.parquet")
    assert "Dropped as the file's index: 'age'" in load(path, label="last").describe()
    assert_array_equal(load(path, keep="age").X[:, 1], [30, 41, 30, 57])
    assert_array_equal(load(path, group="age").group_ids, [0, 1, 0, 2])


@pytest.mark.parametrize("form", ["frame", "objects", "arrow", "parquet", "excel"])
def test_durations_are_seconds(form, tmp_path):
    seconds = [90, 3600.5, 200_000, 45]
    source = FRAME.assign(stay=pd.to_timedelta(seconds, unit="s"))
    if form == "excel":
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [list(source), *source.astype(object).to_numpy().tolist()]:
            book.active.append(row)
        book.active["C5"], book.active["C5"].number_format = datetime.time(0, 0, 45), "mm:ss"
        book.save(source := tmp_path / "t.xlsx")
    elif form == "objects":
        source = source.astype({"stay": object})
    elif form != "frame":
        pytest.importorskip("pyarrow")
        source.to_parquet(path := tmp_path / "t.parquet")
        source = path if form == "parquet" else pd.read_parquet(path, dtype_backend="pyarrow")
    data = load(source)
    assert_array_equal(data.X[:, 1], seconds)
    assert sum("'stay' as seconds" in note for note in data.notes) == 1


def test_periods_are_dates():
    months = pd.period_range("2024-01", periods=3, freq="M")[[0, 1, 2, 0]]
    assert load(FRAME.assign(month=months)).features == ("dose",)


def test_a_formula_with_no_saved_value_is_named(tmp_path):
    pytest.importorskip("openpyxl")
    frame = FRAME.assign(twice=[3, "=A3*2", 15, 9])
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    with pytest.raises(ValueError, match=r"line 3, column 'twice': '=A3\*2' is a formula with no"):
        load(path)
    assert len(load(path, drop="twice").y) == 4


def test_libsvm_labels_with_an_exponent(save):
    data = load(save("1.000000e+00 1:0.5\n-1.000000e+00 1:2\n1E0 1:3\n"))
    assert_array_equal(np.c_[data.X, data.y], [[0.5, 1], [2, -1], [3, 1]])


def test_zero_padded_codes(save):
    path = save(FRAME.assign(zip=["01011", "1011", "20022", "03033"]).to_csv(index=False))
    assert load(path, categorical="zip").features[1:] == (
        "zip=01011",
        "zip=1011",
        "zip=03033",
        "zip=20022",
    )


def test_the_user_says_which_cells_mean_missing(save):
    text = "dose,region,label\n1,NA,a\n2,EU,b\n-999.0,EU,b\n4,NA,<none>\n8,,a\n9,NA,b\n"
    amounts = {"positive": "b", "detect_codes": False}
    assert "Took 'NA' as missing" in load(save(text), **amounts).describe()
    data = load(save(text), missing_values=["<none>", -999], missing="drop")
    assert_array_equal(np.c_[data.X, data.y], [[1, 1, -1], [2, -1, 1], [9, 1, 1]])
    assert_array_equal(np.column_stack(coded(save(text), data)), np.c_[data.X, data.y])
    frame = pd.read_csv(save(text), keep_default_na=False)
    pair = frame.drop(columns="label"), frame.label
    pair = load(pair, missing_values=["<none>", "-999"], missing="drop")
    assert pair.fingerprint() == data.fingerprint()
    assert len(load(save(text), missing_values=[], missing="drop", **amounts).y) == 5
    with pytest.raises(ValueError, match=r"line 3, column 'dose': 'NA'.*`missing_values="):
        load(save(text.replace("2,", "NA,")), missing_values="<none>")
