import itertools

import numpy as np


def corners(features):
    return np.array(list(itertools.product((-1.0, 1.0), repeat=features)))
