import gc
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")

# Nearly all of the tests' time is compiling. Workers and subprocesses inherit one folder of
# compiled code, which is not the user's own. Set the variable to keep a folder between runs.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    COMPILED = tempfile.TemporaryDirectory(prefix="jaxnoise-tests-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = COMPILED.name
os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "0")  # JAX's own would store it all twice

# What a test compiles for itself runs about once, and these more than halve the time to compile it.
# The package's programs have options of their own. An XLA that lacks the flag would abort.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

# JAX's caches fill a worker with objects, so that each full collection takes a second or two.
gc.set_threshold(20_000)

DATA = Path(
    os.environ.get("JAXNOISE_DATA") or Path(__file__).parents[1] / "../shared/data"
).resolve()


@pytest.fixture
def data_dir(monkeypatch):
    """The folder of public data, also set as JAXNOISE_DATA. Skips the test where it is absent."""
    if not (DATA / "uci").is_dir():
        pytest.skip("needs the public data sets: set JAXNOISE_DATA to a folder that holds them")
    monkeypatch.setenv("JAXNOISE_DATA", str(DATA))
    return DATA


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64(True):
        yield


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    """A new, empty data folder, from which this process has read no named set."""
    (tmp_path / "no-data").mkdir()
    monkeypatch.setenv("JAXNOISE_DATA", str(tmp_path / "no-data"))


@pytest.fixture
def no_figures(monkeypatch):
    """Rendering is the slowest part of a small run, so each figure's file gets random bytes."""
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda _, path, **__: path.write_bytes(os.urandom(8))
    )


@pytest.fixture
def fitted(monkeypatch):
    """Gives the count of the rows that this process has computed since it was last asked."""
    from jaxnoise.runs import threads

    counts, run_chunk = [], threads.run_chunk

    def counting(plan, task):
        part = run_chunk(plan, task)
        counts.append(len(part["repeat"]))
        return part

    monkeypatch.setattr(threads, "run_chunk", counting)
    return lambda: sum(counts.pop() for _ in range(len(counts)))
