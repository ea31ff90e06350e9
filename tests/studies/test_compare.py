"""Comparisons against scikit-learn pipelines on the same folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import jaxnoise as jn
from sims.common import penalty_grid
from tests import folds, reference
from tests.reference import compilations

Z, Y = reference.cancer()
X = Z * [1, 100, 0.01, 1, 1, 1] + 3
X[0, 3] = 1e4  # scaling on all the rows would let this one show in every fold
ALPHAS = [2000.0, 30.0, 0.5]
GRID = penalty_grid(ALPHAS, "logisticregression__")


def pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-10))


def folds_of(repeat, y=Y):
    return folds.of_comparison(y, 4, repeat)


@pytest.mark.slow
@pytest.mark.parametrize(
    "data", [jn.datasets.load((X, Y), detect_codes=False), "wdbc"], ids=["narrow", "wide"]
)
def test_best_of_grid_matches_a_grid_search(data):
    data = jn.datasets.load(data)
    table = jn.compare(
        data, models="logistic", protocol="best-of-grid", folds=4, repeats=2, alpha=ALPHAS
    )
    for row in table.itertuples():
        scoring = ["accuracy", "balanced_accuracy"]
        cv = PredefinedSplit(folds_of(row.repeat, data.y))
        search = GridSearchCV(pipeline(), GRID, cv=cv, scoring=scoring, refit="accuracy").fit(
            data.X, data.y
        )
        assert row.alpha == ALPHAS[search.best_index_]
        for metric in scoring:
            expected = search.cv_results_[f"mean_test_{metric}"][search.best_index_]
            assert getattr(row, metric) == pytest.approx(expected)
        assert (row.fits, row.failed, row.precision) == (12, 0, "float32")


@pytest.mark.slow
def test_a_tie_goes_to_the_strongest_penalty():
    easy = np.column_stack([Z[:, :5], Z[:, 5] + 100 * Y])
    table = jn.compare(
        (easy, Y), models="logistic", protocol="best-of-grid", folds=4, repeats=2, alpha=[0.5, 2, 1]
    )
    assert table[["accuracy", "alpha"]].to_numpy().tolist() == [[1, 2]] * 2


@pytest.mark.slow
def test_batched_svms_match_liblinear():
    peer = LinearSVC(loss="hinge", C=2, tol=1e-8, max_iter=10**7, random_state=0)
    models = {"ours": "hinge", "theirs": peer}
    table = jn.compare(
        (Z, Y), models=models, folds=4, repeats=1, alpha=0.5, penalize_intercept=True
    )
    expected = cross_validate(
        make_pipeline(StandardScaler(), peer), Z, Y, cv=PredefinedSplit(folds_of(0))
    )
    np.testing.assert_allclose(table.accuracy, expected["test_score"].mean())


@pytest.mark.slow
def test_an_asymmetric_grid_matches_scipy():
    row = jn.compare(
        (Z, Y),
        models="asym-laplace",
        protocol="best-of-grid",
        folds=4,
        repeats=1,
        alpha=2,
        beta=[512, 32, 2],
    ).iloc[0]
    trains = [folds_of(0) != fold for fold in range(4)]
    expected = [
        reference.likelihood_fit(
            "asym-laplace", StandardScaler().fit_transform(Z[train]), Y[train], 2.0, row.beta
        )
        for train in trains
    ]
    assert row.objective == pytest.approx(np.mean(expected), rel=1e-3)


def test_a_rare_class_is_named_before_any_work():
    y = np.where(np.arange(len(Y)) < 7, "rare", "common")
    with pytest.raises(ValueError, match="class 'rare' has only 7 rows"):
        jn.compare([(X, Y), (X, y)], detect_codes=False)
    with pytest.raises(ValueError, match="inner folds"):
        jn.compare((X, y), folds=2, detect_codes=False)
    with pytest.raises(ValueError, match="Did you mean 'nested'"):
        jn.compare((X, Y), protocol="nestd")


@pytest.mark.slow
def test_nested_tuning_never_sees_the_clean_labels():
    frame = pd.DataFrame(Z, columns=list("abcdef")).assign(y=Y)
    options = {"label": "y", "clean_label": "clean", "folds": 4, "repeats": 1, "alpha": ALPHAS}
    honest, reversed_in_training = (
        jn.compare(frame.assign(clean=clean), models="logistic", **options)
        for clean in (Y, np.where(folds_of(0) == 0, Y, -Y))
    )
    assert honest.fold_0[0] == reversed_in_training.fold_0[0] > 0.9
    assert honest.fold_1[0] == pytest.approx(1 - reversed_in_training.fold_1[0])


@pytest.mark.slow
def test_small_data_sets_share_compiled_code_and_keep_their_results():
    sets = [(Z[:n, :d], Y[:n]) for n, d in ((501, 5), (333, 3), (207, 4))]
    options = {"models": "probit", "folds": 3, "repeats": 1, "alpha": ALPHAS}
    with compilations() as together:
        table = jn.compare(sets, **options)
    with compilations() as apart:
        alone = pd.concat([jn.compare(one, **options) for one in sets], ignore_index=True)
    assert len(together) == len(set(together)) > 0
    assert len(apart) == 2 * len(together)  # the largest set is the shape that they shared
    pd.testing.assert_frame_equal(
        table.drop(columns=["data", "steps"]), alone.drop(columns=["data", "steps"]), rtol=1e-4
    )


@pytest.mark.slow
def test_a_corrected_model_learns_nothing_from_the_clean_labels():
    noisy = np.where(np.arange(len(Y)) % 4 == 0, -1.0, Y)
    study = {"data": (Z, noisy), "clean_label": Y, "alpha": 1, "repeats": 1}
    with pytest.raises(ValueError, match="forward-logistic has no noise rates"):
        jn.compare(**study, models="forward-logistic")
    table = jn.compare(**study, models=["logistic", "forward-logistic:neg=0"])
    assert table.objective[1] == pytest.approx(table.objective[0], rel=1e-5)
