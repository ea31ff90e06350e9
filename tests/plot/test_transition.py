import io

import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn

T = np.array([[0.7, 0.3, 0], [0.002, 0.798, 0.2], [0.1, 0, 0.9]])
NAMES = ["cat", "$\\dog$", "eel"]


def test_rows_are_true_classes_under_their_own_names():
    frame = pd.DataFrame(T, NAMES, NAMES).iloc[::-1]
    for given, labels in ((frame, None), (jn.noise.Transition(frame), None), (T, NAMES)):
        figure = jn.plot.transition(given, labels=labels)
        ax = figure.axes[0]
        np.testing.assert_array_equal(ax.images[0].get_array().filled(0), T - np.diag(np.diag(T)))
        cells = {text.get_position(): text.get_text() for text in ax.texts}
        assert (cells[1, 0], cells[0, 2], cells[2, 2], len(cells)) == (".30", ".10", ".90", 6)
        assert [name.get_text() for name in ax.get_yticklabels()] == ["cat", r"\$\dog\$", "eel"]
    figure.savefig(io.BytesIO())


def test_counts_are_no_transition_matrix():
    with pytest.raises(ValueError, match="must sum to 1"):
        jn.plot.transition(T / 2)
