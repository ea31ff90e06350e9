import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris

import jaxnoise as jn
from jaxnoise.datasets import load
from tests.data.held_out import coded


def frame(counts):
    labels = np.random.default_rng(0).permutation(
        np.array([label for label, rows in counts.items() for _ in range(rows)], object)
    )
    X = np.random.default_rng(1).normal(size=(len(labels), 2))
    return pd.DataFrame(X, columns=["a", "b"]).assign(label=labels.tolist())


def own(data, y=None):
    return [data.classes[k] for k in (data.y if y is None else y)]


PETS = frame({"dog": 30, "cat": 20, "eel": 10})


def test_files_frames_and_arrays_keep_the_users_labels(save):
    pair = PETS[["a", "b"]].to_numpy(), PETS.label.tolist()
    for source in (PETS, save(PETS.to_csv(index=False)), pair, PETS.astype({"label": "category"})):
        data = load(source)
        assert (data.classes, data.class_count) == (("cat", "dog", "eel"), 3)
        assert (data.positive, data.negative) == (None, None)
        assert own(data) == PETS.label.tolist()
        assert "3 classes: 'cat' (20), 'dog' (30), 'eel' (10)" in data.describe()
    two = load(PETS, positive="dog")
    assert (two.classes, two.class_count) == (("not dog", "dog"), None)


def test_positive_gives_the_same_before_and_after_reading():
    table = PETS.assign(truth=PETS.label[::-1].to_numpy())
    first = load(table, clean_label="truth", positive="eel")
    many = load(table, clean_label="truth")
    assert own(many, many.clean_y) == table.truth.tolist()
    later = load(many, positive="EEL")
    assert (later.fingerprint(), later.classes) == (first.fingerprint(), first.classes)
    assert_array_equal(coded(load(PETS), first)[1], first.y)


def test_a_test_set_is_coded_by_the_training_classes():
    data, some = load(PETS), PETS[PETS.label != "cat"]
    X = some[["a", "b"]].to_numpy()
    codes = some.label.map({"dog": 1, "eel": 2})
    for test in (some, load(some), (X, some.label), (X, codes)):
        assert own(data, coded(test, data)[1].astype(int)) == some.label.tolist()
    with pytest.raises(ValueError, match="has the label 'elk', but the classes are"):
        coded(some.replace("eel", "elk"), data)


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ({"yes": 50, "no": 50, "yse": 1}, "'yse' in 1 row, like 'yes'"),
        ({"yes": 8, "no": 8, "maybe": 2}, "'maybe' in 2 rows"),
        ({"benign": 300, "malignant": 200, "mallignant": 15}, "15 rows, like 'malignant'"),
        ({"cat": 99, "dog": 99, "horse": 99, "hrose": 8}, "'hrose' in 8 rows, like 'horse'"),
        ({"setosa": 30, "setsoa": 20, "virginica": 50}, "'setsoa' in 20 rows, like 'setosa'"),
        ({"benign": 40, "benin": 40, "malignant": 50}, "in 40 rows, like 'beni"),
        ({"spam": 40, "not spam": 40, "not_spam": 30}, "'not_spam' in 30 rows, like 'not spam'"),
        ({"red wine": 40, "red wien": 30, "beer": 50}, "'red wien' in 30 rows, like 'red wine'"),
        ({"yes": 30, "yess": 20, "no": 50}, "'yess' in 20 rows, like 'yes'"),
        ({"Yes": 40, "No": 40, "Y": 30, "N": 30}, "'N' in 30 rows, like 'No'"),
        ({0: 900, 1: 700, 9: 7}, "9 in 7 rows"),
        ({1.5: 20, 2.25: 20, 3.0: 20}, "look like amounts"),
        (dict.fromkeys(range(18, 65), 20), "look like amounts"),
    ],
)
def test_slips_and_amounts_are_no_classes_unless_counted(counts, words):
    table = frame(counts)
    pair = table[["a", "b"]].to_numpy(), table.label.to_numpy()
    for source in (table, pair, table.astype({"label": "category"})):
        with pytest.raises(ValueError, match=f"{words}.*`positive=.*`classes={len(counts)}`"):
            load(source)
        assert load(source, classes=len(counts)).class_count == len(counts)


