import importlib
import io
import json
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from math import nan
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

from jaxnoise import Status
from jaxnoise.runs.runner import execute
from tests.fixtures.toy_plan import ToyPlan, toy_data


@pytest.fixture
def two_threads(cores):
    cores(2)


def test_parts_come_in_order_whichever_finishes_first(two_threads):
    last_began = threading.Event()

    def before(chunk, device):
        if chunk == 5:
            last_began.set()
        assert chunk or last_began.wait(30)

    plan = ToyPlan(before=before)
    assert_frame_equal(execute(plan), plan.expected())


def test_cores_are_counted_where_there_is_no_affinity(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    monkeypatch.setattr("jax.local_device_count", lambda: 1)
    three, used = threading.Barrier(3), set()

    def before(chunk, device):
        used.add(threading.get_ident())
        three.wait(30)

    execute(ToyPlan(before=before))
    assert len(used) == 3


@pytest.mark.parametrize("stop", [ZeroDivisionError, KeyboardInterrupt])
def test_a_stop_neither_waits_for_running_chunks_nor_starts_the_rest(two_threads, stop):
    release, started, ended = threading.Event(), [], []

    def before(chunk, device):
        started.append(chunk)
        if chunk == 1 and stop is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        elif chunk == 1:
            raise stop
        release.wait(30)
        ended.append(chunk)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(stop):
            execute(ToyPlan(1000, before=before))
        assert not ended
        assert len(started) <= 4
    finally:
        release.set()
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("later_chunks", [1, 2])
def test_studies_that_overlap_restore_the_blas_threads(later_chunks):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first_began, later_began, seen = threading.Event(), threading.Event(), []

    def in_first(chunk, device):
        first_began.set()
        assert later_began.wait(30)

    def outlast_first(chunk, device):
        later_began.set()
        first.result(30)
        seen.append(counts())

    with threadpool_limits(2, "blas"), ThreadPoolExecutor() as caller:
        before = counts()
        first = caller.submit(execute, ToyPlan(before=in_first))
        assert first_began.wait(30)
        execute(ToyPlan(later_chunks, before=outlast_first))
        assert counts() == before
    assert seen == ([before] if later_chunks == 1 else [{1}, {1}])


def test_attrs_are_plain_and_cost_no_hashing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("hashlib.sha256", None)
        attrs = execute(ToyPlan(extra={"models": ("squared", abs)})).attrs
    assert json.loads(json.dumps(attrs)) == attrs
    assert attrs == {
        "command": "sweep",
        "settings": {"seed": 0, "models": ["squared", "<python builtins.abs>"]},
        "layout": {"chunks": 6},
        "descriptions": [toy_data().describe()],
        "splits": {"data": []},
    }


def warnings_for(settings=(), **columns):
    plan = ToyPlan(extra=dict(settings))
    plan.table = lambda parts: pd.DataFrame(columns)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        execute(plan)
    assert all(warning.category.__name__ == "FitWarning" for warning in caught)
    return [str(warning.message) for warning in caught]


def test_failed_fits_give_one_warning_with_counts_and_remedies():
    [message] = warnings_for(status=["converged", "separable", "step-limit", "separable"])
    assert message.startswith("3 of 4 fits")
    assert f"2 separable: {Status.SEPARABLE.message}" in message
    assert f"1 step-limit: {Status.STEP_LIMIT.message}" in message
    [message] = warnings_for(protocol="nested", model=["a", "b", "b"], fits=10, failed=[0, 1, 2])
    assert message.startswith("3 of 30 fits")
    assert "By model: b 3." in message


def test_scores_that_a_test_set_cannot_give_are_counted_in_the_same_warning():
    scores = {"accuracy": [1, 0.9, nan, 0.8], "auc": [nan, nan, nan, 0.7], "log_loss": nan}
    status = ["converged", "step-limit", "non-finite", "converged"]
    scores |= {"balanced_accuracy": scores["auc"], "held_out": 2, "train_size": 8}
    [message] = warnings_for(status=status, **scores)
    assert message.startswith("2 of 4 fits") and "`stratify=True`" in message
    assert "2 of 4 results have no balanced_accuracy or auc" in message
    [message] = warnings_for({"metrics": ["auc"]}, status="converged", accuracy=[nan], auc=[nan])
    assert message.startswith("1 of 1 results have no auc")


def test_metrics_that_were_not_asked_for_give_no_warning():
    scores = {"status": ["converged"], "accuracy": nan, "balanced_accuracy": nan, "auc": nan}
    assert warnings_for({"metrics": ["log_loss"]}, log_loss=nan, **scores) == []
    assert warnings_for({"metrics": ["auc"]}, **scores | {"auc": 0.5}) == []


def test_converged_fits_give_no_warning():
    assert warnings_for(status=["converged"]) == []
    assert warnings_for(model=["a"], fits=[10], failed=[0]) == []


@pytest.mark.parametrize(
    ("asked", "terminal", "lasts", "shown"),
    [
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (True, False, False, True),
        (False, True, True, False),
    ],
)
def test_when_the_bar_shows(monkeypatch, capsys, asked, terminal, lasts, shown):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := Stream())
    importlib.import_module("rich.progress")  # now, or it would keep the stand-in for the clock
    begun = []
    monkeypatch.setattr("time.monotonic", lambda: 2.0 * lasts * bool(begun))
    execute(ToyPlan(before=lambda chunk, device: begun.append(chunk)), progress=asked)
    assert "6/6" in stream.getvalue() if shown else not stream.getvalue()
    assert not capsys.readouterr().out


ON_THREE_DEVICES = """
import sys, jax, numpy as np, pandas as pd, jaxnoise as jn
from jaxnoise.studies.sweep.plan import Sweep

used, run = set(), Sweep.run
X = np.random.default_rng(0).normal(size=(40, 2))
study = dict(data=(X, X[:, 0] > 0), models="squared", rates=[0.2], repeats=6, chunk_size=2)
Sweep.run = lambda self, chunk, device, _: used.add(device.id) or run(self, chunk, device)
spread = jn.sweep(**study)
assert used == {0, 1, 2}, used
Sweep.run = lambda self, chunk, device, _: run(self, chunk, jax.devices()[0])
pd.testing.assert_frame_equal(spread, jn.sweep(**study), check_exact=True)
assert not {"rich.progress", "distributed", "sklearn", "tomli_w"} & set(sys.modules)
"""


@pytest.mark.slow
def test_several_devices_give_the_results_of_one():
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(
        [sys.executable, "-c", ON_THREE_DEVICES],
        env=os.environ | flags,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
