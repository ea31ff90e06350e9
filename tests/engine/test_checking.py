"""Relabelling from a few checked rows."""

import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn
from jaxnoise.engine.checking import looks_random, noisy_fit, one_hot_truth, true_probabilities

ROWS = 500


def biased_labels(classes, seed=0):
    """The labeller goes by a column that has nothing to do with the true class."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 6))
    scores = X[:, :classes].copy()
    truth = scores.argmax(1)
    scores[:, 0] += 2 * X[:, -1] + 1
    return X, scores.argmax(1), truth


def with_checked(X, y, truth, rows, **options):
    clean = pd.Series(truth).where(np.isin(np.arange(len(y)), rows))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, truth=clean)
    return jn.datasets.load(frame, label="y", clean_label="truth", **options)


def relabelled(data):
    return true_probabilities(noisy_fit(data, seed=0), one_hot_truth(data), data.checked).T


def is_random(data):
    return looks_random(noisy_fit(data, seed=0), one_hot_truth(data), data.checked)


def out_of_fold(data):
    return np.exp(noisy_fit(data, seed=0).log_probabilities).T


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_random_rows_mend_the_labels_of_the_others(classes):
    X, y, truth = biased_labels(classes)
    data = with_checked(X, y, truth, range(80))
    found = relabelled(data)
    assert is_random(data)
    assert np.array_equal(found[:80], np.eye(classes)[truth[:80]])
    np.testing.assert_allclose(found.sum(1), 1)
    assert np.mean(y == truth) < 0.7
    assert np.mean((found.argmax(1) == truth)[80:]) > 0.85
    assert np.mean(out_of_fold(data).argmax(1) == y) > 0.9


@pytest.mark.parametrize("picked", ["doubtful", "trusted", "unsure", "one class", "corrections"])
def test_rows_that_were_picked_are_noticed(picked):
    X, y, truth = biased_labels(2)
    noisy = out_of_fold(with_checked(X, y, truth, [0]))
    own = noisy[np.arange(ROWS), y]
    order = {
        "doubtful": own,
        "trusted": -own,
        "unsure": noisy.max(1),
        "one class": y,
        "corrections": y == truth,
    }
    rows = np.argsort(order[picked], kind="stable")[:30]
    assert not is_random(with_checked(X, y, truth, rows))


@pytest.mark.slow
def test_random_samples_are_not_taken_for_picked_ones():
    X, y, truth = biased_labels(2)
    rng = np.random.default_rng(1)
    samples = (rng.choice(ROWS, count, replace=False) for count in (1, 2, 5, 20, 100, 499, 500) * 2)
    assert all(is_random(with_checked(X, y, truth, rows)) for rows in samples)


def test_a_group_is_never_predicted_from_its_own_labels():
    """Ten rows share each point and its label, which has nothing to do with the point."""
    rng, group = np.random.default_rng(0), np.arange(ROWS) // 10
    X, y = rng.normal(size=(50, 16))[group], group % 2
    chances = [
        out_of_fold(with_checked(X, y, y, range(0, ROWS, 9), group=rule))[np.arange(ROWS), y]
        for rule in (group, False)
    ]
    assert chances[0].mean() < 0.55 and chances[1].mean() > 0.6


def test_random_flips_leave_the_true_classes_to_the_fit():
    X, _, truth = biased_labels(2)
    y = np.where(np.random.default_rng(1).random(ROWS) < 0.2, 1 - truth, truth)
    found = relabelled(with_checked(X, y, truth, range(50)))
    assert np.mean((found.argmax(1) == truth)[50:]) > 0.9
    assert np.array_equal(relabelled(with_checked(X, truth, truth, range(50))).argmax(1), truth)
