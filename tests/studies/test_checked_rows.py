"""Checked rows in a sweep and in the estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from tests import reference

ROWS, TRAINING = 400, 320
BOTH = ["logistic", "checked-logistic"]


def biased(classes):
    """The labeller goes by a column that has nothing to do with the true class."""
    X = np.random.default_rng(0).normal(size=(ROWS, 6))
    scores = X[:, :classes].copy()
    truth = scores.argmax(1)
    scores[:, 0] += 2 * X[:, -1] + 1
    return X, scores.argmax(1), truth


def sweep(classes=2, **settings):
    X, y, truth = biased(classes)
    return jn.sweep((X, y), clean_label=truth, **{"repeats": 4, "models": BOTH} | settings)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_checked_rows_regain_what_real_noise_costs(classes):
    table = sweep(classes, checked=[0, 60, TRAINING])
    means = table.groupby(["model", "checked"])["accuracy"].mean()
    assert means["logistic"][0] < 0.75 and means["logistic"][TRAINING] > 0.93
    assert means["checked-logistic"][0] == pytest.approx(means["logistic"][0], abs=0.02)
    assert means["checked-logistic"][60] > max(0.85, means["logistic"][60] + 0.1)
    assert (table["status"] == "converged").all()
    own = table[table["model"] == "checked-logistic"]
    assert own["alpha"].isna().all() and (own["param_alpha"] > 0).all()
    gains = jn.contrast(table, baseline="logistic").set_index("checked")
    assert len(gains) == 3 and gains["difference"][60] > 0.1
    assert jn.plot.sweep(table).axes[0].get_xlabel() == "Checked rows"


def test_samples_are_nested_and_the_same_at_every_rate():
    X, _, truth = biased(2)
    noisy = jn.sweep_cell((X, truth), rate=0.4)
    few, more, calmer = (
        jn.sweep_cell((X, truth), rate=rate, checked=count)
        for rate, count in [(0.4, 10), (0.4, 25), (0.1, 25)]
    )
    assert (few.checked.sum(), more.checked.sum()) == (10, 25) and more.checked[few.checked].all()
    assert np.array_equal(more.checked, calmer.checked)
    true = 2 * truth[more.train_index] - 1
    assert np.array_equal(more.y_train, np.where(more.checked, true, noisy.y_train))
    assert (more.y_train != noisy.y_train).any()


@pytest.mark.slow
def test_a_correction_is_told_the_rates_that_are_left():
    X, _, truth = biased(2)
    settings = {"noise": "class-conditional:pos=0.4,neg=0.1", "repeats": 4}
    models = ["logistic", "forward-logistic", "squared"]
    table = jn.sweep((X, truth), models=models, checked=[0, TRAINING], **settings)
    plain = jn.sweep((X, truth), models=models, **settings)
    np.testing.assert_allclose(table.query("checked == 0")["objective"], plain["objective"])
    whole = table[table["checked"] == TRAINING].groupby("model")["objective"].mean()
    assert whole["forward-logistic"] == pytest.approx(whole["logistic"], rel=1e-6)


@pytest.mark.slow
def test_a_given_alpha_is_used():
    table = sweep(checked=[0, TRAINING], alpha=[1, 30]).set_index(["model", "alpha"]).sort_index()
    np.testing.assert_allclose(*(table["objective"][name] for name in BOTH), rtol=1e-6)
    assert "param_alpha" not in table


@pytest.mark.slow
def test_a_result_does_not_depend_on_the_rest_of_the_study():
    whole = sweep(checked=[20, 60], train_size=[80, TRAINING])
    part = sweep(checked=60, train_size=80, repeats=2, models="checked-logistic")
    same = whole.merge(part, on=["model", "checked", "train_size", "repeat"])
    assert len(same) == 2
    np.testing.assert_allclose(same["objective_x"], same["objective_y"], rtol=1e-2)


def test_a_new_count_compiles_nothing():
    sweep(checked=10)
    with reference.compilations() as compiled:
        sweep(checked=[0, 1, 200, TRAINING])
    assert not compiled


def test_a_folder_grows_by_a_count(tmp_path):
    sweep(checked=0, out=tmp_path)
    grown, fresh = sweep(checked=[0, 60], out=tmp_path), sweep(checked=[0, 60])
    pd.testing.assert_frame_equal(grown, fresh)


@pytest.mark.slow
def test_the_command_records_a_study_that_runs_again(tmp_path):
    X, y, truth = biased(2)
    pd.DataFrame(X).add_prefix("x").assign(y=y, truth=truth).to_csv(tmp_path / "t.csv", index=False)
    words = f"--label y --clean-label truth --models {','.join(BOTH)} --checked 0,60 --repeats 4"
    result = CliRunner().invoke(
        app, ["sweep", str(tmp_path / "t.csv"), *words.split(), "--out", str(tmp_path / "run")]
    )
    assert result.exit_code == 0, result.output
    stored = pd.read_csv(tmp_path / "run" / "results.csv")
    np.testing.assert_allclose(stored["accuracy"], sweep(checked=[0, 60])["accuracy"])
    again = ["sweep", "--spec", str(tmp_path / "run" / "run.toml"), "--out", str(tmp_path / "two")]
    result = CliRunner().invoke(app, again)
    assert result.exit_code == 0, result.output
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "two" / "results.csv"), stored)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (sweep, "say how many with `checked`"),
        (lambda: sweep(checked=321), "is trained on 320 rows"),
        (lambda: sweep(checked=-1), "`checked`"),
        (lambda: sweep(checked=5, models="checked-logistic:q=1"), "has no options"),
        (lambda: jn.compare("wdbc", models=BOTH), "use it in a sweep"),
        (lambda: jn.forecast("wdbc", checked=5), "takes no `checked`"),
        (lambda: jn.models.get("checked-logistic"), "learns from checked rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def some(truth, rows):
    return np.where(np.isin(np.arange(len(truth)), rows), truth.astype(object), None)


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "positive"), [(2, None), (2, "a"), (3, None)])
def test_the_estimator_learns_from_checked_rows_in_any_units(classes, positive):
    X, *labels = biased(classes)
    y, truth = (np.array(list("abc"))[one] for one in labels)
    model = jn.NoiseClassifier("checked-logistic", positive=positive)
    assert model.fit(X, y).score(X, truth) < 0.75
    chances = model.fit(X, y, clean_label=some(truth, range(60))).predict_proba(X)
    assert model.score(X, truth) > 0.85 and model.params_["alpha"] > 0
    moved = X * np.logspace(-3, 4, 6) + 7
    model.fit(moved, y, clean_label=pd.Series(some(truth, range(60)), dtype="string"))
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(again.predict_proba(moved), chances, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("model", BOTH)
def test_the_most_doubtful_rows_only_replace_their_labels(model, recwarn):
    X, y, truth = biased(2)
    own = LogisticRegression().fit(X, y).predict_proba(X)[np.arange(ROWS), y]
    clean = some(truth, own.argsort()[:40]).astype(float)
    fitted = jn.NoiseClassifier(model, alpha=4).fit(X, y, clean_label=clean)
    expected = LogisticRegression(C=1 / 4, tol=1e-10).fit(X, np.where(np.isnan(clean), y, truth))
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-5)
    warned = any("not look drawn at random" in str(one.message) for one in recwarn)
    assert warned == (model == "checked-logistic")


@pytest.mark.parametrize(
    ("clean", "message"), [([1, 0], r"has shape \(2,\)"), ([None] * 399 + [-1], "holds -1")]
)
def test_the_estimator_refuses_bad_clean_labels(clean, message):
    X, y, _ = biased(2)
    with pytest.raises(ValueError, match=message):
        jn.NoiseClassifier().fit(X, y, clean_label=clean)
