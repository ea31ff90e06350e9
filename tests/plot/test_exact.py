import dataclasses
import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.plot import model_style

GRID, NOISE = np.linspace(-5, 5, 21), "asy-in:p=0.12/0.23"


def surfaces():
    return [jn.risk_surface("case-2", GRID, GRID, noise=noise) for noise in (None, NOISE)]


def test_panels_share_a_scale_and_the_title_gives_the_verdict():
    before = plt.get_fignums()
    verdict = dataclasses.replace(jn.robustness("case-2", NOISE), population=r"$\oops_{$")
    figure = jn.plot.surface(GRID, GRID, *surfaces(), verdict=verdict)
    assert [ax.name for ax in figure.axes[:4]] == ["3d", "3d", "rectilinear", "rectilinear"]
    assert len({ax.collections[0].get_clim() for ax in figure.axes[:4]}) == 1
    assert "not robust (excess 0-1 risk of 0.03)" in figure.get_suptitle()
    figure.savefig(io.BytesIO(), dpi=30)
    assert plt.get_fignums() == before


def test_outlines_enclose_the_minimisers_on_the_users_axes():
    axes = Figure().subplots(1, 2)
    assert jn.plot.surface(GRID, GRID, *surfaces(), ax=axes) is axes[0].figure
    clean, noisy = (outline.get_paths()[0] for outline in axes[0].collections[1:])
    assert clean.contains_points([(0, 0), (4, -4)]).tolist() == [True, False]
    assert noisy.contains_points([(0, 0), (4, -4)]).tolist() == [False, True]


def test_the_title_says_when_the_grid_misses_the_optimum():
    population = jn.Population([(1, 1), (1, -1)], [-1, 1])
    clean = jn.risk_surface(population, GRID, GRID)
    verdict = jn.robustness(population, NOISE)
    figure = jn.plot.surface(GRID, GRID, clean, verdict=verdict, ax=Figure().subplots())
    assert "misses the clean optimum, 0" in figure.get_suptitle()


def test_a_risk_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="grid's shape"):
        jn.plot.surface(GRID, GRID, np.zeros((3, 3)))


def test_the_excess_map_puts_p1_across():
    figure = jn.plot.excess_map(jn.excess_map("and", p1=[0.1, 0.2, 0.45], p2=[0.0, 0.2]))
    assert figure.axes[0].collections[0].get_array().tolist() == [[0, 0, 0], [0, 0, 0.25]]


def test_each_named_model_has_its_own_marker():
    names = ("zero-one", *jn.models.NAMES)
    markers = {(style["marker"], style["fillstyle"]) for style in map(model_style, names)}
    assert len(markers) == len(names)


def bowls(rates):
    return [(1 + 9 * r) * ((GRID[:, None] - 10 * r) ** 2 + (GRID + 1) ** 2) + r for r in rates]


def test_a_smooth_risk_gets_contours_and_its_minimiser_marked():
    axes = Figure().subplots(1, 2)
    clean, noisy = bowls([0, 0.2])
    jn.plot.surface(GRID[::-1], GRID, clean[::-1], noisy[::-1], ax=axes, shared_scale=False)
    assert [line.get_xydata().tolist() for line in axes[1].lines] == [[[0, -1]], [[2, -1]]]
    assert "at b1 = 2, c = -1" in axes[1].get_title()
    assert len(axes[1].collections[1].levels) > 5
    scales = [ax.collections[0].get_clim() for ax in axes]
    assert scales == [(values.min(), values.max()) for values in (clean, noisy)]


def test_each_rate_gets_a_panel_with_the_path():
    rates, axes = [0, 0.1, 0.3], Figure().subplots(1, 3)
    jn.plot.surface(GRID, GRID, *bowls([0]), bowls(rates), rates=rates, ax=axes)
    assert [ax.get_title()[:8] for ax in axes] == ["Clean ri", "Rate 0.1", "Rate 0.3"]
    assert axes[0].lines[0].get_xydata().tolist() == [[0, -1], [1, -1], [3, -1]]
    with pytest.raises(ValueError, match=r"must have shape \(2, 21, 21\)"):
        jn.plot.surface(GRID, GRID, None, bowls(rates), rates=rates[:2])
