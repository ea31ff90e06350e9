import socket
from types import SimpleNamespace

import pytest

from jaxnoise.data.named import download, sets


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty download cache, and no way off this machine."""
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    sets._prepared.cache_clear()
    return tmp_path / "cache"


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly, and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
