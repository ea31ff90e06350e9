import dataclasses
import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.plot.style import model_style

GRID, NOISE = np.linspace(-5, 5, 21), "asy-in:p=0.12/0.23"


def surfaces():
    return [jn.risk_surface("case-2", GRID, GRID, noise=noise) for noise in (None, NOISE)]


def test_panels_share_a_scale_and_the_title_gives_the_verdict():
    before = plt.get_fignums()
    verdict = dataclasses.replace(jn.robustness("case-2", NOISE), population=r"$\oops_{$")
    figure = jn.plot.surface(GRID, GRID, *surfaces(), verdict=verdict)
    assert [ax.name for ax in figure.axes[:4]] == ["3d", "3d", "rectilinear", "rectilinear"]
    assert len({ax.collections[0].get_clim() for ax in figure.axes[:4]}) == 1
    assert "not robust (excess 0.03)" in figure.get_suptitle()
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
    assert len({model_style(name)["marker"] for name in names}) == len(names)
