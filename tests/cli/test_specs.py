"""`--spec`, with files that are written by hand and with records."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import jaxnoise as jn
from tests.records import run, settings_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "größe": X.sum(1) > 0}).to_csv("my.csv", index=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hand_written_spec(encoding):
    text = 'models = "squared"\r\nrates = [0, 0.2]\r\nalpha = 2\r\nlabel = "größe"\r\n'
    Path("spec.toml").write_bytes(text.encode(encoding))
    run("sweep", "my.csv", "--spec", "spec.toml", "--repeats", 3, "--out", "o")
    expected = {"models": ["squared"], "rates": [0, 0.2], "alpha": [2], "label": "größe"}
    assert expected.items() <= settings_of("o").items()


def test_paths_work_from_another_directory(tmp_path, monkeypatch):
    options = {"label": "größe", "folds": 2, "repeats": 1}
    jn.compare(["my.csv", "wdbc"], models=DummyClassifier(), **options, out="o")
    assert settings_of("o")["data"] == [str(tmp_path / "my.csv"), "wdbc"]
    Path("spec.toml").write_text('data = "my.csv"\nlabel = "größe"\nrepeats = 1', "utf-8")
    monkeypatch.chdir(tmp_path.parent)
    models = "--models", "sklearn.dummy:DummyClassifier"
    printed = run("compare", "--spec", tmp_path / "o", *models).stdout
    assert printed.startswith("my: 60 rows") and "wdbc: 569 rows" in printed
    assert run("sweep", "--spec", tmp_path / "spec.toml", *models).stdout.startswith("my: 60 rows")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeets = 3", "Did you mean 'repeats'"),
        ("train-size = 3", "Did you mean 'train_size'"),
        ("folds = 3", "Unknown setting 'folds'"),
        ('repeats = "3"', "repeats must be a whole number, not '3'"),
        ("repeats = true", "repeats must be a whole number"),
        ('stratify = "no"', "stratify must be true or false"),
        ('rates = [0, "x"]', "rates must be a number or a list"),
        ("models = [1]", "models must be text or a list"),
        ('missing = "zero"', "missing must be 'drop' or 'impute'"),
        ("seed = 2024-01-01", "seed must be a whole number"),
        ('client = "somewhere"', "cannot set client.*--scheduler"),
        ('out = "there"', "cannot set out"),
        ('command = "compare"', "spec for 'compare'"),
        ("format = 4", "Upgrade"),
        ("seed = 1\n[settings]", r"seed belongs under \[settings\]"),
        ("seed = ", "not valid TOML"),
        ('models = ["mine:loss"]', "--models module:name"),
        ('noise = "./mine.py:flip"', "--noise module:name"),
    ],
)
def test_a_bad_spec_gets_one_clear_line(text, message):
    Path("spec.toml").write_text(text)
    (line,) = run("sweep", "--spec", "spec.toml", code=1).stderr.splitlines()
    assert re.search(message, line)


def test_a_missing_spec():
    assert "Cannot read" in run("sweep", "--spec", "absent.toml", code=1).stderr
