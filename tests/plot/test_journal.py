"""Figures at a journal's size, judged by the PDF that they save."""

import io
import re

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

import jaxnoise as jn
from tests.fixtures.tables import crossed

GRID, RATES = np.linspace(-5, 5, 121), [0, 0.1, 0.2]
BOWL, STEPS = GRID[:, None] ** 2 + GRID**2, 0.5 * (GRID[:, None] > 1) + 0.1 * (GRID > 0)
LONG_NAMES = [f"mlp:loss=mine:capped,hidden={n},epochs=200" for n in (16, 32, 64)]


def own_figure():
    ax = Figure(figsize=(7, 5)).subplots()
    ax.plot([1e-3, 10], [1, 2], label="mine")
    ax.set(xscale="log", title="A title that is much too long for one line of a journal's column")
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    ax.legend()
    return ax.figure


FIGURES = {
    "curves": (3.3, lambda: jn.plot.sweep(crossed(rate=RATES, model=LONG_NAMES))),
    "panels": (6.9, lambda: jn.plot.sweep(crossed(rate=RATES, noise=list("abc")))),
    "ranks": (3.3, lambda: jn.plot.ranking(crossed(data=range(4), model=list("abc")))),
    "long ranks": (6.9, lambda: jn.plot.ranking(crossed(data=range(4), model=LONG_NAMES))),
    "matrix": (3.3, lambda: jn.plot.transition(np.eye(3) * 0.7 + 0.1)),
    "surfaces": (3.3, lambda: jn.plot.surface(GRID, GRID, STEPS, BOWL / 50)),
    "own": (3.3, own_figure),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_a_pdf_is_vector_and_legible_at_a_journals_width(name):
    width, draw = FIGURES[name]
    figure, saved = jn.plot.for_journal(draw()), io.BytesIO()
    with rc_context({"pdf.compression": 0}):
        figure.savefig(saved, format="pdf")
    pdf = saved.getvalue()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(72 * width)
    assert min(map(float, re.findall(rb"/F\d+ (\S+) Tf", pdf))) >= 7
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    drawn = figure.get_tightbbox()
    assert drawn.x0 >= -0.02 and drawn.x1 <= width + 0.02 and drawn.y0 >= -0.02


def test_the_original_is_left_as_it_was():
    figure = own_figure()
    copy = jn.plot.for_journal(figure, width=4, height=2)
    assert list(copy.get_size_inches()) == [4, 2] and list(figure.get_size_inches()) == [7, 5]
    assert figure.axes[0].get_legend() and "\n" not in figure.axes[0].get_title()


@pytest.mark.parametrize("width", [0, 252, float("nan"), "column"])
def test_a_width_that_is_not_in_inches_is_refused(width):
    with pytest.raises(ValueError, match="is in inches"):
        jn.plot.for_journal(Figure(), width=width)
