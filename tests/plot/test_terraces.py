"""The flat tops and walls of a 0-1 surface, against the risk itself."""

import numpy as np
import pytest

from jaxnoise.plot.surfaces.terraces import plateaus, terraces

TIES = {"half": 0.5, "wrong": 1, "right": 0}


@pytest.mark.parametrize(("seed", "ties"), [(0, "half"), (1, "wrong"), (2, "right")])
def test_plateaus_tile_the_grid_at_the_heights_of_the_risk(seed, ties):
    rng, grid = np.random.default_rng(seed), np.linspace(-5, 5, 401)
    x1, x2 = rng.integers(-3, 4, (2, 6))
    y, mass = rng.choice([-1, 1], 6), rng.dirichlet(np.ones(6))

    def risk(b1, c):
        margin = (y * (b1[..., None] * x1 + x2 + c[..., None])).round(9)
        return ((margin < 0) + TIES[ties] * (margin == 0)) @ mass

    found = terraces(grid, grid, plateaus(risk(grid[:, None], grid[None, :]), 1e-12), 1e-12)
    area = right = 0
    for level, height in enumerate(found.levels):
        x, z = found.tops(level).T
        areas = (x[1] - x[0]) * (z[3] - z[0] + z[2] - z[1]) / 2
        area += areas.sum()
        right += areas @ np.isclose(risk(x.mean(0), z.mean(0)), height)
    assert area == pytest.approx(100) and right > 99.5
    # Six lines and the frame make 52 walls, and a sharp crossing one more. Teeth are thousands.
    assert len(found.ends) < 60


def test_a_plateau_may_have_a_hole():
    values = np.ones((60, 60))
    values[20:40, 20:40] = 0
    found = terraces(*[np.arange(60.0)] * 2, plateaus(values, 0), 0)
    assert len(found.ends) == 8 and [len(found.tops(level)) for level in (0, 1)] == [1, 4]
