import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import jaxnoise as jn

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.slow
def test_a_data_set_takes_logistic_regression_on_its_standardised_rows():
    data = jn.datasets.load("wdbc")
    X = StandardScaler().fit_transform(data.X)
    scores = LogisticRegression(tol=1e-10, max_iter=999).fit(X, data.y).decision_function(X)
    flips = np.exp(-np.abs(scores)) / 2
    positive = np.where(data.y > 0, 1 - flips, flips).mean()
    risk = jn.risk("wdbc", np.zeros(30), -1, noise="boundary-laplace")
    assert risk == pytest.approx(positive, abs=1e-6)


@pytest.mark.slow
def test_synthetic_data_takes_its_own():
    noise = "boundary-gaussian:rate=0.2+sy-de:p=0"
    assert jn.risk("square", [1, 1], noise=noise) == pytest.approx(0.2)
    given = jn.noise.Boundary("gaussian", coef=[1, 1], rate=0.2)
    assert jn.risk("square", [1, 0], noise=noise) == pytest.approx(
        jn.risk("square", [1, 0], noise=given)
    )


def test_other_populations_have_none():
    with pytest.raises(ValueError, match="needs its boundary"):
        jn.risk("and", [1, 1], noise="boundary-laplace")
