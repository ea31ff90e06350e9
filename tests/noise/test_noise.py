import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnoise as jn
from jaxnoise.noise import Additive, AsyIn, Boundary, Categorical, ClassConditional, SyDe, Uniform
from tests import reference

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
ROWS = 40_000
BITS = RNG.choice([-1.0, 1.0], (ROWS, 3))
SQUARE = RNG.uniform(-1, 1, (ROWS, 2))
Y = np.where(SQUARE.sum(1) >= 0, 1.0, -1.0)
NEAR = 4 * 0.5 / np.sqrt(ROWS / 2)  # four standard errors of a rate within one class


def test_sy_de_flips_whole_rows_and_no_label():
    noisy = jn.corrupt(KEY, BITS, Y, SyDe(0.3))
    np.testing.assert_array_equal(noisy.X, np.where(noisy.flipped[:, None], -BITS, BITS))
    np.testing.assert_array_equal(noisy.y, Y)
    assert noisy.realized_rate == pytest.approx(0.3, abs=NEAR)


def test_asy_in_flips_each_feature_alone_at_its_own_rate():
    noisy = jn.corrupt(KEY, BITS, Y, AsyIn([0.1, 0.4, 0.0]))
    np.testing.assert_array_equal(noisy.X != BITS, noisy.flipped)
    np.testing.assert_allclose(noisy.flipped.mean(0), [0.1, 0.4, 0], atol=NEAR)
    assert noisy.flipped[:, :2].all(1).mean() == pytest.approx(0.04, abs=NEAR / 2)


def test_class_conditional_rates_belong_to_the_true_class():
    noisy = jn.corrupt(KEY, BITS, Y, ClassConditional(pos=0.3, neg=0.1))
    np.testing.assert_array_equal(noisy.y != Y, noisy.flipped)
    assert noisy.flipped[Y > 0].mean() == pytest.approx(0.3, abs=NEAR)
    assert noisy.flipped[Y < 0].mean() == pytest.approx(0.1, abs=NEAR)


@pytest.mark.parametrize("family", reference.FAMILIES)
def test_boundary_noise_follows_the_papers_curve(family):
    noise = Boundary(family, coef=[1.0, 1.0], intercept=0.1, scale=2.0, lam=0.3)
    z = 2 * (SQUARE.sum(1) + 0.1)
    q = np.exp(reference.LOG_Q[family](np.where(z >= 0, 0.3 * z, z)))
    flipped = jn.corrupt(KEY, SQUARE, Y, noise).flipped
    for band in (z < -1, (z >= -1) & (z < 0), (z >= 0) & (z < 1), z >= 1):
        assert flipped[band].mean() == pytest.approx(q[band].mean(), abs=2 / np.sqrt(band.sum()))


@pytest.mark.parametrize("family", [*reference.FAMILIES, "far"])
def test_a_target_rate_is_delivered(family, x64):
    def expected(rate):
        noise = Boundary(family, coef=[300.0, 100.0], lam=0.3, rate=rate)
        # These coefficients get every clean label right.
        return jn.risk(jn.Population(SQUARE[:2000], Y[:2000]), [1, 1], noise=noise)

    rates = np.array([0, 0.002, 0.1, 0.3, 0.499])
    np.testing.assert_allclose(jax.jit(jax.vmap(expected))(rates), rates, atol=1e-9)


def test_far_noise_spares_the_boundary():
    flipped = jn.corrupt(KEY, SQUARE, Y, Boundary("far", coef=[1, 1], rate=0.2)).flipped
    distance = np.abs(SQUARE.sum(1))
    assert flipped[distance < 0.1].mean() < 0.02 < 0.4 < flipped[distance > 1.5].mean()


def test_relabel_starts_from_the_boundarys_side():
    noise = Boundary("laplace", coef=[1, 1], scale=1e9, relabel=True)
    np.testing.assert_array_equal(jn.corrupt(KEY, SQUARE, -Y, noise).y, Y)


def test_gaussian_noise_touches_only_its_columns():
    shift = jn.corrupt(KEY, SQUARE, Y, Additive(0.5, features=[1])).X - SQUARE
    np.testing.assert_allclose(shift.std(0), [0, 0.5], atol=0.01)


