import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest

from jaxnoise import datasets
from jaxnoise.data.named import download, recipes
from jaxnoise.data.named.download import File, fetch

CONTENT = b"1,2,yes\n" * 1000
FILE = File("uci/set/rows.data", hashlib.sha256(CONTENT).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.server.errors:
            self.send_error(self.server.errors.pop())
            return
        content = self.server.files.get(unquote(self.path[1:]))
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """A stand-in for the archive, on loopback."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut = {"set/rows.data": CONTENT}, 0, None
        server.errors = []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setattr(download, "ARCHIVE", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.delenv("JAXNOISE_DATA", raising=False)
        yield server
        server.shutdown()
        thread.join()


def stored(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_a_file_is_downloaded_once_and_again_if_the_copy_is_damaged(server):
    assert fetch(FILE).read_bytes() == CONTENT
    fetch(FILE).write_bytes(b"damaged")
    assert server.requests == 1
    assert fetch(FILE).read_bytes() == CONTENT
    assert server.requests == 2


@pytest.mark.parametrize("fault", ["cut off", "other bytes", "not found"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(fault, server, cache):
    server.cut = 100 if fault == "cut off" else None
    server.files["set/rows.data"] = {"cut off": CONTENT, "other bytes": b"<html>"}.get(fault)
    with pytest.raises(ValueError, match="JAXNOISE_DATA") as error:
        fetch(FILE)
    assert FILE.url in str(error.value)
    assert str(cache / FILE.path) in str(error.value)
    assert stored(cache) == []
    server.cut, server.files["set/rows.data"] = None, CONTENT
    assert fetch(FILE).read_bytes() == CONTENT


def test_a_passing_fault_is_tried_again(server):
    server.errors = [503, 429, 500]
    assert fetch(FILE).read_bytes() == CONTENT
    assert server.requests == 4


@pytest.mark.parametrize(
    ("status", "words", "requests"), [(503, "Service Unavailable", 4), (404, "Not Found", 1)]
)
def test_the_http_status_is_reported(status, words, requests, server, cache):
    server.errors = [status] * 9
    with pytest.raises(ValueError, match=rf"\(HTTP {status} {words}\)"):
        fetch(FILE)
    assert (server.requests, stored(cache)) == (requests, [])


def test_offline(server, no_data, monkeypatch, cache):
    import requests

    def unreachable(*args, **kwargs):
        raise requests.ConnectionError("no route\nto host")

    monkeypatch.setattr(requests, "get", unreachable)
    with pytest.raises(
        ValueError, match=r"house-votes-84\.data \(ConnectionError\)\. .* save it as"
    ):
        datasets.load("vote")
    assert stored(cache) == []


def test_the_data_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXNOISE_DATA", str(tmp_path))
    local = tmp_path / FILE.path
    local.parent.mkdir(parents=True)
    local.write_bytes(CONTENT)
    assert fetch(FILE) == local
    local.write_bytes(b"edited")
    with pytest.raises(ValueError, match="not the expected file"):
        fetch(FILE)
    assert server.requests == 0


def test_a_zip_is_checked_by_its_member(server):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("rows.data", CONTENT)
    server.files["all.zip"] = packed.getvalue()
    file = replace(FILE, address="all.zip", packed=True)
    with pytest.raises(ValueError, match=r"save its member rows\.data as"):
        fetch(replace(file, sha256="0" * 64))
    assert fetch(file).read_bytes() == CONTENT


def test_crowd_ratings_are_checked_by_archive_and_by_shape(server, monkeypatch, cache):
    rows = "".join(f"w\t{i // 10}\t5\t7\n" for i in range(1000))
    content = f"worker\torig_id\tresponse\tgold\n{rows}".encode()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("./valence.standardized.tsv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    server.files["all.tgz"] = packed.getvalue()
    file = replace(recipes.CROWD_RATINGS, address="all.tgz")
    with pytest.raises(ValueError, match="not the expected file"):
        fetch(file)
    file = replace(file, archive_sha256=hashlib.sha256(packed.getvalue()).hexdigest())
    monkeypatch.setattr(recipes, "CROWD_RATINGS", file)
    assert datasets.crowd_ratings().shape == (1000, 3)
    (cache / file.path).write_bytes(content[:-9])
    with pytest.raises(ValueError, match="10 ratings of each"):
        datasets.crowd_ratings()


@pytest.mark.parametrize("name", ["spect", "ilpd", "vertebral"])
def test_named_sets_from_a_copy_of_the_archive(name, data_dir, server, no_data):
    for file in recipes.RECIPES[name].files:
        path = unquote(file.url.removeprefix(download.ARCHIVE))
        server.files[path] = (data_dir / "uci" / path).read_bytes()
    assert datasets.load(name).X.shape == recipes.RECIPES[name].size[:2]
    assert server.requests == len(recipes.RECIPES[name].files)
