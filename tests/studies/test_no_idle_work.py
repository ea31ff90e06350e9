"""A study's batches are no larger than its work, and their shape changes no result."""

import jax
import numpy as np
import pytest

import jaxnoise as jn

pytestmark = pytest.mark.slow


def table_of(rows, features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, X[:, 0] + rng.normal(size=rows) > 0


def test_a_batch_is_as_wide_as_its_cells():
    table = jn.sweep(table_of(50_000, 40), models="logistic", rates=0.1, repeats=2)
    assert table.attrs["layout"]["lanes"] == [2]


def test_a_small_training_set_costs_its_own_rows_and_gives_the_same_fit():
    seen = set()

    def watched(margin):
        seen.add(margin.shape[-1])
        return jax.nn.softplus(-margin)

    data = table_of(50_000, 40)
    study = {"models": watched, "rates": 0.1, "test_size": 100, "repeats": 8, "metrics": "auc"}
    alone = jn.sweep(data, **study, train_size=128)
    assert max(seen) == 128
    beside_all = jn.sweep(data, **study, train_size=[128, 49_900])
    assert max(seen) > 1000
    np.testing.assert_allclose(
        beside_all.query("train_size == 128")[["objective", "auc"]], alone[["objective", "auc"]]
    )
