"""The printed report, on a table with gaps where the test wants them."""

import numpy as np
import pytest

import jaxnoise as jn
from jaxnoise.cli import report


@pytest.mark.slow
@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_a_report_shows_the_metrics_asked_for_and_counts_empty_ones(study, capsys):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2)).round(3)
    y = X[:, 0] + rng.normal(0, 0.4, 60) > 0
    options = {"rates": 0} if study is jn.sweep else {"folds": 2, "alpha": 1}
    table = study((X, y), models=["squared"] * 2, repeats=3, **options)
    table[[name for name in table if name.startswith(("acc", "auc", "log", "fold_"))]] = np.nan
    table.attrs["settings"]["metrics"] = ["balanced_accuracy"]
    table.loc[0, "balanced_accuracy"] = np.nan
    report.run(lambda out: table, {})
    printed = capsys.readouterr().out
    assert f"{table.balanced_accuracy[:3].mean():.4f} ±" in printed and " accuracy" not in printed
    assert "1 of 6 results have no balanced_accuracy" in printed and "no score" not in printed
