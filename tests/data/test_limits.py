import gzip
import io
import re
import tracemalloc
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jaxnoise.data import limits
from jaxnoise.data.files import workbooks
from jaxnoise.datasets import load


def refused(data, message, **options):
    """Check the refusal, and that it set aside less than 50 MB."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(data, **options)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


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
        file.truncate(limits.MAX_FILE_BYTES + 1)
    refused(path, "over the limit")


def test_packed_files_are_judged_by_what_they_unpack_to(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**21)
    # The last member states a small size, as one of over 4 GiB may.
    refused(save(gzip.compress(bytes(2**20)) * 200), "over the limit")
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", bytes(2**22))
    refused(save(packed.getvalue()), "over the limit")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_are_counted_before_they_are_parsed(pack, save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    refused(save(pack(b"1,2\n" * 2000)), "over the limit of 1,000 rows")


def workbook(more_rows, prefix=b""):
    """A table of four rows, with this XML below it."""
    pytest.importorskip("openpyxl")
    frame = pd.DataFrame({"a": [1.5, 2.5, 4.5, 3.5], "b": [3, 1, 4, 1], "label": [0, 1, 0, 1]})
    frame.to_excel(plain := io.BytesIO(), index=False)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
        for path in old.namelist():
            content = old.read(path)
            if "worksheets/" in path:
                content = content.replace(b"</sheetData>", more_rows + b"</sheetData>")
                if prefix:
                    content = re.sub(rb"<(/?)(?=\w)", rb"<\1" + prefix + b":", content)
                    content = content.replace(b"xmlns=", b"xmlns:" + prefix + b"=")
            new.writestr(path, content)
    return packed.getvalue()


@pytest.mark.parametrize("prefix", [b"", b"x"])
@pytest.mark.parametrize(
    "rows", [b"<row/>" * 997, b'<row spans="1:1" r="1002"/>'], ids=["many", "far"]
)
def test_a_sheets_rows_are_counted_before_they_are_parsed(rows, prefix, save, monkeypatch):
    path = save(workbook(rows, prefix))
    monkeypatch.setattr(workbooks, "_BLOCK_BYTES", 251)
    monkeypatch.setattr(limits, "MAX_ROWS", 1001)
    assert len(load(path).y) == 4
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    monkeypatch.delattr("openpyxl.load_workbook")
    refused(path, "over the limit of 1,000 rows")


def test_empty_rows_below_a_sheets_table_are_not_cells(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    assert len(load(save(workbook(b'<row r="500" ht="30"/>'))).y) == 4
