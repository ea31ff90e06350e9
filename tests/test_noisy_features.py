"""Saying how features are noisy, and denoising them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

import jaxnoise as jn
from jaxnoise.noise import Additive, AsyIn, Categorical, Missing

COEF = {"smoker": 1.5, "drinker": -1.2, "pressure": 0.06, "pulse": -0.1, "age": 0.05}
NOISE = AsyIn({"smoker": 0.2, "drinker": 0.2}) + Additive({"pressure": 15, "pulse": 10})
QUICK = {"repeats": 3, "metrics": "accuracy"}


def patients(rows, seed=0):
    """Clean features, noisy ones as NOISE describes, and labels."""
    rng = np.random.default_rng(seed)
    age = rng.normal(50, 12, rows)
    clean = pd.DataFrame(
        {
            "smoker": 1 * (rng.random(rows) < 0.4),
            "drinker": 1 * (rng.random(rows) < 0.5),
            "pressure": 120 + 0.4 * (age - 50) + rng.normal(0, 15, rows),
            "pulse": rng.normal(70, 10, rows),
            "age": age,
        }
    )
    score = (clean - clean.mean()) @ pd.Series(COEF)
    y = rng.random(rows) < 1 / (1 + np.exp(-score))
    noisy = clean.assign(
        **{name: clean[name] ^ (rng.random(rows) < 0.2) for name in ("smoker", "drinker")},
        pressure=clean["pressure"] + rng.normal(0, 15, rows),
        pulse=clean["pulse"] + rng.normal(0, 10, rows),
    )
    return clean, noisy, y.to_numpy()


def with_colour(rows):
    rng = np.random.default_rng(1)
    level, size = rng.choice(3, rows, p=[0.5, 0.3, 0.2]), rng.normal(size=rows)
    y = rng.random(rows) < 1 / (1 + np.exp(-np.array([0, 0.8, -0.8])[level] - 0.5 * size))
    told = (level + (rng.random(rows) < 0.3) * rng.integers(1, 3, rows)) % 3
    return pd.DataFrame({"colour": np.array(["a", "b", "c"])[told], "size": size}), y


@pytest.mark.slow
def test_few_rows_never_credit_a_flipped_column_with_more_variance_than_it_can_have():
    """Independent even bits have E[clean | noisy] = (1 - 2p)·noisy, however few the rows."""
    X, noise = hadamard(32)[:, 1:9], AsyIn(0.4)
    model = jn.NoiseClassifier("denoised-squared", noise=noise).fit(X, X[:, 0] + X[:, 1] >= 0)
    of_clean = model.decision_function(X) - model.intercept_
    of_noisy = model.set_params(test_noise=noise).decision_function(X) - model.intercept_
    np.testing.assert_allclose(of_noisy, 0.2 * of_clean, atol=1e-4)


@pytest.mark.slow
def test_denoised_coefficients_are_within_15_percent_of_the_truth():
    _, noisy, y = patients(40_000)
    truth = np.array(list(COEF.values()))
    denoised = jn.NoiseClassifier("denoised-logistic", noise=NOISE).fit(noisy, y)
    plain = LogisticRegression(solver="newton-cholesky").fit(noisy, y)
    assert np.abs(denoised.coef_[0] / truth - 1).max() < 0.15
    assert (plain.coef_[0] / truth)[:4].max() < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("coding", ["text", "numbers"])
def test_a_categorical_column_is_denoised_as_one(coding):
    X, y = with_colour(40_000)
    if coding == "numbers":
        X["colour"] = X["colour"].map({"a": 1, "b": 2, "c": 7})
    model = jn.NoiseClassifier("denoised-logistic", noise=Categorical({"colour": 0.3})).fit(X, y)
    a, b, c, size = model.coef_[0]
    np.testing.assert_allclose([b - a, c - a, size], [0.8, -0.8, 0.5], rtol=0.15)
    with pytest.raises(ValueError, match="'colour' holds"):
        model.predict(X.assign(colour="d"))


@pytest.mark.slow
def test_any_two_values_can_flip():
    _, noisy, y = patients(2000)
    model = jn.NoiseClassifier("denoised-logistic", noise=NOISE, alpha=1e-6)
    expected = model.fit(noisy, y).decision_function(noisy)
    other = noisy.assign(
        smoker=np.where(noisy["smoker"], "yes", "no"), drinker=noisy["drinker"] + 1
    )
    np.testing.assert_allclose(
        clone(model).fit(other, y).decision_function(other), expected, atol=1e-4
    )
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.decision_function(noisy), expected)


@pytest.mark.slow
def test_noisy_rows_are_predicted_at_their_own_rate():
    """Denoising is linear, so on rows as noisy as the training rows it is the plain fit."""
    _, noisy, y = patients(2000)
    model = jn.NoiseClassifier("denoised-logistic", noise=NOISE, test_noise=NOISE, alpha=1e-6)
    plain = LogisticRegression(C=1e6, solver="newton-cholesky")
    np.testing.assert_allclose(
        cross_val_score(model, noisy, y, cv=2, scoring="neg_log_loss"),
        cross_val_score(plain, noisy, y, cv=2, scoring="neg_log_loss"),
        atol=1e-4,
    )


@pytest.mark.slow
def test_without_noise_it_is_the_plain_model():
    clean, _, y = patients(300)
    plain = jn.NoiseClassifier().fit(clean, y)
    for noise in (None, Additive(0.0)):
        model = jn.NoiseClassifier("denoised-logistic", noise=noise).fit(clean, y)
        np.testing.assert_allclose(model.coef_, plain.coef_, atol=1e-8)
    models = ["logistic", "denoised-logistic"]
    table = jn.sweep((clean, y), noise="additive", rates=[0], models=models, tune=True, **QUICK)
    np.testing.assert_allclose(
        *(rows["objective"] for _, rows in table.groupby("model")), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (AsyIn({"smokes": 0.2}), "smokes"),
        (AsyIn({"smoker": 0.5}), "rate of 0.5 on the column 'smoker'"),
        (AsyIn({"age": 0.2}), "not binary: 'age'"),
        ("sy-de:p=0.2", "cannot undo the noise sy-de"),
        (Missing(0.2), "cannot undo the noise missing"),
    ],
)
def test_what_cannot_be_undone_is_refused_by_name(noise, message):
    clean, _, y = patients(300)
    with pytest.raises(ValueError, match=message):
        jn.NoiseClassifier("denoised-logistic", noise=noise).fit(clean, y)
    with pytest.raises(ValueError, match=message):
        jn.sweep((clean, y), noise=noise, models="denoised-logistic", **QUICK)


def test_denoising_is_refused_where_no_noise_is_known():
    clean, _, y = patients(100)
    for study in (jn.compare, lambda data, models: jn.fit_table(data, model=models)):
        with pytest.raises(ValueError, match="denoised-logistic needs the noise"):
            study((clean, y), models="denoised-logistic")
    with pytest.raises(ValueError, match="try denoised-hinge"):
        jn.NoiseClassifier("hinge", noise=NOISE).fit(clean, y)


@pytest.mark.slow
def test_a_sweep_denoises_as_the_estimator_does():
    clean, _, y = patients(600)
    noise = Additive(1.0, features=["pressure", "pulse"])
    table = jn.sweep((clean, y), noise=noise, models="denoised-logistic", repeats=1)
    cell = jn.sweep_cell((clean, y), noise=noise, repeat=0)
    model = jn.NoiseClassifier("denoised-logistic", noise=Additive(1.0, features=[2, 3]))
    model.fit(cell.X_train, cell.y_train)
    assert table["objective"].item() == pytest.approx(model.objective_, rel=1e-4)
    assert table["accuracy"].item() == pytest.approx(model.score(cell.X_test, cell.y_test))


@pytest.mark.slow
@pytest.mark.parametrize("plain", ["gce", "rbf", "mlp"])
def test_any_model_can_be_denoised_with_several_classes(plain):
    models = [plain, f"denoised-{plain}"]
    table = jn.sweep(
        "iris", noise="additive", rates=[0, 1.5], models=models, tune=plain == "gce", **QUICK
    )
    accuracy = table.groupby(["rate", "model"])["accuracy"].mean()
    assert accuracy[0].max() - accuracy[0].min() < 0.01
    assert accuracy[1.5][models[1]] > 2 / 3
    objectives = table[table["rate"] > 0].groupby("model")["objective"].mean()
    assert objectives[models[0]] != pytest.approx(objectives[models[1]], rel=1e-3)


@pytest.mark.slow
def test_test_rates_cross_the_training_rates():
    clean, _, y = patients(1500)
    table = jn.sweep(
        (clean, y),
        noise="additive",
        rates=[0, 2],
        test_rates=[0, 2],
        models=["logistic", "denoised-logistic"],
        **QUICK,
    )
    assert (table.groupby(["model", "rate", "repeat"])["objective"].nunique() == 1).all()
    accuracy = table.groupby(["model", "rate", "test_rate"])["accuracy"].mean()
    assert accuracy["logistic", 0, 2] < accuracy["logistic", 0, 0] - 0.05
    assert accuracy["denoised-logistic", 0, 2] > accuracy["logistic", 0, 2] + 0.02


def test_missing_cells_are_filled_from_the_rows_that_remain():
    clean, _, y = patients(1000)
    before = jn.sweep_cell((clean, y), noise="none", repeat=0).X_train
    after = jn.sweep_cell((clean, y), noise=Missing({"age": 0.3}), repeat=0).X_train
    blank = ~np.isclose(before[:, 4], after[:, 4])
    np.testing.assert_allclose(before[:, :4], after[:, :4], atol=1e-12)
    assert blank.mean() == pytest.approx(0.3, abs=0.05)
    np.testing.assert_allclose(after[blank, 4], before[~blank, 4].mean(), atol=1e-5)


def test_a_mapping_gives_each_column_its_rate_or_its_own_units():
    clean, _, y = patients(5000)
    before = jn.sweep_cell((clean, y), noise="none", repeat=0).X_train
    change = (
        jn.sweep_cell((clean, y), noise=NOISE + Missing({"age": 0.1}), repeat=0).X_train - before
    )
    np.testing.assert_allclose((abs(change) > 1e-9).mean(0)[[0, 1, 4]], [0.2, 0.2, 0.1], atol=0.02)
    deviations = change.std(0)[2:4] * clean[["pressure", "pulse"]].std()
    np.testing.assert_allclose(deviations, [15, 10], rtol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("rates", [[0, 2], [2]])
def test_columns_are_ranked_by_what_they_cost(rates):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 3)), columns=["idle", "strong", "weak"])
    table = jn.sweep(
        (X, 2 * X["strong"] + X["weak"] > 0),
        noise="additive",
        rates=rates,
        noise_grid={"features": "each"},
        corrupt_test=True,
        models="logistic",
        **QUICK,
    )
    costs = jn.column_costs(table)
    assert costs["noise_features"].tolist() == ["strong", "weak", "idle"]
    means = table.groupby(["noise_features", "rate"])["accuracy"].mean()
    reference = means["strong", 0] if 0 in rates else means["idle", 2]
    assert costs["cost"][0] == pytest.approx(reference - means["strong", 2])
    assert costs["low"][0] > 0
    labels = [label.get_text() for label in jn.plot.sweep(table).axes[0].get_yticklabels()]
    assert [label.split()[-1] for label in labels] == ["strong", "weak", "idle"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "noise",
    [Categorical(0.3) + Additive(0.5), Categorical(0.3, features=0) + Additive({1: 0.5})],
)
def test_columns_by_position_or_by_kind_are_those_of_the_users_table(noise):
    X, y = with_colour(500)
    named = Categorical({"colour": 0.3}) + Additive({"size": 0.5})
    fits = [jn.NoiseClassifier("denoised-logistic", noise=one).fit(X, y) for one in (noise, named)]
    np.testing.assert_allclose(fits[0].coef_, fits[1].coef_)


@pytest.mark.parametrize(
    ("noise", "message"),
    [(AsyIn({"colour": 0.2}), "levels of one column"), ("uniform:p=0.2", "the noise uniform")],
)
def test_the_estimator_refuses_a_noise_that_its_columns_cannot_have(noise, message):
    with pytest.raises(ValueError, match=message):
        jn.NoiseClassifier("denoised-logistic", noise=noise).fit(*with_colour(500))


@pytest.mark.slow
def test_a_model_of_clean_rows_is_told_later_that_new_ones_are_noisy():
    clean, noisy, y = patients(2000)
    model = jn.NoiseClassifier("denoised-logistic").fit(clean, y)
    before = log_loss(y, model.predict_proba(noisy))
    assert log_loss(y, model.set_params(test_noise=NOISE).predict_proba(noisy)) < before - 0.03


@pytest.mark.slow
def test_a_denoised_study_grows_by_a_penalty(tmp_path):
    study = {"noise": "additive", "rates": 1, "models": "denoised-logistic", **QUICK}
    clean, _, y = patients(600)
    jn.sweep((clean, y), alpha=[1], out=tmp_path, **study)
    grown = jn.sweep((clean, y), alpha=[1, 0.1], out=tmp_path, **study)
    fresh = jn.sweep((clean, y), alpha=[1, 0.1], **study)
    np.testing.assert_allclose(grown["objective"], fresh["objective"])


def test_a_mixture_cannot_be_scaled_to_flips_beyond_certainty():
    clean, _, y = patients(600)
    with pytest.raises(ValueError, match="asy-in"):
        jn.sweep((clean, y), noise=NOISE, rates=[4], **QUICK)
