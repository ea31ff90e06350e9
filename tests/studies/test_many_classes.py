import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxnoise as jn
from jaxnoise.engine import metrics as ours
from jaxnoise.engine import splits
from jaxnoise.noise.base import TrueRates
from jaxnoise.runs.fit_warning import FitWarning
from sims.common import penalty
from tests import reference
from tests import reference_classes as formulas
from tests.reference_classes import NINE

IRIS = jn.datasets.load("iris")
PAIRS = 0.7 * np.eye(3) + 0.3 * np.roll(np.eye(3), 1, axis=1)
SWEEP = {"noise": "pair-flip", "rates": 0.3, "repeats": 3, "coefficients": True}
METRICS = ["accuracy", "balanced_accuracy", "auc", "log_loss"]


def exact(alpha=1.0):
    return LogisticRegression(**penalty(alpha), solver="newton-cg", tol=1e-10)


def cell_of(repeat):
    return jn.sweep_cell("iris", noise="pair-flip", rate=0.3, repeat=repeat)


def theta_of(row):
    names = [*(f"coef_{feature}" for feature in IRIS.features), "intercept"]
    return row[[f"{name}[{label}]" for label in IRIS.classes for name in names]].to_numpy(float)


@pytest.fixture(scope="module")
def table():
    return jn.sweep("iris", models=NINE, alpha=[0.1, 1], **SWEEP)


@pytest.mark.slow
@pytest.mark.parametrize("name", NINE)
def test_each_loss_ends_at_a_minimum_of_its_own_formula(table, name):
    for _, row in table[table.model == name].iterrows():
        cell = cell_of(row["repeat"])
        y, ones = cell.y_train.astype(int), np.ones(len(cell.y_train))
        objective = formulas.objective(name, cell.X_train, y, ones, row.alpha, transition=PAIRS)
        assert row.status == "converged"
        assert row.objective == pytest.approx(objective(theta_of(row)), rel=1e-9)
        assert formulas.left_to_gain(objective, theta_of(row)) < 1e-8
        assert np.isnan(row.log_loss) == (name == "squared")


def test_float32_only_leads_the_way(table):
    """The objective is float64's wherever a fit stops, and a tighter `tol` is still met."""
    options = SWEEP | {"models": "logistic"}
    with pytest.warns(FitWarning, match="step"):
        early = [jn.sweep("iris", **options, max_steps=steps) for steps in (1, 2)]
    for _, row in pd.concat([*early, jn.sweep("iris", **options, tol=1e-15)]).iterrows():
        cell = cell_of(row["repeat"])
        y, ones = cell.y_train.astype(int), np.ones(len(cell.y_train))
        objective = formulas.objective("logistic", cell.X_train, y, ones, 1.0)
        assert row.objective == pytest.approx(objective(theta_of(row)), rel=1e-13)
    assert row.status == "converged"
    assert formulas.left_to_gain(objective, theta_of(row)) < 1e-13


def test_the_metrics_are_scikit_learns(table):
    rows = table.query("model == 'logistic' and alpha == 1")
    theirs = jn.sweep("iris", models=exact(), **SWEEP)
    for repeat in range(3):
        cell = cell_of(repeat)
        fitted, y = exact().fit(cell.X_train, cell.y_train), cell.y_test
        chances, called = fitted.predict_proba(cell.X_test), fitted.predict(cell.X_test)
        expected = [
            metrics.accuracy_score(y, called),
            metrics.balanced_accuracy_score(y, called),
            metrics.roc_auc_score(y, chances, multi_class="ovr"),
            metrics.log_loss(y, chances),
        ]
        np.testing.assert_allclose(rows[METRICS].iloc[repeat], expected, rtol=1e-4)
        np.testing.assert_allclose(theirs[METRICS].iloc[repeat], expected, rtol=1e-6)
    assert table[["positive", "flip_pos", "flip_neg"]].isna().all(axis=None)


