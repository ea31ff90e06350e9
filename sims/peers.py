"""cleanlab as a model of a study, so that it meets the same splits and draws as ours."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from sims.common import penalty


def logistic(alpha: float, classes: int = 2) -> LogisticRegression:
    solver = "newton-cholesky" if classes == 2 else "lbfgs"
    return LogisticRegression(**penalty(alpha), solver=solver, max_iter=1000)


class Cleanlab(ClassifierMixin, BaseEstimator):
    """`CleanLearning` around logistic regression, for any labels. `strength` is our α."""

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from cleanlab.classification import CleanLearning

        self.classes_, index = np.unique(y, return_inverse=True)
        inner = logistic(self.strength, len(self.classes_))
        self.learner_ = CleanLearning(inner, find_label_issues_kwargs={"n_jobs": 1}, seed=1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of classes with few rows, at every fit
            try:
                self.learner_.fit(X, index)
            except ValueError:  # a class has fewer rows than folds, or none once it is cleaned
                self.learner_ = inner.fit(X, index)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.learner_.predict(X)]
