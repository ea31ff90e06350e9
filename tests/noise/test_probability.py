import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxnoise as jn

pytestmark = pytest.mark.usefixtures("x64")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = np.sign(X.sum(1))
POPULATION = jn.Population(X, Y)


def right_side(X, y, rate):
    return jnp.where(X[:, 0] > 0, 2 * rate, 0)


def risk(noise):
    return jn.risk(POPULATION, [1, 1], noise=noise)


def test_sampling_and_exact_risk_follow_the_function():
    noise, chances = jn.noise.from_probability(right_side, rate=0.2), 0.4 * (X[:, 0] > 0)
    keys = jax.random.split(jax.random.key(0), 4000)
    flipped = jax.vmap(lambda key: jn.corrupt(key, X, Y, noise).flipped)(keys)
    np.testing.assert_allclose(flipped.mean(0), chances, atol=0.03)
    assert risk(noise) == pytest.approx(chances.mean())


def test_it_is_known_by_what_it_computes_at_each_call():
    held = {"chance": 0.1}
    noise = jn.noise.from_probability(lambda X, y, rate: held["chance"])
    assert risk(noise) == pytest.approx(0.1)
    held["chance"] = 0.3
    assert risk(noise) == pytest.approx(0.3)


def test_gradients_reach_the_rate_and_what_it_closes_over():
    def value(rate, gain):
        return risk(jn.noise.from_probability(lambda *a: gain * right_side(*a), rate=rate))

    share = 2 * np.mean(X[:, 0] > 0)
    assert jax.grad(value, (0, 1))(0.2, 0.5) == pytest.approx((0.5 * share, 0.2 * share))


@pytest.mark.parametrize(
    "function", [lambda X, y, rate: rate * (y > 0) * 4, lambda X, y, rate: 0.3 * (y > 0)]
)
def test_verdicts_are_those_of_the_same_named_noise(function):
    """A quarter of `and` is positive."""
    noises = jn.noise.from_probability(function), "class-conditional:pos=0.3"
    mine, named = (jn.breaking_rate("and", noise, loss="squared") for noise in noises)
    assert 0 < named < 0.125 and mine == pytest.approx(named, abs=1e-6)


def test_a_study_draws_it_as_it_does_other_label_noise():
    noises = jn.noise.from_probability(lambda X, y, rate: rate), "uniform"
    mine, uniform = (jn.sweep_cell((X, Y), noise=noise, rate=0.3) for noise in noises)
    np.testing.assert_array_equal(mine.y_train, uniform.y_train)


def test_a_jitted_function_that_ignores_its_rate_is_scaled_too():
    chance = jnp.full((), 0.05)
    noises = jn.noise.from_probability(jax.jit(lambda X, y, rate: chance)), "uniform"
    mine, uniform = (jn.sweep_cell((X, Y), noise=noise, rate=0.3) for noise in noises)
    np.testing.assert_array_equal(mine.y_train, uniform.y_train)
    assert risk(noises[0]) == pytest.approx(0.05)


def test_a_function_that_compares_rows_sees_only_the_training_rows():
    def highest(X, y, rate):
        return X[:, 0] >= jnp.quantile(X[:, 0], 1 - rate)

    cell = jn.sweep_cell((X, Y), noise=jn.noise.from_probability(highest), rate=0.25)
    flipped = cell.y_train != Y[cell.train_index]
    np.testing.assert_array_equal(flipped, highest(cell.X_train, None, 0.25))


def test_a_study_refuses_a_chance_above_one():
    with pytest.raises(ValueError, match=r"outside \[0, 1\]"):
        jn.sweep_cell((X, Y), noise=jn.noise.from_probability(right_side), rate=0.6)


@pytest.mark.parametrize(
    ("function", "rate", "message"),
    [
        (right_side, None, "needs its rate"),
        (right_side, 0.6, "between 0 and 1"),
        (lambda X, y, rate: X * rate, 0.1, "one flip probability for each"),
        (jax.jit(right_side), None, "needs its rate"),
        (lambda X, y, rate: 0.3, 0.1, "ignores its rate"),
        ("uniform", 0.1, "takes a function"),
    ],
)
def test_refusals(function, rate, message):
    with pytest.raises(ValueError, match=message):
        risk(jn.noise.from_probability(function, rate=rate))
