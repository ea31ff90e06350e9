"""The answer that an audit opens with. Its own audits have the shape of test_audit.py's."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import jaxnoise as jn
from tests.records import run

ROWS = 1000
QUICK = {"accounts": [], "repeats": 1}
X = np.random.default_rng(0).normal(size=(ROWS, 3))
MOONS = make_moons(ROWS, noise=0.1, random_state=0)
BENT = {
    "corner": (X, (X[:, 0] > 1) | (X[:, 1] > 2)),
    "circle": (X, X[:, 0] ** 2 + X[:, 1] ** 2 > 1.4),
    "xor": (X, X[:, 0] * X[:, 1] > 0),
    "far band": (X, (X.sum(1) > 0) | (X.sum(1) < -3.5)),
    "moons": (np.column_stack([MOONS[0], X[:, 0]]), MOONS[1] > 0),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", BENT)
def test_exact_labels_on_a_bent_boundary_are_not_called_flips(shape):
    attrs = jn.audit(BENT[shape], **QUICK).attrs
    assert attrs["answer"] != "noise" and attrs["wrong"]["low"] == 0
    assert attrs["transition"] == [[1, 0], [0, 1]] and "fits best" not in attrs["conclusion"]
    if shape in ("corner", "moons"):
        assert attrs["conclusion"].startswith("No sign of noise") and attrs["suspects"] == 0


@pytest.mark.slow
def test_a_stripe_that_the_model_misses_is_not_called_flips():
    y = (X[:, 0] > 0) ^ (np.abs(X[:, 1]) < 0.1)
    assert jn.audit((X, y), **QUICK).attrs["wrong"]["low"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["circle", "xor", "moons"])
def test_flips_on_a_bent_boundary_are_counted(shape):
    features, true = BENT[shape]
    flipped = np.random.default_rng(1).random(ROWS) < np.where(true, 0.2, 0.03)
    table = jn.audit((features, true ^ flipped), **QUICK)
    attrs, top = table.attrs, table.head(table.attrs["suspects"])
    assert attrs["answer"] == "noise" and "none applies" in attrs["conclusion"]
    assert attrs["wrong"]["low"] <= flipped.sum() and attrs["wrong"]["high"] is None
    assert attrs["conclusion"].startswith(f"At least {attrs['wrong']['low']} of the 1,000 labels")
    assert "`sample=100`" in attrs["conclusion"]
    assert attrs["suspects"] == pytest.approx(flipped.sum(), rel=0.2)
    assert flipped[top["row"]].mean() > 0.75 and (top["suggested"] != top["label"]).all()
    counted = pd.crosstab(true, true ^ flipped, normalize="index")
    np.testing.assert_allclose(attrs["transition"], counted, atol=0.04)
    assert "are 'False' in place of 'True' and" in attrs["conclusion"]


def test_clean_digits_show_no_sign_of_noise():
    images, y = load_digits(return_X_y=True)
    folds, model = KFold(5, shuffle=True, random_state=0), KNeighborsClassifier(10)
    P = cross_val_predict(model, images, y, cv=folds, method="predict_proba")
    assert jn.audit((images.reshape(-1, 8, 8), y), probabilities=P).attrs["answer"] == "no sign"


@pytest.mark.parametrize(("slope", "offset"), [(0, 0), (0, -2), (0.5, 0), (1.5, 0)])
def test_overlap_and_useless_features_cannot_tell(slope, offset):
    y = slope * X[:, 0] + offset + np.random.default_rng(1).logistic(size=ROWS) > 0
    attrs = jn.audit((X, y), **QUICK).attrs
    assert attrs["conclusion"].startswith("These data cannot tell") and attrs["wrong"]["low"] == 0
    assert "fits best" not in attrs["conclusion"] and (slope or not attrs["suspects"])
    assert not any(one["failed"] for one in attrs["accounts"])


@pytest.mark.parametrize(("share", "apart"), [(0.05, 2), (0.05, 3), (0.1, 2), (0.1, 3)])
def test_a_rare_classs_overlap_is_not_flips_and_hides_none(share, apart):
    for seed in range(3):
        random = np.random.default_rng(seed)
        true = random.random(5000) < share
        x = random.normal(size=5000) + apart * true
        P = expit(apart * x - apart**2 / 2 + np.log(share / (1 - share)))  # Bayes's rule
        assert jn.audit(true, probabilities=P).attrs["answer"] != "noise"
        flipped = random.random(5000) < 0.1
        wrong = jn.audit(true ^ flipped, probabilities=P).attrs["wrong"]
        assert wrong["estimate"] == pytest.approx(flipped.sum(), rel=0.25)


def test_a_class_that_is_not_recognised_does_not_crowd_out_the_flips():
    random = np.random.default_rng(0)
    true = random.choice(3, 2000, p=[0.4, 0.4, 0.2])
    side = np.where(true == 2, random.integers(0, 2, 2000), true)
    P = np.eye(3)[side] * 0.65 + [0.05, 0.05, 0.05] + random.dirichlet([1, 1, 1], 2000) * 0.2
    flipped = (random.random(2000) < 0.05) & (true < 2)
    table = jn.audit(np.where(flipped, 1 - true, true), probabilities=P)
    attrs = table.attrs
    assert attrs["wrong"]["estimate"] == pytest.approx(flipped.sum(), rel=0.2)
    assert flipped[table["row"][: attrs["suspects"]]].sum() > 0.8 * flipped.sum()
    assert f"include {attrs['by_class'][2]['suspects']} of them" in attrs["conclusion"]


def test_a_few_rows_cannot_tell():
    y = np.arange(12) % 2
    assert jn.audit(y, probabilities=0.1 + 0.8 * y).attrs["answer"] == "cannot tell"


def test_doubt_that_follows_a_rare_class_is_said_and_listed_by_class(tmp_path):
    y = X[:, 0] + 0.7 * X[:, 1] + np.random.default_rng(1).logistic(size=ROWS) > 4.2
    frame = pd.DataFrame(X, columns=list("abc")).assign(label=np.where(y, "ill", "well"))
    assert "follows the rare class 'ill'" in jn.audit(frame, **QUICK).attrs["conclusion"]
    frame.to_csv(file := tmp_path / "rare.csv", index=False)
    printed = run("audit", file, "--accounts", "none", "--repeats", 1).stdout
    listed = printed.split("of each class")[1].split("\n\n")[0].splitlines()[2:]
    assert [line.split()[1] for line in listed] == ["ill"] * 5 + ["well"] * 5


@pytest.mark.parametrize("classes", [2, 4])
def test_the_lower_limit_holds_and_clean_overlap_is_not_noise(classes):
    rng, held, errors = np.random.default_rng(0), [], []
    for rate in [0, 0.05, 0.2] * 15:
        scores = rng.uniform(2, 12) * rng.normal(size=(600, classes))
        true = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        flipped = rng.random(600) < rate
        y = (true + flipped * rng.integers(1, classes, 600)) % classes
        attrs = jn.audit(y, probabilities=softmax(scores / 10, 1)).attrs
        held.append(attrs["wrong"]["low"] <= flipped.sum())
        if attrs["answer"] == "noise":
            assert rate
            errors.append(attrs["wrong"]["estimate"] / flipped.sum() - 1)
    assert np.mean(held) > 0.9 and len(errors) > 15 and np.median(np.abs(errors)) < 0.15


def test_rows_that_err_together_lower_the_limit():
    patient = np.arange(ROWS) // 10
    score = 8 * X[patient, 0]
    y = (score > 0) ^ (patient % 8 == 0)
    alone, grouped = (
        jn.audit(y, probabilities=expit(score / 4 + X[:, 1] / 100), group=group).attrs["wrong"]
        for group in (None, patient)
    )
    assert grouped["low"] < 0.7 * alone["low"]


def grades(count, spread, rows):
    """Labels cut from a score and a cause that the table lacks, and their exact probabilities."""
    rng = np.random.default_rng(count)
    features = rng.normal(size=(rows, 3))
    known = features[:, 0] + features[:, 1]
    cuts = norm.ppf(np.linspace(0, 1, count + 1)) * np.hypot(2**0.5, spread)
    y = np.digitize(known + spread * rng.normal(size=rows), cuts[1:-1])
    return features, y, np.diff(norm.cdf((cuts - known[:, None]) / spread))


@pytest.mark.parametrize("rows", [500, 20000])
@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_overlap_between_neighbouring_grades_is_not_noise(count, rows):
    for spread in (0.2, 0.5, 1, 2):
        _, y, P = grades(count, spread, rows)
        attrs = jn.audit(y, probabilities=P).attrs
        assert attrs["answer"] != "noise" and attrs["wrong"]["low"] == 0


@pytest.mark.slow
def test_flips_among_overlapping_grades_are_not_overcounted():
    features, true, _ = grades(5, 0.5, 2000)
    rng = np.random.default_rng(0)
    y = (true + (rng.random(2000) < 0.15) * rng.integers(1, 5, 2000)) % 5
    low = jn.audit((features, y), **QUICK).attrs["wrong"]["low"]
    assert 0.2 * (y != true).sum() < low < (y != true).sum()


@pytest.mark.slow
def test_neither_the_audit_nor_the_estimate_finds_flips_in_grades():
    features, y, _ = grades(5, 0.5, 2000)
    assert jn.audit((features, y), **QUICK).attrs["wrong"]["low"] == 0
    np.testing.assert_array_equal(jn.estimate_noise((features, y)), np.eye(5))


def test_the_estimate_finds_only_the_flips_on_a_bent_boundary():
    true = X[:, 0] + 1.2 * (X[:, 1] ** 2 - 1) > 0
    np.testing.assert_array_equal(jn.estimate_noise((X, true)), np.eye(2))
    flipped = np.random.default_rng(1).random(ROWS) < np.where(true, 0.25, 0.05)
    found = jn.estimate_noise((X, true ^ flipped))
    np.testing.assert_allclose(found, [[0.95, 0.05], [0.25, 0.75]], atol=0.06)
    assert 0.1 < found.attrs["low"][1][0] < 0.25 and found.attrs["high"] is None


@pytest.mark.parametrize(
    "model",
    [GaussianNB(), *(DecisionTreeClassifier(max_depth=d, random_state=0) for d in (1, 3, 6, None))],
)
@pytest.mark.parametrize("folds", [3, 10])
def test_a_weak_models_own_errors_are_not_noise(model, folds):
    for features, y in (load_digits(return_X_y=True), (X, X.sum(1) > 0)):
        P = cross_val_predict(model, features, y, cv=folds, method="predict_proba")
        attrs = jn.audit(y, probabilities=P).attrs
        assert attrs["answer"] != "noise" and attrs["wrong"]["low"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("model", [KNeighborsClassifier(15), LogisticRegression(max_iter=300)])
def test_a_good_model_still_finds_random_flips(model):
    images, true = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    y = (true + (rng.random(len(true)) < 0.1) * rng.integers(1, 10, len(true))) % 10
    P = cross_val_predict(model, images / 16, y, method="predict_proba")
    low = jn.audit(y, probabilities=P).attrs["wrong"]["low"]
    assert 0.6 * (y != true).sum() < low <= (y != true).sum()


def test_a_vote_that_is_often_unanimous_still_finds_a_few_flips():
    images, true = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    y = (true + (rng.random(len(true)) < 0.03) * rng.integers(1, 10, len(true))) % 10
    P = cross_val_predict(KNeighborsClassifier(15), images, y, method="predict_proba")
    assert 0 < jn.audit(y, probabilities=P).attrs["wrong"]["low"] <= (y != true).sum()


@pytest.mark.parametrize("votes", [15, 31])
def test_a_vote_of_neighbours_finds_flips_between_two_classes(votes):
    true, flipped = X.sum(1) > 0, np.random.default_rng(1).random(ROWS) < 0.1

    def low(y):
        P = cross_val_predict(KNeighborsClassifier(votes), X, y, method="predict_proba")
        return jn.audit(y, probabilities=P).attrs["wrong"]["low"]

    assert low(true) == 0 and 0.5 * flipped.sum() < low(true ^ flipped) <= flipped.sum()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 30, 36])
def test_our_own_models_errors_on_exact_labels_are_not_flips(seed, data_dir):
    """A simulation gave magic04 its labels. On 800 rows, a model errs on 4% of its surest."""
    cell = jn.sweep_cell("magic04", noise="none", train_size=800, seed=seed)
    assert jn.audit((cell.X_train, cell.y_train), seed=seed, **QUICK).attrs["wrong"]["low"] == 0
