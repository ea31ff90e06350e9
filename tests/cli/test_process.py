"""What only a fresh process shows: its imports, and the encoding of its output."""

import os
import subprocess
import sys

import pytest

from jaxnoise.cli import app


def jaxnoise(*arguments, **environment):
    command = [sys.executable, "-m", "jaxnoise", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--help"], 0),
        *(([command.callback.__name__, "--help"], 0) for command in app.registered_commands),
        (["sweep", "--rates", "0,x"], 1),
    ],
)
def test_help_and_cheap_errors_import_nothing_heavy(arguments, code):
    result = jaxnoise(*arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == code
    assert "typer" in imported
    assert not imported & {"jax", "pandas", "numpy", "matplotlib", "scipy", "sklearn"}


def test_a_narrow_encoding_does_not_stop_the_output():
    result = jaxnoise("sweep", "--help", PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stderr) == (0, "")
    assert "--beta" in result.stdout
