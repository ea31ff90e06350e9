import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import average_precision_score

import jaxnoise as jn

NAMES = np.array(["ant", "bee", "cat"])


@pytest.mark.slow
def test_flips_rank_first_with_their_true_labels(tmp_path):
    X, true = make_blobs(240, centers=[(0, 4), (-4, -2), (4, -2)], random_state=0)
    flipped = (true == 2) & (np.random.default_rng(0).random(240) < 0.3)
    frame = pd.DataFrame(X, columns=["x", "suggested"]).assign(kind=NAMES[true * ~flipped])
    table = jn.audit(frame, label="kind", repeats=1, out=tmp_path)
    assert list(table) == ["row", "label", "doubt", "x", "suggested", "kind", "suggested_label"]
    assert table["label"].tolist() == table["kind"].tolist()
    assert average_precision_score(flipped[table["row"]], table["doubt"]) > 0.98
    assert (table["suggested_label"] == NAMES[true[table["row"]]]).mean() > 0.98
    record = json.loads((tmp_path / "audit.json").read_text())
    assert record["classes"] == NAMES.tolist()
    assert [one["account"] for one in record["accounts"]] == ["class-conditional", "none"]
    counted = pd.crosstab(true, frame["kind"].to_numpy(), normalize="index")
    np.testing.assert_allclose(record["transition"], counted, atol=0.03)
    assert "'ant' in place of 'cat'" in " ".join((tmp_path / "report.txt").read_text().split())
    assert jn.plot.audit(table).axes[0].get_ylabel() == "True class"


def test_boundary_accounts_are_for_two_classes():
    with pytest.raises(ValueError, match=r"model boundary-laplace is for two .* `positive="):
        jn.audit("iris", accounts="boundary-laplace")
