"""Inner parts of verdicts and surfaces, whose work the answers do not show."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxnoise as jn
from jaxnoise.exact import run_lengths
from jaxnoise.exact.verdicts import nonconvex, thresholds


@pytest.mark.parametrize(("features", "count"), [*enumerate([4, 14, 104, 1882, 94572], start=1)])
def test_the_number_of_linear_classifiers(features, count):
    theta, positive = thresholds.classifiers(features)
    scores = theta[:, :-1] @ thresholds.corners(features).T + theta[:, -1:]
    assert len(np.unique(positive @ 2.0 ** np.arange(2**features))) == len(theta) == count
    assert np.abs(scores).min() >= 1


def test_the_noisy_minimiser_is_tried_on_the_clean_risk(monkeypatch):
    def wells(margin):
        return -jnp.exp(-((margin - 1) ** 2)) - 2 * jnp.exp(-((margin + 5) ** 2))

    search, searches = nonconvex._candidates, []

    def first_misses(landscape, rng, starts, warm_start):
        searches.append(warm_start)
        candidates = search(landscape, rng, starts, warm_start)
        return np.full_like(candidates, 0.9) if len(searches) == 1 else candidates

    monkeypatch.setattr(nonconvex, "_candidates", first_misses)
    line = jn.Population([1.0], [1])
    verdict = jn.robustness(line, "uniform:p=0.1", loss=wells, fit_intercept=False)
    assert verdict.robust and verdict.clean_optimum == pytest.approx(-2)


@pytest.mark.parametrize(
    ("noise", "ties"), [("sy-de:p=0.2", "wrong"), (["asy-in:p=0.1/0.3"] * 2, "half")]
)
def test_runs_give_the_same_surface_as_the_traced_path(monkeypatch, noise, ties):
    written, write = [], run_lengths.surface
    monkeypatch.setattr(run_lengths, "surface", lambda *a: written.append(write(*a)) or written[0])
    first, second = np.linspace(-3, 3, 1201), np.linspace(-3, 3, 3601)

    def values(first):
        return jn.risk_surface("case-1", first, second, noise=noise, ties=ties)

    assert values(first) is written[0] is not None
    np.testing.assert_allclose(written[0], jax.jit(values)(first), atol=1e-6)
