import json
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from jaxnoise.cli import app

NOISE = ("--noise", "asy-in:p=0.12/0.23")


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def test_verdict_reports_case_2s_failure():
    result = run("verdict", "case-2", *NOISE)
    assert result.exit_code == 0
    assert "not robust (excess 0.03)" in result.stdout
    assert "Breaking rate: 0.0728" in result.stdout


def test_verdict_as_json():
    options = "--noise asy-in:p=0.1/0.2 --loss squared --no-intercept --json"
    record = json.loads(run("verdict", "example-2", *options.split()).stdout)
    assert (record["robust"], record["excess_max"], record["ties"]) == (False, -0.25, "wrong")
    assert len(record["witnesses"]["clean"]["tied_points"]) == 2
    assert record["breaking_rate"] == 0


@pytest.mark.slow
def test_verdict_reads_a_file_and_writes_an_excess_map(tmp_path):
    path = tmp_path / "and.csv"
    path.write_text("a,b,y,share\n1,1,1,1\n1,-1,-1,1\n-1,1,-1,1\n-1,-1,-1,1\n")
    result = run("verdict", path, "--weight", "share", "--noise", "asy-in:p=0.3", "--out", tmp_path)
    assert "Clean-trained: score a + b - 1" in result.stdout
    assert json.loads((tmp_path / "verdict.json").read_text())["excess_min"] == 0.25
    assert len(pd.read_csv(tmp_path / "excess-map.csv")) == 2500
    assert (tmp_path / "excess-map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "decided", "words"),
    [
        ("--loss wells:needle --no-intercept --limits 0,4", False, "Raise --effort"),
        ("--loss logistic --radius 0.5 --effort 2", True, "outside the verdict's range"),
        ("--ties right --no-intercept", True, "on or next to the boundary"),
    ],
)
def test_a_surface_that_beats_its_verdict_says_so(tmp_path, monkeypatch, options, decided, words):
    needle = "def needle(margin):\n    return (1 - margin) ** 2 - 1e3 * (abs(margin - 7) < 1e-9)\n"
    (tmp_path / "wells.py").write_text(needle)
    monkeypatch.syspath_prepend(tmp_path)
    flags = f"{options} --grid-size 5 --format svg".split()
    result = run("surface", "case-1", *NOISE, *flags, "--out", tmp_path)
    assert "lower risk than the verdict" in result.stdout and words in result.stdout
    assert "lower risk than the verdict" in (tmp_path / "surface.svg").read_text()
    assert (json.loads((tmp_path / "verdict.json").read_text())["robust"] is not None) == decided


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "zero-one"])
def test_an_additive_surface_says_its_units(tmp_path, loss):
    flags = f"--noise additive:sd=1 --loss {loss} --grid-size 5 --format svg".split()
    result = run("surface", "case-1", *flags, "--out", tmp_path)
    assert "own units" in result.stdout and "own units" in (tmp_path / "surface.svg").read_text()


@pytest.mark.slow
def test_surface_writes_figures_and_numbers(tmp_path):
    result = run(
        "surface", "case-2", *NOISE, "--grid-size", 11, "--format", "pdf,svg", "--out", tmp_path
    )
    assert result.exit_code == 0
    assert (tmp_path / "surface.pdf").read_bytes().startswith(b"%PDF")
    assert "not robust" in (tmp_path / "surface.svg").read_text()
    table = pd.read_csv(tmp_path / "surface.csv").set_index(["b1", "c"])
    assert table.loc[(4, -4)].tolist() == pytest.approx([0.03, 0.185384])
    assert np.load(tmp_path / "surface.npz")["noisy"].min() == pytest.approx(0.185384)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--format gif", "Unknown --format"),
        ("--grid-size 5000", "between 2 and 4001"),
        ("--limits 5,-5", "LOW,HIGH"),
        ("--limits a,b", "takes numbers"),
        ("--over b1,c --no-intercept", "no c to vary"),
        ("--rates 0.1,x", "takes numbers"),
        ("--rates ,", "from 1 to 51 rates"),
        ("--rates -0.1", "not negative"),
        ("--radius -1", "radius"),
        ("--loss hing", "Did you mean 'hinge'"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, words, message):
    result = run("surface", "case-2", *NOISE, "--out", tmp_path / "new", *words.split())
    assert result.exit_code == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "new").exists()


