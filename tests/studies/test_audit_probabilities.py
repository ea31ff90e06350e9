import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app

ROWS, NAMES = 400, np.array(["ant", "bee", "cat"])
COLUMNS = [f"p_{name}" for name in NAMES]
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 3, ROWS)
P = softmax(4 * np.eye(3)[TRUE] + RNG.normal(size=(ROWS, 3)), 1)
FLIPPED = (TRUE == 2) & (RNG.random(ROWS) < 0.3)
LABELS = NAMES[TRUE * ~FLIPPED]


@pytest.fixture
def frame():
    texts = [f"=note\u202e[red] {row:04}\n" for row in range(ROWS)]
    return pd.DataFrame(P, columns=COLUMNS).assign(text=texts, kind=LABELS)


def test_any_models_probabilities_find_the_flips():
    table = jn.audit(LABELS, probabilities=P)
    attrs, top = table.attrs, table.head(table.attrs["suspects"])
    assert list(table) == ["row", "label", "doubt", "suggested"] and attrs["accounts"] == []
    assert FLIPPED[top["row"]].mean() > 0.95 and len(top) == pytest.approx(FLIPPED.sum(), abs=5)
    assert (table["suggested"] == NAMES[TRUE[table["row"]]]).mean() > 0.98
    counted = pd.crosstab(TRUE, LABELS, normalize="index")
    np.testing.assert_allclose(attrs["transition"], counted, atol=0.04)
    assert "read as 'ant', 'bee', 'cat'" in attrs["descriptions"][0]
    assert json.loads(json.dumps(attrs, allow_nan=False)) == attrs


def test_every_form_gives_the_same_doubt(frame):
    expected = jn.audit(LABELS, probabilities=P).sort_index()["doubt"]
    for data, label, given in [
        (frame, "kind", COLUMNS[::-1]),
        (frame.set_axis(["a", "b", "c", "text", "kind"], axis=1), "kind", ["a", "b", "c"]),
        (frame[["kind"]], "kind", pd.DataFrame(P[:, [1, 2, 0]], columns=NAMES[[1, 2, 0]])),
        (pd.DataFrame(P).assign(kind=LABELS), "kind", [0, 1, 2]),
        (frame.assign(gap=np.nan), "kind", P.tolist()),
        ((np.zeros((ROWS, 2, 2)), LABELS), None, pd.DataFrame(P)),
        ((list(frame["text"]), list(LABELS)), None, P),
    ]:
        table = jn.audit(data, label=label, probabilities=given)
        np.testing.assert_allclose(table.sort_index()["doubt"], expected)


def test_one_class_against_the_rest_takes_all_columns_or_its_own():
    ant = P[:, 0]
    forms = P, ant, np.column_stack([1 - ant, ant])
    tables = [jn.audit(LABELS, positive="ant", probabilities=form) for form in forms]
    two = np.where(LABELS == "ant", "ant", "other")
    tables += [
        jn.audit(two, positive="ant", probabilities=np.column_stack([ant, 1 - ant])),
        jn.audit(two, probabilities=pd.Series(ant, name="P(ant)")),
    ]
    for table in tables:
        np.testing.assert_allclose(table.sort_index()["doubt"], tables[0].sort_index()["doubt"])


def test_hard_predictions_give_rows_to_check_under_the_labels_index():
    labels = pd.Series(LABELS, [f"{row}.png" for row in range(ROWS)])
    table = jn.audit(labels, probabilities=np.eye(3)[TRUE])
    assert set(table.index[: table.attrs["suspects"]]) == set(labels.index[FLIPPED])


def test_a_named_set_takes_its_own_order():
    data = jn.datasets.load("iris")
    assert jn.audit("iris", probabilities=np.eye(3)[data.y])["doubt"].max() < 0.1


@pytest.mark.filterwarnings("ignore:Rows with a missing cell")
def test_rows_without_a_label_may_be_given_or_left_out(frame):
    frame.loc[[3, 7], ["kind", *COLUMNS]] = np.nan
    forms = COLUMNS, P, np.delete(P, [3, 7], 0)
    first, *others = (jn.audit(frame, label="kind", probabilities=form) for form in forms)
    assert first.attrs["dropped_rows"] == [3, 7]
    assert all(list(other["row"]) == list(first["row"]) for other in others)
    with pytest.raises(ValueError, match="400 rows, of which 398 are usable"):
        jn.audit(frame, label="kind", probabilities=P[1:])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (P[:, :2], "2 columns, but there are 3 classes.*'ant', 'bee', 'cat'"),
        (P.T, r"shape \(3, 400\)"),
        (P * 0.9, "does not sum to 1 in 400 rows"),
        (np.log(P), "outside 0 to 1"),
        (np.where(np.arange(ROWS)[:, None] == 5, np.nan, P), "missing in 1 row, first at row 5"),
        (P[:, [1, 0, 2]], "read as 'ant', 'bee', 'cat', but rows labelled"),
        (pd.DataFrame(P)[::-1], "another order"),
        (["p_ant", "p_bee", "p_dog"], "p_dog"),
        (["p_ant", "p_bee", "text"], "text"),
        (["p_ant", "p_bee", "kind"], "not the label's"),
        ({"a": 1}, "must be numbers"),
    ],
)
def test_bad_probabilities(frame, given, message):
    with pytest.raises(ValueError, match=message):
        jn.audit(frame, label="kind", probabilities=given)


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        (("not spam", "spam"), ["p_not_spam"]),
        (("non-toxic", "toxic"), ["p_non_toxic"]),
        (("hot dog", "pizza"), ["p_hot_dog", "p_pizza"]),
        (("very_low", "low"), ["P(very low)", "P(low)"]),
        ((-1, 1), ["p_-1"]),
        ((1, -1), ["p_1", "p_-1"]),
    ],
)
def test_a_columns_name_may_join_a_classs_words_in_any_way(classes, columns):
    first = np.arange(40) % 2 == 0
    P = pd.DataFrame(dict(zip(columns, (0.1 + 0.8 * first, 0.9 - 0.8 * first), strict=False)))
    table = jn.audit(np.where(first, *classes), probabilities=P)
    assert (table["suggested"] == table["label"]).all()


def test_named_columns_that_look_mixed_up_earn_a_warning():
    with pytest.warns(UserWarning, match="as named, but rows labelled"):
        jn.audit(LABELS, probabilities=pd.DataFrame(P, columns=NAMES[[1, 0, 2]]))


def test_accounts_need_the_audits_own_model():
    with pytest.raises(ValueError, match="omit `accounts`"):
        jn.audit(LABELS, probabilities=P, accounts="boundary-laplace")


def test_the_command_shows_texts_as_text(frame, tmp_path):
    file, out = tmp_path / "texts.csv", tmp_path / "out"
    frame.round(3).to_csv(file, index=False)
    command = ["audit", str(file), "--label", "kind", "--out", str(out), "--probabilities"]
    result = CliRunner().invoke(app, [*command, ",".join(COLUMNS)])
    assert result.exit_code == 0, result.output
    written = pd.read_csv(out / "results.csv")
    assert written["text"][0].startswith("'=note") and len(pd.read_csv(out / "accounts.csv")) == 0
    for text in (result.output, (out / "report.txt").read_text()):
        assert text.startswith("At least ") and "\u202e" not in text
        assert (
            f"ant    cat        {written['doubt'][0]:.3f}  =note [red] {written['row'][0]:04}"
            in text
        )
    frame.round(2).to_csv(file, index=False)
    refused = CliRunner().invoke(app, [*command, ",".join(COLUMNS)])
    assert refused.exit_code == 1 and "other probabilities" in refused.output
