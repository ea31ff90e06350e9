import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import jaxnoise as jn
from jaxnoise.noise import Additive, AsyIn, Categorical, Combined, SyDe, Uniform

pytestmark = pytest.mark.usefixtures("x64")
seeded = settings(derandomize=True, deadline=None, max_examples=15)
seeds = st.integers(0, 10**6)
LOSSES = {
    "zero-one": lambda m: (m < 0) + 0.5 * (m == 0),
    "squared": lambda m: (1 - m) ** 2,
    "logistic": lambda m: np.logaddexp(0, -m),
    "hinge": lambda m: np.maximum(0, 1 - m),
}


def draw(seed, features=3, rows=6):
    rng = np.random.default_rng(seed)
    points, labels = rng.choice([-1, 1], (rows, features)), rng.choice([-1, 1], rows)
    return jn.Population(points, labels, rng.dirichlet(np.ones(rows))), rng


def brute_force(population, coef, intercept, loss, rates):
    total = 0
    for signs in itertools.product((1, -1), repeat=len(rates)):
        chance = np.where(np.array(signs) < 0, rates, 1 - rates).prod()
        margins = population.labels * ((population.points * signs) @ coef + intercept)
        total += chance * population.weights @ LOSSES[loss](margins)
    return total


@pytest.mark.parametrize("loss", LOSSES)
@seeded
@given(seed=seeds)
def test_asy_in_matches_every_pattern_of_flips(loss, seed):
    population, rng = draw(seed)
    # Whole coefficients, so that ties occur.
    coef, intercept, rates = rng.integers(-2, 3, 3), rng.integers(-2, 3), rng.random(3)
    found = jn.risk(population, coef, intercept, loss=loss, noise=AsyIn(rates))
    assert found == pytest.approx(brute_force(population, coef, intercept, loss, rates), abs=1e-12)


