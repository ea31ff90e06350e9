"""What only a fresh process shows: the imports, and the compilation cache."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import platformdirs
import pytest

from jaxnoise.cli import app, cache

FOLDER = "JAX_COMPILATION_CACHE_DIR"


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
    result = jaxnoise(*arguments, PYTHONPROFILEIMPORTTIME="1", JAXNOISE_NO_CACHE="1")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == code
    assert "typer" in imported
    assert not imported & {"jax", "pandas", "numpy", "matplotlib", "scipy", "sklearn"}


def test_a_narrow_encoding_does_not_stop_the_output():
    result = jaxnoise("sweep", "--help", PYTHONIOENCODING="cp1252", JAXNOISE_NO_CACHE="1")
    assert (result.returncode, result.stderr) == (0, "")
    assert "--beta" in result.stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_a_second_process_compiles_nothing_and_a_damaged_cache_heals(tmp_path, monkeypatch):
    for name in (FOLDER, "JAXNOISE_NO_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    line = ["sweep", "square", "--models", "squared", "--rates", "0.1", "--repeats", "2"]
    first = jaxnoise(*line)
    assert (first.returncode, first.stderr) == (0, "")
    stored = set((tmp_path / "jaxnoise/compiled").iterdir())
    second = jaxnoise(*line, JAX_LOG_COMPILES="1")
    assert second.stdout == first.stdout
    assert "cache hit" in second.stderr.lower()
    assert set((tmp_path / "jaxnoise/compiled").iterdir()) == stored

    for file in stored:
        if file.name.endswith("-cache"):
            file.write_bytes(file.read_bytes()[:20])
    mending = jaxnoise(*line)
    assert (mending.stdout, mending.stderr) == (first.stdout, "")
    mended = jaxnoise(*line, JAX_LOG_COMPILES="1")
    assert mended.stderr.lower().count("cache hit") == second.stderr.lower().count("cache hit")


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A stand-in for the process's variables, so that JAX in other tests sees none of them."""
    variables = {}
    monkeypatch.setattr(cache, "os", SimpleNamespace(**vars(os) | {"environ": variables}))
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name: str(tmp_path / name))
    return variables


def test_the_cache_is_private_to_the_user(environment, tmp_path):
    cache.enable()
    assert Path(environment[FOLDER]) == tmp_path / "jaxnoise/compiled"
    assert Path(environment[FOLDER]).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("own", [{FOLDER: "elsewhere"}, {"JAXNOISE_NO_CACHE": "1"}])
def test_the_users_choice_stands(own, environment, tmp_path):
    environment.update(own)
    cache.enable()
    assert environment.get(FOLDER) == own.get(FOLDER)
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_made_is_left_out(environment, tmp_path):
    (tmp_path / "jaxnoise").write_text("a file in the way")
    cache.enable()
    assert environment == {}


def test_an_entry_that_lost_its_time_stops_no_later_write(environment, tmp_path):
    from jax._src.lru_cache import LRUCache

    environment[FOLDER] = str(tmp_path)
    entries = LRUCache(str(tmp_path), max_size=100)
    (tmp_path / "jit_f-0-cache").write_bytes(b"cut off")
    with contextlib.suppress(FileNotFoundError):  # JAX 0.10 raises here, and 0.12 copes
        entries.put("jit_g-0", b"code")
    cache.heal(cache.TROUBLE.match("Error writing persistent compilation cache entry for 'g': "))
    entries.put("jit_g-0", b"code")
    assert entries.get("jit_g-0") == b"code"
