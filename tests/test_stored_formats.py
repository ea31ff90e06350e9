"""Folders that a release wrote open in every later one. Never write these fixtures again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from jaxnoise.runs import runner
from jaxnoise.runs.spec import read_spec

FIXTURES = Path(__file__).parent / "fixtures"
FOLDERS = sorted(record.parent for record in FIXTURES.glob("format-*/*/run.toml"))
each_folder = pytest.mark.parametrize(
    "stored", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}"
)


def assert_same(table, stored, rtol):
    expected = pd.read_csv(stored / "results.csv").drop(columns="steps", errors="ignore")
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=rtol)


def test_each_kind_of_run_is_kept():
    assert {folder.name for folder in FOLDERS} == {"sweep", "compare", "forecast"}


@each_folder
def test_a_finished_folder_opens_with_no_fitting(stored, tmp_path, monkeypatch):
    out = shutil.copytree(stored, tmp_path / "run")
    (out / "results.csv").unlink()
    monkeypatch.setattr(runner, "_complete", None)
    table = getattr(jn, stored.name)(**read_spec(out / "run.toml", stored.name), out=out)
    assert_same(table, stored, 1e-12)
    assert (out / "results.csv").read_bytes() == (stored / "results.csv").read_bytes()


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
    with pytest.raises(ValueError, match=r"holds an audit with other seed\."):
        jn.audit(out / "labels.csv", seed=1, **options)
    jn.audit(out / "labels.csv", **options)
    again, expected = (pd.read_csv(folder / "accounts.csv") for folder in (out, stored))
    pd.testing.assert_frame_equal(again, expected, atol=1e-4)


@pytest.mark.parametrize(("rate", "surface_stays"), [(0.1, True), (0.2, False)])
def test_a_verdicts_folder_is_known_for_its_own(tmp_path, rate, surface_stays):
    out = shutil.copytree(FIXTURES / "format-1" / "verdict", tmp_path / "verdict")
    line = f"verdict case-2 --noise sy-de:p={rate} --no-breaking-rate --out"
    result = CliRunner().invoke(app, [*line.split(), str(out)])
    assert (result.exit_code, result.stderr) == (0, "")
    assert len(list(out.glob("surface.*"))) == 3 * surface_stays
