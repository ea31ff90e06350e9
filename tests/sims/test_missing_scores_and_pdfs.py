import shutil

import numpy as np
import pandas as pd
import pytest

from sims import __main__ as everything
from sims import corrected_squared, index, league, unknown_noise
from sims.common import FIGURES


@pytest.mark.slow
def test_pdfs_are_drawn_from_the_saved_tables(tmp_path):
    for file in FIGURES.glob("van-rooyen.*"):
        shutil.copy(file, tmp_path)
    everything.run(tmp_path, False, ["van_rooyen", "class_gaps"], pdf=True)
    assert b"/MediaBox [ 0 0 237.6 " in (tmp_path / "van-rooyen.pdf").read_bytes()
    assert (tmp_path / "van-rooyen.csv").read_bytes() == (FIGURES / "van-rooyen.csv").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("script", ["networks", "real_noise_flips"])
def test_a_slow_script_draws_its_pdf_with_no_study(script, tmp_path, monkeypatch):
    for file in index.files_of(script, FIGURES):
        shutil.copy(file, tmp_path)
    monkeypatch.delattr(f"sims.{script}.run")
    everything.run(tmp_path, False, [script], pdf=True)
    (pdf,) = tmp_path.glob("*.pdf")
    assert b"/FontFile2" in pdf.read_bytes()


@pytest.mark.parametrize("stored", [np.nan, 0.5])
def test_a_league_gives_no_mean_to_a_model_with_a_failed_fit(stored):
    fits = pd.DataFrame(
        {
            "model": ["logistic"] * 2 + ["hinge"] * 2,
            "repeat": [0, 1] * 2,
            "accuracy": [0.7, 0.8, 0.9, stored],
            "status": ["converged"] * 3 + ["diverged"],
        }
    )
    table = league.standings(fits.assign(data="d", noise="none", train_size=9, pool=0))
    expected = [[0.75, 0, 0], [np.nan, np.nan, 1]]
    np.testing.assert_allclose(table[["accuracy", "gain", "failed"]], expected)


def test_a_missing_score_leaves_no_gain_and_cannot_win_a_penalty():
    cells = pd.DataFrame({"data": "pima", "rows": 200, "noise": "pair-flip 0.2", "repeat": [0, 1]})
    for name in ("logistic", *unknown_noise.RIVALS, *unknown_noise.ALPHAS):
        cells[name] = 0.7
    cells[unknown_noise.AUTO], cells[2], cells[16] = [0.9, np.nan], [0.99, np.nan], 0.8
    table = unknown_noise.gains(unknown_noise.with_one_alpha(cells))
    summary = unknown_noise.summary(table)
    assert summary[[unknown_noise.AUTO, "worst"]].isna().all(axis=None)
    assert list(summary[unknown_noise.CLEANLAB_FIXED]) == pytest.approx([10, 10])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* fits did not converge")
def test_a_rate_with_an_unbounded_fit_has_no_corrected_mean(data_dir):
    table = corrected_squared.measure("vote", "none", 24)
    assert table["unbounded"].between(1, 23).any() and table["squared"].notna().all()
    assert (table["corrected-squared"].isna() == (table["unbounded"] > 0)).all()
