import numpy as np
import pytest

from sims import real_noise_flips as flips

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=300)
DISTANCE = (RNG.exponential(size=300) + TRUTH).round(1)  # classes lie apart, and rows tie
DRAWS = RNG.random(300)


def test_concordance_counts_the_pairs_within_each_class():
    flipped = DRAWS < 0.3
    pairs = (TRUTH[:, None] == TRUTH) & flipped[:, None] & ~flipped
    nearer = (1 + np.sign(DISTANCE - DISTANCE[:, None])) / 2
    assert flips.concordance(DISTANCE, flipped, TRUTH) == pytest.approx(nearer[pairs].mean())


def test_a_noisy_class_near_the_boundary_is_not_taken_for_boundary_noise():
    by_class = flips.inference(DISTANCE, np.array([0.5, 0.2, 0.05])[TRUTH] > DRAWS, TRUTH)
    by_distance = flips.inference(DISTANCE, np.exp(-DISTANCE) > DRAWS, TRUTH)
    assert by_class["low"] < 0.5 < by_class["high"] and by_class["p"] > 0.05
    assert by_distance["low"] > 0.5 and by_distance["p"] < 0.05
