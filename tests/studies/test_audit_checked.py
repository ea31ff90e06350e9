"""An audit's sample, and what it makes of checked rows. Its tables have test_audit.py's shape."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app

ROWS = 1000
QUICK = {"label": "kind", "accounts": [], "repeats": 1}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 3))
# The labellers go by a wrong rule, so that the labels alone show nothing.
SCORE = 4 * (X[:, 0] + X[:, 1] - 0.5)
TRUE = np.where(X[:, 0] > 0, "ill", "well")
GIVEN = np.where(SCORE + RNG.logistic(size=ROWS) > 0, "ill", "well")
WRONG = GIVEN != TRUE
RANDOM = np.isin(np.arange(ROWS), RNG.permutation(ROWS)[:100])


@pytest.fixture
def frame():
    return pd.DataFrame(X, columns=list("abc")).assign(kind=GIVEN)


def with_truth(frame, checked):
    return frame.assign(truth=np.where(checked, TRUE, None))


@pytest.mark.slow
def test_checked_rows_count_what_the_labels_alone_cannot(frame):
    alone = jn.audit(frame, **QUICK)
    assert alone.attrs["wrong"] == {"estimate": None, "low": 0, "high": None}
    table = jn.audit(with_truth(frame, RANDOM), clean_label="truth", **QUICK)
    attrs, found = table.attrs, WRONG[RANDOM].sum()
    assert attrs["wrong"]["estimate"] == 10 * found
    assert attrs["wrong"]["low"] < WRONG.sum() < attrs["wrong"]["high"]
    accuracy = LogisticRegression().fit(X, GIVEN).score(X, TRUE)
    assert attrs["accuracy"]["low"] < accuracy < attrs["accuracy"]["high"] < 0.9
    assert len(attrs["flips"]) == 2
    for flip in attrs["flips"]:
        rows = (WRONG & (flip["label"] == GIVEN)).sum()
        assert flip["low"] <= rows <= flip["high"] and flip["suggested"] != flip["label"]
    assert json.loads(json.dumps(attrs, allow_nan=False)) == attrs
    assert "95% interval" in jn.plot.audit(table).axes[0].get_title()

    assert set(table["row"][:found]) == set(np.flatnonzero(WRONG & RANDOM))
    table, alone = table.sort_index(), alone.sort_index()
    assert (table["checked"] == RANDOM).all() and (table["suggested"] == TRUE)[RANDOM].all()
    ours, unaided = (
        average_precision_score(WRONG[~RANDOM], one["doubt"][~RANDOM]) for one in (table, alone)
    )
    assert ours > unaided + 0.3


@pytest.mark.slow
def test_every_form_of_the_answers_gives_the_same_count(frame):
    marked = with_truth(frame, RANDOM)
    expected = jn.audit(marked, clean_label="truth", **QUICK).attrs["wrong"]
    loaded = jn.datasets.load(marked, label="kind", clean_label="truth")
    P = pd.Series(expit(SCORE), name="p_ill")
    for data, options in [
        (marked, {"clean_label": "truth", "missing": "drop"}),
        (frame, {"clean_label": marked["truth"].str.upper()}),
        (loaded, {}),
        ((X, GIVEN), {"clean_label": marked["truth"].to_numpy(), "label": None}),
        (marked, {"clean_label": "truth", "probabilities": P}),
    ]:
        attrs = jn.audit(data, **QUICK | options).attrs
        assert attrs["wrong"] == expected
    assert attrs["accuracy"]["estimate"] == ((SCORE > 0) == (TRUE == "ill"))[RANDOM].mean()


@pytest.mark.slow
@pytest.mark.parametrize("chosen", ["most doubtful", "one class", "only corrections"])
def test_rows_that_are_not_random_give_no_interval(frame, chosen):
    checked = {
        "most doubtful": frame.index.isin(jn.audit(frame, **QUICK)["row"][:100]),
        "one class": RANDOM & (GIVEN == "ill"),
        "only corrections": RANDOM & WRONG,
    }[chosen]
    table = jn.audit(with_truth(frame, checked), clean_label="truth", **QUICK)
    assert table.attrs["wrong"] == {"estimate": None, "low": WRONG[checked].sum(), "high": None}
    assert set(table.attrs["accuracy"].values()) == {None}
    assert "do not look drawn at random" in table.attrs["conclusion"]
    assert (table.sort_index()["suggested"] == TRUE)[checked].all()


@pytest.mark.slow
def test_on_a_bent_boundary_the_ranking_stays_good_and_its_top_is_not_random():
    true = X[:, 0] * X[:, 1] > 0
    flipped = np.random.default_rng(1).random(ROWS) < 0.08
    data, options = (X, true ^ flipped), QUICK | {"label": None}
    table = jn.audit(data, clean_label=np.where(RANDOM, true, None), **options).sort_index()
    assert average_precision_score(flipped[~RANDOM], table["doubt"][~RANDOM]) > 0.8
    top = np.isin(np.arange(ROWS), jn.audit(data, **options)["row"][:120])
    attrs = jn.audit(data, clean_label=np.where(top, true, None), **options).attrs
    assert attrs["wrong"]["high"] is None


@pytest.mark.slow
def test_the_audit_and_the_fit_judge_a_sample_alike_on_a_bent_boundary():
    true = X[:, 0] * X[:, 1] > 0
    data = X, true ^ (np.random.default_rng(1).random(ROWS) < 0.08)
    options = QUICK | {"label": None}
    top = np.isin(np.arange(ROWS), jn.audit(data, **options)["row"][:120])
    for checked in (RANDOM, top):
        truth = np.where(checked, true, None)
        audited = jn.audit(data, clean_label=truth, **options).attrs["checked"]["is_random"]
        model = jn.fit_table(data, clean_label=truth, model="logistic", alpha=1)
        assert audited == ("checked" in model.record["held_out"]) == (checked is RANDOM)


def test_with_every_row_checked_the_count_is_exact(frame):
    wrong = jn.audit(frame.assign(truth=TRUE), clean_label="truth", **QUICK).attrs["wrong"]
    assert set(wrong.values()) == {WRONG.sum()}


def test_samples_are_random_nested_and_as_precise_as_promised():
    P = pd.Series(expit(SCORE), name="p_ill")
    small, large, other = (
        jn.audit(GIVEN, probabilities=P, sample=size, seed=seed)
        for size, seed in ((100, 0), (200, 0), (100, 1))
    )
    assert small["to_check"].dtype == bool and small["to_check"].sum() == 100
    assert 35 < small["to_check"][:500].sum() < 65
    small_rows, large_rows, other_rows = (
        set(t["row"][t["to_check"]]) for t in (small, large, other)
    )
    assert small_rows < large_rows and len(small_rows & other_rows) < 25
    half_wrong = np.where(RANDOM.cumsum() % 2, GIVEN, np.where(GIVEN == "ill", "well", "ill"))
    answers = np.where(RANDOM, half_wrong, None)
    worst = jn.audit(GIVEN, probabilities=P, clean_label=answers).attrs["wrong"]
    assert worst["estimate"] == 500
    assert small.attrs["sample"]["margin"] == pytest.approx((worst["high"] - 500) / ROWS, abs=0.002)
    assert "to within 91 labels" in small.attrs["conclusion"]


def fill_in(path, rows=None):
    sheet = pd.read_csv(path, dtype=str)
    sheet["clean_label"] = pd.Series(TRUE[sheet["row"].astype(int)][:rows])
    sheet.sort_values("a").to_csv(path, sep=";", index=False)
    return sheet


@pytest.mark.slow
@pytest.mark.parametrize("folder", [None, "out"])
def test_the_path_from_the_command_line(frame, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    notes = [f"=SUM({row}) é" for row in range(ROWS)]
    frame.assign(row=notes, id=[f"{row:05}" for row in range(ROWS)]).to_csv("my.csv", index=False)
    line = "audit my.csv --label kind --drop row,id --accounts none --repeats 1"

    def run(flags, out=folder):
        words = f"{line} {flags} {f'--out {out}' if out else ''}".split()
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return " ".join(result.output.split())

    sheet = Path(folder or ".", "to-check.csv")
    assert f"--clean-label {sheet}" in run("--sample 100")
    assert sheet.read_bytes().startswith(b"\xef\xbb\xbfrow,label,clean_label,a,b,c,row_input,id\n")
    filled = fill_in(sheet, 80)
    rows = filled["row"].astype(int)
    assert list(filled["row_input"]) == [f"'{notes[row]}" for row in rows]
    assert list(filled["id"]) == [f"{row:05}" for row in rows]

    answered = sheet.read_bytes()
    printed = run(f"--clean-label {sheet}")
    assert f"wrong in {WRONG[rows[:80]].sum()} of the 80 checked rows" in printed
    assert "95% interval" in printed and sheet.read_bytes() == answered

    run(f"--clean-label {sheet} --sample 150", out="more")
    larger = pd.read_csv("more/to-check.csv")
    assert list(larger["clean_label"][:80]) == list(TRUE[rows[:80]])
    assert larger["clean_label"][80:].isna().all()
    run("--sample 100")
    assert sheet.with_name("to-check.kept.csv").read_bytes() == answered


def test_a_frames_sheet_shows_its_index_and_reads_back(frame, tmp_path):
    frame.index = pd.Index([f"P{row}" for row in range(ROWS)], name="patient")
    table = jn.audit(frame.assign(to_check=0), sample=60, out=tmp_path, **QUICK)
    assert list(table)[-3:] == ["to_check_input", "suggested", "to_check"]
    assert set(fill_in(tmp_path / "to-check.csv")["patient"]) == set(table.index[table["to_check"]])
    again = jn.audit(frame, clean_label=tmp_path / "to-check.csv", out=tmp_path, **QUICK)
    assert set(again.index[again["checked"]]) == set(table.index[table["to_check"]])