SURFACE = {"verdict.json", "surface.png", "surface.npz", "surface.csv"}


def draw(out, *words, population="case-2", noise="sy-de:p=0.1"):
    return run("surface", population, "--noise", noise, "--grid-size", 5, "--out", out, *words)


def judge(out, noise="sy-de:p=0.1"):
    return run("verdict", "case-2", "--noise", noise, "--no-breaking-rate", "--out", out)


def visible(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.slow
def test_files_stay_only_beside_answers_to_the_same_question(tmp_path):
    draw(tmp_path)
    assert draw(tmp_path, "--format", "svg").exit_code == judge(tmp_path).exit_code == 0
    assert visible(tmp_path) == SURFACE | {"surface.svg"}

    result = draw(tmp_path, "--grid-size", 502)  # too many values for a CSV
    assert "Removed an earlier result's surface.csv, surface.svg" in result.stdout
    assert visible(tmp_path) == SURFACE - {"surface.csv"}

    judge(tmp_path, "sy-de:p=0.2")
    assert visible(tmp_path) == {"verdict.json"}
    assert "No verdict" in draw(tmp_path, noise="additive:sd=0.5").stdout
    assert visible(tmp_path) == SURFACE - {"verdict.json"}


def test_a_file_that_the_user_changed_is_set_aside_when_it_is_replaced_or_outdated(tmp_path):
    draw(tmp_path)
    (tmp_path / "surface.csv").write_text("my notes")
    result = draw(tmp_path, population="case-1")
    assert result.exit_code == 0
    assert "surface.csv, which has changed since jaxnoise wrote it, is now" in result.stderr
    assert visible(tmp_path) == SURFACE | {"surface.kept.csv"}

    (tmp_path / "surface.csv").write_text("more notes")
    result = judge(tmp_path, "sy-de:p=0.2")
    assert "Removed an earlier result's surface.npz, surface.png\n" in result.stdout
    assert visible(tmp_path) == {"verdict.json", "surface.kept.csv", "surface.kept-2.csv"}
    assert (tmp_path / "surface.kept.csv").read_text() == "my notes"
    assert (tmp_path / "surface.kept-2.csv").read_text() == "more notes"


def test_a_population_is_not_moved_to_make_way_for_its_surface(tmp_path):
    points = "a,b,y,weight\n1,1,1,1\n1,-1,-1,1\n"
    (path := tmp_path / "surface.csv").write_text(points)
    assert "its own data" in draw(tmp_path, population=path).stderr
    assert visible(tmp_path) == {"surface.csv"} and path.read_text() == points


@pytest.mark.slow
def test_rates_give_a_path_of_minimisers_and_a_verdict_for_each(tmp_path):
    draw(tmp_path, noise=NOISE[1])
    flags = ["--rates=0.175,0.05", "--grid-size=41", "--no-shared-scale", "--format=html,svg"]
    result = run("surface", "case-2", *NOISE, *flags, "--out", tmp_path)
    assert "not robust (excess 0.03)" in result.stdout
    assert visible(tmp_path) == {
        *("surface.html", "surface.svg", "surface.npz", "surface.csv"),
        *("minimizers.csv", "verdicts.json"),
    }
    verdicts = json.loads((tmp_path / "verdicts.json").read_text())
    assert [(one["rate"], one["robust"]) for one in verdicts] == [(0.05, True), (0.175, False)]
    path = pd.read_csv(tmp_path / "minimizers.csv")
    assert path["clean"].tolist() == [0, 0.03]
    assert path["noisy"].tolist() == pytest.approx([one["noisy_optimum"] for one in verdicts])
    assert len(path.merge(pd.read_csv(tmp_path / "surface.csv"))) == 2
    assert np.load(tmp_path / "surface.npz")["noisy"].shape == (2, 41, 41)


def test_a_page_without_plotly_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    assert "jaxnoise[html]" in draw(tmp_path, "--format", "png,html").stderr
    assert draw(tmp_path, "--no-verdict").exit_code == 0
    assert visible(tmp_path) == SURFACE - {"verdict.json"}
