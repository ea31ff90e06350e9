"""Compiled code on disk, as real processes meet it."""

import gc
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import pytest

import jaxnoise as jn
from jaxnoise.core import compiling

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")

# These processes compile as a user's do, without what conftest.py sets.
MAX_BYTES = 512 * 2**20  # as docs/performance.md states it
UNSET = (
    "JAXNOISE_NO_CACHE",
    "JAX_COMPILATION_CACHE_DIR",
    "JAX_ENABLE_COMPILATION_CACHE",
    "JAX_DISABLE_MOST_OPTIMIZATIONS",
    "XLA_FLAGS",
)
PRELUDE = """
import json, jax, jax.numpy as jnp, numpy as np
import jaxnoise as jn
from jaxnoise.core.compiling import compiled

compilations = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, **about: "backend_compile" in event and compilations.append(event)
)
configuration = dict(jax.config.values)
rows = np.random.default_rng(0).normal(size=(120, 30))
labels = np.where(rows[:, 0] + rows[:, 1] + rows[:, 2] > 0.3, 1, -1)
"""
REPORT = """
assert dict(jax.config.values) == configuration
print(json.dumps({"value": np.asarray(value).tolist(), "compiled": compilations}))
"""
# Thirty columns are solved by LAPACK, which a stored program must be able to find.
SWEEP = """
table = jn.sweep((rows, labels), noise="uniform", rates=0.1, models="logistic", repeats=2)
value = table["auc"]
"""
OURS = """
from jaxnoise.core.design import dot
value = compiled(dot)(np.full(3, 0.1), np.ones(3))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a script in a new process, whose cache is `run.folder`."""

    def run(script, first="", **variables):
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache")} | variables
        command = [
            sys.executable,
            "-c",
            textwrap.dedent(first) + PRELUDE + textwrap.dedent(script) + REPORT,
        ]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return json.loads(done.stdout)

    run.folder = tmp_path / "cache/jaxnoise/compiled"
    return run


@pytest.mark.slow
def test_a_later_process_compiles_nothing_and_gets_the_same_results(run):
    first, later = run(SWEEP), run(SWEEP)
    assert first["compiled"]
    assert later == {"value": first["value"], "compiled": []}
    assert run.folder.stat().st_mode & 0o077 == 0


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["emptied", "cut short", "one bit"])
def test_a_damaged_entry_is_compiled_and_stored_again(run, damage):
    first = run(OURS)
    (entry,) = run.folder.iterdir()
    stored = bytearray(entry.read_bytes())
    stored[len(stored) // 2] ^= damage == "one bit"
    entry.write_bytes({"emptied": b"", "cut short": stored[:-9]}.get(damage, stored))
    assert run(OURS) == first
    assert run(OURS) == first | {"compiled": []}


@pytest.mark.slow
def test_an_edit_to_the_package_is_never_answered_with_the_old_code(run, tmp_path):
    copy = shutil.copytree(Path(jn.__file__).parent, tmp_path / "jaxnoise")
    module = copy / "edited.py"
    script = "from jaxnoise.edited import f; value = compiled(f)(np.float32(1))"
    module.write_text("def f(x):\n    return 2 * x\n")
    assert run(script)["value"] == 2
    module.write_text("def f(x):\n    return 30 * x\n")
    assert run(script)["value"] == 30

    # A process that runs one version while the disk holds the next must store nothing.
    editing = f"""
        from jaxnoise.edited import f
        open({str(module)!r}, "w").write("def f(x):\\n    return 400 * x\\n")
        value = compiled(f)(np.int32(1))
    """
    assert run(editing)["value"] == 30
    assert run(script.replace("float32", "int32"))["value"] == 400

    # Nor may one that was edited before it first imported the cache's own modules.
    first = f"""
        from jaxnoise.edited import f
        open({str(module)!r}, "w").write("def f(x):\\n    return 5000 * x\\n")
    """
    assert run("value = compiled(f)(np.int16(1))", first=first)["value"] == 400
    assert run(script.replace("float32", "int16"))["value"] == 5000


@pytest.mark.slow
@pytest.mark.parametrize(
    "held", ["SCALE = {}", "SCALE = np.full(3000, {}.0)[:1]", "SCALE = jnp.float32({})"]
)
def test_an_edit_to_a_users_loss_is_never_answered_with_the_old_code(run, held):
    script = """
        {}
        def loss(margin):
            return jnp.square(margin - jnp.sum(SCALE))
        value = jn.fit(jn.models.from_margin(loss), rows[:, :2], labels, alpha=0.0).coef[0]
    """
    one, two = (run(script.format(held.format(scale)))["value"] for scale in (1, 2))
    assert two == pytest.approx(2 * one, rel=1e-4)


@pytest.mark.slow
def test_large_arrays_that_a_function_holds_are_part_of_its_key(run):
    script = """
        held = np.zeros(100_000, np.float32)
        held[54_321] = {}
        value = compiled(lambda x: jnp.sum(x * held))(np.float32(1))
    """
    assert [run(script.format(entry))["value"] for entry in (1, 2, 1)] == [1, 2, 1]


@pytest.mark.slow
def test_each_precision_has_its_own_entry(run):
    single, double = run(OURS)["value"], run(OURS, JAX_ENABLE_X64="1")["value"]
    assert single != double == pytest.approx(single, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(run, mode):
    first = run(OURS)
    run.folder.chmod(mode)
    stored = set(run.folder.iterdir())
    assert run(OURS) == first
    run(OURS.replace("3", "4"))
    assert set(run.folder.iterdir()) == stored


@pytest.mark.slow
def test_the_cache_can_be_turned_off(run):
    first = run(OURS, JAXNOISE_NO_CACHE="1")
    assert not run.folder.exists()
    run(OURS)
    assert run(OURS, JAXNOISE_NO_CACHE="1") == first


@pytest.mark.slow
def test_a_cache_that_cannot_be_made_is_left_out(run, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert run(OURS)["value"] == pytest.approx(0.3)


@pytest.mark.slow
def test_the_folder_chosen_for_jax_is_used_and_its_own_entries_do_no_harm(run, tmp_path):
    chosen = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "chosen"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    first = run(SWEEP, **chosen)
    shutil.rmtree(tmp_path / "chosen/jaxnoise")  # which leaves JAX's entries
    assert run(SWEEP, **chosen)["value"] == first["value"]
    assert run(SWEEP, **chosen) == first | {"compiled": []}
    assert not run.folder.exists()


@pytest.mark.slow
def test_a_process_drops_the_entries_used_longest_ago_to_keep_within_the_limit(run):
    run(OURS)
    (used,) = run.folder.iterdir()
    os.utime(used, (1, 1))
    old, recent = run.folder / "old.program", run.folder / "recent.program"
    for time, path in enumerate((old, recent), start=2):
        with path.open("wb") as file:
            file.truncate(MAX_BYTES // 2)  # sparse, so it takes no space
        os.utime(path, (time, time))
    run(OURS + OURS.replace("3", "4"))
    assert (used.exists(), recent.exists(), old.exists()) == (True, True, False)
    assert sum(path.stat().st_size for path in run.folder.iterdir()) <= MAX_BYTES


@pytest.mark.slow
def test_old_programs_are_let_go(monkeypatch):
    monkeypatch.setattr(compiling, "programs", compiling._RecentPrograms(2))
    live = []
    for k in range(8):
        loss = jn.models.from_margin(lambda margin, k=k: k * margin)
        assert jn.risk("case-4", [0, 0], -1, loss=loss) == pytest.approx(k)
        gc.collect()
        live.append(len(jax.devices()[0].client.live_executables()))
    assert live[-1] == live[3]
