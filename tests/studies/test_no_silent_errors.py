"""Studies on input that could give a plausible wrong number."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxnoise as jn
from tests import folds, reference

X, Y = DATA = reference.cancer()


def amounts(table, y):
    return jn.datasets.load((table, y), detect_codes=False)


@pytest.mark.slow
@pytest.mark.parametrize("precision", [None, "float64"])
@pytest.mark.parametrize("features", [6, 30], ids=["direct", "shared preconditioner"])
def test_a_sentinel_cell_gives_scikit_learns_fit_or_a_failure(features, precision):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(500, features))
    y = np.sign(table[:, 0] + table[:, 1])
    cv = PredefinedSplit(folds.of_comparison(y, 5))
    peer = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-10))
    for sentinel in (-999, 99999, 99999999, 1e15, -3.4e38):
        table[0, 0] = sentinel
        with warnings.catch_warnings(action="ignore"):
            row = jn.compare(
                amounts(table, y),
                models="logistic",
                folds=5,
                repeats=1,
                alpha=1,
                precision=precision,
            ).iloc[0]
        expected = cross_val_score(peer, table, y, cv=cv).mean()
        assert row.failed == 0 or abs(sentinel) > 1e15
        assert row.failed or row.accuracy == pytest.approx(expected, abs=0.0021), sentinel


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_sweep_on_a_badly_scaled_table_reaches_each_minimum(precision):
    table = X * [1e-9, 1e9, 1, 1, 1, 1] + [0, 0, 1e7, 0, 0, 0]
    table[[3, 40, 77], [3, 4, 4]] = 99999999, -99999, 1e13
    table[90] = 99999999
    options = {"rates": 0.1, "models": "logistic", "repeats": 12, "precision": precision}
    for row in jn.sweep(amounts(table, Y), **options).itertuples():
        cell = jn.sweep_cell(amounts(table, Y), rate=0.1, repeat=row.repeat)
        rows = StandardScaler().fit_transform(table[cell.train_index])
        expected = reference.likelihood_fit("logistic", rows, cell.y_train, 1.0, 0.0)
        assert row.status == "converged"
        assert row.objective == pytest.approx(expected, rel=1e-5)


def test_a_test_set_that_lacks_a_class_has_no_balanced_accuracy_or_auc():
    y = np.where(np.arange(len(Y)) < 3, 1, -1)
    with pytest.warns(RuntimeWarning, match="stratify"):
        table = jn.sweep((X, y), rates=0, models=["squared", DummyClassifier()], repeats=8)
    lacking = [(jn.sweep_cell((X, y), rate=0, repeat=k).y_test < 0).all() for k in range(8)] * 2
    assert any(lacking) and not all(lacking)
    assert table.balanced_accuracy.isna().tolist() == table.auc.isna().tolist() == lacking
    assert table.accuracy.notna().all()


def test_a_classifiers_tiny_probabilities_keep_their_order():
    cell = jn.sweep_cell("wdbc", rate=0)
    chance = GaussianNB().fit(cell.X_train, cell.y_train).predict_proba(cell.X_test)[:, 1]
    assert chance.min() < 1e-17
    found = jn.sweep("wdbc", models=GaussianNB(), rates=0, repeats=1).auc.item()
    assert found == pytest.approx(roc_auc_score(cell.y_test, chance), abs=1e-12)


@pytest.mark.slow
def test_a_classifiers_convergence_warning_is_its_own_status():
    models = {
        "short": make_pipeline(LogisticRegression(max_iter=1)),
        "whole": LogisticRegression(),
        "ours": jn.NoiseClassifier("unhinged", alpha=0),
    }
    filters = list(warnings.filters)
    with pytest.warns(RuntimeWarning, match="step-limit") as caught:
        table = jn.sweep(DATA, models=models, rates=0.1, repeats=12, chunk_size=2)
    statuses = {"short": {"step-limit"}, "whole": {"converged"}, "ours": {"unbounded"}}
    assert table.groupby("model").status.agg(set).to_dict() == statuses
    assert len(caught) == 1 and warnings.filters == filters
    with pytest.warns(RuntimeWarning, match="short 3"):
        jn.compare(DATA, models={"short": models["short"]}, folds=3, repeats=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "noise"),
    [
        ("forward-logistic", "sy-de"),
        ("corrected-squared", "uniform"),
    ],
)
def test_a_correction_that_is_told_no_rates_says_so(model, noise):
    with pytest.warns(RuntimeWarning, match="given no rates"):
        jn.sweep(DATA, noise=noise, rates=0.2, models=model, repeats=1)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        jn.sweep(DATA, noise=noise, rates=0, models=model, repeats=1)


@pytest.mark.slow
def test_rates_that_cannot_be_undone_are_named():
    models = ["forward-logistic", "unbiased-logistic", "logistic"]
    with pytest.warns(RuntimeWarning, match="Cannot be undone: rate 0.5, 0.6"):
        table = jn.sweep(DATA, rates=[0.4, 0.5, 0.6], models=models, repeats=2)
    hopeless = (table.rate >= 0.5) & (table.model != "logistic")
    assert table.status.tolist() == np.where(hopeless, "uncorrectable", "converged").tolist()
    assert table.accuracy.isna().tolist() == hopeless.tolist()
    with pytest.warns(RuntimeWarning, match="Cannot be undone: rate 0.5"):
        jn.sweep((np.sign(X), Y), noise="asy-in", rates=0.5, models="corrected-squared", repeats=1)


def patients():
    """The label belongs to the patient, and nothing in the features foretells it."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), rng.integers(3, 9, 80))
    features = rng.normal(size=(80, 60))[patient] + 0.1 * rng.normal(size=(len(patient), 60))
    frame = pd.DataFrame(features).add_prefix("x")
    return frame.assign(patient_id=patient, y=rng.integers(0, 2, 80)[patient])


