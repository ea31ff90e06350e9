"""What every noise owes among K classes, against laws that are written out here in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import jaxnoise as jn
from jaxnoise.noise.base import Training
from jaxnoise.studies.noises import read_noise

pytestmark = pytest.mark.usefixtures("x64")

K, KEY = 4, jax.random.key(0)
POINTS = np.array([(1, -1, -1), (-1, 1, -1), (-1, -1, 1), (1, 1, -1), (1, 1, 1)], float)
LABELS, COUNTS = np.array([0, 1, 2, 3, 1]), np.array([1, 2, 3, 2, 2]) * 4000
POINT = np.arange(len(POINTS)).repeat(COUNTS)
X, Y = POINTS[POINT], LABELS[POINT]
ROWS = Training(POINTS, 1.0 * LABELS, COUNTS / COUNTS.sum())
OWN = np.eye(K)[LABELS]

T = np.array([[0.6, 0.3, 0, 0.1], [0, 0.8, 0.2, 0], [0.1, 0.1, 0.7, 0.1], [0.3, 0, 0, 0.7]])
COEF, INTERCEPT = np.random.default_rng(0).normal(size=(K, 3)), np.array([0, 0.5, -0.3, 0.1])
CURVES = {
    "logistic": lambda u: special.expit(-u),
    "probit": lambda u: stats.norm.cdf(-u),
    "gaussian": lambda u: np.exp(-(u**2)) / 2,
    "laplace": lambda u: np.exp(-u) / 2,
    "far": lambda u: (1 - np.exp(-(u**2))) / 2,
}


def flipping(chance, shares):
    chance = np.reshape(chance, (-1, 1))
    return (1 - chance) * OWN + chance * shares / shares.sum(1, keepdims=True)


def boundary(family):
    scores = POINTS @ COEF.T + INTERCEPT
    others = np.where(OWN, -np.inf, scores)
    gap = np.abs((scores * OWN).sum(1) - others.max(1))
    noise = jn.noise.Boundary(family, coef=COEF, intercept=INTERCEPT, scale=0.4)
    return noise, flipping(CURVES[family](0.4 * gap), np.eye(K)[others.argmax(1)])


def instance():
    keys = jax.random.split(jax.random.key(3), 3)
    W = np.array([jax.random.normal(key, (K, K), jnp.float32) for key in keys])
    scores = np.einsum("rf,frk->rk", POINTS, W[:, LABELS])
    return "instance:p=0.3,seed=3", flipping(0.3, np.exp(scores) * (1 - OWN))


def by_row(X, y, rate):
    return rate * (1 + 0.5 * X[:, 0] * X[:, 1])


LAWS = {
    "uniform": lambda: ("uniform:p=0.3", flipping(0.3, 1 - OWN)),
    "pair-flip": lambda: ("pair-flip:p=0.3", flipping(0.3, np.roll(OWN, 1, axis=1))),
    "transition": lambda: (jn.noise.Transition(T), T[LABELS]),
    "instance": instance,
    **{f"boundary-{family}": lambda family=family: boundary(family) for family in CURVES},
    "none": lambda: ("none", OWN),
    "sy-de": lambda: ("sy-de:p=0.3", OWN),
    "asy-in": lambda: ("asy-in:p=0.1/0.2/0.3", OWN),
    "additive": lambda: ("additive:sd=0.5", OWN),
    "categorical": lambda: ("categorical:p=0.3", OWN),
    "combined": lambda: ("pair-flip:p=0.3+asy-in:p=0.3", flipping(0.3, np.roll(OWN, 1, axis=1))),
    "a chance": lambda: (
        jn.noise.from_probability(by_row, rate=0.2),
        flipping(by_row(POINTS, LABELS, 0.2), 1 - OWN),
    ),
    "every chance": lambda: (
        jn.noise.from_probability(lambda X, y, rate: jnp.asarray(T)[y.astype(int)]),
        T[LABELS],
    ),
}


def test_every_name_is_here():
    assert set(jn.noise.NAMES) - set(LAWS) == {"class-conditional"}


@pytest.mark.parametrize("name", LAWS)
def test_samples_the_limit_and_the_true_rates_follow_the_law(name):
    noise, law = LAWS[name]()

    @jax.jit
    def found(X, y):
        placed = jn.noise.get(noise).for_classes(K).calibrated(ROWS, None)
        mass, told = placed.with_flipped_labels(ROWS).mass, placed.true_rates(ROWS)
        return jn.corrupt(KEY, X, y, noise, classes=K).y, mass, told.transition

    observed, mass, transition = map(np.asarray, found(X, Y))
    counts = np.bincount(POINT * K + observed.astype(int), minlength=law.size).reshape(law.shape)
    expected = law * COUNTS[:, None]
    assert (np.abs(counts - expected) <= 4.5 * np.sqrt(expected * (1 - law))).all()
    assert_allclose(mass, expected / len(X), atol=1e-7)
    assert_allclose(transition, OWN.T @ expected / (COUNTS @ OWN)[:, None], atol=1e-7)


@pytest.mark.parametrize("name", ["instance", "transition", "boundary-laplace", "combined"])
def test_rates_are_delivered_and_a_flipped_row_keeps_its_label(name):
    noise = jn.noise.get(LAWS[name]()[0]).for_classes(K)
    rates = np.array([0, 0.01, 0.2, 0.35])
    draws = np.random.default_rng(0).random(noise.draw_shape(*X.shape), np.float32)

    def delivered(noise, rate):
        placed = noise.calibrated(ROWS, rate)
        return placed.expected_rate(ROWS), placed.apply(draws, X, 1.0 * Y, np.ones(len(X)))

    expected, noisy = jax.device_get(jax.jit(jax.vmap(delivered, (None, 0)))(noise, rates))
    assert_allclose(expected, rates, atol=1e-9)
    assert_allclose(noisy.realized_rate, rates, atol=0.008)
    wrong = noisy.y != Y
    assert not wrong[0].any() and (noisy.y[1:] == noisy.y[:-1])[wrong[:-1]].all()
    if noise.changes == "labels":
        assert_array_equal(wrong, noisy.flipped)


def test_two_classes_get_the_same_flips_from_the_new_noises():
    signs = np.where(Y > 1, 1, -1)
    for new, old in (
        ("pair-flip:p=0.2", "uniform:p=0.2"),
        ("instance:p=0.2", "uniform:p=0.2"),
        (jn.noise.Transition([[0.9, 0.1], [0.4, 0.6]]), "class-conditional:pos=0.4,neg=0.1"),
    ):
        assert_array_equal(jn.corrupt(KEY, X, signs, new).y, jn.corrupt(KEY, X, signs, old).y)


def test_a_boundary_is_written_in_the_datas_own_units():
    noise = jn.noise.Boundary("laplace", coef=COEF, intercept=INTERCEPT, relabel=True)
    centre, gain = np.array([1, -2, 0.5]), np.array([2, 0.5, 3])
    scaled = ROWS._replace(X=(POINTS - centre) * gain, centre=centre, gain=gain)
    law = jax.jit(
        lambda rows: noise.for_classes(K).calibrated(rows, None).with_flipped_labels(rows)
    )
    plain = np.asarray(law(ROWS._replace(centre=np.zeros(3), gain=np.ones(3))).mass)
    assert_array_equal(plain.argmax(1), (POINTS @ COEF.T + INTERCEPT).argmax(1))
    assert_allclose(law(scaled).mass, plain)


def test_a_functions_flips_are_counted_against_the_clean_labels():
    noise = jn.noise.from_function(lambda key, X, y, rate: (X, y // 2), rate=0.1)
    observed = jn.corrupt(KEY, POINTS, LABELS, noise, classes=K).y
    told = noise.for_classes(K).true_rates(ROWS, observed, np.array([0.0, 0, 2, 2, 1]))
    assert_allclose(told.transition[:3], np.eye(K)[[0, 0, 1]])
    assert_allclose(told.transition[3], [0.7 / 3] * 3 + [0.3])  # absent, so uniform
    assert_allclose(told.misstated(0.5).transition, (told.transition + np.eye(K)) / 2)
    assert_allclose(told.misstated(2).transition[3], [1 / 3] * 3 + [0], atol=1e-12)


def test_attribute_noise_has_an_exact_law_for_each_class():
    noise = jn.noise.get("pair-flip:p=0.3+asy-in:p=0.2").for_classes(K)
    flipped = noise.with_flipped_labels(ROWS)
    points, mass, _ = jax.jit(noise.distribution, static_argnums=1)(
        flipped, noise.variables(POINTS)
    )
    assert_allclose(mass.T @ points, 0.6 * flipped.mass.T @ POINTS, atol=1e-12)


NAMES = ("ant", "bee", "cat", "dog")
SHUFFLED = pd.DataFrame(T, NAMES, NAMES).iloc[[3, 1, 0, 2], [2, 0, 3, 1]]


def matrix_for(noise, labels):
    return noise.for_classes(K, labels).noise.matrix


def test_a_named_matrix_is_matched_to_the_labels(tmp_path):
    file = tmp_path / "a+b.csv"
    for text in (
        SHUFFLED.to_csv(),
        SHUFFLED.rename(columns=str.upper).to_csv(sep=";", decimal=",", index_label="true"),
        SHUFFLED.loc[SHUFFLED.columns].to_csv(index=False),
    ):
        file.write_text(text)
        for given in (file, str(file), f"transition:{file}"):
            assert_allclose(matrix_for(read_noise(given), NAMES), T)
    assert_allclose(matrix_for(jn.noise.Transition(SHUFFLED), NAMES), T)
    numbered = SHUFFLED.set_axis([3, 1, 0, 2]).set_axis([2, 0, 3, 1], axis=1)
    for frame, index in ((numbered, True), (numbered.loc[numbered.columns], False)):
        frame.to_csv(file, index=index)
        assert_allclose(matrix_for(read_noise(file), (0.0, 1.0, 2.0, 3.0)), T)
    assert_allclose(matrix_for(jn.noise.get(jn.noise.Transition(T).spec), ()), T)
    with pytest.raises(ValueError, match=r"is for the classes 'cat', 'ant', .* data has .*'eel'"):
        matrix_for(jn.noise.Transition(SHUFFLED), ("ant", "bee", "cat", "eel"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0.9,0.1\n0.2,0.8\n", r"t.csv: .* square.*\(1, 2\).*first line must name the classes"),
        ("a,b\n0.9,0.2\n0.1,0.8\n", "row 0, counting from 0, sums to 1.1. Its columns do"),
        ("a,b\n0.9,\n0.2,0.8\n", "line 2.* should be a probability"),
        ("a,b\n90,10\n20,80\n", "between 0 and 1, but got 90"),
        (",a,b\na,0.9,0.1\nc,0.2,0.8\n", "the rows 'a', 'c', but the columns 'a', 'b'"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, words):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=words):
        read_noise(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("noise", "words"),
    [
        ("class-conditional:pos=0.2", "for two classes, not 4.*`positive="),
        ("boundary-laplace:lam=0.3,rate=0.1", "lam of boundary-laplace is for two classes"),
        ("boundary-laplace:coef=1/2/3", "a row of coef and an intercept for each"),
        ("transition:matrix=0.9/0.1/0.2/0.8", "for 2 classes, but the labels have 4"),
        ("transition:matrix=0.9/0.1/0.2", "must be square"),
        (jn.noise.from_probability(lambda X, y, rate: X), "chances of all 4 labels"),
        (jn.noise.from_probability(lambda X, y, rate: jnp.ones((5, 4))), "sum to 1, but row 0"),
    ],
)
def test_what_does_not_suit_the_classes_is_refused(noise, words):
    with pytest.raises(ValueError, match=words):
        jn.corrupt(KEY, POINTS, LABELS, noise, classes=K)


def test_labels_rates_and_populations_must_suit_too():
    noise = jn.noise.Transition(T)
    with pytest.raises(ValueError, match="y must hold only 0 to 3, but holds 4"):
        jn.corrupt(KEY, POINTS, LABELS + 1, noise, classes=K)
    traced = jax.jit(lambda y: jn.corrupt(KEY, POINTS, y, noise, classes=K).y)
    assert np.isnan(traced(LABELS + 1)).all()
    with pytest.raises(ValueError, match=r"cannot reach rate 0.8: at 0.675"):
        noise.for_classes(K).check_rate(0.8, Y)
    with pytest.raises(ValueError, match="for 4 classes, but the labels have 2"):
        jn.risk("and", np.ones(2), noise=noise)
