import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

from jaxnoise.data import as_dataset, limits


def refused(data, message, **options):
    """Check the refusal, and that it set aside less than 50 MB."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            as_dataset(data, **options)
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
    refused(frame, "30,000 features.*'code'.*--drop", categorical="code")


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
