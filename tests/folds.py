"""The folds of a study with seed 0 and no groups, which no public name gives."""

import numpy as np

from jaxnoise.engine import splits


def of_comparison(y, count, repeat=0):
    return splits.stratified_folds(splits.stream(0, "folds", repeat), y, count)


def within_fold(y, train, fold):
    """The inner folds of the first repeat, for the rows in `train`."""
    return splits.inner_folds(splits.stream(0, "inner folds", 0, fold), y, train, 5)[train]


def of_tuning(cell, repeat=0):
    """For a cell's training rows, in the cell's order."""
    order = np.argsort(cell.train_index)
    rng = splits.stream(0, "inner folds", repeat)
    return splits.stratified_folds(rng, cell.y_train[order], 5)[order.argsort()]
