import numpy as np
import pytest

import jaxnoise as jn
from tests.records import replayed


def test_a_file_is_matched_by_name_and_its_numbers_are_recorded(tmp_path, no_figures):
    file, out = tmp_path / "flips.csv", tmp_path / "run"
    file.write_text("M,B\n0.6,0.4\n0.1,0.9\n")
    options = {"models": "squared", "repeats": 2, "metrics": ["accuracy"], "out": out}
    table = jn.sweep("wdbc", noise=file, **options)
    assert set(table["noise"]) == {"flips"}
    np.testing.assert_allclose(table[["flip_pos", "flip_neg"]], [[0.4, 0.1]] * 2, rtol=1e-5)
    file.write_text("M,B\n0.7,0.3\n0.1,0.9\n")
    with pytest.raises(ValueError, match="noise"):
        jn.sweep("wdbc", noise=file, **options)
    file.unlink()
    assert replayed("sweep", out, tmp_path / "again") == (out / "results.csv").read_bytes()
