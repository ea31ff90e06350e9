"""Relabelling from a few checked rows."""

import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn
from jaxnoise.engine.checking import relabel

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


@pytest.mark.parametrize("classes", [2, 3])
def test_random_rows_mend_the_labels_of_the_others(classes):
    X, y, truth = biased_labels(classes)
    found = relabel(with_checked(X, y, truth, range(80)))
    assert found.is_random
    assert np.array_equal(found.probabilities[:80], np.eye(classes)[truth[:80]])
    assert np.array_equal(found.probabilities[80:], found.held_out[80:])
    for chances in found[:3]:
        np.testing.assert_allclose(chances.sum(1), 1)
    assert np.mean(y == truth) < 0.7
    assert np.mean(found.held_out.argmax(1) == truth) > 0.85
    assert np.mean(found.noisy.argmax(1) == y) > 0.9


def test_a_held_out_row_is_predicted_without_its_clean_label():
    X, y, truth = biased_labels(2)
    other = np.where(np.arange(ROWS) == 7, 1 - truth, truth)
    first, second = (relabel(with_checked(X, y, one, range(80))).held_out for one in (truth, other))
    np.testing.assert_allclose(first[7], second[7], atol=1e-9)
    assert np.abs(first - second).max() > 0.05


@pytest.mark.parametrize("picked", ["doubtful", "trusted", "unsure", "one class", "corrections"])
def test_rows_that_were_picked_only_replace_their_labels(picked):
    X, y, truth = biased_labels(2)
    noisy = relabel(with_checked(X, y, truth, [0])).noisy
    own = noisy[np.arange(ROWS), y]
    order = {
        "doubtful": own,
        "trusted": -own,
        "unsure": noisy.max(1),
        "one class": y,
        "corrections": y == truth,
    }
    rows = np.argsort(order[picked], kind="stable")[:30]
    found = relabel(with_checked(X, y, truth, rows))
    assert not found.is_random
    replaced = np.where(np.isin(np.arange(ROWS), rows), truth, y)
    assert np.array_equal(found.probabilities, np.eye(2)[replaced])


def test_random_samples_are_not_taken_for_picked_ones():
    X, y, truth = biased_labels(2)
    rng = np.random.default_rng(1)
    samples = (rng.choice(ROWS, count, replace=False) for count in (1, 2, 5, 20, 100, 499, 500) * 2)
    assert all(relabel(with_checked(X, y, truth, rows)).is_random for rows in samples)


def test_a_group_is_never_predicted_from_its_own_labels():
    """Ten rows share each point and its label, which has nothing to do with the point."""
    rng, group = np.random.default_rng(0), np.arange(ROWS) // 10
    X, y = rng.normal(size=(50, 16))[group], group % 2
    chances = [
        relabel(with_checked(X, y, y, range(0, ROWS, 9), group=rule)).noisy[np.arange(ROWS), y]
        for rule in (group, False)
    ]
    assert chances[0].mean() < 0.55 and chances[1].mean() > 0.6


def test_random_flips_leave_the_true_classes_to_the_fit():
    X, _, truth = biased_labels(2)
    y = np.where(np.random.default_rng(1).random(ROWS) < 0.2, 1 - truth, truth)
    assert np.mean(relabel(with_checked(X, y, truth, range(50))).held_out.argmax(1) == truth) > 0.9
    clean = relabel(with_checked(X, truth, truth, range(50)))
    assert np.array_equal(clean.probabilities.argmax(1), truth)
