import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import jaxnoise as jn
from jaxnoise.runs.runner import execute
from tests.fixtures.toy_plan import ToyPlan

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def residents(client):
    found = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for names in found.values() for name in names if name.startswith("jaxnoise")]


@pytest.mark.slow
def test_the_plan_goes_to_each_worker_once_and_is_then_removed(client, tmp_path):
    folder = str(tmp_path)

    def arrive():
        Path(folder, f"arrived-{os.getpid()}-{uuid.uuid4().hex}").touch()
        return meet

    def meet(chunk, device):
        # Neither worker goes on until both have a chunk.
        deadline = time.monotonic() + 120
        while len(list(Path(folder).iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)

    class Traced:
        def __reduce__(self):
            return arrive, ()

    plan = ToyPlan(30, before=Traced())
    assert_frame_equal(execute(plan, client=client), plan.expected(), check_exact=True)
    arrivals = sorted(int(file.name.split("-")[1]) for file in tmp_path.iterdir())
    assert arrivals == sorted(client.run(os.getpid).values())
    assert not residents(client)


@pytest.mark.slow
def test_a_sweep_by_address_equals_a_local_one(client, tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 2))
    study = {"models": "squared", "rates": [0.2], "repeats": 4, "chunk_size": 2}
    study["data"] = X, X.sum(1) > 0
    there = jn.sweep(**study, client=client.scheduler.address, out=tmp_path / "there")
    assert_frame_equal(there, jn.sweep(**study, out=tmp_path / "here"), check_exact=True)
    assert len({(tmp_path / name / "results.csv").read_bytes() for name in ("here", "there")}) == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_networks_and_ones_own_loss_grow_on_a_cluster(client, tmp_path, fitted):
    def capped(margin, *, cap=3.0):
        return jnp.minimum(jax.nn.softplus(-margin), cap)

    X = np.random.default_rng(0).normal(size=(60, 2))
    study = {"data": (X, X[:, 0] * X[:, 1] > 0), "rates": [0.2], "repeats": 2}
    study["models"] = {"plain": "mlp:hidden=4,epochs=3"}
    jn.sweep(**study, client=client, out=tmp_path)
    study["models"] |= {"mine": jn.models.mlp(hidden=4, epochs=3, loss=capped)}
    study["rates"] = [0.1, 0.2]
    there = jn.sweep(**study, client=client, out=tmp_path)
    # This process takes the workers' cells as its own.
    fewer = jn.sweep(**study | {"rates": [0.1]}, out=tmp_path)
    assert fitted() == 0
    assert_frame_equal(fewer, there[:4], check_exact=True)
    assert_frame_equal(there, jn.sweep(**study), rtol=1e-5)


def test_a_chunks_error_reaches_the_user(client):
    def refuse(chunk, device):
        raise ValueError("cannot reach rate 0.9")

    with pytest.raises(ValueError, match="cannot reach rate"):
        execute(ToyPlan(before=refuse), client=client)
    assert client.status == "running"
    assert not residents(client)


def test_a_module_that_workers_lack_is_named(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def before(chunk, device): pass")
    monkeypatch.syspath_prepend(tmp_path)
    import only_here

    with pytest.raises(ValueError, match="worker cannot import only_here"):
        execute(ToyPlan(before=only_here.before), client=client)


@pytest.mark.parametrize("library", ["jaxnoise", "jax", "jaxlib", "numpy"])
def test_a_worker_with_another_version_is_refused(client, monkeypatch, recwarn, library):
    theirs = sys.modules[library].__version__
    monkeypatch.setattr(sys.modules[library], "__version__", "9.0")
    with pytest.raises(
        ValueError, match=rf"^A worker has {library} {theirs}, .* 9\.0.*same version"
    ):
        execute(ToyPlan(), client=client.scheduler.address)
    assert not [w for w in recwarn if "ismatch" in str(w.message)]


BARE_SCHEDULER = """
import asyncio, sys, distributed
sys.modules["jaxnoise"] = None

async def serve():
    local = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Scheduler(**local) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""


def test_a_scheduler_without_the_package_is_named():
    command = [sys.executable, "-c", BARE_SCHEDULER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as scheduler:
        try:
            with pytest.raises(ValueError, match=r"^The Dask scheduler cannot import jaxnoise.*$"):
                execute(ToyPlan(), client=scheduler.stdout.readline())
        finally:
            scheduler.kill()


@pytest.mark.slow
def test_a_worker_with_another_version_of_a_function_is_refused(client, tmp_path, monkeypatch):
    for place, factor in (("here", 1.0), ("there", 2.0)):
        (tmp_path / place).mkdir()
        (tmp_path / place / "two_versions.py").write_text(f"def loss(m): return {factor} * m**2")
    client.run(lambda folder: sys.path.append(folder), str(tmp_path / "there"))
    monkeypatch.syspath_prepend(tmp_path / "here")
    import two_versions

    X = np.random.default_rng(0).normal(size=(40, 2))
    study = {"data": (X, X.sum(1) > 0), "rates": 0.2, "repeats": 1}
    with pytest.raises(ValueError, match="another version of your function in models"):
        jn.sweep(**study, models=two_versions.loss, client=client)
    study |= {"models": lambda m: (1 - m) ** 2, "noise": lambda key, X, y, rate: (X * rate, y)}
    study["optimizer"] = "adam:learning_rate=0.1"
    assert_frame_equal(jn.sweep(**study, client=client), jn.sweep(**study), check_exact=True)


@pytest.mark.slow
def test_a_run_survives_a_worker_killed_midway(client, tmp_path):
    killed, joined = tmp_path / "killed", tmp_path / "joined"
    first = set(client.run(os.getpid).values())
    kill = getattr(signal, "SIGKILL", signal.SIGTERM)

    def before(chunk, device):
        if os.getpid() not in first:
            joined.touch()
        elif chunk >= 10:  # so that only a replacement can finish the run
            killed.touch()
            os.kill(os.getpid(), kill)

    plan = ToyPlan(30, before=before)
    table = execute(plan, client=client, out=tmp_path / "run")
    assert killed.exists()
    assert joined.exists()
    assert_frame_equal(table, plan.expected(), check_exact=True)


def test_an_unreachable_scheduler_costs_no_old_results(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxnoise.runs.dask.CONNECT_SECONDS", 0.2)
    execute(ToyPlan(), out=tmp_path)
    before = (tmp_path / "results.csv").read_bytes()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"Cannot reach a Dask scheduler at {address}"):
            execute(ToyPlan(seed=1), client=address, out=tmp_path, overwrite=True)
    assert (tmp_path / "results.csv").read_bytes() == before


@pytest.mark.parametrize("wrong", [8786, " "])
def test_a_client_of_the_wrong_kind(wrong):
    with pytest.raises(ValueError, match="Dask client or a scheduler's address"):
        execute(ToyPlan(), client=wrong)


def test_the_missing_extra_is_named(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "jaxnoise.runs.dask", raising=False)
        patch.setitem(sys.modules, "distributed", None)
        with pytest.raises(ValueError, match=r"jaxnoise\[cluster\]"):
            execute(ToyPlan(), client=client)
