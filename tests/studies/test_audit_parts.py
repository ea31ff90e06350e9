"""The statistics inside an audit, against scikit-learn, statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, hypergeom
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from statsmodels.stats.proportion import proportion_confint

from jaxnoise.core.labels import BINARY
from jaxnoise.core.shares import wilson
from jaxnoise.studies.audit import noise_models
from jaxnoise.studies.audit.checked import count_in_table
from jaxnoise.studies.audit.fits import Fitter
from sims.common import penalty
from tests.fixtures.flips import ROWS, noisy


def test_held_out_likelihood_is_scikit_learns_at_the_best_penalty():
    X, y, _ = noisy(lambda z: 0.2)
    folds = np.arange(ROWS) % 5
    X = (X - X.mean(0)) / X.std(0)
    ours = noise_models.cross_validate(["none"], Fitter(X, y, BINARY, 5), folds[None])["none"]

    def theirs(alpha):
        model = LogisticRegression(**penalty(alpha), solver="newton-cholesky", tol=1e-10)
        logs = cross_val_predict(model, X, y, cv=PredefinedSplit(folds), method="predict_log_proba")
        return logs[np.arange(ROWS), (y > 0).astype(int)]

    np.testing.assert_allclose(ours.log_likelihood[0], theirs(ours.alpha), atol=1e-6)
    assert ours.alpha == max(noise_models.ALPHAS, key=lambda alpha: theirs(alpha).sum())


def test_a_fit_with_no_minimum_favours_no_class():
    X, _, _ = noisy(lambda z: 0)
    folds = np.arange(ROWS) % 5
    y = np.where((folds == 0) & (X[:, 0] > 0), 1, -1)  # without fold 0 there is one class
    fitted = noise_models.cross_validate(
        ["class-conditional"], Fitter(X, y, BINARY, 5), folds[None]
    )
    [ours] = fitted.values()
    assert ours.failed == 1 and (ours.probabilities[folds == 0] == 0.5).all()
    np.testing.assert_allclose(ours.log_likelihood[0, folds == 0], np.log(0.5))
    assert ours.probabilities[folds > 0, 0].mean() > 0.7


def test_standard_errors_take_the_groups_as_independent():
    from statsmodels.api import OLS

    rng = np.random.default_rng(0)
    groups = np.sort(rng.integers(0, 9, 80))
    gap = rng.normal(size=9)[groups] + rng.normal(size=80) - 5
    accounts = {
        name: noise_models.CrossValidated(logs, logs, 1.0, {}, 0)
        for name, logs in (("none", np.zeros((1, 80))), ("class-conditional", gap[None]))
    }
    for units in (groups, np.arange(80)):
        mean = OLS(gap, np.ones(80)).fit(cov_type="cluster", cov_kwds={"groups": units})
        error = noise_models.compared(accounts, units)[1]["standard_error"]
        assert error == pytest.approx(mean.bse[0])


def test_an_account_whose_rates_are_nil_never_leads():
    logs = np.full((1, 100), -0.5)
    for rate, first in ((1e-54, "none"), (0.1, "class-conditional")):
        accounts = {
            "none": noise_models.CrossValidated(logs, logs, 1, {}, 0),
            "class-conditional": noise_models.CrossValidated(
                logs, logs + 0.01, 1, {"pos": rate, "neg": rate}, 0
            ),
        }
        assert noise_models.compared(accounts, np.arange(100))[0]["account"] == first


@pytest.mark.parametrize("size", [50, 100, 200])
def test_the_intervals_cover_every_true_value(size):
    seen = np.arange(size + 1)
    low, high = np.transpose([wilson(k, size) for k in seen])
    theirs = proportion_confint(seen, size, method="wilson")
    np.testing.assert_allclose([low[4:-4], high[4:-4]], np.array(theirs)[:, 4:-4], atol=1e-6)
    share = np.linspace(0, 1, 2001)[:, None]
    assert (binom.pmf(seen, size, share) * ((low <= share) & (share <= high))).sum(1).min() > 0.92
    for rows in (250, 600):
        limits = pd.DataFrame(count_in_table(k, size, rows) for k in seen)
        wrong = np.arange(0, rows + 1, 3)[:, None]
        inside = (limits["low"].to_numpy() <= wrong) & (wrong <= limits["high"].to_numpy())
        assert (hypergeom.pmf(seen, rows, wrong, size) * inside).sum(1).min() > 0.92
