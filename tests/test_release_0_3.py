"""What release 0.3 pickled, and its audit's folder and sheet. Never write these fixtures again."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn

RELEASE = Path(__file__).parent / "fixtures" / "release-0.3"
sys.path += [str(RELEASE.with_name("release-0.2")), str(RELEASE)]
import cases_03 as cases  # noqa: E402


@pytest.mark.slow
def test_its_pickles_give_the_same_answers():
    found = cases.answers(pickle.loads((RELEASE / "objects.pickle").read_bytes()))
    expected = dict(np.load(RELEASE / "objects.npz"))
    assert found.keys() == expected.keys()
    assert found["words"].tolist() == expected.pop("words").tolist()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)


def test_its_sheet_is_read():
    sheet = pd.read_csv(RELEASE / "answered.csv").sort_values("row")
    data = jn.datasets.load(cases.old.TABLE, label="y", clean_label=RELEASE / "answered.csv")
    assert data.rows[data.checked].tolist() == sheet["row"].tolist()
    assert [data.classes[k] for k in data.clean_y[data.checked]] == sheet["clean_label"].tolist()


@pytest.mark.slow
def test_its_audits_folder_is_known_for_its_own(tmp_path):
    out = shutil.copytree(RELEASE / "audit", tmp_path / "audit")
    with pytest.raises(ValueError, match="holds an audit with other seed"):
        jn.audit(cases.old.TABLE, **cases.AUDIT, seed=1, out=out)
    table = jn.audit(cases.old.TABLE, **cases.AUDIT, out=out)
    assert not list(out.glob("*.kept.*"))
    stored = json.loads((RELEASE / "audit" / "audit.json").read_text())
    assert table.attrs["settings"] == stored["settings"]
    assert (out / "to-check.csv").read_bytes() == (RELEASE / "audit/to-check.csv").read_bytes()
