import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from jaxnoise.datasets import load
from tests.data.held_out import coded

X = np.array([[0, 5, 1.5, 1], [1, 5, 2.5, 2], [0, 5, 4.0, 3]])


def test_columns_stay_in_place_and_the_input_is_untouched():
    given = X.copy()
    data = load((given, ["b", "a", "b"]))
    assert_array_equal(data.X, [[-1, 5, 1.5, 1], [1, 5, 2.5, 2], [-1, 5, 4, 3]])
    assert_array_equal(data.y, [1, -1, 1])
    assert data.groups == (0, -1, -1, -1)
    assert_array_equal(given, X)
    assert load(data) is data
    assert load((data.X, data.y)).X is data.X


@settings(derandomize=True, deadline=None, max_examples=100)
@given(arrays(float, (6, 4), elements=st.sampled_from([-1.0, 0.0, 1.0, 2.5])))
def test_two_valued_columns_match_brute_force(matrix):
    data = load((matrix, [0, 1] * 3))
    for column, found, binary in zip(matrix.T, data.X.T, data.binary, strict=True):
        two = len(set(column)) == 2
        assert_array_equal(found, np.where(column == column.max(), 1, -1) if two else column)
        assert binary == (set(found) <= {-1, 1})


def test_a_value_in_the_last_row_of_a_long_array_counts():
    long = np.zeros((100_000, 3))
    long[1, 0], long[-1] = 1, [2, 7, 0]
    data = load((long, np.arange(len(long)) % 2))
    assert data.binary.tolist() == [False, True, False]
    assert_array_equal(data.X[-2:], [[0, -1, 0], [2, 1, 0]])


@pytest.mark.parametrize("y", [[1, 2, 2], [1.0, 2.0, 2.0], ["1", "2", "2"], [True, False, False]])
def test_positive_as_typed_on_a_command_line(y):
    assert_array_equal(load((X, y), positive="1").y, [1, -1, -1])


def test_clean_labels_follow_the_positive_class():
    data = load((X, [0, 1, 1]), clean_label=[0, 0, 1])
    assert_array_equal(load(data, positive=0).clean_y, [1, 1, -1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((np.where(X == 4, np.nan, X), [0, 1, 1]), r"X\[2, 2\] is nan"),
        ((np.where(X == 4, np.inf, X), [0, 1, 1]), r"X\[2, 2\] is inf"),
        ((np.ma.masked_equal(X, 4), [0, 1, 1]), "masked"),
        ((X, [0, np.nan, 1]), "row 1"),
        ((X, ["a", np.nan, "a"]), "row 1"),
        ((X, [0, 1]), "but X has 3 rows"),
        ((X, [1, 1, 1]), "only one class"),
        ((X[0], [0, 1, 1, 1]), "shape"),
        ((X[:0], []), "shape"),
        (([[1, 2], [3]], [0, 1]), "one length"),
        (([["a"], ["b"]], [0, 1]), "real numbers"),
        ((X * 1j, [0, 1, 1]), "real numbers"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(ValueError, match=message):
        load(data)


def test_a_test_set_is_coded_by_the_training_set_not_by_itself():
    train = load((X, [0, 1, 1]), positive=0)
    for form in ((X[:2], [0, 1]), load((X[:2], [0, 1]))):
        test_X, test_y = coded(form, train)
        assert_array_equal(test_X, train.X[:2])
        assert_array_equal(test_y, [1, -1])
    assert_array_equal(coded((X[1:2], [1]), train)[1], [-1])
    for form, message in [((X[:, :2], [0, 1, 1]), "2 features"), ((X + 1, [0, 1, 1]), "2 in 'x1'")]:
        with pytest.raises(ValueError, match=message):
            coded(form, train)


def test_the_fingerprint_follows_the_numbers_alone():
    def fingerprint(X, y):
        return load((X, y)).fingerprint()

    same = fingerprint(X[:, 1:], [0, 1, 1])
    assert same == fingerprint(np.asfortranarray(X[:, 1:]), list("abb"))
    assert same != fingerprint(X[:, 1:], [1, 0, 1])
    assert same != fingerprint(X[:, 1:] + 1e-12, [0, 1, 1])
