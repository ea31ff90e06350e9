import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxnoise.datasets import load
from tests.data.held_out import coded, reported

TEXT = """patient id,age,smoker,city,site,truth,outcome
007,30,yes,Oslo,1,well,well
008,40,no,Rome,1,sick,sick
009,?,no,Bern,1,sick,well
010,60,yes,Oslo,1,sick,sick
011,55,no,Bern,1,well,
012,80,no,Bern,1,well,well
"""


@pytest.fixture
def train(save):
    return load(save(TEXT, "trial.csv"), label="outcome", clean_label="truth", missing="drop")


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"x": np.sin(np.arange(rows)), **columns, "label": np.arange(rows) % 2})


def test_every_field(train):
    assert train.name == "trial"
    assert train.features == ("age", "smoker", "city=Bern", "city=Oslo", "city=Rome")
    expected = [[30, 1, -1, 1, -1], [40, -1, -1, -1, 1], [60, 1, -1, 1, -1], [80, -1, 1, -1, -1]]
    assert_array_equal(train.X, expected)
    assert train.X.dtype == train.y.dtype == np.float64
    assert_array_equal(train.y, [1, -1, -1, 1])
    assert_array_equal(train.clean_y, [1, -1, -1, 1])
    assert_array_equal(train.binary, [False, True, True, True, True])
    assert train.groups == (-1, 0, 1, 1, 1)
    assert (train.positive, train.negative) == ("well", "sick")
    assert_array_equal(train.rows, [0, 1, 3, 5])
    assert train.frame["patient id"].tolist() == ["007", "008", "009", "010", "011", "012"]
    assert pickle.loads(pickle.dumps(train)).fingerprint() == train.fingerprint()


@pytest.mark.parametrize(
    "words",
    [
        "4 rows, 5 features; positive class 'well' (2)",
        "id-like: 'patient id'",
        "1 row with no label, first at line 6",
        "1 row with a missing cell in 'age', first at line 4",
        "constant: 'site'",
        "'smoker' ('yes')",
        "One-hot encoded as 3 features: 'city'",
    ],
)
def test_the_description_says_what_was_done(train, words):
    assert words in train.describe()


def test_imputing(save):
    path = save(TEXT.replace("Rome", "NA").replace("80,no,Bern", "80,no,Oslo"))
    data = load(path, label="outcome", drop="truth,smoker")
    assert_array_equal(data.X, [[30, 1], [40, 1], [50, -1], [60, 1], [80, 1]])
    assert "Imputed 2 missing cells" in data.describe()
    X, _ = coded(save("age,city,outcome\n?,?,sick\n1,Bern,sick\n"), data)
    assert_array_equal(X, [[50, 1], [1, -1]])


def test_a_mostly_empty_column_goes_rather_than_most_rows():
    frame = table(note=["late", "early", None, None, None])
    assert load(frame).X.shape == (5, 1)
    assert load(frame, keep="note").X.shape == (5, 2)


