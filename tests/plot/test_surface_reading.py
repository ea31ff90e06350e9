"""What a reader must be able to take from a surface: its minimum, its values and its question."""

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import jaxnoise as jn

GRID, NOISE = np.linspace(-5, 5, 201), "asy-in:p=0.12/0.23"


def lowest_pixels(ax):
    """How many of a 3-D panel's pixels have the colour of the least risk."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[:, : int(ax.bbox.x1)].astype(int)
    pixels = pixels[: int(ax.figure.bbox.height - ax.bbox.y0)]
    return (np.abs(pixels - colormaps["viridis"](0, bytes=True)).max(-1) <= 1).sum()


@pytest.mark.parametrize("turns", range(4))
def test_the_minimum_shows_in_whichever_corner_it_lies(turns):
    risk = np.rot90(np.asarray(jn.risk_surface("case-1", GRID, GRID)), turns)
    ax = Figure().add_subplot(projection="3d")
    jn.plot.surface(GRID, GRID, risk, ax=ax)
    shown, slant = lowest_pixels(ax), np.sin(np.radians(ax.elev))
    ax.view_init(elev=90, azim=ax.azim)  # from above, nothing is hidden
    assert shown > 0.7 * slant * lowest_pixels(ax) > 500


def test_the_bottom_of_a_pit_is_seen_from_higher_up():
    pit = 1.0 * (np.maximum(abs(GRID[:, None]), abs(GRID)) > 2)
    ax = Figure().add_subplot(projection="3d")
    jn.plot.surface(GRID, GRID, pit, ax=ax)
    assert ax.elev > 70 and lowest_pixels(ax) > 2000


def test_each_plateau_carries_its_risk():
    ax = Figure().subplots()
    jn.plot.surface(GRID, GRID, jn.risk_surface("case-2", GRID, GRID), ax=ax)
    assert len(ax.texts) == 9 and {"0", "0.03"} < {text.get_text() for text in ax.texts}
    for text in ax.texts:
        b1, c = text.get_position()
        risk = float(jn.risk("case-2", [b1, 1], c))
        assert float(text.get_text()) == pytest.approx(risk, abs=1e-6)


def test_the_plateaus_that_decide_the_verdict_carry_their_risk_in_three_dimensions():
    risks = [jn.risk_surface("case-2", GRID, GRID, noise=noise) for noise in (None, NOISE)]
    clean = next(ax for ax in jn.plot.surface(GRID, GRID, *risks).axes if ax.name == "3d")
    assert [text.get_text() for text in clean.texts] == ["0", "0.03"]
    for text in clean.texts:
        b1, c, height = text.get_position_3d()
        assert float(jn.risk("case-2", [b1, 1], c)) == pytest.approx(height, abs=1e-6)


def test_contour_labels_keep_clear_of_the_frame_and_the_markers():
    u, v = np.meshgrid(GRID, GRID, indexing="ij")
    bowls = [(u - x) ** 2 + (v - y) ** 2 for x, y in ((2.5, 2.5), (2, 1.5))]
    figure = jn.plot.surface(GRID, GRID, *bowls)
    FigureCanvasAgg(figure).draw()
    for ax in (ax for ax in figure.axes if ax.name != "3d" and ax.lines):
        markers = [line.get_window_extent() for line in ax.lines]
        assert len(ax.texts) >= 7 and len(markers) == 2
        for box in (text.get_window_extent() for text in ax.texts):
            assert ax.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(markers)


def test_near_plateaus_get_the_digits_that_tell_them_apart():
    ax = Figure().subplots()
    jn.plot.surface(GRID, GRID, 0.25 + 0.002 * np.tile(GRID > 0, (len(GRID), 1)), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["0.250", "0.252"]


def test_the_title_is_in_words_and_says_what_is_held_fixed():
    def title(**options):
        flat = np.zeros((2, 2))
        figure = jn.plot.surface([0, 1], [0, 1], flat, ax=Figure().subplots(), **options)
        return figure.get_suptitle().split("\n")

    verdict = jn.robustness("case-2", NOISE)
    assert title(verdict=verdict, fixed={"b2": 1}) == [
        "Population “case-2” under Asy-In attribute noise with rates 0.12 and 0.23",
        "0-1 loss: not robust (excess 0-1 risk of 0.03)",
        "Held fixed: b2 = 1",
    ]
    assert title(verdict=verdict, over=("x1", "b2"))[-1] == "Held fixed: c"
    many = {f"b{j}": 1 for j in range(3, 17)} | {"c": -0.5}
    assert title(over=("b1", "b2"), fixed=many) == ["Held fixed: b3 to b16 = 1 and c = -0.5"]
    with pytest.raises(ValueError, match="c is on an axis"):
        title(fixed={"c": 0})
