import numpy as np

import jaxnoise as jn
from jaxnoise.engine.tuning import Choice


def test_a_point_with_no_minimum_on_all_the_rows_gives_way_to_the_next_best():
    fine, lost = jn.Status.CONVERGED, jn.Status.UNBOUNDED
    choice = Choice(ranked=np.tile([2, 0, 1], (3, 1)), scores=np.zeros((3, 3)))
    status = np.array([[fine, fine, fine], [lost, fine, lost], [lost, lost, lost]])
    assert choice.first_with_minimum(status).tolist() == [2, 1, 2]
