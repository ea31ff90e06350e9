import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold

from jaxnoise.engine import splits

quick = settings(derandomize=True, deadline=None, max_examples=60)


def patients(seed, count, largest=12, positives=0.3):
    """Labels and group codes, with gaps in the codes. Most of a group's rows share a class."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(count), rng.integers(1, largest + 1, count)))
    positive = (rng.random(count) < positives)[groups] ^ (rng.random(len(groups)) < 0.05)
    return np.where(positive, 1.0, -1.0), 3 * groups + 7


@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("test_rows", [0, 9])
def test_without_groups_the_test_rows_end_the_shuffle(stratify, test_rows):
    y, _ = patients(0, 10)
    train, test = splits.split(splits.stream(0, "split"), y, test_rows, stratify)
    assert len(test) == test_rows
    assert [*train, *test] == list(splits.shuffle(splits.stream(0, "split"), y, stratify))


@quick
@given(st.integers(0, 999), st.integers(2, 60), st.floats(0.01, 0.99), st.booleans())
def test_a_split_keeps_groups_whole_and_nears_the_wanted_count(seed, count, share, stratify):
    _, groups = patients(seed, count)
    y = np.ones(len(groups))  # one class, so that no group moves to give a side another
    wanted = int(np.clip(share * len(y), 1, len(y) - 1))
    train, test = splits.split(np.random.default_rng(seed), y, wanted, stratify, groups)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert len(train) and len(test) and not set(groups[train]) & set(groups[test])
    assert abs(len(test) - wanted) <= 12
    left = np.unique(groups[train], return_counts=True)[1]
    if not stratify and len(left) > 1:
        assert (abs(len(test) + left - wanted) >= abs(len(test) - wanted)).all()


@quick
@given(st.integers(0, 999), st.integers(4, 14), st.sampled_from([0.2, 0.5, 0.8]), st.booleans())
def test_a_class_of_two_groups_is_on_both_sides(seed, count, share, stratify):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rng.integers(5, 60, count))
    y = 1.0 * (groups < 2)
    train, test = splits.split(rng, y, int(share * len(y)), stratify, groups)
    assert set(y[train]) == set(y[test]) == {0, 1} and not set(groups[train]) & set(groups[test])
    assert len(set(splits.stratified_folds(rng, y, 2 + seed % 3, groups)[y == 1])) == 2


def test_a_stratified_split_of_groups_keeps_the_classes_shares():
    y, groups = patients(0, 200)
    tested = set()
    for seed in range(40):
        train, test = splits.split(np.random.default_rng(seed), y, 260, True, groups)
        tested |= set(groups[test])
        for rows in (test, train, train[:100]):
            assert (y[rows] > 0).mean() == pytest.approx((y > 0).mean(), abs=12 / 260)  # a group
    assert tested == set(groups)


@quick
@given(st.integers(0, 999), st.integers(2, 10), st.integers(0, 20))
def test_folds_keep_groups_whole_and_none_is_empty(seed, folds, spare):
    y, groups = patients(seed, folds + spare + 1)
    train = groups != groups[0]
    inner = splits.inner_folds(np.random.default_rng(seed), y, train, folds, groups)
    assert set(inner[train]) == set(range(folds)) and set(inner[~train]) == {-1}
    assert len(set(zip(groups, inner, strict=True))) == len(set(groups))


def test_folds_of_groups_differ_by_repeat_and_are_about_as_even_as_scikit_learns():
    def unevenness(y, assigned):
        return np.mean([np.bincount(assigned[y == c], minlength=5).std() for c in (-1, 1)])

    ours, theirs = [], []
    for seed in range(20):
        y, groups = patients(seed, 60)
        first, second = (
            splits.stratified_folds(splits.stream(k, ""), y, 5, groups) for k in (0, 1)
        )
        assert len(set(zip(first, second, strict=True))) > 15
        ours.append(unevenness(y, first))
        for fold, (_, held) in enumerate(StratifiedGroupKFold(5).split(y, y, groups)):
            second[held] = fold
        theirs.append(unevenness(y, second))
    assert np.mean(ours) < np.mean(theirs) + 0.5  # rows, in folds of about 80


def test_too_few_groups_are_refused():
    rng, y, groups = np.random.default_rng(0), np.resize([1.0, -1.0], 12), np.arange(12) // 3
    with pytest.raises(ValueError, match=r"groups for a split.*in 1\."):
        splits.split(rng, y, 3, False, 0 * groups)
    with pytest.raises(ValueError, match=r"groups for 5 folds.*in 4\."):
        splits.stratified_folds(rng, y, 5, groups)


def test_few_groups_make_fewer_inner_folds():
    rng, y, groups = np.random.default_rng(0), np.resize([1.0, -1.0], 24), np.arange(24) // 6
    inner = splits.inner_folds(rng, y, groups > 0, 5, groups)
    assert set(inner) == {-1, 0, 1, 2} and len(set(zip(groups, inner, strict=True))) == 4
    assert set(splits.inner_folds(rng, y, groups == 0, 5, groups)) == set(range(-1, 5))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.sampled_from([-1, 1]), min_size=10, max_size=80), st.integers(2, 10))
def test_folds_are_balanced(labels, count):
    y = np.array(labels)
    folds = splits.stratified_folds(np.random.default_rng(0), y, count)
    for members in (folds, folds[y > 0], folds[y < 0]):
        assert np.ptp(np.bincount(members, minlength=count)) <= 1


def test_splits_and_folds_keep_every_class_in_proportion():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(5), [200, 100, 50, 33, 17]))
    train, test = splits.split(rng, y, 100, stratify=True)
    np.testing.assert_allclose(np.bincount(y[test]), np.bincount(y) / 4, atol=1)
    np.testing.assert_allclose(np.bincount(y[train[:40]]), np.bincount(y) / 10, atol=1)
    counts = pd.crosstab(y, splits.stratified_folds(rng, y, 7)).to_numpy()
    assert np.ptp(counts, axis=1).max() == np.ptp(counts.sum(0)) == 1
