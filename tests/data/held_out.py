"""What a sweep makes of a test set of the user's own."""

import warnings

import numpy as np
from sklearn.dummy import DummyClassifier

import jaxnoise as jn


def coded(test, train):
    """The X and y that models are tested on, with X back in the units of the data set `train`."""
    cell = jn.sweep_cell(train, test=test, rate=0)
    X = np.where(train.binary, cell.X_test, cell.X_test * train.X.std(0) + train.X.mean(0))
    return X.round(10), cell.y_test


def reported(test, train):
    """The test set's description, and the sweep's warnings of leaks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = jn.sweep(train, test=test, models=DummyClassifier(), rates=0, repeats=1)
    leaks = [str(one.message) for one in caught if "may be too high" in str(one.message)]
    return table.attrs["descriptions"][1], leaks
