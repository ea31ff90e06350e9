import numpy as np
from sklearn.metrics import roc_auc_score

from jaxnoise.engine.metrics import auc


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
