"""Noisy 0-1 risk of Theorem 2's Case 2 on a 2001 x 2001 grid, for 16 pairs of rates, in float32."""

import itertools

import numpy as np

GRID = np.linspace(-5, 5, 2001, dtype=np.float32)
RATES = list(itertools.product((0.05, 0.12, 0.3, 0.4), (0.1, 0.23, 0.35, 0.45)))
POINTS = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)], np.float32)
LABELS = np.array([1, -1, -1, 1], np.float32)
WEIGHTS = np.array([0.25, 0.33, 0.39, 0.03], np.float32)


def ours() -> np.ndarray:
    import jaxnoise as jn

    noises = [jn.noise.AsyIn(pair) for pair in RATES]
    population = jn.Population(POINTS, LABELS, WEIGHTS)
    return np.asarray(jn.risk_surface(population, GRID, GRID, noise=noises))


def peer() -> np.ndarray:
    """Each corner's signs are found once, and one matrix product serves all the rates."""
    rates = np.array(RATES, np.float32)[:, None, None, :]
    channel = np.where(POINTS[:, None] == POINTS[None, :], 1 - rates, rates).prod(-1)
    signed_mass = (WEIGHTS * LABELS) @ channel

    # With a tie as half an error, the risk is ½ - ½·Σ signed mass·sign(score).
    b1, c = GRID[:, None], GRID[None, :]
    tolerance = np.float32(2e-6) * (np.abs(b1) + 1 + np.abs(c))
    signs = np.ones((len(POINTS) + 1, len(GRID), len(GRID)), np.float32)
    for corner, (x1, x2) in enumerate(POINTS):
        score = b1 * x1 + x2 + c
        signs[corner] = (score > tolerance).view(np.int8) - (score < -tolerance).view(np.int8)
    factors = np.column_stack([-signed_mass, np.ones(len(RATES), np.float32)]) / 2
    return np.tensordot(factors, signs, 1)
