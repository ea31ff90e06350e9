import os

import pytest

from jaxnoise.runs import threads


@pytest.fixture
def fitted(monkeypatch):
    """Gives the count of the rows that this process has computed since it was last asked."""
    counts, run_chunk = [], threads.run_chunk

    def counting(plan, task):
        part = run_chunk(plan, task)
        counts.append(len(part["repeat"]))
        return part

    monkeypatch.setattr(threads, "run_chunk", counting)
    return lambda: sum(counts.pop() for _ in range(len(counts)))


@pytest.fixture
def cores(monkeypatch):
    """Makes the machine seem to have this many cores, and one device."""

    def have(count):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(count)), raising=False)
        monkeypatch.setattr("jax.local_device_count", lambda: 1)

    return have
