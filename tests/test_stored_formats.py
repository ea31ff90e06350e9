"""Folders that a release wrote open in every later one. Never write these fixtures again."""

import shutil
import tomllib
import warnings
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from jaxnoise.runs.spec import read_spec

FIXTURES = Path(__file__).parent / "fixtures"
FOLDERS = sorted(record.parent for record in FIXTURES.glob("format-[12]/*/run.toml"))
each_folder = pytest.mark.parametrize(
    "stored", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def assert_same(table, stored, rtol):
    expected = pd.read_csv(stored / "results.csv", dtype={"positive": str})
    expected = expected.drop(columns="steps", errors="ignore")
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=rtol)


def contents(folder):
    """Every file but the hidden ones."""
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def command(line, out):
    return CliRunner().invoke(app, [*line.split(), "--out", str(out)], catch_exceptions=False)


def test_each_kind_of_run_is_kept():
    assert {folder.name for folder in FOLDERS} == {"sweep", "compare", "forecast"}


@each_folder
def test_a_finished_folder_opens_with_no_fitting(stored, tmp_path, fitted):
    out = shutil.copytree(stored, tmp_path / "run")
    (out / "results.csv").unlink()
    release = tomllib.loads((out / "run.toml").read_text())["versions"]["jaxnoise"]
    with pytest.warns(UserWarning, match=f"was made by jaxnoise {release}"):
        table = getattr(jn, stored.name)(**read_spec(out / "run.toml", stored.name), out=out)
    assert_same(table, stored, 1e-12)
    assert contents(out) == contents(stored) and fitted() == 0


@each_folder
def test_an_old_run_does_not_grow_by_new_rows(stored, tmp_path):
    out = shutil.copytree(stored, tmp_path / "run")
    settings = read_spec(out / "run.toml", stored.name) | {"repeats": 9}
    with pytest.raises(
        ValueError, match=r"cannot grow.*jaxnoise 0\.[12]\.0 made it.*`overwrite=True`"
    ):
        getattr(jn, stored.name)(**settings, out=out)
    assert contents(out) == contents(stored)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["format-1", "format-2"])
@pytest.mark.parametrize("edited", [None, "results.csv", "run.toml"])
def test_overwrite_computes_an_old_run_again_and_keeps_its_edits(tmp_path, version, edited):
    out = shutil.copytree(FIXTURES / version / "sweep", tmp_path / "run")
    kept = {}
    if edited:
        with (out / edited).open("a") as file:
            file.write("# my note")
        kept[edited.replace(".", ".kept.")] = (out / edited).read_bytes()
    with warnings.catch_warnings(record=True, action="always") as said:
        jn.sweep(**read_spec(out, "sweep"), out=out, overwrite=True)
    assert len([one for one in said if "Set aside" in str(one.message)]) == len(kept)
    now = contents(out)
    assert now.keys() == {"run.toml", "results.csv", "results.npz", "cells.npz", *kept}
    assert kept.items() <= now.items() and b"format = 3" in now["run.toml"]


@pytest.mark.slow
@pytest.mark.parametrize("overwrite", [False, True])
def test_old_reports_go_only_on_request_and_with_a_checksum(tmp_path, overwrite):
    stored = FIXTURES / "format-2" / "with-reports" / "sweep"
    out, old = shutil.copytree(stored, tmp_path / "run"), contents(stored)
    (out / "report.txt").write_text("mine")
    (out / "wins.csv").write_text("edited")
    result = command(f"sweep --spec {out}" + " --overwrite" * overwrite, out)
    assert result.exit_code == 0 and ("was made by jaxnoise 0.2.0" in result.stderr) != overwrite
    now = contents(out)
    assert (now["report.txt"], now["wins.kept.csv"]) == (b"mine", b"edited")
    # Release 0.2 kept no checksum of these, so they may hold edits.
    assert {old["summary.csv"], old["figure.pdf"]} <= set(now.values())
    assert "contrasts.csv" not in now and ("contrasts.kept.csv" in now) != overwrite
    if not overwrite:
        assert {old[name] for name in old.keys() - {"wins.csv"}} <= set(now.values())
    assert [file.name for file in out.glob(".jaxnoise*")] == [".jaxnoise-ledger"]
    assert "Set aside" not in command(f"sweep --spec {out}", out).stderr


def test_an_old_unfinished_run_is_not_continued(tmp_path):
    stored = FIXTURES / "format-2" / "unfinished" / "sweep"
    out, settings = shutil.copytree(stored, tmp_path / "run"), read_spec(stored, "sweep")
    with pytest.raises(ValueError, match=r"cannot be continued.*jaxnoise 0\.2\.0 made it"):
        jn.sweep(**settings, out=out)
    assert contents(out) == contents(stored)
    pd.testing.assert_frame_equal(
        jn.sweep(**settings, out=out, overwrite=True), jn.sweep(**settings)
    )
    assert contents(out).keys() == {"run.toml", "results.csv", "results.npz", "cells.npz"}


@pytest.mark.filterwarnings("ignore:.*was made by jaxnoise")
def test_results_that_an_old_release_was_moving_into_place_arrive(tmp_path):
    stored, ready = FIXTURES / "format-2" / "sweep", tmp_path / ".jaxnoise-ready"
    shutil.copytree(stored, ready / "new")
    (ready / "gone").mkdir()
    assert_same(jn.sweep(**read_spec(stored, "sweep"), out=tmp_path), stored, 1e-12)
    assert contents(tmp_path) == contents(stored)