@pytest.mark.parametrize(
    ("name", "values", "kept", "reported"),
    [
        ("PassengerId", np.arange(30) // 2, False, True),
        ("Unnamed: 0", np.arange(30) * 7, False, True),
        ("patient", np.arange(30) + 1001, False, True),
        ("who", [f"p{i}" for i in range(30)], False, True),
        ("start date", np.arange(30) // 2 + 45000, False, True),
        ("start", np.arange(30) // 2 + 45000, True, True),
        ("income", np.arange(30) ** 2, True, True),
        ("body mass index", np.arange(30) // 2 + 18, True, False),
        ("acid", np.arange(30) / 7, True, False),
    ],
)
def test_ids_and_dates_are_never_learnt_from_silently(name, values, kept, reported):
    data = load(table(**{name: values}))
    assert (name in data.features) == kept
    assert (repr(name) in data.describe()) == reported
    assert len(load(table(**{name: values}), keep=[name]).features) > 1


def test_letter_case_merges_levels_unless_the_column_is_kept():
    frame = table(gene=["AA", "Aa", "aa", "b"] * 2)
    assert "Read 'Aa' as 'AA'" in load(frame).describe()
    assert len(load(frame, keep="gene").features) == 5


def test_categorical_settles_a_word_among_numbers():
    frame = table(rooms=["1", "2", "4+", "none"] * 2)
    with pytest.raises(ValueError, match=r"row 2, column 'rooms': '4\+'.*`categorical="):
        load(frame)
    features = load(frame, categorical="rooms").features
    assert features[1:] == ("rooms=1", "rooms=2", "rooms=4+", "rooms=none")


def test_pandas_types_and_the_users_own_index():
    frame = table(
        flag=[True, False, True, True],
        n=pd.array([1, 5, None, 9], dtype="Int64"),
        kind=pd.Categorical([3, 1, 1, 2]),
    ).set_axis(list("abcd"))
    before = frame.copy()
    data = load(frame, missing="drop")
    assert_array_equal(data.X[:, 1:], [[1, 1, -1, -1, 1], [-1, 5, 1, -1, -1], [1, 9, -1, 1, -1]])
    assert data.frame.index[data.rows].tolist() == ["a", "b", "d"]
    pd.testing.assert_frame_equal(frame, before)
    y = frame.pop("label")
    assert load((frame, y), missing="drop").fingerprint() == data.fingerprint()
    with pytest.raises(ValueError, match="another order"):
        load((frame, y[::-1]))


@pytest.mark.parametrize(
    ("low", "high", "positive"),
    [("no", "YES", "YES"), ("false", "True", "True"), (0, 1.0, 1), (2, 10, 10), (-1, "+1", 1)],
)
def test_the_later_label_is_positive(low, high, positive, save):
    path = save(f"x,label\n1,{high}\n2,{low}\n4,{low}\n")
    assert load(path).positive == positive
    assert_array_equal(load(path).y, [1, -1, -1])
    assert_array_equal(load(path, positive=str(low).upper()).y, [-1, 1, 1])


def test_one_class_against_the_rest():
    frame = table(z=[1, 2, 4, 8]).assign(label=list("abca"))
    with pytest.raises(ValueError, match=r"3 classes: 'a', 'b', 'c'.*`positive="):
        load(frame)
    data = load(frame, positive="A")
    assert_array_equal(data.y, [1, -1, -1, 1])
    swapped = load(data, positive="not a")
    assert_array_equal(swapped.y, -data.y)
    assert_array_equal(coded(frame, swapped)[1], swapped.y)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT, {"label": "outcom"}, "Did you mean 'outcome'"),
        (TEXT, {"drop": ["citty"]}, "Did you mean 'city'"),
        (TEXT, {"positive": "ill"}, "`positive='ill'` is not a class"),
        (TEXT, {"label": "site"}, "only one class"),
        (TEXT, {"clean_label": "city"}, "`clean_label` has the label 'Oslo'"),
        (TEXT.replace("outcome", "result"), {}, "`label=.*'smoker', 'truth', 'result'"),
        (TEXT.replace("truth", "outcome"), {"label": "outcome"}, "2 columns named"),
        ("x,label\n1,0\n2,1\n3,l\n4,1\n", {"positive": 1}, "line 4, column 'label'"),
        ("a,b,label\n1,,0\n,2,1\n", {"missing": "drop"}, "`missing='impute'`"),
        ("id,label\n1,0\n2,1\n3,1\n", {}, "no feature.*`keep="),
    ],
)
def test_refusals(text, options, message, save):
    with pytest.raises(ValueError, match=message):
        load(save(text), **options)


def test_a_wrong_name_or_path(tmp_path):
    for data, message in [
        ("kr-vs-pk", "Did you mean 'kr-vs-kp'"),
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "directory"),
        (np.eye(3), r"a pair \(X, y\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(data)


def test_a_test_set_follows_the_training_set(train, save):
    path = save("Outcome;City;smoker;AGE\nSICK;rome;no;1,5\nsick;Kyiv;no;2\n")
    X, y = coded(path, train)
    assert_array_equal(X, [[1.5, -1, -1, -1, 1], [2, -1, -1, -1, -1]])
    assert_array_equal(y, [-1, -1])
    assert "'Kyiv' is not in the training data" in reported(path, train)[0]


def test_a_test_set_in_every_form(train):
    rows = train.frame.iloc[[0, 1, 3]]
    for form in (
        rows,
        (rows.drop(columns="outcome"), rows["outcome"]),
        (train.X[:3], rows["outcome"]),
        (train.X[:3], train.y[:3]),
        load(rows, label="outcome", positive="sick"),  # other levels, other positive
    ):
        X, y = coded(form, train)
        assert_array_equal(X, train.X[:3])
        assert_array_equal(y, train.y[:3])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("age,city,outcome\n1,Oslo,sick", "lacks 1 column .*: 'smoker'"),
        ("age,smoker,city,outcome\n1,maybe,Oslo,sick", "line 2, column 'smoker': 'maybe'"),
        ("age,smoker,city,outcome\nold,no,Oslo,sick", "line 2, column 'age': 'old'"),
        ("age,smoker,city,outcome\n1,no,Oslo,dead", "the label 'dead'"),
    ],
)
def test_a_test_set_that_does_not_match(row, message, train, save):
    with pytest.raises(ValueError, match=message):
        coded(save(row), train)


def test_a_test_set_may_repeat_the_name_of_a_column_that_training_dropped(save):
    path = save("a,a,b,y\n1,5,2,no\n2,5,1,yes\n3,5,7,no\n4,5,3,yes")
    train = load(path, label="y")
    assert_array_equal(coded(path, train)[0], train.X)


@pytest.mark.parametrize(
    ("days", "reported"),
    [
        ([45000, 45003, 45003, 45120], True),
        ([np.nan, *range(45000, 45090, 3)], True),
        ([45000] * 30, False),
    ],
    ids=["few rows", "a gap", "constant"],
)
def test_spreadsheet_dates_are_reported(days, reported):
    rows = np.arange(len(days))
    data = load(pd.DataFrame({"start": days, "dose": rows / 7, "label": rows % 2}))
    assert ("Kept 'start', which could be spreadsheet dates" in data.describe()) == reported