def test_categorical_noise_moves_to_another_level_evenly():
    X = np.tile([-1.0, 1, -1, 1, 0.5], (ROWS, 1))
    noisy = np.asarray(jn.corrupt(KEY, X, Y, Categorical(0.3, groups=[0, 0, 0, 1, -1])).X)
    assert ((noisy[:, :3] > 0).sum(1) == 1).all()
    np.testing.assert_allclose((noisy > 0).mean(0), [0.15, 0.7, 0.15, 0.7, 1], atol=NEAR)


def test_combined_noises_are_independent():
    noisy = jn.corrupt(KEY, BITS, Y, "sy-de:p=0.5+uniform:p=0.2")
    rows, labels = noisy.X[:, 0] != BITS[:, 0], noisy.y != Y
    rates = [rows.mean(), labels.mean(), (rows & labels).mean()]
    np.testing.assert_allclose(rates, [0.5, 0.2, 0.1], atol=NEAR)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from([Uniform, SyDe, AsyIn]))
def test_masks_nest_across_rates_and_ignore_precision(a, b, kind):
    low = jn.corrupt(KEY, BITS[:500], Y[:500], kind(np.float32(min(a, b)))).flipped
    with jax.enable_x64(True):
        high = jn.corrupt(KEY, BITS[:500], Y[:500], kind(np.float32(max(a, b)))).flipped
    assert not (np.asarray(low) & ~np.asarray(high)).any()


def test_corrupt_maps_over_keys_and_rates():
    def realized(key, rate):
        return jn.corrupt(key, SQUARE, Y, Boundary("probit", coef=[1, 1], rate=rate)).realized_rate

    rates = jnp.array([0.0, 0.1, 0.4])
    np.testing.assert_allclose(
        jax.jit(jax.vmap(realized))(jax.random.split(KEY, 3), rates), rates, atol=NEAR
    )


@pytest.mark.parametrize(
    "spec",
    [
        "sy-de",
        "asy-in:p=0.12/0.23",
        "class-conditional:pos=0.3,neg=0.1",
        "boundary-laplace:coef=1/-2,lam=0.3,relabel=true",
        "uniform:p=0.1+additive:sd=2",
    ],
)
def test_specs_round_trip(spec):
    assert jn.noise.get(spec).spec == spec


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: SyDe(1.2), "between 0 and 1"),
        (lambda: Uniform(float("nan")), "between 0 and 1"),
        (lambda: jn.noise.get("syde"), "Did you mean 'sy-de'"),
        (lambda: jn.noise.get("uniform:p=x"), "Cannot read"),
        (lambda: jn.noise.get("class-conditional:pos=0.1/0.2"), "one number"),
        (lambda: jn.noise.get("uniform:p=0.1+sy-de"), "a rate to every part"),
        (lambda: Boundary("laplace", rate=0.5), "cannot reach"),
        (lambda: Boundary("laplace", lam=0), "above 0"),
        (lambda: jn.corrupt(KEY, SQUARE, Y, "uniform"), "needs its rate"),
        (lambda: jn.corrupt(KEY, SQUARE, Y, AsyIn(0.1)), "not binary: 'x1', 'x2'"),
        (lambda: jn.corrupt(KEY, BITS, Y, AsyIn([0.1, 0.2])), "2 rates for 3 features"),
        (lambda: jn.corrupt(KEY, BITS, (Y + 1) / 2, SyDe(0.1)), "only -1 and \\+1"),
        # Half of these rows lie on the boundary, where they flip at 1/2 whatever the scale.
        (
            lambda: jn.corrupt(KEY, BITS, Y, Boundary("laplace", coef=[1, 1, 0], rate=0.1)),
            "cannot reach",
        ),
    ],
)
def test_bad_noise_is_named(make, words):
    with pytest.raises(ValueError, match=words):
        make()


@pytest.mark.parametrize(
    ("noise", "rate"), [("additive:sd=0.3", 0.3), ("uniform:p=0.1+sy-de:p=0.2", 0.15)]
)
def test_the_realized_rate_is_on_the_scale_of_a_sweeps_rates(noise, rate):
    assert float(jn.corrupt(KEY, SQUARE, Y, noise).realized_rate) == pytest.approx(rate, abs=NEAR)


def test_a_function_gets_the_studys_rate_in_place_of_its_own():
    noise = jn.noise.from_function(lambda key, X, y, rate: (X + rate, y), rate=1.0)
    noisy, clean = (jn.sweep_cell(reference.cancer(), noise=noise, rate=rate) for rate in (0.5, 0))
    np.testing.assert_allclose(noisy.X_train, clean.X_train + 0.5)