def test_a_class_that_the_test_rows_lack_is_left_out_of_a_mean():
    rng = np.random.default_rng(0)
    scores, y, mass = rng.random((4, 40)).round(1), rng.integers(0, 3, 40), np.arange(40) > 4
    prediction = ours.Prediction(scores, scores.argmax(0), None)
    found = ours.means(prediction, y, 1.0 * mass, ["balanced_accuracy"], np)["balanced_accuracy"]
    recall = metrics.recall_score(y[5:], prediction.called[5:], labels=range(3), average="macro")
    areas = [metrics.roc_auc_score(y[5:] == k, scores[k, 5:]) for k in range(3)]
    assert found == pytest.approx(recall)
    assert ours.auc_against_the_rest(scores, np.where(mass, y, -1)) == pytest.approx(np.mean(areas))


def test_corrected_accuracy_is_unbiased():
    true, called = np.random.default_rng(0).integers(0, 3, (2, 50))
    seen, mass = np.tile(np.arange(3), 50), formulas.T[true].ravel()
    prediction = ours.Prediction(np.zeros((3, 150)), called.repeat(3), None)
    rates = TrueRates(0, 0, 0, formulas.T)
    found = ours.for_tuning(prediction, seen, mass, rates, ["corrected_accuracy"], np)
    assert found["corrected_accuracy"] == pytest.approx(np.mean(true == called), abs=1e-6)


def test_options_and_matrices_are_data_and_a_folder_grows(table, tmp_path):
    told = jn.models.get("forward-logistic", transition=PAIRS)
    options = SWEEP | {"models": {"told": told, "gce": "gce"}, "model_grid": {"q": [0.3, 0.7]}}
    jn.sweep("iris", **SWEEP | {"models": ["gce", "forward-logistic"]})
    with reference.compilations() as compiled:
        first = jn.sweep("iris", **options, out=tmp_path)
    assert not compiled
    for here, there in (("model == 'told'", "forward-logistic"), ("model_q == 0.7", "gce")):
        expected = table.query(f"model == '{there}' and alpha == 1").objective
        np.testing.assert_allclose(first.query(here).objective, expected, rtol=1e-8)
    grown = jn.sweep("iris", **options | {"repeats": 4}, out=tmp_path)
    pd.testing.assert_frame_equal(grown.query("repeat < 3").reset_index(drop=True), first)
    other = {"told": jn.models.get("forward-logistic", transition=formulas.T), "gce": "gce"}
    with pytest.raises((ValueError, FileExistsError), match="models"):
        jn.sweep("iris", **options | {"models": other, "repeats": 4}, out=tmp_path)


@pytest.mark.slow
def test_a_comparison_is_scikit_learns_nested_search():
    alphas, X, y = [30.0, 3.0, 0.3], IRIS.X, IRIS.y
    row = jn.compare("iris", models="logistic", alpha=alphas, folds=3, repeats=1).iloc[0]
    outer = splits.stratified_folds(splits.stream(0, "folds", 0), y, 3)

    def accuracy(alpha, train, test):
        fitted = make_pipeline(StandardScaler(), exact(alpha)).fit(X[train], y[train])
        return fitted.score(X[test], y[test])

    for fold in range(3):
        train = outer != fold
        inner = splits.inner_folds(splits.stream(0, "inner folds", 0, fold), y, train, 5)
        scores = [
            sum(accuracy(a, train & (inner != k), inner == k) for k in range(5)) for a in alphas
        ]
        best = alphas[np.argmax(np.round(scores, 9))]
        assert row[f"fold_{fold}"] == pytest.approx(accuracy(best, train, ~train))
    assert row.failed == 0


@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_a_model_for_two_classes_points_to_positive(study):
    with pytest.raises(ValueError, match=r"hinge is for two classes, and there are 3.*positive="):
        study(["wdbc", "iris"], models=["logistic", "hinge"])
