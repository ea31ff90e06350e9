"""Left-out ridge predictions, against refitting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from jaxnoise.engine.curved import left_out_ridge


@settings(derandomize=True, deadline=None, max_examples=4)
@given(st.integers(0, 999), st.integers(1, 30))
@pytest.mark.parametrize("groups", [range(12), [0, 1, 2, 0, 1, 3, 0, 0, 4, 4, 0, 0]])
def test_left_out_ridge_equals_refitting_without_each_group(groups, seed, width):
    rng, groups = np.random.default_rng(seed), np.array(groups)
    X = rng.normal(size=(12, width))
    y = np.sign(X[:, 0] + rng.normal(size=12))

    def refit(ridge, row):
        others = groups != groups[row]
        return Ridge(ridge).fit(X[others], y[others]).predict(X[[row]])[0]

    tried = [np.array([refit(2.0**k, row) for row in range(12)]) for k in range(-6, 10)]
    best = min(tried, key=lambda predicted: ((predicted - y) ** 2).sum())
    np.testing.assert_allclose(left_out_ridge(X, y, groups), best, atol=1e-7)


def test_a_wide_table_does_not_give_the_left_out_label_away():
    rng = np.random.default_rng(0)
    y = np.resize([1.0, -1.0], 60)
    predicted = left_out_ridge(rng.normal(size=(60, 500)), y, np.arange(60))
    assert (np.sign(predicted) == y).mean() < 0.65
