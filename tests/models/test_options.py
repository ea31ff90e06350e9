"""The newer baselines, the corrections that wrap a loss, and the options of a user's loss."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

import jaxnoise as jn
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")

RNG = np.random.default_rng(0)
SCORES, LABELS = RNG.normal(0, 2, 200), RNG.choice([-1.0, 1.0], 200)


def tempered(margin, *, t=1.0):
    return jax.nn.softplus(-t * margin)


def test_the_margin_losses_match_their_formulas():
    m = SCORES * LABELS
    expected = {
        "ramp": np.minimum(2, np.maximum(0, 1 - m)),
        "savage": special.expit(-2 * m) ** 2,
        "barrier-hinge:b=3,r=1": np.max([1 - 3 * (1 + m), 3 * (m - 1), 1 - m], 0),
    }
    for name, values in expected.items():
        model = jn.models.get(name)
        np.testing.assert_allclose(model.loss(SCORES, LABELS), values, 1e-12, err_msg=name)
        rounded = model.terms(SCORES, LABELS, np.zeros(0), 1e-9).value
        np.testing.assert_allclose(rounded, values, atol=1e-8, err_msg=name)


@pytest.mark.slow
def test_barrier_hinge_reaches_the_linear_programs_minimum():
    X, y = reference.cancer()
    signed, b, r = y[:, None] * np.column_stack([X, np.ones(len(X))]), 5, 1
    pieces = [(-b, r - b * r), (b, -b * r), (-1, r)]
    exact = optimize.linprog(
        np.r_[np.zeros(7), np.ones(len(X))],
        np.vstack([np.hstack([slope * signed, -np.eye(len(X))]) for slope, _ in pieces]),
        np.repeat([-height for _, height in pieces], len(X)),
        bounds=(None, None),
    )
    fit = jn.fit("barrier-hinge:b=5,r=1", X, y, alpha=1e-6)
    assert fit.converged
    assert fit.objective == pytest.approx(exact.fun, rel=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "gce:q=0.4", "asym-probit", tempered])
def test_an_unbiased_loss_has_the_clean_mean(loss):
    clean, corrected = jn.models.get(loss), jn.models.unbiased(loss, pos=0.3, neg=0.1)
    flips = np.where(LABELS > 0, 0.3, 0.1)
    mean = (1 - flips) * corrected.loss(SCORES, LABELS) + flips * corrected.loss(SCORES, -LABELS)
    np.testing.assert_allclose(mean, clean.loss(SCORES, LABELS), atol=1e-12)


def test_a_wrapper_goes_by_name_and_passes_options_on():
    named = jn.models.get("unbiased-gce:q=0.4,pos=0.3")
    assert (named.name, named.options) == ("unbiased-gce", {"q": 0.4, "pos": 0.3, "neg": None})
    with pytest.raises(ValueError, match="corrects for noise already"):
        jn.models.get("weighted-forward-logistic")


@pytest.mark.slow
def test_the_weighted_loss_and_a_users_told_loss_equal_class_weights():
    def told(score, y, *, pos, neg):
        return (1 + y * (pos - neg)) * jax.nn.softplus(-y * score)

    (X, y), a = reference.cancer(), (1 - 0.3 + 0.1) / 2
    peer = LogisticRegression(tol=1e-10).fit(X, y, sample_weight=2 * np.where(y > 0, 1 - a, a))
    for loss in ("weighted-logistic", told):
        fit = jn.fit(jn.models.get(loss, pos=0.3, neg=0.1), X, y)
        np.testing.assert_allclose(fit.coef, peer.coef_[0], atol=1e-5)


@pytest.mark.slow
def test_a_fit_is_differentiable_in_a_losss_own_option():
    def coefficient(t):
        return jn.fit(jn.models.get(tempered, t=t), *reference.cancer()).coef[0]

    coefficient(2.0)
    with reference.compilations() as compiled:
        difference = (coefficient(2.001) - coefficient(1.999)) / 0.002
    assert "jit(_fit)" not in compiled
    assert jax.grad(coefficient)(2.0) == pytest.approx(float(difference), rel=1e-4)


def test_an_option_that_python_must_read_still_works():
    def repeated(margin, times=2, scale=math.e, flag=True):
        return math.log(scale) * sum(jnp.exp(-margin) for _ in range(times))

    model = jn.models.get(repeated, times=3.0)
    assert model.options == {"times": 3, "scale": math.e}
    np.testing.assert_allclose(model.loss(SCORES, LABELS), 3 * np.exp(-SCORES * LABELS))
    assert jn.models.get(functools.partial(tempered, t=2)).options == {"t": 2}


def test_defaults_that_are_left_alone_need_not_be_settable():
    def capped(margin, cap=math.inf):
        return jnp.minimum(tempered(margin), cap)

    @functools.wraps(tempered)  # whose signature it shows, and does not have
    def decorated(margin):
        return tempered(margin)

    for loss in (capped, decorated):
        found = jn.models.get(loss).loss(SCORES, LABELS)
        np.testing.assert_allclose(found, np.logaddexp(0, -SCORES * LABELS))


def test_exact_risk_takes_a_wrapper_by_name():
    point = "long-servedio", [1, 0.5]
    noisy = jn.risk(*point, loss="unbiased-hinge", noise="uniform:p=0.2")
    assert noisy == pytest.approx(float(jn.risk(*point, loss="hinge")))


@pytest.mark.parametrize(
    ("loss", "options", "words"),
    [
        (tempered, {"tt": 2}, "option of tempered 'tt'. Did you mean 't'"),
        (tempered, {"t": math.nan}, "t must be finite"),
        (tempered, {"t": (1, 2)}, "one number"),
        (lambda margin, *, t: margin, {}, "requires t. Give each option a numeric default"),
        (lambda margin, pos, neg: margin, {}, "must take them as keywords"),
        ("barrier-hinge", {"b": 1}, "above 0"),
    ],
)
def test_bad_options_are_named(loss, options, words):
    with pytest.raises(ValueError, match=words):
        jn.models.get(loss, **options)
