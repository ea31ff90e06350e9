import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")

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