@pytest.mark.slow
@each_folder
def test_its_record_gives_the_same_results_again(stored, tmp_path):
    line = [stored.name, "--spec", str(stored / "run.toml"), "--out", str(tmp_path)]
    assert CliRunner().invoke(app, line).exit_code == 0
    assert_same(pd.read_csv(tmp_path / "results.csv"), stored, 1e-4)


@pytest.mark.parametrize("version", ["format-1", "format-2"])
def test_an_audits_folder_is_known_for_its_own(tmp_path, version):
    stored = FIXTURES / version / "audit"
    out = shutil.copytree(stored, tmp_path / "audit")
    options = {"label": "y", "accounts": "none", "folds": 2, "repeats": 1, "out": out}
    with pytest.raises(
        ValueError, match=r"holds an audit with other seed\. jaxnoise 0\.[12] made it"
    ):
        jn.audit(out / "labels.csv", seed=1, **options)
    with pytest.warns(UserWarning, match=f"audit.json, which dates from jaxnoise 0.{version[-1]}"):
        jn.audit(out / "labels.csv", **options)
    assert set(contents(stored).values()) <= set(contents(out).values())
    again, expected = (pd.read_csv(folder / "accounts.csv") for folder in (out, stored))
    pd.testing.assert_frame_equal(again, expected, atol=1e-4)


@pytest.mark.parametrize(("rate", "surface_stays"), [(0.1, True), (0.2, False)])
def test_a_verdicts_folder_is_known_for_its_own(tmp_path, rate, surface_stays):
    out = shutil.copytree(FIXTURES / "format-1" / "verdict", tmp_path / "verdict")
    old = contents(out)
    assert command(f"verdict case-2 --noise sy-de:p={rate} --no-breaking-rate", out).exit_code == 0
    assert len(list(out.glob("surface.???"))) == 3 * surface_stays
    assert set(old.values()) <= set(contents(out).values())
    assert command("verdict case-2 --noise sy-de:p=0.3 --no-breaking-rate", out).exit_code == 0
    assert set(old.values()) <= set(contents(out).values())


def test_an_old_record_keeps_the_defaults_of_its_release(tmp_path):
    """The table has gaps, a repeated id, zero-padded codes and a cell of 999."""
    stored = FIXTURES / "format-2" / "old-defaults" / "sweep"
    visits = pd.read_csv(stored.parent / "visits.csv", dtype={"zip": str})
    out, settings = shutil.copytree(stored, tmp_path / "run"), read_spec(stored, "sweep", ["data"])
    assert_same(jn.sweep(visits, **settings), stored, 1e-6)
    with pytest.warns(UserWarning, match="was made by jaxnoise 0.2.0"):
        assert_same(jn.sweep(visits, **settings, out=out), stored, 1e-12)
    with pytest.raises(ValueError, match="group was False and is now unset"):
        jn.sweep(visits, **settings | {"group": None}, out=out)


def test_an_old_record_keeps_the_experts_columns_of_cardiotocography(tmp_path):
    record = (FIXTURES / "format-2" / "sweep" / "run.toml").read_text()
    (tmp_path / "run.toml").write_text(record.replace("wdbc", "cardiotocography"))
    assert read_spec(tmp_path, "sweep")["data"] == "cardiotocography-paper"


def test_a_saved_model_is_not_replaced_on_a_word(tmp_path):
    model = jn.load_model(FIXTURES / "format-3" / "linear")
    model.save(tmp_path)
    with pytest.raises(ValueError, match="`overwrite` must be True or False"):
        jn.load_model(FIXTURES / "format-3" / "kernel").save(tmp_path, overwrite="no")
    assert jn.load_model(tmp_path).record == model.record


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*is of an earlier release")
@pytest.mark.parametrize("name", ["some-columns", "network"])
def test_an_old_record_is_translated_where_a_meaning_has_changed(name, tmp_path):
    stored = FIXTURES / "format-2" / name / "sweep"
    settings, expected = read_spec(stored, "sweep"), pd.read_csv(stored / "results.csv")
    same = ["model", "alpha", "accuracy", "objective"]
    pd.testing.assert_frame_equal(jn.sweep(**settings)[same], expected[same], rtol=1e-3)
    with pytest.warns(UserWarning, match="was made by jaxnoise 0.2"):
        assert_same(
            jn.sweep(**settings, out=shutil.copytree(stored, tmp_path / "o")), stored, 1e-12
        )


@pytest.mark.parametrize(
    ("models", "more", "named"),
    [
        ('"rbf"', 'noise = ["instance"]', "rbf now.*instance noise now"),
        ('"squared"', 'noise = ["uniform", "asy-in:p=0.2/0"]', "rate of asy-in.*touches.$"),
        ('"flip-logistic", "forward-logistic"', "tune = true", "flip-logistic is now tuned"),
    ],
)
def test_what_cannot_be_translated_is_named(models, more, named, tmp_path):
    record = f"format = 2\n[settings]\nrates = [0.1]\nmodels = [{models}]\n{more}"
    (tmp_path / "run.toml").write_text(record)
    with pytest.warns(UserWarning, match=f"results will differ.*{named}"):
        settings = read_spec(tmp_path, "sweep")
    assert settings["rates"] == [0.1] and "tune_by" not in settings
