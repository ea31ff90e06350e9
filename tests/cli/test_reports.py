"""What `--baseline`, several data sets and two parameters add to a study's folder."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app

BAYES = "sklearn.naive_bayes:GaussianNB"
ONE = f"sweep a.csv --label y --models squared,{BAYES} --rates 0,0.2 --repeats 3 --out o"
TWO = ONE.replace("a.csv", "a.csv b.csv") + " --alpha 1,8"
RUN = {"results.csv", "results.npz", "cells.npz", "run.toml"}
PLAIN = RUN | {"summary.csv", "figure.png", "figure.pdf", "table.tex"}
PAIRED = {"contrasts.csv", "contrasts.png", "contrasts.pdf", "wins.csv"}


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def held():
    return {path.name for path in Path("o").glob("[!.]*")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name in "ab":
        frame = pd.DataFrame(rng.normal(size=(60, 2)).round(3), columns=["u", "v"])
        frame.assign(y=frame.u + rng.normal(0, 0.4, 60) > 0).to_csv(f"{name}.csv", index=False)


@pytest.mark.slow
def test_the_files_are_what_the_functions_make_of_results_csv():
    printed = run(f"{TWO} --baseline squared").stdout
    drawn = {f"{name}.{kind}" for name in ("ranking", "phase") for kind in ("png", "pdf")}
    assert held() == PLAIN | PAIRED | drawn | {"ranking.csv", "ranking-overall.csv"}
    table = pd.read_csv("o/results.csv")
    contrasts = jn.contrast(table, baseline="squared")
    made = {"contrasts": contrasts, "wins": jn.win_tie_loss(table), "ranking": jn.ranking(table)}
    made["ranking-overall"] = jn.ranking(table, overall=True)
    for name, expected in made.items():
        pd.testing.assert_frame_equal(pd.read_csv(f"o/{name}.csv"), expected, check_dtype=False)
    assert Path("o/table.tex").read_text("utf-8") == jn.latex_table(table, baseline="squared")
    assert contrasts.corrected_p.notna().all() and "Nadeau and Bengio" in printed
    assert all(f"{difference:.4f} ±" in printed for difference in contrasts.difference)

    run(f"{ONE} --overwrite")
    assert held() == PLAIN


@pytest.mark.slow
def test_another_baseline_fits_nothing_and_leaves_nothing_stale(monkeypatch):
    fits, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    run(f"{ONE} --baseline squared")
    assert len(fits) == 6
    run(f"{ONE} --baseline {BAYES}")
    assert set(pd.read_csv("o/contrasts.csv").baseline) == {"GaussianNB"}
    run(ONE)
    assert held() == PLAIN and "GaussianNB by" not in Path("o/table.tex").read_text("utf-8")
    assert len(fits) == 6


def test_the_library_keeps_the_reports_until_it_changes_the_results():
    run("sweep a.csv --label y --models squared,squared --repeats 3 --baseline squared --out o")
    options = {"label": "y", "models": ["squared", "squared"], "out": "o"}
    jn.sweep("a.csv", repeats=3, **options)
    assert held() == PLAIN | PAIRED
    jn.sweep("a.csv", repeats=4, **options)
    assert held() == RUN


@pytest.mark.slow
@pytest.mark.parametrize("again", ["", "--repeats 4", "--seed 1 --overwrite"])
def test_no_file_that_the_user_wrote_or_edited_is_lost(again):
    Path("o/contrasts.png").mkdir(parents=True)
    foreign = ["ranking.csv", "report.txt", "accounts.csv", "contrasts.png/notes.txt", "wins.csv"]
    for name in foreign:
        Path("o", name).write_text("mine")
    run(f"{ONE} --baseline squared")
    edited = ["table.tex", "summary.csv", "figure.png", "figure.pdf", "results.csv"]
    for name in edited:
        Path("o", name).write_text("edited")
    result = run(f"{ONE} --baseline GaussianNB {again}")

    untouched, renamed = foreign[:3], ["contrasts.kept.png/notes.txt", "wins.kept.csv"]
    assert {Path("o", name).read_text() for name in untouched + renamed} == {"mine"}
    if not again:  # the results are the same, so nothing needs that name
        assert Path("o", edited.pop()).read_text() == "edited"
    for name in edited:
        kept = name.replace(".", ".kept.")
        assert Path("o", kept).read_text() == "edited"
        assert Path("o", name).read_bytes() != b"edited"
        assert kept in result.stderr and name in result.stdout
    assert set(pd.read_csv("o/contrasts.csv").baseline) == {"GaussianNB"}


@pytest.mark.slow
def test_an_audit_that_replaces_a_sweep_removes_its_reports():
    run(f"{ONE} --baseline squared")
    run("audit a.csv --label y --accounts none --repeats 1 --out o --overwrite")
    assert not held() & {"table.tex", *PAIRED}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{ONE} --baseline sqared", "Did you mean 'squared'"),
        (f"{ONE} --models gce,squared --model-grid q=0.3/1 --baseline gce", "gce:q=0.3; gce:q=1"),
        (f"{ONE} --models gce,squared --model-grid q=0.3/1 --tune --baseline gce:q=1", "Unknown"),
        (f"{ONE} --models squared --baseline squared", "another model"),
        ("compare a.csv --label y --out o --baseline squared", "Choices: logistic, hinge"),
    ],
)
def test_a_wrong_baseline_is_refused_before_any_fit(line, words):
    assert words in run(line, 1).stderr and not Path("o").exists()


def test_a_baseline_without_the_metric_does_not_cost_the_results():
    models = "--models sklearn.linear_model:RidgeClassifier,sklearn.dummy:DummyClassifier"
    result = run(f"{ONE} {models} --metrics log_loss --baseline RidgeClassifier", 1)
    assert "has no log_loss" in result.stderr and held() >= RUN


@pytest.mark.slow
def test_columns_that_cannot_be_ranked_do_not_cost_the_results():
    each = "--noise additive:sd=1 --noise-grid features=each"
    line = f"sweep a.csv --label y {each} --models hinge --metrics log_loss --repeats 2 --out o"
    assert "No column-costs.csv" in run(line).output
    assert "results.csv" in held()
