import pytest

import jaxnoise as jn
from sims import class_gaps


@pytest.mark.slow
def test_liblinear_sees_the_same_folds_and_penalties():
    alphas = [2.0, 512.0]
    peer = class_gaps.liblinear("wdbc", "squared-hinge", alphas, 2)
    options = {"protocol": "best-of-grid", "repeats": 2, "penalize_intercept": True}
    ours = jn.compare("wdbc", models="squared-hinge", alpha=alphas, **options)
    assert peer["linearsvc_tight"] == pytest.approx(ours["accuracy"].mean(), abs=1e-6)
