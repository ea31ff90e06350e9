"""What every noise owes, among two classes and among three, against laws written out in NumPy."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.dummy import DummyClassifier

import jaxnoise as jn
from tests.reference_classes import class_scores, matrix_in

pytestmark = [
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore:Held-out scores may be too high"),
]

KEY = jax.random.key(0)
# Three one-hot columns, and one of signs.
POINTS = np.array([(1, -1, -1, 1), (-1, 1, -1, 1), (-1, -1, 1, -1), (1, -1, -1, -1)], float)
COUNTS = np.array([1, 2, 3, 4]) * 10_000
POINT = np.arange(len(POINTS)).repeat(COUNTS)
X = POINTS[POINT]
LABELS = {2: np.array([1, 0, 1, 0]), 3: np.array([0, 1, 2, 1])}
MATRICES = {
    2: np.array([[0.9, 0.1], [0.4, 0.6]]),
    3: np.array([[0.6, 0.3, 0.1], [0, 0.8, 0.2], [0.3, 0, 0.7]]),
}
CURVES = {
    "logistic": lambda u: special.expit(-u),
    "probit": lambda u: stats.norm.cdf(-u),
    "gaussian": lambda u: np.exp(-(u**2)) / 2,
    "laplace": lambda u: np.exp(-u) / 2,
    "far": lambda u: (1 - np.exp(-(u**2))) / 2,
}


class Case(NamedTuple):
    count: int  # of the classes
    name: str
    noise: Any
    law: np.ndarray  # (points, classes): the chance of each observed label
    true: np.ndarray  # each point's class before any flip

    @property
    def classes(self):
        return None if self.count == 2 else self.count

    @property
    def labels(self):
        return LABELS[self.count] if self.classes else 2 * LABELS[2] - 1

    @property
    def changes_features(self):
        return self.name in ("sy-de", "asy-in", "additive", "categorical", "missing", "combined")


def one_sided(X, y, rate):
    return jnp.where(X[:, 0] > 0, 0.9, 0.1) * jnp.where(y > 0, 1, 0.5)


def by_row(X, y, rate):
    return rate * (1 + 0.5 * X[:, 0] * X[:, 1])


def cases_for(count):
    labels, T, hot = LABELS[count], MATRICES[count], np.eye(count)
    own = hot[labels]
    others, following = 1 - own, np.roll(own, 1, axis=1)

    def flipping(chance, shares, own=own):
        chance = np.reshape(chance, (-1, 1))
        return (1 - chance) * own + chance * shares / shares.sum(1, keepdims=True)

    def boundary(family, relabel=False):
        rng, lam = np.random.default_rng(0), 0.3 if count == 2 else 1
        coef = rng.normal(size=(count, 4)) if count > 2 else np.array([1, 0, -0.5, 0.2])
        intercept = np.array([0, 0.5, -0.3]) if count > 2 else -0.1
        options = {"coef": coef, "intercept": intercept, "lam": lam, "relabel": relabel}
        scores = POINTS @ coef.T + intercept
        scores = class_scores(np.where(scores >= 0, lam * scores, scores))
        true = scores.argmax(1) if relabel else labels
        rivals = np.where(hot[true], -np.inf, scores)
        gap = np.abs((scores * hot[true]).sum(1) - rivals.max(1))
        law = flipping(CURVES[family](0.4 * gap), hot[rivals.argmax(1)], hot[true])
        return jn.noise.Boundary(family, scale=0.4, **options), law, true

    def instance_shares():
        with jax.enable_x64(False):
            keys = jax.random.split(jax.random.key(3), 4)
            W = np.array([jax.random.normal(key, (count, count)) for key in keys])
        return np.exp(np.einsum("rf,frk->rk", POINTS, W[:, labels])) * others

    lopsided = np.where(POINTS[:, 0] > 0, 0.9, 0.1) * np.where(labels > 0, 1, 0.5)
    laws = {
        "uniform": ("uniform:p=0.3", flipping(0.3, others)),
        "pair-flip": ("pair-flip:p=0.3", flipping(0.3, following)),
        "transition": (jn.noise.Transition(T), T[labels]),
        "instance": ("instance:p=0.3,seed=3", flipping(0.3, instance_shares())),
        **{f"boundary-{family}": boundary(family) for family in CURVES},
        "relabel": boundary("laplace", relabel=True),
        "none": ("none", own),
        "sy-de": ("sy-de:p=0.3", own),
        "asy-in": ("asy-in:p=0.1/0.2/0.3/0.4", own),
        "additive": ("additive:sd=0.8,features=x1/x2/x3/x4", own),
        "categorical": ("categorical:p=0.4,groups=0/0/0/1", own),
        "missing": ("missing:p=0.3", own),
        "combined": ("pair-flip:p=0.3+sy-de:p=0.3", flipping(0.3, following)),
        "one-sided": (jn.noise.from_probability(one_sided), flipping(lopsided, others)),
        "a chance": (
            jn.noise.from_probability(by_row, rate=0.2),
            flipping(by_row(POINTS, labels, 0.2), others),
        ),
        "every chance": (
            jn.noise.from_probability(lambda X, y, rate: jnp.asarray(T)[y.clip(0).astype(int)]),
            T[labels],
        ),
    }
    if count == 2:
        laws["class-conditional"] = "class-conditional:pos=0.4,neg=0.1", T[labels]
    return [
        Case(count, name, jn.noise.get(noise), law, true[0] if true else labels)
        for name, (noise, law, *true) in laws.items()
    ]


CASES = {(case.count, case.name): case for count in LABELS for case in cases_for(count)}


def each(which=lambda case: True):
    chosen = [case for case in CASES.values() if which(case)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: f"{case.name}-{case.count}")


def sampled(case):
    noisy = jax.jit(lambda X, y: jn.corrupt(KEY, X, y, case.noise, classes=case.classes))
    return jax.device_get(noisy(X, case.labels[POINT]))


def index_of(labels):
    return np.maximum(labels, 0).astype(int)


def near(value, sample):
    return abs(value - sample.mean()) <= 4 * stats.sem(sample) + 1e-12


def test_every_name_is_here():
    assert {name for _, name in CASES} >= set(jn.noise.NAMES)


@each()
def test_samples_follow_the_law_and_each_row_changes_alone(case):
    corrupt = jax.jit(lambda X, y: jn.corrupt(KEY, X, y, case.noise, classes=case.classes))
    noisy, law = jax.device_get(corrupt(X, case.labels[POINT])), case.law
    counts = np.bincount(POINT * case.count + index_of(noisy.y), minlength=law.size)
    expected = law * COUNTS[:, None]
    spread = np.sqrt(expected * (1 - law))
    assert (np.abs(counts.reshape(law.shape) - expected) <= 4.5 * spread).all()
    assert np.array_equal(noisy.X, X) != case.changes_features
    if not case.changes_features:
        assert_array_equal(noisy.flipped, index_of(noisy.y) != case.true[POINT])
        assert noisy.realized_rate == pytest.approx(noisy.flipped.mean())

    kept = np.arange(len(X)) % 3 == 0
    company = np.where(kept, POINT, 1)
    among_others = jax.device_get(corrupt(POINTS[company], case.labels[company]))
    assert_array_equal(among_others.y[kept], noisy.y[kept])
    assert_array_equal(among_others.flipped[kept], noisy.flipped[kept])
    if case.name != "missing":  # whose blanks are filled from the other rows
        assert_array_equal(among_others.X[kept], noisy.X[kept])


@pytest.mark.slow
@each(lambda case: case.count == 2 and case.name != "missing")
def test_the_exact_risk_is_the_mean_over_samples(case):
    noisy, population = sampled(case), jn.Population(POINTS, case.labels, COUNTS)
    for *coef, intercept in np.random.default_rng(0).normal(size=(4, 5)):
        margins = noisy.y * (noisy.X @ coef + intercept)
        for loss, values in (("zero-one", 1.0 * (margins < 0)), ("squared", (1 - margins) ** 2)):
            assert near(jn.risk(population, coef, intercept, loss=loss, noise=case.noise), values)


@pytest.mark.slow
@each(lambda case: case.name not in ("additive", "missing"))
def test_the_limit_weighs_each_label_by_the_law_and_is_told_the_true_rates(case):
    limit = jn.fit(
        "forward-logistic",
        POINTS,
        case.labels,
        classes=case.classes,
        weights=COUNTS / len(X),
        noise=case.noise,
    )
    members, expected = np.eye(case.count)[case.true], case.law * COUNTS[:, None]
    present, told = members.any(0), matrix_in(limit.model.options)
    flips = (members.T @ expected)[present] / (COUNTS @ members)[present, None]
    assert_allclose(told[present], flips, atol=1e-7)

    def losses(X):
        return -np.log(np.asarray(limit.predict_proba(X)) @ told)

    loss = limit.objective - np.sum(limit.coef**2) / 2
    if case.changes_features:
        noisy = sampled(case)
        assert near(loss, losses(noisy.X)[np.arange(len(X)), index_of(noisy.y)])
    else:
        assert loss == pytest.approx(np.sum(expected * losses(POINTS)) / len(X), abs=1e-7)


@pytest.mark.slow
def test_flips_of_labels_and_of_features_have_an_exact_law_for_each_class():
    """Least squares needs only E[z·zᵀ] and E[z·targets], where z = (x, 1)."""
    case, weights = CASES[3, "pair-flip"], COUNTS / len(X)
    noise = "pair-flip:p=0.3+asy-in:p=0.2"
    limit = jn.fit(
        "squared", POINTS, case.labels, classes=3, weights=weights, noise=noise, tol=1e-15
    )
    means = np.column_stack([0.6 * POINTS, np.ones(4)])
    second = means.T * weights @ means + np.diag([1 - 0.6**2 + 1 / 2] * 4 + [0])  # with the ridge
    theta = np.linalg.solve(second, means.T * weights @ (2 * case.law - 1))
    assert_allclose(np.column_stack([limit.coef, limit.intercept]), theta.T, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rates"), [("asy-in", [0.1, 0.2, 0.3, 0.4]), ("categorical", [0, 0, 0, 0.4])]
)
def test_a_correction_is_told_the_rates_of_the_features_that_flip_alone(name, rates):
    case, alone = CASES[2, name], np.flatnonzero(rates)
    limit = jn.fit("corrected-squared", POINTS, case.labels, noise=case.noise)
    assert_allclose(limit.model.options["p"], rates)
    changed = sampled(case).X != X
    assert all(near(rates[column], changed[:, column]) for column in alone)


@pytest.fixture(scope="module")
def datasets():
    return {k: jn.datasets.load((X, labels[POINT]), group=False) for k, labels in LABELS.items()}


SCALED_AMONG_THREE = ("instance", "transition", "boundary-laplace", "combined")


@pytest.mark.slow
@each(lambda case: case.name in SCALED_AMONG_THREE or (case.count == 2 and case.name != "none"))
def test_a_study_delivers_each_rate_and_a_changed_row_stays_changed(case, datasets):
    data, rates = datasets[case.count], [0, 0.01, 0.2, 0.35]
    study = {"data": data, "noise": case.noise, "test_size": 10, "group": False}
    table = jn.sweep(
        **study, rates=rates, models=DummyClassifier(), repeats=1, chunk_size=1, metrics="accuracy"
    )
    cells = [jn.sweep_cell(**study, rate=rate) for rate in rates]
    if case.name == "a chance":  # a function that reads its rate makes of it what it will
        rates = [by_row(cells[0].X_train, None, rate).mean() for rate in rates]
    assert_allclose(table.realized_rate, rates, atol=0.006)
    assert_allclose(table.realized_rate, [cell.realized_rate for cell in cells])

    rows = cells[0].train_index
    true, labels = case.true[POINT[rows]], np.array([index_of(cell.y_train) for cell in cells])
    wrong, moved = labels != true, np.array([cell.X_train != X[rows] for cell in cells])
    assert not wrong[0].any() and not moved[0].any()
    assert (labels[1:] == labels[:-1])[wrong[:-1]].all() and (moved[:-1] <= moved[1:]).all()
    assert moved.any() == case.changes_features
    if not case.changes_features:
        assert_allclose(wrong.mean(1), table.realized_rate)
    if case.count == 2:
        expected = true.mean() * table.flip_pos + (1 - true.mean()) * table.flip_neg
        assert_allclose(expected, np.multiply(rates, wrong.any()), atol=1e-9)


@pytest.mark.slow
def test_a_function_that_ignores_its_rate_gives_verdicts_and_is_scaled_past_its_cap(datasets):
    # At x = 1 nine labels in ten flip, so the noisy optimum calls it negative.
    line, noise = jn.Population([1.0, -1], [1, -1]), jn.noise.from_probability(one_sided)
    assert jn.robustness(line, noise).summary == "not robust (excess 0.5)"
    assert jn.breaking_rate(line, noise, grid_size=5) == np.inf
    # At 0.6 the likeliest rows already always flip, and the others make up the rest.
    cell = jn.sweep_cell(datasets[2], noise=noise, rate=0.6, test_size=10, group=False)
    assert cell.realized_rate == pytest.approx(0.6, abs=0.006)


def test_two_classes_get_the_same_flips_from_the_noises_that_choose_a_class():
    for one, other in (
        ("pair-flip", "uniform"),
        ("instance", "uniform"),
        ("transition", "class-conditional"),
    ):
        assert_array_equal(sampled(CASES[2, one]).y, sampled(CASES[2, other]).y)


@jax.jit
def everything(noise, points, labels):
    noisy = jn.corrupt(KEY, points, labels, noise)
    numbers = [noisy.X.ravel(), noisy.y, noisy.realized_rate]
    if noise.name != "missing":
        numbers.append(jn.risk(jn.Population(points, labels), np.ones(4), noise=noise))
    return jnp.hstack(numbers)


@pytest.mark.slow
@each(lambda case: case.count == 2 and case.name in set(jn.noise.NAMES) - {"none"})
def test_a_traced_parameter_that_would_be_refused_gives_nan(case):
    noise = case.noise
    if case.name.startswith("boundary"):
        noise = dataclasses.replace(noise, scale=None, rate=0.2)
    key = next(key for key in ("p", "sd", "pos", "rate", "matrix") if hasattr(noise, key))
    leaves, structure = jax.tree.flatten(noise)
    assert np.isfinite(everything(noise, POINTS, case.labels)).all()
    for bad in (-0.1, np.nan, np.inf):
        with pytest.raises(ValueError):
            dataclasses.replace(noise, **{key: bad})
        spoilt = [leaf * 0 + bad if leaf is getattr(noise, key) else leaf for leaf in leaves]
        assert np.isnan(
            everything(jax.tree.unflatten(structure, spoilt), POINTS, case.labels)
        ).all()


def test_a_noise_that_only_samples_has_no_exact_risk():
    noise, y = jn.noise.from_function(lambda key, X, y, rate: (X, -y), rate=0.1), 2 * LABELS[2] - 1
    population = jn.Population(POINTS, y)
    assert_array_equal(jn.corrupt(KEY, POINTS, y, noise).y, -y)
    for call in (
        lambda: jn.risk(population, np.ones(4), noise=noise),
        lambda: jn.robustness(population, noise),
        lambda: jn.breaking_rate(population, noise),
    ):
        with pytest.raises(ValueError, match="can only be sampled"):
            call()


def test_probabilities_past_one_are_refused():
    def certain(X, y, rate):
        return 2 * jnp.abs(y)

    noise, y = jn.noise.from_probability(certain), 2 * LABELS[2] - 1
    with pytest.raises(ValueError, match="flip probabilities of certain must be between 0 and 1"):
        jn.corrupt(KEY, POINTS, y, noise)
    assert np.isnan(everything(noise, POINTS, y)).all()


T, NAMES = MATRICES[3], np.array(["ant", "bee", "cat"])
SHUFFLED = pd.DataFrame(T, NAMES, NAMES).iloc[[2, 1, 0], [2, 0, 1]]


def observed(noise, names=NAMES):
    return jn.sweep_cell((X[::25], names[LABELS[3][POINT[::25]]]), noise=noise, group=False).y_train


def test_a_named_matrix_is_matched_to_the_labels(tmp_path):
    file, expected = tmp_path / "a+b.csv", observed(jn.noise.Transition(T))
    for text in (
        SHUFFLED.to_csv(),
        SHUFFLED.rename(columns=str.upper).to_csv(sep=";", decimal=",", index_label="true"),
        SHUFFLED.loc[SHUFFLED.columns].to_csv(index=False),
    ):
        file.write_text(text)
        for given in (file, str(file), f"transition:{file}"):
            assert_array_equal(observed(given), expected)
    assert_array_equal(observed(jn.noise.Transition(SHUFFLED)), expected)
    numbered = SHUFFLED.set_axis([2, 1, 0]).set_axis([2, 0, 1], axis=1)
    for frame, index in ((numbered, True), (numbered.loc[numbered.columns], False)):
        frame.to_csv(file, index=index)
        assert_array_equal(observed(file, np.arange(3.0)), expected)
    assert_array_equal(observed(jn.noise.Transition(T).spec), expected)
    with pytest.raises(ValueError, match=r"is for the classes 'cat', 'ant', .* data has .*'eel'"):
        observed(jn.noise.Transition(SHUFFLED), np.array(["ant", "bee", "eel"]))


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
        observed(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("noise", "words"),
    [
        ("class-conditional:pos=0.2", "for two classes, not 3.*`positive="),
        ("boundary-laplace:lam=0.3,rate=0.1", "lam of boundary-laplace is for two classes"),
        ("boundary-laplace:coef=1/2/3/4", r"shape \(3, 4\) and an intercept for each row"),
        ("transition:matrix=0.9/0.1/0.2/0.8", "for 2 classes, but the labels have 3"),
        ("transition:matrix=0.9/0.1/0.2", "must be square"),
        (jn.noise.from_probability(lambda X, y, rate: X), "chances of all 3 labels"),
        (jn.noise.from_probability(lambda X, y, rate: jnp.ones((4, 3))), "sum to 1, but row 0"),
    ],
)
def test_what_does_not_suit_the_classes_is_refused(noise, words):
    with pytest.raises(ValueError, match=words):
        jn.corrupt(KEY, POINTS, LABELS[3], noise, classes=3)


def test_labels_rates_and_populations_must_suit_too(datasets):
    noise = jn.noise.Transition(T)
    with pytest.raises(ValueError, match="y must hold only 0 to 2, but holds 3"):
        jn.corrupt(KEY, POINTS, LABELS[3] + 1, noise, classes=3)
    traced = jax.jit(lambda y: jn.corrupt(KEY, POINTS, y, noise, classes=3).y)
    assert np.isnan(traced(LABELS[3] + 1)).all()
    # The classes flip at 0.4, 0.2 and 0.3, and have the shares 0.1, 0.6 and 0.3.
    with pytest.raises(ValueError, match=r"cannot reach rate 0.8: at 0.625"):
        jn.sweep_cell(datasets[3], noise=noise, rate=0.8, group=False)
    with pytest.raises(ValueError, match="for 3 classes, but the labels have 2"):
        jn.risk("and", np.ones(2), noise=noise)
