import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from jaxnoise.core.labels import Labels
from jaxnoise.core.rates import NoiseRates, mean_transition
from jaxnoise.engine.metrics import Prediction, auc, balanced_accuracy, corrected_accuracy, mean_auc
from tests.reference_classes import T


def test_auc_weighs_rows_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    scores, y = rng.integers(0, 6, (3, 5, 40)).astype(float), rng.choice([-1, 1], (3, 1, 40))
    mass = rng.random(40) * (rng.random(40) > 0.2)
    expected = [
        [roc_auc_score(labels, row, sample_weight=mass) for row in rows]
        for rows, (labels,) in zip(scores, y, strict=True)
    ]
    np.testing.assert_allclose(auc(scores, y * mass), expected)


def test_a_weighted_auc_needs_both_classes_and_every_score():
    assert np.isnan(auc(np.array([0.0, 1.0]), np.array([0.3, 0.7])))
    assert np.isnan(auc(np.array([0.0, np.nan, 1.0]), np.array([0.5, -0.2, -0.3])))
    assert auc(np.array([1.0, np.nan, 0.0]), np.array([0.5, 0, -0.5])) == 1


@pytest.mark.parametrize(("shape", "levels"), [((20, 50), 3), ((7, 9001), 4000)])
def test_auc_counts_ties_half(shape, levels):
    rng = np.random.default_rng(0)
    scores, y = rng.integers(-levels, levels + 1, shape) * 0.1, rng.choice([-1, 1], shape)
    np.testing.assert_allclose(auc(scores, y), list(map(roc_auc_score, y, scores)))


def test_auc_is_scikit_learns_for_scores_of_any_size():
    rng = np.random.default_rng(0)
    y, plain = rng.choice([-1, 1], 300), rng.normal(size=300)
    scores = [1e-300 * plain, 1e300 * plain, 1 + 1e-15 * plain, np.exp(300 * plain.clip(max=0))]
    scores.append(np.where(plain > 0, 0.0, -0.0))
    np.testing.assert_allclose(auc(np.array(scores), y), [roc_auc_score(y, s) for s in scores])
    assert auc(np.array([np.inf, -np.inf, np.inf]), np.array([1, -1, -1])) == 0.75
    assert np.isnan(auc(np.array([0.0, np.nan, 1.0]), np.array([1, -1, -1])))


def prediction(count, y, weights, predicted, transition=None):
    unused = dict.fromkeys(["ranking", "log_probability", "loss"])
    return Prediction(Labels.of(count), y, weights, predicted, transition=transition, **unused)


def test_a_class_that_the_test_rows_lack_is_left_out_of_a_mean():
    rng = np.random.default_rng(0)
    scores, y, weights = rng.random((4, 40)).round(1), rng.integers(0, 3, 40), np.arange(40) > 4
    found = balanced_accuracy(prediction(4, y, 1.0 * weights, scores.argmax(0)))
    recall = recall_score(y[5:], scores.argmax(0)[5:], labels=range(3), average="macro")
    areas = [roc_auc_score(y[5:] == k, scores[k, 5:]) for k in range(3)]
    assert found == pytest.approx(recall)
    assert mean_auc(Labels.of(4), scores, y, 1.0 * weights) == pytest.approx(np.mean(areas))


def test_corrected_accuracy_is_unbiased():
    true, called = np.random.default_rng(0).integers(0, 3, (2, 50))
    outcomes = prediction(3, np.tile(np.arange(3), 50), T[true].ravel(), called.repeat(3), T)
    assert corrected_accuracy(outcomes) == pytest.approx(np.mean(true == called), abs=1e-6)


def test_an_absent_class_flips_at_the_overall_rate_and_a_misstated_one_at_most_always(x64):
    true, observed = np.eye(4)[[[0, 0, 2, 2, 1], [0, 0, 1, 1, 0]]].mT
    rates = NoiseRates(mean_transition(observed, true, np.ones(5)), np.zeros(0))
    np.testing.assert_allclose(rates.transition[:3], np.eye(4)[[0, 0, 1]])
    np.testing.assert_allclose(rates.transition[3], [0.2] * 3 + [0.4])
    np.testing.assert_allclose(rates.times(2).transition[3], [1 / 3] * 3 + [0], atol=1e-12)
