import pytest

from sims import van_rooyen


@pytest.mark.slow
@pytest.mark.parametrize(("g", "error"), [("1/2", 0), ("1/5.9", 0), ("1/6.1", 0.5), ("1/24", 0.5)])
def test_heavy_noise_defeats_hinge_loss_only_below_one_sixth(g, error):
    assert van_rooyen.limit(g, "hinge", 0.4) == error
    assert van_rooyen.limit(g, "unhinged", 0.4) == 0
