import pickle

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import jaxnoise as jn
from sims.common import penalty, penalty_grid


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) + np.array([0, 1, -2])
    score = X @ [2.0, -1.0, 0.0] + 1
    return X, np.where(score + rng.logistic(size=200) * np.where(score > 0, 2, 0.5) > 0, "b", "a")


def reference(**options):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


@pytest.mark.slow
def test_passes_scikit_learns_checks():
    results = check_estimator(jn.NoiseClassifier(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.slow
def test_padding_leaves_an_unpenalised_fit_alone(rows):
    ours, theirs = jn.NoiseClassifier(alpha=0).fit(*rows), reference(**penalty(0)).fit(*rows)
    assert ours.status_ == "converged"
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)


@pytest.mark.slow
def test_positive_picks_the_side_that_lam_stretches(rows):
    X, y = rows
    default = jn.NoiseClassifier("asym-laplace").fit(X, y)
    named = jn.NoiseClassifier("asym-laplace", positive="a").fit(X, y)
    renamed = jn.NoiseClassifier("asym-laplace").fit(X, y == "a")
    assert default.lam_ < 1 < named.lam_ == renamed.lam_
    np.testing.assert_array_equal(named.coef_, -renamed.coef_)
    np.testing.assert_array_equal(named.predict_proba(X), renamed.predict_proba(X)[:, ::-1])
    assert (named.predict(X) == named.classes_[named.predict_proba(X).argmax(1)]).all()
    u = np.minimum(named.decision_function(X) * named.lam_, 0) + named.decision_function(X).clip(0)
    np.testing.assert_allclose(named.flip_probability(X), np.exp(-np.abs(u)) / 2)


@pytest.mark.slow
def test_a_loss_of_ones_own_has_no_probabilities(rows):
    X, y = rows
    ours = jn.NoiseClassifier(lambda margin: jnp.square(1 - margin), alpha=6.0).fit(X, y)
    np.testing.assert_allclose(ours.coef_[0], Ridge(3.0).fit(X, 2 * (y == "b") - 1).coef_, 1e-7)
    assert not hasattr(ours, "predict_proba")
    assert hasattr(jn.NoiseClassifier("flip-logistic"), "predict_proba")


def test_a_rate_for_each_feature(rows):
    X, y = np.sign(rows[0] - rows[0].mean(0)), np.where(rows[1] == "b", 1, -1)
    rates = np.array([0.1, 0.05, 0.0])
    model, factor = jn.models.get("corrected-squared", p=rates), 1 - 2 * rates
    ours = jn.NoiseClassifier(model, alpha=0, fit_intercept=False)
    moments = X.T @ X / np.outer(factor, factor)
    np.fill_diagonal(moments, len(X))
    np.testing.assert_allclose(ours.fit(X, y).coef_[0], np.linalg.solve(moments, y @ X / factor))


@pytest.mark.slow
def test_an_optax_optimizer(rows):
    ours = jn.NoiseClassifier(optimizer=optax.lbfgs()).fit(*rows)
    np.testing.assert_allclose(ours.coef_, reference().fit(*rows).coef_, atol=1e-3)


def test_warns_with_the_remedy(rows):
    X, y = rows
    with pytest.warns(ConvergenceWarning, match="raise `max_steps`"):
        assert jn.NoiseClassifier(max_steps=1).fit(X, y).status_ == "step-limit"
    with pytest.warns(ConvergenceWarning, match="set alpha above 0"):
        jn.NoiseClassifier(alpha=0).fit(X, X[:, 0] > 0)


@pytest.mark.slow
def test_frames_pickles_and_a_parallel_search(rows):
    X, y = pd.DataFrame(rows[0], columns=list("uvw")), pd.Series(rows[1])
    fitted = jn.NoiseClassifier("asym-laplace").fit(X, y)
    again = pickle.loads(pickle.dumps(fitted))
    assert list(again.feature_names_in_) == list("uvw")
    np.testing.assert_array_equal(again.predict_proba(X), fitted.predict_proba(X))

    def search(classifier, grid, **options):
        pipeline = make_pipeline(StandardScaler(), classifier)
        found = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, **options).fit(X, y)
        return found.cv_results_["mean_test_score"]

    ours = search(jn.NoiseClassifier(), {"noiseclassifier__alpha": [1, 100]}, n_jobs=2)
    np.testing.assert_allclose(
        ours, search(reference(), penalty_grid([1, 100], "logisticregression__"))
    )


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ({"model": "logistc"}, None, "Did you mean 'logistic'"),
        ({"positive": "c"}, None, "Unknown positive class"),
        ({"alpha": -1}, None, "alpha must be"),
        ({"alpha": [1, 2]}, None, "one number"),
        ({}, -np.ones(200), "sample_weight must be"),
        ({}, np.ones(3), "200 rows"),
    ],
)
def test_bad_input(rows, options, weights, message):
    with pytest.raises(ValueError, match=message):
        jn.NoiseClassifier(**options).fit(*rows, weights)


@pytest.mark.parametrize(
    "options", [{}, {"model": "denoised-logistic", "noise": "additive:sd=0.1"}]
)
def test_a_code_among_amounts_is_refused(rows, options):
    X, y = pd.DataFrame(rows[0].copy(), columns=list("uvw")), rows[1]
    X.loc[5, "v"] = 999999
    with pytest.raises(ValueError, match=r"row 5, column 'v', is 999999.*detect_codes=False"):
        jn.NoiseClassifier(**options).fit(X, y, np.arange(200) != 0)
    assert jn.NoiseClassifier(**options).fit(X, y, np.arange(200) != 5).coef_[0, 1] < -0.3
    assert jn.NoiseClassifier(detect_codes=False, **options).fit(X, y).predict(X)[5] == y[5]


@pytest.fixture(scope="module")
def three(rows):
    scores = rows[0][:, :2] @ [[2, -1, 0], [0, 1, -2]] + [0, 0, 2]
    chosen = (scores + np.random.default_rng(2).gumbel(size=scores.shape)).argmax(1)
    return rows[0], np.array(["eel", "cat", "dog"])[chosen]


@pytest.mark.parametrize("slip", ["Cat", "cat ", "catt"])
def test_a_misspelt_class_is_named(three, slip):
    X, y = three
    y = np.where(y == "cat", y, np.where(y == max(y), slip, y))
    with pytest.warns(UserWarning, match="may be mistakes: '[Cc]at.* like '[Cc]at"):
        jn.NoiseClassifier().fit(X, y)


def test_what_is_for_two_classes_says_so(three):
    with pytest.raises(ValueError, match=r"Only binary .* asym-laplace .* OneVsRestClassifier"):
        jn.NoiseClassifier("asym-laplace").fit(*three)
    with pytest.raises(ValueError, match=r"positive is for two classes.*y == 'cat'"):
        jn.NoiseClassifier(positive="cat").fit(*three)
    assert not get_tags(jn.NoiseClassifier("hinge")).classifier_tags.multi_class
    assert get_tags(jn.NoiseClassifier()).classifier_tags.multi_class
