import gzip
import io
import tracemalloc
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jaxnoise.datasets import load
from tests.data.oversized import refused, workbook

MAX_ROWS, MAX_BYTES = 50_000_000, 2**30  # as docs/data.md states them


@pytest.mark.parametrize(
    ("shape", "what"), [((10**8, 1), "rows"), ((2, 10**5), "features"), ((10**6, 10**3), "cells")]
)
def test_arrays(shape, what):
    refused((np.broadcast_to(np.int8(0), shape), [0, 1]), f"{what}; the limit is")


def test_one_hot_columns_are_counted_before_they_are_made():
    frame = pd.DataFrame({"code": np.arange(30_000), "label": np.arange(30_000) % 2})
    refused(frame, "30,000 features.*'code'.*`drop=", categorical="code")


def many_levels(rows, levels):
    rng = np.random.default_rng(0)
    town = [f"town {k}" for k in np.arange(rows) % levels]
    return pd.DataFrame({"x": rng.normal(size=rows), "town": town, "label": rng.random(rows) < 0.5})


def test_encoding_makes_the_matrix_once(save):
    path = save(many_levels(4000, 1000).to_csv(index=False))
    load(save("x,label\n1,0\n2,1\n", "imports.csv"))
    tracemalloc.start()
    data = load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.X.shape == (4000, 1001)
    assert peak < 1.25 * data.X.nbytes


def test_what_memory_cannot_hold_is_refused_by_its_column(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    refused(many_levels(10_000, 3000), "needs 0.24 GB.*`drop='town'`")


def test_a_far_libsvm_index(save):
    import sklearn.datasets  # noqa: F401  (its own memory is not the file's)

    refused(save("+1 1:1\n-1 2000000000:1\n"), "2,000,000,000 features")


def test_a_wide_text_file(save):
    refused(save(("1," * 25_000 + "1\n") * 2), "25,000 features")


def test_a_large_file_is_not_opened(save):
    path = save("")
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    refused(path, "over the limit")


@pytest.mark.slow
def test_a_gzip_file_is_judged_by_what_it_unpacks_to(save):
    # The last member states a small size, as one of over 4 GiB may.
    refused(save(gzip.compress(bytes(2**20)) * 1025), f"over the limit of {MAX_BYTES:,} bytes")


def test_a_workbook_is_judged_by_what_it_says_it_unpacks_to(save):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b"")
        archive.getinfo("xl/workbook.xml").file_size = MAX_BYTES + 1
    refused(save(packed.getvalue()), f"over the limit of {MAX_BYTES:,} bytes")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_are_counted_before_they_are_parsed(pack, save):
    path = save(pack(b"1,2\n3,4\n") + pack(b"\n" * (MAX_ROWS // 50)) * 50)
    refused(path, f"over the limit of {MAX_ROWS:,} rows")
    path.unlink()


def test_empty_rows_below_a_sheets_table_are_not_cells(save):
    # Down to that row, 2,000 features would make 600 million cells.
    path = save(workbook(b'<row r="300000" ht="30"/>', more_features=1998))
    assert load(path).X.shape == (4, 2000)
