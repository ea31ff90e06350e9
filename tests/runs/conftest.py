import os

import pytest


@pytest.fixture
def cores(monkeypatch):
    """Makes the machine seem to have this many cores, and one device."""

    def have(count):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(count)), raising=False)
        monkeypatch.setattr("jax.local_device_count", lambda: 1)

    return have