@pytest.mark.parametrize(
    "counts",
    [
        {"type 1": 500, "type 2": 40, "type 3": 8},
        {"grade_a": 500, "grade_b": 40, "grade_c": 8},
        {"O": 90, "A": 80, "B": 20, "AB": 6},
        dict.fromkeys(["class1", "class2", "class12", "class21", "classA", "classB"], 9),
        dict.fromkeys(["stage II", "stage III", "B-MISC", "I-MISC", "level+", "level-"], 9),
        dict.fromkeys(["grass", "glass", "good", "vgood", "male", "female", "EI", "IE"], 9),
        dict.fromkeys(["typical angina", "atypical angina", "walking", "talking"], 9),
        dict.fromkeys(["DoS", "DDoS", "Gambia", "Zambia", "turn in", "turn on"], 9),
        dict.fromkeys(["Stage IIA", "Stage IIB", "Stage IIIA", "Grade AA", "Grade AAA"], 9),
        {"x": 3, "y": 3, "z": 3},
        dict.fromkeys(range(100), 6),
    ],
)
def test_real_classes_pass(counts):
    assert load(frame(counts)).class_count == len(counts)


def test_capitals_are_spellings_of_a_word_but_may_be_classes_of_letters():
    words = frame({"setosa": 20, "Setosa": 15, "setosa ": 15, "rose": 50, "lily": 50})
    assert np.bincount(load(words).y).tolist() == [50] * 3
    table = frame(dict.fromkeys("AaBbCc", 10))
    for source in (table, (table[["a", "b"]].to_numpy(), table.label.to_numpy())):
        with pytest.raises(ValueError, match=r"both 'A' and 'a'.*`classes=6` .*`classes=3`"):
            load(source)
        assert own(load(source, classes=6)) == table.label.tolist()
        assert np.bincount(load(source, classes=3).y).tolist() == [20] * 3


def test_the_other_ways_out_and_the_limit():
    table = frame({"yes": 50, "no": 50, "yse": 1})
    assert load(table, missing_values="yse").classes == ("no", "yes")
    with pytest.raises(ValueError, match="3 classes, but `classes` says 2"):
        load(table, classes=2)
    crowd = frame(dict.fromkeys(range(257), 5))
    with pytest.raises(ValueError, match="The limit is 256"):
        load(crowd, classes=257)
    assert load(crowd, positive=3).class_count is None


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_a_column_that_gives_many_classes_away(jitter):
    code = PETS.label.map({"cat": 5, "dog": 1, "eel": 3}) + jitter * PETS.a
    assert "'code' alone gives" in load(PETS.assign(code=code)).leaks[0]
    assert not load(PETS.assign(code=code.where(code > 4, 3 + PETS.b / 9))).leaks


def test_digits_and_iris_are_scikit_learns():
    ours, theirs = load("iris"), load_iris()
    assert_array_equal(ours.X, theirs.data)
    assert own(ours) == theirs.target_names[theirs.target].tolist()
    ours, theirs = load("digits"), load_digits(as_frame=True)
    pixels = theirs.data[list(ours.features)].to_numpy()
    assert_array_equal(ours.X, np.where(ours.binary, 2 * (pixels > 0) - 1, pixels))
    assert own(ours) == theirs.target.tolist()


def test_released_names_are_parts_of_the_whole_sets(data_dir):
    for whole, part in (("satimage", "sat"), ("segmentation", "segment")):
        assert load(whole, positive=1).fingerprint() == load(part).fingerprint()


def test_the_mixture():
    data = pickle.loads(pickle.dumps(load("mixture")))
    X, y = data.draw(np.random.default_rng(3), 8000)
    coef, intercept = data.boundary
    assert_array_equal((X @ coef.T + intercept).argmax(1), y)
    assert_array_equal(cdist(X, [(1, 0), (0, 1), (-1, 0), (0, -1)]).argmin(1), y)
    assert_allclose(np.cov(X.T), 0.75 * np.eye(2), atol=0.03)
    assert_array_equal(data.draw(np.random.default_rng(3), 7)[0], X[:7])
    _, signs = load("mixture", positive=2).draw(np.random.default_rng(3), 8000)
    assert_array_equal(signs, np.where(y == 2, 1, -1))


def test_a_population_has_two_classes():
    with pytest.raises(ValueError, match=r"two classes, not the 3 of iris.*`positive="):
        jn.Population.load("iris")
