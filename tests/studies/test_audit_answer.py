"""The answer that an audit opens with. Its own audits have the shape of test_audit.py's."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_digits, make_moons
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import jaxnoise as jn
from jaxnoise.studies.audit import accounts as audit_accounts
from jaxnoise.studies.audit.report import screen
from jaxnoise.studies.audit.wrong import count_wrong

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


@pytest.mark.parametrize("shape", ["circle", "xor", "moons"])
def test_flips_on_a_bent_boundary_are_counted(shape):
    features, true = BENT[shape]
    flipped = np.random.default_rng(1).random(ROWS) < np.where(true, 0.2, 0.03)
    table = jn.audit((features, true ^ flipped), **QUICK)
    attrs, top = table.attrs, table.head(table.attrs["suspects"])
    assert attrs["answer"] == "noise" and "none applies" in attrs["conclusion"]
    assert attrs["wrong"]["low"] <= flipped.sum() <= attrs["wrong"]["high"]
    assert attrs["suspects"] == pytest.approx(flipped.sum(), rel=0.2)
    assert flipped[top["row"]].mean() > 0.75 and (top["suggested"] != top["label"]).all()
    counted = pd.crosstab(true, true ^ flipped, normalize="index")
    np.testing.assert_allclose(attrs["transition"], counted, atol=0.04)
    assert "labelled 'False' look like 'True' and" in attrs["conclusion"]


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
    assert "mistakes. Of those, about" in attrs["conclusion"]


def test_a_few_rows_cannot_tell():
    y = np.arange(12) % 2
    assert jn.audit(y, probabilities=0.1 + 0.8 * y).attrs["answer"] == "cannot tell"


def test_doubt_that_follows_a_rare_class_is_said_and_listed_by_class():
    y = X[:, 0] + 0.7 * X[:, 1] + np.random.default_rng(1).logistic(size=ROWS) > 4.2
    table = jn.audit((X, np.where(y, "ill", "well")), **QUICK)
    assert "follows the rare class 'ill'" in table.attrs["conclusion"]
    listed = screen(table).split("of each class")[1].split("\n\n")[0].splitlines()[2:]
    assert [line.split()[1] for line in listed] == ["ill"] * 5 + ["well"] * 5


def test_an_account_whose_rates_are_nil_never_leads():
    logs = np.full((1, 100), -0.5)
    for rate, first in ((1e-54, "none"), (0.1, "class-conditional")):
        accounts = {
            "none": audit_accounts.Account(logs, logs, 1, {}, 0),
            "class-conditional": audit_accounts.Account(
                logs, logs + 0.01, 1, {"pos": rate, "neg": rate}, 0
            ),
        }
        assert audit_accounts.ranked(accounts, np.arange(100))[0]["account"] == first


@pytest.mark.parametrize("classes", [2, 4])
def test_the_range_covers_the_true_count_and_clean_overlap_is_not_noise(classes):
    rng, covered, errors = np.random.default_rng(0), [], []
    for rate in [0, 0.05, 0.2] * 15:
        scores = rng.uniform(2, 12) * rng.normal(size=(600, classes))
        true = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        flipped = rng.random(600) < rate
        y = (true + flipped * rng.integers(1, classes, 600)) % classes
        wrong = count_wrong(softmax(scores / 10, 1), scores, y, np.arange(600))
        covered.append(wrong.low <= flipped.sum() <= wrong.high)
        assert rate or wrong.answer != "noise"
        errors += [wrong.estimate / flipped.sum() - 1] if wrong.answer == "noise" else []
    assert np.mean(covered) > 0.9 and len(errors) > 15 and np.median(np.abs(errors)) < 0.15


def test_rows_that_err_together_widen_the_range():
    patient = np.arange(ROWS) // 10
    score = 8 * X[patient, 0]
    y = (score > 0) ^ (patient % 8 == 0)
    alone, grouped = (
        jn.audit(y, probabilities=expit(score / 4), group=group).attrs["wrong"]
        for group in (None, patient)
    )
    assert grouped["high"] - grouped["low"] > 2 * (alone["high"] - alone["low"])
