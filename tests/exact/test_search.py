import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "noise", "law"),
    [
        ("zero-one", "asy-in", "joint"),
        ("zero-one", "sy-de", "labelled"),
        ("logistic", "asy-in", "labelled"),
        ("hinge", "asy-in", "joint"),
    ],
)
def test_the_batch_agrees_with_single_verdicts(loss, noise, law):
    search = jn.robustness_search(3, noise, loss=loss, law=law, samples=12)
    for index, row in search.table.iterrows():
        verdict = jn.robustness(*search.problem(index), loss=loss)
        assert verdict.robust == (None if pd.isna(row["robust"]) else row["robust"])
        np.testing.assert_allclose(row["excess_max"], verdict.excess_max, atol=1e-9)
    assert search.shares["count"].sum() == 12


@pytest.mark.slow
def test_corrected_squared_is_always_robust_to_asy_in():
    search = jn.robustness_search(3, "asy-in", loss="corrected-squared", law="joint", samples=100)
    assert search.shares.loc["robust", "share"] == 1
    assert search.counterexample() is None


def test_a_counterexample_is_small_round_and_right(x64):
    population, noise, verdict = jn.robustness_search(3, "asy-in", samples=50).counterexample()
    assert len(population.points) <= 3
    np.testing.assert_allclose(population.weights * 20, np.round(population.weights * 20))
    clean, noisy = ((w.coef, w.intercept) for w in map(verdict.witnesses.get, ("clean", "least")))
    assert jn.risk(population, *noisy) > jn.risk(population, *clean)
    assert jn.risk(population, *noisy, noise=noise) < jn.risk(population, *clean, noise=noise)


def test_a_larger_search_extends_a_smaller_one():
    small, large = (
        jn.robustness_search(3, "asy-in", samples=samples).table for samples in (30, 130)
    )
    assert small.equals(large[:30])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": 6}, "between 1 and 5"),
        ({"features": 2.5}, "whole number"),
        ({"noise": "uniform"}, "Choices: sy-de, asy-in"),
        ({"law": "labeled"}, "Did you mean 'labelled'"),
        ({"samples": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jn.robustness_search(**{"features": 2, "noise": "asy-in", **options})
