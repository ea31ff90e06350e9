"""A run's record, as a user reads it and runs it again."""

import tomllib
from pathlib import Path

from typer.testing import CliRunner

from jaxnoise.cli import app


def settings_of(folder):
    return tomllib.loads(Path(folder, "run.toml").read_text("utf-8"))["settings"]


def run(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def replayed(command, spec, out):
    """The bytes of results.csv, after the command has run a record into `out`."""
    run(command, "--spec", spec, "--out", out)
    return Path(out, "results.csv").read_bytes()