@pytest.mark.slow
@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_groups_stay_on_one_side_of_every_split(study):
    options = {"label": "y", "models": "squared", "alpha": [1e4, 1e-2]}
    options |= {"rates": 0, "repeats": 12, "tune": True} if study is jn.sweep else {"repeats": 2}
    leaky, honest = study(patients(), group=False, **options), study(patients(), **options)
    assert leaky.accuracy.mean() > 0.8 and abs(honest.accuracy.mean() - 0.5) < 0.12
    # Inner folds that leaked would always choose the weak penalty, which memorises.
    assert set(leaky.alpha) == {1e-2} and 1e4 in set(honest.alpha)


def test_noise_on_grouped_test_rows_does_not_depend_on_the_other_repeats():
    def reversed_labels(key, X, y, rate):
        return X, y[::-1]

    data = X[:60, :2], Y[:60]
    study = {"noise": reversed_labels, "rates": 0.1, "corrupt_test": True, "metrics": "log_loss"}
    study |= {"models": GaussianNB(), "group": np.sqrt(np.arange(60)).astype(int)}
    few, many = (jn.sweep(data, **study, repeats=repeats) for repeats in (1, 8))
    assert few.log_loss[0] == many.log_loss[0]


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["uniform", "additive"])
def test_a_grouped_cell_is_the_one_that_the_sweep_scores(noise):
    frame = patients().iloc[:, 55:]
    options = {"label": "y", "group": "patient_id", "noise": noise, "corrupt_test": True}
    models = {"ours": "logistic", "theirs": LogisticRegression(tol=1e-10)}
    for row in jn.sweep(frame, models=models, rates=0.1, repeats=4, **options).itertuples():
        cell = jn.sweep_cell(frame, rate=0.1, repeat=row.repeat, **options)
        ids = frame.patient_id.to_numpy()
        assert not set(ids[cell.train_index]) & set(ids[cell.test_index])
        peer = models["theirs"].fit(cell.X_train, cell.y_train)
        assert row.accuracy == pytest.approx(peer.score(cell.X_test, cell.y_test))
        scores = peer.decision_function(cell.X_test)
        assert row.auc == pytest.approx(roc_auc_score(cell.y_test, scores))


def test_a_study_passes_on_a_test_set_that_overlaps():
    with pytest.warns(UserWarning, match="training"):
        jn.sweep(DATA, test=(X[:50], Y[:50]), models="squared", rates=0, repeats=1)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_an_unpenalised_fit_beside_a_row_of_sentinels_is_right_or_says_so(precision):
    table = X.copy()
    table[90] = 99999999
    with pytest.warns(RuntimeWarning, match="ill-conditioned"):
        found = jn.sweep(
            amounts(table, Y), rates=0, models="squared", alpha=0, repeats=12, precision=precision
        )
    for row in found[found.status == "converged"].itertuples():
        train = jn.sweep_cell(amounts(table, Y), rate=0, repeat=row.repeat).train_index
        rows = np.column_stack([table[train], np.ones(len(train))])
        assert row.objective == pytest.approx(np.linalg.lstsq(rows, Y[train])[1][0], rel=1e-4)


@pytest.mark.parametrize(
    "wrapped",
    [
        make_pipeline(jn.NoiseClassifier("unbiased-logistic")),
        GridSearchCV(jn.NoiseClassifier(), {"model": ["unbiased-logistic"]}, cv=2),
    ],
)
@pytest.mark.parametrize(
    "study", [{"data": DATA}, {"data": (X, np.where(X[:, 5] > 1, -Y, Y)), "clean_label": Y}]
)
def test_a_wrapped_correction_that_no_study_can_tell_the_rates_is_refused(wrapped, study):
    with pytest.raises(ValueError, match="unbiased-logistic has no noise rates"):
        jn.sweep(**study, models=wrapped, repeats=1)
