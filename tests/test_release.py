"""What release 0.1 drew, fitted and pickled. Its fixtures never change."""

import pickle
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn

RELEASE = Path(__file__).parent / "fixtures" / "release-0.1"
sys.path.append(str(RELEASE))
import cases  # noqa: E402

RECORDED_JAX = "0.10.2"
RELEASED_FIELDS = (
    "X_train",
    "y_train",
    "X_test",
    "y_test",
    "train_index",
    "test_index",
    "realized_rate",
)


LOST_FLIPS = "function and labels"  # the release dropped the function's flips, but counted them


def recorded(file, case):
    table = pd.read_csv(RELEASE / file, index_col=["case", "row"]).loc[case]
    return table.dropna(axis=1, how="all").drop(columns=["steps", "positive"]).rename_axis(None)


@pytest.mark.slow
@pytest.mark.parametrize("case", [name for name in cases.CELLS if name != LOST_FLIPS])
def test_splits_draws_and_convex_fits_are_the_releases(case):
    cell, expected = jn.sweep_cell(**cases.CELLS[case], repeat=1), np.load(RELEASE / "cells.npz")
    # Additive noise is JAX's float32 ndtri of the draws, whose last bit differs between versions.
    atol = 1e-6 if "additive" in case and jax.__version__ != RECORDED_JAX else 1e-7
    for field in RELEASED_FIELDS:
        value = getattr(cell, field)
        np.testing.assert_allclose(value, expected[f"{case}/{field}"], atol=atol, err_msg=field)
    table, expected = cases.convex_fits(**cases.CELLS[case]), recorded("fits.csv", case)
    pd.testing.assert_frame_equal(
        table[expected.columns], expected, check_dtype=False, rtol=1e-6, atol=1e-6
    )


@pytest.mark.slow
def test_a_combined_function_draws_as_it_did_and_now_keeps_its_flips():
    options, stored = cases.CELLS[LOST_FLIPS], np.load(RELEASE / "cells.npz")
    upgraded = options | {"noise": jn.noise.Combined("uniform", lambda key, X, y, rate: (X, y))}
    cell, without_flips = (jn.sweep_cell(**one, repeat=1) for one in (options, upgraded))
    for field in RELEASED_FIELDS:
        value = getattr(without_flips if field == "y_train" else cell, field)
        np.testing.assert_allclose(value, stored[f"{LOST_FLIPS}/{field}"], atol=1e-7, err_msg=field)
    changed = cell.y_train != without_flips.y_train
    assert changed.any() and (cell.X_train[changed, 0] > 0).all()
    expected = recorded("fits.csv", LOST_FLIPS).drop(columns=["noise", "realized_rate"])
    pd.testing.assert_frame_equal(
        cases.convex_fits(**upgraded)[expected.columns],
        expected,
        check_dtype=False,
        rtol=1e-6,
        atol=1e-6,
    )


@pytest.mark.slow
@pytest.mark.parametrize("case", cases.STUDIES)
def test_folds_are_the_releases(case):
    run, options = cases.STUDIES[case]
    table, expected = getattr(jn, run)(**options), recorded("tuned.csv", case)
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=1e-4)


@pytest.mark.slow
def test_corrupt_draws_what_the_release_drew():
    for spec, expected in np.load(RELEASE / "corrupt.npz").items():
        noisy = jn.corrupt(jax.random.key(5), cases.BITS[:, :3], cases.Y, spec)
        np.testing.assert_allclose(np.column_stack([noisy.X, noisy.y]), expected, atol=1e-6)


@pytest.mark.slow
def test_fits_that_are_not_convex_end_no_higher_on_the_mean():
    expected = pd.read_csv(RELEASE / "objectives.csv", index_col="model").objective
    found = jn.sweep(**cases.NOT_CONVEX).groupby("model").objective.mean()
    # A kinked fit stops within 10⁻⁶ of its minimum, so rounding moves the mean by about as much.
    assert (found / expected).max() < 1 + 1e-5, found / expected


@pytest.mark.slow
def test_pickled_classifiers_load_predict_and_fit_again():
    classifiers = pickle.loads((RELEASE / "classifiers.pickle").read_bytes())
    answers = np.load(RELEASE / "classifiers.npz")
    assert set(classifiers) > set(jn.models.NAMES[:18])
    for key, expected in answers.items():
        name, method = key.split("/")
        found = getattr(classifiers[name], method)(cases.BITS)
        if method == "predict":
            np.testing.assert_array_equal(found, expected)
        else:
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    again = classifiers["object"].fit(cases.BITS, cases.Y).decision_function(cases.BITS)
    np.testing.assert_allclose(again, answers["object/decision_function"], atol=1e-5)


def test_other_pickled_results_load():
    stored = pickle.loads((RELEASE / "objects.pickle").read_bytes())
    assert isinstance(stored["fit"], jn.Fit) and stored["status"] is jn.Status.SEPARABLE
    assert np.mean(stored["fit"].predict(cases.BITS) == cases.Y) > 0.8
    assert [noise.name for noise in stored["noises"]] == ["uniform+sy-de", "boundary-far"]
    cell = jn.sweep_cell(stored["dataset"], rate=0.1, test=(cases.X, cases.Y), train_size=72)
    np.testing.assert_allclose(cell.X_train, stored["cell"].X_train)
    assert stored["synthetic"].draw(np.random.default_rng(0), 5)[0].shape == (5, 2)
    again = jn.robustness(stored["population"], "asy-in:p=0.12/0.23")
    assert stored["verdict"].summary == again.summary == "not robust (excess 0.03)"


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="format 1 digests Python's bytecode")
def test_a_folder_of_own_code_matches_by_its_old_digest(tmp_path):
    out = shutil.copytree(RELEASE / "own-code", tmp_path / "run")
    table = jn.sweep(**cases.folder_study(), out=out)
    stored = pd.read_csv(RELEASE / "own-code" / "results.csv")
    np.testing.assert_allclose(table.objective, stored.objective, rtol=1e-14)
    with pytest.raises(ValueError, match="a different run"):
        changed = cases.own_models() | {"object": cases.own_code.Exponential(0.6)}
        jn.sweep(**cases.folder_study() | {"models": changed}, out=out)
