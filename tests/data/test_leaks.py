import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxnoise.datasets import load
from tests.data.held_out import reported
from tests.data.named import CATALOG, REAL_NOISE

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
Y = X[:, 0] + RNG.logistic(size=300) / 2 > 0
FRAME = pd.DataFrame(X).add_prefix("x").assign(label=Y)
COARSE = {
    "bits": RNG.integers(0, 2, (300, 6)),
    "rare bits": RNG.random((300, 30)) < 0.05,
    "one-hot": np.eye(4)[RNG.integers(0, 4, (300, 3))].reshape(300, -1),
    "survey": np.clip((3 + X[:, :1] + 0.6 * RNG.normal(size=(300, 8))).round(), 1, 5),
    "age": RNG.integers(20, 60, (300, 1)),
}


def only_leak(data, **options):
    data = load(data, **options)
    [leak] = data.leaks
    assert leak in data.notes
    return leak


@pytest.mark.parametrize(
    "name", [name for name in CATALOG.index if "paper" not in name and name not in REAL_NOISE]
)
def test_named_sets_are_free_of_them(name, data_dir):
    assert load(name).leaks == ()


@pytest.mark.parametrize("name", ["vote", "spect", "kr-vs-kp", "mammographic", "wdbc", "sat"])
def test_public_tables_are_free_of_them_as_arrays_too(name, data_dir):
    data = load(name)
    again = load((data.X, data.y))
    assert again.leaks == () and again.group_ids is None


@pytest.mark.parametrize("name", COARSE)
def test_rows_that_agree_by_coincidence_are_no_copies(name):
    train = load((COARSE[name][:200], Y[:200]))
    assert train.group_ids is None
    assert train.leaks == () and reported((COARSE[name][200:], Y[200:]), train)[1] == []


@pytest.mark.parametrize(
    "rows",
    [X, np.asfortranarray(X), np.c_[X[:, 0].round(2), COARSE["age"], COARSE["bits"]], X @ X.T > 0],
    ids=["real", "by columns", "mixed", "wide bits"],
)
def test_copies_stay_together(rows):
    order = np.r_[:300, :60, :10]
    data = load((rows[order], Y[order]))
    same = np.unique(rows[order], axis=0, return_inverse=True)[1]
    assert_array_equal(data.group_ids, pd.factorize(same)[0])
    assert data.leaks == ()


def test_a_test_set_that_overlaps():
    train = load(FRAME[:200])
    assert reported(FRAME[200:], train)[1] == []
    _, [leak] = reported(FRAME[193:], train)
    assert "in 7 of its 107 rows" in leak and leak.count("so its scores") == 1


@pytest.mark.parametrize(
    "answer",
    [
        np.where(Y, "no", "yes"),
        Y ^ (np.arange(300) == 17),
        Y + RNG.random(300),
        np.where(Y, 0, RNG.exponential(size=300)),
        2 * RNG.integers(0, 4, 300) + Y,
        np.array(list("abcdef"))[2 * RNG.integers(0, 3, 300) + Y],
    ],
    ids=["words", "one slip", "threshold", "falling", "codes", "levels"],
)
def test_a_column_that_gives_the_label_away(answer):
    assert only_leak(FRAME.assign(answer=answer)).startswith("'answer' alone gives the label away")


def test_a_rare_class_is_not_given_away_by_the_majority_rule():
    assert load(FRAME.assign(label=np.arange(300) < 12, flag=X[:, 1] > 2)).leaks == ()


def test_dropping_rows_that_shifts_the_classes():
    lost = Y & (np.arange(300) % 2 == 0)
    frame = FRAME.assign(x1=FRAME.x1.mask(lost))
    smaller = Y if Y.mean() < 0.5 else ~Y
    assert f"from {smaller.mean():.1%} to {smaller[~lost].mean():.1%}" in only_leak(
        frame, missing="drop"
    )
    assert load(frame).leaks == ()
    assert load(FRAME.assign(x1=FRAME.x1.mask(np.arange(300) % 3 == 0)), missing="drop").leaks == ()
    with pytest.raises(ValueError, match=r"incomplete rows.*only one class"):
        load(FRAME.assign(x1=FRAME.x1.mask(smaller)), missing="drop")
