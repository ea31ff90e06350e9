"""Inputs near the limits, and what their refusal may cost."""

import io
import re
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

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


def workbook(more_rows, prefix=b"", more_features=0):
    """A table of four rows, with this XML below it."""
    pytest.importorskip("openpyxl")
    frame = pd.DataFrame({"a": [1.5, 2.5, 4.5, 3.5], "b": [3, 1, 4, 1], "label": [0, 1, 0, 1]})
    more = pd.DataFrame(np.random.default_rng(0).normal(size=(4, more_features))).add_prefix("x")
    frame.join(more).to_excel(plain := io.BytesIO(), index=False)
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