@pytest.mark.parametrize("loss", ["zero-one", "squared"])
def test_asy_in_spares_a_continuous_column_of_rate_zero(loss):
    population = jn.Population([(1, 0.3, -1), (-1, 2.5, -1), (1, -1.2, 1)], [1, -1, 1])
    coef, rates = np.array([1, 0.7, -0.4]), np.array([0.2, 0, 0.35])
    found = jn.risk(population, coef, 0.1, loss=loss, noise=AsyIn(rates))
    assert found == pytest.approx(brute_force(population, coef, 0.1, loss, rates))
    with pytest.raises(ValueError, match="not binary: 'x2'"):
        jn.risk(population, coef, loss=loss, noise="asy-in:p=0.1")
    assert np.isnan(jax.jit(lambda p: jn.risk(population, coef, loss=loss, noise=AsyIn(p)))(0.1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "noise",
    [
        "sy-de:p=0.3",
        "asy-in:p=0.1/0.2/0.3/0.4",
        "class-conditional:pos=0.4,neg=0.1",
        "boundary-laplace:coef=1/0/-0.5/0.2,lam=0.3,relabel=true",
        "additive:sd=0.8",
        "categorical:p=0.4,groups=0/0/0/1",
        "uniform:p=0.2+asy-in:p=0.3",
    ],
)
def test_risk_matches_sampled_noise(noise):
    points = np.array([(1, -1, -1, 1), (-1, 1, -1, 1), (-1, -1, 1, -1), (1, -1, -1, -1)], float)
    labels, counts = np.array([1.0, -1, 1, -1]), np.array([1, 2, 3, 4]) * 10_000
    coef, intercept = np.array([0.9, -0.5, 0.2, 0.45]), 0.3
    rows = points.repeat(counts, axis=0), labels.repeat(counts)
    sample = jax.jit(lambda X, y: jn.corrupt(jax.random.key(0), X, y, noise))(*rows)
    margins = np.asarray(sample.y) * (np.asarray(sample.X) @ coef + intercept)
    for loss in ("zero-one", "squared"):
        values = LOSSES[loss](margins)
        found = jn.risk(
            jn.Population(points, labels, counts), coef, intercept, loss=loss, noise=noise
        )
        assert abs(found - values.mean()) < 4 * stats.sem(values)


@pytest.mark.parametrize(
    "noise",
    [
        Categorical(0.3, groups=(0, 0, 0, -1)),
        Combined(Uniform(0.1), SyDe(0.2)),
        Additive(0.7, features=(3,)),
    ],
)
def test_moments_agree_with_the_listed_distribution(noise):
    population = jn.Population([(1, -1, -1, 0.5), (-1, 1, -1, 2), (-1, 1, -1, -1)], [1, -1, 1])
    plain, named = (
        jn.risk(population, [0.3, -1, 2, 0.4], 0.2, loss=loss, noise=noise)
        for loss in (LOSSES["squared"], "squared")
    )
    assert named == pytest.approx(float(plain), rel=1e-10)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_gaussian_noise_matches_adaptive_quadrature(loss):
    for coef in (0.2, 1.5, 30.0):
        expected = integrate.quad(
            lambda z, w=coef: LOSSES[loss](w * (0.4 + z)) * stats.norm.pdf(z),
            -12,
            12,
            points=[-0.4, 1 / coef - 0.4],
            epsabs=1e-13,
        )[0]
        found = jn.risk(jn.Population([0.4], [1]), [coef], loss=loss, noise=Additive(1.0))
        assert found == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("loss", ["zero-one", "squared", "logistic"])
@seeded
@given(seed=seeds)
def test_sy_de_through_the_origin_is_uniform_label_noise(loss, seed):
    population, rng = draw(seed)
    coef, p = rng.normal(size=3), rng.random()
    a, b = (jn.risk(population, coef, loss=loss, noise=kind(p)) for kind in (SyDe, Uniform))
    assert a == pytest.approx(float(b), abs=1e-12)


@pytest.mark.parametrize(
    ("corrected", "plain", "noise"),
    [
        ("corrected-squared", "squared", "asy-in:p=0.1/0.4/0.25"),
        ("unbiased-logistic", "logistic", "class-conditional:pos=0.3,neg=0.1"),
    ],
)
def test_a_correction_is_told_the_rates_and_recovers_the_clean_risk(corrected, plain, noise):
    population, rng = draw(1)
    coef = rng.normal(size=3)
    found = jn.risk(population, coef, 0.3, loss=corrected, noise=noise)
    assert found == pytest.approx(jn.risk(population, coef, 0.3, loss=plain))


@pytest.mark.slow
def test_every_model_has_a_risk():
    population = jn.Population.load("case-1")
    scores = jnp.asarray(population.points @ [0.5, -1] + 0.2)
    for name in sorted(set(jn.models.NAMES) - {"auto-logistic"}):  # which needs a sample
        model = jn.models.get(name)
        expected = population.weights @ jax.jit(model.loss)(scores, population.labels)
        assert jn.risk(population, [0.5, -1], 0.2, loss=name) == pytest.approx(expected), name


def test_learned_parameters_are_passed_on():
    found = jn.risk(jn.Population([2.0], [-1]), [1.0], loss="asym-laplace", params={"lam": 0.25})
    assert found == pytest.approx(np.log(2) + 0.5)


def test_gradients_in_coefficients_and_rates_match_differences():
    population, rng = draw(2)
    at = np.append(rng.normal(size=3), [0.0, 0.2, 0.3])

    def risk(v):
        return jn.risk(population, v[:3], 0.1, loss="logistic", noise=AsyIn(v[3:]))

    def plain(v):
        return brute_force(population, v[:3], 0.1, "logistic", v[3:])

    expected = [(plain(at + h) - plain(at - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(jax.jit(jax.grad(risk))(at), expected, atol=1e-8)


def test_a_batch_of_populations_maps():
    batch = [draw(seed)[0] for seed in range(3)]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *batch)
    coef, rates = np.array([1, -0.5, 0.2]), np.array([0.1, 0.2, 0.3])
    found = jax.jit(jax.vmap(lambda one: jn.risk(one, coef, noise=AsyIn(rates))))(stacked)
    np.testing.assert_allclose(found, [brute_force(p, coef, 0, "zero-one", rates) for p in batch])


def test_tie_rules():
    risks = [
        jn.risk("example-2", [0.5, 0.5], ties=rule) for rule in (None, "wrong", "half", "right")
    ]
    assert risks == [0.5, 0.5, 0.25, 0]
    assert jn.risk(jn.Population([(1, 1)], [1]), [0.1, 0.2], -0.3) == 0.5  # 0.1 + 0.2 > 0.3


def test_precision_follows_the_inputs():
    single = jn.Population(np.float32([1, -1]), [1, -1])
    assert jn.risk(single, np.float32([1]), noise="asy-in:p=0.1").dtype == np.float32
    assert jn.risk(single, np.float64([1])).dtype == np.float64


def test_majority_of_many_features_is_binomial():
    features = 17
    population = jn.Population(np.ones((1, features)), [1])
    found = jn.risk(population, np.ones(features), noise="asy-in:p=0.3")
    assert found == pytest.approx(stats.binom.sf(features // 2, features, 0.3))


def test_past_the_limit_only_squared_loss_is_exact():
    population, coef = jn.Population(np.ones((1, 200)), [1]), np.full(200, 0.01)
    with pytest.raises(ValueError, match="sweep"):
        jn.risk(population, coef, noise="asy-in:p=0.3")
    found = jn.risk(population, coef, loss="squared", noise="asy-in:p=0.3")
    assert found == pytest.approx((1 - 2 * 0.4) ** 2 + 200e-4 * (1 - 0.4**2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": lambda key, X, y, rate: (X, y)}, "can only be sampled"),
        ({"noise": "sy-de"}, "needs its rate"),
        ({"noise": "asy-in:p=0.1/0.2/0.3"}, "3 rates for 2 features"),
        ({"loss": "zero-on"}, "Did you mean 'zero-one'"),
        ({"ties": "halve"}, "Did you mean 'half'"),
        ({"loss": "asym-probit", "params": {"lambda": 2}}, "Unknown parameter"),
        ({"coef": [1, 2, 3]}, "needs 2 coefficients"),
        ({"coef": [1, np.nan]}, "coef must be finite"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jn.risk("case-1", **{"coef": [1, 1], **options})


GOOD = {
    "points": np.array([(1.0, 1), (1, -1), (-1, -1), (-1, 1)]),
    "labels": np.array([1.0, -1, -1, 1]),
    "weights": np.array([1.0, 2, 3, 4]),
    "coef": np.array([1.0, 0.5]),
    "intercept": np.array(0.2),
    "p": np.array(0.1),
    "rate": np.array(0.4),
}


def every_risk(inputs, loss):
    population = jn.Population(inputs["points"], inputs["labels"], inputs["weights"])
    # The second and fourth points are on this boundary, and flip at ½ whatever its scale.
    labels = jn.noise.Boundary("laplace", coef=[1, 1], rate=inputs["rate"])
    options = {"loss": loss, "noise": Combined(labels, AsyIn(inputs["p"]))}
    coef, intercept = inputs["coef"], inputs["intercept"]
    risk = jn.risk(population, coef, intercept, **options)
    return jnp.append(risk, jn.risk_surface(population, coef, intercept[None], **options))


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["zero-one", "squared", "logistic"])
def test_what_an_eager_call_refuses_is_nan_when_traced(loss):
    faults = [
        ("labels", (GOOD["labels"] + 1) / 2),
        ("labels", 0.6 * GOOD["labels"]),
        ("weights", -GOOD["weights"]),
        ("weights", np.array([1.0, -1, 1, 1])),
        ("weights", np.zeros(4)),
        ("points", 2 * GOOD["points"]),
        ("points", np.inf * GOOD["points"]),
        ("coef", np.array([np.nan, 1])),
        ("intercept", np.array(np.inf)),
        ("p", np.array(1.2)),
        ("rate", np.array(0.1)),
        ("rate", np.array(0.5)),
    ]
    batch = [GOOD, *(GOOD | {key: value} for key, value in faults)]
    for inputs in batch[1:]:
        with pytest.raises(ValueError):
            every_risk(inputs, loss)
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *batch)
    found = jax.jit(jax.vmap(lambda inputs: every_risk(inputs, loss)))(stacked)
    np.testing.assert_allclose(found[0], every_risk(GOOD, loss))
    assert np.isfinite(found[0]).all() and np.isnan(found[1:]).all()


def test_traced_labels_and_columns_that_corrupt_refuses_give_nan():
    corrupt = jax.jit(lambda X, y, noise: jn.corrupt(jax.random.key(0), X, y, noise))
    X, y = GOOD["points"], GOOD["labels"]
    for inputs in (
        (X, (y + 1) / 2, Uniform(0.1)),
        (X / 2, y, AsyIn(0.1)),
        (X / 2, y, Categorical(0.1)),
    ):
        noisy = corrupt(*inputs)
        assert np.isnan(noisy.X).all() and np.isnan(noisy.y).all() and not noisy.flipped.any()


def test_the_gradient_at_an_impossible_rate_is_nan():
    slope = jax.jit(jax.grad(lambda p: jn.risk("case-1", [1, 0.5], noise=Uniform(p))))
    assert np.isnan(slope(1.5)) and np.isfinite(slope(0.5))


def test_a_traced_option_out_of_range_gives_nan():
    def risk(q):
        return jn.risk("case-1", [1, 0.5], loss=jn.models.get("gce", q=q))

    assert np.isnan(jax.vmap(risk)(np.array([0.5, 2.0]))).tolist() == [False, True]
