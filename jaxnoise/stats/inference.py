"""Student's test of many means at once, and Holm's correction."""

import numpy as np
import pandas as pd

LEVEL = 0.05
# Means of the same scores, summed in another order, agree to this many decimals.
DECIMALS = 12


def t_test(values: pd.Series, overlap: float | pd.Series = 0.0) -> pd.DataFrame:
    """For the values under each label of the index: `mean`, `n`, `low`, `high` and two-sided `p`.

    The mean's variance is (1/n + overlap)·s². Nadeau and Bengio (2003) take test rows / training
    rows for `overlap`, since repeats that share rows are correlated.
    """
    from scipy.special import stdtr, stdtrit

    groups = values.groupby(level=0)
    mean, n = groups.mean(), groups.count()
    error = np.sqrt((1 / n + overlap) * groups.var())
    half = stdtrit(n - 1, 1 - LEVEL / 2) * error
    t = (mean / error).mask((mean.round(DECIMALS) == 0) & error.notna(), 0)
    p = 2 * stdtr(n - 1, -t.abs())
    return pd.DataFrame({"mean": mean, "n": n, "low": mean - half, "high": mean + half, "p": p})


def t_test_over_folds(folds: pd.DataFrame) -> pd.DataFrame:
    """The corrected test of k-fold cross-validation, from a column a fold and a row a repeat."""
    k = folds.notna().groupby(level=0).any().sum(axis=1)
    return t_test(pd.concat([folds[name] for name in folds]), overlap=1 / (k - 1).clip(lower=1))


def holm(p: pd.Series) -> pd.Series:
    """The p values, raised so that the chance of any false finding among them stays in bounds."""
    ascending = p.dropna().sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1).reindex(p.index)
